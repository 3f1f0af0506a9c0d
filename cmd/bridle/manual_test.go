//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/bundletest"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/modeltest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestThePolicyPage(t *testing.T) { newUser(t).follow("policy.md") }

func TestTheKnowledgePage(t *testing.T) { newUser(t).follow("knowledge.md") }

// newConfinedUser is a user on the machine that the guides assume.
func newConfinedUser(t *testing.T) user {
	if runtime.GOOS != "linux" {
		t.Skip("the guide shows the output on Linux")
	}
	testenv.Need(t, "bwrap")
	return newUser(t)
}

func TestTheStartGuide(t *testing.T) {
	u := newConfinedUser(t)
	model := modeltest.Start(t, ht.Say("It prints a greeting."), ht.Say("What is your name?"))
	u.follow("../start.md", "http://127.0.0.1:8080/v1", model.URL)
	u.sh(0, "bridle log last", "It prints a greeting.", "What is your name?")
}

func TestThePermissionsGuide(t *testing.T) { newConfinedUser(t).follow("../permissions.md") }

func TestTheFirstGuestGuide(t *testing.T) { newUser(t).follow("../first-guest.md") }

func TestTheCompanyPolicyGuide(t *testing.T) {
	newUser(t).follow("../company-policy.md", "registry.example.com", bundletest.Start(t, false).Host)
}

func TestTheEmbeddingAndServingGuide(t *testing.T) {
	u := newAuthor(t, "go")
	testenv.Need(t, "curl")
	testenv.Need(t, "openssl")
	clone, err := filepath.Abs("../..")
	u.check(err)
	modules, err := exec.Command("go", "env", "GOMODCACHE").Output()
	u.check(err)
	u.env = append(u.env, "GOMODCACHE="+strings.TrimSpace(string(modules)))

	embedding, rest, _ := strings.Cut(u.page("../embedding-and-serving.md"), "```sh\n")
	setUp, serving, _ := strings.Cut(rest, "bridle serve\n```")
	u.followText(strings.ReplaceAll(embedding, "PATH/TO/CLONE", clone))

	token := u.sh(0, "set -e\n{ "+setUp+"} >/dev/null 2>&1\nprintf %s $BRIDLE_TOKEN")
	u.env = append(u.env, "BRIDLE_TOKEN="+token)
	_, server := startServer(t, u.dir, u.env)
	u.followText(strings.ReplaceAll(serving, "http://127.0.0.1:7420", server.URL))
}

// The first example's two sessions are made first: one of Bridle's, and one of Claude Code's.
func TestTheBacktestPage(t *testing.T) {
	u := newUser(t)
	u.write("old.toml", "[permissions]\ndeny = ['read(.env)']")
	u.write("policy.toml", "version = 1\n\n[permissions]\ndeny = ['read(*.key)']")
	u.script(`reply = [{ call = [{ tool = "glob", args.pattern = "*" }, { tool = "read", args.path = ".env" },
		{ tool = "read", args.path = "certs/site.key" }] }, { text = "Done." }]`)
	u.sh(0, "bridle run --policy old.toml go")
	u.sh(0, `echo '{"hook_event_name":"PreToolUse","session_id":"s1","cwd":"'$PWD'","tool_name":"Bash","tool_input":{"command":"cat deploy.key"}}' |
		bridle hook --as claude-code --policy old.toml`)
	page := strings.NewReplacer("claude-3kq7xw2mzd5a #3", "claude-… #…", "5ewbmhzxrvxe #12", "… #…", "5ewbmhzxrvxe #9", "… #…",
		"/etc/bridle/policy.toml", "old.toml", "3 texts", "… texts").Replace(u.page("backtest.md"))
	calls, _, _ := strings.Cut(page, "### Observed writes")
	u.followText(calls)
}

func TestTheBacktestPagesObservedWrites(t *testing.T) {
	u := newConfinedUser(t)
	u.write("generate.sh", "mkdir gen && touch gen/api.go notes.txt")
	u.script(`reply = [{ call = [{ tool = "shell", args.command = "./generate.sh" }] }, { text = "Done." }]`)
	u.sh(0, "chmod +x generate.sh && bridle run go")
	_, writes, _ := strings.Cut(u.page("backtest.md"), "### Observed writes")
	u.followText(strings.NewReplacer("5ewbmhzxrvxe #9", "… #…", "3 texts", "… texts").Replace(writes))
}

// page returns a page of the manual, by its path from docs/reference.
func (u user) page(path string) string {
	data, err := os.ReadFile("../../docs/reference/" + path)
	u.check(err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

// follow runs the examples of a page, after replacing pairs of texts in it.
func (u user) follow(path string, replace ...string) {
	u.followText(strings.NewReplacer(replace...).Replace(u.page(path)))
}

// wildcards turns what a page shows of a command's output into a pattern.
var wildcards = strings.NewReplacer("…", ".*", "SESSION", `(?P<SESSION>\w+)`, "TURN", `(?P<TURN>\w+)`)

// followText writes each file in the text, which its first line names, and runs
// each command. In what a command prints, … stands for anything. SESSION and
// TURN stand for the IDs that were first printed in their place.
func (u user) followText(text string) {
	blocks := regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(text, -1)
	if len(blocks) == 0 {
		u.Fatal("the page has no examples")
	}
	var ids []string
	for _, block := range blocks {
		language, code := block[1], block[2]
		if language != "console" {
			u.write(strings.Fields(code)[1], code)
			continue
		}
		for _, example := range strings.Split("\n"+strings.ReplaceAll(code, "\\\n", ""), "\n$ ")[1:] {
			line, want, _ := strings.Cut(strings.NewReplacer(ids...).Replace(example), "\n")
			pattern := regexp.MustCompile("(?s)" + wildcards.Replace(regexp.QuoteMeta(strings.TrimSpace(want))))
			out := u.sh(0, line)
			match := pattern.FindStringSubmatch(out)
			if match == nil {
				u.Errorf("%s prints:\n%s\nand the page says:\n%s", line, out, want)
				continue
			}
			for i, name := range pattern.SubexpNames()[1:] {
				ids = append(ids, name, match[i+1])
			}
		}
	}
}
