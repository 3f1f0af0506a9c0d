package dotenv

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
)

// header starts every stand-in. It also makes sure that no file of the user's has a stand-in's bytes.
const header = "# This is Bridle's stand-in for a secret file: the real keys, and only harmless values."

// marker returns what stands in the place of a key's value.
func marker(key string) string { return "[REDACTED:" + key + "]" }

// standIn returns a file's stand-in, and the entries that it hides. An entry
// stays if it is harmless, or if the model knows it anyway.
func standIn(entries []entry, known func(entry) bool) (text string, hidden []entry) {
	lines := []string{header}
	for _, e := range entries {
		switch {
		case e.value == header:
		case harmless(e) || known(e):
			lines = append(lines, e.head+e.quote+e.value+e.quote)
		case e.key == "":
			hidden = append(hidden, e)
		default:
			hidden = append(hidden, e)
			lines = append(lines, e.head+e.quote+marker(e.key)+e.quote)
		}
	}
	return strings.Join(lines, "\n") + "\n", hidden
}

var (
	booleans = strings.Fields("true false yes no on off")
	// plainWords choose a mode or a well-known program.
	plainWords = strings.Fields(`
		development dev production prod staging test testing local preview ci sandbox debug info warn warning error fatal trace
		verbose silent enabled disabled none null default auto always never json text pretty utc utf8 utf-8 en http https
		localhost postgres postgresql pgsql mysql mariadb sqlite sqlite3 mongodb redis memory file database sync smtp`)

	smallNumber = lazy.Regexp(`^-?\d{1,5}$|^\d{1,2}\.\d{1,3}$`)
	// secretKey names a value that is secret however plain it looks.
	secretKey = lazy.Regexp(`(?i)(pass|password|passwd|passphrase|pwd|secret|token|key|_pin|^pin)$`)
	// placeKey names a value that is an address. A token can look like a host's name too.
	placeKey = lazy.Regexp(`(?i)(host|hostname|domain|addr|address|server|endpoint|url|uri|origin|bind|listen)$`)
	hostName = lazy.Regexp(`^[a-z0-9]+([._-][a-z0-9]+)*$`)
)

// harmless reports whether an entry may stay in a stand-in.
func harmless(e entry) bool {
	word := strings.ToLower(e.value)
	switch {
	case e.value == "":
		return true
	case e.key == "":
		return false
	case e.value == marker(e.key), slices.Contains(booleans, word):
		return true
	case secretKey().MatchString(e.key):
		return false
	}
	return smallNumber().MatchString(word) || slices.Contains(plainWords, word) || isPlainAddress(e)
}

// isPlainAddress reports whether a value is an address with no login, query or
// path. One on this machine may have a path.
func isPlainAddress(e entry) bool {
	text, hasScheme := e.value, strings.Contains(e.value, "://")
	if !hasScheme {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || strings.ContainsAny(text, "@?#;&=% \t") {
		return false
	}
	ip, notIP := netip.ParseAddr(u.Hostname())
	switch {
	case u.Hostname() == "localhost" || ip.IsLoopback() || ip.IsUnspecified():
		return true
	case strings.Trim(u.Path, "/") != "":
		return false
	}
	return notIP == nil || hostName().MatchString(u.Hostname()) && (hasScheme || placeKey().MatchString(e.key))
}

// shortestMasked is the length below which a value would also match ordinary text.
const shortestMasked = 8

var (
	// innerSecret finds a credential in a connection string, a query or JSON.
	innerSecret = lazy.Regexp(`(?i)(?:pass|password|pwd|secret|token|key|sig)\\?"?\s*[=:]\s*\\?"?([^"'\\&;,\s]+)`)
	// stockPasswords stand in most programs' text too, where a marker would garble the code and give the value away.
	stockPasswords = strings.Fields("password changeme")
)

// pieces returns the texts to mask for a hidden entry: its value as each library
// would read it, each line of that, and the credentials within it.
func pieces(e entry) []string {
	if uncommented, ok := strings.CutPrefix(e.value, "#"); ok && e.key == "" {
		// A setting that was commented out is often an older key. Other comments are prose.
		inner := parse(strings.TrimLeft(uncommented, "# \t"))
		if len(inner) == 0 || inner[0].key == "" || harmless(inner[0]) {
			return nil
		}
		e = inner[0]
	}
	all := strings.Split(strings.ReplaceAll(e.value, `\n`, "\n"), "\n")
	all = append(all, e.value, strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, `$`).Replace(e.value))
	if e.quote == "" {
		beforeHash, _, _ := strings.Cut(e.value, "#")
		all = append(all, beforeHash, strings.Trim(e.value, "\"'`;,"))
	}
	for _, match := range innerSecret().FindAllStringSubmatch(e.value, -1) {
		all = append(all, match[1])
	}
	if u, err := url.Parse(e.value); err == nil {
		password, _ := u.User.Password()
		all = append(all, password, url.QueryEscape(password))
	}
	for i, piece := range all {
		all[i] = strings.TrimSpace(piece)
	}
	return slices.DeleteFunc(all, func(piece string) bool {
		isPEMFrame := strings.HasPrefix(piece, "-----") && strings.Count(piece, "-----") == 2 && strings.HasSuffix(piece, "-----")
		return len(piece) < shortestMasked || isPEMFrame || slices.Contains(plainWords, piece) || slices.Contains(stockPasswords, piece)
	})
}

var (
	fileName = lazy.Regexp(`(?i)^\.env($|[^a-z])`)
	// exampleWords mark a file that is meant to be shared.
	exampleWords = []string{"example", "examples", "sample", "template", "tpl", "tmpl", "dist", "defaults", "schema"}
	// codeEndings mark a program that reads settings, not the settings.
	codeEndings = []string{"js", "cjs", "mjs", "ts", "mts", "cts", "md"}
)

// IsSecretName reports whether a file's name is .env, or one like .env.local.
func IsSecretName(name string) bool {
	const stem = ".env"
	if len(name) < len(stem) || !strings.EqualFold(name[:len(stem)], stem) { // a search asks about every file
		return false
	}
	ending := name[strings.LastIndexByte(name, '.')+1:]
	return fileName().MatchString(name) && !isExampleName(name) && !slices.Contains(codeEndings, ending)
}

func isExampleName(name string) bool {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '.' || r == '-' || r == '_' })
	return fileName().MatchString(name) && slices.ContainsFunc(words, func(word string) bool { return slices.Contains(exampleWords, word) })
}

// entry is one setting, or a line that is none.
type entry struct {
	// key is "" for a line that is no setting, and value is then that line.
	key, value string
	// head is the text up to the value, and quote the mark around the value, if any.
	head, quote string
}

var (
	settingHead = lazy.Regexp(`^[ \t]*(?:export[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*(?:=|: )[ \t]*`)
	// base64End is the last line of a key that stands in the file without quotes. It only looks like a setting.
	base64End = lazy.Regexp(`^\s*[A-Za-z0-9]*([a-z][A-Za-z0-9]*[A-Z0-9]|[A-Z0-9][A-Za-z0-9]*[a-z])[A-Za-z0-9]*==?["'\s]*$`)
	// quotedValue ends its line. A quote with more text after it may be the start of a later setting's value.
	quotedValue = lazy.Regexp(`(?s)^("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\x60(?:\\.|[^\x60\\])*\x60)[ \t]*(?:#[^\n]*)?(?:\n|$)`)
	comment     = lazy.Regexp(`(^|[ \t])#.*$`)
)

// parse reads a file's text, whose lines end in LF. It never fails: the dotenv
// libraries differ, and whatever is not plainly a setting is kept from the model.
func parse(text string) (entries []entry) {
	inPEM := false
	for text != "" {
		line, rest, _ := strings.Cut(text, "\n")
		e := entry{value: strings.TrimSpace(line)}
		if head := settingHead().FindStringSubmatch(line); head != nil && !inPEM && !base64End().MatchString(line) {
			e = entry{key: head[1], head: head[0]}
			e.quote, e.value, rest = readValue(text[len(e.head):])
		}
		begin, end := strings.LastIndex(e.value, "-----BEGIN"), strings.LastIndex(e.value, "-----END")
		if begin != end {
			inPEM = begin > end && !strings.HasPrefix(e.value, "#")
		}
		entries = append(entries, e)
		text = rest
	}
	return entries
}

// readValue reads the value at the start of text, and returns the lines after it.
func readValue(text string) (quote, value, rest string) {
	if quoted := quotedValue().FindStringSubmatch(text); quoted != nil {
		return text[:1], quoted[1][1 : len(quoted[1])-1], text[len(quoted[0]):]
	}
	line, rest, _ := strings.Cut(text, "\n")
	return "", strings.TrimSpace(comment().ReplaceAllString(line, "")), rest
}
