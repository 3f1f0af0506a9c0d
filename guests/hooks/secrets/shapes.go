package secrets

import "strings"

// shape is a provider's kind of key: a prefix, and a run of random characters.
type shape struct {
	kind     string
	prefixes []string
	body     class
	// min is the length of the shortest body.
	min int
}

var shapes = []shape{
	{"aws-key", []string{"AKIA", "ASIA"}, upper | digit, 16},
	{"github-token", []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"}, alnum | underscore, 30},
	{"gitlab-token", []string{"glpat-", "glrt-", "gldt-"}, base64URL, 20},
	{"anthropic-key", []string{"sk-ant-"}, base64URL, 20},
	{"api-key", []string{"sk-"}, base64URL, 20},
	{"api-key", []string{"gsk_", "xai-", "pplx-", "r8_", "lin_api_", "ntn_", "dop_v1_", "shpat_", "sbp_", "dapi", "rubygems_"}, alnum, 32},
	{"api-key", []string{"nvapi-", "tvly-", "pcsk_", "lsv2_", "glsa_", "figd_", "PMAK-", "tskey-", "sb_secret_", "pscale_tkn_"}, base64URL, 28},
	{"api-key", []string{"ATATT3", "sntrys_", "sntryu_"}, base64URL | plusSlash, 60},
	{"google-key", []string{"AIza", "GOCSPX-", "ya29."}, base64URL, 28},
	{"slack-token", []string{"xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"}, alnum | dash, 20},
	{"slack-webhook", []string{"hooks.slack.com/services/"}, base64Std, 40},
	{"discord-webhook", []string{"discord.com/api/webhooks/"}, base64URL | plusSlash, 60},
	{"stripe-key", []string{"sk_live_", "sk_test_", "rk_live_", "whsec_"}, alnum, 20},
	{"huggingface-token", []string{"hf_"}, alnum, 30},
	{"npm-token", []string{"npm_"}, alnum, 36},
	{"pypi-token", []string{"pypi-AgE"}, base64URL, 50},
	{"sendgrid-key", []string{"SG."}, base64URL | dot, 60},
	{"vault-token", []string{"hvs."}, base64URL, 24},
	{"docker-token", []string{"dckr_pat_"}, base64URL, 24},
	{"private-key", []string{"AGE-SECRET-KEY-1"}, upper | digit, 50},
}

// judged is how much of a candidate decides whether it is a secret.
const judged = 96

func (s shape) after(prefix string) func(string, int) (finding, bool) {
	return func(text string, at int) (finding, bool) {
		if !startsWord(text, at) {
			return finding{}, false
		}
		start := at + len(prefix)
		end := span(text, start, s.body, judged)
		body := text[start:end]
		if len(body) < s.min || s.body&lower != 0 && isWords(body) || isPlaceholder(body) {
			return finding{}, false
		}
		return finding{at, span(text, end, s.body, len(text)), s.kind}, true
	}
}

// matchJWT finds three parts in base64, of which the first two are JSON objects.
func matchJWT(text string, at int) (finding, bool) {
	if last := byteAt(text, at-1); last == '-' || last == '_' || !startsWord(text, at) {
		return finding{}, false
	}
	header := span(text, at, base64URL, len(text))
	if !strings.HasPrefix(text[header:], ".eyJ") {
		return finding{}, false
	}
	claims := span(text, header+1, base64URL, len(text))
	end := span(text, claims+1, base64URL, len(text))
	return finding{at, end, "jwt"}, byteAt(text, claims) == '.' && end-claims > 16
}

// matchURLPassword finds the password in scheme://user:password@host, or the
// token in scheme://token@host.
func matchURLPassword(text string, at int) (finding, bool) {
	start := at + len("://")
	authority := text[start:span(text, start, bare|delimiter, 512)]
	authority, _, _ = strings.Cut(authority, "/")
	userinfo := authority[:max(0, strings.LastIndexByte(authority, '@'))]
	user, password, _ := strings.Cut(userinfo, ":")
	if len(user) >= 32 && len(password) < 16 && isRandom(user) && !isPlaceholder(user) && !strings.Contains(authority, "sentry") {
		return finding{start, start + len(userinfo), "token"}, true // what Sentry puts there is public
	}
	if len(password) < 4 || password == user || isPlaceholder(password) || isStockPassword(password) ||
		classesIn(user)&delimiter != 0 {
		return finding{}, false
	}
	return finding{start + len(user) + 1, start + len(userinfo), "password"}, true
}

// matchCurlUser finds the password in -u user:password.
func matchCurlUser(text string, at int) (finding, bool) {
	if byteAt(text, at-1) != ' ' || !strings.Contains(text[max(0, at-300):at], "curl ") {
		return finding{}, false
	}
	user := span(text, at+len("-u "), quote, 1)
	colon := span(text, user, base64URL|dot, 64)
	end := span(text, colon+1, bare, judged)
	if byteAt(text, colon) != ':' || assignedKind("password", text[colon+1:end], quoted) == "" {
		return finding{}, false
	}
	return finding{colon + 1, span(text, end, bare, len(text)), "password"}, true
}

// matchAuthorization finds what follows "Bearer " or "Basic ".
func matchAuthorization(text string, at int) (finding, bool) {
	const token = base64URL | plusSlash | dot
	start := at + strings.IndexByte(text[at:], ' ') + 1
	value := text[start:span(text, start, token, judged)]
	if len(value) < 16 || !isRandom(value) || isPlaceholder(value) {
		return finding{}, false
	}
	return finding{start, withPadding(text, span(text, start, token, len(text))), "token"}, true
}

func withPadding(text string, end int) int {
	for byteAt(text, end) == '=' {
		end++
	}
	return end
}
