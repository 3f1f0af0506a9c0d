package dry

import (
	"encoding/json"
	"errors"
	"net/url"
	"strings"
	"sync"
	"unicode"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/rule"
)

// requestTool stands for a request that was made elsewhere: by a guest in a
// stored session, or by another agent.
var requestTool = sync.OnceValue(func() *gate.Tool {
	spec := abi.ToolSpec{Name: string(abi.OpHTTP), InputSchema: json.RawMessage(
		`{"type":"object","properties":{"method":{"type":"string"},"url":{"type":"string"}},"required":["method","url"]}`)}
	return gate.MustTool(spec, gate.Traits{}, func(_ *rule.Set, args struct{ Method, URL string }) (gate.Plan, error) {
		u, err := url.Parse(args.URL)
		// Clients differ on what such a host, or a login before it, stands for.
		if err != nil || u.Hostname() == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" ||
			strings.ContainsFunc(u.Host, func(r rune) bool { return r > unicode.MaxASCII }) {
			return gate.Plan{}, errors.New("the URL must start with http:// or https:// and a host in ASCII, with no user name")
		}
		return gate.Plan{Effects: []abi.Effect{{Kind: abi.HTTP, Method: args.Method, URL: u.String()}}}, nil
	})
})
