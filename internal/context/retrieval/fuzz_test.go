package retrieval

import (
	"strings"
	"testing"
)

func FuzzAnalyze(f *testing.F) {
	f.Add("a/b.go", "// Package b.\nfunc (r *T) readFile() { // 漢字\npub async fn x_y # z")
	f.Add("README.md", "# Title\ntext")
	f.Fuzz(func(t *testing.T, path, text string) {
		for token := range strings.FieldsSeq(analyze(&file{path: path}, text).tokens) {
			if end := len(token) - usageSize; end < 2 || token[end-1] != '_' || parseUsage(token[end:]) == (usage{}) {
				t.Errorf("%q is not a term and its usage", token)
			}
		}
	})
}
