package server_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/host/event"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
	"github.com/bridle/bridle/internal/testkit/testenv"
)

const twoTenants = "tenant.a.workspaces.app = 'a'\ntenant.b.workspaces.site = 'b'\n"

// routes returns each "METHOD /path" that the server describes.
func routes(c servertest.Client) (all []string) {
	c.Token = ""
	spec := servertest.Decode[struct {
		Paths map[string]map[string]json.RawMessage
	}](c.T, c.Must(200, "GET /openapi.json", ""))
	for path, methods := range spec.Paths {
		for method := range methods {
			all = append(all, strings.ToUpper(method)+" "+path)
		}
	}
	if len(all) < 20 {
		c.T.Fatalf("the routes are %q", all)
	}
	return all
}

func TestTheManualHasEveryRouteAndMetric(t *testing.T) {
	page, err := os.ReadFile("../../../../docs/reference/server.md")
	if err != nil {
		t.Fatal(err)
	}
	site := onSQLite(t)(ht.Setup{}, "")
	for _, metric := range regexp.MustCompile(`# TYPE (\w+)`).FindAllStringSubmatch(site.Must(200, "GET /metrics", ""), -1) {
		ht.Contains(t, string(page), "`"+metric[1]+"`")
	}
	for _, route := range routes(site.Client) {
		ht.Contains(t, string(page), "`"+strings.Replace(route, "/v1/sessions/{id}/", "…/", 1)+"`")
	}
}

func TestTheDescriptionLetsOnlyResponsesGrow(t *testing.T) {
	type schema struct {
		AdditionalProperties *bool
		Properties           map[string]struct{ Type json.RawMessage }
	}
	site := onSQLite(t)(ht.Setup{}, "")
	schemas := servertest.Decode[struct {
		Components struct{ Schemas map[string]schema }
	}](t, site.Must(200, "GET /openapi.json", "")).Components.Schemas
	for _, name := range []string{"Problem", "TurnPage", "CreateTurnRequest"} {
		if len(schemas[name].Properties) == 0 {
			t.Errorf("there is no %s", name)
		}
	}
	for name, s := range schemas {
		sent := strings.HasSuffix(name, "Request") || strings.HasPrefix(name, "Budget") || name == "Answer"
		if closed := s.AdditionalProperties != nil && !*s.AdditionalProperties; closed != sent {
			t.Errorf("%s refuses other fields: %t", name, closed)
		}
		for field, property := range s.Properties {
			if !sent && strings.Contains(string(property.Type), "null") {
				t.Errorf("%s.%s may be null", name, field)
			}
		}
	}
}

func TestEveryRouteButHealthNeedsAToken(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		site := start(ht.Setup{}, "")
		revoked := site.as("a", "dev")
		refuses(revoked, 403, "GET /metrics", "", "BRIDLE_TOKEN")
		site.check(site.store.Revoke(t.Context(), strings.Split(revoked.Token, "_")[1]))
		for _, route := range routes(site.Client) {
			if nobody := (servertest.Client{T: t, URL: site.URL}); route == "GET /health" {
				nobody.Must(200, route, "")
			} else {
				refuses(nobody, 401, route, "", "Bearer")
				refuses(revoked, 401, route, "", "revoked")
			}
		}
		ht.Contains(t, site.Must(200, "GET /metrics", ""), "# TYPE bridle_turns_running gauge\nbridle_turns_running 0\n", `bridle_http_responses_total{status="403"} 1`)
	})
}

func TestWhatIsAnothersDoesNotExist(t *testing.T) {
	onBoth(t, func(t *testing.T, start starter) {
		site := start(ht.Setup{Replies: replies{ht.Use(write("f")...), ht.Say("ok")}}, twoTenants)
		own := site.as("a", "dev")
		s := own.NewSession(`{"ask":["write"]}`)
		turn := s.Start("go")
		approval := idIn(t, s.Follow(0).Until("approval"))
		memory := idIn(t, own.Must(201, "POST /v1/memory", `{"text":"ours"}`))
		bodies := map[string]string{
			"turns": `{"prompt":"x"}`, "steer": `{"text":"x"}`, "commands": `{"command":"/help"}`, "{approval}": `{"outcome":"allowed-once"}`,
			"undo": `{}`, "rewind": `{"turn":1}`,
			"{question}": `{"answers":[]}`, "{message}": `{"score":1}`, "activate": `{"evidence":"x"}`, "supersede": `{"text":"x","evidence":"x"}`,
		}
		for _, other := range []servertest.Client{site.as("b", "dev"), site.as("a", "colleague"), site.Client} {
			for _, route := range routes(other) {
				if !strings.Contains(route, "{") {
					continue
				}
				body := bodies[filepath.Base(route)]
				if strings.HasPrefix(route, "DELETE /v1/sessions/{id}/ratings") {
					route += "?version=1"
				}
				theirs := strings.NewReplacer("{id}", s.ID, "{turn}", turn, "{approval}", approval, "{question}", approval, "{message}", "1", "{memory}", memory)
				got, none := other.Must(404, theirs.Replace(route), body), other.Must(404, regexp.MustCompile(`{\w+}`).ReplaceAllString(route, "77"), body)
				if strings.ReplaceAll(got, memory, "77") != none {
					t.Errorf("%s: another's gives %s, and none %s", route, got, none)
				}
			}
			ht.Lacks(t, other.Must(200, "GET /v1/sessions", "")+other.Must(200, "GET /v1/memory", "")+other.Must(200, "GET /v1/memory/audit", ""), s.ID, memory)
			other.Must(404, "GET /v1/sessions?after="+s.ID, "")
		}
		refuses(own, 404, "POST /v1/sessions", `{"workspace":"site"}`, "name one of: app")
		refuses(own, 404, "GET /v1/memory?workspace=default", "", "name one of: app")
		s.Must(204, s.At("POST /approvals/"+approval), `{"outcome":"rejected"}`)
		s.Wait(turn, event.Completed)

		newer := own.NewSession("{}")
		ht.Contains(t, own.Must(200, "GET /v1/sessions?limit=1", ""), `"next":"`+newer.ID)
		ht.Contains(t, own.Must(200, "GET /v1/sessions?after="+newer.ID, ""), s.ID, `"title":"go"`)
	})
}

func TestNoToolReachesAnothersWorkspaceOrSession(t *testing.T) {
	testenv.Need(t, "bwrap")
	site := onSQLite(t)(ht.Setup{
		Recipe: "[permissions]\nallow = ['read(/**)']\n[[guest]]\nsource = 'builtin:session-reference'\ngrants = { sessions = true }",
		Files:  map[string]string{"plans": "the plans of the operator"},
		Replies: replies{
			ht.Say("the answer to b"),
			ht.Use("read", `{"path":"../b/plans"}`, "grep", `{"pattern":"plans","path":".."}`, "shell", `{"command":"cat plans ../*/plans ../server.toml"}`),
			ht.Say("ok"),
		},
	}, twoTenants)
	theirs := site.as("b", "dev").NewSession("{}")
	theirs.Run("go")
	s := site.as("a", "dev").NewSession("{}")
	ht.Lacks(t, s.Journal(), filepath.Join(site.dir, "b"))
	s.Run("see @session:" + theirs.ID)
	ht.Contains(t, site.world.Sent(), "the plans of a")
	ht.Lacks(t, s.Journal(), "the plans of b", "the plans of the operator", "the answer to b", "tenant.b")
}

func TestAClientOnlyTightens(t *testing.T) {
	site := onSQLite(t)(ht.Setup{
		Files: map[string]string{".env": "hidden"},
		Replies: replies{
			ht.Use("read", `{"path":".env"}`, "write", `{"path":"f","content":"x"}`), ht.Use("glob", `{"pattern":"*"}`),
			ht.Use(write("f")...), ht.Say("ok"),
		},
	}, "")
	for body, says := range map[string]string{
		`{"preset":"danger-full-access"}`: "only tighten", `{"budget":{"steps":201}}`: "only tighten", `{"preset":"readonly"}`: "read-only",
		`{"deny":["raed"]}`: `did you mean "read"`, `{"ask":["read("]}`: "bad rule", `{"budget":{"cost_usd":1}}`: "price",
		`{"budget":{"session":{"time":"soon"}}}`: "time", `{"budget":{"time":"0s"}}`: "more than 0",
	} {
		refuses(site.Client, 422, "POST /v1/sessions", body, says)
	}
	s := site.NewSession(`{"preset":"read-only","deny":["read(.env)"],"budget":{"steps":2,"tokens":50000000,"session":{"time":"1h"}}}`)
	site.stop()
	s.Client = site.start().Client
	s.Wait(s.Start("go"), event.OutOfBudget)
	ht.Contains(t, s.Must(200, "GET /metrics", ""), `bridle_turns_total{reason="budget"} 1`, `bridle_turns_total{reason="failed"} 0`)
	if ht.Lacks(t, s.Journal(), "hidden\\n", `hidden"`); site.world.File("f") != "" || strings.Count(s.Journal(), `"status":"refused"`) != 2 {
		t.Errorf("the restriction did not hold:\n%s", s.Journal())
	}
	if site.NewSession("{}").Run("go"); site.world.File("f") != "x" {
		t.Error("the restriction holds for another session")
	}
}

func TestAClientApprovesNoEscapeUnlessTheOperatorSaysSo(t *testing.T) {
	unconfined := []string{"shell", `{"command":"echo x >escaped","unconfined":true}`}
	site := onSQLite(t)(ht.Setup{Replies: replies{
		ht.Use(append(append(unconfined, write("../outside")...), append(write("harness.toml"), write(".git/hooks/pre-commit")...)...)...), ht.Say("ok"),
		ht.Use(unconfined...), ht.Say("ok"),
	}}, "tenant.trusted = { approve_escapes = true, workspaces.shared = 'work' }")
	// The client's own ask rule must not stand in for a built-in one.
	s := site.NewSession(`{"ask":["write"]}`)
	if s.Run("go"); strings.Count(s.Journal(), `"outcome":"rejected","by":"the server"`) != 4 || site.world.File("escaped") != "" {
		t.Errorf("a call was not refused:\n%s", s.Journal())
	}
	s = site.as("trusted", "dev").NewSession("{}")
	turn := s.Start("go")
	s.Must(204, s.At("POST /approvals/"+idIn(t, s.Follow(0).Until("approval"))), `{"outcome":"allowed-once"}`)
	if s.Wait(turn, event.Completed); site.world.File("escaped") != "x\n" {
		t.Errorf("the call did not run:\n%s", s.Journal())
	}
}

func TestATenantPicksARecipe(t *testing.T) {
	site := onSQLite(t)(ht.Setup{
		Beside: map[string]string{"review.toml": "model.script = 'replies.toml'\ncontext.instructions = false", "replies.toml": "[[reply]]\ntext = 'reviewed'"},
	}, "tenant.a.recipes.review = 'recipe/review.toml'")
	c := site.as("a", "dev")
	ht.Contains(t, c.Must(200, "GET /v1/catalog", ""), `"recipes":["review"],"workspaces":["default"]`)
	ht.Contains(t, c.NewSession(`{"recipe":"review"}`).Run("go").Text, "reviewed")
	// The server's own recipe may permit more.
	ht.Contains(t, c.NewSession(`{}`).Run("go").Text, "reviewed")
	refuses(c, 404, "POST /v1/sessions", `{"recipe":"default"}`, "name one of: review")
	refuses(site.as("b", "dev"), 404, "POST /v1/sessions", `{"recipe":"review"}`, "name one of: default")
}
