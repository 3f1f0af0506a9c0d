package server_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/bridle/bridle/cmd/bridle/internal/server/servertest"
	"github.com/bridle/bridle/internal/testkit/frozen"
	ht "github.com/bridle/bridle/internal/testkit/hosttest"
)

type body struct {
	Content map[string]struct{ Schema frozen.Schema }
}

type operation struct {
	OperationID string
	Parameters  []struct {
		Name, In string
		Required bool
		Schema   frozen.Schema
	}
	RequestBody body
	Responses   map[string]body
}

func TestFrozenRoutes(t *testing.T) {
	c := onSQLite(t)(ht.Setup{}, "").Client
	spec := servertest.Decode[struct {
		Paths      map[string]map[string]operation
		Components struct{ Schemas map[string]frozen.Schema }
	}](t, c.Must(200, "GET /openapi.json", ""))
	named := spec.Components.Schemas
	lines := named["Problem"].Keys("(every error)", named, false)
	for path, methods := range spec.Paths {
		for method, op := range methods {
			route := path + " " + strings.ToUpper(method)
			var required []string
			for _, p := range op.Parameters {
				if lines = append(lines, p.Schema.Keys(fmt.Sprint(route, " ", p.In, " ", p.Name), named, true)...); p.Required {
					required = append(required, p.Name)
				}
			}
			lines = append(lines, fmt.Sprintf("%s is %s(%s)", route, op.OperationID, strings.Join(required, ", ")))
			for _, content := range op.RequestBody.Content {
				lines = append(lines, content.Schema.Keys(route+" body", named, true)...)
			}
			for status, response := range op.Responses {
				if !strings.HasPrefix(status, "2") {
					continue
				}
				lines = append(lines, route+" "+status)
				for _, content := range response.Content {
					lines = append(lines, content.Schema.Keys(route+" "+status, named, false)...)
				}
			}
		}
	}
	for _, metric := range regexp.MustCompile(`# TYPE (.*)`).FindAllStringSubmatch(c.Must(200, "GET /metrics", ""), -1) {
		lines = append(lines, "/metrics GET 200 "+metric[1])
	}
	frozen.Check(t, "routes.txt", lines)
}
