//go:build unix

package main

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/testkit/bundletest"
	"github.com/bridle/bridle/internal/text/textfile"
)

func TestThePolicyPage(t *testing.T) { newUser(t).follow("policy.md") }

func TestTheKnowledgePage(t *testing.T) { newUser(t).follow("knowledge.md") }

func TestTheRolloutGuide(t *testing.T) {
	newUser(t).follow("rollout.md", "registry.example.com", bundletest.Start(t, false).Host)
}

// The example's two sessions are made first: one of Bridle's, and one of Claude Code's.
func TestTheBacktestPage(t *testing.T) {
	u := newUser(t)
	u.write("old.toml", "[permissions]\ndeny = ['read(.env)']")
	u.write("policy.toml", "version = 1\n\n[permissions]\ndeny = ['read(*.key)']")
	u.script(`reply = [{ call = [{ tool = "glob", args.pattern = "*" }, { tool = "read", args.path = ".env" },
		{ tool = "read", args.path = "certs/site.key" }] }, { text = "Done." }]`)
	u.sh(0, "bridle run --policy old.toml go")
	u.sh(0, `echo '{"hook_event_name":"PreToolUse","session_id":"s1","cwd":"'$PWD'","tool_name":"Bash","tool_input":{"command":"cat deploy.key"}}' |
		bridle hook --as claude-code --policy old.toml`)
	u.follow("backtest.md", "claude-3kq7xw2mzd5a #3", "claude-… #…", "5ewbmhzxrvxe #12", "… #…", "5ewbmhzxrvxe #9", "… #…",
		"/etc/bridle/policy.toml", "old.toml", "3 texts", "… texts")
}

// follow writes each file of a page of the manual, which its first line names,
// and runs each command. In what a command prints, … stands for anything.
// Pairs of texts are replaced in the page first.
func (u user) follow(page string, replace ...string) {
	guide, err := os.ReadFile("../../docs/reference/" + page)
	u.check(err)
	blocks := regexp.MustCompile("(?s)```(\\w+)\n(.*?)```").FindAllStringSubmatch(strings.NewReplacer(replace...).Replace(textfile.Decode(guide)), -1)
	if len(blocks) == 0 {
		u.Fatal("the guide has no examples")
	}
	for _, block := range blocks {
		language, text := block[1], block[2]
		if language != "console" {
			u.write(strings.Fields(text)[1], text)
			continue
		}
		for _, example := range strings.Split("\n"+text, "\n$ ")[1:] {
			line, want, _ := strings.Cut(example, "\n")
			pattern := "(?s)" + strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(want)), "…", ".*")
			if out := u.sh(0, line); !regexp.MustCompile(pattern).MatchString(out) {
				u.Errorf("%s prints:\n%s\nand the guide says:\n%s", line, out, want)
			}
		}
	}
}
