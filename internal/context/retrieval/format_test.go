package retrieval

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/internal/journal/db/sqlite"
)

// An index is used as it is while its format is the present one, so no format may
// come to mean other tokens. Any other is made again. Never write the fixture anew.
func TestTheFirstIndexIsUsedOrMadeAgain(t *testing.T) {
	const (
		first, name = 1001, "billing/invoice.go"
		text        = "// Sums are in francs.\nfunc AddInvoice() {}\n"
	)
	w := newWorld(t, map[string]string{name: text})
	dump, err := os.ReadFile("testdata/index-v1.sql")
	check(t, err)
	dir := w.pool().folder(w.ws.Root)
	check(t, os.MkdirAll(dir, 0o700))
	db, err := sqlite.Connect(filepath.Join(dir, "index.db"), "")
	check(t, err)
	_, err = db.Exec(string(dump))
	check(t, err)
	check(t, db.Close())

	s := w.searcher(w.pool(), Options{})
	s.finds(t, "franc", name)
	s.finds(t, "AddInvoice", name)
	if kept := s.index(s.opts.Rules()).disk.byID[7] != nil; kept != (format == first) {
		t.Errorf("under format %d, the fixture is kept: %t", format, kept)
	}
	for token := range strings.FieldsSeq(analyze(&file{path: name}, text).tokens) {
		if format == first && !strings.Contains(string(dump), " "+token+" ") {
			t.Errorf("the token %s is new; raise the format", token)
		}
	}
}
