package recipe

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/base/lazy"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
)

// Server is one [[mcp]]. It has a Command or a URL. The command's arguments,
// the URL's path and query, and the values in Env and Headers are for [Expand].
type Server struct {
	Name    string   `toml:"name"`
	Command []string `toml:"command"`
	// Env holds NAME, to pass a variable on, and NAME=VALUE.
	Env     []string          `toml:"env"`
	URL     string            `toml:"url"`
	Headers map[string]string `toml:"headers"`
	// Timeout bounds a call, and StartTimeout the start. Zero means the default.
	Timeout      time.Duration `toml:"timeout"`
	StartTimeout time.Duration `toml:"start_timeout"`
	// Unconfined is confine = false: the server runs with all of the user's rights.
	Unconfined bool         `toml:"-"`
	Grants     ServerGrants `toml:"grants"`
	// Literal says that no value is for Expand, and that any may be a secret.
	Literal bool `toml:"-"`
	// Origin is "FILE:LINE".
	Origin string `toml:"-"`
}

// ServerGrants narrow what the rules let a confined server do. Each holds patterns of the rules
// of its name. A nil list narrows nothing, and an empty one leaves nothing.
type ServerGrants struct {
	Read  []string `toml:"read"`
	Write []string `toml:"write"`
	HTTP  []string `toml:"http"`
}

// Narrow reports whether any of the lists is given.
func (g ServerGrants) Narrow() bool { return g.Read != nil || g.Write != nil || g.HTTP != nil }

type serverTable struct {
	Server
	Confine *bool `toml:"confine"`
}

func (t serverTable) server() Server {
	t.Unconfined = t.Confine != nil && !*t.Confine
	return t.Server
}

func (b *builder) servers(l *layer) merge {
	return each(l.Servers, func(at tomlfile.Place, t serverTable) error {
		s := t.server()
		if err := b.settleServer(l, at, &s); err != nil {
			return err
		}
		if other := b.recipe.server(s.Name); other == nil {
			b.recipe.Servers = append(b.recipe.Servers, s)
		} else if !s.sameAs(*other) {
			return at.Errorf("there is already an MCP server %q, at %s, %s", s.Name, other.Origin, twiceAdvice)
		}
		return nil
	})
}

func (r *Recipe) server(name string) *Server {
	if i := slices.IndexFunc(r.Servers, func(s Server) bool { return s.Name == name }); i >= 0 {
		return &r.Servers[i]
	}
	return nil
}

func (s Server) sameAs(other Server) bool {
	s.Origin = other.Origin
	return reflect.DeepEqual(s, other)
}

// settleServer checks a server as a layer has it, and resolves its program.
func (b *builder) settleServer(l *layer, at tomlfile.Place, s *Server) error {
	s.Command, s.Origin = slices.Clone(s.Command), at.String()
	if key, err := s.check(); err != nil {
		return at.Key(strings.Split(key, ".")...).Errorf("%w", err)
	}
	if err := mergeKeys(at, limit("timeout", &s.Timeout, s.Timeout), limit("start_timeout", &s.StartTimeout, s.StartTimeout)); err != nil {
		return err
	}
	if s.URL != "" && at.Key("confine").Exists() {
		return at.Key("confine").Errorf("%w", errRemoteConfined)
	}
	if s.URL != "" {
		return nil
	}
	s.Command[0] = fromHome(s.Command[0])
	if filepath.IsAbs(s.Command[0]) || filepath.Base(s.Command[0]) == s.Command[0] {
		return nil
	}
	if l.file.fsys != nil {
		return at.Key("command").Errorf("a recipe that is not on the disk cannot start %q; name a program on PATH, or give its whole path", s.Command[0])
	}
	// It runs outside the sandbox, so it is pinned and protected like the recipe.
	program, err := b.readNamed(l, at.Key("command"), s.Command[0], KindProgram)
	if err == nil {
		s.Command[0] = program.path
	}
	return err
}

// Check says what is wrong with a server, if anything is.
func (s Server) Check() error {
	_, err := s.check()
	return err
}

// commandLine matches a program's name with arguments after it.
var commandLine = lazy.Regexp(`^[^/\\\s]+\s`)

// check also returns the key at fault. It quotes no value that may be a secret.
func (s Server) check() (key string, _ error) {
	switch {
	case !validName(s.Name):
		return "name", fmt.Errorf(`%q cannot name an MCP server, as it becomes part of its tools' names; in name = "…", %s`, s.Name, nameAdvice)
	case (len(s.Command) == 0) == (s.URL == ""):
		return "url", fmt.Errorf(`the MCP server %q needs either command = ["PROGRAM", "ARGUMENT"] or url = "https://…"`, s.Name)
	case s.Timeout < 0 || s.StartTimeout < 0:
		return "timeout", errors.New("a timeout cannot be negative")
	case s.URL != "":
		return s.checkRemote()
	case len(s.Headers) > 0:
		return "headers", errors.New("headers go with a url; a command gets its secrets from env")
	case s.Command[0] == "" || strings.Contains(s.Command[0], "${") || commandLine().MatchString(s.Command[0]):
		return "command", errors.New(`a command starts with the program alone, with no variable in it, as in command = ["npx", "some-server"]`)
	}
	for _, entry := range s.Env {
		if name, _, _ := strings.Cut(entry, "="); !envName.MatchString(name) {
			return "env", errors.New(`env takes "NAME", to pass a variable on, or "NAME=VALUE"`)
		}
	}
	return s.checkGrants()
}

func (s Server) checkGrants() (key string, _ error) {
	if s.Unconfined && s.Grants.Narrow() {
		return "grants", errors.New("grants narrow a confined server, and nothing would hold this one to them; remove confine = false, or the grants")
	}
	lists := map[string][]string{"read": s.Grants.Read, "write": s.Grants.Write, "http": s.Grants.HTTP}
	for _, effect := range slices.Sorted(maps.Keys(lists)) {
		for _, pattern := range lists[effect] {
			if strings.TrimSpace(pattern) == "" {
				return "grants." + effect, fmt.Errorf("grants.%s has an empty pattern; remove it", effect)
			}
			if _, err := rule.Parse(effect+"("+pattern+")", event.Allow, ""); err != nil {
				return "grants." + effect, fmt.Errorf("in grants.%s: %w", effect, err)
			}
		}
	}
	return "", nil
}

var errRemoteConfined = errors.New("confine and grants go with a command; a server at a url does not run here, so limit it with rules on its tools")

func (s Server) checkRemote() (key string, _ error) {
	switch u, err := url.Parse(s.URL); {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return "url", errors.New(`an MCP server's url looks like "https://example.com/mcp", with no variable in its host`)
	case u.User != nil:
		return "url", errors.New(`a url cannot hold a login; use headers = { Authorization = "Basic ${MY_LOGIN}" }`)
	case s.Unconfined:
		return "confine", errRemoteConfined
	case s.Grants.Narrow():
		return "grants", errRemoteConfined
	case len(s.Env) > 0:
		return "env", errors.New(`env goes with a command; for a url, use headers = { Authorization = "Bearer ${MY_TOKEN}" }`)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		switch value := s.Headers[name]; {
		case !headerName.MatchString(name):
			return "headers", errors.New(`a header's name is like "X-Key", with its value after the =`)
		case !s.Literal && bareVariable().MatchString(value):
			return "headers", fmt.Errorf("in the header %s, a variable needs braces, as in ${MY_TOKEN}", name)
		}
	}
	return "", nil
}
