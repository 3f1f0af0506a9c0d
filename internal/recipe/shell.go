package recipe

import (
	"slices"
	"strings"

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

// String returns the value as a recipe spells it.
func (n Network) String() string { return [...]string{"false", `"rules"`, "true"}[n] }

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
	return []setting{
		{key: "shell.confine", merge: set(&s.External, t.Confine == "external")},
		// A misspelt value is reported, not left out: it may have meant to tighten.
		{key: "shell.network", merge: setNetwork(&s.Network, t), tightens: network <= s.Network},
		{key: "shell.env", merge: setList(&s.Env, t.Env, checkEnv)},
		{key: "shell.limits.memory", merge: setPositive(&s.Limits.Memory, t.Limits.Memory), tightens: t.Limits.Memory <= s.Limits.Memory},
		{key: "shell.limits.processes", merge: setPositive(&s.Limits.Processes, t.Limits.Processes), tightens: t.Limits.Processes <= s.Limits.Processes},
		{key: "shell.credential", merge: each(t.Credentials, s.addCredential)},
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
	s.Withheld = append(s.Withheld, c.Env)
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
