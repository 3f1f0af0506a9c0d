package proxy

import (
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// secrets are texts that must not reach a command, the longest first. Each is replaced by
// as many stars, so that the lengths which a protocol has announced stay true.
type secrets []string

// shortestPiece is the length below which a part of a secret could be in an answer by chance.
const shortestPiece = 8

// newSecrets returns the forms of some secrets, and what stands for them inside longer encoded texts.
func newSecrets(texts []string) (s secrets) {
	for _, text := range texts {
		s = append(s, Forms(text)...)
		pieces := []string{hex.EncodeToString([]byte(text)), fmt.Sprintf("%X", text)}
		for before := range 3 {
			for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
				// The characters at either end also depend on the bytes beside the secret.
				encoded := encoding.EncodeToString(append(make([]byte, before), text...))
				whole := encoded[:(before+len(text))*8/6]
				pieces = append(pieces, whole[min(len(whole), (before*8+5)/6):])
			}
		}
		s = append(s, slices.DeleteFunc(pieces, func(piece string) bool { return len(piece) < shortestPiece })...)
	}
	slices.SortFunc(s, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	return slices.Compact(s)
}

func (s secrets) without(text string) string {
	for _, secret := range s {
		if strings.Contains(text, secret) {
			text = strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret)))
		}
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
	for c.ready == "" && c.err == nil && len(p) > 0 {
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
