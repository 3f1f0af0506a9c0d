package dotenv

import (
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
)

var (
	fileName = lazy.Regexp(`(?i)^\.env($|[^a-z])`)
	// exampleWords mark a file that is meant to be shared.
	exampleWords = []string{"example", "examples", "sample", "template", "tpl", "tmpl", "dist", "defaults", "schema"}
	// codeEndings mark a program that reads settings, not the settings.
	codeEndings = []string{"js", "cjs", "mjs", "ts", "mts", "cts", "md"}
)

// isSecretName reports whether a file's name is .env, or one like .env.local.
func isSecretName(name string) bool {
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
