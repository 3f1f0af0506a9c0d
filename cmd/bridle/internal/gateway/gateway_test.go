package gateway

import (
	"cmp"
	"encoding/json"
	"slices"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// Whatever a guest or a server gives as a schema, a client gets one that MCP allows, or none.
func FuzzStrictSchema(f *testing.F) {
	f.Add(`{"type":["object","null"],"properties":{"a":true,"b":false,"c":null,"d":{}},"required":null}`)
	f.Add(`{"properties":null}`)
	f.Add(`null`)
	f.Fuzz(func(t *testing.T, schema string) {
		strict, err := strictSchema(json.RawMessage(schema))
		if err != nil {
			return
		}
		var root, properties map[string]json.RawMessage
		err = cmp.Or(json.Unmarshal(strict, &root), json.Unmarshal(root["properties"], &properties))
		if err != nil || string(root["type"]) != `"object"` || string(root["required"]) == "null" {
			t.Fatalf("got %s (%v)", strict, err)
		}
		for _, property := range properties {
			if slices.Contains([]string{"true", "false", "null"}, string(property)) {
				t.Errorf("%s has a bare property", strict)
			}
		}
	})
}

func TestAQuestionAboutChangesShowsThem(t *testing.T) {
	got := question(host.ApprovalRequest{
		Tool: "shell", Caller: "application", Args: json.RawMessage(`{"command":"make"}`),
		Files: []event.ChangedFile{{Path: "go.mod", Kind: event.Modified, Diff: "-old\n+\tnew\x1b[2J\n"}, {Path: "site.key", Kind: event.Created, Hidden: true}},
	})
	const want = `Keep these changes? shell has run, and made them without announcing them. If you do not, they are put back.
{"command":"make"}
modified go.mod
created site.key (not shown, since the model may not read it)
  -old
  +    new\x1b[2J`
	if got != want {
		t.Errorf("got:\n%s", got)
	}
}

func TestUnclearChangesArePutBackOnlyByChoice(t *testing.T) {
	for _, c := range []struct {
		answer string
		want   event.Outcome
	}{
		{`{"action":"accept","content":{"changes":"keep"}}`, event.AllowedOnce},
		{`{"action":"accept","content":{"changes":"put back"}}`, event.Rejected},
		{`{"action":"accept"}`, event.ApprovalCancelled},
		{`{"action":"decline"}`, event.ApprovalCancelled},
	} {
		var answer sdk.ElicitResult
		err := json.Unmarshal([]byte(c.answer), &answer)
		if got := outcome(&answer, true); err != nil || got != c.want {
			t.Errorf("%s: got %s (%v), want %s", c.answer, got, err, c.want)
		}
	}
}
