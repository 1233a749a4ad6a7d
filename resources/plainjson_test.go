package resources

import (
	"encoding/json"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/proptest"
)

func TestPlainResourcesAreWrittenAndReadAsAnyOther(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		r := Resource{Name: rapid.StringMatching(`[a-z]{1,8}`).Draw(t, "name")}
		if r.Value = (attributes.Value{Kind: attributes.Scalar, Scalar: rapid.Float64().Draw(t, "amount")}); rapid.Bool().Draw(t, "ranges") {
			span := attributes.Range{Begin: rapid.Uint64().Draw(t, "begin"), End: rapid.Uint64().Draw(t, "end")}
			r.Value = attributes.Value{Kind: attributes.Ranges, Ranges: []attributes.Range{span}}
		}
		o, err := r.object()
		if err != nil {
			t.Fatal(err)
		}
		want, err := json.Marshal(o)
		if got := r.writePlain(); err != nil || string(got) != string(want) {
			t.Fatalf("wrote %s, want %s (%v)", got, want, err)
		}
		general, err := readJSON(want, unreserved)
		if plain, ok := readPlain(want); ok && (err != nil || !reflect.DeepEqual(plain, general)) {
			t.Fatalf("read %s as %+v, want %+v (%v)", want, plain, general, err)
		}
	})
}

func TestOnlyPlainResourcesAreReadAsSuch(t *testing.T) {
	for text, want := range map[string]bool{
		`{"name":"cpus","scalar":{"value":0.5},"type":"SCALAR"}`:                                        true,
		`{"name":"ports","ranges":{"range":[{"begin":1,"end":2}]},"type":"RANGES"}`:                     true,
		`{"name":"ports","ranges":{"range":[{"begin":1,"end":2},{"begin":4,"end":5}]},"type":"RANGES"}`: false,
		`{"name":"cpus","scalar":{"value":0.5},"type":"RANGES"}`:                                        false,
		`{"name":"cpus","scalar":{"value":0.5},"type":"SCALAR","role":"web"}`:                           false,
		`{"name":"cpus","value":0.5,"type":"SCALAR"}`:                                                   false,
		`null`: false,
	} {
		if _, got := readPlain([]byte(text)); got != want {
			t.Errorf("%s is taken for plain: %v", text, got)
		}
	}
}
