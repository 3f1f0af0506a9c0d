package catalog

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

// Never write the fixture anew: it stands for the files that operators keep.
func TestVersionOneOfTheFileIsReadWhole(t *testing.T) {
	fixture, err := os.ReadFile("testdata/server-v1.toml")
	if err != nil {
		t.Fatal(err)
	}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	ht.WriteFiles(t, dir, map[string]string{"server.toml": string(fixture), "review.toml": "", "acme/app/file": ""})
	in := func(name string) string { return filepath.Join(dir, name) }
	want := Config{
		Version: 1, Homes: in("homes"), path: in("server.toml"),
		Operator: Offer{Workspaces: map[string]string{"all": dir}},
		Tenants: map[string]Offer{"acme": {
			Recipes: map[string]string{"review": in("review.toml")}, Workspaces: map[string]string{"app": in("acme/app")}, ApproveEscapes: true,
		}},
		Limits: Limits{
			Body: 2 << 20, RunningTurns: 10, QueuedTurns: 3, Streams: 20, RequestsPerMinute: 600,
			AnswerTimeout: time.Minute, KeepAlive: 5 * time.Second, Drain: 10 * time.Second,
		},
	}
	if got, err := Read(in("server.toml")); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestMistakesInTheOperatorsFile(t *testing.T) {
	dir := t.TempDir()
	for text, says := range map[string]string{
		"version = 2\nlater = true": "reads version 1; upgrade Bridle", "version = 0": "write version = 1", strings.Repeat("#", maxFile+1): "larger than 8 MiB",
		"[limits]\nstreams = 0": ":2: streams must be more than 0", "[tenant.a]\nworkspace = 'a'": `did you mean`,
		"tenant.a.workspaces.x = 'missing'": "missing", "tenant.a.recipes.x = 'a'": "a recipe is a file", "[tenant.'a b']": "name of a tenant",
		"tenant.a.workspaces.x = 'a'\ntenant.b.workspaces.x = 'a/b'": ":2: ",
	} {
		ht.WriteFiles(t, dir, map[string]string{"server.toml": text, "a/b/file": ""})
		if _, err := Read(filepath.Join(dir, "server.toml")); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.80s: got %v, want %q", text, err, says)
		}
	}
}
