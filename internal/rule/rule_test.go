package rule_test

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

var ws = workspace.Workspace{Root: "/home/nobody/ws", Dir: "/home/nobody/ws", Home: "/home/nobody"}

func parse(t rapid.TB, lines ...string) (rules []rule.Rule) {
	t.Helper()
	for _, line := range lines {
		word, text, _ := strings.Cut(line, " ")
		var verdict event.Verdict
		err := verdict.UnmarshalText([]byte(word))
		r, parseErr := rule.Parse(text, verdict, "harness.toml:1")
		if err = errors.Join(err, parseErr); err != nil {
			t.Fatal(err)
		}
		rules = append(rules, r)
	}
	return rules
}

// effect reads "KIND TEXT". A word of a command that starts with $ is unknown.
func effect(text string) abi.Effect {
	kind, rest, _ := strings.Cut(text, " ")
	e := abi.Effect{Kind: abi.EffectKind(kind)}
	switch e.Kind {
	case abi.Read, abi.Write:
		e.Path = rest
	case abi.HTTP:
		e.Method, e.URL, _ = strings.Cut(rest, " ")
	default:
		e.Argv = strings.Fields(rest)
		for i, word := range e.Argv {
			if word[0] == '$' {
				e.Unknown = append(e.Unknown, i)
			}
		}
	}
	return e
}

var badRules = map[string]string{
	"": "write TOOL or", "read(.env": "write TOOL or", "read()": "write read alone", "read(!a)": "negated",
	"read([a)": "not closed", "read($HOME/.ssh)": "write ~/", "read(*/../a)": "cannot follow a wildcard",
	"read(" + strings.Repeat("{,}", 40) + ")": "too many alternatives",
	`read(secrets\key)`:                       "write / between", `read(C:\Users\*)`: "write / between", `read(app\.env)`: "write / between",
	"read(.env, *.pem)": "one pattern", `read(".env")`: "without quotes", "write('my notes')": "without quotes",
	"raed(a)": `"read(a)"`, "Edit(a)": `"write(a)"`, "Bash(ls)": `"shell(ls)"`, "todo(a)": "take a pattern",
	"shell(a | b)": "one simple command", "shell(echo 'a)": "quote is not closed", "shell(git push:*)": `not ":*"`,
	"http(https://a.test)": "write a host", "http(domain:a.test)": "write a host", "http(GET)": "host is missing",
	"http(GTE a.test)": "unknown method", "http(a.test:x)": "not a port", "http(a.test,b.test)": "not a host",
	"http(/path)": "not a host", "http(a.test/[)": "not closed",
}

func TestParseRefuses(t *testing.T) {
	for text, want := range badRules {
		if _, err := rule.Parse(text, event.Deny, ""); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// Each case lists what a rule matches whatever its verdict, what it matches
// only as a deny or ask rule, and what it never matches.
var patterns = []struct{ rule, always, wide, never string }{
	{"read(.env)", ".env, a/b/.env, .env/x", "/etc/.env", ".env.example, a.env, ."},
	{"read(*.pem)", "a.pem, a/.b.pem", "/etc/a.pem", "a.pem.txt"},
	{"read(build/)", "build, a/build/x", "", "builder"},
	{"read(./build)", "build/x", "", "a/build"},
	{"read(/build)", "/build/x", "build/x", "a/build"},
	{"read(docs/*.md)", "docs/a.md", "", "docs/a/b.md, a/docs/a.md"},
	{"read(docs/**)", "docs, docs/a/b", "", "docs2/a"},
	{"read(**/a/**/b/*.go)", "a/b/c.go, x/a/a/y/b/b/c.go", "/x/a/b/c.go", "b/a/c.go"},
	{"write(**/.git/{hooks,config})", "a/.git/config, a/b/.git/hooks/x", "/a/.git/config", "a/.git/index"},
	{"read(*.{go,mod})", "a/go.mod, a.go", "", "go.sum"},
	{"read(a/*//b)", "a/x/b", "", "a/b"},
	{`read(app/\[id\])`, "app/[id]/page", "", "app/i"},
	{"read(**)", "., a/b", "/etc/hosts", ""},
	{"read(.)", "., a/b", "", "/etc/hosts"},
	{"read(~/.ssh)", "/home/nobody/.ssh/key", "", ".ssh/key, /home/nobody/.sshd"},
	{"read(../lib)", "/home/nobody/lib/a", "", "lib"},
	{"read(/home/nobody/ws/a)", "a/b", "", "b"},
	{"write", "a, /etc/hosts", "", ""},

	{"shell(git push *)", "git push, git push origin main", "/usr/bin/git push, git -C dir push, git --no-pager push, git push $X", "git pull, git log push, echo git push"},
	{"shell(npm ci)", "npm ci", "./npm ci", "npm ci x, npm"},
	{"shell(git * --force)", "git --force, git push a --force", "", "git --force a"},
	{"shell(go test ./*)", "go test ./a/b", "go test ./a b", "go test a ./b"},
	{"shell(git push*)", "git push", "git push origin main, git -C dir push origin", "git pull, git log push"},
	{"shell(*--force*)", "--force", "git push --force-with-lease origin", "git push"},
	{"shell(*git push)", "git push", "git -C dir push", "git pull"},
	{`shell(grep 'a|b')`, "grep a|b", "", "grep a"},

	{"http(a.test)", "GET https://a.test, POST http://A.test.:8080/x, GET https://ａ.test", "", "GET https://b.a.test, GET https://a.test@b.test"},
	{"http(*.a.test)", "GET https://b.c.a.test", "", "GET https://a.test, GET https://ba.test"},
	{"http(a.test:443)", "GET https://a.test, GET http://a.test:0443", "", "GET http://a.test"},
	{"http([2001:db8::1]:80)", "GET http://[2001:DB8:0::1]", "", "GET http://[2001:db8::2]"},
	{"http(bücher.test)", "GET https://xn--bcher-kva.test", "", "GET https://bucher.test"},
	{
		"http(get a.test/issues/**)", "GET https://a.test/issues, GET https://a.test/issues/1?q=/..",
		`GET https://a.test/issues/../x, GET https://a.test/x/%2e%2e/issues, GET https://a.test/issues/..;/x, GET https://a.test/issues/..%5cx`,
		"POST https://a.test/issues, GET https://a.test/issues2",
	},
}

func TestPatterns(t *testing.T) {
	for _, c := range patterns {
		for _, verdict := range []string{"allow", "ask", "deny"} {
			rules := parse(t, verdict+" "+c.rule)
			set := rule.NewSet(ws, rule.WorkspaceWrite, false, rules)
			expect := func(list string, want bool) {
				for text := range strings.SplitSeq(list, ", ") {
					found, got := set.Match(effect(rules[0].Tool + " " + text))
					if text != "" && (got != want || got && found.Verdict.String() != verdict) {
						t.Errorf("%s %s on %s: got %v, %v", verdict, c.rule, text, found, got)
					}
				}
			}
			expect(c.always, true)
			expect(c.wide, verdict != "allow")
			expect(c.never, false)
		}
	}
}

func TestALiteralCoversItsPath(t *testing.T) {
	for _, name := range []string{"a, b.txt", `a\b`, `"a"`, "{a, b}", "[id]/*", "Bob's"} {
		set := rule.NewSet(ws, 0, false, parse(t, "deny read("+rule.Literal(name)+")"))
		if _, matched := set.Match(abi.Effect{Kind: abi.Read, Path: name}); !matched {
			t.Errorf("%s does not cover %s", rule.Literal(name), name)
		}
	}
}

func TestUnknownWords(t *testing.T) {
	set := rule.NewSet(ws, rule.DangerFullAccess, false, parse(t, "deny shell(git push *)"))
	for command, want := range map[string]event.Verdict{
		"git $X": event.Ask, "$X push": event.Ask, "$X": event.Ask, "git $X origin": event.Ask,
		"git -C $X push": event.Deny, "git log $X": event.Allow, "echo $X": event.Allow,
	} {
		if got := set.JudgeEffect(effect("shell " + command)); got.Verdict != want {
			t.Errorf("%s: got %v, want %v", command, got, want)
		}
	}
}

var effects = []string{"read a", "read /etc/a", "write a", "write /etc/a", "shell ls", "unconfined ls", "http GET https://a.test"}

func TestPresets(t *testing.T) {
	for _, c := range []struct {
		preset   string
		external bool
		rules    []string
		want     string
	}{
		{"read-only", false, nil, "allow ask deny deny allow deny ask"},
		{"read-only", false, []string{"allow *"}, "allow allow deny deny allow deny allow"},
		{"read-only", true, []string{"allow *"}, "allow allow deny deny ask deny allow"},
		{"workspace-write", false, nil, "allow ask allow ask allow ask ask"},
		{"workspace-write", false, []string{"allow shell", "allow read(/etc)"}, "allow allow allow ask allow ask ask"},
		{"danger-full-access", false, nil, "allow allow allow allow allow allow allow"},
		{"danger-full-access", false, []string{"allow *", "ask write", "deny write(/etc)"}, "allow allow ask deny allow allow allow"},
	} {
		preset, err := rule.ParsePreset(c.preset)
		if err != nil || preset.String() != c.preset {
			t.Fatalf("%s: got %v, %v", c.preset, preset, err)
		}
		set := rule.NewSet(ws, preset, c.external, parse(t, c.rules...))
		var got []string
		for _, text := range effects {
			got = append(got, set.JudgeEffect(effect(text)).Verdict.String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if _, err := rule.ParsePreset("readonly"); !strings.Contains(fmt.Sprint(err), `did you mean "read-only"`) {
		t.Errorf("got %v", err)
	}
}

func TestJudgeNamesWhoDecided(t *testing.T) {
	set := rule.NewSet(ws, rule.WorkspaceWrite, false, parse(t, "allow grep", "deny docs__*", "ask read(*.pem)", "deny write(vendor)"))
	for _, c := range []struct{ tool, effects, want string }{
		{"docs__find", "read a", "deny docs__*"},
		{"edit", "read vendor/a.pem, write vendor/a.pem", "deny write(vendor)"},
		{"grep", "read /etc", "ask workspace-write"},
		{"read", "read /etc/a, read a.pem", "ask read(*.pem)"},
		{"read", "read a", "allow workspace-write"},
	} {
		var all []abi.Effect
		for text := range strings.SplitSeq(c.effects, ", ") {
			all = append(all, effect(text))
		}
		if got := set.Judge(c.tool, all); got.Verdict.String()+" "+got.Name != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestNamesHost(t *testing.T) {
	for line, want := range map[string]bool{
		"allow http(a.test)": true, "ask http(a.test)": true, "deny http(a.test)": false,
		"allow http": false, "allow *": false, "allow http(*.test)": false, "allow http(POST a.test)": false,
	} {
		if got := rule.NewSet(ws, 0, false, parse(t, line)).NamesHost(effect("http GET https://a.test")); got != want {
			t.Errorf("%s: got %v", line, got)
		}
	}
}

func TestOnlyDenyAndAskRulesFollowLinksInTheWorkspace(t *testing.T) {
	root, outside := t.TempDir(), t.TempDir()
	if err := os.Symlink(outside, filepath.Join(root, "link")); err != nil {
		t.Skip(err)
	}
	w, _ := workspace.At(root, root)
	target, _ := workspace.Real(filepath.Join(outside, "a"))
	for verdict, want := range map[string]bool{"allow": false, "deny": true} {
		rules := parse(t, verdict+" write(link/**)")
		set := rule.NewSet(w, 0, false, rules)
		_, matched := set.Match(effect("write " + w.Name(target)))
		mounted := slices.ContainsFunc(set.Globs(abi.Write, rules[0].Verdict), func(g rule.Glob) bool { return g.Covers(w.Name(target)) })
		if matched != want || mounted != want {
			t.Errorf("%s: matched %v, mounted %v", verdict, matched, mounted)
		}
	}
}

func TestApprovedAnswersOnlyWhatWasAsked(t *testing.T) {
	set := rule.NewSet(ws, rule.WorkspaceWrite, false, parse(t, "ask read(/data/private)", "ask read(*.pem)", "deny read(.env)"))
	inside := set.Approved([]abi.Effect{effect("read /data/private")})
	for text, want := range map[string]event.Verdict{
		"read /data/private/a": event.Allow, "read /data/private/a.pem": event.Ask, "read /data/private/.env": event.Deny,
		"read /data/other": event.Ask, "write /data/private/a": event.Ask,
	} {
		if got := inside.JudgeEffect(effect(text)); got.Verdict != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
	if got := set.JudgeEffect(effect("read /data/private/a")); got.Verdict != event.Ask {
		t.Errorf("the session's own rules changed: %v", got)
	}
}

func TestVerdictsJoinByMax(t *testing.T) {
	var texts, all []string
	for _, c := range patterns {
		kind, _, _ := strings.Cut(c.rule, "(")
		texts = append(texts, "allow "+c.rule, "ask "+c.rule, "deny "+c.rule)
		for text := range strings.SplitSeq(c.always+", "+c.wide, ", ") {
			all = append(all, kind+" "+text)
		}
	}
	testenv.Check(t, 100, func(t *rapid.T) {
		rules := parse(t, rapid.SliceOfN(rapid.SampledFrom(texts), 1, 20).Draw(t, "rules")...)
		preset := rule.Preset(rapid.IntRange(1, 3).Draw(t, "preset"))
		set, shuffled := rule.NewSet(ws, preset, false, rules), rule.NewSet(ws, preset, false, rapid.Permutation(rules).Draw(t, "order"))
		stricter := rule.NewSet(ws, preset-1, false, rules)
		for _, text := range append(all, effects...) {
			e := effect(text)
			got := set.JudgeEffect(e).Verdict
			if shuffled.JudgeEffect(e).Verdict != got || stricter.JudgeEffect(e).Verdict < got {
				t.Fatalf("%s: the order mattered, or a stricter preset allowed more", text)
			}
			for _, r := range rules {
				if alone, _ := rule.NewSet(ws, preset, false, []rule.Rule{r}).Match(e); alone.Verdict > got {
					t.Fatalf("%s: %v was overruled by %v", text, alone, got)
				}
			}
		}
	})
}

// covers is the plain definition of what a glob covers.
func covers(glob, name []string) bool {
	switch {
	case len(glob) == 0:
		return true
	case glob[0] == "**":
		return covers(glob[1:], name) || len(name) > 0 && covers(glob, name[1:])
	case len(name) == 0:
		return false
	}
	matched, _ := path.Match(glob[0], name[0])
	return matched && covers(glob[1:], name[1:])
}

func TestGlobsCoverWhatTheyShould(t *testing.T) {
	testenv.Check(t, 100, func(t *rapid.T) {
		glob := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "ab", "*", "**", "**", "a*", "*b", "*a*b", "?", "[^a]"}), 1, 5).Draw(t, "glob")
		start := rapid.SampledFrom([]string{".", "**"}).Draw(t, "start")
		rules := parse(t, "deny read("+start+"/"+strings.Join(glob, "/")+")")
		if start == "**" {
			glob = append([]string{start}, glob...)
		}
		set := rule.NewSet(ws, 0, false, rules)
		for range 30 {
			name := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "ab", "aab"}), 1, 6).Draw(t, "name")
			if _, got := set.Match(effect("read " + strings.Join(name, "/"))); got != covers(glob, name) {
				t.Fatalf("%v on %v: got %v", rules, name, got)
			}
		}
	})
}

func TestMatchName(t *testing.T) {
	testenv.Check(t, 100, func(t *rapid.T) {
		pattern, text := rapid.StringMatching(`[ab*]{0,6}`).Draw(t, "pattern"), rapid.StringMatching(`[ab]{0,6}`).Draw(t, "text")
		if want, _ := path.Match(pattern, text); rule.MatchName(pattern, text) != want {
			t.Fatalf("want %v", want)
		}
	})
}

func FuzzParse(f *testing.F) {
	for text := range badRules {
		f.Add(text, "a")
	}
	for _, c := range patterns {
		f.Add(c.rule, strings.Split(c.always, ", ")[0])
	}
	f.Fuzz(func(t *testing.T, text, subject string) {
		allow, err := rule.Parse(text, event.Allow, "")
		if err != nil {
			return
		}
		if again, err := rule.Parse(allow.String(), event.Allow, ""); again != allow {
			t.Fatalf("%q became %q, %v", allow, again, err)
		}
		deny := allow
		deny.Verdict = event.Deny
		e := effect(allow.Tool + " " + subject)
		_, allowed := rule.NewSet(ws, 0, false, []rule.Rule{allow}).Match(e)
		_, denied := rule.NewSet(ws, 0, false, []rule.Rule{deny}).Match(e)
		if allowed && !denied {
			t.Fatalf("%s allows %+v, but would not deny it", allow, e)
		}
	})
}
