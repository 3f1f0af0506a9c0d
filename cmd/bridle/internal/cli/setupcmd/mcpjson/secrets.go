package mcpjson

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bridle/bridle/internal/base/lazy"
)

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
