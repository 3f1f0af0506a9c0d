package retrieval

import (
	"math"
	"path"
	"strings"
	"unicode"

	"github.com/bridle/bridle/internal/context/search/terms"
)

// document is a file that is ready to be stored.
type document struct {
	*file
	tokens string
}

// usage is how one file uses one term.
type usage struct {
	// code and prose count it outside and inside comments and documents.
	code, prose int32
	places      place
}

// place is somewhere that says what a file is about.
type place uint8

const (
	inFolder place = 1 << iota
	inName
	inDeclaration // as a word of a declared name
	declared      // as all of one
)

// usageSize is the length of a usage in a token: each count on a logarithmic
// scale, and the places. With a token for each use, every search would have to
// count them.
const usageSize = 3

func (u usage) appendTo(token []byte) []byte {
	level := func(count int32) byte { return 'a' + byte(min(math.Round(1.5*math.Log2(float64(count+1))), 15)) }
	return append(token, level(u.code), level(u.prose), 'a'+byte(u.places))
}

func parseUsage(text string) usage {
	counts := [16]int32{0, 1, 1, 3, 5, 9, 15, 24, 39, 63, 101, 160, 255, 405, 644, 1023}
	return usage{counts[(text[0]-'a')%16], counts[(text[1]-'a')%16], place(text[2] - 'a')}
}

// analyze makes the document of a file's text.
func analyze(f *file, text string) document {
	if text == "" {
		return document{file: f}
	}
	uses := map[string]*usage{}
	use := func(term []byte) *usage {
		u := uses[string(term)]
		if u == nil {
			u = new(usage)
			uses[string(term)] = u
		}
		return u
	}
	mark := func(text string, p place) { terms.Each(text, func(term []byte) { use(term).places |= p }) }
	folder, name := path.Split(f.path)
	mark(folder, inFolder)
	mark(strings.TrimSuffix(name, path.Ext(name)), inName)

	allProse := isProse(name)
	for line := range strings.Lines(text) {
		code, prose := "", line
		if !allProse {
			code, prose = splitComment(line)
		}
		terms.Each(code, func(term []byte) { use(term).code++ })
		terms.Each(prose, func(term []byte) { use(term).prose++ })
		if allProse && strings.HasPrefix(line, "#") {
			mark(line, inDeclaration)
		} else if name := declaredBy(code); name != "" {
			mark(name, inDeclaration)
			if whole := terms.Whole(name); whole != "" {
				use([]byte(whole)).places |= declared
			}
		}
	}
	head := text[:min(len(text), 1024)]
	f.generated = strings.Contains(head, "DO NOT EDIT") || strings.Contains(head, "@generated")

	var tokens []byte
	for term, u := range uses {
		f.length += int(u.code + u.prose)
		tokens = append(u.appendTo(append(append(tokens, term...), '_')), ' ')
	}
	return document{f, string(tokens)}
}

func isProse(name string) bool {
	switch strings.ToLower(path.Ext(name)) {
	case ".md", ".mdx", ".markdown", ".rst", ".adoc", ".org", ".tex":
		return true
	}
	return false
}

// splitComment guesses, for any language, where a line's comment starts.
func splitComment(line string) (code, comment string) {
	start := strings.TrimLeft(line, " \t")
	for _, mark := range []string{"//", "# ", "/*", "* ", "-- ", `"""`, ";;"} {
		if strings.HasPrefix(start, mark) {
			return "", line
		}
	}
	if code, comment, ok := strings.Cut(line, " // "); ok {
		return code, comment
	}
	code, comment, _ = strings.Cut(line, " # ")
	return code, comment
}

// declaredBy guesses, for any language, the name that a line of code declares.
func declaredBy(line string) string {
	rest := strings.TrimLeft(line, " \t")
	outermost, modified := len(rest) == len(line), false
	for {
		word, after, _ := strings.Cut(rest, " ")
		switch word {
		case "export", "default", "pub", "pub(crate)", "async", "public", "private", "protected", "static", "final", "abstract":
			rest, modified = after, true
			continue
		case "func":
			if strings.HasPrefix(after, "(") { // a receiver
				_, after, _ = strings.Cut(after, ") ")
			}
			fallthrough
		case "def", "fn", "fun", "function", "class", "type", "struct", "interface", "enum", "trait", "module", "#define":
			return leadingName(after)
		case "const", "var", "let":
			if outermost {
				return leadingName(after)
			}
		}
		// C and Java put a type where the others have a keyword.
		head, _, isCall := strings.Cut(rest, "(")
		if !isCall || !outermost && !modified || !strings.Contains(head, " ") || strings.ContainsAny(head, `="`) {
			return ""
		}
		return head[len(strings.TrimRightFunc(head, inIdentifier)):]
	}
}

func leadingName(text string) string {
	return strings.TrimSuffix(text, strings.TrimLeftFunc(text, inIdentifier))
}

func inIdentifier(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
