package proxy

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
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
func (p *Proxy) authorize(request *http.Request, to target, effect abi.Effect) (secrets, error) {
	var found []string
	for _, c := range p.Credentials {
		// An answer may hold the token even if this request did not, as a log of earlier ones does.
		if !rule.Covers(c.Host, to.connection()) {
			continue
		}
		found = append(found, c.secrets()...)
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
					found = append(found, login)
				}
			}
		}
	}
	if found != nil {
		// The answer must come whole and plain, or the token could not be found in it.
		for _, name := range []string{"Range", "If-Range", "Upgrade", "Connection"} {
			request.Header.Del(name)
		}
		request.Header.Set("Accept-Encoding", "identity")
	}
	return newSecrets(found), nil
}

// secrets returns the token, and the part of a login that is not just a name or a filler.
func (c Credential) secrets() []string {
	user, password, _ := strings.Cut(c.Token, ":")
	found := []string{c.Token}
	const longestFiller, longestName = 3, 19
	if c.Login && len(password) > longestFiller {
		found = append(found, password)
	}
	if c.Login && user != "" && (len(password) <= longestFiller || len(user) > longestName) {
		found = append(found, user)
	}
	return found
}

// substitute returns a header's value with the token for the stand-in, also inside a basic login.
// A name or a password there is replaced whole, so it may hold several stand-ins.
func (c Credential) substitute(value string) string {
	scheme, rest, _ := strings.Cut(value, " ")
	if !strings.EqualFold(scheme, "basic") {
		return strings.ReplaceAll(value, c.StandIn, c.Token)
	}
	decoded, _ := base64.StdEncoding.DecodeString(rest) // then it holds no stand-in
	user, password, _ := strings.Cut(string(decoded), ":")
	switch {
	case rest == c.StandIn, c.Login && strings.Contains(string(decoded), c.StandIn):
		return "Basic " + encode(c.Token)
	case strings.Contains(password, c.StandIn):
		return "Basic " + encode(user+":"+c.Token)
	case strings.Contains(user, c.StandIn):
		return "Basic " + encode(c.Token+":"+password)
	}
	return value
}
