package server

import (
	"net/http"
	"testing"
)

type described struct {
	Name, Description string
	Schema            struct{ Description string }
}

func (d described) isBare() bool { return d.Description+d.Schema.Description == "" }

func TestEveryFieldParameterAndHeaderIsDescribed(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	file := bodyOf[struct {
		Paths map[string]map[string]struct {
			Parameters []described
			Responses  map[string]struct{ Headers map[string]described }
		}
		Components struct {
			Schemas map[string]struct{ Properties map[string]described }
		}
	}](s.send("", "GET /openapi.json", ""), http.StatusOK)
	if len(file.Paths) == 0 || len(file.Components.Schemas) == 0 {
		t.Fatal("the file has no paths or no schemas")
	}
	check := func(what, name string, d described) {
		if d.isBare() {
			t.Errorf("%s.%s needs a doc tag", what, name)
		}
	}
	for name, schema := range file.Components.Schemas {
		for field, d := range schema.Properties {
			check(name, field, d)
		}
	}
	for path, methods := range file.Paths {
		for method, op := range methods {
			for _, d := range op.Parameters {
				check(method+" "+path, d.Name, d)
			}
			for _, response := range op.Responses {
				for header, d := range response.Headers {
					check(method+" "+path, header, d)
				}
			}
		}
	}
}
