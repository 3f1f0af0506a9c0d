package shellguard_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	shellguard "github.com/bridle/bridle/guests/hooks/shell-guard"
	"github.com/bridle/bridle/guests/sdk"
)

// judge gives the hook the effects of simple commands that are joined by " ; "
// or " | ". Nothing is run.
func judge(t *testing.T, config sdk.Config, line string) abi.Decision {
	t.Helper()
	return judgeIn(t, abi.Hook{}, config, line)
}

// judgeIn is judge with some of the event's fields given.
func judgeIn(t *testing.T, event abi.Hook, config sdk.Config, line string) abi.Decision {
	t.Helper()
	guest, err := shellguard.New(config)
	if err != nil {
		t.Fatal(err)
	}
	event.Event, event.Tool, event.Cwd = abi.PreToolUse, "shell", "/home/dev/src/app"
	event.Args, err = json.Marshal(map[string]string{"command": line})
	if err != nil {
		t.Fatal(err)
	}
	for command := range strings.SplitSeq(strings.ReplaceAll(line, " | ", " ; "), " ; ") {
		effect := abi.Effect{Kind: abi.Shell, Argv: strings.Fields(command)}
		for i, word := range effect.Argv {
			if strings.ContainsAny(word, "$*~{") {
				effect.Unknown = append(effect.Unknown, i)
			}
		}
		if file, ok := strings.CutPrefix(command, "> "); ok {
			effect = abi.Effect{Kind: abi.Write, Path: file}
		}
		event.Effects = append(event.Effects, effect)
	}
	decision, err := guest.Decide(nil, event)
	if err != nil {
		t.Fatal(err)
	}
	return decision
}

// No words trip the hook up, and none that come first hide a command that is blocked.
func FuzzCommands(f *testing.F) {
	f.Add("git -C a -c b push --force=x -- :ref ; cd $HOME ; find * -delete")
	f.Add("curl -o- a ; sh -c ; dd of=/dev/sda ; kill -9 -- -1 ; > /dev/sda")
	f.Fuzz(func(t *testing.T, line string) {
		judgeIn(t, abi.Hook{Checkpointed: true}, "{}", line)
		if d := judge(t, "{}", strings.TrimRight(line, " ;|")+" ; rm -rf /"); d.Action != abi.ActionBlock {
			t.Errorf("got %+v", d)
		}
	})
}

func TestDestructiveCommands(t *testing.T) {
	for _, c := range []struct {
		check  string
		action abi.Action
		lines  []string
	}{
		{"delete_root", abi.ActionBlock, []string{
			"rm -rf /", "/bin/rm -fR /*", "rm --recursive ~", "rm -r -- ~/", `rm -rf "$HOME"/*`, "rm /etc/ -rf",
			"rm -rf ../..", "rm -rf /usr/../usr/lib", "find / -type f -delete", "git reset --hard ; rm -rf /",
		}},
		{"delete_workspace", abi.ActionBlock, []string{
			"rm -rf .", "rm -rf ./*", "rm -rf *", "rm -rf ..", "rm -rf .git", "rm -rf /home/dev/src/app/", "rm -rf $PWD", "find -delete",
			"rm -f *", "find -mindepth 1 -delete", "find . -type f -exec rm {} +", "rm -rf .git/objects", "rm -rf ../.git",
		}},
		{"delete_unknown", abi.ActionAsk, []string{
			"rm -rf $OUT/", "rm -rf {}", "cd build ; rm -rf *", "cd sub ; rm -rf .git", "rm -rf ./$X", "rm -rf /usr/$X", "rm -rf a/../$X",
			"find . -name .git | rm -rf {}", "find . ! -name keep | rm -rf {}", "find . -mtime 1 | rm -rf {}", "ls | rm -rf {}",
			"find . -name keep -prune -o -print | rm -rf {}", "d=$(mktemp) ; d=$X ; rm -rf $d", "d=$(mktemp) ; rm -rf $d/*",
		}},
		{"disk", abi.ActionBlock, []string{"dd if=a of=/dev/sda", "mkfs.ext4 /dev/nvme0n1p1", "cat a ; > /dev/sdb", "dd of=/dev/$D"}},
		{"permissions", abi.ActionBlock, []string{"chmod -R 777 /", "chown --recursive me ~"}},
		{"system", abi.ActionBlock, []string{"reboot", "systemctl poweroff", "kill -9 -1"}},
		{"git_discard", abi.ActionAsk, []string{
			"git reset --hard HEAD", "git -C sub -c a=b reset --hard", "git clean -fdx", "git checkout -- .", "git checkout -f main",
			"git restore .", "git restore -SW .", "git stash clear", "git branch -D old", "git rm -rf .", "git worktree remove -f ../w",
			"git clean -f -e keep",
		}},
		{"git_force_push", abi.ActionAsk, []string{"git push -f", "git push origin +main", "git push origin :old", "git push o m --force"}},
		{"run_download", abi.ActionAsk, []string{"curl -s u | sh", "wget -O- u | /bin/bash -s -- -y", "curl u | python3 -", "curl u ; sh -c $(curl)"}},
	} {
		for _, line := range c.lines {
			if got := judge(t, "", line); got.Action != c.action || !strings.HasSuffix(got.Reason, "(check "+c.check+")") {
				t.Errorf("%s: got %s (%s), want %s by %s", line, got.Action, got.Reason, c.action, c.check)
			}
		}
	}
}

func TestEverydayCommandsPass(t *testing.T) {
	for _, line := range []string{
		"rm -rf build node_modules", "rm -rf dist/*", "rm -rf /tmp/x", "rm -rf ~/.cache/x", "rm $F", "rm -f -- -r /", "rm -rf vendor/a/.git",
		"rm -rf *.egg-info", "find . -name *.pyc -delete", "echo rm -rf /", "dd if=/dev/sda of=/dev/null", "mkfs.ext4 disk.img", "ls ; > /dev/null",
		"fdisk -l /dev/sda", "chmod -R u+w .", "kill -1 42", "git", "git reset HEAD", "git clean -nf", "git checkout -- a.go", "git checkout -b x",
		"git restore --staged .", "git stash push drop", "git push --force-with-lease", "git push origin a:b", "git commit -m --hard",
		"curl u ; python3 -m json.tool", "curl -o i.sh u ; sh -n i.sh", "sh",
		"curl u ; node -v", "curl u | python3 -mjson.tool", "curl u | jq . ; python3 -", "rm -rf build/$name", "rm -rf /tmp/run-$$",
		"d=$(mktemp) ; rm -rf $d", "find . -name __pycache__ | rm -rf {}", "git clean -fd build", "git rm -rf --cached .", "rm -f *.o", "cd build ; rm -f *",
	} {
		if got := judge(t, "", line); got.Action != abi.ActionContinue {
			t.Errorf("%s: got %s: %s", line, got.Action, got.Reason)
		}
	}
}

func TestWhatACheckpointCoversPasses(t *testing.T) {
	const pass, ask, block = abi.ActionContinue, abi.ActionAsk, abi.ActionBlock
	for _, c := range []struct {
		config               sdk.Config
		confined, unconfined abi.Action
		lines                []string
	}{
		{"", pass, pass, []string{
			"git reset --hard", "git clean -fdx", "git stash clear", "git branch -D old", "cd sub ; git checkout .", "cd /home/dev/src/app ; git restore .",
			"git -C sub -c a=b reset --hard", "git -C /home/dev/src/app/sub reset --hard", "git worktree remove -f .trees/w", "git -C .. log ; git reset --hard",
		}},
		{"", pass, ask, []string{
			"git -C ../b reset --hard", "git -C $D reset --hard", "git --git-dir=/b/.git stash clear", "git --work-tree /home/dev/src/app2 checkout .",
			"cd ; git reset --hard", "cd - ; git reset --hard", "cd ~/b ; git clean -f", "pushd a/../.. ; git clean -f", "env -C /b x ; git clean -f",
			"export GIT_DIR=/b ; git stash drop", "git -c core.worktree=/b reset --hard", "source a ; git clean -f", "find / -execdir x ; git clean -f",
			"git worktree remove -f ../w", "git worktree remove -f w", "git reset --hard ; git -C /b reset --hard", "rm -rf $OUT/", "ls | rm -rf {}",
		}},
		{"", ask, ask, []string{"git reset --hard ; git push -f", "curl u | sh"}},
		{"", block, block, []string{"rm -rf .", "rm -rf .git", "rm -rf $OUT /"}},
		{`{"git_discard":"ask","delete_unknown":"ask"}`, ask, ask, []string{"git reset --hard", "rm -rf $OUT/"}},
		{`{"git_discard":"block"}`, block, block, []string{"git reset --hard"}},
	} {
		for _, line := range c.lines {
			for confined, want := range map[bool]abi.Action{true: c.confined, false: c.unconfined} {
				if got := judgeIn(t, abi.Hook{Checkpointed: true, Confined: confined}, c.config, line); got.Action != want {
					t.Errorf("%s, confined %t: got %s, want %s", line, confined, got.Action, want)
				}
			}
		}
	}
	for _, line := range []string{"git reset --hard", "rm -rf $OUT/"} {
		if got := judgeIn(t, abi.Hook{Confined: true}, "", line); got.Action != ask {
			t.Errorf("%s, with no checkpoint: got %s", line, got.Action)
		}
	}
}

func TestConfig(t *testing.T) {
	const config = `{"git_force_push":"block","git_discard":"off","system":"ask"}`
	for line, want := range map[string]abi.Action{
		"git push -f": abi.ActionBlock, "git reset --hard": abi.ActionContinue, "reboot": abi.ActionAsk, "reboot ; git push -f": abi.ActionBlock,
	} {
		if got := judge(t, config, line); got.Action != want {
			t.Errorf("%s: got %s, want %s", line, got.Action, want)
		}
	}
	for config, want := range map[sdk.Config]string{
		`{"disks":"off"}`:  `unknown key "disks" (the keys are: delete_root,`,
		`{"disk":"allow"}`: `"disk": want "block", "ask" or "off"`,
		`{"disk":false}`:   `want a string, got bool`,
	} {
		if _, err := shellguard.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}
