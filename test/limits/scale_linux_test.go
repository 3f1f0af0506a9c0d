package limits

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const (
	// mostGrowth is what ten times the job may cost. Linear growth gives 10, and quadratic 100.
	mostGrowth = 20
	// A smaller difference than these is noise.
	leastCPU    = 20 * time.Millisecond
	leastMemory = 8 * mib
	runs        = 5
)

// A job is work that comes in sizes.
type job struct {
	name  string
	usual int
	// prepare returns what is measured, which can be run many times.
	prepare func(w *world, n int) func() outcome
	// shows is in the output if the work was done, with % for the size less one.
	shows string
}

const code = "func f(x int) T { if x > 0 { return T{} }; return T{x} }\n"

var jobs = []job{
	{"prompt", 300 * kib, func(w *world, n int) func() outcome {
		return func() outcome { w.model(); return w.run(sized(n, "", prose, ""), "run") }
	}, "✓ done"},
	{"steps", 100, func(w *world, n int) func() outcome {
		return func() outcome { return w.longSession(n) }
	}, "✓ done"},
	{"resume", 200, func(w *world, n int) func() outcome {
		w.longSession(n)
		return w.runner("run", "--resume", "last", "go on")
	}, "✓ done"},
	{"replay", 200, func(w *world, n int) func() outcome {
		w.longSession(n)
		return w.runner("replay", "last", "--verify")
	}, "requests"},
	{"rules", 200, func(w *world, n int) func() outcome {
		w.recipe = "[permissions]\ndeny = [" + each((n+1)/2, "'read(secret#/**/*.key)', 'shell(deploy# *)',") + "]"
		w.files(100, prose)
		return func() outcome {
			return w.turn(append(calls(50, "shell", `{"command":"cat d0/f#.txt"}`), calls(5, "grep", `{"pattern":"x#"}`)...)...)
		}
	}, "common words"},
	{"guests", 3, func(w *world, n int) func() outcome {
		w.recipe = each(n, "[[guest]]\nname = 'g#'\nsource = 'builtin:secrets'\nconfig = { allow = ['test#'] }\nlimits.memory = '64MiB'\n")
		w.files(50, prose)
		return func() outcome { return w.turn(calls(50, "read", `{"path":"d0/f#.txt"}`)...) }
	}, "common words"},
	{"tools", 25, func(w *world, n int) func() outcome {
		schema := `{"type":"object","properties":{` + each(20, `"p#":{"type":"string","description":"One of the arguments"},`) + `"last":{}}}`
		w.mcpServer(each(n, `{"name":"t#","description":"`+fill("Does a thing. ", kib)+`","inputSchema":`+schema+`},`), 100)
		return func() outcome { return w.call("mcp__s__t0", object{}) }
	}, "mcp__s__t%"},
	{"glob", 3000, func(w *world, n int) func() outcome {
		w.files(n, "")
		return func() outcome { return w.call("glob", object{"pattern": fmt.Sprintf("f%d.txt", n-1)}) }
	}, "/f%.txt"},
	{"grep", 3000, func(w *world, n int) func() outcome {
		w.files(n, fill(prose, 2*kib)+"\nfile #.")
		return func() outcome { return w.call("grep", object{"pattern": fmt.Sprintf(`file %d\.`, n-1)}) }
	}, ":file %."},
	{"read", 1536 * kib, func(w *world, n int) func() outcome {
		w.write("f", strings.Repeat(code, n/len(code))+"the end")
		return func() outcome { return w.call("read", object{"path": "f", "offset": n/len(code) + 1}) }
	}, "the end"},
	{"edit", 1536 * kib, func(w *world, n int) func() outcome {
		return func() outcome {
			w.write("f", fill(code, n)+"needle")
			return w.call("edit", object{"path": "f", "old_text": "needle", "new_text": "thread"})
		}
	}, `"status":"ran"`},
	{"command", 9000, func(w *world, n int) func() outcome {
		const line = "test -e 'file #' && echo \"$PWD\" > out#\n"
		return func() outcome { return w.call("shell", object{"command": each(n/(len(line)+8), line) + "true"}) }
	}, `"status":"ran"`},
	{"reply", 40 * kib, func(w *world, n int) func() outcome {
		tokens := inTokens(prose, func(s string) string { return chunk(object{"content": s}) })
		return func() outcome { return w.answered(repeated(chunk(object{"content": "."}), n/len(prose), tokens, "")) }
	}, "✓ done"},
	{"arguments", 40 * kib, func(w *world, n int) func() outcome {
		tokens := inTokens(strings.TrimSpace(code), func(s string) string { return callChunk(0, "", s) })
		return func() outcome {
			return w.answered(repeated(callChunk(0, "write", `{"path":"f","content":"`), n/len(code), tokens, callChunk(0, "", `"}`)))
		}
	}, "1 call"},
	{"skills", 25, func(w *world, n int) func() outcome {
		w.skills(n)
		return func() outcome { return w.call("skill", object{"name": fmt.Sprint("s", n-1)}) }
	}, "common words"},
	{"sessions", 200, func(w *world, n int) func() outcome {
		w.serving(func(send post) {
			for range n {
				w.create(send, "/v1/sessions", "{}")
			}
		})
		return w.runner("sessions", "--json")
	}, `"id"`},
	{"memories", 200, func(w *world, n int) func() outcome {
		w.serving(func(send post) {
			for i := range n {
				id := w.create(send, "/v1/memory", encode(object{"text": fmt.Sprint("Before you go, run check ", i)}))
				w.create(send, "/v1/memory/"+id+"/activate", `{"evidence":"seen"}`)
			}
		})
		return func() outcome { return w.turn() }
	}, "Before you go"},
	{"index", 1000, func(w *world, n int) func() outcome {
		w.recipe = "[retrieval]\nenabled = true"
		w.files(n, "// word#\n"+fill(code, 2*kib))
		return func() outcome {
			check(w.t, os.RemoveAll(filepath.Join(w.home, "cache", "retrieval")))
			return w.call("search_workspace", object{"query": fmt.Sprint("word", n-1)})
		}
	}, "/f%.txt"},
	{"cases", 100, func(w *world, n int) func() outcome {
		w.write("policy.toml", policy)
		w.write("policy_test.toml", policyCases(n))
		return w.runner("policy", "test")
	}, "ok    case %"},
	{"backtest", 1000, func(w *world, n int) func() outcome {
		w.recipe = "[budget]\ntool_calls = 100_000"
		w.stepping((n+99)/100, func(step int) string { return globChunks(min(n, 100), fmt.Sprint("x", step)) })
		w.succeeds("run", "go")
		return w.runner("policy", "backtest", "--policy", w.write("policy.toml", policy))
	}, " call"},
}

const policy = "[permissions]\ndeny = ['read(.env)']\n[[guest]]\nsource = 'builtin:shell-guard'\n"

func (w *world) runner(args ...string) func() outcome {
	return func() outcome { return w.run(nil, args...) }
}

// longSession runs a turn whose steps each read a kilobyte.
func (w *world) longSession(steps int) outcome {
	w.recipe = "[budget]\nsteps = 100_000\ntool_calls = 100_000"
	w.write("f", fill(prose, kib))
	w.stepping(steps, func(int) string { return callChunk(0, "read", `{"path":"f"}`) })
	o := w.run(nil, "run", "go")
	if o.Status != 0 {
		w.t.Fatal(ends(o.said))
	}
	return o
}

// inTokens cuts a text as a model would, and makes a chunk of each piece.
func inTokens(text string, chunk func(string) string) (chunks string) {
	for i := 0; i < len(text); i += 4 {
		chunks += chunk(text[i:min(i+4, len(text))])
	}
	return chunks
}

// create posts to the server, and returns the ID of what it made.
func (w *world) create(send post, path, body string) string {
	status, response := send(path, strings.NewReader(body))
	if status >= http.StatusBadRequest {
		w.t.Fatal(response)
	}
	_, id, _ := strings.Cut(response, `"id":"`)
	id, _, _ = strings.Cut(id, `"`)
	return id
}

func BenchmarkTargetScale(b *testing.B) {
	compileGuests(b)
	for _, j := range jobs {
		b.Run(j.name, func(b *testing.B) {
			costs := j.measure(b, 1, j.usual, 10*j.usual)
			start, usual, tenfold := costs[0], costs[1], costs[2]
			cpu := growth(j.usual, start.CPU, usual.CPU, tenfold.CPU, leastCPU)
			memory := growth(j.usual, start.Peak, usual.Peak, tenfold.Peak, leastMemory)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(cpu, fmt.Sprintf("x-cpu(<=%d)", mostGrowth))
			b.ReportMetric(memory, fmt.Sprintf("x-memory(<=%d)", mostGrowth))
			b.Logf("at sizes 1, %d and ten times that: %d, %d and %d ms; %d, %d and %d MiB", j.usual,
				start.CPU.Milliseconds(), usual.CPU.Milliseconds(), tenfold.CPU.Milliseconds(), start.Peak/mib, usual.Peak/mib, tenfold.Peak/mib)
			if cpu > mostGrowth || memory > mostGrowth {
				b.Errorf("ten times the job takes %.1f times the processor time and %.1f times the memory", cpu, memory)
			}
		})
	}
}

// growth is ten times the ratio of what one more unit of work costs, up to ten
// times the usual size n and up to n itself.
func growth[T int | time.Duration](n int, start, usual, tenfold, noise T) float64 {
	perUnit := func(cost T, size int) float64 { return float64(max(cost-start, noise)) / float64(size-1) }
	return 10 * perUnit(tenfold, 10*n) / perUnit(usual, n)
}

// measure returns the least cost of each size. The sizes take turns.
func (j job) measure(b *testing.B, sizes ...int) []cost {
	var prepared []func() outcome
	for _, n := range sizes {
		w := newWorld(b)
		w.caps = roomyCaps
		prepared = append(prepared, j.prepare(w, n))
	}
	least := make([]cost, len(sizes))
	for run := range runs {
		for i, n := range sizes {
			o := prepared[i]()
			shows := strings.ReplaceAll(j.shows, "%", fmt.Sprint(n-1))
			if o.Status != 0 || !strings.Contains(o.said, shows) || strings.Contains(o.said, `"is_error":true`) {
				b.Fatalf("at size %d it exits with %d, and should show %q:\n%s", n, o.Status, shows, ends(o.said))
			}
			if run == 0 {
				least[i] = o.cost
			}
			least[i].CPU, least[i].Peak = min(least[i].CPU, o.CPU), min(least[i].Peak, o.Peak)
		}
	}
	return least
}
