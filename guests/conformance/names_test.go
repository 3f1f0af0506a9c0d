package conformance_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/abi"
	"github.com/bridle/bridle/internal/gate/hook"
	"github.com/bridle/bridle/sandbox"
)

// These tests hold the ABI's page, the Rust SDK and the JavaScript typings to
// the names in the source of package abi.

// source is the text of some files.
type source string

func sourceOf(t *testing.T, pattern string) (text source) {
	files, _ := filepath.Glob("../../" + pattern) // the patterns are valid
	for _, file := range files {
		text += source(strings.ReplaceAll(string(read(t, file)), "\r", ""))
	}
	return text
}

// all returns the first group of each match, sorted. There must be one.
func (s source) all(t *testing.T, pattern string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile("(?ms)"+pattern).FindAllStringSubmatch(string(s), -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func (s source) within(t *testing.T, pattern string) source {
	t.Helper()
	return source(strings.Join(s.all(t, pattern), "\n"))
}

func (s source) goConstants(t *testing.T, name string) []string {
	return s.all(t, `^\t\w+ +`+name+` += "([^"]+)"`)
}

func (s source) goFields(t *testing.T, name string) []string {
	return s.within(t, `^type `+name+` struct \{(.*?)^\}`).all(t, `json:"(\w+)`)
}

// rustVariants spells an enum's variants as serde does, but for the one that
// stands for all that the crate does not know.
func (s source) rustVariants(t *testing.T, name string) (names []string) {
	for _, variant := range s.within(t, `^pub enum `+name+` \{(.*?)^\}`).all(t, `^    ((?:#\[serde\(rename = "[^"]+"\)\]\s+)?[A-Z]\w+)`) {
		if parts := strings.Split(variant, `"`); len(parts) > 1 {
			names = append(names, parts[1])
		} else if variant != "Other" {
			names = append(names, strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(variant, "_$0")))
		}
	}
	return slices.Sorted(slices.Values(names))
}

// column returns the names in the first column of a table of the page.
func (s source) column(t *testing.T, heading string) []string {
	return s.within(t, `^\| `+heading+` \|[^\n]*\n(.*?)\n\n`).within(t, `^\|([^|]*)\|`).all(t, "`([\\w.]+)")
}

func same(t *testing.T, what string, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func TestEveryNameOfTheABIIsEverywhere(t *testing.T) {
	contract, page := sourceOf(t, "abi/*.go"), sourceOf(t, "docs/reference/abi.md")
	rust, typings := sourceOf(t, "guests/sdk/rust/src/*.rs"), sourceOf(t, "guests/sdk/js/bridle.d.ts")

	events := contract.goConstants(t, "Event")
	same(t, "the host's events", hook.Events(), events)
	same(t, "the page's events", page.column(t, "event"), events)
	same(t, "Rust's events", rust.rustVariants(t, "Event"), events)
	same(t, "the typings' events", typings.within(t, `type Event =(.*?);`).all(t, `"(\w+)"`), events)

	ops := contract.goConstants(t, "Op")
	same(t, "the page's ops", page.column(t, "`op`"), ops)
	same(t, "Rust's ops", rust.rustVariants(t, "Request"), ops)
	same(t, "the typings' ops", typings.all(t, `call\(op: "([^"]+)"`), ops)

	effects := contract.goConstants(t, "EffectKind")
	same(t, "the page's effects", page.column(t, "`kind`"), effects)
	same(t, "Rust's effects", rust.rustVariants(t, "EffectKind"), effects)
	same(t, "the typings' effects", typings.within(t, `\{ kind: (.*?);`).all(t, `"(\w+)"`), effects)

	same(t, "the page's grants", page.column(t, "grant"), contract.goFields(t, "Grants"))
	same(t, "the typings' grants", typings.within(t, `interface Grants \{(.*?)\}`).all(t, `(\w+)\?:`), contract.goFields(t, "Grants"))

	for _, name := range contract.all(t, `^type (\w+) struct`) {
		// The SDKs give these a shape of their own, which the cases check.
		reshaped := slices.Contains([]string{"Init", "Manifest", "Section", "Decision", "ContextReply", "ToolCall", "Request", "Response"}, name)
		for _, field := range contract.goFields(t, name) {
			if !regexp.MustCompile("[`\" {]" + field + "(?:[`\",}]| =)").MatchString(string(page)) {
				t.Errorf("the page lacks the field %s of %s", field, name)
			}
			if !reshaped && !regexp.MustCompile(`\b`+field+`\??: `).MatchString(string(typings)) {
				t.Errorf("the typings lack the field %s of %s", field, name)
			}
		}
		if !reshaped {
			if !slices.Contains([]string{"Effect", "ToolSpec"}, name) { // a union, and part of Tool
				typings.within(t, `^  interface `+name+` (\{)`)
			}
			body := rust.within(t, `^pub struct (?i:`+name+`) \{(.*?)^\}`)
			same(t, "the fields of Rust's "+name, body.all(t, `pub (\w+):`), contract.goFields(t, name))
		}
	}
}

func TestAScriptCanHookEveryEvent(t *testing.T) {
	script := "function " + strings.Join(hook.Events(), "() {}\nfunction ") + "() {}"
	init := fmt.Appendf(nil, `{"kind":"init","abi":1,"name":"all","config":{},"script":{"name":"all.js","source":%q}}`, script)
	module, err := engine.Load(t.Context(), sandbox.Spec{Wasm: loadJavaScript(t).wasm, Init: init})
	if err != nil {
		t.Fatal(err)
	}
	defer module.Close()
	var manifest abi.Manifest
	if err := json.Unmarshal(module.InitReply(), &manifest); err != nil || fmt.Sprint(manifest.Hooks) != fmt.Sprint(hook.Events()) {
		t.Errorf("the manifest is %s, want the hooks %v", module.InitReply(), hook.Events())
	}
}
