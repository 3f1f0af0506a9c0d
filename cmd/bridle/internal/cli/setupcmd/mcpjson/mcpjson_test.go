package mcpjson

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/BurntSushi/toml"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/recipefile"
)

// Whatever the file holds, each server that is imported is one [[mcp]].
func FuzzParse(f *testing.F) {
	f.Add(`{"mcpServers":{"a b":{"command":"x","args":["--token","t","a=b","\"\n[[guest]]"],"env":{"K":"${V:-d}"}}}}`)
	f.Add(`{"mcpServers":{"w":{"url":"https://example.com/a?b","headers":{"Authorization":"Bearer x"}},"n":null}}`)
	f.Add(`{"mcpServers":`)
	f.Fuzz(func(t *testing.T, text string) {
		servers, _, _ := parse(FileName, text)
		for _, s := range servers {
			var file map[string][]struct{ Command []string }
			entry := recipefile.Server(s.Server)
			if _, err := toml.Decode(entry, &file); err != nil || len(file) != 1 || len(file["mcp"]) != 1 || !slices.Equal(file["mcp"][0].Command, s.Command) {
				t.Errorf("%+v was written as (%v):\n%s", s, err, entry)
			}
		}
	})
}

// Whatever surrounds it, no text in env, a header or a query is copied or quoted.
func FuzzSecrets(f *testing.F) {
	f.Add("", "")
	f.Add("Bearer ", "")
	f.Add("${A:-", "}")
	f.Add("${A}", "${B}")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "s3cr.t" // no variable has such a name
		value, _ := json.Marshal(before + secret + after)
		url, _ := json.Marshal("https://example.com/mcp?" + before + secret + after)
		servers, leftOut, err := parse(FileName, fmt.Sprintf(
			`{"mcpServers":{"a":{"command":"x","env":{"K":%s}},"b":{"url":%s,"headers":{"X-Key":%[1]s}}}}`, value, url))
		if said := fmt.Sprint(servers, leftOut, err); strings.Contains(said, secret) {
			t.Error(said)
		}
	})
}

func TestTooManyServers(t *testing.T) {
	var entries []string
	for i := range maxServers + 1 {
		entries = append(entries, fmt.Sprintf(`"s%d":{"command":"x"}`, i))
	}
	_, _, err := parse(FileName, `{"mcpServers":{`+strings.Join(entries, ",")+`}}`)
	if err == nil || !strings.Contains(err.Error(), "more than 200 servers") {
		t.Errorf("got %v", err)
	}
}
