package recipe

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/testkit/bundletest"
)

// shelf is a cache that tests fill by hand.
type shelf struct {
	t *testing.T
	bundle.Cache
}

func newShelf(t *testing.T) shelf { return shelf{t, bundle.Cache{Dir: t.TempDir(), Offline: true}} }

// put takes names and texts in turn, the entry first, and returns the bundle's reference.
func (s shelf) put(signer string, namesAndTexts ...string) string {
	files := map[string]string{}
	for pair := range slices.Chunk(namesAndTexts, 2) {
		files[pair[0]] = pair[1]
	}
	b := bundletest.Sign(s.t, signer, namesAndTexts[0], files)
	if err := s.Put(b); err != nil {
		s.t.Fatal(err)
	}
	return "oci://r.test/acme/thing@" + b.Digest
}

func extending(refs ...string) string { return "extends = ['" + strings.Join(refs, "', '") + "']\n" }

func guestFrom(source string) string { return "[[guest]]\nsource = '" + source + "'\n" }

func keysOf(signers ...string) string {
	var keys []string
	for _, signer := range signers {
		keys = append(keys, fmt.Sprintf("%q", bundle.PublicKey(bundletest.Key(signer))))
	}
	return "[policy]\nsigning_keys = [" + strings.Join(keys, ", ") + "]\n"
}

func TestBundlesWithTheSamePathsStayApart(t *testing.T) {
	s := newShelf(t)
	team := func(name string) string {
		return s.put("acme", "team.toml", guestFrom("g.js")+"name = '"+name+"'\n[context]\nskill_dirs = ['skills']", "g.js", "// "+name, "skills/"+name+"/SKILL.md", "")
	}
	inner, err := bundle.ParseRef(team("c"))
	if err != nil {
		t.Fatal(err)
	}
	tagged := bundle.Ref{Registry: inner.Registry, Repository: inner.Repository, Tag: "v1"}
	lock := bundle.Lock{{Ref: tagged, Digest: inner.Digest, Signer: bundle.PublicKey(bundletest.Key("acme"))}}
	outer := s.put("other", "team.toml", extending(tagged.String()), "team.lock", string(lock.Encode()))
	install(t, map[string]string{"mine.toml": extending(team("a"), team("b"), outer)})
	r, err := Load(Sources{Named: "mine.toml", Bundles: s.Cache})
	if err != nil {
		t.Fatal(err)
	}
	for i, name := range []string{"c", "b", "a"} {
		skills, _ := r.SkillDirs[i].ReadDir()
		if g := r.guest(name); string(g.Code.Data) != "// "+name || g.SHA256 != digest(g.Code.Data) || skills[0].Name() != name {
			t.Errorf("%s has the code %q, the digest %s and the skills %v", name, g.Code.Data, g.SHA256, skills)
		}
	}
	if len(r.Bundles) != 4 {
		t.Errorf("got %v", r.Bundles)
	}
}

func TestABundleNamesNothingOutsideItself(t *testing.T) {
	s := newShelf(t)
	install(t, map[string]string{"g.js": "", "x.toml": ""})
	here, _ := os.Getwd()
	for _, text := range []string{
		extending("../x.toml"), extending("x.toml"), guestFrom(here + "/g.js"), "[model]\nscript = '../x.toml'", "[context]\nskill_dirs = ['..']",
		"[[agent]]\nname = 'a'\nrecipe = '" + here + "/x.toml'", "[[mcp]]\nname = 'm'\ncommand = ['./g.js']",
	} {
		if err := os.WriteFile("mine.toml", []byte(extending(s.put("acme", "team.toml", text))), 0o644); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(Sources{Named: "mine.toml", Bundles: s.Cache}); err == nil || !strings.Contains(err.Error(), "/team.toml:") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

func TestSigningKeys(t *testing.T) {
	const stranger, unsigned = "not among the policy's signing_keys", "it is not signed"
	s := newShelf(t)
	hooked := func(signer string) string { return s.put(signer, "r.toml", guestFrom("g.js"), "g.js", "") }
	acme, agent := keysOf("acme"), "[[agent]]\nname = 'a'\nrecipe = 'child.toml'"
	for name, c := range map[string]struct{ machine, second, mine, child, want string }{
		"no keys":                      {mine: extending(hooked("other")) + guestFrom("own.js")},
		"signed bundles":               {machine: acme, mine: extending(hooked("acme")) + guestFrom(s.put("acme", "g.wasm", ""))},
		"built-in and host guests":     {machine: keysOf(), mine: guestFrom("builtin:todo") + guestFrom("host:app")},
		"the policy's own file":        {machine: guestFrom("../own.js") + acme},
		"an empty list":                {machine: keysOf(), mine: extending(hooked("acme")), want: stranger},
		"another's recipe":             {machine: acme, mine: extending(hooked("other")), want: stranger},
		"another's guest":              {machine: acme, mine: guestFrom(s.put("other", "g.js", "")), want: stranger},
		"another's, within a good one": {machine: acme, mine: extending(s.put("acme", "r.toml", extending(hooked("other")))), want: stranger},
		"a recipe's file":              {machine: acme, mine: guestFrom("own.js"), want: unsigned},
		"a sub-agent's file":           {machine: acme, mine: agent, child: guestFrom("own.js"), want: unsigned},
		"a sub-agent's bundle":         {machine: acme, mine: agent, child: extending(hooked("other")), want: stranger},
		"the policy's bundle":          {machine: extending(hooked("other")) + acme, want: stranger},
		"the policy's guest":           {machine: guestFrom(s.put("other", "g.js", "")) + acme, want: stranger},
		"a bundle vouches for itself":  {machine: extending(s.put("other", "r.toml", keysOf("other"))) + acme, want: stranger},
		"a bundle widens the keys":     {machine: extending(s.put("acme", "r.toml", keysOf("acme", "other"))) + acme, mine: extending(hooked("other")), want: stranger},
		"a bundle's keys end with it":  {machine: extending(s.put("acme", "r.toml", acme), hooked("other")) + keysOf("acme", "other")},
		"keys that a bundle brings":    {machine: extending(s.put("acme", "r.toml", acme)), mine: guestFrom("own.js"), want: unsigned},
		"both policies agree":          {machine: acme, second: keysOf("other", "acme"), mine: extending(hooked("acme"))},
		"only the second agrees":       {machine: acme, second: keysOf("other"), mine: extending(hooked("other")), want: stranger},
		"only the first agrees":        {machine: acme, second: keysOf("other"), mine: extending(hooked("acme")), want: stranger},
		"the second policy's file":     {machine: acme, second: guestFrom("own.js"), want: unsigned},
		"the first policy's file":      {machine: guestFrom("../own.js"), second: acme, want: unsigned},
		"a misspelt key":               {machine: "[policy]\nsigning_keys = ['acme.pub']", want: "policy.toml:2: an item"},
	} {
		t.Run(name, func(t *testing.T) {
			install(t, map[string]string{"etc/policy.toml": c.machine, "second.toml": c.second, "mine.toml": c.mine, "child.toml": c.child, "own.js": ""})
			_, err := Load(Sources{Named: "mine.toml", Policies: []string{"second.toml"}, Bundles: s.Cache})
			if (err == nil) != (c.want == "") || !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestWhatNeedsConsent(t *testing.T) {
	s := newShelf(t)
	const deny, hook = "permissions.deny = ['shell']\n", "[[guest]]\nsource = 'builtin:secrets'\n"
	terms := func(text string) []string {
		b := bundletest.Sign(t, "acme", "r.toml", map[string]string{
			"r.toml": text, "deny.toml": deny, "none.toml": "", "self.toml": "[[agent]]\nname = 'a'\nrecipe = 'self.toml'",
			"low.toml": "permissions.preset = 'read-only'", "high.toml": "permissions.preset = 'danger-full-access'",
		})
		terms, err := Terms(s.Cache, bundle.Ref{}, b)
		if err != nil {
			t.Fatal(err)
		}
		return terms
	}
	agent := func(file string) string { return "[[agent]]\nname = 'a'\nrecipe = '" + file + "'" }
	credential := func(host string) string { return "[[guest.credential]]\nhost = '" + host + "'\nenv = 'KEY'\n" }
	// Each pair is looser from left to right. Going back is free only where it says so.
	const ownCredential = "shell.credential = [{ host = 'a', env = 'KEY' }]"
	for _, c := range []struct {
		tight, loose string
		backIsFree   bool
	}{
		{deny, "", true},
		{"permissions.ask = ['shell', 'write']", "permissions.ask = ['write']", true},
		{"", "permissions.allow = ['shell']", true},
		{hook + "config = { a = 1 }\nmode = 'audit'", "", true},
		{hook + "grants.rewrite = false", hook + "grants.rewrite = true", true},
		{hook + "grants.read = ['a']", hook + "grants.read = ['a', 'b']", true},
		{hook, hook + credential("a"), true},
		{hook + credential("a"), hook + credential("a") + credential("b"), true},
		{hook + "credential = [{ host = 'a', env = 'KEY' }]", hook + credential("a") + credential("b"), true},
		{"", "[[mcp]]\nname = 'm'\ncommand = ['m']", true},
		{"permissions.preset = 'workspace-write'", "permissions.preset = 'danger-full-access'", true},
		{"policy.max_preset = 'read-only'", "", true},
		{"budget.steps = 9", "budget.steps = 10", true},
		{"budget.session.time = '90s'", "budget.session.time = '1h'", true},
		{extending("deny.toml"), extending("none.toml"), true},
		{extending("high.toml", "low.toml"), extending("low.toml", "high.toml"), true},
		{extending(s.put("acme", "r.toml", deny)), extending(s.put("acme", "r.toml", "")), true},
		{"shell.network = false", "shell.network = 'rules'", true},
		{"shell.network = 'rules'", "shell.network = true", true},
		{"shell.limits.memory = '512m'", "shell.limits.memory = '1GiB'", true},
		{"shell.limits.processes = 9", "shell.limits.processes = 10", true},
		{"", "[[shell.credential]]\nhost = 'a'\nenv = 'KEY'", false},
		{extending("none.toml") + "\n" + ownCredential, extending(s.put("acme", "r.toml", "shell.credential = [{ host = 'b', env = 'KEY' }]")) + "\n" + ownCredential, false},
		{"[[mcp]]\nname = 'm'\ncommand = ['m']", "[[mcp]]\nname = 'm'\ncommand = ['m']\nconfine = false", false},
		{"budget.tokens = 9", "", false},
		{hook, hook + "mode = 'audit'", false},
		{hook, hook + "on_error = 'skip'", false},
		{hook + "config.a = 1", hook + "config.a = 2", false},
		{hook + "name = 'h'", "[[guest]]\nname = 'h'\nsource = 'builtin:clock'", false},
		{"[[mcp]]\nname = 'm'\ncommand = ['m']", "[[mcp]]\nname = 'm'\ncommand = ['m']\nenv = ['KEY']", false},
		{"model.base_url = 'https://a.test'", "model.base_url = 'https://b.test'", false},
		{"", "shell.network = true", false},
		{"policy.mcp_servers = []", "", false},
		{keysOf("acme"), keysOf("acme", "other"), false},
		{agent("deny.toml"), agent("self.toml"), false},
	} {
		loosens := func(from, to string) bool {
			return slices.ContainsFunc(Compare(terms(from), terms(to)), func(c Change) bool { return c.Loosens })
		}
		if there, back := loosens(c.tight, c.loose), loosens(c.loose, c.tight); !there || back == c.backIsFree {
			t.Errorf("%q to %q: consent is needed there: %v, and back: %v", c.tight, c.loose, there, back)
		}
	}
	if changes := Compare(terms(deny), terms("version = 1\nprompt.role = 'x'\ncontext.skill_dirs = ['a']\n"+extending("deny.toml"))); len(changes) > 0 {
		t.Errorf("got %v", changes)
	}
}
