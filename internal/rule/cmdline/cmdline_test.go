package cmdline_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
	"github.com/bridle/bridle/internal/testkit/testenv"
	"github.com/bridle/bridle/internal/workspace"
)

func newRules(t testing.TB) *rule.Set {
	root := t.TempDir()
	for _, err := range []error{
		os.Mkdir(filepath.Join(root, "sub"), 0o777), os.Mkdir(filepath.Join(root, "vendor"), 0o777),
		os.WriteFile(filepath.Join(root, ".env"), nil, 0o666), os.Symlink(".env", filepath.Join(root, "link")),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	w, err := workspace.At(root, root)
	if err != nil {
		t.Fatal(err)
	}
	w.Home = "/nowhere/home"
	var rules []rule.Rule
	for verdict, texts := range map[event.Verdict][]string{
		event.Deny:  {"read(.env)", "read(*.pem)", "write(vendor/**)", "write(sub/go.sum)", "shell(git push *)"},
		event.Ask:   {"read(~/.ssh)"},
		event.Allow: {"unconfined(cd *)", "unconfined(git status)", "unconfined(echo *)", "read(README.md)"},
	} {
		for _, text := range texts {
			r, err := rule.Parse(text, verdict, "test")
			if err != nil {
				t.Fatal(err)
			}
			rules = append(rules, r)
		}
	}
	return rule.NewSet(w, rule.WorkspaceWrite, false, rules)
}

// show lists the effects of some kinds. An unknown word is in «».
func show(t *testing.T, rules *rule.Set, text string, c cmdline.Confinement, kinds ...abi.EffectKind) string {
	t.Helper()
	effects, err := cmdline.Effects(text, rules, c)
	if err != nil {
		t.Errorf("%q: %v", text, err)
	}
	var shown []string
	for _, e := range effects {
		for _, i := range e.Unknown {
			e.Argv[i] = "«" + e.Argv[i] + "»"
		}
		switch {
		case !slices.Contains(kinds, e.Kind):
		case e.Path != "":
			shown = append(shown, string(e.Kind)+" "+e.Path)
		default:
			shown = append(shown, strings.Join(e.Argv, " "))
		}
	}
	return strings.Join(shown, " · ")
}

var commands = map[string]string{
	`a | b && c || d; e & ! f`:         `a · b · c · d · e · f`,
	`(a; { b; }); f() { c; }`:          `a · b · c`,
	`if a; then b; elif c; then d; fi`: `a · b · c · d`,
	`case $(a) in x) b;; esac`:         `a · b`,
	`time a; coproc b`:                 `a · b`,
	"a `b` <(c) ${x:-$(d)}":            "b · c · d · a «`b`» «<(c)» «${x:-$(d)}»",
	"cat <<E\n$(a)\nE":                 `a · cat`,
	"cat <<'E'\n$(a)\nE":               `cat`,
	`g\it "pu"'sh' $'\x2df'`:           `git push -f`,
	`a * '*' \? x{1,2} {} [ab] [ ~/x`:  `a «*» * ? «x{1,2}» {} «[ab]» [ ~/x`,
	`a "$HOME" ~root @(x|y)`:           `a «"$HOME"» «~root» «@(x|y)»`,
	`a @(x|$(b))`:                      `«@(x|$(b))» · a «@(x|$(b))»`,
	`X=1 a; Y=$z; export Z=2 W`:        `env X=1 a · a · env «Y=$z» · export Z=2 W`,
	`for PATH in x; do a; done`:        `env «PATH=…» · a`,
	`[[ -f $(a) ]]; ((i++))`:           `[[ «-f $(a)» ]] · a · let «((i++))»`,
	`> f`:                              `:`,
	`# nothing`:                        `:`,

	`bash -euo pipefail -lc 'a; b' x`:   `bash -euo pipefail -lc a; b x · a · b`,
	`sh -c "$X"`:                        `sh -c «"$X"» · «"$X"»`,
	`a | sh`:                            `a · sh · «<a script on standard input>»`,
	`sh -s x < f`:                       `sh -s x · «<a script on standard input>»`,
	"sudo sh <<'E'\na $x\nE":            `sudo sh · sh · a «$x»`,
	"sh <<E\na \\$(b)\nE":               `sh · b · a «$(b)»`,
	"sh <<E\na $x\nE":                   `sh · «<<E»`,
	`bash <<< a`:                        `bash · a`,
	`bash x.sh; bash --version`:         `bash x.sh · bash --version`,
	`. <(a)`:                            `a · . «<(a)» · «<(a)»`,
	`eval a 'b;' c; trap d EXIT`:        `eval a b; c · a b · c · trap d EXIT · d`,
	`/bin/env -iu A B=$c a -u`:          `/bin/env -iu A «B=$c» a -u · a -u`,
	`env -S 'a b' c`:                    `env -S a b c · a b c`,
	`timeout -s9 -k 1 5 nice -n 3 a`:    `timeout -s9 -k 1 5 nice -n 3 a · nice -n 3 a · a`,
	`timeout $X`:                        `timeout «$X» · «$X»`,
	`sudo --user x -- a`:                `sudo --user x -- a · a`,
	`flock f -c a`:                      `flock f -c a · a`,
	`command -v a; exec b`:              `command -v a · exec b · b`,
	`xargs -0n1 a`:                      `xargs -0n1 a · a «<words from standard input>»`,
	`xargs -I% a %.o b`:                 `xargs -I% a %.o b · a «%.o» b`,
	`find -exec a {} + -execdir b + \;`: `find -exec a {} + -execdir b + ; · a «{}» · b +`,
}

func TestCommands(t *testing.T) {
	rules := newRules(t)
	for text, want := range commands {
		if got := show(t, rules, text, cmdline.Sandboxed, abi.Shell, abi.Unconfined); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
}

var files = map[string]string{
	`a < in > out 2>> log <> both`:     `read in · write out · write log · read both · write both`,
	`a &> /dev/null 2>&1 >&- > >(b)`:   ``,
	`a >& out`:                         `write out`,
	`a > /nowhere/x`:                   `write /nowhere/x`,
	`a > link`:                         `write link · write .env`,
	`cd sub && a > f`:                  `write sub/f`,
	`cd sub; a > ../f`:                 `write f`,
	`cd absent; a > f`:                 `write absent/f · write f`,
	`a && cd sub; a > f`:               `write sub/f · write f`,
	`(cd sub); cd sub | a; a > f`:      `write f`,
	`cd sub; cd -; a > f`:              `write f`,
	`env -C sub rm go.sum; a > f`:      `write sub/go.sum · write f`,
	`cat README.md .env`:               `read .env`,
	`cat link`:                         `read .env`,
	`cat .e*`:                          `read .env`,
	`cat .{a,env}`:                     `read .env`,
	`cat sub/* '.e*'`:                  ``,
	`cat ~/.ssh/a "$HOME/.ssh/b"`:      `read /nowhere/home/.ssh/a · read /nowhere/home/.ssh/b`,
	`a --file=.env @b.pem`:             `read .env · read b.pem`,
	`sudo sh -c '. .env'`:              `read .env`,
	`env echo .env; find -name .env`:   ``,
	`grep -n .env .gitignore`:          ``,
	`grep -e x .env`:                   `read .env`,
	`git commit -m .env; a 'fix .pem'`: ``,
	`rm -rf vendor other`:              `write vendor`,
	`cp vendor/a b; sed 1d vendor/a`:   ``,
	`cp go.sum sub`:                    `write sub/go.sum`,
	`mv vendor/a b`:                    `write vendor/a`,
	`sed -i.bak 1d vendor/a`:           `write vendor/a`,
	`tee -a vendor/a; dd of=vendor/b`:  `write vendor/a · write vendor/b`,
	`touch -r vendor/a vendor/b`:       `write vendor/b`,
}

func TestFiles(t *testing.T) {
	rules := newRules(t)
	for text, want := range files {
		if got := show(t, rules, text, cmdline.External, abi.Read, abi.Write); got != want {
			t.Errorf("%q\n got %s\nwant %s", text, got, want)
		}
	}
	const text = `cat .e* > /nowhere/x < ~/.ssh/a 2> log`
	if got := show(t, rules, text, cmdline.Sandboxed, abi.Read, abi.Write); got != "read /nowhere/home/.ssh/a · write log" {
		t.Errorf("in the sandbox, %q gives %s", text, got)
	}
}

func TestVerdicts(t *testing.T) {
	rules := newRules(t)
	for text, want := range map[string]event.Verdict{
		`cd sub && git status`:        event.Allow,
		`echo x > f`:                  event.Allow,
		`cd sub && git log`:           event.Ask,
		`PATH=. git status`:           event.Ask,
		`PATH=.; git status`:          event.Ask,
		`coproc PATH { echo; }; echo`: event.Ask,
		`echo {PATH}>f; git status`:   event.Ask,
		`{ echo; } {PATH}>f`:          event.Ask,
		`echo {PATH[i]}>f`:            event.Ask,
		`echo {fd}>f`:                 event.Allow,
		`echo x > "$F"`:               event.Ask,
		`> f`:                         event.Ask,
		`echo $(nohup git -C . push)`: event.Deny,
		`echo x > vendor/f`:           event.Deny,
	} {
		effects, err := cmdline.Effects(text, rules, cmdline.Unconfined)
		if got := rules.Judge("shell", effects); err != nil || got.Verdict != want {
			t.Errorf("%q: got %+v, %v; want %v", text, got, err, want)
		}
	}
}

// TestAgreesWithBash has bash say whether text that is hard to parse runs a
// command. If it does, the command must have been seen, or the text refused.
func TestAgreesWithBash(t *testing.T) {
	bash, rules := testenv.Need(t, "bash"), newRules(t)
	for _, text := range []string{
		": # c \\\nmark", ": a # c \\\nmark", "# c \\\nmark", "x=1 # c \\\nmark", "{ : # c \\\nmark\n}", ": $(: # c \\\nmark\n)",
		": a # c \\\nb # d \\\nmark\nz", ": && : # c \\\nmark", "if : # c \\\nmark; then :; fi", "case x in x) : # c \\\nmark;; esac",
		": | # c \\\nmark", "ma\\\nrk", ": \\\r\nmark", ": a\r#; mark", ": `: \\`mark\\``", `: "${x:-'$(mark)'}"`,
		": <<E\nE\\\n\nmark\nE", ": <<E\n\\\\$(mark)\nE", ": <<-E\n\tE\nmark", ": <<E\nx\\\nE\n'$(mark)'\nE", ": $(: <<E\nE\nmark\n)",
		": $((1+$(mark)))", "x[$(mark)1]=1", "x=($(mark))", ": ${x/a/$(mark)} ${PWD/a/$(mark)}", ": ${PWD:$(mark)}", ": <<E\n${x:-'$(mark)'}\nE",
		`$'ma\162k'`, `$'mark\0x'`, `$"mark"`, `: ''#; mark`, `: $(:)#; mark`, `: "$(case x in x) mark;; esac)"`, "time -p -- mark",
		`: ${x:-<(mark)}; wait`, `declare -a x=($(mark))`, `: > /dev/null$(mark)`, "builtin eval -- mark", `[[ x =~ ($(mark)) ]]`,
	} {
		cmd := exec.Command(bash, "-c", "exec 3>&1; mark() { echo ran >&3; }\n"+text)
		cmd.Dir = t.TempDir()
		if out, _ := cmd.Output(); !strings.Contains(string(out), "ran") {
			t.Logf("this bash does not run %q", text)
			continue
		}
		effects, err := cmdline.Effects(text, rules, cmdline.Sandboxed)
		if err == nil && !slices.ContainsFunc(effects, func(e abi.Effect) bool {
			return e.Kind == abi.Shell && (e.Argv[0] == "mark" || slices.Contains(e.Unknown, 0))
		}) {
			t.Errorf("%q runs a command that is not among %v", text, effects)
		}
	}
}

func TestErrors(t *testing.T) {
	rules := newRules(t)
	for text, want := range map[string]string{
		" \n":                             "empty",
		"a\nb 'c":                         "not valid bash, so nothing ran: 2:3",
		`sh -c 'if'`:                      "a script inside",
		"a\x00":                           "NUL",
		strings.Repeat("a", 200_000):      "limit",
		strings.Repeat("env ", 100) + "a": "deeply nested",
		strings.Repeat("cd a;", 19_000):   "too long",
		strings.Repeat("eval ", 15_000):   "deeply nested",
		strings.Repeat("$(", 20_000) + "a" + strings.Repeat(")", 20_000): "deeply nested",
	} {
		if _, err := cmdline.Effects(text, rules, cmdline.Sandboxed); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzEffects(f *testing.F) {
	for _, cases := range []map[string]string{commands, files} {
		for text := range cases {
			f.Add(text)
		}
	}
	f.Add("find . -maxdepth 1 ! -name a -type d -exec rm -r {} +; git -C sub clean -x ':a' '*b'; rsync --delete sub . ; cp -rt sub .")
	rules := newRules(f)
	f.Fuzz(func(t *testing.T, text string) {
		if strings.ContainsAny(text, "*?[") && strings.Contains(text, "/") {
			text = strings.ReplaceAll(text, "/", "") // keep globs from the machine's changing files
		}
		effects, err := cmdline.Effects(text, rules, cmdline.Unconfined)
		if again, _, _ := cmdline.EffectsAndLosses(text, rules, cmdline.Unconfined); !reflect.DeepEqual(effects, again) {
			t.Fatalf("got %v, and then %v", effects, again)
		}
		if err != nil {
			return
		}
		count := map[abi.EffectKind]int{}
		for _, e := range effects {
			count[e.Kind]++
		}
		if count[abi.Shell] == 0 || count[abi.Shell] != count[abi.Unconfined] || rules.Judge("shell", effects).Verdict == 0 {
			t.Fatalf("got %v", effects)
		}
	})
}
