package fleet_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/testing/proptest"
)

func TestIndexMissesNoMatchAndKeepsNothingStale(t *testing.T) {
	name := rapid.SampledFrom([]string{"a", "b", "c"})
	value := rapid.SampledFrom([]string{"x", "y", "1", "1.0001", "2", "[1-2]", "[1-1,2-2]"})
	pair := rapid.Custom(func(t *rapid.T) string { return name.Draw(t, "name") + ":" + value.Draw(t, "value") })
	term := rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{"N", "!N", "N=V", "N!=V", "N in (V,W)", "N notin (V,W)"}).Draw(t, "form")
		return strings.NewReplacer("N", name.Draw(t, "name"), "V", value.Draw(t, "v"), "W", value.Draw(t, "w")).Replace(form)
	})
	proptest.Check(t, func(t *rapid.T) {
		index, nodes := fleet.Index[int]{}, map[int]attributes.List{}
		for _, n := range rapid.SliceOfN(rapid.IntRange(0, 7), 0, 20).Draw(t, "changed") {
			attrs, err := attributes.Parse(strings.Join(rapid.SliceOfN(pair, 0, 4).Draw(t, "attributes"), ";"))
			if err != nil {
				t.Fatal(err)
			}
			index.Replace(n, nodes[n], attrs)
			nodes[n] = attrs
		}
		selector, err := attributes.ParseSelector(strings.Join(rapid.SliceOfN(term, 0, 3).Draw(t, "terms"), ","))
		if err != nil {
			t.Fatal(err)
		}
		found := slices.Collect(index.Narrow(selector, maps.Keys(nodes)))
		for n, attrs := range nodes {
			if selector.Matches(attrs) && !slices.Contains(found, n) {
				t.Fatalf("%s matches %s, and was not found", attrs, selector)
			}
			index.Replace(n, attrs, nil)
		}
		if len(index) > 0 {
			t.Fatalf("with every node removed, the index holds %v", index)
		}
	})
}

func TestIndexGoesByTheNarrowestTerm(t *testing.T) {
	index := fleet.Index[int]{}
	for n, text := range []string{"os:linux;rack:a", "os:linux;rack:b", "os:linux;rack:c"} {
		attrs, _ := attributes.Parse(text)
		index.Replace(n, nil, attrs)
	}
	for text, want := range map[string][]int{"os=linux,rack in (a,c),!gpu": {0, 2}, "os=linux,gpu": nil, "rack!=a": {0, 1, 2}} {
		selector, _ := attributes.ParseSelector(text)
		if got := slices.Sorted(index.Narrow(selector, slices.Values([]int{0, 1, 2}))); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
