//go:build unix

package workspace_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

// tree makes a home folder with the workspace ws in it. An entry is a file, a
// "folder/" or a "link -> target".
func tree(t *testing.T, entries ...string) workspace.Workspace {
	t.Helper()
	home := t.TempDir()
	t.Setenv("HOME", home)
	for _, entry := range append(entries, "ws/") {
		name, target, isLink := strings.Cut(entry, " -> ")
		path := home + "/" + name
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if isLink {
			err = errors.Join(err, os.Symlink(strings.Replace(target, "~", home, 1), path))
		} else if !strings.HasSuffix(name, "/") {
			err = errors.Join(err, os.WriteFile(path, []byte(name), 0o644))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	w, err := workspace.At(home+"/ws", home+"/ws")
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func repository(dir string) []string {
	return []string{dir + "/.git/HEAD", dir + "/.git/objects/", dir + "/.git/refs/"}
}

func TestFind(t *testing.T) {
	home := tree(t, slices.Concat(repository("."), repository("ws"), repository("shared"), repository("foreign"), []string{
		"ws/a/b/", "ws/empty/.git/", "ws/junk/.git", "ws/module/c/", "ws/.git/modules/m/HEAD", "plain/d/", "alias -> ws/a",
		"stray/.git/", "stray/e/", "shared/f/", "foreign/g/",
	})...).Home
	roots := map[string]string{
		"ws": "ws", "ws/a/b": "ws", "ws/empty": "ws", "ws/junk": "ws", "ws/module/c": "ws/module", "plain/d": "plain/d", "alias": "ws",
		"stray/e": "stray/e", "shared/f": "shared/f", "foreign/g": "foreign",
	}
	err := errors.Join(os.WriteFile(home+"/ws/module/.git", []byte("gitdir: ../.git/modules/m\n"), 0o644), os.Chmod(home+"/shared", 0o777|fs.ModeSticky))
	if err != nil {
		t.Fatal(err)
	}
	if os.Chown(home+"/foreign/.git", os.Getuid()+12345, -1) == nil { // only root can
		roots["foreign/g"] = "foreign/g"
	}
	for dir, root := range roots {
		if w, err := workspace.Find(home + "/" + dir); err != nil || w.Root != home+"/"+root || w.None {
			t.Errorf("Find(%s) = %+v, %v; want the root %s", dir, w, err, root)
		}
	}
}

func TestThereIsNoWorkspaceAtOrAboveHome(t *testing.T) {
	top := tree(t, append(repository("."), "home/", "beside/")...).Home
	t.Setenv("HOME", top+"/home")
	for _, dir := range []string{top + "/home", top, "/"} {
		w, err := workspace.Find(dir)
		if file := filepath.Join(dir, "f"); err != nil || !w.None || w.Name(file) != file {
			t.Errorf("Find(%s) = %+v, %v", dir, w, err)
		}
	}
	if w, err := workspace.Find(top + "/beside"); err != nil || w.Root != top+"/beside" {
		t.Errorf("under a repository that holds the home folder: %+v, %v", w, err)
	}
}

func TestAtRefuses(t *testing.T) {
	w := tree(t, "ws/file", "ws2/")
	for dir, want := range map[string]string{"/gone": "does not exist", "/file": "not a folder", "2": "outside the workspace"} {
		if _, err := workspace.At(w.Root, w.Root+dir); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", dir, err, want)
		}
	}
}

func TestResolve(t *testing.T) {
	w := tree(t, "ws/src/a", "out/b", "ws/near -> src/a", "ws/far -> ~/out", "ws/dangling -> ../out/new",
		"ws/loop -> loop", "alias -> ws", "out/key -> b")
	for path, want := range map[string]string{
		"": ".", "src/a": "src/a", "./src/../new/file": "new/file", "~/ws/src": "src", "../ws2": "~/ws2", "~": "~",
		"near": "near src/a", "far/b": "far/b ~/out/b", "far/new/file": "far/new/file ~/out/new/file",
		"dangling": "dangling ~/out/new", "loop/a": "loop/a", "~/alias/src/a": "src/a", "~/out/key": "~/out/key ~/out/b",
	} {
		p, err := w.Resolve(path)
		var names []string
		for _, e := range p.Effects(abi.Read) {
			names = append(names, strings.Replace(e.Path, w.Home, "~", 1))
		}
		if got := strings.Join(names, " "); err != nil || got != want {
			t.Errorf("Resolve(%q) = %q, %v; want %q", path, got, err, want)
		}
	}
	for _, path := range []string{"a\x00b", strings.Repeat("a/", 3000)} {
		if _, err := w.Resolve(path); err == nil {
			t.Errorf("Resolve(%.20q) succeeded", path)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	w := tree(t, "ws/src/a", "ws/file -> src/a", "ws/folder -> src", "out/a", "alias -> out")
	if err := syscall.Mkfifo(w.Root+"/pipe", 0o644); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]error{
		"ws/file": workspace.ErrChanged, "ws/folder/a": workspace.ErrChanged, "alias/a": workspace.ErrChanged,
		"ws/pipe": workspace.ErrNotRegular, "ws/src": workspace.ErrNotRegular,
		"ws/pipe/a": syscall.ENOTDIR, "ws/gone/a": fs.ErrNotExist,
	} {
		if _, err := w.Open(w.Home + "/" + path); !errors.Is(err, want) {
			t.Errorf("Open(%s): got %v, want %v", path, err, want)
		}
	}
	if _, err := w.OpenDir(w.Root+"/folder/new", true); !errors.Is(err, workspace.ErrChanged) {
		t.Errorf("making a folder through a link: %v", err)
	}
}

func TestOpensTheFileThatTheSystemWould(t *testing.T) {
	w := tree(t, "ws/f", "ws/a/f", "ws/a/b/f", "out/f", "ws/b -> a/b", "ws/a/a -> ..", "ws/a/b/a -> ~/out",
		"out/b -> ../ws/b", "out/a -> a", "ws/a/b/b -> ../f")
	testenv.Check(t, 100, func(t *rapid.T) {
		path := filepath.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), 0, 5).Draw(t, "folders")...) + "/f"
		want, wantErr := os.ReadFile(w.Root + "/" + path)
		p, err := w.Resolve("./" + path)
		if err != nil {
			t.Fatal(err)
		}
		file, err := w.Open(p.Real)
		if (err == nil) != (wantErr == nil) {
			t.Fatalf("got %v, want %v", err, wantErr)
		}
		if err == nil {
			defer file.Close()
			if got, _ := io.ReadAll(file); string(got) != string(want) || p.Real != w.Home+"/"+string(want) {
				t.Fatalf("read %s at %s, want %s", got, p.Real, want)
			}
		}
	})
}
