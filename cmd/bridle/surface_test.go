//go:build unix

package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/constant"
	"go/types"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aymanbagabas/go-udiff"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/tools/go/packages"

	"github.com/bridle/bridle/cmd/bridle/internal/cli/exit"
	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

const surfaceFile = "../../test/compat/surface.txt"

var rewriteSurface = flag.Bool("rewrite-surface", false, "write "+surfaceFile+" anew")

// The listing has a line for each name that users can rely on. A line that
// changes or goes is a break, which a reviewer then sees.
func TestSurfaceIsListed(t *testing.T) {
	u, src := newUser(t), loadSource(t)
	parts := []string{"Bridle's public surface. \"make api\" rewrites this file; see docs/reference/compatibility.md.\n"}
	for _, section := range []struct {
		title string
		lines []string
	}{
		{"Go API", goAPI(t)},
		{"Commands and flags", commandsAndFlags()},
		{"What commands print with --json", src.printed()},
		{"Keys of a recipe or a policy", keysOf("", src.lookup("recipe.document"), "toml")},
		{"Keys of a model's script", keysOf("", src.lookup("script.scriptFile"), "toml")},
		{"Keys of a policy's cases", keysOf("", src.lookup("cases.document"), "toml")},
		{"Keys of the server's --config", keysOf("", src.lookup("catalog.Config"), "toml")},
		{"Routes", routes(t, u)},
		{"Events", src.events()},
		{"Built-in tools", builtInTools(t, u)},
	} {
		slices.Sort(section.lines)
		parts = append(parts, "# "+section.title+"\n"+strings.Join(slices.Compact(section.lines), "\n")+"\n")
	}
	listing := strings.Join(parts, "\n")
	if *rewriteSurface && !t.Failed() {
		if err := os.WriteFile(surfaceFile, []byte(listing), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	listed, err := os.ReadFile(surfaceFile)
	if err != nil {
		t.Fatal(err)
	}
	if diff := udiff.Unified("test/compat/surface.txt", "the code", strings.ReplaceAll(string(listed), "\r\n", "\n"), listing); diff != "" {
		t.Errorf("the public surface has changed, and a line with - may break users. If that is intended, run \"make api\".\n%s", diff)
	}
}

// source holds the module's packages by the last part of their paths.
type source struct {
	t        *testing.T
	packages map[string][]*packages.Package
}

func loadSource(t *testing.T) source {
	src := source{t, map[string][]*packages.Package{}}
	for _, p := range loadPackages(t, packages.NeedTypes|packages.NeedSyntax|packages.NeedTypesInfo, module+"/cmd/bridle/...", module+"/host/...", module+"/internal/...") {
		name := path.Base(p.PkgPath)
		src.packages[name] = append(src.packages[name], p)
	}
	return src
}

// lookup finds a type, given as package.Name.
func (src source) lookup(name string) types.Type {
	pkg, typeName, _ := strings.Cut(name, ".")
	for _, p := range src.packages[pkg] {
		if found := p.Types.Scope().Lookup(typeName); found != nil {
			return found.Type()
		}
	}
	src.t.Fatalf("there is no type %s; if it has been renamed, rename it in this test too", name)
	return nil
}

// printedTypes says what each command prints with --json.
var printedTypes = map[string]string{
	"bundle verify":     "bundlecmd.verifiedBundle",
	"check":             "setupcmd.checkReport",
	"check --as":        "setupcmd.gapsReport",
	"context":           "sessioncmd.window",
	"diff":              "event.ChangedFile",
	"redo":              "event.TurnRedo",
	"rewind":            "host.Prompt",
	"rewind TURN":       "event.TurnUndo",
	"undo":              "event.TurnUndo",
	"doctor":            "setupcmd.doctorReport",
	"guest inspect":     "guestcmd.inspection",
	"knowledge inspect": "knowledgecmd.packageReport",
	"knowledge pack":    "knowledgecmd.packageReport",
	"knowledge search":  "knowledge.Passage",
	"log":               "event.Event",
	"memory add":        "memory.Record",
	"memory audit":      "memory.Entry",
	"memory list":       "memory.Record",
	"memory supersede":  "memory.Record",
	"policy backtest":   "backtest.Result",
	"policy explain":    "policycmd.explanation",
	"policy report":     "report.Report",
	"policy test":       "cases.Report",
	"replay":            "sessioncmd.request",
	"replay --verify":   "sessioncmd.verifiedSession",
	"run":               "event.Event",
	"sessions":          "journal.Session",
	"token list":        "store.Token",
	"tools":             "host.ToolInfo",
}

func (src source) printed() (lines []string) {
	eachCommand(func(cmd *cobra.Command) {
		name := strings.TrimPrefix(cmd.CommandPath(), "bridle ")
		if cmd.Flag("json") != nil && printedTypes[name] == "" {
			src.t.Errorf("printedTypes does not say what %q prints with --json", name)
		}
	})
	for name, printed := range printedTypes {
		lines = append(lines, keysOf(name+":", src.lookup(printed), "json")...)
	}
	return lines
}

// events lists each type whose method Type returns a constant.
func (src source) events() []string {
	lines := keysOf("(every event)", src.lookup("event.envelope"), "json")
	p := src.packages["event"][0]
	for _, file := range p.Syntax {
		for _, decl := range file.Decls {
			method, ok := decl.(*ast.FuncDecl)
			if !ok || method.Recv == nil || method.Name.Name != "Type" {
				continue
			}
			result := p.TypesInfo.Types[method.Body.List[0].(*ast.ReturnStmt).Results[0]]
			if result.Value != nil {
				name := constant.StringVal(result.Value)
				lines = append(append(lines, name), keysOf(name, p.TypesInfo.TypeOf(method.Recv.List[0].Type), "json")...)
			}
		}
	}
	return lines
}

func commandsAndFlags() (lines []string) {
	for meaning, status := range map[string]exit.Status{
		"done": exit.Done, "failed": exit.Failed, "wrong usage": exit.Usage, "blocked": exit.Blocked,
		"out of budget": exit.OutOfBudget, "unfinished": exit.Unfinished, "cancelled": exit.Cancelled,
	} {
		lines = append(lines, fmt.Sprintf("(exit status) %d %s", status, meaning))
	}
	eachCommand(func(cmd *cobra.Command) {
		path := cmd.CommandPath()
		lines = append(lines, path)
		for _, alias := range cmd.Aliases {
			lines = append(lines, path+" is also "+alias)
		}
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
			flag := path + " --" + f.Name
			if f.NoOptDefVal == "" {
				flag += " VALUE"
			}
			if _, repeats := f.Value.(pflag.SliceValue); repeats {
				flag += "…"
			}
			if cmd.PersistentFlags().Lookup(f.Name) != nil {
				flag += " (subcommands too)"
			}
			lines = append(lines, flag)
			if f.Shorthand != "" {
				lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, f.Shorthand, f.Name))
			}
		})
	})
	return lines
}

type apiBody struct {
	Content map[string]struct{ Schema jsonSchema }
}

type apiOperation struct {
	OperationID string
	Parameters  []struct {
		Name, In string
		Required bool
		Schema   jsonSchema
	}
	RequestBody apiBody
	Responses   map[string]apiBody
}

func routes(t *testing.T, u user) []string {
	u.script("[[reply]]\ntext = 'Done.'")
	_, c := startServer(t, u.dir, u.env)
	spec := servertest.Decode[struct {
		Paths      map[string]map[string]apiOperation
		Components struct{ Schemas map[string]jsonSchema }
	}](t, c.Must(200, "GET /openapi.json", ""))
	named := spec.Components.Schemas
	lines := named["Problem"].keys("(every error)", named, false)
	for path, methods := range spec.Paths {
		for method, op := range methods {
			route := path + " " + strings.ToUpper(method)
			var required []string
			for _, p := range op.Parameters {
				lines = append(lines, p.Schema.keys(fmt.Sprint(route, " ", p.In, " ", p.Name), named, true)...)
				if p.Required {
					required = append(required, p.Name)
				}
			}
			lines = append(lines, fmt.Sprintf("%s is %s(%s)", route, op.OperationID, strings.Join(required, ", ")))
			for _, content := range op.RequestBody.Content {
				lines = append(lines, content.Schema.keys(route+" body", named, true)...)
			}
			for status, response := range op.Responses {
				if !strings.HasPrefix(status, "2") {
					continue
				}
				lines = append(lines, route+" "+status)
				for _, content := range response.Content {
					lines = append(lines, content.Schema.keys(route+" "+status, named, false)...)
				}
			}
		}
	}
	for _, metric := range regexp.MustCompile(`# TYPE (.*)`).FindAllStringSubmatch(c.Must(200, "GET /metrics", ""), -1) {
		lines = append(lines, "/metrics GET 200 "+metric[1])
	}
	return lines
}

// Rules name the built-in tools, and hooks read their arguments.
func builtInTools(t *testing.T, u user) (lines []string) {
	check := u.check
	handbook, err := os.ReadFile("../../internal/context/knowledge/testdata/v1.bridle")
	check(err)
	w := ht.New(t, ht.Setup{
		Recipe: `
			[memory]
			scope = "all"
			[retrieval]
			enabled = true
			[[knowledge]]
			source = "handbook.bridle"
			[[agent]]
			name = "helper"
			description = "Helps."
			recipe = "helper.toml"
			[[guest]]
			source = "builtin:todo"
			grants = { state = true }
			[[guest]]
			source = "builtin:fetch"
			grants = { http = ["example.com"] }`,
		Beside: map[string]string{"handbook.bridle": string(handbook), "helper.toml": ""},
		Files:  map[string]string{".agents/skills/tidy/SKILL.md": "---\nname: tidy\ndescription: Tidies.\n---\nTidy up."},
	})
	s := w.Session(host.SessionOptions{})
	check(s.SetGoal(t.Context(), "finish"))
	for _, planning := range []bool{false, true} {
		check(s.SetPlanning(t.Context(), planning))
		tools, err := s.Tools(t.Context())
		check(err)
		for _, tool := range tools {
			if tool.Finding.Verdict != event.Deny {
				var schema jsonSchema
				check(json.Unmarshal(tool.InputSchema, &schema))
				lines = append(lines, schema.keys(tool.Name, nil, true)...)
			}
		}
	}
	return lines
}
