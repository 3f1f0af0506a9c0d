package recipe

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/bridle/bridle/internal/confine/process"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
)

// Shell says how commands are confined.
type Shell struct {
	// External says that a container is the boundary.
	External bool
	Network  Network
	// Credentials are the tokens for which commands hold stand-ins.
	Credentials []ShellCredential
	// Withheld names the variables of every credential that was declared. No command
	// gets their values, even if the credential was then left out.
	Withheld []string
	Limits   ShellLimits
	// Env names the variables that a confined command gets beside the usual ones.
	Env []string
}

// Network says what a confined command can reach. A greater one permits more.
type Network int

// The values of shell.network: false, "rules" and true.
const (
	NoNetwork Network = iota
	NetworkByRules
	WholeNetwork
)

var networkValues = []string{"false", `"rules"`, "true"}

// String returns the value as a recipe spells it.
func (n Network) String() string { return networkValues[n] }

// ShellCredential is one [[shell.credential]].
type ShellCredential struct {
	Credential
	// Commands, if there are any, are patterns of shell rules. A call with any other command gets no stand-in.
	Commands []string `toml:"commands"`
	// Origin is "FILE:LINE".
	Origin string `toml:"-"`
}

// ShellLimits bound one command, job or server. Zero means the default.
type ShellLimits struct {
	Memory    tomlfile.Size `toml:"memory"`
	Processes int           `toml:"processes"`
}

// InForce returns the limits with this machine's defaults filled in.
func (l ShellLimits) InForce() ShellLimits {
	usual := process.DefaultLimits()
	return ShellLimits{cmp.Or(l.Memory, tomlfile.Size(usual.Memory)), cmp.Or(l.Processes, usual.Processes)}
}

// bounds is InForce for comparing: a system that has no limits has no default for memory.
func (l ShellLimits) bounds() ShellLimits {
	l = l.InForce()
	l.Memory = cmp.Or(l.Memory, math.MaxInt64)
	return l
}

// within returns the lower of each pair of limits.
func (l ShellLimits) within(most ShellLimits) ShellLimits {
	if l == most {
		return l
	}
	if l.bounds().Memory > most.bounds().Memory {
		l.Memory = most.Memory
	}
	if l.bounds().Processes > most.bounds().Processes {
		l.Processes = most.Processes
	}
	return l
}

// String describes the limits in force.
func (l ShellLimits) String() string {
	l = l.InForce()
	if l.Memory == 0 {
		return "none on this system"
	}
	return fmt.Sprintf("%s of memory and %d processes", humanize.IBytes(uint64(l.Memory)), l.Processes)
}

type shellTable struct {
	Confine string `toml:"confine" oneof:"auto external"`
	// Network is a word or a boolean.
	Network     any               `toml:"network"`
	Env         []string          `toml:"env"`
	Limits      ShellLimits       `toml:"limits"`
	Credentials []ShellCredential `toml:"credential"`
}

// network reports false if the key is absent, or has a value that it does not take.
func (t shellTable) network() (Network, bool) {
	switch t.Network {
	case false:
		return NoNetwork, true
	case "rules":
		return NetworkByRules, true
	case true:
		return WholeNetwork, true
	}
	return NoNetwork, false
}

func (b *builder) shellSettings(t shellTable) []setting {
	s := &b.recipe.Shell
	network, _ := t.network()
	var most ShellLimits
	if t.Limits != most { // only then is the machine's memory looked up
		most = s.Limits.bounds()
	}
	return []setting{
		{key: "shell.confine", merge: set(&s.External, t.Confine == "external")},
		// A misspelt value is reported, not left out: it may have meant to tighten.
		{key: "shell.network", merge: setNetwork(&s.Network, t), tightens: network <= s.Network},
		{key: "shell.env", merge: setList(&s.Env, t.Env, checkEnv)},
		{key: "shell.limits.memory", merge: setPositive(&s.Limits.Memory, t.Limits.Memory), tightens: t.Limits.Memory <= most.Memory},
		{key: "shell.limits.processes", merge: setPositive(&s.Limits.Processes, t.Limits.Processes), tightens: t.Limits.Processes <= most.Processes},
		{key: "shell.credential", merge: s.addCredentials(t.Credentials)},
	}
}

func setNetwork(to *Network, t shellTable) merge {
	return func(at tomlfile.Place) error {
		network, ok := t.network()
		if !ok {
			return at.Errorf(`%q takes "rules" (the hosts that http rules allow), or, with no quotes, true (the whole network) or false (none)`, at.Path())
		}
		*to = network
		return nil
	}
}

// addCredentials leaves a list that is not nil, so that a sub-agent can ask for none.
func (s *Shell) addCredentials(list []ShellCredential) merge {
	return func(at tomlfile.Place) error {
		s.Credentials = append([]ShellCredential{}, s.Credentials...)
		return each(list, s.addCredential)(at)
	}
}

func (s *Shell) addCredential(at tomlfile.Place, c ShellCredential) error {
	c.Origin = at.String()
	if err := c.settle(at); err != nil {
		return err
	}
	commands := at.Key("commands")
	if commands.Exists() && len(c.Commands) == 0 {
		return commands.Errorf(`%q is empty; list patterns such as "git *", or leave it out for every command`, commands.Path())
	}
	if err := each(c.Commands, checkPattern("shell"))(commands); err != nil {
		return err
	}
	for _, other := range s.Credentials {
		if other.Host != c.Host || other.Env != c.Env {
			continue
		}
		if other.Credential != c.Credential || !slices.Equal(other.Commands, c.Commands) {
			return at.Errorf("there is already a credential %s, at %s; remove one, or make the two the same", c, other.Origin)
		}
		return nil
	}
	s.Credentials = append(s.Credentials, c)
	s.Withheld = append(slices.Clip(s.Withheld), c.Env)
	return nil
}

// String names the credential's variable and host, and its commands.
func (c ShellCredential) String() string {
	text := c.Env + " for " + c.Host
	if c.Commands != nil {
		text += " (only " + strings.Join(c.Commands, ", ") + ")"
	}
	return text
}

// within returns what is left of s under a parent's table. It changes no list in place.
func (s Shell) within(parent Shell) Shell {
	s.External = parent.External
	s.Network = min(s.Network, parent.Network)
	s.Env, _ = splitEnv(s.Env, parent.Env)
	s.Limits = s.Limits.within(parent.Limits)
	s.Credentials, _ = credentialsWithin(s.Credentials, parent.Credentials)
	return s
}

// credentialsWithin cuts each credential down to the commands for which it is among the permitted
// ones. It also returns, as they were, those that it has cut down or left out.
func credentialsWithin(all, permitted []ShellCredential) (left, cut []ShellCredential) {
	for _, c := range all {
		i := slices.IndexFunc(permitted, func(p ShellCredential) bool { return p.Credential == c.Credential })
		if i < 0 {
			cut = append(cut, c)
			continue
		}
		commands, narrowed := patternsWithin(c.Commands, permitted[i].Commands)
		if narrowed {
			cut = append(cut, c)
		}
		c.Commands = commands
		if commands == nil || len(commands) > 0 {
			left = append(left, c)
		}
	}
	return left, cut
}

// patternsWithin returns the patterns that both lists have. A nil list stands for every pattern.
func patternsWithin(patterns, permitted []string) (_ []string, narrowed bool) {
	switch {
	case permitted == nil:
		return patterns, false
	case patterns == nil:
		return permitted, true
	}
	both := slices.DeleteFunc(slices.Clone(patterns), func(p string) bool { return !slices.Contains(permitted, p) })
	return both, len(both) < len(patterns)
}
