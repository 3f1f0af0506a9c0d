package guest

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/base/safecall"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/internal/guest/builtin"
	"github.com/bridle/bridle/internal/recipe"
	"github.com/bridle/bridle/internal/text/suggest"
	"github.com/bridle/bridle/internal/text/textfile"
	"github.com/bridle/bridle/sandbox"
)

// Loader loads guests. They live until its engine is closed.
type Loader struct {
	Engine *sandbox.Engine
	// Components are the application's guests, by the NAME of host:NAME.
	Components map[string]Handlers
	// Log, if set, gets the lines that a guest logs during init.
	Log func(line string)
}

// Load makes a recipe's guest ready to call.
func (l Loader) Load(ctx context.Context, spec recipe.Guest) (g *Guest, err error) {
	var code code
	if spec.Component != "" {
		code, err = l.component(spec)
	} else {
		code, err = l.wasm(ctx, spec)
	}
	if err == nil {
		g, err = newGuest(spec, code)
	}
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil && err.Error() == fmt.Sprintf("guest %q: %v", spec.Name, cause) {
			err = cause // the guest is named below
		}
		const longest = 2048 // the words may be the guest's own
		if len(err.Error()) > longest {
			err = fmt.Errorf("%.*s…", longest, err)
		}
		return nil, fmt.Errorf("%s: guest %q does not load: %w", spec.Origin, spec.Name, err)
	}
	return g, nil
}

func (l Loader) component(spec recipe.Guest) (code, error) {
	h, ok := l.Components[spec.Component]
	if !ok {
		return code{}, fmt.Errorf("this program has no component %q%s; a host: source is a Go value of an application that embeds Bridle",
			spec.Component, suggest.Hint(spec.Component, slices.Sorted(maps.Keys(l.Components))))
	}
	return code{manifest: h.Manifest, hook: contained(h.Hook), context: contained(h.Context), tool: contained(h.Tool), readOnly: h.ReadOnly}, nil
}

// contained holds a Go handler to cancellation, and to the recipe's time limit
// if that sets one.
func contained[In, Out any](handle func(context.Context, In) (Out, error)) handler[In, Out] {
	return func(ctx context.Context, v *visit, in In) (Out, error) {
		return safecall.Guest(ctx, v.guest.Name, v.guest.Limits.Time, func(ctx context.Context) (Out, error) { return handle(ctx, in) })
	}
}

// initMessage is abi.Init with what only the JavaScript engine reads.
type initMessage struct {
	abi.Init
	Script *script `json:"script,omitempty"`
}

// wasm loads a guest that runs in the sandbox, as a script does too.
func (l Loader) wasm(ctx context.Context, g recipe.Guest) (c code, err error) {
	init := initMessage{Init: abi.Init{ABI: abi.Version, Name: g.Name, Builtin: g.Builtin, Config: g.Config}}
	spec := sandbox.Spec{Name: g.Name, Limits: sandbox.Limits(g.Limits), Config: flatten(g.Config)}
	switch {
	case g.Builtin != "":
		spec.Wasm, spec.Embedded = builtin.Module(), true
	case g.JS && textfile.Garbled(g.Code.Data):
		// A garbled pattern in a hook would match nothing.
		return c, fmt.Errorf("%s is %s", g.Code.Name, textfile.Garbling)
	case g.JS:
		init.Script = &script{g.Code.Name, textfile.Decode(g.Code.Data)}
		spec.Wasm, spec.Embedded = builtin.JavaScript(), true
	default:
		spec.Wasm = g.Code.Data
		// The recipe's loader has hashed the code already.
		if digest, _ := hex.DecodeString(g.SHA256); len(digest) == len(spec.Digest) {
			copy(spec.Digest[:], digest)
		}
	}
	for _, tool := range g.Tools {
		spec.Tools = append(spec.Tools, sandbox.Tool(tool))
	}
	spec.Init, err = encode("init", init)
	if err != nil {
		return c, err
	}
	var loaded *sandbox.Guest
	v := &visit{guest: &Guest{Guest: g}, log: log{show: l.Log}}
	manifest, err := v.run(ctx, func(ctx context.Context, host sandbox.Host) (_ []byte, err error) {
		spec.Host = host
		loaded, err = l.Engine.Load(ctx, spec)
		if err != nil {
			return nil, err
		}
		return loaded.InitReply(), nil
	})
	if err != nil {
		return c, err
	}
	c = code{
		hook:    exchange[abi.Hook](loaded, "hook", decodeDecision),
		context: exchange[abi.ContextRequest](loaded, "context", decodeItems),
		tool:    exchange[abi.ToolCall](loaded, "tool", decodeResult),
		wasm:    loaded,
	}
	c.manifest, err = decodeManifest(manifest)
	switch {
	case !g.JS:
		return c, err
	case err != nil:
		return c, init.Script.explain(err)
	}
	return c, init.Script.checkHooks(c.manifest.Hooks)
}

// flatten gives a config as Extism takes it: strings as they are, and other
// values as JSON.
func flatten(config json.RawMessage) map[string]string {
	var values map[string]json.RawMessage
	_ = json.Unmarshal(config, &values) // a recipe's config is always an object
	flat := make(map[string]string, len(values))
	for key, value := range values {
		text := string(value)
		_ = json.Unmarshal(value, &text) // leaves all but a string as it is
		flat[key] = text
	}
	return flat
}

// script is a JavaScript guest, as the engine's init message carries it.
type script struct {
	Name   string `json:"name"`
	Source string `json:"source"`
}

// explain adds advice to the failure of a script that was written as a module.
func (s *script) explain(err error) error {
	if regexp.MustCompile(`(?m)^(import|export)\b|\brequire\(|\bmodule\.exports\b`).MatchString(s.Source) {
		return fmt.Errorf("%w; a guest is one plain script, with no import, export or require", err)
	}
	return err
}

// checkHooks refuses a function that is named after an event in another style,
// such as preToolUse. It would never be called, and so would guard nothing.
func (s *script) checkHooks(hooks []abi.Event) error {
	function := regexp.MustCompile(`(?m)^(?:(?:async )?function (\w+)|(?:const|let|var) (\w+) *= *(?:async\b|function\b|(?:\w+|\([^()]*\)) *=>))`)
	for _, at := range function.FindAllStringSubmatchIndex(s.Source, -1) {
		name := string(function.ExpandString(nil, "$1$2", s.Source, at))
		for _, event := range hook.Events() {
			alike := strings.EqualFold(strings.ReplaceAll(name, "_", ""), strings.ReplaceAll(event, "_", ""))
			if alike && name != event && !slices.Contains(hooks, abi.Event(event)) {
				return fmt.Errorf("%s:%d: %s would never be called; name it %s to make it a hook, or else less like one",
					s.Name, 1+strings.Count(s.Source[:at[0]], "\n"), name, event)
			}
		}
	}
	return nil
}
