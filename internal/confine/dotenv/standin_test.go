package dotenv

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/testkit/testenv"
)

func standInOf(text string) (shown string, masked []string) {
	shown, hidden := standIn(parse(text), func(entry) bool { return false })
	for _, e := range hidden {
		masked = append(masked, pieces(e)...)
	}
	return strings.TrimSuffix(strings.TrimPrefix(shown, header+"\n"), "\n"), masked
}

func TestNames(t *testing.T) {
	for name, want := range map[string]bool{
		".env": true, ".env.local": true, ".env.production.local": true, ".ENV": true, ".env-old": true, ".env~": true, ".env.swp": true,
		".env.example": false, ".env.local.sample": false, ".env_template": false, ".env.d.ts": false, ".envrc": false, "env": false,
	} {
		if IsSecretName(name) != want {
			t.Errorf("%s is secret: %t", name, !want)
		}
	}
}

func TestHarmlessValuesStay(t *testing.T) {
	for _, line := range []string{
		"PORT=3000", "export DEBUG=True", `NODE_ENV="development"`, "EMPTY=", "MAX_TOKENS=4096", "RATE=0.5", "USE_TOKEN=false", "LEVEL: info",
		"API=https://api.example.com", "API=https://api.example.com:8443/", "DB=postgres://localhost:5432/app", "CB=http://127.0.0.1/a/b",
		"DB_HOST=db.internal", "REDIS_ADDR=redis:6379", "PEER=10.0.0.7", "BIND=0.0.0.0:80", "KEY=[REDACTED:KEY]",
	} {
		if shown, masked := standInOf(line); shown != line || len(masked) > 0 {
			t.Errorf("%s gives %q, and masks %q", line, shown, masked)
		}
	}
}

func TestOtherValuesGo(t *testing.T) {
	for _, c := range []struct{ text, shown, masked string }{
		{"A=123456", "A=[REDACTED:A]", ""},
		{"DB_PASSWORD=1234", "DB_PASSWORD=[REDACTED:DB_PASSWORD]", ""},
		{"SECRET=development", "SECRET=[REDACTED:SECRET]", ""},
		{"DB_PASSWORD=password", "DB_PASSWORD=[REDACTED:DB_PASSWORD]", ""},
		{"A=before-a-hash#and", "A=[REDACTED:A]", "before-a-hash"},
		{"A=Server=db;Password=long-password;", "A=[REDACTED:A]", "long-password"},
		{"A=https://example.com/?apikey=in-the-query&b=1", "A=[REDACTED:A]", "in-the-query"},
		{`A={"client_secret": "within-json", "b": 1}`, "A=[REDACTED:A]", "within-json"},
		{`A='it''s quoted twice'`, "A=[REDACTED:A]", "it''s quoted twice"},
		{"A=\"C:\\temp\\\"\nPORT=80\nB=\"the next value\"", "A=[REDACTED:A]\nPORT=80\nB=\"[REDACTED:B]\"", "the next value"},
		{"export A = 'two words' # a note", "export A = '[REDACTED:A]'", "two words"},
		{"PORT=80 # the password is swordfish", "PORT=80", ""},
		{"A=with#a-hash", "A=[REDACTED:A]", "with#a-hash"},
		{"A=abc.def.ghi", "A=[REDACTED:A]", "abc.def.ghi"},
		{"DB=postgres://app:long-password@localhost/app", "DB=[REDACTED:DB]", "long-password"},
		{"HOOK=https://hooks.example.com/T1/B2", "HOOK=[REDACTED:HOOK]", "https://hooks.example.com/T1/B2"},
		{"A=http://localhost/?key=1", "A=[REDACTED:A]", "http://localhost/?key=1"},
		{"A=\"first line\nB=second line\"\nC=1", "A=\"[REDACTED:A]\"\nC=1", "B=second line"},
		{`A="first line\nsecond line"`, `A="[REDACTED:A]"`, "second line"},
		{"A=\"never closed\nC=1", "A=[REDACTED:A]\nC=1", `"never closed`},
		{"A=-----BEGIN KEY-----\nAAAAAAAA\nBBBBBBB=\n-----END KEY-----\nC=1", "A=[REDACTED:A]\nC=1", "BBBBBBB="},
		{"A=c2VjcmV0\nc2VjcmV0IHRvbw==", "A=[REDACTED:A]", "c2VjcmV0IHRvbw=="},
		{"# OLD=an-older-key\n# some prose", header, "an-older-key"},
		{"just a pasted token", header, "just a pasted token"},
	} {
		shown, masked := standInOf(c.text)
		if c.shown == header {
			c.shown = ""
		}
		if shown != c.shown || slices.Contains(masked, c.masked) != (c.masked != "") || c.masked == "" && len(masked) > 0 {
			t.Errorf("%q gives %q, and masks %q", c.text, shown, masked)
		}
	}
}

func TestNoSecretIsShownHoweverItIsWritten(t *testing.T) {
	forms := []string{
		"KEY=@", "export KEY=@", "KEY = @", `KEY="@"`, "KEY='@'", "KEY=`@`", "KEY: @", "@", "#@", "# KEY=@", "PORT=1 # @", `PORT="1" @`, "KEY=\"a\n@\"",
		"KEY=a\\\n@", "URL=https://user:@@localhost", "URL=https://example.com/@", "URL=http://localhost?@", "HOST=@", `{"key": "@"}`, "PORT=1", `KEY="`, "",
	}
	testenv.Check(t, 500, func(t *rapid.T) {
		secret := rapid.StringMatching(`[a-z]{4}[0-9][A-Z][A-Za-z0-9_+-]{8,20}`).Draw(t, "secret")
		var lines []string
		for _, form := range rapid.SliceOfN(rapid.SampledFrom(forms), 1, 5).Draw(t, "lines") {
			lines = append(lines, strings.Replace(form, "@", secret, 1))
		}
		text := strings.Join(lines, "\n") + "\n"
		if shown, _ := standInOf(text); strings.Contains(shown, secret) {
			t.Fatalf("%q gives %q", text, shown)
		}
	})
}

// FuzzStandIn sees that a stand-in has nothing left to hide.
func FuzzStandIn(f *testing.F) {
	f.Add("export A=\"x\\\"\ny\" # z\nB='\nC=http://localhost/x\n-----BEGIN\nD=")
	f.Fuzz(func(t *testing.T, text string) {
		shown, _ := standInOf(text)
		if _, masked := standInOf(shown); len(masked) > 0 {
			t.Errorf("%q gives %q, which still has %q", text, shown, masked)
		}
	})
}
