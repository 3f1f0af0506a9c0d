package secrets

import "strings"

// These detectors find a value that stands beside a secret-like name, with no = or : between them.

// matchNextWord finds the value in --token VALUE, ENV API_KEY VALUE, and the
// "password VALUE" of a .netrc file. The name's last word starts at text[at].
func matchNextWord(text string, at int) (finding, bool) {
	nameEnd := at + strings.IndexByte(text[at:], ' ')
	nameStart := spanBack(text, nameEnd, base64URL, 64)
	name := text[nameStart:nameEnd]
	start := span(text, nameEnd+1, quote, 1)
	end := span(text, start, bare, judged)
	value := text[start:end]

	// Elsewhere this may be prose, where only a long random word counts.
	isSetting := strings.HasPrefix(name, "--") || strings.Contains(text[max(0, nameStart-80):nameStart], "login ")
	if !isSetting && (len(value) < 16 || !isRandom(value) || classesIn(value)&(symbol|dot) != 0) {
		return finding{}, false
	}
	if classesIn(value)&digit == 0 && !isRandom(value) {
		return finding{}, false
	}
	kind := assignedKind(name, value, quoted)
	if kind == "" {
		return finding{}, false
	}
	return finding{start, span(text, end, bare, len(text)), kind}, true
}

// matchNextArgument finds the value in define('DB_PASSWORD', 'VALUE') and
// getenv("API_KEY", "VALUE"). The name's closing quote is text[at].
func matchNextArgument(text string, at int) (finding, bool) {
	nameStart := spanBack(text, at, base64URL, 64)
	name := text[nameStart:at]
	if byteAt(text, nameStart-2) != '(' || kindOfName(name) == "" {
		return finding{}, false
	}
	open := at + len(`",`)
	if byteAt(text, open) == ' ' {
		open++
	}
	if !quote.has(byteAt(text, open)) {
		return finding{}, false
	}
	start := open + 1
	end := span(text, start, bare|delimiter, 512)
	value := text[start:end]
	isVariable := classesIn(name)&lower == 0
	if byteAt(text, end) != text[open] || !isVariable && !isRandom(value) {
		return finding{}, false
	}
	kind := assignedKind(name, value, quoted)
	return finding{start, end, kind}, kind != ""
}

// matchElement finds the value in <password>VALUE</password>. The closing tag starts at text[at].
func matchElement(text string, at int) (finding, bool) {
	nameStart := at + len("</")
	name := text[nameStart:span(text, nameStart, base64URL, 64)]
	if kindOfName(name) == "" {
		return finding{}, false
	}
	start := spanBack(text, at, bare, 4096)
	if byteAt(text, start-1) != '>' {
		return finding{}, false
	}
	kind := assignedKind(name, text[start:at], quoted)
	return finding{start, at, kind}, kind != ""
}
