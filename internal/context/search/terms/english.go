package terms

import "bytes"

// stem cuts the ending off an English word, in place, so that "parse", "parses",
// "parsed", "parser" and "parsing" meet. It follows the first and last steps of
// Porter's algorithm, and few of the others, which join words that mean different things.
func stem(w []byte) []byte {
	if len(w) < 3 {
		return w
	}
	for _, c := range w {
		if c < 'a' || c > 'z' {
			return w
		}
	}
	if len(w) > 3 && ends(w, "s") && !ends(w, "ss") && !ends(w, "us") && !ends(w, "is") {
		w = w[:len(w)-1]
	}
	switch n := len(w); {
	case ends(w, "eed"):
	case ends(w, "ed") && hasVowel(w[:n-2]):
		w = restoreSpelling(w[:n-2])
	case ends(w, "ing") && hasVowel(w[:n-3]):
		w = restoreSpelling(w[:n-3])
	}
	switch n := len(w); {
	case ends(w, "er") && n > 5:
		w = restoreSpelling(w[:n-2])
	case ends(w, "ization"):
		w = w[:n-5]
	case ends(w, "ator") && n > 6:
		w = w[:n-2]
	case (ends(w, "tion") || ends(w, "ssion")) && measure(w[:n-3]) > 1:
		w = w[:n-3]
	}
	switch n := len(w); {
	case ends(w, "e") && n > 3 && !shortSyllable(w[:n-1]):
		w = w[:n-1]
	case ends(w, "y") && n > 2 && !vowel(w, n-2):
		w[n-1] = 'i'
	case ends(w, "ll") && measure(w) > 1:
		w = w[:n-1]
	}
	return w
}

// restoreSpelling undoes what an ending did to the spelling: "stopp" is "stop", and "writ" is "write".
func restoreSpelling(w []byte) []byte {
	n := len(w)
	switch {
	case n > 3 && w[n-1] == w[n-2] && bytes.IndexByte([]byte("bdgmnprt"), w[n-1]) >= 0:
		return w[:n-1]
	case shortSyllable(w), n == 2 && !vowel(w, 1):
		return append(w, 'e')
	}
	return w
}

func ends(w []byte, suffix string) bool {
	return len(w) >= len(suffix) && string(w[len(w)-len(suffix):]) == suffix
}

func vowel(w []byte, i int) bool {
	switch w[i] {
	case 'a', 'e', 'i', 'o', 'u':
		return true
	}
	return w[i] == 'y' && i > 0 && !vowel(w, i-1)
}

func hasVowel(w []byte) bool { return bytes.ContainsAny(w, "aeiouy") }

// measure counts the places where a consonant follows a vowel.
func measure(w []byte) (m int) {
	for i := 1; i < len(w); i++ {
		if vowel(w, i-1) && !vowel(w, i) {
			m++
		}
	}
	return m
}

// shortSyllable reports whether w is one syllable that a final e would change, as "stat" is.
func shortSyllable(w []byte) bool {
	n := len(w)
	return n >= 3 && !vowel(w, n-3) && vowel(w, n-2) && !vowel(w, n-1) &&
		w[n-1] != 'w' && w[n-1] != 'x' && w[n-1] != 'y' && measure(w) == 1
}

// stopWord reports whether a word is too common in questions to say what one is about.
func stopWord(word string) bool {
	switch word {
	case "a", "about", "after", "also", "am", "an", "and", "any", "are", "as", "at", "be", "because", "been", "before",
		"being", "but", "by", "can", "could", "did", "do", "does", "doesn", "don", "for", "from", "had", "has", "have",
		"he", "her", "here", "him", "his", "how", "i", "if", "in", "into", "is", "isn", "it", "its", "just", "me", "my",
		"no", "not", "of", "on", "or", "our", "please", "s", "she", "should", "so", "some", "such", "t", "than", "that",
		"the", "their", "them", "then", "there", "these", "they", "this", "those", "to", "too", "us", "very", "was", "we",
		"were", "what", "when", "where", "whether", "which", "while", "who", "whom", "whose", "why", "will", "with",
		"would", "you", "your":
		return true
	}
	return false
}
