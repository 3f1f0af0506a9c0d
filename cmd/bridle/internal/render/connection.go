package render

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	"github.com/bridle/bridle/internal/rule"
	"github.com/bridle/bridle/internal/text/clip"
)

// Connection is what a command or an MCP server asks of the network.
type Connection struct {
	// Host has a port, unless that is the usual one.
	Host string
	// Request is a method and a URL, or empty for a whole connection.
	Request string
}

// ConnectionOf reads the arguments of a call that is a connection.
func ConnectionOf(args json.RawMessage) Connection { return ConnectionFor(effectOf(args)) }

func effectOf(args json.RawMessage) abi.Effect {
	e := abi.Effect{Kind: abi.HTTP}
	_ = json.Unmarshal(args, &e) // Bridle wrote them
	return e
}

// ConnectionFor reads the effect of one.
func ConnectionFor(e abi.Effect) Connection {
	c := Connection{Host: e.URL}
	if u, err := url.Parse(e.URL); err == nil && u.Host != "" {
		c.Host = strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme])
	}
	if e.Method != rule.Connect {
		c.Request = e.Method + " " + e.URL
	}
	return c
}

// ConnectionQuestion is the approval of a connection, in the words of every front end.
type ConnectionQuestion struct {
	Connection
	// Command is empty for an MCP server, which the title names.
	Command string
	// Title has no question mark, and Warning may be empty.
	Title, Warning string
	// These are the answers that allow it. The last two apply only if the request has rules.
	Once, Session, Always string
}

// AskAboutConnection words a request that has a Command.
func AskAboutConnection(r host.ApprovalRequest) ConnectionQuestion {
	q := ConnectionQuestion{Connection: ConnectionOf(r.Args), Command: r.Command}
	q.Title, q.Once = "Allow this command to connect to "+q.Host, "Allow for this command"
	q.Session = "Allow " + q.Host + " for this session"
	q.Always = "Allow " + q.Host + " for good, in every workspace"
	if r.Caller != "shell" {
		q.Title, q.Once, q.Command = "Allow "+r.Command+" to connect to "+q.Host, "Allow for this server", ""
	}
	if r.Escapes {
		q.Warning = "This address may be a service on your own machine or network."
	}
	return q
}

// traffic sums up the connections of one call, or those made outside any.
type traffic struct {
	// made and refused count them by host.
	made, refused map[string]int
	// told holds the keys of the remarks that have been made.
	told map[string]bool
}

// maxRemarks bounds what is said of one call's connections, beside their sum.
const maxRemarks = 8

// trafficOf returns the traffic to which a connection belongs, and its call if that is still open.
func (s *Story) trafficOf(connection call) (_ *traffic, parent string) {
	if _, open := s.calls[connection.Parent]; open {
		parent = connection.Parent
	}
	if s.traffic == nil {
		s.traffic = map[string]*traffic{}
	}
	if s.traffic[parent] == nil {
		s.traffic[parent] = &traffic{made: map[string]int{}, refused: map[string]int{}, told: map[string]bool{}}
	}
	return s.traffic[parent], parent
}

// remarkOnce says something of a connection, unless the same kind of thing has been said of its host.
func (s *Story) remarkOnce(connection call, kind string, tone Tone, text string) []Row {
	t, parent := s.trafficOf(connection)
	key := ConnectionOf(connection.Args).Host + " " + kind
	if t.told[key] || len(t.told) == maxRemarks && s.View != Decisions {
		return nil
	}
	t.told[key] = true
	text = clip.Chars(text, 2*longestLine)
	if parent != "" {
		return s.under(parent, one(MarkVerdict, tone, "%s", text))
	}
	s.latest = ""
	mark := MarkWarning
	if tone == Good {
		mark = MarkInfo
	}
	return one(mark, tone, "%s: %s", background(connection.Caller), text)
}

// background names what makes a connection outside any call.
func background(caller string) string {
	if caller == "shell" {
		return "a job"
	}
	return caller
}

// decidedConnection tells who refused or approved a connection, or objected to it.
func (s *Story) decidedConnection(c call, d event.GateDecision) (rows []Row) {
	to := ConnectionOf(c.Args)
	what := cmp.Or(clip.Chars(to.Request, longestLine/2), to.Host)
	for _, f := range d.Findings {
		kind := fmt.Sprint(f.By, f.Name, f.Verdict)
		switch {
		case f.Verdict == event.Deny && !f.Audit:
			rows = append(rows, s.remarkOnce(c, kind, Bad, "no connection to "+to.Host+": "+withRequest(f.String(), to))...)
		case f.Audit || f.Failed, plain(f) && s.View == Decisions && d.Runs():
			rows = append(rows, s.remarkOnce(c, kind, verdict(f).Tone, what+": "+f.String())...)
		}
	}
	// After a person's yes, the caller approves that host's further connections.
	if a := d.Approval; a != nil && (a.By != c.Caller || a.Outcome != event.AllowedOnce) {
		row := approval(*a, "approved", "")
		text := "connection to " + to.Host + " " + row.Text
		if a.Outcome != event.AllowedOnce {
			text = "no connection to " + to.Host + ": " + row.Text
		}
		rows = append(rows, s.remarkOnce(c, string(a.Outcome), row.Tone, text)...)
	}
	return rows
}

// withRequest adds the request that was refused, if it was only one.
func withRequest(reason string, to Connection) string {
	if to.Request == "" || strings.Contains(reason, to.Request) {
		return reason
	}
	return reason + ", for " + clip.Chars(to.Request, longestLine/2)
}

// closedConnection counts a connection, and tells of one that was allowed and failed.
func (s *Story) closedConnection(c call, d event.ToolResult) []Row {
	t, _ := s.trafficOf(c)
	to := ConnectionOf(c.Args).Host
	if d.IsError {
		s.noteUnmade(c)
	}
	switch {
	case d.Status == event.Refused:
		t.refused[to]++
	case d.Status != event.Ran:
	case d.IsError:
		return s.remarkOnce(c, "failed", Warn, "a connection to "+to+" failed: "+d.Content)
	default:
		t.made[to]++
	}
	return nil
}

// sumUp says once where a call has connected, and names refused hosts if some have had no remark.
func (s *Story) sumUp(id string) (rows []Row) {
	t := s.traffic[id]
	if t == nil {
		return nil
	}
	delete(s.traffic, id)
	if len(t.made) > 0 {
		rows = one(MarkVerdict, Quiet, "connected to %s", byCount(t.made))
	}
	if len(t.refused) > 0 && len(t.told) >= maxRemarks {
		rows = append(rows, one(MarkVerdict, Quiet, "refused in all: %s", byCount(t.refused))...)
	}
	return rows
}

// Pending sums up the connections that jobs and servers have made outside any call. The
// start and the end of each turn do that too, so it is for the end of a stored session.
func (s *Story) Pending() []Row {
	rows := s.sumUp("")
	for i := range rows {
		rows[i].Mark, rows[i].Text = MarkInfo, "in the background: "+rows[i].Text
		s.latest = ""
	}
	return rows
}

// byCount lists hosts, the busiest first.
func byCount(counts map[string]int) string {
	hosts := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	for i, name := range hosts {
		if counts[name] > 1 {
			hosts[i] += fmt.Sprintf(" (%s)", Count(counts[name], "time"))
		}
	}
	return some(hosts, 0)
}

// WithoutRefusals returns a result without the notes that tell the model of those refused
// and failed connections which the story has told.
func (s *Story) WithoutRefusals(content string) string {
	if len(s.unmade) == 0 {
		return content
	}
	names := slices.Collect(maps.Keys(s.unmade))
	lines := slices.DeleteFunc(strings.Split(content, "\n"), func(line string) bool {
		return strings.HasPrefix(line, "[Network: ") && slices.ContainsFunc(names, func(name string) bool { return strings.Contains(line, name) })
	})
	return strings.Join(lines, "\n")
}

func (s *Story) noteUnmade(connection call) {
	const mostKept = 1000
	if s.unmade == nil || len(s.unmade) == mostKept {
		s.unmade = map[string]bool{}
	}
	s.unmade[rule.Describe(effectOf(connection.Args))] = true
}
