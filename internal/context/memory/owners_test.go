package memory_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/host/event"

	"pgregory.net/rapid"

	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// owners differ in one field, or in where the fields part, or only to a pattern.
var owners = []event.Owner{
	{Tenant: "a", Principal: "b", Scope: "c"},
	{Tenant: "x", Principal: "b", Scope: "c"},
	{Tenant: "a", Principal: "x", Scope: "c"},
	{Tenant: "a", Principal: "b", Scope: "x"},
	{Tenant: "a", Scope: "c"},
	{Tenant: "a", Scope: "bc"},
	{Tenant: "ab", Scope: "c"},
	{Tenant: "A", Principal: "b", Scope: "c"},
	{Tenant: "a", Principal: "%", Scope: "c"},
	{Tenant: "a", Principal: "b"},
}

var words = []string{"red", "green", "blue"}

type known struct {
	owner event.Owner
	memory.Record
}

// world is what the store should hold.
type world struct {
	db      memory.Database
	prefix  string
	records []*known
}

func (w *world) of(o event.Owner) memory.Memory {
	o.Tenant = w.prefix + o.Tenant
	return memory.Memory{Database: w.db, Owner: o}
}

// nothingCrosses has owners act at random, also on each other's IDs. Each must
// see all of its own and nothing else, and recall only what is active.
func nothingCrosses(t *testing.T, m memory.Memory) {
	cases := 0
	testenv.Check(t, 25, func(t *rapid.T) {
		cases++
		w := &world{db: m.Database, prefix: fmt.Sprint(cases, "/")}
		for range 20 {
			w.step(t)
		}
		for _, o := range owners {
			w.check(t, o)
		}
	})
}

func (w *world) step(t *rapid.T) {
	ctx, owner := t.Context(), rapid.SampledFrom(owners).Draw(t, "owner")
	text := fmt.Sprint(rapid.SampledFrom(words).Draw(t, "word"), " ", len(w.records))
	action := rapid.SampledFrom([]string{"activate", "propose", "activate", "propose", "supersede", "forget"}).Draw(t, "action")
	if action == "propose" || len(w.records) == 0 {
		w.records = append(w.records, &known{owner, must(w.of(owner).Propose(ctx, model, text))})
		return
	}
	r := w.records[rapid.IntRange(0, len(w.records)-1).Draw(t, "record")]
	if rapid.Bool().Draw(t, "own") {
		owner = r.owner
	}
	var next memory.Record
	var err, want error
	switch m := w.of(owner); action {
	case "activate":
		err = m.Activate(ctx, person, r.ID, "checked")
	case "supersede":
		next, err = m.Supersede(ctx, person, r.ID, text, "checked")
	default:
		err = m.Forget(ctx, person, r.ID)
	}
	switch {
	case owner != r.owner:
		want = memory.ErrNotFound
	case action == "forget":
		w.forget(r.ID)
	case r.State != memory.Candidate && r.State != memory.Active:
		want = memory.ErrState
	case action == "activate":
		r.State = memory.Active
	default:
		r.State, w.records = memory.Superseded, append(w.records, &known{owner, next})
	}
	if !errors.Is(err, want) {
		t.Fatalf("%s of %+v by %+v: got %v, want %v", action, r, owner, err, want)
	}
}

func (w *world) forget(id string) {
	for _, r := range slices.Backward(w.records) {
		if r.ID == id {
			r.State, id = memory.Forgotten, r.Supersedes
		}
	}
}

func (w *world) check(t *rapid.T, owner event.Owner) {
	ctx, m := t.Context(), w.of(owner)
	var listed []memory.Record
	var own, active, recalled, audited []string
	for _, r := range w.records {
		if r.owner != owner {
			continue
		}
		own = append(own, r.ID)
		if r.State != memory.Forgotten {
			listed = append(listed, r.Record)
		}
		if r.State == memory.Active {
			active = append(active, r.ID)
		}
	}
	for _, match := range must(m.Recall(ctx, strings.Join(words, " "), 100)) {
		recalled = append(recalled, match.ID)
	}
	for _, e := range must(m.Audit(ctx)) {
		audited = append(audited, e.ID)
	}
	set := func(ids []string) []string { return slices.Compact(slices.Sorted(slices.Values(ids))) }
	switch got := must(m.List(ctx)); {
	case !slices.Equal(got, listed):
		t.Fatalf("%+v lists %+v, want %+v", owner, got, listed)
	case !slices.Equal(set(recalled), set(active)):
		t.Fatalf("%+v recalls %v, want %v", owner, recalled, active)
	case !slices.Equal(set(audited), set(own)):
		t.Fatalf("the audit of %+v names %v, want %v", owner, audited, own)
	}
}
