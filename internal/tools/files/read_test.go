//go:build unix

package files

import (
	"runtime"
	"strings"
	"testing"
)

func TestReadShowsEveryWayOfSavingAlike(t *testing.T) {
	for _, content := range []string{"é\n\tb\n", "é\n\tb", bom + "é\r\n\tb\r\n", utf16("é\r\n\tb\r\n")} {
		f := setup(t, tree{"a": content})
		f.want(readArgs{Path: "a"}, "1\té\n2\t\tb\n")
		f.want(grepArgs{Pattern: `^(é|\tb)$`}, "a:1:é\na:2:\tb\n")
	}
}

func TestRead(t *testing.T) {
	f := setup(t, tree{
		"abc": "a\nb\nc\n", "empty": "", "image": "PNG\x00", "latin": "caf\xe9",
		"many": strings.Repeat("x\n", 2500), "wide": strings.Repeat(strings.Repeat("\xffx", 500)+"\n", 100),
		"long": "x" + strings.Repeat("é", 100_000) + "\nnext\n", "dir/b/c": "", "dir/a": "", "dir/.env": "",
	}, "deny read(.env)")
	f.want(readArgs{"abc", 2, 1}, "2\tb\n[Showing lines 2-2 of 3. Go on with offset=3.]\n")
	f.want(readArgs{"abc", 3, 1}, "3\tc\n")
	f.want(readArgs{Path: "abc", Offset: 4}, "error: abc: offset 4 is past the end: it has 3 lines")
	f.want(readArgs{Path: "empty"}, "[No lines: it is empty.]\n")
	f.want(readArgs{Path: "image"}, "error: image: this is a binary file...")
	f.want(readArgs{Path: "latin"}, "1\tcaf\ufffd\n[This file is not valid UTF-8...]\n")
	f.want(readArgs{Path: "many", Limit: 9999}, "...2000\tx\n[Showing lines 1-2000 of 2500. Go on with offset=2001.]\n")
	f.want(readArgs{Path: "wide"}, "...[Showing lines 1-23 of 100. Go on with offset=24.]\n[This file is not valid UTF-8...")
	f.want(readArgs{Path: "long"}, "1\txé...é… [line cut at 2000 bytes: it has 200001;...]\n2\tnext\n")
	f.want(readArgs{Path: "dir"}, "[dir is a folder. It holds:]\na\nb/\n")
	f.want(readArgs{"dir", 1, 1}, "...\na\n[Showing names 1-1 of 2. Go on with offset=2.]\n")
}

func TestReadNeedsLittleMemory(t *testing.T) {
	f := setup(t, tree{"huge": strings.Repeat("x", 16<<20) + strings.Repeat("\nline", 1<<20)})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f.want(readArgs{"huge", 1_000_000, 1}, "1000000\tline\n[...of a file of 21 MiB. Go on with offset=1000001.]\n")
	f.want(readArgs{Path: "huge"}, "1\tx...it has over 8 MiB;...[Showing lines 1-1 of a file of 21 MiB. Go on with offset=2.]\n")
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; used > 1<<20 {
		t.Errorf("allocated %d bytes", used)
	}
}

func TestAMissingFileGetsAHint(t *testing.T) {
	f := setup(t, tree{
		"src/main.go": "", "src/view.svelte": "", "secret.pem": "", "private/a": "", "../other": "", "alias": "-> secret.pem",
	}, "deny read(*.pem)", "ask read(private)")
	for path, hint := range map[string]string{
		"src/mian.go": " Did you mean src/main.go?", "scr/Main.go": " Did you mean src/main.go?",
		"src/view.c": " Did you mean src/view.svelte?", "src/unlike": "",
		"secret.pen": "", "privat/a": "", "alais": "", "../othr": "",
	} {
		f.want(readArgs{Path: path}, "error: "+strings.Replace(path, "..", "^", 1)+" does not exist."+hint)
	}
	f.rules.Workspace.Dir = f.path("src")
	f.want(readArgs{Path: "src/main.go"}, "error: src/main.go does not exist. Did you mean main.go?")
}
