package files

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxProgram bounds a compiled expression, whose size multiplies the time to
// search a line.
const maxProgram = 5000

// query is a regular expression, and a quick way to rule lines out.
type query struct {
	expr *regexp.Regexp
	// needles, if there are any, are texts of which every match holds one.
	needles [][]byte
	// fold says that needles are in lower case, and that ASCII case does not count.
	fold bool
}

func compileQuery(pattern string) (*query, error) {
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, fmt.Errorf(`%.300w; put \ before a character such as ( or [ to match it, and use no look-around or back-reference`, err)
	}
	tree = tree.Simplify()
	if tooLarge(tree) {
		return nil, fmt.Errorf("the pattern is too large (over %d instructions); use smaller repeat counts, or several searches", maxProgram)
	}
	expr, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	q := &query{expr: expr, fold: ignoresCase(tree)}
	needles := required(tree)
	if len(needles) > 0 && !slices.ContainsFunc(needles, func(n string) bool { return !strings.Contains(n, "\n") }) {
		return nil, errors.New("a pattern is matched against one line at a time, so it cannot hold a line break")
	}
	for _, needle := range needles {
		if q.fold {
			q.needles = append(q.needles, lowerASCII(nil, []byte(needle)))
		} else {
			q.needles = append(q.needles, []byte(needle))
		}
	}
	return q, nil
}

func ignoresCase(re *syntax.Regexp) bool {
	return re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase != 0 || slices.ContainsFunc(re.Sub, ignoresCase)
}

// required returns texts of which every match of re holds one, or nil.
func required(re *syntax.Regexp) (needles []string) {
	const most = 32
	switch re.Op {
	case syntax.OpLiteral:
		// A byte search cannot find U+FFFD, which matches any bad byte, nor a
		// letter whose other case lies outside ASCII.
		fold := re.Flags&syntax.FoldCase != 0
		for piece := range strings.FieldsFuncSeq(string(re.Rune), func(r rune) bool {
			return r == utf8.RuneError || fold && !foldsInASCII(r)
		}) {
			needles = longer(needles, []string{piece})
		}
	case syntax.OpCapture, syntax.OpPlus, syntax.OpConcat:
		for _, sub := range re.Sub {
			needles = longer(needles, required(sub))
		}
	case syntax.OpAlternate:
		for _, sub := range re.Sub {
			some := required(sub)
			needles = append(needles, some...)
			if some == nil || len(needles) > most {
				return nil
			}
		}
	}
	return needles
}

func foldsInASCII(r rune) bool {
	other := unicode.SimpleFold(r)
	return other == r || max(r, other, unicode.SimpleFold(other)) < utf8.RuneSelf
}

// longer returns the needles whose shortest is longer, as those rule out more.
func longer(a, b []string) []string {
	byLength := func(x, y string) int { return len(x) - len(y) }
	if a == nil || b != nil && len(slices.MinFunc(b, byLength)) > len(slices.MinFunc(a, byLength)) {
		return b
	}
	return a
}

var lowerCase = func() (table [256]byte) {
	for i := range table {
		table[i] = byte(i)
		if 'A' <= i && i <= 'Z' {
			table[i] += 'a' - 'A'
		}
	}
	return table
}()

// lowerASCII copies text into buffer with its ASCII letters in lower case.
func lowerASCII(buffer, text []byte) []byte {
	buffer = slices.Grow(buffer[:0], len(text))[:len(text)]
	for i, c := range text {
		buffer[i] = lowerCase[c]
	}
	return buffer
}

// tooLarge reports whether a simplified expression compiles to more than
// maxProgram. It counts the leaves first, since a short pattern can repeat them
// millions of times, and to compile those takes hundreds of megabytes.
func tooLarge(tree *syntax.Regexp) bool {
	leaves := 0
	var fits func(*syntax.Regexp) bool
	fits = func(e *syntax.Regexp) bool {
		if len(e.Sub) == 0 {
			leaves++
		}
		return leaves <= maxProgram && !slices.ContainsFunc(e.Sub, func(sub *syntax.Regexp) bool { return !fits(sub) })
	}
	if !fits(tree) {
		return true
	}
	program, err := syntax.Compile(tree)
	return err != nil || len(program.Inst) > maxProgram
}
