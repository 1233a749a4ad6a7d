package mesospb_test

import (
	"encoding/json"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

func fromResources(t *testing.T, l resources.List) []mesos.Resource {
	t.Helper()
	converted, err := mesospb.FromResources(l)
	if err != nil {
		t.Fatal(err)
	}
	return converted
}

func decode[T any](t testing.TB, text string) T {
	t.Helper()
	var v T
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatal(err)
	}
	return v
}

func TestAttributesConvertBothWays(t *testing.T) {
	theirs := decode[[]mesos.Attribute](t, `[
		{"name": "t", "type": "TEXT", "text": {"value": "a"}},
		{"name": "n", "type": "SCALAR", "scalar": {"value": 1.5}},
		{"name": "r", "type": "RANGES", "ranges": {"range": [{"begin": 1, "end": 2}]}},
		{"name": "s", "type": "SET", "set": {"item": ["x"]}}]`)
	ours := mesospb.Attributes(theirs)
	if ours.String() != "t:a;n:1.5;r:[1-2];s:{x}" || ours[1].Value.Kind != attributes.Scalar {
		t.Errorf("got %#v", ours)
	}
	if diff := cmp.Diff(theirs, mesospb.FromAttributes(ours)); diff != "" {
		t.Error(diff)
	}
}

func TestEveryFieldOfAResourceSurvivesBothWays(t *testing.T) {
	theirs := decode[[]mesos.Resource](t, `[
		{"name": "cpus", "type": "SCALAR", "scalar": {"value": 0.1}, "revocable": {}},
		{"name": "ids", "type": "RANGES", "ranges": {"range": [{"begin": 0, "end": 18446744073709551615}]}},
		{"name": "bugs", "type": "SET", "set": {"item": ["<a>", "é\"\\"]}, "reservations": [{"type": "DYNAMIC", "role": "a", "principal": "", "labels": {}}]},
		{"name": "disk", "type": "SCALAR", "scalar": {"value": 9}, "provider_id": {"value": "p"},
		 "disk": {"source": {"type": "RAW", "id": "d", "vendor": "v", "profile": "fast", "metadata": {"labels": [{"key": "k"}]}}}},
		{"name": "disk", "type": "SCALAR", "scalar": {"value": 5}, "shared": {},
		 "reservations": [{"type": "STATIC", "role": "a"}, {"type": "DYNAMIC", "role": "a/b", "principal": "p", "labels": {"labels": [{"key": "k", "value": "v"}]}}],
		 "disk": {"source": {"type": "MOUNT", "mount": {"root": "/m"}}, "persistence": {"id": "v1", "principal": "p"}, "volume": {"mode": "RW", "container_path": "d"}}}]`)
	ours, err := mesospb.Resources(theirs)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(theirs, fromResources(t, ours)); diff != "" {
		t.Error(diff)
	}
}

func TestResourcesMergeAcrossFormatsAndAllocations(t *testing.T) {
	const cpu = `"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}`
	got, err := mesospb.Resources(decode[[]mesos.Resource](t, `[
		{`+cpu+`}, {`+cpu+`, "role": "*", "allocation_info": {"role": "web"}},
		{`+cpu+`, "role": "web"}, {`+cpu+`, "reservations": [{"type": "STATIC", "role": "web"}]}]`))
	if err != nil || got.String() != "cpus:2; cpus(web):2" || !got[0].Movable() || !got[1].Movable() {
		t.Errorf("got %#v, %v", got, err)
	}
}

func TestKeysThatMesosIgnoresAreDropped(t *testing.T) {
	const cpu = `"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}`
	got := fromResources(t, decode[resources.List](t, `[{`+cpu+`, "note": [1], "Role": "db", "Revocable": {},
		"reservations": [{"type": "STATIC", "role": "web", "Principal": "p"}]}]`))
	want := decode[[]mesos.Resource](t, `[{`+cpu+`, "reservations": [{"type": "STATIC", "role": "web"}]}]`)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestMalformedResourcesAreErrors(t *testing.T) {
	for _, r := range []mesos.Resource{
		{Name: "cpus"},
		{Name: "cpus", Type: mesos.SCALAR.Enum()},
		{Name: "cpus", Type: mesos.Value_Type(9).Enum()},
		{Name: "cpus", Type: mesos.SCALAR.Enum(), Scalar: &mesos.Value_Scalar{Value: math.NaN()}},
	} {
		if l, err := mesospb.Resources([]mesos.Resource{r}); err == nil {
			t.Errorf("%#v gave %v", r, l)
		}
	}
	bad := resources.List{{Name: "cpus", Value: attributes.Value{Kind: attributes.Scalar}, Unknown: `{"provider_id":5}`}}
	if got, err := mesospb.FromResources(bad); err == nil {
		t.Errorf("got %v", got)
	}
}

func BenchmarkResourcesOfATask(b *testing.B) {
	task := decode[[]mesos.Resource](b, `[
		{"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}, "allocation_info": {"role": "web"}},
		{"name": "mem", "type": "SCALAR", "scalar": {"value": 64}, "allocation_info": {"role": "web"}}]`)
	b.ReportAllocs()
	for b.Loop() {
		if _, err := mesospb.Resources(task); err != nil {
			b.Fatal(err)
		}
	}
}
