package api

import (
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/bridle/bridle/internal/base/version"
)

// Problem is the body of every error: as much of RFC 9457 as is ever filled in.
type Problem struct {
	Title  string `json:"title" doc:"The name of the status"`
	Status int    `json:"status"`
	Detail string `json:"detail" doc:"What went wrong, and what to do. It is for people, and its words may change"`
}

// describedConfig has the settings that shape /openapi.json.
func describedConfig() huma.Config {
	config := huma.DefaultConfig("Bridle", version.String())
	// The pages for people would load their scripts from another site.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	config.Info.Description = "A later version may add routes, fields and values. Ignore those that you do not know."
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[huma.ErrorModel](), reflect.TypeFor[Problem]())
	return config
}

// schemaName is the Go type's name, which generated clients take over. A Page[Turn]
// is a TurnPage, and a body with no type of its own has the name of its request.
func schemaName(t reflect.Type, hint string) string {
	name := huma.DefaultSchemaNamer(t, strings.TrimSuffix(hint, "Body"))
	if item, ok := strings.CutPrefix(name, "Page"); ok {
		return item + "Page"
	}
	return name
}

// relaxResponseSchemas lets responses gain fields without breaking a client that checks
// them, and says that none of their lists is null. Requests still refuse unknown fields.
func relaxResponseSchemas(spec *huma.OpenAPI) {
	var relax func(*huma.Schema)
	relax = func(s *huma.Schema) {
		switch {
		case s == nil:
		case s.Ref != "":
			relax(spec.Components.Schemas.SchemaFromRef(s.Ref))
		default:
			s.AdditionalProperties, s.Nullable = nil, false
			relax(s.Items)
			for _, property := range s.Properties {
				relax(property)
			}
		}
	}
	for _, path := range spec.Paths {
		for _, op := range []*huma.Operation{path.Get, path.Post, path.Put, path.Delete} {
			if op == nil {
				continue
			}
			for _, response := range op.Responses {
				for _, content := range response.Content {
					relax(content.Schema)
				}
			}
		}
	}
}
