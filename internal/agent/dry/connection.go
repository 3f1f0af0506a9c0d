package dry

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/confine/proxy"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/rule/cmdline"
	"github.com/bridle/bridle/internal/text/plainjson"
)

// The callers of connections.
const (
	commandCaller = "shell"
	serverPrefix  = "mcp:"
)

// ErrRewritten refuses a connection that a hook has rewritten.
var ErrRewritten = errors.New("a command's connection cannot be rewritten")

type requestArgs struct {
	Method string `json:"method"`
	URL    string `json:"url"`
}

// Call returns the call that a person describes. With a caller, which is "shell" or "mcp:NAME",
// it is that process's connection, as the proxy would bring it to the gate.
func (s *Session) Call(tool string, args []byte, caller string) (gate.Call, error) {
	var request requestArgs
	_ = json.Unmarshal(args, &request) // what is missing shows below, or at the gate
	isRequest := tool == string(abi.OpHTTP)
	switch {
	case caller == "" && isRequest && strings.EqualFold(request.Method, rule.Connect):
		caller = commandCaller
	case caller == "":
		return gate.Call{Tool: tool, Args: args}, nil
	case !isRequest:
		return gate.Call{}, fmt.Errorf("a caller goes with the tool http, not %s", tool)
	case caller != commandCaller && (!strings.HasPrefix(caller, serverPrefix) || caller == serverPrefix):
		return gate.Call{}, fmt.Errorf(`the caller is "shell" for a command, or "mcp:NAME" for a server, not %.80q`, caller)
	}
	effect, err := s.connectionEffect(request, caller)
	if err != nil {
		return gate.Call{}, err
	}
	request = requestArgs{effect.Method, effect.URL}
	plan := func(_ *rule.Set, raw json.RawMessage) (gate.Plan, error) {
		var now requestArgs
		if json.Unmarshal(raw, &now) != nil || now != request {
			return gate.Plan{}, ErrRewritten
		}
		return gate.Plan{Effects: []abi.Effect{effect}}, nil
	}
	return gate.Call{Tool: tool, Args: plainjson.Must(request), Caller: caller, Command: caller, Op: requestTool().WithPlanner(plan)}, nil
}

// connectionEffect gives a whole connection for a request that the proxy would not see.
func (s *Session) connectionEffect(request requestArgs, caller string) (abi.Effect, error) {
	u, err := url.Parse(request.URL)
	if err != nil || request.Method == "" || !slices.Contains([]string{"http", "https", "tcp"}, u.Scheme) {
		return abi.Effect{}, errors.New(`a connection needs a method and a url, such as CONNECT and https://example.com or tcp://localhost:5432`)
	}
	whole, err := proxy.Connection(u)
	if err != nil {
		return abi.Effect{}, err
	}
	hasCredential := caller == commandCaller && slices.ContainsFunc(s.agent.Recipe.Shell.Credentials, func(c recipe.ShellCredential) bool {
		return rule.Covers(c.Host, whole)
	})
	grantedInPart := slices.ContainsFunc(s.serverOf(caller).Grants.HTTP, func(pattern string) bool {
		return rule.HasMethodOrPath(pattern) && rule.Covers(pattern, whole)
	})
	seen := u.Scheme == "http" || u.Scheme == "https" && (hasCredential || s.Rules.LooksInside(whole) || grantedInPart)
	method := strings.ToUpper(request.Method)
	if method == rule.Connect || !seen {
		return whole, nil
	}
	path := url.URL{Scheme: u.Scheme, Host: strings.ToLower(u.Host), Path: cmp.Or(u.Path, "/"), RawPath: u.RawPath}
	return abi.Effect{Kind: abi.HTTP, Method: method, URL: path.String(), Process: true}, nil
}

// serverOf returns the zero value unless the caller is a server of the recipe's.
func (s *Session) serverOf(caller string) recipe.Server {
	for _, server := range s.agent.Recipe.Servers {
		if serverPrefix+server.Name == caller {
			return server
		}
	}
	return recipe.Server{}
}

// judgeConnection also applies what decides whether a connection comes to the gate at all.
func (s *Session) judgeConnection(ctx context.Context, call gate.Call) (gate.Decision, error) {
	network, server := s.agent.Recipe.Shell.Network, s.serverOf(call.Caller)
	unjudged := func(name, why string) (gate.Decision, error) {
		finding := event.Finding{Verdict: event.Allow, By: event.ByRule, Name: name, Reason: why + ", so no rule or hook sees its connections"}
		return gate.Decision{GateDecision: event.GateDecision{ID: call.ID, Tool: call.Tool, Verdict: event.Allow, Findings: []event.Finding{finding}}}, nil
	}
	switch {
	case server.Unconfined:
		return unjudged("mcp.confine", "the server has confine = false")
	case cmdline.Intended(s.Rules, false) != cmdline.Sandboxed && !server.Grants.Narrow():
		return unjudged("shell.confine", "the process runs outside the OS sandbox")
	case network == recipe.WholeNetwork && server.Grants.HTTP == nil:
		return unjudged("shell.network", "the process has the whole network")
	}
	if granted := server.Grants.HTTP; granted != nil {
		call.Grant = func(effects []abi.Effect) error {
			for _, e := range effects {
				if !rule.Granted(granted, e) {
					return fmt.Errorf("the server's grants.http does not cover %s", rule.Describe(e))
				}
			}
			return nil
		}
	}
	d, err := s.gate.Judge(ctx, call)
	if network == recipe.NoNetwork && d.Verdict != event.Deny {
		d.Verdict = event.Deny
		d.Findings = append(d.Findings, event.Finding{Verdict: event.Deny, By: event.ByRule, Name: "shell.network", Reason: "the recipe has network = false"})
	}
	return d, err
}
