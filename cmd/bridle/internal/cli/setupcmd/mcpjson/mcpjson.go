// Package mcpjson reads .mcp.json, in which other agents keep a project's MCP
// servers. What it returns is fit for a recipe: a variable stands in the place of
// each value that may be a secret.
package mcpjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/bridle/bridle/cmd/bridle/internal/acp"
	"github.com/bridle/bridle/internal/base/wholefile"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/text/textfile"
)

// FileName is the file's name, at the root of a workspace.
const FileName = ".mcp.json"

const (
	maxSize    = 1 << 20
	maxServers = 200
)

// Server is one entry of the file.
type Server struct {
	recipe.Server
	// Withheld are the variables that the user has yet to set.
	Withheld []Withheld
}

// Withheld is a variable that stands for the value at some place in an entry.
type Withheld struct{ Variable, Place string }

// Read returns a file's servers by name, and says why it left out any others.
func Read(path string) (servers []Server, leftOut []string, _ error) {
	switch info, err := os.Stat(path); {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil, fmt.Errorf("there is no %s to import", path)
	case err == nil && !info.Mode().IsRegular():
		return nil, nil, fmt.Errorf("%s is not a plain file", path)
	}
	data, err := wholefile.Read(path, maxSize)
	if err != nil {
		return nil, nil, err
	}
	return parse(path, textfile.Decode(data))
}

func parse(path, text string) (servers []Server, leftOut []string, _ error) {
	var file struct{ MCPServers map[string]json.RawMessage }
	err := json.Unmarshal([]byte(text), &file)
	switch syntax, broken := errors.AsType[*json.SyntaxError](err); {
	case broken:
		return nil, nil, fmt.Errorf("%s:%d: this is not JSON: %w", path, 1+strings.Count(text[:syntax.Offset], "\n"), err)
	case err != nil:
		return nil, nil, fmt.Errorf(`%s should look like {"mcpServers": {"NAME": {"command": "…"}}}`, path)
	case len(file.MCPServers) > maxServers:
		return nil, nil, fmt.Errorf("%s has more than %d servers", path, maxServers)
	}
	for _, label := range slices.Sorted(maps.Keys(file.MCPServers)) {
		if server, err := convert(label, file.MCPServers[label]); err != nil {
			leftOut = append(leftOut, fmt.Sprintf("%s: left out %.60q: %v", FileName, label, err))
		} else {
			servers = append(servers, server)
		}
	}
	if len(servers) == 0 {
		return nil, leftOut, fmt.Errorf(`%s has no server under "mcpServers" that can be imported`, path)
	}
	return servers, leftOut, nil
}

// convert reads one entry. No error quotes a value.
func convert(label string, raw json.RawMessage) (s Server, _ error) {
	var entry struct {
		Type, Command, URL string
		Args               []string
		Env, Headers       map[string]string
		Disabled           bool
	}
	switch err := json.Unmarshal(raw, &entry); {
	case err != nil:
		return s, errors.New("its command, args, env, url and headers must all be text")
	case entry.Disabled:
		return s, errors.New("it is disabled")
	case !slices.Contains([]string{"", "stdio", "http", "streamable-http"}, entry.Type):
		return s, fmt.Errorf("its type is %.20q, and Bridle speaks only stdio and streamable HTTP", entry.Type)
	}
	s.Name = acp.ServerName(label)
	if entry.Command != "" {
		s.Command = append([]string{entry.Command}, s.arguments(entry.Args)...)
	}
	s.URL, s.Headers = s.address(entry.URL), map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(entry.Env)) {
		s.Env = append(s.Env, s.variable(name, entry.Env[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(entry.Headers)) {
		s.Headers[name] = s.header(name, entry.Headers[name])
	}
	return s, s.Check()
}
