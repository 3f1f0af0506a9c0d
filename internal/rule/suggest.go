package rule

import (
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/workspace"
)

// Suggest returns the narrowest allow rules under which the call would be
// allowed, or none if no allow rule could do that.
func (s *Set) Suggest(tool string, effects []abi.Effect) (texts []string) {
	if s.judgeTool(tool).Verdict != event.Allow {
		texts = append(texts, tool)
	}
	for _, e := range effects {
		if text := string(e.Kind) + "(" + s.narrowest(e) + ")"; s.JudgeEffect(e).Verdict != event.Allow && !slices.Contains(texts, text) {
			texts = append(texts, text)
		}
	}
	trial := *s
	trial.rules = slices.Clone(s.rules)
	for _, text := range texts {
		r, err := Parse(text, event.Allow, "")
		if err != nil {
			return nil
		}
		trial.rules = append(trial.rules, bind(r, s.Workspace, new(workspace.Resolver)))
	}
	if trial.Judge(tool, effects).Verdict != event.Allow {
		return nil
	}
	return texts
}

// narrowest returns the pattern for one effect, or "" if there is none.
func (s *Set) narrowest(e abi.Effect) string {
	switch e.Kind {
	case abi.Read, abi.Write:
		return Literal(e.Path)
	case abi.HTTP:
		u, err := url.Parse(e.URL)
		switch {
		case err != nil || strings.Contains(u.Host, "*"):
			return ""
		case !e.Process:
			return e.Method + " " + u.Host
		}
		host := u.Host
		if u.Port() == "" && isLoopback(hostName(u.Hostname())) {
			host += map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
		}
		if s.LooksInside(abi.Effect{Kind: abi.HTTP, Method: Connect, URL: e.URL, Process: true}) && e.Method != Connect {
			return e.Method + " " + host
		}
		return host
	case abi.Port:
		return e.URL[strings.LastIndexByte(e.URL, ':')+1:]
	}
	words := slices.Clone(e.Argv)
	for i, word := range words {
		switch {
		case strings.Contains(word, "*"): // a rule would take it for a wildcard
			return ""
		case strings.Contains(word, "'"):
			words[i] = `"` + word + `"`
		case word == "" || strings.ContainsAny(word, " \t\n\"|;&<>"):
			words[i] = "'" + word + "'"
		}
	}
	return strings.Join(words, " ")
}

var special = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, ", ", `\, `)

// Literal returns the pattern that covers just one path, given as an effect has it.
func Literal(name string) string {
	if !outside(name) {
		name = "./" + name
	}
	return special.Replace(name)
}
