package attributes_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/testing/proptest"
)

var (
	anyName  = rapid.StringMatching(`[a-d]`)
	anyValue = rapid.OneOf(
		rapid.StringMatching(`[x-z][a-z0-9 :,=é.-]{0,4}`),
		rapid.StringMatching(`\+?[0-9]{1,20}(\.[0-9]{0,5})?(e-?[0-9]{1,2})?`),
		rapid.StringMatching(`\[([0-9]{1,2}-[0-9]{1,2}, ?){0,4}\]`),
	)
	anyList = rapid.Custom(func(t *rapid.T) attributes.List {
		var text strings.Builder
		for _, value := range rapid.SliceOfN(anyValue, 0, 6).Draw(t, "values") {
			text.WriteString(anyName.Draw(t, "name") + ":" + value + ";")
		}
		return parse(t, text.String())
	})
)

func checkPrintsBack(t failer, l attributes.List) {
	t.Helper()
	if diff := cmp.Diff(l, parse(t, l.String())); diff != "" {
		t.Fatal(diff)
	}
}

func TestPrintedListsParseBack(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) { checkPrintsBack(t, anyList.Draw(t, "list")) })
}

func TestOrderDoesNotMatter(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		l := anyList.Draw(t, "list")
		if shuffled := rapid.Permutation(l).Draw(t, "shuffled"); !l.Equal(shuffled) {
			t.Fatal("not equal")
		}
	})
}

func TestApplyingADiffGivesTheTargetAndTouchesNothingElse(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		from, to := anyList.Draw(t, "from"), anyList.Draw(t, "to")
		p := attributes.Patch{}
		for _, d := range attributes.Diff(from, to) {
			p[d.Name] = d.New
		}
		got, err := from.Apply(p)
		if err != nil || !got.Equal(to) {
			t.Fatalf("got %q, %v", got, err)
		}
		if again, err := got.Apply(p); err != nil || again.String() != got.String() {
			t.Fatalf("a second time gave %q, %v", again, err)
		}
		patched := func(a attributes.Attribute) bool { _, ok := p[a.Name]; return ok }
		if slices.DeleteFunc(got, patched).String() != slices.DeleteFunc(from, patched).String() {
			t.Fatal("other attributes changed")
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"rack:a;level:1.10\nkeys:[9-1, 0x3-5]", "k:1e-7;k:1e21;k:-0", "k:nan(1)", " k:a:b\r"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if l, err := attributes.Parse(s); err == nil {
			checkPrintsBack(t, l)
		}
	})
}

func FuzzCheckedPatchSetsOneAttribute(f *testing.F) {
	f.Add("rack", "b")
	f.Add("k", "a;b:c")
	f.Add("file", "//x")
	f.Fuzz(func(t *testing.T, name, value string) {
		p := attributes.Patch{name: {value}}
		if _, err := p.Check(); err != nil {
			return
		}
		applied, err := attributes.List(nil).Apply(p)
		if typed := parse(t, name+":"+value); err != nil || len(typed) != 1 || typed[0].Name != name || !typed.Equal(applied) {
			t.Fatalf("Mesos would read %q, and Apply gave %q, %v", typed, applied, err)
		}
	})
}

func FuzzParseSelector(f *testing.F) {
	f.Add("a=b,c!=d,e in (f,g),h,!i", "a:b;e:g;h:1")
	f.Add("k notin ([1-2, 4-5], f(x,y), 1.0)", "k:1")
	f.Fuzz(func(t *testing.T, selector, flag string) {
		s, err := attributes.ParseSelector(selector)
		if err != nil {
			return
		}
		l, _ := attributes.Parse(flag)
		back, err := attributes.ParseSelector(s.String())
		if err != nil || back.String() != s.String() || back.Matches(l) != s.Matches(l) {
			t.Fatalf("%q read back as %q, %v", s, back, err)
		}
	})
}
