package terms

// identifier gives the terms of a word: "NewSHA256Hash" gives itself, then "new",
// "sha256", "sha", "256" and "hash". Parts of one character say too little.
func (s *scanner) identifier(word []char) {
	s.emit(word)
	s.parts = split(s.parts[:0], word)
	if isOpaque(word, len(s.parts)) {
		return
	}
	for _, part := range s.parts {
		if len(s.parts) > 1 && len(part) > 1 {
			s.emit(part)
		}
		from := 0
		for i := 1; i <= len(part); i++ {
			if i == len(part) || (part[i].kind == digit) != (part[i-1].kind == digit) {
				if n := i - from; n > 1 && n < len(part) {
					s.emit(part[from:i])
				}
				from = i
			}
		}
	}
}

// split appends the parts of a word, which underscores and capitals set apart.
func split(parts [][]char, word []char) [][]char {
	from := 0
	for i := 0; i <= len(word); i++ {
		end := i == len(word) || word[i].kind == joiner
		if end || i > from && startsPart(word, i) {
			if i > from {
				parts = append(parts, word[from:i])
			}
			from = i
			if end {
				from++
			}
		}
	}
	return parts
}

// startsPart reports whether a new part starts at word[i], which is not the first.
func startsPart(word []char, i int) bool {
	is := func(at int, k kind) bool { return at < len(word) && word[at].kind == k }
	switch {
	case !is(i, upper):
		return false
	case !is(i-1, upper):
		return true
	case !is(i+1, lower):
		return false
	}
	// The last capital of an acronym starts a word, as in HTTPServer, but not in URLs or IPv6.
	return is(i+2, lower) || word[i+1].r != 's' && !is(i+2, digit)
}

// isOpaque reports whether a word is a number, a digest or encoded data, whose parts mean nothing.
func isOpaque(word []char, parts int) bool {
	if len(word) > 2 && word[0].r == '0' && word[1].r == 'x' {
		return true
	}
	for i := 1; i < len(word); i++ {
		if word[i].kind == digit && word[i-1].kind != digit {
			parts++
		}
	}
	return parts > 6 && len(word) < 7*parts/2 || parts > 32
}
