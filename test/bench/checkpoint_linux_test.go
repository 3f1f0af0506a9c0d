package bench

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

const (
	commitAll   = "git init -q; git add -A; git -c gc.auto=0 -c user.name=a -c user.email=a@example.com commit -qm all"
	copyGosTree = `cp -r "$(go env GOROOT)"/src/. .; chmod -R u+w .`
)

func inWorkspace(b *testing.B, w *ht.World, script string) {
	testenv.Need(b, "git")
	testenv.Need(b, "bwrap")
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.Workspace
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func runCommand(b *testing.B, s *host.Session, command string) {
	result, err := s.CallTool(b.Context(), host.Call{Tool: "shell", Args: json.RawMessage(fmt.Sprintf(`{"command":%q}`, command))})
	check(b, err)
	if result.IsError {
		b.Fatal(result.Content)
	}
}

// Half of the files are committed, and half lie in an ignored node_modules.
func BenchmarkTargetCheckpointCommand(b *testing.B) {
	const folders, files, rounds = 2000, 100, 60
	setup := ht.Setup{Recipe: "[permissions]\ndeny = ['read(*.pem)']"}
	empty, large := ht.New(b, setup), ht.New(b, setup)
	for i := range folders {
		dir := filepath.Join(large.Workspace, []string{"src", "node_modules"}[i%2], fmt.Sprint(i%40), fmt.Sprint(i))
		check(b, os.MkdirAll(dir, 0o755))
		for j := range files {
			check(b, os.WriteFile(filepath.Join(dir, fmt.Sprint(j, ".js")), fmt.Appendf(nil, "export const n = %d\n", j), 0o644))
		}
	}
	inWorkspace(b, large, "echo node_modules > .gitignore; touch key.pem; "+commitAll)
	sessions := []*host.Session{empty.Session(host.SessionOptions{}), large.Session(host.SessionOptions{})}
	runCommand(b, sessions[0], "seq 20 > file")
	first := timed(func() { runCommand(b, sessions[1], "seq 20 > file") })
	var times [2][]time.Duration
	for round := range rounds {
		for i, s := range sessions {
			times[i] = append(times[i], timed(func() { runCommand(b, s, fmt.Sprintf("sed -i 1s/.*/round%d/ file", round)) }))
		}
	}
	for i, w := range []*ht.World{empty, large} {
		_, err := sessions[i].Undo(b.Context(), host.UndoOptions{})
		check(b, err)
		if w.File("file") != "" {
			b.Fatal("the commands had no checkpoints")
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(first.Seconds(), "s-first-scan")
	b.ReportMetric(median(times[0]).Seconds()*1000, "ms-empty")
	b.ReportMetric(float64(median(times[1]))/float64(median(times[0])), "x-empty(<1.5)")
}

// diskUse counts the blocks under a folder, but not those of git's files or of files with a name elsewhere.
func diskUse(b *testing.B, dir string) (bytes float64) {
	check(b, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		if info.Name() == ".git" {
			return filepath.SkipDir
		}
		if stat := info.Sys().(*syscall.Stat_t); info.IsDir() || stat.Nlink == 1 {
			bytes += float64(stat.Blocks) * 512
		}
		return nil
	}))
	return bytes
}

func BenchmarkTargetCheckpointSize(b *testing.B) {
	w := ht.New(b, ht.Setup{})
	inWorkspace(b, w, copyGosTree+"; "+commitAll)
	for _, objects := range []string{"loose", "packed"} {
		s := w.Session(host.SessionOptions{})
		runCommand(b, s, "true")
		check(b, s.Close())
		b.ReportMetric(100*diskUse(b, filepath.Join(w.Options.DataDir, "checkpoints"))/diskUse(b, w.Workspace), "%-"+objects+"(<5)")
		check(b, w.DeleteSessions(b.Context(), s.ID()))
		inWorkspace(b, w, "git repack -adq")
	}
	b.ReportMetric(0, "ns/op")
}

// The model takes 20 ms for each reply, and reads a file at each step, so the scan runs
// beside many requests. The same turn in an empty workspace is the baseline.
func BenchmarkTargetCheckpointFirstScan(b *testing.B) {
	const steps, think, rounds = 60, 20 * time.Millisecond, 7
	var arrived []time.Time
	model := modeltest.StartFunc(b, func(int, []byte) modeltest.Reply {
		arrived = append(arrived, time.Now())
		time.Sleep(think)
		if len(arrived) == steps {
			return ht.Say("done")
		}
		return ht.Use("read", fmt.Sprintf(`{"path":"notes","limit":%d}`, len(arrived)))
	})
	setup := ht.Setup{Model: model, Instructions: true, Files: map[string]string{"notes": "a line\n"}}
	worlds := []*ht.World{ht.New(b, setup), ht.New(b, setup)}
	inWorkspace(b, worlds[1], copyGosTree+"; "+commitAll+"; git repack -adq")
	var first, whole [2][]time.Duration
	for range rounds {
		for i, w := range worlds {
			arrived = nil
			began := time.Now()
			s := w.Run("look around")
			first[i], whole[i] = append(first[i], arrived[0].Sub(began)), append(whole[i], arrived[steps-1].Sub(began))
			check(b, s.Close())
			if _, err := os.Stat(filepath.Join(w.Options.DataDir, "checkpoints")); err != nil {
				b.Fatal("no scan has run")
			}
			check(b, w.DeleteSessions(b.Context(), s.ID())) // so that each scan is a first one
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(first[0]).Seconds()*1000, "ms-first-request-empty")
	b.ReportMetric(median(first[1]).Seconds()*1000, "ms-first-request")
	b.ReportMetric(float64(median(whole[1]))/float64(median(whole[0])), "x-empty-to-last-request")
}
