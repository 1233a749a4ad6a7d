package resources_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/resources"
)

const (
	oneCPU  = `"name": "cpus", "type": "SCALAR", "scalar": {"value": 1}`
	tenDisk = `"name": "disk", "type": "SCALAR", "scalar": {"value": 10}`
	mountA  = `"source": {"type": "MOUNT", "mount": {"root": "/a"}}`
)

type failer interface {
	Helper()
	Fatal(...any)
}

func parse(t failer, text string) resources.List {
	t.Helper()
	l, err := resources.Parse(text, "*")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{";", ""},
		{"cpus:1; mem(*) : 2 ;cpus( web ):.5;", "cpus(def):1; mem:2; cpus(web):0.5"},
		{"cpus:0.1;cpus(def):0.2;gpus:0;ports:[];bugs:{}", "cpus(def):0.3"},
		{"cpus::1.0004;\r\nmem:2", "cpus(def):1; mem(def):2"},
		{"cpus:0;cpus:[1-2]", "cpus(def):[1-2]"},
		{"ports:[7-9,1-2];ports:[2-4]\n", "ports(def):[1-4,7-9]"},
		{"bugs(*):{b,a};bugs(*):{a,c}", "bugs:{a,b,c}"},
		{"\r\n[{" + oneCPU + "},\r\n{" + oneCPU + `, "role": "*"}]` + "\r\n", "cpus(def):1; cpus:1"},
		{`[{` + oneCPU + `, "role": null, "reservations": [], "revocable": null}]`, "cpus(def):1"},
		{`[{` + oneCPU + `, "Role": "web"}]`, "cpus(def):1"},
		{`[{"name": "mem", "type": "SCALAR", "scalar": {"value": "64"}}]`, "mem(def):64"},
		{`[{"name": "ports", "type": "RANGES", "ranges": {"range": {"begin": "1", "end": 2.0}}}]`, "ports(def):[1-2]"},
		{`[{` + tenDisk + `, "disk": {` + mountA + `}}, {` + tenDisk + `}, {` + tenDisk + `}]`, "disk(def)[MOUNT:/a]:10; disk(def):20"},
	} {
		if got, err := resources.Parse(c.text, "def"); err != nil || got.String() != c.want {
			t.Errorf("%q: got %q, %v; want %q", c.text, got, err, c.want)
		}
	}
}

func TestParseSaysWhyMesosWouldNotStart(t *testing.T) {
	ports := func(ranges string) string {
		return `[{"name": "ports", "type": "RANGES", "ranges": {"range": [` + ranges + `]}}]`
	}
	for _, c := range []struct{ text, want string }{
		{"cpus=2", "name:amount"},
		{"cpus:2,mem:4", "';' between"},
		{"cpus:2\r\n", "line ends"},
		{"cpus:2\nmem:4", "line ends"},
		{"\ufeffcpus:2", "byte order mark"},
		{"cpus(\xfc):2", "UTF-8"},
		{"mem:4GB", "no unit"},
		{"cpus:1,5", "no unit"},
		{"cpus:-2", "negative"},
		{"cpus:0.0002", "too small"},
		{"mem:1e16", "overflows"},
		{"mem:9e15;mem:9e15", "in total"},
		{" :1", "name is empty"},
		{"cpus(web:1", "parenthesis"},
		{"cpus)web(:1", "parenthesis"},
		{"cpus( ):1", "role is empty"},
		{"cpus(a//b):0", "slash"},
		{"ports:[9-2]", "backwards"},
		{"bugs:{x,y,x}", "twice"},
		{"x:1;x(web):{a}", "two types"},
		{strings.Repeat("cpus:1;", 40000), "over the limit"},
		{"[\n{" + oneCPU + "},\n]", "line 3"},
		{"[", "not valid JSON"},
		{"{" + oneCPU + "}", "must be an array"},
		{"[null]", "not a JSON object"},
		{`[{"Name": "cpus", "type": "SCALAR", "scalar": {"value": 1}}]`, `needs a "name"`},
		{`[{"name": "cpus", "type": "scalar", "scalar": {"value": 1}}]`, `"type" must be`},
		{`[{"name": "cpus", "type": "SCALAR", "scalar": 1}]`, `needs a "scalar" object`},
		{`[{"name": "cpus", "type": "SCALAR", "scalar": {"value": "NaN"}}]`, "must be a number"},
		{`[{"name": "cpus", "type": "SCALAR", "scalar": {"value": -1}}]`, "too small"},
		{`[{` + oneCPU + `, "set": {}}]`, "no other amount"},
		{ports(`{"begin": 1}`), `"end" must be a whole number`},
		{ports(`{"begin": -1, "end": 2}`), `"begin" must be a whole number`},
		{ports(`7`), "list of objects"},
		{ports(`{"begin": 1, "end": 5}, {"begin": 5, "end": 6}`), "overlap"},
		{`[{` + oneCPU + `, "role": 7}]`, "must be a string"},
		{`[{` + oneCPU + `, "role": ""}]`, `needs a "role"`},
		{`[{` + oneCPU + `, "reservation": {}}]`, `other than "*"`},
		{`[{` + oneCPU + `, "role": "a", "reservation": {}}]`, "static"},
		{`[{` + oneCPU + `, "reservations": [{"role": "a"}]}]`, `"STATIC" or "DYNAMIC"`},
		{`[{` + oneCPU + `, "revocable": {}}]`, "revocable"},
		{`[{` + oneCPU + `, "disk": {` + mountA + `}}]`, `named "disk"`},
		{`[{` + tenDisk + `, "disk": "/a"}]`, "must be an object"},
		{`[{` + tenDisk + `, "disk": {"persistence": {"id": "v"}}}]`, "persistent volume"},
		{`[{` + tenDisk + `, "disk": {"source": {"type": "mount"}}}]`, "disk source"},
		{`[{` + tenDisk + `, "disk": {"source": {"type": "RAW", "path": {}}}}]`, "cannot have"},
	} {
		if _, err := resources.Parse(c.text, "*"); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.100q: got error %v, want one with %q", c.text, err, c.want)
		}
	}
}

func TestNamesIncludeThoseOfSizeZero(t *testing.T) {
	got, err := resources.Names("mem:0;cpus(a):1;ports:[];cpus:2")
	if want := []string{"mem", "cpus", "ports"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
	if got, err := resources.Names("cpus"); err == nil {
		t.Errorf("got %q from a bad flag", got)
	}
}

func TestCheckRole(t *testing.T) {
	for role, ok := range map[string]bool{
		"*": true, "x": true, "x/y/z": true, "x-": true, "...": true, "x*": true,
		"": false, "/": false, "x/": false, "x/../y": false, "*/x": false, "x/-y": false, "x\ry": false, "x\x7f": false,
	} {
		if err := resources.CheckRole(role); (err == nil) != ok {
			t.Errorf("%q: got %v, want ok=%t", role, err, ok)
		}
	}
}

func TestFlagSpellsOutRolesAndZeros(t *testing.T) {
	l := parse(t, "cpus:1;mem(web):2")
	if got, want := l.Flag(false, "cpus", "disk", "ports"), "cpus(*):1;mem(web):2;disk(*):0;ports(*):[]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	want := `[{"name":"cpus","role":"*","scalar":{"value":1},"type":"SCALAR"},{"name":"ports","ranges":{},"role":"*","type":"RANGES"}]`
	if got := l[:1].Flag(true, "ports"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestFlagTurnsToJSONWhenTextCannotHoldIt(t *testing.T) {
	for _, fields := range []string{
		tenDisk + `, "disk": {` + mountA + `}`,
		oneCPU + `, "note": "x"`,
		oneCPU + `, "role": "a;mem:1"`,
		oneCPU + `, "role": "a(b)"`,
		oneCPU + `, "reservations": [{"type": "STATIC", "role": "a", "principal": "p"}]`,
		`"name": "a\nb", "type": "SCALAR", "scalar": {"value": 1}`,
		`"name": "bugs", "type": "SET", "set": {"item": ["a,b", "c d"]}`,
	} {
		l := parse(t, "[{"+fields+"}]")
		if flag := l.Flag(false); flag[0] != '[' || strings.Contains(flag, "\n") || !parse(t, flag).Equal(l) {
			t.Errorf("%s: got %s", fields, flag)
		}
	}
}

func TestFlagOfAnImpossibleListIsRefusedByParse(t *testing.T) {
	for _, spoil := range []func(*resources.Resource){
		func(r *resources.Resource) { r.Volume = "v" },
		func(r *resources.Resource) { r.Unknown = "{" },
		func(r *resources.Resource) { r.Reservations[0].Dynamic = true },
	} {
		l := parse(t, "disk(db):1")
		spoil(&l[0])
		if got, err := resources.Parse(l.Flag(false), "*"); err == nil {
			t.Errorf("%#v was written as %v", l[0], got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("cpus:1.5;mem(a/b):2;ports:[1-2,5-9];bugs:{a,b}")
	f.Add(`[{` + tenDisk + `, "role": "db", "x": [1], "disk": {` + mountA + `}}]`)
	f.Add(`[{"name":"p","type":"RANGES","ranges":{"range":[{"begin":1,"end":2}]},"reservations":[{"type":"STATIC","role":"a","labels":{"labels":[{"key":"k"}]}}]}]`)
	f.Fuzz(func(t *testing.T, text string) {
		if l, err := resources.Parse(text, "*"); err == nil {
			checkFlagReadsBack(t, l)
		}
	})
}

func checkFlagReadsBack(t failer, l resources.List) {
	t.Helper()
	for _, asJSON := range []bool{false, true} {
		flag := l.Flag(asJSON, "mem", "ports")
		if back, err := resources.Parse(flag, "other"); err != nil || !back.Equal(l) || strings.ContainsAny(flag, "\r\n") {
			t.Fatal(flag, "read back as", back, err)
		}
	}
}
