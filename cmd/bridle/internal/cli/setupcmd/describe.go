package setupcmd

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/bridle/bridle/cmd/bridle/internal/render"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
)

// shortDigest is how much of a SHA-256 a table shows.
const shortDigest = 12

func credentials(g recipe.Guest) (sent []string) {
	for _, c := range g.Credentials {
		sent = append(sent, c.Env+" for "+c.Host)
	}
	return sent
}

func describeShell(r *recipe.Recipe) string {
	text := "confined by the OS sandbox, with only the hosts that rules allow"
	switch {
	case r.Preset == rule.DangerFullAccess:
		return "unconfined"
	case r.Shell.External:
		text = "not confined by Bridle: a container is the boundary"
	case r.Shell.Network == recipe.WholeNetwork:
		text = "confined by the OS sandbox, with the network"
	case r.Shell.Network == recipe.NoNetwork:
		text = "confined by the OS sandbox, with no network"
	}
	if len(r.Shell.Env) > 0 {
		text += "; gets " + render.List(r.Shell.Env)
	}
	return text
}

// describeServer says where an MCP server runs.
func describeServer(r *recipe.Recipe, s recipe.Server) string {
	switch {
	case s.URL != "":
		return "remote"
	case isUnconfined(r, s):
		return "outside the sandbox"
	}
	parts := []string{"confined"}
	for _, grant := range []struct {
		name     string
		patterns []string
	}{{"read", s.Grants.Read}, {"write", s.Grants.Write}, {"http", s.Grants.HTTP}} {
		if grant.patterns != nil {
			parts = append(parts, grant.name+" "+render.List(grant.patterns))
		}
	}
	return strings.Join(parts, "; ")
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

func fileTable(files []fileReport) (rows render.Table) {
	for _, f := range files {
		rows = append(rows, []render.Cell{render.Quiet.Of(string(f.Kind)), render.Plain.Of(f.Name), render.Quiet.Of(f.SHA256[:shortDigest])})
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
		text += ", and headers from " + render.List(names)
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
