package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/context/memory"
	"github.com/bridle/bridle/internal/guest"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// shortDigest is how much of a SHA-256 a table shows.
const shortDigest = 12

func list[T ~string](items []T) string {
	var text strings.Builder
	for _, item := range items {
		text.WriteString(", " + string(item))
	}
	return cmp.Or(strings.TrimPrefix(text.String(), ", "), "nothing")
}

func credentials(g recipe.Guest) (sent []string) {
	for _, c := range g.Credentials {
		sent = append(sent, c.Env+" for "+c.Host)
	}
	return sent
}

func describeShell(r *recipe.Recipe) string {
	text := "confined by the OS sandbox, with no network"
	switch {
	case r.Preset == rule.DangerFullAccess:
		return "unconfined"
	case r.Shell.External:
		text = "not confined by Bridle: a container is the boundary"
	case r.Shell.Network:
		text = "confined by the OS sandbox, with the network"
	}
	if len(r.Shell.Env) > 0 {
		text += "; gets " + list(r.Shell.Env)
	}
	return text
}

// fileReport is a file that took part in a recipe.
type fileReport struct {
	Name   string      `json:"name"`
	Path   string      `json:"path"`
	Kind   recipe.Kind `json:"kind"`
	SHA256 string      `json:"sha256"`
}

func listFiles(files []recipe.File) []fileReport {
	reports := []fileReport{}
	for _, f := range files {
		reports = append(reports, fileReport{f.Name, f.Path, f.Kind, f.SHA256})
	}
	return reports
}

func fileTable(files []fileReport) (rows [][]cell) {
	for _, f := range files {
		rows = append(rows, []cell{quiet(string(f.Kind)), plain(f.Name), quiet(f.SHA256[:shortDigest])})
	}
	return rows
}

// abilities are what a guest takes part in.
type abilities struct {
	// Kinds holds "hook", "context" and "tool", where they apply.
	Kinds  []string    `json:"kinds"`
	Events []abi.Event `json:"events"`
	// Tools are named as the model knows them.
	Tools []string `json:"tools"`
}

func abilitiesOf(g *guest.Guest) abilities {
	can := abilities{Kinds: []string{}, Events: orEmpty(g.Manifest.Hooks), Tools: []string{}}
	slices.Sort(can.Events)
	for _, tool := range g.Tools {
		can.Tools = append(can.Tools, tool.Spec().Name)
	}
	if len(can.Events) > 0 {
		can.Kinds = append(can.Kinds, "hook")
	}
	if g.Manifest.Context {
		can.Kinds = append(can.Kinds, "context")
	}
	if len(can.Tools) > 0 {
		can.Kinds = append(can.Kinds, "tool")
	}
	return can
}

func (can abilities) table() [][]cell {
	rows := [][]cell{{quiet("kind"), plain(list(can.Kinds))}}
	if len(can.Events) > 0 {
		rows = append(rows, []cell{quiet("events"), plain(list(can.Events))})
	}
	if len(can.Tools) > 0 {
		rows = append(rows, []cell{quiet("tools"), plain(list(can.Tools))})
	}
	return rows
}

// describeModel says where replies come from.
func describeModel(m recipe.Model) string {
	switch {
	case m.Script != nil:
		return "scripted, from " + m.Script.Name
	case m.Name == "":
		return "none"
	}
	text := fmt.Sprintf("%s at %s, with no key", m.Name, endpointOf(m))
	if m.APIKeyEnv != "" {
		text = fmt.Sprintf("%s at %s, with the key in %s", m.Name, endpointOf(m), m.APIKeyEnv)
	}
	if names := m.Headers.Variables(); len(names) > 0 {
		text += ", and headers from " + list(names)
	}
	return text
}

// endpointOf returns the server's address without any password in it.
func endpointOf(m recipe.Model) string {
	address, err := url.Parse(m.BaseURL)
	if err != nil || m.Script != nil {
		return ""
	}
	return address.Redacted()
}

// describeEmbeddings returns "" if there are none.
func describeEmbeddings(e recipe.Embeddings) string {
	if e.Model == "" {
		return ""
	}
	return describeModel(recipe.Model{Name: e.Model, BaseURL: e.BaseURL, APIKeyEnv: e.APIKeyEnv})
}

func describeOwner(o memory.Owner) (text string) {
	if o.Tenant != "" {
		text += "tenant " + o.Tenant + ", "
	}
	if o.Principal != "" {
		text += "principal " + o.Principal + ", "
	}
	return text + "scope " + o.Scope
}

var verdictTones = map[event.Verdict]render.Tone{event.Allow: render.Good, event.Ask: render.Warn, event.Deny: render.Bad}

func listRules(rules []rule.Rule) []event.Rule {
	listed := []event.Rule{}
	for _, r := range rules {
		listed = append(listed, event.Rule{Verdict: r.Verdict, Rule: r.String(), Origin: r.Origin})
	}
	slices.SortStableFunc(listed, func(a, b event.Rule) int { return cmp.Compare(b.Verdict, a.Verdict) })
	return listed
}

func ruleTable(rules []event.Rule) (rows [][]cell) {
	for _, r := range rules {
		rows = append(rows, []cell{{verdictTones[r.Verdict], r.Verdict.String()}, plain(r.Rule), quiet(r.Origin)})
	}
	return rows
}
