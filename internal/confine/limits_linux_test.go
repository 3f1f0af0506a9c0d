package confine_test

import (
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/confine/process"
)

// Each script is bounded by itself, and would end well after 20 s.
func TestLimitsCoverAllOfASandbox(t *testing.T) {
	m := newMachine(t)
	for script, want := range map[string]string{
		"for dir in /dev/shm /var/tmp /run; do head -c 8M /dev/zero > $dir/full; done": "20 MiB of memory",
		"for n in $(seq 20); do (setsid sleep 20 &); done":                             "16 processes",
	} {
		s, err := m.sandbox()
		must(t, err)
		limits := &process.Limits{Memory: 20 << 20, Processes: 16}
		p, err := process.Start(t.Context(), process.Command{Args: []string{"/bin/sh", "-c", script + "; sleep 20"}, Env: m.env(), Sandbox: s, Limits: limits})
		must(t, err)
		if err := p.Wait(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", script, err, want)
		}
	}
}
