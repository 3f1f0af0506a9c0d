package proxy

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/base/mark"
	"github.com/bridle/bridle/internal/rule"
)

// Credential is a token for which a command holds a stand-in.
type Credential struct {
	// Host is the pattern of an http rule. Only requests that it covers get the token.
	Host           string
	StandIn, Token string
	// Login says that the token is a user's name, a colon and a password.
	Login bool
	// Header, if set, names one more in which the stand-in is replaced.
	Header string
}

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// Forms returns the ways in which a server might echo a secret.
func Forms(secret string) (forms []string) {
	for _, text := range []string{encode(secret), secret} {
		quoted, _ := json.Marshal(text) // a string always encodes
		inJSON := string(quoted[1 : len(quoted)-1])
		forms = append(forms, text, inJSON, strings.ReplaceAll(inJSON, "/", `\/`), html.EscapeString(text), url.QueryEscape(text), url.PathEscape(text))
	}
	return forms
}

// carriesTokens reports whether a header is one in which services take a token. Others
// may be stored, and read back in a form that is not recognised.
func carriesTokens(header string) bool {
	header = strings.ToLower(header)
	return !strings.Contains(header, "meta") && slices.ContainsFunc([]string{"auth", "token", "key", "secret", "cookie"}, func(word string) bool { return strings.Contains(header, word) })
}

// authorize puts tokens in the place of stand-ins in a request's headers, and returns what must not come back.
func (p *Proxy) authorize(request *http.Request, to target, effect abi.Effect) (found secrets, _ error) {
	for _, c := range p.Credentials {
		// An answer may hold the token even if this request did not, as a log of earlier ones does.
		if !rule.Covers(c.Host, to.connection()) {
			continue
		}
		found = append(found, Forms(c.Token)...)
		if _, password, _ := strings.Cut(c.Token, ":"); c.Login && password != "" {
			found = append(found, Forms(password)...)
		}
		for name, values := range request.Header {
			if !rule.Covers(c.Host, effect) || !carriesTokens(name) && !strings.EqualFold(name, c.Header) {
				continue
			}
			for i, value := range values {
				sent := c.substitute(value)
				if sent == value {
					continue
				}
				if request.URL.Scheme != "https" && !to.isLoopback() {
					return nil, mark.As(fmt.Errorf("the credential for %s is sent only over https", c.Host), ErrRefused)
				}
				values[i] = sent
				if scheme, login, _ := strings.Cut(sent, " "); strings.EqualFold(scheme, "basic") {
					found = append(found, Forms(login)...)
				}
			}
		}
	}
	if found != nil {
		// The answer must come whole and plain, or the token could not be found in it.
		for _, name := range []string{"Accept-Encoding", "Range", "If-Range", "Upgrade", "Connection"} {
			request.Header.Del(name)
		}
	}
	slices.SortFunc(found, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(found), nil
}

// substitute returns a header's value with the token for the stand-in, also inside a basic login.
func (c Credential) substitute(value string) string {
	scheme, rest, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "basic") {
		return strings.ReplaceAll(value, c.StandIn, c.Token)
	}
	decoded, _ := base64.StdEncoding.DecodeString(rest) // then it holds no stand-in
	switch login := string(decoded); {
	case rest == c.StandIn, c.Login && strings.Contains(login, c.StandIn):
		return "Basic " + encode(c.Token)
	case strings.Contains(login, c.StandIn):
		return "Basic " + encode(strings.Replace(login, c.StandIn, c.Token, 1))
	}
	return value
}

// secrets are texts that must not reach a command, the longest first. Each is replaced by
// as many stars, so that the lengths which a protocol has announced stay true.
type secrets []string

func (s secrets) without(text string) string {
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret)))
	}
	return text
}

func (s secrets) conceal(response *http.Response) error {
	if s == nil {
		return nil
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		return errors.New("the server switched to a protocol in which a credential cannot be concealed")
	}
	for name, values := range response.Header {
		for i, value := range values {
			values[i] = s.without(value)
		}
		if slices.ContainsFunc(s, func(secret string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(secret)) }) {
			delete(response.Header, name)
		}
	}
	body := io.Reader(response.Body)
	switch encoding := strings.ToLower(strings.Join(response.Header.Values("Content-Encoding"), ",")); {
	case encoding == "" || encoding == "identity" || response.Body == http.NoBody:
	case encoding == "gzip":
		plain, err := gzip.NewReader(body)
		if err != nil {
			return err
		}
		body, response.ContentLength = plain, -1
		response.Header.Del("Content-Encoding")
		response.Header.Del("Content-Length")
	default:
		return errors.New("the server's answer has an encoding in which a credential cannot be concealed")
	}
	// Trailers are dropped. The transport fills them in when the body ends.
	response.Trailer = nil
	response.Body = &concealing{Closer: response.Body, from: body, secrets: s, after: func() { response.Trailer = nil }}
	return nil
}

// concealing takes secrets out of a stream. It holds back only an end that could be the start of one.
type concealing struct {
	io.Closer
	from    io.Reader
	secrets secrets
	// after is called at the stream's end.
	after       func()
	ready, held string
	err         error
}

func (c *concealing) Read(p []byte) (int, error) {
	for c.ready == "" && c.err == nil {
		var n int
		n, c.err = c.from.Read(p)
		text := c.secrets.without(c.held + string(p[:n]))
		end := len(text)
		// After a failure, what is held may be the start of a secret that was cut off.
		if !errors.Is(c.err, io.EOF) {
			end -= c.secrets.begun(text)
		}
		c.ready, c.held = text[:end], text[end:]
		if c.err != nil {
			c.after()
		}
	}
	n := copy(p, c.ready)
	c.ready = c.ready[n:]
	if c.ready != "" {
		return n, nil
	}
	return n, c.err
}

// begun returns the length of the longest end of a text with which a secret starts.
func (s secrets) begun(text string) int {
	for size := min(len(text), len(s[0])-1); size > 0; size-- {
		if slices.ContainsFunc(s, func(secret string) bool { return strings.HasPrefix(secret, text[len(text)-size:]) }) {
			return size
		}
	}
	return 0
}
