package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

const (
	peerSteps, peerRounds = 500, 5
	// stretch is how many steps count as early, and as late.
	stretch = 50
	// trialVariable hands a trial to the copy of this program that runs it.
	trialVariable = "BRIDLE_BENCH_TRIAL"
)

// Neither agent may compact, so both are told of a window that holds it all.
const (
	bridleRecipe = `[model]
name = "scripted"
base_url = %q
context_window = 1000000
[budget]
steps = 1000
[[guest]]
source = "builtin:secrets"
grants = { rewrite = true }
[[guest]]
source = "builtin:shell-guard"
`
	piModels = `{"providers": {"local": {"baseUrl": %q, "api": "openai-completions", "apiKey": "none",
	"models": [{"id": "scripted", "contextWindow": 1000000}]}}}`
)

// A trial is one run of one agent.
type trial struct {
	Command         []string
	Home, Workspace string
	// Settings has a %q for the model's URL, and goes to the File in Home.
	File, Settings string
	Steps          int
}

// BenchmarkPeers gives Bridle and pi the same turn, from the same scripted model.
func BenchmarkPeers(b *testing.B) {
	if text := os.Getenv(trialVariable); text != "" {
		var t trial
		check(b, json.Unmarshal([]byte(text), &t))
		figures, err := json.Marshal(t.run(b))
		check(b, err)
		check(b, os.WriteFile(t.report(), figures, 0o600))
		return
	}
	testenv.Need(b, "bwrap")
	const prompt = "Read the notes."
	workspace, node := writeNotes(b), interpreter(b, "node", "-p", "process.execPath")
	inMemory, err := os.MkdirTemp("/dev/shm", "bridle-bench-") //nolint:usetesting // TempDir cannot choose the file system
	check(b, err)
	defer os.RemoveAll(inMemory)
	bridle, recipe := []string{buildBridle(b), "run", prompt}, ".config/bridle/harness.toml"
	trials := map[string]trial{
		"bridle": {Command: bridle, File: recipe, Settings: bridleRecipe, Home: b.TempDir()},
		// With its home in memory, a sync costs nothing. So this shows the disk's share.
		"diskless": {Command: bridle, File: recipe, Settings: bridleRecipe, Home: inMemory},
		"pi": {
			Command: []string{node, testenv.Pi(b), "--offline", "--model", "local/scripted", "--print", prompt},
			File:    ".pi/agent/models.json", Settings: piModels, Home: b.TempDir(),
		},
	}
	samples := map[string][]float64{}
	for round := range 1 + peerRounds {
		for name, t := range trials {
			if t.Workspace, t.Steps = workspace, peerSteps; round == 0 {
				t.Steps = 1
				t.isolated(b) // fills the caches
				continue
			}
			for unit, figure := range t.isolated(b) {
				samples[unit+"-"+name] = append(samples[unit+"-"+name], figure)
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for unit, ratio := range map[string]string{
		"ms-first": "x-first-sooner(>=8)", "ms-early": "x-early-faster(>=3)", "ms-late": "x-late-faster(>=2)", "MiB": "x-less-memory(>=2.5)",
	} {
		middle := func(name string) float64 {
			figure := slices.Sorted(slices.Values(samples[unit+"-"+name]))[peerRounds/2]
			b.ReportMetric(figure, unit+"-"+name)
			return figure
		}
		b.ReportMetric(middle("pi")/middle("bridle"), ratio)
		if unit == "ms-early" {
			b.ReportMetric(middle("pi")/middle("diskless"), "x-early-faster-diskless")
		}
	}
}

func noteName(n int) string  { return fmt.Sprintf("note%03d.txt", n) }
func noteTitle(n int) string { return fmt.Sprintf("This is note %03d.", n) }

// writeNotes makes a workspace with a different 1 KB of prose for each step.
func writeNotes(b *testing.B) string {
	words := strings.Fields("the a of to and in that it river stone window garden letter morning carries opens follows quiet green early")
	dir, random := b.TempDir(), rand.New(rand.NewPCG(1, 2))
	for n := range peerSteps {
		text := noteTitle(n)
		for i := 0; len(text) < 1024; i++ {
			if text += " " + words[random.IntN(len(words))]; i%10 == 9 {
				text += ".\n"
			}
		}
		check(b, os.WriteFile(filepath.Join(dir, noteName(n)), []byte(text[:1023]+"\n"), 0o600))
	}
	return dir
}

func (t trial) report() string { return filepath.Join(t.Home, "figures.json") }

// isolated runs the agent and its model in a network namespace with loopback alone.
func (t trial) isolated(b *testing.B) (figures map[string]float64) {
	self, err := os.Executable()
	check(b, err)
	text, err := json.Marshal(t)
	check(b, err)
	cmd := exec.CommandContext(b.Context(), "bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent",
		self, "-test.run=^$", "-test.bench=^BenchmarkPeers$", "-test.benchtime=1x")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), trialVariable + "=" + string(text)}
	if out, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, out)
	}
	text, err = os.ReadFile(t.report())
	check(b, err)
	check(b, json.Unmarshal(text, &figures))
	return figures
}

// run times the agent as the model sees it: a step lasts from one whole request
// to the next.
func (t trial) run(b *testing.B) map[string]float64 {
	arrivals, pid, status := make(chan time.Time, t.Steps+1), make(chan int, 1), make(chan []byte, 1)
	server := modeltest.StartFunc(b, func(n int, body []byte) modeltest.Reply {
		reply := modeltest.Reply{Text: "Done.", Usage: &event.Usage{Input: len(body) / 4, Output: 10}}
		if n > t.Steps {
			return reply
		}
		if arrivals <- time.Now(); n < t.Steps {
			reply.Text, reply.Calls = "", []modeltest.Call{{ID: fmt.Sprint("call_", n), Tool: "read", Args: fmt.Sprintf(`{"path":%q}`, noteName(n))}}
		} else {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", <-pid)) // peakMiB fails without it
			status <- text
		}
		return reply
	})
	file := filepath.Join(t.Home, t.File)
	check(b, os.MkdirAll(filepath.Dir(file), 0o700))
	check(b, os.WriteFile(file, fmt.Appendf(nil, t.Settings, server.URL), 0o600))

	var output bytes.Buffer
	cmd := exec.CommandContext(b.Context(), t.Command[0], t.Command[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.Env = t.Workspace, &output, &output, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.Home}
	last := time.Now()
	check(b, cmd.Start())
	pid <- cmd.Process.Pid
	err, bodies := cmd.Wait(), server.Bodies()
	if err != nil || len(bodies) != t.Steps+1 {
		b.Fatalf("%s made %d requests, want %d (%v)\n%s", t.Command, len(bodies), t.Steps+1, err, &output)
	}
	for n := range t.Steps {
		if title := []byte(noteTitle(n)); !bytes.Contains(bodies[n+1], title) || !bytes.Contains(bodies[t.Steps], title) {
			b.Fatalf("%s did not show the model %s\n%s", t.Command, noteName(n), &output)
		}
	}
	var gaps []time.Duration
	for range bodies {
		at := <-arrivals
		gaps, last = append(gaps, at.Sub(last)), at
	}
	ms := func(gaps []time.Duration) float64 { return median(slices.Clone(gaps)).Seconds() * 1000 }
	steps, n := gaps[1:], min(stretch, t.Steps)
	return map[string]float64{"ms-first": ms(gaps[:1]), "ms-early": ms(steps[:n]), "ms-late": ms(steps[t.Steps-n:]), "MiB": peakMiB(b, <-status)}
}

// peakMiB returns the most resident memory that a process has had.
func peakMiB(b *testing.B, status []byte) float64 {
	var kib float64
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err := fmt.Sscan(rest, &kib)
	check(b, err)
	return kib / 1024
}
