package secrets

import (
	"slices"
	"strings"
)

// style is how a value is assigned, which tells how surely it is a literal.
type style int

const (
	unquoted    style = iota // name = value: in code, a variable
	quoted                   // name = "value", or a line of YAML
	environment              // NAME=value
)

// matchAssignment finds a real-looking value that the = or : at text[at] gives
// to a secret-like name.
func matchAssignment(text string, at int) (finding, bool) {
	nameStart, nameEnd := assignedName(text, at)
	name := text[nameStart:nameEnd]
	if kindOfName(name) == "" || isQualified(text, nameStart, at) {
		return finding{}, false
	}

	start := at + 1
	if next := byteAt(text, start); next == '>' || next == '=' { // =>, :=, ==
		start++
	}
	for byteAt(text, start) == ' ' || byteAt(text, start) == '\t' {
		start++
	}
	if byteAt(text, start) == '\\' { // JSON inside a string
		start++
	}
	how, chars := unquoted, bare
	if quote.has(byteAt(text, start)) {
		start++
		how, chars = quoted, bare|delimiter
	}
	inQuotes := how == quoted
	if text[at] == '=' && nameEnd == at && start-at <= 2 && classesIn(name)&lower == 0 {
		how = environment
		if kindOfName(name) == "password" {
			chars |= delimiter
		}
	}
	end := span(text, start, chars, judged)
	switch next := byteAt(text, end); {
	case inQuotes && next == ' ', !inQuotes && strings.IndexByte("([{", next) >= 0:
		return finding{}, false // prose, or an expression
	case how == unquoted && next <= ' ' && (text[at:start] == ": " || text[at:start] == "="):
		how = quoted
	}
	kind := assignedKind(name, text[start:end], how)
	if kind == "" {
		return finding{}, false
	}
	return finding{start, span(text, end, chars, len(text)), kind}, true
}

// assignedName returns the bounds of the name that the = or : at text[at] gives a value to.
func assignedName(text string, at int) (start, end int) {
	end = at
	for end > max(0, at-40) && followsName(text[end-1]) {
		end--
	}
	start = spanBack(text, end, base64URL, 64)
	switch text[start:end] {
	case "str", "string", "String", "value", "Value":
		// The name stands before the type, or in the field before this one. A line number may come between.
		end = start
		for end > max(0, start-60) && !letter.has(text[end-1]) {
			end--
		}
		start = spanBack(text, end, base64URL, 64)
	}
	return start, end
}

// isQualified reports whether a name is only part of a longer one, as in
// arn:aws:secretsmanager:…:secret:name, "AWS::IAM::AccessKey" and "@scope/password".
func isQualified(text string, nameStart, at int) bool {
	if text[at] != ':' {
		return false
	}
	before := byteAt(text, nameStart-1)
	if quote.has(text[at-1]) {
		return before == ':' || before == '/'
	}
	return before == ':' && alnum.has(byteAt(text, at+1))
}

func followsName(b byte) bool { return b == ' ' || b == '\t' || b == '\\' || b == ']' || quote.has(b) }

// assignedKind returns the kind of secret that value is under name, or "".
func assignedKind(name, value string, how style) string {
	if len(value) < 8 {
		return ""
	}
	kind := kindOfName(name)
	if kind == "" {
		return ""
	}
	value = value[:min(len(value), judged)]
	has := classesIn(value)
	mixed := has&letter != 0 && has&(digit|symbol) != 0
	var secret bool
	switch {
	case kind == "password" && how == environment:
		secret = !isStockPassword(value) && !isAboutPassword(value) && has != upper|underscore
	case kind == "password" && how == quoted:
		secret = !isStockPassword(value) && !isAboutPassword(value) && mixed || isRandom(value)
	case kind == "key":
		// Most things named KEY are not secret.
		secret, kind = how == environment && len(value) >= 16 && isRandom(value), "secret"
	case kind == "auth":
		// Docker keeps a login under this name. Others name a method with it.
		secret, kind = len(value) >= 16 && isRandom(value), "token"
	case how == environment:
		secret = mixed || isRandom(value)
	default:
		secret = len(value) >= 12 && isRandom(value)
	}
	if !secret || strings.ContainsAny(value, " \n") || isPlaceholder(value) || isReference(value) {
		return ""
	}
	return kind
}

// endings map the end of a name to the kind of secret that it announces. The
// first match counts, so the harmless ones come first.
var endings = []struct {
	kind  string
	words []string
}{
	{"", []string{
		"pagetoken", "nexttoken", "continuationtoken", "requesttoken", "idempotencytoken", "locktoken", "changetoken",
		"updatetoken", "synctoken", "publickey", "publishablekey", "gpgkey", "bypass",
	}},
	{"password", []string{"password", "passwd", "passphrase", "_pass", "_pwd"}},
	{"token", []string{"token", "_auth", "_pat"}},
	{"secret", []string{
		"secret", "credential", "credentials", "apikey", "accesskey", "secretkey", "privatekey", "accountkey",
		"signingkey", "encryptionkey", "masterkey", "secretkeybase", "clientkeydata",
	}},
	{"key", []string{"_key"}},
	{"auth", []string{"auth"}},
}

// endingPairs rules out most names by their last two letters.
var endingPairs = func() (pairs [1 << 10]bool) {
	for _, ending := range endings {
		for _, word := range ending.words {
			pairs[pairKey(word)] = true
		}
	}
	return pairs
}()

func pairKey(name string) int { return int(name[len(name)-2]&31)<<5 | int(name[len(name)-1]&31) }

// variants tell apart several secrets of one name, as in API_KEY_PROD.
var variants = []string{"PROD", "PRODUCTION", "LIVE", "STAGING", "DEV", "OLD", "NEW", "1", "2", "3"}

func kindOfName(name string) string {
	last := spanBack(name, len(name), upper|digit, 10)
	if byteAt(name, last-1) == '_' && slices.Contains(variants, name[last:]) {
		name = name[:last-1]
	}
	if len(name) < 4 || !endingPairs[pairKey(name)] {
		return ""
	}
	for _, ending := range endings {
		for _, word := range ending.words {
			if word[len(word)-1] == name[len(name)-1]|0x20 && endsWith(name, word) {
				return ending.kind
			}
		}
	}
	return ""
}

// endsWith ignores letter case, and separators in name that word lacks.
func endsWith(name, word string) bool {
	i := len(name) - 1
	for j := len(word) - 1; j >= 0; i-- {
		switch b := byteAt(name, i); {
		case b == word[j], upper.has(b) && b|0x20 == word[j]:
			j--
		case b != '_' && b != '-':
			return false
		}
	}
	return true
}

var placeholders = []string{
	"example", "your", "xxxx", "changeme", "change_me", "change-me", "placeholder", "dummy", "redacted",
	"replace", "sample", "****", "...", "${", "$(", "{{", "%s", "%v", "%(",
}

// isPlaceholder reports whether value only shows where a secret would go.
func isPlaceholder(value string) bool {
	if strings.IndexByte("$<{[", value[0]) >= 0 || strings.Trim(value, value[:1]) == "" {
		return true
	}
	value = strings.ToLower(value)
	return slices.ContainsFunc(placeholders, func(word string) bool { return strings.Contains(value, word) })
}

// isStockPassword knows the words that documentation and tests use for a password.
func isStockPassword(value string) bool {
	value = strings.TrimRight(strings.ToLower(value), "0123456789_-")
	if rest, ok := strings.CutPrefix(value, "test"); ok && rest != "" {
		value = strings.TrimLeft(rest, "_-")
	}
	return slices.Contains([]string{
		"pass", "passwd", "password", "mypassword", "secret", "mysecret", "token", "test", "postgres", "root", "admin", "guest",
	}, value)
}

// isAboutPassword knows what code keeps under a password's name in place of one:
// a label, a selector, the name of an action, a rule of validation.
func isAboutPassword(value string) bool {
	label, isLabel := strings.CutSuffix(value, ":")
	return isLabel && classesIn(label)&^letter == 0 ||
		classesIn(value)&digit == 0 && strings.Contains(strings.ToLower(value), "password") ||
		strings.HasPrefix(value, "required|") || strings.HasPrefix(value, "nullable|") ||
		strings.HasPrefix(value, "^(") || strings.HasPrefix(value, "^[")
}

// isReference reports whether value points at something: a URL, a path, a
// field, a call, or an address on a blockchain.
func isReference(value string) bool {
	switch {
	case strings.Contains(value, "://"), strings.Contains(value, "::"), strings.HasPrefix(value, "arn:"),
		strings.HasPrefix(value, "urn:"), strings.HasPrefix(value, "0x") && len(value) == 42,
		strings.HasSuffix(value, "("), strings.HasSuffix(value, "()"):
		return true
	case strings.IndexByte("/~", value[0]) >= 0, strings.Contains(value, "."):
		return classesIn(value[1:])&symbol == 0 && !isRandom(value)
	}
	return false
}

// isRandom tells generated text from names by how often it changes between
// letters and digits, or from lower case to upper. A name in camelCase has few capitals.
func isRandom(value string) bool {
	digits, humps, capitals := changes(value)
	if digits >= 5 && len(value) >= 40 && classesIn(value)&symbol != 0 {
		return true // punctuation takes the place of some changes, as in Django's keys
	}
	if digits >= 3 {
		return (digits+humps)*5 >= len(value)
	}
	return len(value) >= 16 && humps*5 >= len(value) && (digits > 0 || capitals*3 > len(value))
}

// isWords reports whether value is a name such as spinner-double-bounce-2.
func isWords(value string) bool {
	for word := range strings.FieldsFuncSeq(value, func(r rune) bool { return r == '-' || r == '_' || r == '.' }) {
		if len(word) >= 16 && classesIn(word)&(digit|upper) != 0 {
			return false
		}
	}
	return !isRandom(value)
}

func changes(value string) (digits, humps, capitals int) {
	for i := 1; i < len(value); i++ {
		if upper.has(value[i]) {
			capitals++
		}
		switch a, b := classes[value[i-1]], classes[value[i]]; {
		case (a|b)&digit != 0 && (a|b)&letter != 0:
			digits++
		case a == lower && b == upper:
			humps++
		}
	}
	return digits, humps, capitals
}
