// Package recipe reads harness.toml files and flags, and merges them into the
// one [Recipe] that a host runs. docs/reference/recipe.md describes the format.
//
// Start at [Load]. Each file is decoded into a document, and keys.go lists what
// each of its keys does to the recipe so far, and whether an untrusted file may
// do that. A table with more to it has a file of its name. A policy goes through
// the same list (policy.go), and so does a bundle (bundle*.go). Every file is
// read once, in files.go, so the bytes that trust.go pins are the bytes in use.
// hold.go keeps a resumed session within the limits that it had. Loading writes
// nothing: only edit.go changes a recipe or a lock, and trust.go a record.
//
// The package is plain data. It links no database and no Wasm runtime, so every
// layer above can import it.
package recipe

import (
	"encoding/json"
	"io/fs"
	"time"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/recipe/bundle"
	"github.com/bridle/bridle/internal/recipe/tomlfile"
	"github.com/bridle/bridle/internal/rule"
)

// FileName is the name of the user's recipe and of a workspace's.
const FileName = "harness.toml"

// Sources are the layers of a recipe. The zero value gives the defaults.
type Sources struct {
	// User is the path of the user's recipe, which need not exist.
	User string
	// Workspace is the folder in which a harness.toml is merely found. Until
	// [Trust] pins that file, it can only tighten.
	Workspace string
	// Named is a recipe that the user chose. It takes the workspace recipe's
	// place, and needs no trust.
	Named string
	// FS, if set, holds Named and every file that it names.
	FS fs.FS
	// TrustDir is where [Trust] keeps its records. Empty means none is trusted.
	TrustDir string
	Flags    Flags
	// KeptAllow and KeptDeny are the rules of a resumed session's earlier flags. Unlike
	// those of Flags, they may name a tool that is gone.
	KeptAllow, KeptDeny []string
	// Policies are the paths of policy files, which apply beside the machine's.
	Policies []string
	// Candidate leaves out the machine's policy, so that its successor can be
	// tried alone. It is only for judging calls that will not run.
	Candidate bool
	// NoKnowledge is for a command that asks no model. Knowledge packages are not
	// read, so they need not be there; they are still among the Files, with no digest.
	NoKnowledge bool
	// Bundles has the bundles that the files name. With no Dir, it is the user's.
	Bundles bundle.Cache
	// Getenv reads the model's key and endpoint. Nil means [os.Getenv].
	Getenv func(string) string
}

// Flags are the command line's layer. An empty field changes nothing.
type Flags struct {
	Model, Preset, Confine string
	Allow, Deny            []string
	// Budget holds KEY=VALUE and session.KEY=VALUE.
	Budget []string
}

// Recipe is the result of merging every layer over the defaults.
type Recipe struct {
	Model     Model
	Prompt    Prompt
	Preset    rule.Preset
	Rules     []rule.Rule
	Shell     Shell
	Budget    Budget
	Context   Context
	Memory    Memory
	Guests    []Guest
	Program   Program
	Retrieval Retrieval
	// SkillDirs has the highest layer's first.
	SkillDirs []Folder
	Servers   []Server
	Agents    []Agent
	Knowledge []Knowledge
	// Policies have been applied to the rest, but for their rules.
	Policies Policies
	// Files lists every file that took part, once.
	Files []File
	// Bundles lists those of the recipe, its sub-agents and its policies.
	Bundles []Bundle
	// Warnings are for the user, and say what was left out.
	Warnings []string
	// Untrusted is set if the workspace's recipe is not trusted, and a run would
	// lack a restraint for that reason.
	Untrusted *UntrustedError

	// keptRules counts the last of Rules, which only a session's past gives.
	keptRules int
	// untrustedGuests names the guests that were left out for want of trust.
	untrustedGuests []string
}

// Model says where replies come from: Script if it is set, else a server.
type Model struct {
	Name, BaseURL string
	// APIKey is the key for BaseURL, and APIKeyEnv the variable that it is
	// read from. Both are empty for a server that gets no key.
	APIKey, APIKeyEnv string
	ContextWindow     int
	// MaxOutputTokens is 0 when the server decides.
	MaxOutputTokens int
	Retries         int
	StallTimeout    time.Duration
	Temperature     *float64
	Price           *Price
	Script          *Source

	// API names one of package model's dialects, or is empty for its default.
	API             string
	ReasoningEffort string
	// Body holds extra fields for each request.
	Body            map[string]json.RawMessage
	Headers         Headers
	ResolvedHeaders ResolvedHeaders
	Places          ModelPlaces

	// forbidden is set if a policy does not permit BaseURL.
	forbidden error
}

// Price is in dollars for a million tokens.
type Price struct {
	Input  float64 `toml:"input"`
	Cached float64 `toml:"cached"`
	Output float64 `toml:"output"`
}

// Source is a file's content. It is read once, so what was hashed is what runs.
type Source struct {
	Name string
	Data []byte
}

// Prompt holds the slots of the system text.
type Prompt struct {
	Role           string `toml:"role"`
	Guidelines     string `toml:"guidelines"`
	ResponseStyle  string `toml:"response_style"`
	OutputLanguage string `toml:"output_language"`
	System         string `toml:"system"`
}

// Program bounds each script of the program tool.
type Program struct {
	Time   time.Duration `toml:"time"`
	Calls  int           `toml:"tool_calls"`
	Memory tomlfile.Size `toml:"memory"`
}

// Budget bounds each turn, and a whole session.
type Budget struct{ Turn, Session Limits }

// Limits are one budget's. Zero means no limit.
type Limits struct {
	Steps     int           `toml:"steps"`
	ToolCalls int           `toml:"tool_calls"`
	Tokens    int           `toml:"tokens"`
	CostUSD   float64       `toml:"cost_usd"`
	Time      time.Duration `toml:"time"`
}

// Guest is one [[guest]]. Exactly one of Builtin, Component and Code is set.
type Guest struct {
	Name string
	// Source is as the recipe spells it.
	Source string
	// Origin is "FILE:LINE", or "default".
	Origin string
	// Builtin is the X of builtin:X, and Component the X of host:X.
	Builtin, Component string
	// Code is a Wasm module, or JavaScript if JS is set.
	Code *Source
	JS   bool
	// SHA256 is the digest of Code in hex, whether or not the recipe pins it.
	SHA256 string
	Audit  bool
	// Policy says that the guest is a policy's. Rank is then above 0, and highest
	// for the first policy, which is the machine's.
	Policy bool
	Rank   int
	// FirstName is set if a policy's guest had to take another name. Its tools
	// keep this one, or the policy's rules would miss them.
	FirstName string
	// OnError is "block", "skip", or "" for the default of the guest's kind.
	OnError string
	// Priority ranks a provider's items among those of the same relevance.
	Priority int
	// ContextBytes, if not 0, bounds a provider's items in place of the shared budget.
	ContextBytes int
	// Config is always a JSON object.
	Config      json.RawMessage
	Grants      abi.Grants
	Limits      GuestLimits
	Credentials []Credential
	Tools       []GuestTool

	at tomlfile.Place
}

// GuestLimits bound each call of a guest. They convert to the sandbox's Limits.
type GuestLimits struct {
	Time           time.Duration
	Memory, Output int64
}

// Credential is a secret that the host adds to a guest's or a command's requests to one host.
// Exactly one of Scheme and Header is set.
type Credential struct {
	Host   string `toml:"host"`
	Env    string `toml:"env"`
	Scheme string `toml:"scheme" oneof:"bearer basic"`
	Header string `toml:"header"`
}

// GuestTool offers a plain export of an Extism plugin as a tool.
type GuestTool struct {
	Name        string          `toml:"name"`
	Export      string          `toml:"export"`
	Description string          `toml:"description"`
	InputSchema json.RawMessage `toml:"input_schema"`
}

// File is a file that a recipe was made from.
type File struct {
	// Path is absolute, or empty for a file of [Sources.FS] or of a bundle.
	Path string
	// Name is what messages call the file.
	Name   string
	SHA256 string
	Kind   Kind
	// Policy says that the file is part of a policy.
	Policy bool
}

// Kind says what a [File] holds.
type Kind string

// The kinds of file.
const (
	KindRecipe Kind = "recipe"
	KindGuest  Kind = "guest"
	// KindScript is a scripted model's replies.
	KindScript Kind = "script"
	// KindLock pins the bundles of the recipe beside it.
	KindLock      Kind = "lock"
	KindKnowledge Kind = "knowledge"
	// KindProgram is an MCP server's program that a recipe names by a relative path.
	KindProgram Kind = "program"
)
