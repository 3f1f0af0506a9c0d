// Package abi is the contract between Bridle and its guests: the messages that
// the host sends, the replies that it accepts, and the requests that a guest
// may make. Wasm guests exchange these as JSON; an application's own Go
// components take the same values. docs/reference/abi.md describes the wire format.
//
// On the wire, each message of the host also has a "kind", always its first key:
//
//	kind       message           reply
//	"init"     [Init]            [Manifest]
//	"hook"     [Hook]            [Decision]
//	"context"  [ContextRequest]  [ContextReply]
//	"tool"     [ToolCall]        [ToolResult]
//
// Within one [Version], the structs may gain fields, and the host may gain
// events, ops, kinds of effect and error codes. So name the fields of a literal,
// and give a switch a default.
package abi

import "encoding/json"

// Version is the version of the ABI that this package describes.
const Version = 1

// Init is a guest's first message. Every later call starts from the state
// that it left.
type Init struct {
	ABI int `json:"abi"`
	// Name is the guest's name in the recipe.
	Name string `json:"name"`
	// Builtin selects one of several guests that share a module. It is the NAME
	// of a recipe's source builtin:NAME.
	Builtin string `json:"builtin,omitempty"`
	// Config is the guest's config table in the recipe, as a JSON object.
	Config json.RawMessage `json:"config"`
}

// Manifest is the reply to [Init]: what the guest takes part in.
type Manifest struct {
	ABI   int     `json:"abi"`
	Hooks []Event `json:"hooks,omitempty"`
	// Context says that the guest is a context provider.
	Context bool `json:"context,omitempty"`
	// Refresh says how often a provider is asked.
	Refresh Refresh    `json:"refresh,omitempty"`
	Tools   []ToolSpec `json:"tools,omitempty"`
	// Sections join the system text, given the prompt grant.
	Sections []Section `json:"sections,omitempty"`
	// Needs grants nothing. It lets the host explain a missing grant.
	Needs Grants `json:"needs,omitzero"`
}

// Section is a named part of the system text.
type Section struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Grants are what a recipe lets one guest do. The zero value lets it compute
// and log. No grant lifts a rule.
type Grants struct {
	// Rewrite lets a hook change arguments and text.
	Rewrite bool `json:"rewrite,omitempty"`
	// State lets the guest keep values for the length of a session.
	State bool `json:"state,omitempty"`
	// Clock lets the guest read the time.
	Clock bool `json:"clock,omitempty"`
	// Prompt lets the guest's sections join the system text.
	Prompt bool `json:"prompt,omitempty"`
	// Git lets the guest read the workspace's branch, and the names of its changed files.
	Git bool `json:"git,omitempty"`
	// Tmux lets the guest ask in which tmux pane the host runs.
	Tmux bool `json:"tmux,omitempty"`
	// Sessions lets the guest read the sessions that the user's latest message names.
	Sessions bool `json:"sessions,omitempty"`
	// Memory lets the guest propose memories, for a person to review.
	Memory bool `json:"memory,omitempty"`
	// Read lists gitignore-style patterns of the files that it may read and list.
	Read []string `json:"read,omitempty"`
	// HTTP lists patterns, as in an http rule, of the requests that it may make.
	HTTP []string `json:"http,omitempty"`
	// Tools lists the tools that it may call; * matches any part of a name.
	Tools []string `json:"tools,omitempty"`
	// Env lists the environment variables that it may read.
	Env []string `json:"env,omitempty"`
}
