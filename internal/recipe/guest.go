package recipe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/text/suggest"
)

// BuiltinGuests returns the names that can follow "builtin:", sorted.
func BuiltinGuests() []string {
	return []string{
		"clock", "fetch", "git", "instructions", "loop-guard", "require-checks",
		"secrets", "session-reference", "shell-guard", "static", "tmux", "todo",
	}
}

type guestTable struct {
	Name     string          `toml:"name"`
	Source   string          `toml:"source"`
	SHA256   string          `toml:"sha256"`
	Mode     string          `toml:"mode" oneof:"enforce audit"`
	OnError  string          `toml:"on_error" oneof:"block skip"`
	Priority int             `toml:"priority"`
	Config   json.RawMessage `toml:"config"`
	Grants   grantsTable     `toml:"grants"`
	Limits   struct {
		Time    time.Duration `toml:"time"`
		Memory  tomlfile.Size `toml:"memory"`
		Output  tomlfile.Size `toml:"output"`
		Context tomlfile.Size `toml:"context"`
	} `toml:"limits"`
	Credentials []Credential `toml:"credential"`
	Tools       []GuestTool  `toml:"tool"`
}

// grantsTable converts to [abi.Grants], so a new grant there must be added here.
type grantsTable struct {
	Rewrite  bool     `toml:"rewrite"`
	State    bool     `toml:"state"`
	Clock    bool     `toml:"clock"`
	Prompt   bool     `toml:"prompt"`
	Git      bool     `toml:"git"`
	Tmux     bool     `toml:"tmux"`
	Sessions bool     `toml:"sessions"`
	Memory   bool     `toml:"memory"`
	Read     []string `toml:"read"`
	HTTP     []string `toml:"http"`
	Tools    []string `toml:"tools"`
	Env      []string `toml:"env"`
}

func (b *builder) guests(l *layer) merge {
	return each(l.Guests, func(at tomlfile.Place, table guestTable) error {
		g, err := b.guest(l, at, table)
		if err != nil {
			return err
		}
		if other := b.recipe.guest(g.Name); other == nil {
			b.recipe.Guests = append(b.recipe.Guests, *g)
		} else if !g.sameAs(*other) {
			return at.Errorf("there is already a guest %q, at %s, %s", g.Name, other.Origin, twiceAdvice)
		}
		return nil
	})
}

func (r *Recipe) guest(name string) *Guest {
	if i := slices.IndexFunc(r.Guests, func(g Guest) bool { return g.Name == name }); i >= 0 {
		return &r.Guests[i]
	}
	return nil
}

func (b *builder) guest(l *layer, at tomlfile.Place, t guestTable) (*Guest, error) {
	g := &Guest{
		Name: t.name(), Source: t.Source, Origin: at.String(), Audit: t.Mode == "audit", OnError: t.OnError,
		Priority: t.Priority, Config: t.Config, Grants: abi.Grants(t.Grants), Credentials: t.Credentials, Tools: t.Tools, at: at,
	}
	if g.Config == nil {
		g.Config = json.RawMessage("{}")
	}
	if err := b.loadSource(l, g); err != nil {
		return nil, err
	}
	g.setGuardDefaults()
	return g, cmp.Or(g.checkName(), g.checkPin(t.SHA256), g.checkGrants(), g.setLimits(t), g.settleCredentials(), g.settleTools())
}

// name returns the guest's name, or the one that its source suggests.
func (t guestTable) name() string {
	return cmp.Or(t.Name, GuestName(t.Source))
}

func (b *builder) loadSource(l *layer, g *Guest) error {
	at := g.at.Key("source")
	scheme, name, hasScheme := strings.Cut(g.Source, ":")
	switch ext := strings.ToLower(path.Ext(g.Source)); {
	case hasScheme && scheme == "builtin":
		if known := BuiltinGuests(); !slices.Contains(known, name) {
			return at.Errorf("there is no built-in guest %q%s", name, hintOrList(name, known))
		}
		g.Builtin = name
	case hasScheme && scheme == "host" && name != "":
		g.Component = name
	case bundle.IsRef(g.Source), (ext == ".wasm" || ext == ".js") && !strings.Contains(g.Source, "://"):
		c, err := b.guestCode(l, at, g.Source)
		if err != nil {
			return err
		}
		g.Code, g.JS, g.SHA256 = &Source{c.name, c.data}, strings.EqualFold(path.Ext(c.path), ".js"), c.sha256
	default:
		var hint string
		if near := suggest.Nearest(cmp.Or(name, g.Name, g.Source), BuiltinGuests()); near != "" {
			hint = fmt.Sprintf(" (did you mean %q?)", "builtin:"+near)
		}
		return at.Errorf("a guest needs a source that is builtin:NAME, FILE.wasm, FILE.js, oci://… or host:NAME, not %q%s", g.Source, hint)
	}
	return nil
}

func (g *Guest) checkName() error {
	if err := CheckGuestName(g.Name); err != nil {
		return g.at.Key("name").Errorf(`%v, in name = "…"`, err)
	}
	return nil
}

func (g *Guest) checkPin(pin string) error {
	switch at := g.at.Key("sha256"); {
	case !at.Exists():
	case g.Code == nil:
		return at.Errorf("sha256 pins a file, and %q is not one; remove it", g.Source)
	case !pinFits(pin, g.SHA256):
		return at.Errorf("%s is not the file that the recipe pins: its sha256 is %s; if you expected it to change, put that here", g.Code.Name, g.SHA256)
	}
	return nil
}

func (g *Guest) checkGrants() error {
	return mergeKeys(g.at.Key("grants"),
		setting{key: "read", merge: each(g.Grants.Read, checkPattern("read"))},
		setting{key: "http", merge: each(g.Grants.HTTP, checkPattern("http"))},
		setting{key: "tools", merge: each(g.Grants.Tools, checkToolPattern)},
		setting{key: "env", merge: each(g.Grants.Env, checkEnv)},
	)
}

func checkPattern(effect string) func(tomlfile.Place, string) error {
	return func(at tomlfile.Place, pattern string) error {
		if strings.TrimSpace(pattern) == "" {
			return at.Errorf("%q has an empty pattern; remove it", at.Path())
		}
		_, err := parseRule(effect+"("+pattern+")", event.Allow, at.String())
		return err
	}
}

func checkToolPattern(at tomlfile.Place, pattern string) error {
	if !toolPattern().MatchString(pattern) {
		return at.Errorf(`%q takes tools' names, such as "grep" or "todo*", not %q`, at.Path(), pattern)
	}
	return nil
}

// ownContext is the default limits.context of the built-in providers that bound
// their own text, and would starve the others in a shared budget.
var ownContext = map[string]int{"instructions": 256 << 10, "session-reference": 256 << 10}

func (g *Guest) setLimits(t guestTable) error {
	g.ContextBytes = ownContext[g.Builtin]
	return mergeKeys(g.at.Key("limits"),
		limit("time", &g.Limits.Time, t.Limits.Time),
		limit("memory", &g.Limits.Memory, int64(t.Limits.Memory)),
		limit("output", &g.Limits.Output, int64(t.Limits.Output)),
		limit("context", &g.ContextBytes, int(t.Limits.Context)),
	)
}

func (g *Guest) settleCredentials() error {
	for i := range g.Credentials {
		if err := g.Credentials[i].settle(g.at.Key("credential").Index(i)); err != nil {
			return err
		}
	}
	return nil
}

// settle checks a credential, and fills in its scheme.
func (c *Credential) settle(at tomlfile.Place) error {
	switch {
	case !hostName().MatchString(c.Host):
		return at.Key("host").Errorf(`a credential needs the one host that gets it, such as host = "api.example.com", with no scheme, path or *`)
	case c.Scheme != "" && c.Header != "":
		return at.Errorf("a credential takes a scheme or a header, not both")
	case c.Header == "":
		c.Scheme = cmp.Or(c.Scheme, "bearer")
	case !headerName.MatchString(c.Header):
		return at.Key("header").Errorf(`a credential's header is only a name, such as "X-Key"`)
	}
	c.Host = strings.ToLower(c.Host)
	return checkEnv(at.Key("env"), c.Env)
}

func (g *Guest) settleTools() error {
	for i := range g.Tools {
		t, at := &g.Tools[i], g.at.Key("tool").Index(i)
		switch {
		case g.Code == nil || g.JS:
			return at.Errorf("[[guest.tool]] declares an export of an Extism plugin, and %q is no .wasm file", g.Source)
		case !validName(t.Name):
			return at.Key("name").Errorf(`%q cannot name a tool; in name = "…", %s`, t.Name, nameAdvice)
		case slices.ContainsFunc(g.Tools[:i], func(other GuestTool) bool { return other.Name == t.Name }):
			return at.Key("name").Errorf("guest %q already has a tool %q", g.Name, t.Name)
		}
		t.Export = cmp.Or(t.Export, t.Name)
	}
	return nil
}

func (g Guest) sameAs(other Guest) bool {
	g.Origin, g.at, g.Source, g.Code, g.Policy = other.Origin, other.at, other.Source, other.Code, other.Policy
	g.Rank = other.Rank
	return reflect.DeepEqual(g, other)
}

// The built-in guests that load by default. The last two are the guards.
const (
	instructionsGuest = "instructions"
	secretsGuest      = "secrets"
	shellGuardGuest   = "shell-guard"
)

const (
	defaultOrigin = "default"
	// secretsRank is above a recipe's other hooks and below the policies'. So secrets
	// checks a text again after one of the recipe's hooks has rewritten it.
	secretsRank = 1
	// A guard's work grows only with its input, and a guard that meets a limit
	// stops ordinary work. So its limits leave room for a large call on a busy machine.
	guardTime   = 30 * time.Second
	guardMemory = 512 << 20
)

// IsDefault reports whether the guest is loaded although no file declares it.
func (g Guest) IsDefault() bool { return g.Origin == defaultOrigin }

func (g Guest) isGuard() bool { return g.Builtin == secretsGuest || g.Builtin == shellGuardGuest }

// setGuardDefaults gives a guard what it needs, unless its entry says otherwise.
// So declaring a guard only to give it a config changes nothing else.
func (g *Guest) setGuardDefaults() {
	if !g.isGuard() {
		return
	}
	g.Limits.Time = guardTime
	g.Limits.Memory = guardMemory
	if g.Builtin != secretsGuest {
		return
	}
	g.Rank = secretsRank
	if !g.at.Key("grants", "rewrite").Exists() {
		g.Grants.Rewrite = true
	}
	if !g.at.Key("grants", "state").Exists() {
		g.Grants.State = true
	}
}

func defaultGuest(builtin string) Guest {
	g := Guest{
		Name: builtin, Source: "builtin:" + builtin, Origin: defaultOrigin, Builtin: builtin,
		Config: json.RawMessage("{}"), ContextBytes: ownContext[builtin],
	}
	g.setGuardDefaults()
	return g
}

func (b *builder) addDefaultGuests() error {
	r := &b.recipe
	if b.parent == nil {
		r.addGuard(secretsGuest)
		r.addGuard(shellGuardGuest) // last, so that it judges a command as other hooks have left it
	}
	for above := b.parent; above != nil; above = above.parent {
		r.makeWayForGuards(&above.recipe)
	}
	// Secrets moves ahead of the recipe's other hooks, which then never see what it redacts.
	slices.SortStableFunc(r.Guests, func(x, y Guest) int { return y.Rank - x.Rank })
	return r.addInstructions()
}

// addGuard adds a guard that nothing declares. A policy can only tighten, so one
// that it has in audit mode does not take the place of the default.
func (r *Recipe) addGuard(builtin string) {
	declared := slices.ContainsFunc(r.Guests, func(g Guest) bool {
		onTrial := g.Policy && g.Audit
		return g.Builtin == builtin && !onTrial
	})
	if declared {
		return
	}
	g := defaultGuest(builtin)
	for r.guest(g.Name) != nil {
		g.Name = "builtin-" + g.Name
	}
	r.Guests = append(r.Guests, g)
}

// makeWayForGuards fits a sub-agent's guests to the default guards that it inherits.
// One that only repeats a guard is dropped. One that only has its name runs beside
// it under another, and keeps the names of its tools.
func (r *Recipe) makeWayForGuards(above *Recipe) {
	for _, guard := range above.Guests {
		if !guard.IsDefault() || !guard.isGuard() {
			continue
		}
		r.Guests = slices.DeleteFunc(r.Guests, func(g Guest) bool {
			g.Name = guard.Name
			return g.sameAs(guard)
		})
		g := r.guest(guard.Name)
		if g == nil {
			continue
		}
		name := g.Name
		for r.guest(name) != nil {
			name = "agent-" + name
		}
		g.FirstName = g.Name
		g.Name = name
	}
}

func (r *Recipe) addInstructions() error {
	declared := slices.ContainsFunc(r.Guests, func(g Guest) bool { return g.Builtin == instructionsGuest })
	if declared || !r.Context.Instructions || r.Context.Isolated {
		return nil
	}
	if g := r.guest(instructionsGuest); g != nil {
		return g.at.Errorf("a guest %q is loaded by default; give this one another name, or set instructions = false under [context]", g.Name)
	}
	g := defaultGuest(instructionsGuest)
	g.Grants = abi.Grants{Read: []string{"*.md"}}
	r.Guests = slices.Insert(r.Guests, 0, g)
	return nil
}
