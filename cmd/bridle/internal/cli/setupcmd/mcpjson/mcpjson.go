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
	"github.com/bridle/bridle/internal/base/lazy"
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

var (
	unfitForVariable = lazy.Regexp(`[^A-Z0-9]+`)
	withDefault      = lazy.Regexp(`(\$\{\w+):-[^}]+\}`)
	onlyVariables    = lazy.Regexp(`^(\$\{\w+(:-)?\})+$`)
	secretName       = lazy.Regexp(`(?i)key|token|secret|pass|pwd|auth|credential|cookie|bearer|header|dsn|(^|[-_])pat$|^-H$`)
	// secretValue matches a login or a query in a URL, a password in JSON or a
	// connection string, or something like a token.
	secretValue = lazy.Regexp(`://[^/]*@|://.*\?|(?i:(key|token|secret|password|pwd)"?\s*[:=]|bearer\s)|` +
		`\b(sk|pk|rk|gh[a-z]|github_pat|glpat|xox[a-z])[-_]\w|[A-Za-z0-9]{20}|[0-9a-fA-F-]{32}`)
)

// references returns a value without its defaults, and whether only variables are left.
func references(value string) (string, bool) {
	value = withDefault().ReplaceAllString(value, "$1}")
	return value, value == "" || onlyVariables().MatchString(value)
}

// withhold returns variables that stand for a value.
func (s *Server) withhold(value, label, place string) string {
	if value, ok := references(value); ok {
		return value
	}
	name := unfitForVariable().ReplaceAllString(strings.ToUpper("MCP_"+s.Name+"_"+label), "_")
	s.Withheld = append(s.Withheld, Withheld{name, place})
	return "${" + name + "}"
}

// variable copies no value at all, since any may be a secret.
func (s *Server) variable(name, value string) string {
	value, ok := references(value)
	if !ok {
		s.Withheld = append(s.Withheld, Withheld{name, "its value"})
	} else if value != "${"+name+"}" {
		return name + "=" + value
	}
	return name
}

// header copies nothing but a scheme, such as Bearer.
func (s *Server) header(name, value string) string {
	scheme, rest, _ := strings.Cut(value, " ")
	if slices.Contains([]string{"bearer", "basic", "token"}, strings.ToLower(scheme)) {
		return scheme + " " + s.withhold(rest, name, "the header "+name+", after "+scheme)
	}
	return s.withhold(value, name, "the header "+name)
}

// arguments withholds those that look like a secret, or follow a flag that names one.
func (s *Server) arguments(args []string) (safe []string) {
	var secretFollows bool
	for i, arg := range args {
		label, place := fmt.Sprint("ARG", i+1), fmt.Sprint("argument ", i+1)
		key, value, assigns := strings.Cut(arg, "=")
		isFlag := strings.HasPrefix(arg, "-")
		plainKey := assigns && !secretValue().MatchString(key) && !strings.ContainsAny(key, `:"' `)
		switch {
		case secretFollows && !isFlag:
			arg = s.withhold(arg, label, place)
		case plainKey && (secretName().MatchString(key) || secretValue().MatchString(value)):
			arg = key + "=" + s.withhold(value, label, place+", after the =")
		case secretValue().MatchString(arg) && !strings.HasPrefix(arg, "@"): // not an npm package
			arg = s.withhold(arg, label, place)
		}
		safe, secretFollows = append(safe, arg), isFlag && !assigns && secretName().MatchString(key)
	}
	return safe
}

// address withholds a URL's query, and a path that looks like a token.
func (s *Server) address(url string) string {
	url, query, hasQuery := strings.Cut(url, "?")
	const pathPart = 3 // after "https:", "" and the host
	parts := strings.SplitN(url, "/", pathPart+1)
	if len(parts) > pathPart && secretValue().MatchString(parts[pathPart]) {
		parts[pathPart] = s.withhold(parts[pathPart], "PATH", "the url's path, after its first /")
	}
	url = strings.Join(parts, "/")
	if hasQuery {
		url += "?" + s.withhold(query, "QUERY", "the url's query, after the ?")
	}
	return url
}
