package server_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/catalog"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

func TestATenantSeesNothingAroundItsWorkspace(t *testing.T) {
	testenv.Need(t, "bwrap")
	// The sandbox hides the usual temporary folder as it is.
	if err := os.MkdirAll(cacheDir, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", cacheDir)
	for name, config := range map[string]string{
		"a home":                          "",
		"a home in the server's own":      "homes = 'work/homes'",
		"a workspace in the server's own": "tenant.one.workspaces.x = 'work/named/one'\ntenant.rival.workspaces.x = 'work/named/rival'",
	} {
		t.Run(name, func(t *testing.T) {
			look := ht.Use("read", `{"path":"../rival/plans"}`, "grep", `{"pattern":"plans","path":"../../.."}`,
				"write", `{"path":"../rival/plans","content":"spoilt"}`, "write", `{"path":"own","content":"its own text"}`,
				"shell", `{"command":"up=$(dirname $PWD); for d in $up/* $up/../* $up/.. $up/../..; do echo $d; cat $d $d/plans; done; cat own >copy; touch $(dirname $PWD)/planted"}`)
			site := onSQLite(t)(ht.Setup{
				Recipe: "[permissions]\nallow = ['read(/**)', 'write(..)']",
				Files:  map[string]string{"plans": "the plans of the operator", "named/one/f": "", "named/rival/f": ""},
				Replies: replies{
					ht.Use("write", `{"path":"plans","content":"the plans of another"}`), ht.Say("ok"),
					look, ht.Use("shell", `{"command":"ls -R $(dirname $PWD) | tr a-z A-Z; tr a-z A-Z <copy"}`), ht.Say("ok"),
					ht.Use("read", `{"path":"plans"}`, "shell", `{"command":"ls $(dirname $PWD)"}`), ht.Say("ok"),
				},
			}, config)
			theirs, s := site.as("rival", "dev").NewSession("{}"), site.as("one", "dev").NewSession("{}")
			theirs.Run("go")
			s.Run("go")
			ht.Contains(t, s.Journal(), "ITS OWN TEXT")
			ht.Lacks(t, s.Journal(), "the plans of another", "the plans of the operator", "RIVAL")
			theirs.Run("again")
			if text := theirs.Journal(); strings.Count(text, "the plans of another") < 2 || strings.Contains(text, "spoilt") || strings.Contains(text, "planted") {
				t.Errorf("the other's workspace has changed:\n%s", text)
			}
		})
	}
}

func TestATenantWithNoWorkspaceIsOfferedAnEmptyList(t *testing.T) {
	site := prepare(t, ht.Setup{}, "")
	site.homes = ""
	ht.Contains(t, site.start().as("a", "dev").Must(200, "GET /v1/catalog", ""), `"workspaces":[]`)
}

func TestNoHomeIsAnothersFolder(t *testing.T) {
	site := prepare(t, ht.Setup{}, "")
	open := func(config catalog.Config) (*catalog.Catalog, string) {
		c, err := catalog.Open(t.Context(), config, site.world.Options)
		if err != nil {
			return nil, err.Error()
		}
		t.Cleanup(func() { site.check(c.Close()) })
		return c, ""
	}
	refusal := func(c *catalog.Catalog, tenant string) string {
		_, err := c.Choose(tenant, "dev", "", "")
		if err == nil {
			t.Fatalf("%s has a workspace", tenant)
		}
		return err.Error()
	}
	_, why := open(catalog.Config{Homes: site.dir})
	ht.Contains(t, why, "could become a tenant's home")
	c, _ := open(catalog.Config{})
	ht.Contains(t, refusal(c, "a"), "there is no workspace for a", "homes")

	c, _ = open(catalog.Config{Homes: filepath.Join(site.dir, "homes")})
	if upper, lower := c.Offer("Acme").Workspaces["default"], c.Offer("acme").Workspaces["default"]; strings.EqualFold(upper, lower) {
		t.Errorf("%s and %s may be one folder", upper, lower)
	}
	site.check(os.Symlink(site.world.Workspace, filepath.Join(c.Homes, "linked")))
	ht.Contains(t, refusal(c, "linked"), "is a link")
}
