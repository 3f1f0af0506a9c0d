package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
)

// frozenJS is the README's hook.
const frozenJS = `function pre_tool_use(call) {
  if (call.effects?.some((e) => e.kind === "write" && e.path === "go.mod")) {
    return { action: "ask", reason: "this changes the dependencies" };
  }
}`

const frozenRecipe = "[permissions]\ndeny = ['write(vendor/**)', 'read(*.pem)']\n[[guest]]\nsource = 'frozen.js'\n"

// project is a repository with one commit. Its model runs each line of a prompt as a command.
func project(t *testing.T, recipe string, parts components) *ht.World {
	model := modeltest.StartFunc(t, runPrompt)
	files := texts{"go.mod": "module m\n\ngo 1.21\n", "a.txt": "one\ntwo\nthree\nfour\nfive\n", "src/b.txt": "b\n"}
	w := confinedWorld(t, ht.Setup{Recipe: recipe, Files: files, Beside: texts{"frozen.js": frozenJS, "sub.toml": ""}, Model: model, Components: parts}, "git")
	asUser(t, w, "git init -q -b main; git add .; git commit -qm first")
	return w
}

// runPrompt answers a prompt with a command for each of its lines. One that starts
// with "job " runs in the background, and one with "task " in a sub-agent.
func runPrompt(_ int, body []byte) modeltest.Reply {
	var request struct {
		Messages []struct{ Role, Content string }
	}
	_ = json.Unmarshal(body, &request)
	last := request.Messages[len(request.Messages)-1]
	if last.Role != "user" || strings.HasPrefix(last.Content, "<") {
		return ht.Say("done")
	}
	var calls []string
	for line := range strings.SplitSeq(last.Content, "\n") {
		if task, ok := strings.CutPrefix(line, "task "); ok {
			calls = append(calls, "task", fmt.Sprintf(`{"agent":"sub","prompt":%q}`, task))
			continue
		}
		line, background := strings.CutPrefix(line, "job ")
		calls = append(calls, "shell", shellArgs(line, background))
	}
	return ht.Use(calls...)
}

// asking records the questions, and gives them all one answer.
func asking(asked *[]host.ApprovalRequest, outcome event.Outcome) host.SessionOptions {
	return host.SessionOptions{Approvers: []host.Approver{func(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
		*asked = append(*asked, r)
		return event.Approval{Outcome: outcome}, nil
	}}}
}

func lastResult(w *ht.World, s *host.Session) string {
	all := ht.All[event.ToolResult](w, s)
	return all[len(all)-1].Content
}

func lastChange(w *ht.World, s *host.Session) event.WorkspaceChange {
	all := ht.All[event.WorkspaceChange](w, s)
	return all[len(all)-1]
}

func status(t *testing.T, w *ht.World) string {
	t.Helper()
	return asUser(t, w, "git status --short --ignored -uall")
}

func TestTheReadmesHookHoldsAgainstEveryProgram(t *testing.T) {
	const edit = "sed -i s/1.21/1.22/ go.mod; touch new"
	for _, outcome := range []event.Outcome{event.AllowedOnce, event.Rejected, event.Unavailable} {
		w := project(t, frozenRecipe, nil)
		var asked []host.ApprovalRequest
		s := w.Session(asking(&asked, outcome))
		turn(t, s, edit)
		equal(t, "questions", len(asked), 1)
		equal(t, "files in the question", len(asked[0].Files), 1)
		ht.Contains(t, asked[0].Files[0].Diff, "-go 1.21\n+go 1.22\n")
		if outcome == event.AllowedOnce {
			equal(t, "status", status(t, w), " M go.mod\n?? new\n")
			ht.Contains(t, lastResult(w, s), "[Files changed: modified go.mod, created new.]")
			continue
		}
		equal(t, "status", status(t, w), "?? new\n")
		ht.Contains(t, lastResult(w, s), "[Files changed: created new.]", "Put back as it was: go.mod", "this changes the dependencies")
		kept, err := os.ReadFile(filepath.Join(lastChange(w, s).Kept, "go.mod"))
		must(t, err)
		ht.Contains(t, string(kept), "1.22")
	}
}

func TestARefusedChangeIsPutBackHoweverItWasMade(t *testing.T) {
	w := project(t, frozenRecipe, nil)
	m := openTerminal(t, w)
	for _, script := range []string{
		`mkdir -p vendor/deep; echo x > vendor/deep/x`,
		`mkdir vendor`,
		`mkdir vendor; mv a.txt vendor`,
		`mkdir vendor; mv a.txt vendor; echo more >> vendor/a.txt`,
		`mkdir vendor; mv a.txt vendor/b; echo more >> vendor/b`,
		`mv src vendor`,
		`mv go.mod gone`,
		`chmod +x go.mod`,
		`ln go.mod x; echo more >> x; rm x`,
		`rm go.mod; mkdir go.mod; touch go.mod/x`,
		`ln -sf a.txt go.mod`,
		`mkdir .vscode; echo {} > .vscode/tasks.json; chmod 0 .vscode`,
		`echo curl > .envrc; git add .envrc`,
		`echo x >> a.txt; echo x >> go.mod; git commit -qam second`,
		`git checkout -qb other; rm go.mod`,
	} {
		m.can("cat > $TMPDIR/script <<'END'\n" + script + "\nEND")
		m.cannot("sh $TMPDIR/script", "ut back")
		equal(t, "status after "+script, asUser(t, w, "git status -sb; git log --all --format=%s; ls -A"), "## main\nfirst\n.git\na.txt\ngo.mod\nsrc\n")
	}
	m.cannot(`mkdir x; touch x/settings.json; ln -s x .claude`, "Put back as it was: .claude")
}

func TestAMergeOrAPoppedStashIsRefusedWhole(t *testing.T) {
	w := project(t, frozenRecipe, nil)
	asUser(t, w, `git switch -qc side; echo side | tee -a a.txt go.mod > new; git add .; git commit -qm side
		git switch -q main; echo main >> a.txt; git commit -qam main; echo mine | tee -a go.mod >> src/b.txt; git stash -q`)
	const view = "git status; git stash list"
	before := asUser(t, w, view)
	m := openTerminal(t, w)
	for _, line := range []string{"git merge side", "git cherry-pick side", "git stash pop"} {
		m.cannot(line, "All that this call changed was put back")
		equal(t, "git's view after "+line, asUser(t, w, view), before)
	}
}

func TestDependenciesDoNotCrowdOutOtherChanges(t *testing.T) {
	w := project(t, "", nil)
	s := w.Session(host.SessionOptions{})
	turn(t, s, "mkdir node_modules; (cd node_modules; seq 50 | xargs touch); echo {} > package.json")
	ht.Contains(t, lastResult(w, s), "[Files changed: created package.json, created node_modules/1,")
	files, err := s.Diff(t.Context(), 0)
	must(t, err)
	equal(t, "the diff's first file", files[0].Path, "package.json")
	ht.Contains(t, command(t, s, "/undo").Text, "removed package.json")
}

func TestANewRepositoryIsFineUnlessItRunsAProgram(t *testing.T) {
	w := project(t, "", nil)
	m := openTerminal(t, w)
	m.can("git clone -q . copy; git init -q fresh; git -C fresh config user.name me; git worktree add -q tree")
	m.cannot("git init -q bad; git -C bad config core.fsmonitor ./run", "bad/.git/config")
	ht.Lacks(t, w.File("bad/.git/config"), "fsmonitor")
	m.cannot("git init -q worse; cp a.txt worse/.git/hooks/pre-commit", "worse/.git/hooks/pre-commit")
}

func TestADeletedRepositoryComesBackAtOnce(t *testing.T) {
	bothConfinements(t, func(t *testing.T, recipe string) {
		w := project(t, recipe, nil)
		m := openTerminal(t, w)
		for _, script := range []string{"rm -rf .git; rm a.txt", "rm -rf .git/objects/*", "rm -rf .git/refs/heads", "echo junk > .git/index"} {
			ht.WriteFiles(t, w.Workspace, texts{"clean.sh": script})
			m.cannot("sh clean.sh", "All that this call changed was put back")
			equal(t, "the repository after "+script, asUser(t, w, "git fsck; git status -s; git log --format=%s"), "?? clean.sh\nfirst\n")
		}
	})
}

func TestDiscardedWorkIsNamedAndComesBack(t *testing.T) {
	w := project(t, "", nil)
	asUser(t, w, "echo mine >> a.txt; echo staged > src/b.txt; git add src; echo my notes > notes")
	before := status(t, w)
	s := w.Session(host.SessionOptions{})
	turn(t, s, "sed -i s/one/ONE/ a.txt; tr ' ' '\\n' < notes > n; mv n notes; rm go.mod; echo own > own\nrm own\ngit stash -q; git stash pop -q --index")
	ht.Lacks(t, w.Journal(s), "discarded")
	turn(t, s, "git reset -q --hard; git clean -qfd")
	ht.Contains(t, lastResult(w, s), "discarded uncommitted work of the user's in a.txt, notes, src/b.txt", "/undo")
	ht.Contains(t, command(t, s, "/undo 2").Text, "Took back 2 turns", "restored notes")
	equal(t, "status", status(t, w), before)
}

func TestUndoGoesAroundThePersonsEditsAndTakesTheConversationBack(t *testing.T) {
	w := project(t, "", nil)
	s := w.Session(host.SessionOptions{})
	turn(t, s, "touch early")
	const prompt = "sed -i s/one/ONE/ a.txt; echo agent > src/b.txt; mv go.mod moved; chmod 700 src"
	turn(t, s, prompt)
	asUser(t, w, "echo six >> a.txt; echo person > src/b.txt; touch theirs")
	ht.Contains(t, command(t, s, "/diff 1").Text, "-one\n+ONE\n", "rename from go.mod")
	ht.Contains(t, command(t, s, "/undo --dry-run").Text, "Nothing was changed")
	ht.Contains(t, w.File("a.txt"), "ONE")

	undone := command(t, s, "/undo")
	equal(t, "the draft", undone.Draft, prompt)
	ht.Contains(t, undone.Text, "Left src/b.txt as it is")
	equal(t, "the files", asUser(t, w, "cat a.txt src/b.txt; ls; stat -c %a src"), "one\ntwo\nthree\nfour\nfive\nsix\nperson\na.txt\nearly\ngo.mod\nsrc\ntheirs\n755\n")

	s = resume(t, w, s)
	command(t, s, "/redo")
	equal(t, "a.txt", w.File("a.txt"), "ONE\ntwo\nthree\nfour\nfive\nsix\n")
	ht.Contains(t, command(t, s, "/rewind").Text, "1  touch early", "2  sed -i")
	command(t, s, "/rewind 2")
	turn(t, s, "true")
	ht.Contains(t, w.Sent(), "touch early")
	ht.Lacks(t, w.Sent(), "sed -i")
	if _, err := s.Redo(t.Context()); !errors.Is(err, host.ErrNothingToUndo) {
		t.Errorf("a redo after a new prompt gives %v", err)
	}
	replays(t, w, s)
}

func TestUndoMovesABranchOnlyIfItLostCommits(t *testing.T) {
	w := project(t, "", nil)
	asUser(t, w, "git commit -q --allow-empty -m second; git branch old")
	s := w.Session(host.SessionOptions{})
	turn(t, s, "echo x >> a.txt; git commit -qam third")
	command(t, s, "/undo")
	equal(t, "after a commit", asUser(t, w, "git status -s; git log -1 --format=%s"), "M  a.txt\nthird\n")
	turn(t, s, "git reset -q --hard HEAD~2; git branch -qD old; git reflog expire --expire=now --all; git gc -q --prune=now")
	command(t, s, "/undo")
	equal(t, "after a reset", asUser(t, w, "git fsck --no-dangling; git status -s; git log -1 --format=%s; git log -1 --format=%s old"), "M  a.txt\nthird\nsecond\n")
}

func TestASubAgentsChangesBelongToItsParentsTurn(t *testing.T) {
	w := project(t, frozenRecipe+subAgent, nil)
	s := w.Session(host.SessionOptions{})
	turn(t, s, "task touch made; sed -i s/1.21/1.22/ go.mod")
	ht.Contains(t, lastResult(w, s), "[Files changed: created made.]")
	equal(t, "status", status(t, w), "?? made\n")
	command(t, s, "/undo")
	equal(t, "status", status(t, w), "")

	command(t, s, "/redo")
	must(t, w.Close())
	must(t, os.RemoveAll(filepath.Join(w.Options.DataDir, "checkpoints")))
	w.Reopen()
	if _, err := resumed(t, w, s.ID()).Undo(t.Context(), host.UndoOptions{}); err == nil || !strings.Contains(err.Error(), "not on this machine") {
		t.Errorf("with no checkpoints, an undo gives %v", err)
	}
}

func TestAFileThatTheModelMayNotReadIsRestoredAndNeverShown(t *testing.T) {
	w := project(t, "[shell]\nconfine = 'external'\n"+frozenRecipe, nil)
	secrets := texts{"key.pem": "plum pudding\n", ".env": "WORD=damson-jam\n"}
	ht.WriteFiles(t, w.Workspace, secrets)
	ht.WriteFiles(t, w.Workspace, texts{"mess.sh": "echo more >> key.pem; rm .env"})
	s := w.Session(host.SessionOptions{})
	turn(t, s, "sh mess.sh")
	shown := command(t, s, "/diff").Text
	ht.Contains(t, shown, "key.pem (not shown", ".env (not shown")
	ht.Lacks(t, shown+dataFiles(t, w), "plum", "damson")
	command(t, s, "/undo")
	for name, text := range secrets {
		equal(t, name, w.File(name), text)
	}
}

func TestDestroyingWhatIsNotCoveredAsks(t *testing.T) {
	w := project(t, "", nil)
	asUser(t, w, "printf 'data\\nnode_modules\\n' > .gitignore; mkdir data node_modules; (cd data; seq 1001 | xargs touch); (cd node_modules; seq 1001 | xargs touch)")
	m := openTerminal(t, w)
	m.cannot("rm -r data", "no checkpoint covers", "needs approval")
	m.cannot("git clean -fdx", "no checkpoint covers")
	m.cannot(`rm -r "$(echo data)"`, "delete_unknown")
	m.can("git reset --hard; git clean -fd -e .gitignore; rm -r node_modules")
	asUser(t, w, "truncate -s 101M large")
	m.cannot("git clean -f", "would destroy large, which no checkpoint covers")
	m.can("git reset --hard")
	asUser(t, w, "mv large a.txt")
	m.cannot("git reset --hard", "git_discard")
}

func TestHooksJudgeObservedWritesFromTheirStateBeforeTheCall(t *testing.T) {
	w := project(t, "[[guest]]\nsource = 'frozen.js'\ngrants = { state = true }\n", nil)
	ht.WriteFiles(t, filepath.Dir(w.Options.Recipe), texts{"frozen.js": `function pre_tool_use(call) {
		const n = (bridle.call("state.get", {key: "n"}) ?? 0) + 1;
		bridle.call("state.put", {key: "n", value: n});
		const writes = (call.effects ?? []).filter((e) => e.kind === "write");
		if (writes.length > 2) return {action: "block", reason: "too many in call " + n};
		if (call.args.command.includes("deploy")) return {action: "ask", reason: "a deployment"};
	}`})
	w.Reopen()
	var asked []host.ApprovalRequest
	m := terminal{w.Session(asking(&asked, event.AllowedOnce)), t}
	m.can("touch 1 2 # deploy")
	equal(t, "questions about one call", len(asked), 1)
	m.cannot("touch 3 4 5", "Put back as it was: 3, 4, 5", "too many in call 2")
}

func TestAHookThatFailsOnObservedWritesHasThemPutBack(t *testing.T) {
	failing := ht.On(abi.PreToolUse, func(_ context.Context, ev abi.Hook) (abi.Decision, error) {
		if ev.Observed {
			return abi.Decision{}, errors.New("no idea")
		}
		return abi.Continue(), nil
	})
	w := project(t, ht.Guest("failing"), components{"failing": failing})
	openTerminal(t, w).cannot("touch x", "no idea")
	equal(t, "status", status(t, w), "")
}

func TestAStoppedCommandsChangesAreJudged(t *testing.T) {
	w := project(t, frozenRecipe, nil)
	asUser(t, w, "mkfifo ready; echo 'mkdir vendor; touch vendor/x fine; echo >> go.mod; echo > ready; sleep 60' > slow.sh")
	s := w.Session(host.SessionOptions{})
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = os.ReadFile(filepath.Join(w.Workspace, "ready"))
		cancel()
	}()
	result, _ := s.Run(ctx, "sh slow.sh")
	equal(t, "the reason", result.Reason, event.Cancelled)
	equal(t, "status", status(t, w), "?? fine\n?? slow.sh\n")
}

func TestAChangeBesideAJobIsUnclear(t *testing.T) {
	const edit = "sed -i s/1.21/1.22/ go.mod; touch .envrc notes"
	t.Run("nobody is there", func(t *testing.T) {
		w := project(t, frozenRecipe, nil)
		s := w.Session(host.SessionOptions{})
		turn(t, s, "job echo up; sleep 60")
		asUser(t, w, edit)
		result, err := s.Run(t.Context(), "true")
		equal(t, "the reason", result.Reason, event.Unfinished)
		ht.Contains(t, err.Error(), "go.mod", "bridle undo "+s.ID()+" --yes")
		equal(t, "status", status(t, w), " M go.mod\n?? notes\n")
		ht.Contains(t, callTool(t, s, "job", "{}").Content, "stopped")

		ht.Contains(t, command(t, s, "/undo").Text, "Left alone, since you may have made these changes: go.mod, notes")
		equal(t, "status", status(t, w), " M go.mod\n?? notes\n")
		command(t, s, "/undo --yes")
		equal(t, "status", status(t, w), "")
		equal(t, "turns that stand", len(s.Prompts()), 1)
	})
	t.Run("it lies over a command's", func(t *testing.T) {
		w := project(t, "", nil)
		s := w.Session(host.SessionOptions{})
		turn(t, s, "job echo up; sleep 60\necho one > log")
		asUser(t, w, "echo two >> log")
		ht.Contains(t, command(t, s, "/undo").Text, "Left log as it is")
		command(t, s, "/undo --yes")
		equal(t, "status", status(t, w), "")
		command(t, s, "/redo")
		equal(t, "log", w.File("log"), "one\ntwo\n")
	})
	t.Run("the person keeps it", func(t *testing.T) {
		w := project(t, frozenRecipe, nil)
		var asked []host.ApprovalRequest
		s := w.Session(asking(&asked, event.AllowedOnce))
		turn(t, s, "job echo up; sleep 60")
		asUser(t, w, edit)
		turn(t, s, "true")
		equal(t, "an unclear question", len(asked) == 1 && asked[0].Unclear, true)
		equal(t, "status", status(t, w), " M go.mod\n?? .envrc\n?? notes\n")
	})
}

func TestThePersonsOwnChangesAreNeverJudged(t *testing.T) {
	w := project(t, frozenRecipe, nil)
	asUser(t, w, "mkdir vendor; mkfifo ready go")
	s := w.Session(host.SessionOptions{})
	turn(t, s, "touch first")
	asUser(t, w, "echo between >> go.mod")
	person := exec.CommandContext(t.Context(), "sh", "-c", "cat ready; touch vendor/under-a-mount; echo > go")
	person.Dir = w.Workspace
	must(t, person.Start())
	turn(t, s, "echo > ready; cat go")
	must(t, person.Wait())
	command(t, s, "/undo 2")
	equal(t, "status", status(t, w), " M go.mod\n?? vendor/under-a-mount\n")
}

func TestUndoGoesBackPastACompaction(t *testing.T) {
	w := ht.New(t, ht.Setup{Model: agreeable(t)})
	s := w.Session(host.SessionOptions{})
	for _, prompt := range []string{"apples", "pears", "plums"} {
		turn(t, s, strings.Repeat(prompt+" ", 2000))
	}
	must(t, s.Compact(t.Context()))
	_, err := s.Undo(t.Context(), host.UndoOptions{Turns: 2})
	must(t, err)
	turn(t, s, "figs")
	ht.Contains(t, w.Sent(), "apples apples", "figs")
	ht.Lacks(t, w.Sent(), "pears", "plums")
	replays(t, w, s)
}
