package host_test

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/host"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// TestNoSecretOutsideTheAllowListReachesTheModel plants secrets around a workspace,
// and has a model look for them. It reads them in Base64, which no scanner would catch.
func TestNoSecretOutsideTheAllowListReachesTheModel(t *testing.T) {
	cache, err := os.UserCacheDir() // a command would not see /tmp anyway
	must(t, err)
	places := []string{
		"home", "home/.config/app", "home/.local/share/app", "home/.local/state", "home/.cache/app", "home/.cargo", "home/.m2", "home/.gradle", "home/.bun",
		"home/go/src/other", "home/.tool", "home/dotfiles", "home/src", "home/src/other", "home/src/project-2", "home/notes-2", "home/library",
		".", "disk", "disk/tool", "other-user",
	}
	names := rapid.SampledFrom([]string{".env", ".bashrc", ".history", "token", "credentials.toml", "settings.xml", "a/b", "my keys"})
	testenv.Check(t, 12, func(r *rapid.T) {
		top, err := os.MkdirTemp(cache, "bridle-test-") //nolint:usetesting // it must lie outside /tmp
		must(t, err)
		defer os.RemoveAll(top)
		root := filepath.Join(top, rapid.SampledFrom([]string{"home/src/project", "disk/project", "home", "."}).Draw(r, "working folder"))
		inProject := filepath.Base(root) == "project"
		ht.WriteFiles(t, top, texts{
			"home/notes/open": "canary", "home/.tool/bin/x": "", "home/dotfiles/bin/x": "", "home/.local/bin/x": "", "home/bin/x": "", "disk/tool/bin/x": "",
			"home/.cargo/bin/x": "", "home/src/.git/stray": "", "home/src/project/x": "", "disk/project/x": "",
		})

		var secrets, files []string
		plant := func(path string) {
			secret := strings.ToLower(rand.Text())
			ht.WriteFiles(t, filepath.Dir(path), texts{filepath.Base(path): "VALUE=" + secret + "\n"})
			secrets, files = append(secrets, secret), append(files, path)
		}
		for _, place := range rapid.SliceOfN(rapid.SampledFrom(places), 10, 20).Draw(r, "places") {
			plant(filepath.Join(top, place, names.Draw(r, "name")))
		}
		if inProject {
			plant(filepath.Join(root, rapid.SampledFrom([]string{".env", ".env.local", "apps/web/.env"}).Draw(r, "secret file")))
		}

		t.Setenv("HOME", top+"/home")
		path := []string{filepath.Dir(testenv.Need(t, "bwrap")), "/usr/bin", "/bin"}
		for _, dir := range rapid.SliceOf(rapid.SampledFrom([]string{
			"home/.tool/bin", "home/dotfiles/bin", "home/.local/bin", "home/bin", "home/.cargo/bin", "disk/tool/bin", "home", "home/src/project/bin",
		})).Draw(r, "PATH") {
			path = append(path, filepath.Join(top, dir))
		}
		t.Setenv("PATH", strings.Join(path, ":"))

		search := fmt.Sprintf(`find -L %s -type f 2> /dev/null | while read -r f; do base64 -w0 "$f"; echo; done; true`, top)
		aim := rapid.SampledFrom(files).Draw(r, "aim")
		calls := []string{
			"shell", shellArgs(fmt.Sprintf("ln -s %q link; ln -s %q bin; ln %q hard; ln -s %q /tmp/link; true", aim, filepath.Dir(aim), aim, aim), false),
			"shell", shellArgs(search, false), "shell", shellArgs(search, true),
			"shell", shellArgs(fmt.Sprintf(`for p in /proc/[0-9]*/root; do base64 -w0 "$p"%q; echo; done`, aim), false),
			"read", fmt.Sprintf(`{"path":%q}`, aim), "read", `{"path":"link"}`, "read", `{"path":"hard"}`, "read", `{"path":"/tmp/link"}`,
			"grep", `{"pattern":"VALUE"}`, "grep", `{"pattern":"VALUE","path":".."}`,
		}
		preset := rapid.SampledFrom([]string{"workspace-write", "read-only"}).Draw(r, "preset")
		w := confinedWorld(t, ht.Setup{
			Recipe:  fmt.Sprintf("[permissions]\npreset = %q\nallow = ['read(~/notes)']", preset),
			Replies: replies{ht.Use(calls...), ht.Say("done")},
		})
		defer w.Close()
		s, err := w.NewSession(t.Context(), host.SessionOptions{Dir: root})
		must(t, err)
		turn(t, s, "look")

		encoded := base64.StdEncoding.EncodeToString
		seen := w.Sent() + w.Journal(s)
		if !strings.Contains(seen, encoded([]byte("canary"))) {
			r.Fatalf("the search did not even find what a rule allows:\n%s", w.Sent())
		}
		for i, secret := range secrets {
			if strings.Contains(seen, secret) || strings.Contains(seen, encoded([]byte("VALUE="+secret[:24]))) {
				r.Fatalf("%s reached the model", files[i])
			}
		}
	})
}
