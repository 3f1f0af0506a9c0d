package secrets_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/guests/hooks/secrets"
	"github.com/bridle/bridle/guests/sdk"
	"github.com/bridle/bridle/guests/sdk/sdktest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// random makes the tests' keys, so that this file holds none for scanners to find.
func random(alphabet string, n int) string {
	r := rand.New(rand.NewPCG(uint64(n), 7))
	out := make([]byte, n)
	for i := range out {
		out[i] = alphabet[r.IntN(len(alphabet))]
	}
	return string(out)
}

const (
	hex   = "0123456789abcdef"
	upper = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567"
	alnum = "abcdefghijklmnopqrstuvwxyz0189" + upper
)

var keys = map[string]string{
	"aws-key":           "AKIA" + random(upper, 16),
	"github-token":      "ghp_" + random(alnum, 36),
	"gitlab-token":      "glpat-" + random(alnum, 20),
	"anthropic-key":     "sk-ant-api03-" + random(alnum+"-_", 93) + "AA",
	"api-key":           "sk-proj-" + random(alnum+"-_", 300) + "A",
	"google-key":        "AIza" + random(alnum, 35),
	"slack-token":       "xoxb-1234567890-1234567890123-" + random(alnum, 24),
	"stripe-key":        "sk_live_" + random(alnum, 24),
	"huggingface-token": "hf_" + random(alnum, 34),
	"npm-token":         "npm_" + random(alnum, 36),
	"jwt":               "eyJhbGciOiJIUzI1NiJ9." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"1"}`)) + "." + random(alnum, 43),
}

func load(t testing.TB, config sdk.Config) sdk.Guest {
	t.Helper()
	guest, err := secrets.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return guest
}

func redact(guest sdk.Guest, text string) string {
	return redactIn(new(sdktest.Stub).Host(), guest, text)
}

func redactIn(session sdk.Host, guest sdk.Guest, text string) string {
	decision, _ := guest.Decide(session, abi.Hook{Event: abi.PreToolResult, Text: text})
	if decision.Action == abi.ActionContinue {
		return text
	}
	return *decision.Text
}

func TestKeysAreRedactedWhereverTheyStand(t *testing.T) {
	guest := load(t, "")
	for kind, key := range keys {
		for _, around := range []string{"%s", "use %s, please", `{"a":"x\n%s"}`, "?k%%3D%s&x", "\x1b[1;31m%s\x1b[0m", "API_KEY=%s\r\n", "é%sé"} {
			want := fmt.Sprintf(around, "[REDACTED:"+kind+"]")
			if got := redact(guest, fmt.Sprintf(around, key)); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestValuesAreRedactedByTheirSurroundings(t *testing.T) {
	guest := load(t, "")
	for _, c := range []struct{ around, secret, kind string }{
		{"postgres://app:%s@db.internal:5432/app", "s3cr3t@pw", "password"},
		{"redis://:%s@cache", "hunter22", "password"},
		{"DB_PASSWORD=%s\nDB_USER=app", "correcthorsebattery", "password"},
		{"export DB_PASS='%s'", "p(a)ss;w0rd", "password"},
		{"DB_PASSWORD=%s\n", "Tr0ub4dor&3xyz", "password"},
		{"DB_PASSWORD=%s\n", "aB3&kd(93ks1", "password"},
		{"SERVICE_TOKEN=%s ./run", "tok_12345678", "token"},
		{"aws_secret_access_key = %s\n", random(alnum+"/", 40), "secret"},
		{"  password: %s\n", "hunter2hunter2", "password"},
		{`{"client_secret": "%s"}`, random(hex, 32), "secret"},
		{`"{\"apiKey\":\"%s\"}"`, random(hex, 32), "secret"},
		{`token := "%s"`, random(alnum, 600), "token"},
		{"https://h/x?access_token=%s&page=2", random(alnum, 30), "token"},
		{"MAPS_KEY=%s", random(alnum, 24), "secret"},
		{"Authorization: Bearer %s\n", random(alnum, 40) + "==", "token"},
		{"Authorization: token %s\n", random(hex, 40), "token"},
		{"authorization: bearer %s\n", random(hex, 40), "token"},
		{"X-Api-Key: %s\n", random(hex, 32), "secret"},
		{"machine h login me password %s\n", "hunter2hunter2", "password"},
		{"machine h\n  login me\n  password %s\n", "hunter2hunter2", "password"},
		{"deploy --password %s --now", "hunter2hunter2", "password"},
		{"deploy --api-key '%s'", random(hex, 32), "secret"},
		{"curl -s -u me:%s https://h", "hunter2hunter2", "password"},
		{"ENV API_TOKEN %s\n", random(hex, 32), "token"},
		{"url = https://%s@git.internal/app.git", random(hex, 40), "token"},
		{"//registry.internal/:_authToken=%s\n", random(hex, 36), "token"},
		{`{"auths":{"h":{"auth": "%s"}}}`, base64.StdEncoding.EncodeToString([]byte("me:" + random(alnum, 21))), "token"},
		{"<password>%s</password>", "hunter2hunter2", "password"},
		{`<add key="ApiKey" value="%s" />`, random(hex, 32), "secret"},
		{"Server=db;User Id=sa;Password=%s;Encrypt=true", random(alnum, 20), "password"},
		{"11\t- name: DB_PASSWORD\n12\t  value: %s\n", "hunter2hunter2", "password"},
		{"config.yml:12:password: %s\n", "hunter2hunter2", "password"},
		{"define('DB_PASSWORD', '%s');", "hunter2hunter2", "password"},
		{`os.getenv("API_KEY", "%s")`, random(hex, 32), "secret"},
		{`api_key: str = "%s"`, random(hex, 32), "secret"},
		{`const TOKEN: &str = "%s";`, random(hex, 32), "token"},
		{`var token string = "%s"`, random(hex, 32), "token"},
		{"API_KEY_PROD=%s\n", random(hex, 32), "secret"},
		{"AZURE_PAT=%s\n", random(alnum, 52), "token"},
		{"SECRET_KEY = '%s'", "django-insecure-" + random(hex+"!@#^&*(-_=+)", 50), "secret"},
	} {
		want := fmt.Sprintf(c.around, "[REDACTED:"+c.kind+"]")
		if got := redact(guest, fmt.Sprintf(c.around, c.secret)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPrivateKeys(t *testing.T) {
	guest := load(t, "")
	lines := []string{random(alnum+"+/", 64), random(alnum+"+/", 65), random(alnum, 11) + "="}
	begin, end := "-----BEGIN RSA PRIVATE"+" KEY-----", "-----END RSA PRIVATE"+" KEY-----"
	whole := append(append([]string{begin}, lines...), end)
	for name, text := range map[string]string{
		"plain":    strings.Join(whole, "\n"),
		"CRLF":     strings.Join(whole, "\r\n"),
		"JSON":     strings.Join(whole, `\n`),
		"numbered": strings.Join(whole, "\nkeys/id_rsa:12:"),
		"head":     strings.Join(whole[:3], "\n"),
		"tail":     strings.Join(whole[1:], "\n"),
	} {
		got := redact(guest, text+"\nafter")
		for _, line := range lines {
			if strings.Contains(got, line[2:10]) {
				t.Errorf("%s: part of the key is left in %q", name, got)
			}
		}
		if !strings.HasSuffix(got, "\nafter") || strings.Count(got, "[REDACTED:private-key]") != 1 {
			t.Errorf("%s: got %q", name, got)
		}
	}
	certificate := "\n-----BEGIN CERTIFICATE-----\n" + random(alnum, 70) + "\n-----END CERTIFICATE-----"
	if got := redact(guest, strings.Join(whole, "\n")+certificate); !strings.HasSuffix(got, end+certificate) {
		t.Errorf("the certificate after a key was changed: %q", got)
	}
}

var ordinary = []string{
	"token := lexer.NextToken()", "password = request.form['password']", "secret: my-tls-secret-v2",
	"apiKey: process.env.API_KEY,", `password = "correct horse 1"`, "Token: sha256Token,", "password: string;",
	"API_KEY=your-api-key-here", "API_KEY=${API_KEY}", "TOKEN=$(cat token.txt)", "PASSWORD=<password>", "MAX_TOKENS=10000000",
	"GOOGLE_APPLICATION_CREDENTIALS=/etc/gcp/key2.json", "CACHE_KEY=user-profile-v2", "TOKEN=os.environ.get",
	"postgres://user:password@localhost/db", "https://example.com:8080/a@b", "mysql://%s:%s@tcp", "http://u:${PW}@h",
	".sk-spinner-double-bounce-2 {}", "task-0123456789abcdef01234567", "AKIAIOSFODNN7" + "EXAMPLE", "ghp_" + strings.Repeat("x", 36),
	`"next_page_token": "` + random(alnum, 30) + `"`, "commit " + random(hex, 40), "Bearer authentication-scheme",
	"onresumptiontoken: onLastEventIdUpdate\n", "arn:aws:secretsmanager:us-west-2:123456789012:secret:MySecret1-a1b2c3",
	`"AWS::IAM::AccessKey": "` + random(hex, 16) + `"`, `"IdempotencyToken": "` + random(hex, 32) + `"`, `"token": "0x` + random(hex, 40) + `"`,
	`Password: "password1",`, `password = "test_password2"`, `'password' => 'required|string|min:8',`, `password: 'input[name=password]',`,
	`RESET_PASSWORD="auth/reset_password"`, `"password": "Passwort:"`, `"@acme/password": "workspace:*"`, "AUTH=CRAM-MD5", `password: '^(?=.*[0-9]).{8,}$'`,
	`fields = ("password", "password_2nd")`, `fill("#password", "first-try-1")`, "docker run -u app:group1000 image", "--password-stdin registry.io:5000",
	"a login needs a password hashed-with-bcrypt", "--token $TOKEN", "<password>${env.PW}</password>", "name: DB_PASSWORD\nvalueFrom: secretKeyRef",
	"https://" + random(hex, 32) + "@o1.ingest.sentry.io/2", "DB_PASSWORD=[REDACTED:DB_PASSWORD]",
	`const head, tail = "-----BEGIN PRIVATE` + ` KEY-----", "-----END PRIVATE` + ` KEY-----"`,
}

func TestOrdinaryTextIsLeftAlone(t *testing.T) {
	guest := load(t, "")
	for _, text := range ordinary {
		if got := redact(guest, text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestEveryTextEventRedacts(t *testing.T) {
	for _, event := range []abi.Event{abi.PrePrompt, abi.PreToolResult, abi.PreContext} {
		got, err := load(t, "").Decide(new(sdktest.Stub).Host(), abi.Hook{Event: event, Text: keys["aws-key"]})
		if err != nil || got.Action != abi.ActionRewrite || *got.Text != "[REDACTED:aws-key]" {
			t.Errorf("%s: got %+v, %v", event, got, err)
		}
	}
}

func TestConfig(t *testing.T) {
	guest := load(t, sdk.Config(`{"patterns":["acme-[0-9]{6}","pin (\\d+)"],"allow":["^`+keys["aws-key"]+`$"]}`))
	got := redact(guest, "acme-123456, pin 42, "+keys["aws-key"])
	if want := "[REDACTED:secret], pin [REDACTED:secret], " + keys["aws-key"]; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	for config, want := range map[sdk.Config]string{
		`{"patterns":["a","("]}`: `"patterns", entry 2`,
		`{"allow":["x*"]}`:       "matches the empty string",
		`{"pattern":[]}`:         `unknown key "pattern" (the keys are: patterns, allow)`,
	} {
		if _, err := secrets.New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", config, err, want)
		}
	}
}

func TestRedactionIsCompleteAndIdempotent(t *testing.T) {
	guest := load(t, `{"patterns":["[A-Z]{8}:"]}`)
	pieces := append([]string{"=", ":", `"`, "\n", "TOKEN=", "password: ", "://", "@", "[REDACTED:", "token]", "sk-", random(alnum, 20)}, ordinary...)
	noise := rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), func(s []string) string { return strings.Join(s, "") })
	testenv.Check(t, 100, func(t *rapid.T) {
		key := keys[rapid.SampledFrom([]string{"aws-key", "github-token", "jwt"}).Draw(t, "kind")]
		once := redact(guest, noise.Draw(t, "before")+" "+key+" "+noise.Draw(t, "after"))
		if strings.Contains(once, key[4:]) || redact(guest, once) != once {
			t.Fatalf("once: %q\ntwice: %q", once, redact(guest, once))
		}
	})
}

func FuzzRedact(f *testing.F) {
	for _, seed := range append([]string{"A_TOKEN=" + keys["jwt"], "x://a:bcde1@f", `password:\"`}, ordinary...) {
		f.Add(seed)
	}
	guest := load(f, "")
	f.Fuzz(func(t *testing.T, text string) {
		if once := redact(guest, text); redact(guest, once) != once {
			t.Errorf("redacting %q again changes it", once)
		}
	})
}

// BenchmarkRedact sets 64 KB of triggers that lead nowhere beside ordinary code.
func BenchmarkRedact(b *testing.B) {
	guest := load(b, "")
	for _, unit := range []string{strings.Join(ordinary, "\n") + "\n", "sk-", "eyJ-", "token=", "://", ":"} {
		text := strings.Repeat(unit, 64<<10/len(unit))
		b.Run(unit[:min(len(unit), 8)], func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				redact(guest, text)
			}
		})
	}
}
