package attributes_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/attributes"
)

func TestParsePatch(t *testing.T) {
	got, err := attributes.ParsePatch([]string{"rack=b", "old-key-", "q=a=b", "dash=x-"})
	want := attributes.Patch{"rack": {"b"}, "old-key": nil, "q": {"a=b"}, "dash": {"x-"}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
	for args, want := range map[string]string{
		"rack:b": "KEY=VALUE", "=b": "KEY=VALUE", "-": "KEY=VALUE", "a=1 a=2": "twice", "a- a=1": "twice",
	} {
		_, err := attributes.ParsePatch(strings.Fields(args))
		wantError(t, args, err, want)
	}
}

func TestCheckRefuses(t *testing.T) {
	for _, c := range []struct{ name, value, want string }{
		{"k", "", "empty"},
		{"k", "-3", "negative"},
		{"k", "{a}", "set"},
		{"k", "a;admin:true", "another attribute"},
		{"k", "a\nadmin:true", "control character"},
		{"k", "a\r", "control character"},
		{"k", "a\x00", "control character"},
		{"k", "a\u202eb", "control character"},
		{"k", "Z\xfcrich", "UTF-8"},
		{"k", strings.Repeat("v", 1025), "1025 bytes"},
		{"", "v", "name is empty"},
		{"a:b", "v", "':'"},
		{"a;b", "v", "';'"},
		{"a=b", "v", "'='"},
		{"a b", "v", "white space"},
		{"a\u00a0b", "v", "white space"},
		{"\ufeffk", "v", "control character"},
		{strings.Repeat("k", 129), "v", "129 bytes"},
		{"file", "/ /etc/hosts", "file to read"},
	} {
		_, err := attributes.Patch{c.name: {c.value}}.Check()
		wantError(t, c.name+"="+c.value, err, c.want)
	}
}

func TestCheckLimitsTheNumberOfNames(t *testing.T) {
	p := attributes.Patch{}
	for i := range 256 {
		p[fmt.Sprintf("%0128d", i)] = []string{strings.Repeat("v", 1024)}
	}
	if _, err := p.Check(); err != nil {
		t.Errorf("at the limits: %v", err)
	}
	p["more"] = nil
	_, err := p.Check()
	wantError(t, "257 names", err, "limit of 256")
}

func TestCheckLetsANameWithAStraySpaceBeRemoved(t *testing.T) {
	if _, err := (attributes.Patch{" rack": nil}).Check(); err != nil {
		t.Error(err)
	}
}

func TestCheckSaysWhatFrameworksWillSee(t *testing.T) {
	for typed, want := range map[string]string{
		"1.10": "will see 1.1;", "007": "will see 7;", "12e3": "will see 12000;", "Red Hat": "will see RedHat",
		"[1,5]": "will see [1-5]", "1.0004": "cannot tell from 1;",
		"a": "", "18.04": "", "v1.10": "", "[1-5, 9-12]": "", "Zürich": "", "http://a/b": "",
	} {
		warnings, err := attributes.Patch{"k": {typed}}.Check()
		if got := strings.Join(warnings, "\n"); err != nil || (got == "") != (want == "") || !strings.Contains(got, want) {
			t.Errorf("%q: got %q, %v; want %q", typed, got, err, want)
		}
	}
}

func TestApplyKeepsPlaces(t *testing.T) {
	const before = "d:x;rack:a;d:y;os:l"
	for want, p := range map[string]attributes.Patch{
		before:                        {"d": {"x", "y"}, "absent": nil},
		"d:x;rack:b;d:y;os:l;a:1;z:2": {"z": {"2"}, "rack": {"b"}, "a": {"1.0"}},
		"rack:a;os:l":                 {"d": {}},
		"d:q;rack:a;os:l":             {"d": {"q"}},
		"d:1;rack:a;d:2;d:3;os:l":     {"d": {"1", "2", "3"}},
		before + "; odd:a\r":          {" odd": {"a\r"}},
	} {
		l := parse(t, before)
		got, err := l.Apply(p)
		if err != nil || got.String() != want || l.String() != before {
			t.Errorf("%q: got %q, %v, and left %q; want %q", p, got, err, l, want)
		}
	}
}

func TestApplyRefusesWhatMesosWouldMisread(t *testing.T) {
	for i, c := range []struct {
		patch attributes.Patch
		want  string
	}{
		{attributes.Patch{"k": {"a;b:c"}}, "another attribute"},
		{attributes.Patch{"k": {"a\nb:c"}}, "another attribute"},
		{attributes.Patch{"a:b;c": {"d"}}, "separators"},
		{attributes.Patch{"k": {"nan"}}, "not finite"},
		{attributes.Patch{"first": nil}, "file to read"},
	} {
		_, err := parse(t, "first:1;file://x").Apply(c.patch)
		wantError(t, strconv.Itoa(i), err, c.want)
	}
}
