package memory_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/bridle/bridle/host/event"

	"github.com/bridle/bridle/internal/context/memory"
)

var (
	person = memory.Actor{By: memory.Person}
	model  = memory.Actor{By: "model", Session: "s1"}
)

// conforms runs the suite that every [memory.Database] must pass. It takes a database with no records for each test.
func conforms(t *testing.T, empty func(*testing.T) memory.Database) {
	for name, test := range map[string]func(*testing.T, memory.Memory){
		"Life": life, "OnlyAReviewerReviews": onlyAReviewerReviews, "Ranking": ranking, "SyntaxIsText": syntaxIsText,
		"BadText": badText, "Flood": flood, "NoSharedStatistics": noSharedStatistics, "Concurrent": concurrent, "NothingCrosses": nothingCrosses,
	} {
		t.Run(name, func(t *testing.T) {
			test(t, memory.Memory{Database: empty(t), Owner: event.Owner{Tenant: "acme", Principal: "dev", Scope: "billing"}})
		})
	}
}

// must returns a value, and panics on an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// keep adds an active record, and returns its ID.
func keep(t testing.TB, m memory.Memory, text string) string {
	t.Helper()
	id := must(m.Propose(t.Context(), person, text)).ID
	fails(t, m.Activate(t.Context(), person, id, "evidence of "+text), nil)
	return id
}

// recalls fails the test unless a query recalls exactly some texts, in order.
func recalls(t testing.TB, m memory.Memory, query string, want ...string) {
	t.Helper()
	var got []string
	for _, match := range must(m.Recall(t.Context(), query, 6)) {
		got = append(got, match.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("%.80q recalls %q, want %q", query, got, want)
	}
}

func fails(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

func life(t *testing.T, m memory.Memory) {
	ctx := t.Context()
	old := must(m.Propose(ctx, model, " invoices are in euros\r\n"))
	recalls(t, m, "invoice")
	if again := must(m.Propose(ctx, model, old.Text)); again != old {
		t.Errorf("the same text made %+v beside %+v", again, old)
	}
	fails(t, m.Activate(ctx, person, old.ID, " "), memory.ErrInvalid)
	fails(t, m.Activate(ctx, person, old.ID, "the ledger"), nil)
	fails(t, m.Activate(ctx, person, old.ID, "twice"), nil)
	recalls(t, m, "invoice", "invoices are in euros")
	fails(t, m.Given(ctx, "s2", []string{old.ID}), nil)

	next := must(m.Supersede(ctx, person, old.ID, "invoices are in francs", "a new ledger"))
	recalls(t, m, "invoices in euros", "invoices are in francs")
	fails(t, m.Activate(ctx, person, old.ID, "again"), memory.ErrState)
	if lapsed := must(m.Lapsed(ctx, []string{old.ID, next.ID, "\x00"})); !slices.Equal(lapsed, []string{old.ID, "\x00"}) {
		t.Errorf("%q have lapsed", lapsed)
	}
	old.State = memory.Superseded
	if !slices.Equal(must(m.List(ctx)), []memory.Record{old, next}) {
		t.Errorf("the list is %+v, want %+v and %+v", must(m.List(ctx)), old, next)
	}
	audit := func() (text string) {
		for _, e := range must(m.Audit(ctx)) {
			text += strings.Join(strings.Fields(fmt.Sprintln(e.Action, e.ID, e.By, e.Session, e.Evidence)), " ") + "; "
		}
		return strings.NewReplacer(old.ID, "A", next.ID, "B").Replace(text)
	}
	want := "proposed A model s1; activated A person the ledger; recalled A s2; superseded A person; proposed B person; activated B person a new ledger; "
	if got := audit(); got != want {
		t.Errorf("the audit is %s", got)
	}

	fails(t, m.Forget(ctx, person, next.ID), nil)
	fails(t, m.Forget(ctx, person, next.ID), nil)
	fails(t, m.Activate(ctx, person, next.ID, "again"), memory.ErrState)
	recalls(t, m, "invoices")
	want = strings.NewReplacer(" the ledger", "", " a new ledger", "").Replace(want) + "forgotten B person; forgotten A person; "
	if got, left := audit(), must(m.List(ctx)); got != want || len(left) > 0 {
		t.Errorf("after forgetting, the audit is %s and the list %+v", got, left)
	}
}

func onlyAReviewerReviews(t *testing.T, m memory.Memory) {
	ctx, id := t.Context(), must(m.Propose(t.Context(), model, "trust me")).ID
	for _, by := range []memory.Actor{model, {By: "guest person"}, {By: "call by application"}, {}} {
		_, err := m.Supersede(ctx, by, id, "trust me more", "so")
		if err == nil || m.Activate(ctx, by, id, "so") == nil || m.Forget(ctx, by, id) == nil {
			t.Errorf("%+v could review", by)
		}
	}
	recalls(t, m, "trust")
}

func ranking(t *testing.T, m memory.Memory) {
	const rare, short, long, chinese = "the staging database is pg7", "deploy on Monday", "deploy only once the whole suite has passed twice", "发票使用欧元"
	for _, text := range []string{long, short, rare, chinese, "call parseInvoiceLine first"} {
		keep(t, m, text)
	}
	recalls(t, m, "how do we deploy to staging?", rare, short, long)
	recalls(t, m, "欧元", chinese)
	recalls(t, m, "parse_invoice_line", "call parseInvoiceLine first")
	recalls(t, m, "what is the weather")
	var words []string
	for i := range 40_000 {
		words = append(words, fmt.Sprint("w", i))
	}
	recalls(t, m, strings.Join(words, " ")+" staging", rare)
	keep(t, m, strings.Join(words[:700], " "))
	recalls(t, m, "w699", strings.Join(words[:700], " "))
}

func syntaxIsText(t *testing.T, m memory.Memory) {
	const text = `use "NEAR(a b)" -x* and drop table; it's $1`
	keep(t, m, text)
	keep(t, m, "zebras have stripes")
	for _, query := range []string{`NEAR(`, `"near`, `near NOT near`, `text:near*`, `-near`, `'; DROP TABLE bridle_memory_records; --`, "near\x00\xff", `near & !near`} {
		recalls(t, m, query, text)
	}
	for _, query := range []string{``, `*`, `z*`, `%`, `_`, `"`, `(`, `^`, `{owner}:`, `' OR ''='`, `$2 ?`, `\`} {
		recalls(t, m, query)
	}
}

func badText(t *testing.T, m memory.Memory) {
	for _, text := range []string{"", " \n", strings.Repeat("a", memory.MaxText+1), "a\xff", "a\x00b", "a\x1b[2Jb", "a\u202eb", "hi\U000e0041", "a\rb"} {
		_, err := m.Propose(t.Context(), person, text)
		fails(t, err, memory.ErrInvalid)
	}
	keep(t, m, "👩\u200d💻 ❤\ufe0f\tنمی\u200cدانم\nsecond line")
}

func flood(t *testing.T, m memory.Memory) {
	for i := range memory.MaxCandidates {
		must(m.Propose(t.Context(), model, fmt.Sprint("fact ", i)))
	}
	_, err := m.Propose(t.Context(), model, "one more")
	fails(t, err, memory.ErrInvalid)
	keep(t, m, "a person can still add")
}

func noSharedStatistics(t *testing.T, m memory.Memory) {
	keep(t, m, "the merger is secret")
	keep(t, m, "lunch is at noon")
	before, other := must(m.Recall(t.Context(), "merger lunch", 6)), m
	other.Owner.Principal = "ops"
	keep(t, other, "merger merger talks")
	must(m.Propose(t.Context(), model, "a merger candidate"))
	fails(t, m.Forget(t.Context(), person, keep(t, m, "a merger that was forgotten")), nil)
	if after := must(m.Recall(t.Context(), "merger lunch", 6)); len(after) != 2 || !slices.Equal(after, before) {
		t.Errorf("the matches were %+v, and are %+v", before, after)
	}
}

func concurrent(t *testing.T, m memory.Memory) {
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			keep(t, m, "one and the same")
			recalls(t, m, "same", "one and the same")
		})
	}
	all.Wait()
	if len(must(m.Audit(t.Context()))) != 2 {
		t.Errorf("the audit is %+v", must(m.Audit(t.Context())))
	}
}
