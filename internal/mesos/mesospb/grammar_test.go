package mesospb_test

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

// A verdict is what Mesos's own parser made of an input. The parsers are held
// to these here, where their results can be compared in Mesos's own types.
type verdict[T any] struct {
	Input           string
	Parsed          []T
	Rejected, Valid bool
}

func verdicts[T any](t *testing.T, name string) []verdict[T] {
	t.Helper()
	f, err := os.Open(filepath.Join("..", "..", "..", "..", "shared", "mesos", "grammar", name))
	if errors.Is(err, fs.ErrNotExist) {
		t.Skip("no recorded verdicts beside the repository")
	} else if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	var all []verdict[T]
	for d := json.NewDecoder(f); d.More(); {
		var v verdict[T]
		if err := d.Decode(&v); err != nil {
			t.Fatal(err)
		}
		all = append(all, v)
	}
	if len(all) == 0 {
		t.Fatalf("%s is empty", name)
	}
	t.Logf("%d verdicts", len(all))
	return all
}

func (v verdict[T]) check(t *testing.T, got []T, err error) {
	t.Helper()
	if (err != nil) != v.Rejected {
		t.Errorf("%q: got error %v, and Mesos rejected=%t", v.Input, err, v.Rejected)
	} else if diff := cmp.Diff(v.Parsed, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%q (-Mesos +ours):\n%s", v.Input, diff)
	}
}

func TestAttributesParseAsInMesos(t *testing.T) {
	for _, v := range verdicts[mesos.Attribute](t, "attributes.jsonl") {
		l, err := attributes.Parse(v.Input)
		v.check(t, mesospb.FromAttributes(l), err)
	}
}

func TestResourcesParseAsInMesos(t *testing.T) {
	for _, v := range verdicts[mesos.Resource](t, "resources.jsonl") {
		l, err := resources.Parse(v.Input, "*")
		v.check(t, fromResources(t, l), err)
	}
}

func TestRolesAreJudgedAsInMesos(t *testing.T) {
	for _, v := range verdicts[struct{}](t, "roles.jsonl") {
		if err := resources.CheckRole(v.Input); (err == nil) != v.Valid {
			t.Errorf("%q: got error %v, and Mesos valid=%t", v.Input, err, v.Valid)
		}
	}
}
