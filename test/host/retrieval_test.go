package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

const withRetrieval = "[retrieval]\nenabled = true\n"

func searching(query string) []modeltest.Reply {
	return []modeltest.Reply{hosttest.Use("search_workspace", fmt.Sprintf(`{"query":%q}`, query)), hosttest.Say("done")}
}

// indexed returns the bytes of the workspace's index.
func indexed(t *testing.T, w *hosttest.World) string {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(w.Options.DataDir, "cache", "retrieval", "*", "index.db"))
	if len(paths) != 1 {
		t.Fatalf("the indexes are %q", paths)
	}
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// embeddings is an endpoint to which cars and automobiles are alike.
type embeddings struct {
	recipe string
	mu     sync.Mutex
	got    strings.Builder
	// fault, if set, answers instead.
	fault http.HandlerFunc
}

func startEmbeddings(t *testing.T) *embeddings {
	e := new(embeddings)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		_ = json.NewDecoder(r.Body).Decode(&request) // a bad request gets no vectors
		e.mu.Lock()
		defer e.mu.Unlock()
		fmt.Fprintln(&e.got, r.URL.Path, r.Header.Get("Authorization"), request.Input)
		if e.fault != nil {
			e.fault(w, r)
			return
		}
		var data []string
		for i, text := range request.Input {
			vector := "[0, 0.5]"
			if strings.Contains(text, "car") || strings.Contains(text, "automobile") {
				vector = "[0.3, 0]"
			}
			data = append(data, fmt.Sprintf(`{"index": %d, "embedding": %s}`, i, vector))
		}
		fmt.Fprintf(w, `{"data": [%s]}`, strings.Join(data, ","))
	}))
	t.Cleanup(server.Close)
	t.Setenv("EMBED_PASS", "open-sesame")
	e.recipe = fmt.Sprintf("[retrieval.embeddings]\nmodel = \"small\"\nbase_url = %q\napi_key_env = \"EMBED_PASS\"\n", server.URL+"/v1")
	return e
}

func (e *embeddings) received() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.got.String()
}

func TestSearchWorkspaceKeepsToTheRules(t *testing.T) {
	w := hosttest.New(t, hosttest.Setup{
		Recipe:  withRetrieval + "[permissions]\ndeny = [\"read(.env)\"]\n[[agent]]\nname = \"intern\"\nrecipe = \"intern.toml\"\n",
		Beside:  map[string]string{"intern.toml": "[permissions]\nask = [\"read(pay/**)\"]\n"},
		Files:   map[string]string{"src/a.go": "func parseWage() {}\n", ".env": "wage qzvx", "pay/roll.txt": "wage xjkw"},
		Replies: append(append(searching("wage")[:1], hosttest.Use("task", `{"agent":"intern","prompt":"look"}`)), append(searching("wage"), hosttest.Say("end"))...),
	})
	w.Run("go")
	hosttest.Contains(t, w.Sent(), `src/a.go:1-1\nfunc parseWage() {}`, "xjkw")
	hosttest.Lacks(t, w.Sent(), "qzvx")
	intern := string(w.Model.Bodies()[3])
	hosttest.Contains(t, intern, "parseWage")
	hosttest.Lacks(t, intern, "xjkw", "qzvx")
	hosttest.Contains(t, indexed(t, w), "src/a.go")
	hosttest.Lacks(t, indexed(t, w), "qzvx", "xjkw", "roll.txt")
}

func TestARuleOfARecipeWithoutRetrievalPurgesTheIndex(t *testing.T) {
	w := hosttest.New(t, hosttest.Setup{Recipe: withRetrieval, Files: map[string]string{"a.txt": "qzvx"}, Replies: searching("apple")})
	w.Run("go")
	hosttest.Contains(t, indexed(t, w), "qzvx")
	w.Options.Overrides.Deny = []string{"read(a.txt)"}
	w.Options.Recipe = filepath.Join(filepath.Dir(w.Workspace), "recipe", "base.toml")
	w.Reopen()
	if err := w.Session(host.SessionOptions{}).Close(); err != nil {
		t.Fatal(err)
	}
	hosttest.Lacks(t, indexed(t, w), "qzvx", "a.txt")
}

func TestTheRetrievalProvider(t *testing.T) {
	for recipe, given := range map[string]bool{"": false, "provider = true": true, "provider = true\n[context]\nisolated = true": false} {
		w := hosttest.New(t, hosttest.Setup{
			Recipe: withRetrieval + recipe, Files: map[string]string{"a.md": "Invoices are due in 30 days."},
			Replies: []modeltest.Reply{hosttest.Say("one"), hosttest.Say("two")},
		})
		s := w.Run("When is an invoice due?")
		if strings.Contains(w.Sent(), "30 days") != given {
			t.Errorf("with %q, the model got %s", recipe, w.Sent())
		}
		if !given {
			continue
		}
		w.Options.Overrides.Deny = []string{"read(*.md)"}
		w.Reopen()
		s, err := w.Resume(t.Context(), s.ID(), host.SessionOptions{})
		if err == nil {
			_, err = s.Run(t.Context(), "And an invoice now?")
		}
		messages := hosttest.All[event.ContextMessage](w, s)
		if err != nil || len(messages) != 2 || messages[0].Source != "bridle:retrieval" || strings.Contains(messages[1].Text, "30 days") {
			t.Errorf("the passage was not given and then withdrawn: %v, %v", messages, err)
		}
	}
}

func TestEmbeddingsGetOnlyWhatTheRulesAndHooksLeave(t *testing.T) {
	e := startEmbeddings(t)
	w := hosttest.New(t, hosttest.Setup{
		Recipe: withRetrieval + e.recipe + "[permissions]\npreset = \"danger-full-access\"\nask = [\"read(*.key)\"]\n" +
			hosttest.Guest("screen", "grants = { rewrite = true }"),
		Files: map[string]string{"a.txt": "an automobile, hunter2", "b.txt": "a pear", "c.key": "qzvx", "d.txt": "classified xjkw"},
		Components: map[string]host.Component{"screen": hosttest.On(abi.PreContext, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
			if strings.Contains(ev.Text, "classified") {
				return abi.Decision{Action: abi.ActionBlock}, nil
			}
			return abi.Decision{Action: abi.ActionRewrite, Text: new(strings.ReplaceAll(ev.Text, "hunter2", "[gone]"))}, nil
		})},
		Replies: []modeltest.Reply{
			searching("car hunter3")[0], searching("car hunter2")[0], searching("classified pear")[0],
			hosttest.Use("shell", `{"command":"echo key=$EMBED_PASS."}`), hosttest.Say("done"),
		},
	})
	w.Run("go")
	hosttest.Contains(t, string(w.Model.Bodies()[1]), "a.txt:1-1")
	hosttest.Lacks(t, string(w.Model.Bodies()[1]), "b.txt", "words alone")
	hosttest.Contains(t, w.Sent(), "a hook withheld the query", "b.txt:1-1", "key=.")
	hosttest.Contains(t, e.received(), "/v1/embeddings Bearer open-sesame", "an automobile, [gone]", "car [gone]")
	hosttest.Lacks(t, e.received(), "hunter2", "qzvx", "c.key", "xjkw", "classified")
	if n := strings.Count(e.received(), "automobile"); n != 1 {
		t.Errorf("a file was sent %d times", n)
	}
}

func TestWhenEmbeddingsFailTheWordsStand(t *testing.T) {
	for want, fault := range map[string]http.HandlerFunc{
		"401 Unauthorized": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "bad key open-sesame", http.StatusUnauthorized)
		},
		"307": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
		},
		"one vector": func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `{"data":[{"index":7}]}`) },
		"invalid":    func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, `<html>`) },
	} {
		e := startEmbeddings(t)
		e.fault = fault
		w := hosttest.New(t, hosttest.Setup{Recipe: withRetrieval + e.recipe, Files: map[string]string{"a.txt": "a pear"}, Replies: searching("pear")})
		w.Run("go")
		hosttest.Contains(t, w.Sent(), "a.txt:1-1", "match by words alone", want)
		hosttest.Lacks(t, w.Sent()+e.received(), "bad key", "/moved")
	}
}

func TestTheIndexCommand(t *testing.T) {
	for recipe, want := range map[string]string{"": "Retrieval is off", withRetrieval: "the index holds 1 of"} {
		w := hosttest.New(t, hosttest.Setup{Recipe: recipe, Files: map[string]string{"a.txt": "a pear"}, Replies: searching("pear")})
		s := w.Run("go")
		// The build that the session started may still be looking for changes.
		for said := ""; !strings.Contains(said, want); runtime.Gosched() {
			result, err := s.Command(t.Context(), "/index")
			must(t, err)
			if said = result.Text; !strings.Contains(said, want) && !strings.Contains(said, "looking") && !strings.Contains(said, "waiting") && !strings.Contains(said, "indexing") {
				t.Fatalf("/index says %q", said)
			}
		}
	}
}
