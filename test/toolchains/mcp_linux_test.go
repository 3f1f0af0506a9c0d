//go:build toolchains

package toolchains_test

import (
	"context"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bridle/bridle/host"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

// publishServer publishes an installed MCP server under the name of its program, in one archive with all that it loads.
func (d *developer) publishServer(program, version string) {
	modules := os.DirFS(filepath.Dir(filepath.Dir(testenv.Need(d.t, program))))
	files, bundled := map[string]string{}, map[string]string{}
	var add func(name string)
	add = func(name string) {
		if _, err := fs.Stat(modules, name); err != nil || bundled[name] != "" { // one that is not at the top came with its dependent
			return
		}
		bundled[name] = "*"
		noError(d.t, fs.WalkDir(modules, name, func(path string, entry fs.DirEntry, err error) error {
			loaded := slices.Contains([]string{".js", ".cjs", ".mjs", ".json"}, filepath.Ext(path)) || strings.HasSuffix(path, "instructions.md")
			if err != nil || !entry.Type().IsRegular() || !loaded {
				return err
			}
			content, err := fs.ReadFile(modules, path)
			files["package/node_modules/"+path] = string(content)
			var manifest struct{ Dependencies map[string]string }
			if entry.Name() == "package.json" && json.Unmarshal(content, &manifest) == nil {
				for dependency := range manifest.Dependencies {
					add(dependency)
				}
			}
			return err
		}))
	}
	server := "@modelcontextprotocol/" + strings.TrimPrefix(program, "mcp-")
	add(server)
	dependencies, err := json.Marshal(bundled)
	noError(d.t, err)
	names, err := json.Marshal(slices.Sorted(maps.Keys(bundled)))
	noError(d.t, err)
	manifest := fmt.Sprintf(`{"name":%q,"bin":{%[1]q:"start.mjs"},"version":%q,"dependencies":%s,"bundleDependencies":%s`, program, version, dependencies, names)
	files["package/package.json"] = manifest + "}"
	files["package/start.mjs"] = "#!/usr/bin/env node\nimport '" + server + "/dist/index.js'\n"
	tarball, path := tarballOf(d.t, files), "/"+program+"/-/"+program+"-"+version+".tgz"
	sum := sha512.Sum512([]byte(tarball))
	d.serve(path, tarball)
	d.serve("/"+program, fmt.Sprintf(`{"name":%q,"dist-tags":{"latest":%q},"versions":{%[2]q:%s,"dist":{"tarball":%q,"integrity":"sha512-%s"}}}}`,
		program, version, manifest, registryURL+path, base64.StdEncoding.EncodeToString(sum[:])))
}

func (d *developer) declaresServer(command string) {
	recipe, err := os.ReadFile(d.Options.Recipe)
	noError(d.t, err)
	noError(d.t, os.WriteFile(d.Options.Recipe, fmt.Appendf(recipe, "[permissions]\nallow = ['mcp__*']\n[[mcp]]\nname = 's'\nstart_timeout = '2m'\ncommand = %s\n", command), 0o644))
}

func (d *developer) callsServer(tool, args string) string {
	d.t.Helper()
	result, err := d.session.CallTool(d.t.Context(), host.Call{Tool: "mcp__s__" + tool, Args: []byte(args)})
	noError(d.t, err)
	if result.IsError {
		d.t.Fatalf("%s\n%v", result.Content, ht.All[event.Notice](d.World, d.session))
	}
	return result.Content
}

func TestNpxStartsAServerFromTheUsersCache(t *testing.T) {
	d := newNodeDeveloper(t, "npx")
	d.publishServer("mcp-server-filesystem", "1.0.0")
	d.runs("earlier", "npx -y mcp-server-filesystem . < /dev/null")
	ht.WriteFiles(t, d.Workspace, map[string]string{".env": "PORT=80\nTOKEN=a-real-secret\n"})
	d.declaresServer(`['npx', '-y', 'mcp-server-filesystem', '.']`)
	d.starts()
	read := d.callsServer("read_text_file", `{"path":".env"}`)
	ht.Contains(t, read, "PORT=80")
	ht.Lacks(t, read, "a-real-secret")
	if requested := d.takeRequests(); requested != "" {
		t.Errorf("the registry was asked for %s", requested)
	}
}

func TestNpxFetchesAServerOnceItIsAllowed(t *testing.T) {
	d := newNodeDeveloper(t, "npx")
	// The user's cache has a list of versions that is out of date.
	d.publishToNpm("mcp-server-everything", "0.9.0", map[string]string{"package/package.json": `{"name":"mcp-server-everything","version":"0.9.0"}`})
	d.runs("earlier", "npm view mcp-server-everything && npm cache add mcp-server-everything")
	d.publishServer("mcp-server-everything", "1.0.0")
	d.declaresServer(`['npx', '-y', 'mcp-server-everything@1.0.0', 'stdio']`)
	d.starts()
	_, err := d.session.Tools(t.Context())
	noError(t, err)
	ht.Contains(t, d.Journal(d.session), "did not start", "http("+registryHost)
	if requested := d.takeRequests(); requested != "" {
		t.Errorf("with no rule, the registry was asked for %s", requested)
	}

	d.session = d.Session(host.SessionOptions{Approvers: []host.Approver{func(_ context.Context, r host.ApprovalRequest) (event.Approval, error) {
		ht.Contains(t, r.Caller+" "+string(r.Args), "mcp:s", registryHost)
		return event.Approval{Outcome: event.AllowedOnce}, nil
	}}})
	ht.Contains(t, d.callsServer("echo", `{"message":"confined"}`), "Echo: confined")
	ht.Contains(t, d.takeRequests(), "mcp-server-everything-1.0.0.tgz")
	ht.Lacks(t, d.callsServer("get-env", "{}"), registryToken)
}
