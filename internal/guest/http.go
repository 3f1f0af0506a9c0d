package guest

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/confine/proxy"
	"github.com/bridle/bridle/internal/gate"
	"github.com/bridle/bridle/internal/guest/egress"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/clip"
)

const maxRedirects = 10

type httpArgs struct {
	Method  string            `json:"method" enum:"GET,HEAD,POST,PUT,PATCH,DELETE,OPTIONS"`
	URL     string            `json:"url"`
	Headers map[string]string `json:"headers,omitempty"`
	Body    string            `json:"body,omitempty"`
}

// hop is one request of a chain of redirects. The gate's result holds only the
// response's body, so the hop keeps the rest.
type hop struct {
	credentials []recipe.Credential
	sent        *url.URL
	response    abi.HTTPResponse
}

func (h *hop) plan(rules *rule.Set, args httpArgs) (gate.Plan, error) {
	request, err := http.NewRequest(args.Method, args.URL, strings.NewReader(args.Body))
	switch {
	case err != nil || request.URL.Hostname() == "" || request.URL.User != nil || request.URL.Scheme != "http" && request.URL.Scheme != "https":
		return gate.Plan{}, errors.New("the URL must start with http:// or https:// and a host, with no user name")
	case strings.ContainsFunc(request.URL.Host, func(r rune) bool { return r > unicode.MaxASCII }):
		// The client would map it to another name than the one that the rules judged.
		return gate.Plan{}, errors.New("the host must be in ASCII; write an international name in its xn-- form")
	case len(args.Body) > egress.MaxBody:
		return gate.Plan{}, fmt.Errorf("the body is over %d MiB", egress.MaxBody>>20)
	}
	effect := abi.Effect{Kind: abi.HTTP, Method: args.Method, URL: request.URL.String()}
	return gate.Plan{Effects: []abi.Effect{effect}, Run: func(ctx context.Context) abi.ToolResult {
		request.Header.Set("User-Agent", "bridle")
		for name, value := range args.Headers {
			request.Header.Set(name, value)
		}
		if err := h.send(ctx, rules, request, effect); err != nil {
			return abi.ToolResult{Content: fmt.Sprintf("%s: %v", rule.Describe(effect), err), IsError: true}
		}
		return abi.ToolResult{Content: h.response.Body}
	}}, nil
}

func (h *hop) send(ctx context.Context, rules *rule.Set, request *http.Request, effect abi.Effect) error {
	// A response must arrive as text, or an echoed credential could not be found in it.
	request.Header.Del("Accept-Encoding")
	var secrets []string
	for _, c := range h.credentials {
		if _, ok := rule.NewSet(rules.Workspace, rule.ReadOnly, false, []rule.Rule{allow(abi.HTTP, c.Host)}).Match(effect); ok {
			forms, err := authorize(request, c)
			if err != nil {
				return err
			}
			secrets = append(secrets, forms...)
		}
	}
	response, err := egress.Send(ctx, request, rules.NamesHost(effect))
	h.sent, h.response = request.URL, conceal(response, secrets)
	if err != nil {
		return errors.New(without(secrets, err.Error())) // it may quote what the server sent
	}
	return nil
}

// conceal takes secrets out of a response.
func conceal(response abi.HTTPResponse, secrets []string) abi.HTTPResponse {
	if len(secrets) == 0 {
		return response
	}
	response.Body = without(secrets, response.Body)
	if response.Truncated {
		// The cut may have left the start of one.
		longest := len(slices.MaxFunc(secrets, func(a, b string) int { return len(a) - len(b) }))
		response.Body = clip.Head(response.Body, len(response.Body)-longest)
	}
	headers := map[string]string{}
	for name, value := range response.Headers {
		if !slices.ContainsFunc(secrets, func(secret string) bool { return strings.Contains(name, strings.ToLower(secret)) }) {
			headers[name] = without(secrets, value)
		}
	}
	response.Headers = headers
	return response
}

func without(secrets []string, text string) string {
	for _, secret := range secrets {
		text = strings.ReplaceAll(text, secret, "[credential]")
	}
	return text
}

// authorize adds a credential to a request, and returns the forms in which a
// server might echo it.
func authorize(request *http.Request, c recipe.Credential) ([]string, error) {
	token := strings.TrimSpace(os.Getenv(c.Env))
	address, _ := netip.ParseAddr(request.URL.Hostname())
	switch {
	case token == "":
		return nil, fmt.Errorf("the credential for %s needs the variable %s, which is not set", c.Host, c.Env)
	case request.URL.Scheme != "https" && !address.IsLoopback() && request.URL.Hostname() != "localhost":
		return nil, fmt.Errorf("the credential for %s is sent only over https", c.Host)
	}
	request.Header.Del("Range")
	encoded := base64.StdEncoding.EncodeToString([]byte(token))
	switch {
	case c.Header != "":
		request.Header.Set(c.Header, token)
	case c.Scheme == "basic":
		request.Header.Set("Authorization", "Basic "+encoded)
	default:
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return proxy.Forms(token), nil
}

// http makes a request, and takes each redirect through the gate as a call of its own.
func (v *visit) http(ctx context.Context, r abi.Request) (abi.HTTPResponse, error) {
	args := httpArgs{strings.ToUpper(cmp.Or(r.Method, http.MethodGet)), r.URL, r.Headers, r.Body}
	for redirects := range maxRedirects + 1 {
		h := &hop{credentials: v.guest.Credentials}
		raw, _ := json.Marshal(args) // strings always encode
		op := gate.BuiltIn(string(abi.OpHTTP), "", gate.Traits{}, h.plan)
		result, err := v.call(ctx, gate.Call{Tool: op.Name(), Args: raw, Op: op, Grant: v.granted()})
		if err == nil && result.IsError {
			err = errors.New(result.Content)
		}
		if err != nil {
			return abi.HTTPResponse{}, err
		}
		status, location := h.response.Status, h.response.Headers["location"]
		if location == "" || !slices.Contains([]int{301, 302, 303, 307, 308}, status) {
			h.response.Body = result.Content
			if redirects > 0 {
				h.response.URL = args.URL
			}
			return h.response, nil
		}
		next, err := h.sent.Parse(location)
		if err != nil {
			return abi.HTTPResponse{}, fmt.Errorf("bad redirect: %w", err)
		}
		args.URL = next.String()
		if next.Host != h.sent.Host || next.Scheme != h.sent.Scheme {
			args.Headers = nil
		}
		if status < http.StatusTemporaryRedirect && args.Method != http.MethodHead {
			args.Method, args.Body = http.MethodGet, ""
		}
	}
	return abi.HTTPResponse{}, fmt.Errorf("more than %d redirects", maxRedirects)
}
