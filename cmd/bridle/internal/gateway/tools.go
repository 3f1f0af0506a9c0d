package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
)

// ownSource is the source of Bridle's own tools, which a client is not offered.
const ownSource = "built in"

// follow refreshes the tools when a server changes them, at a pace that no
// server can force.
func (g *gateway) follow(ctx context.Context, changed <-chan struct{}) {
	const pause = 250 * time.Millisecond
	for ctx.Err() == nil {
		select {
		case <-changed:
			_ = g.refresh(ctx) // the client's next request meets the same failure
		case <-ctx.Done():
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (g *gateway) has(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, ok := g.tools[name]
	return ok
}

// refresh makes the server's list that of the session. The server tells the
// client if that changes anything.
func (g *gateway) refresh(ctx context.Context) error {
	g.listing.Lock()
	defer g.listing.Unlock()
	listed, err := g.session.Tools(ctx)
	if err != nil {
		return err
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	before := g.tools
	g.tools = map[string]host.ToolInfo{}
	for _, tool := range listed {
		if tool.Source == ownSource {
			continue
		}
		g.tools[tool.Name] = tool
		if reflect.DeepEqual(tool, before[tool.Name]) {
			continue
		}
		if tool.Finding.Verdict == event.Deny {
			g.server.RemoveTools(tool.Name)
		} else if err := g.offer(tool); err != nil {
			g.server.RemoveTools(tool.Name)
			g.log.Warn(fmt.Sprintf("%s: the tool %s is not offered: %v", tool.Source, tool.Name, err))
		}
	}
	for name := range before {
		if _, kept := g.tools[name]; !kept {
			g.server.RemoveTools(name)
		}
	}
	return nil
}

func (g *gateway) offer(tool host.ToolInfo) (err error) {
	schema, err := strictSchema(tool.InputSchema)
	if err != nil {
		return err
	}
	// The SDK panics on a schema that it dislikes, before it changes anything.
	defer func() {
		if dislike := recover(); dislike != nil {
			err = fmt.Errorf("%v", dislike)
		}
	}()
	g.server.AddTool(&sdk.Tool{Name: tool.Name, Description: tool.Description, InputSchema: schema}, g.call)
	return nil
}

// strictSchema spells a schema as MCP wants it: the type is "object" alone, and
// no property is a bare boolean. Clients refuse a whole list for one that is not.
func strictSchema(schema json.RawMessage) (json.RawMessage, error) {
	var root, properties map[string]json.RawMessage
	if err := json.Unmarshal(schema, &root); err != nil {
		return nil, err
	}
	err := json.Unmarshal(root["properties"], &properties)
	if err != nil {
		return nil, err
	}
	respelt := false
	for name, property := range properties {
		if long, ok := map[string]string{"true": "{}", "null": "{}", "false": `{"not":{}}`}[string(property)]; ok {
			properties[name], respelt = json.RawMessage(long), true
		}
	}
	if respelt { // else they keep their order
		root["properties"], err = json.Marshal(properties)
		if err != nil {
			return nil, err
		}
	}
	if string(root["required"]) == "null" {
		delete(root, "required")
	}
	root["type"] = json.RawMessage(`"object"`)
	return json.Marshal(root)
}
