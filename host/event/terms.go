package event

import "net/url"

// TermsVersion is the version of [Terms] that this release writes. It resumes no
// session with a higher one, whose restraints it might not know.
const TermsVersion = 1

// Terms are what a session keeps when it is resumed or forked.
type Terms struct {
	Version int `json:"version"`
	// Workspace and Dir are where the session is now. FolderID identifies the
	// workspace even after it is renamed.
	Workspace Path   `json:"workspace"`
	Dir       Path   `json:"dir"`
	FolderID  string `json:"folder_id,omitempty"`
	Flags     Flags  `json:"flags,omitzero"`
	// Hidden are the paths that the session cannot reach. A tenant may read its own
	// journal, so there HidesPaths only says that there are some.
	Hidden     []Path `json:"hidden_paths,omitempty"`
	HidesPaths bool   `json:"hides_paths,omitempty"`
	// Limits leave out the rules, which the [Setup] has.
	Limits Limits `json:"limits"`
}

// Flags are what the command line, or the application, has chosen.
type Flags struct {
	// Recipe is empty if none was named.
	Recipe    Path     `json:"recipe,omitempty"`
	Policies  []Path   `json:"policies,omitempty"`
	Untrusted bool     `json:"untrusted,omitempty"`
	Model     string   `json:"model,omitempty"`
	Preset    string   `json:"preset,omitempty"`
	Confine   string   `json:"confine,omitempty"`
	Allow     []string `json:"allow,omitempty"`
	Deny      []string `json:"deny,omitempty"`
	Budget    []string `json:"budget,omitempty"`
}

// Limits are the combined effect of an agent's recipes, policies and flags.
type Limits struct {
	Preset string `json:"preset"`
	Rules  []Rule `json:"rules,omitempty"`
	// Budget holds KEY=VALUE and session.KEY=VALUE. Price is what its dollars are counted by.
	Budget []string `json:"budget,omitempty"`
	Price  *Price   `json:"price,omitempty"`
	// External, Network and Env are the keys of [shell]. Network is the whole network, and
	// NetworkByRules what the http rules allow. With neither, commands have none.
	External       bool         `json:"external,omitempty"`
	Network        bool         `json:"network,omitempty"`
	NetworkByRules bool         `json:"network_by_rules,omitempty"`
	Env            []string     `json:"env,omitempty"`
	Credentials    []Credential `json:"credentials,omitempty"`
	// CommandMemory, in bytes, and CommandProcesses are shell.limits. Zero means the default.
	CommandMemory    int64 `json:"command_memory,omitempty"`
	CommandProcesses int   `json:"command_processes,omitempty"`

	Isolated bool `json:"isolated,omitempty"`
	NoMemory bool `json:"no_memory,omitempty"`
	// NoInstructions says that files such as AGENTS.md are not read unasked.
	NoInstructions bool `json:"no_instructions,omitempty"`
	// Memory is the owner that the recipe names.
	Memory Owner `json:"memory,omitzero"`
	// Endpoint is the model's, or "script". Embeddings is where those come from.
	Endpoint   string `json:"endpoint,omitempty"`
	Embeddings string `json:"embeddings,omitempty"`
	// Hooks are the guests whose hooks are enforced, and Servers the MCP servers.
	Hooks   []Part `json:"hooks,omitempty"`
	Servers []Part `json:"servers,omitempty"`
	// ConfinedServers holds, by name, the grants of those of Servers that run in the OS sandbox.
	ConfinedServers map[string]ServerGrants `json:"confined_servers,omitempty"`
	Ceilings        []Ceiling               `json:"ceilings,omitempty"`
	// Agents holds each sub-agent's own limits.
	Agents map[string]Limits `json:"agents,omitempty"`
}

// Credential is a token for which commands hold a stand-in. Env names its variable.
type Credential struct {
	Host   string `json:"host"`
	Env    string `json:"env"`
	Scheme string `json:"scheme,omitempty"`
	Header string `json:"header,omitempty"`
	// Commands limit nothing if they are nil.
	Commands []string `json:"commands,omitzero"`
}

// ServerGrants narrow what a confined MCP server may do. A nil list narrows nothing.
type ServerGrants struct {
	Read  []string `json:"read,omitzero"`
	Write []string `json:"write,omitzero"`
	HTTP  []string `json:"http,omitzero"`
}

// Owner says whose memory a session has.
type Owner struct {
	Tenant    string `json:"tenant,omitempty"`
	Principal string `json:"principal,omitempty"`
	Scope     string `json:"scope,omitempty"`
}

// Price is in dollars for a million tokens.
type Price struct {
	Input  float64 `json:"input"`
	Cached float64 `json:"cached"`
	Output float64 `json:"output"`
}

// Part identifies a guest or an MCP server with its settings, which may be secret.
type Part struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
	// Default says that no recipe names the guest, so each release has its own settings.
	Default bool `json:"default,omitempty"`
}

// Ceiling is what one policy permits at most.
type Ceiling struct {
	Policy    string `json:"policy"`
	MaxPreset string `json:"max_preset"`
	// Allow are the rules that lift MaxPreset.
	Allow []string `json:"allow,omitempty"`
	// ModelEndpoints and MCPServers limit nothing if they are nil.
	ModelEndpoints []string `json:"model_endpoints,omitzero"`
	MCPServers     []string `json:"mcp_servers,omitzero"`
	// OnlyHosts says that processes reach no host but those of Allow.
	OnlyHosts bool `json:"only_hosts,omitempty"`
	// ConfinesServers says that no MCP server may have confine = false.
	ConfinesServers bool `json:"confines_servers,omitempty"`
}

// Path is an absolute path. In JSON it is escaped as in a URL, since a path can
// hold bytes that are not UTF-8.
type Path string

// MarshalText escapes the path.
func (p Path) MarshalText() ([]byte, error) {
	return []byte((&url.URL{Path: string(p)}).EscapedPath()), nil
}

// UnmarshalText reads what MarshalText wrote.
func (p *Path) UnmarshalText(text []byte) error {
	path, err := url.PathUnescape(string(text))
	*p = Path(path)
	return err
}
