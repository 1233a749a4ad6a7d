package resources_test

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/testing/proptest"
	"github.com/attrctl/attrctl/resources"
)

func disk(t failer, size int, fields string) resources.List {
	return list(t, fmt.Sprintf(`"name": "disk", "type": "SCALAR", "scalar": {"value": %d}, "disk": {%s}`, size, fields))
}

func TestArithmetic(t *testing.T) {
	const top = "18446744073709551615"
	for _, c := range []struct{ a, b, plus, minus, both string }{
		{"cpus:0.3", "cpus:0.1", "cpus:0.4", "cpus:0.2", "cpus:0.1"},
		{"cpus:1", "cpus:3;mem:1", "cpus:4; mem:1", "", "cpus:1"},
		{"cpus:1", "cpus(a):1", "cpus:1; cpus(a):1", "cpus:1", ""},
		{"p:[1-10]", "p:[0-1,4-5,11-12]", "p:[0-12]", "p:[2-3,6-10]", "p:[1-1,4-5]"},
		{"p:[0-" + top + "]", "p:[5-" + top + "]", "p:[0-" + top + "]", "p:[0-4]", "p:[5-" + top + "]"},
		{"s:{b,a}", "s:{c,b}", "s:{a,b,c}", "s:{a}", "s:{b}"},
	} {
		a, b := parse(t, c.a), parse(t, c.b)
		got := []string{a.Plus(b).String(), a.Minus(b).String(), a.Intersect(b).String()}
		if want := []string{c.plus, c.minus, c.both}; !slices.Equal(got, want) {
			t.Errorf("%s and %s: got %q, want %q", c.a, c.b, got, want)
		}
	}
}

func TestOnlySomeDisksCanBeMergedOrSplit(t *testing.T) {
	sandbox := parse(t, "disk:10")
	for fields, divisible := range map[string]bool{
		mountA: false,
		`"source": {"type": "PATH", "path": {"root": "/a"}}`: true,
		`"persistence": {"id": "v"}`:                         false,
		`"source": {"type": "BLOCK"}`:                        false,
		`"source": {"type": "RAW", "id": "r"}`:               false,
		`"source": {"type": "RAW"}`:                          true,
	} {
		whole, half := disk(t, 10, fields), disk(t, 5, fields)
		if merged := len(whole.Plus(whole)) == 1; merged != divisible {
			t.Errorf("%s: merged=%t", fields, merged)
		}
		if split := !whole.Minus(half).Equal(whole); split != divisible || whole.Contains(half) != divisible {
			t.Errorf("%s: split=%t, contains half=%t", fields, split, whole.Contains(half))
		}
		if len(whole.Minus(whole)) != 0 || len(whole.Plus(sandbox)) != 2 || whole.Contains(sandbox) || sandbox.Contains(whole) {
			t.Errorf("%s: is not taken whole, or mixes with sandbox disk", fields)
		}
	}
}

func TestPathDisksWithOtherRootsStayApart(t *testing.T) {
	const at = `"source": {"type": "PATH", "path": {"root": "/%s"}}`
	if got := disk(t, 1, fmt.Sprintf(at, "a")).Plus(disk(t, 1, fmt.Sprintf(at, "b"))); len(got) != 2 {
		t.Errorf("got %v", got)
	}
}

func TestAVolumeIsTheSameWhereverATaskMountsIt(t *testing.T) {
	created := disk(t, 5, `"persistence": {"id": "v", "principal": "p"}, "volume": {"container_path": "a", "mode": "RW"}`)
	used := disk(t, 5, `"persistence": {"id": "v"}, "volume": {"container_path": "b", "mode": "RO"}`)
	if !created.Contains(used) || created.Contains(disk(t, 5, `"persistence": {"id": "w"}`)) {
		t.Error("volumes are not told apart by their ID alone")
	}
}

func TestReservationsDifferByEverythingButLabelOrder(t *testing.T) {
	cpu := parse(t, "cpus:1")
	a, b := resources.Label{Key: "a", Value: "1"}, resources.Label{Key: "b"}
	ours := cpu.Reserved(resources.Reservation{Role: "web", Dynamic: true, Labels: []resources.Label{a, b}})
	for i, v := range []resources.Reservation{
		{Role: "web", Dynamic: true, Labels: []resources.Label{b, a}},
		{Role: "web", Dynamic: true, Labels: []resources.Label{a}},
		{Role: "web", Dynamic: true, Labels: []resources.Label{a, b}, Principal: "p"},
		{Role: "web", Labels: []resources.Label{a, b}},
		{Role: "db", Dynamic: true, Labels: []resources.Label{a, b}},
	} {
		if got := ours.Equal(cpu.Reserved(v)); got != (i == 0) {
			t.Errorf("%+v: equal=%t", v, got)
		}
	}
}

func TestScalarLeavesOutDisksWithASource(t *testing.T) {
	l := slices.Concat(parse(t, "disk:0.1;disk(a):0.2;mem:9"), disk(t, 5, mountA), disk(t, 7, `"source": {"type": "RAW"}`))
	if got := l.Scalar("disk"); got != 0.3 {
		t.Errorf("got %v, want 0.3", got)
	}
}

// anyList draws from few names and roles, so that resources often meet.
func anyList(declarable bool) *rapid.Generator[resources.List] {
	stacks := [][]resources.Reservation{nil, {{Role: "a"}}, {{Role: "a:b"}}}
	volumes := []string{""}
	if !declarable {
		stacks[2] = []resources.Reservation{{Role: "a"}, {Role: "a/b", Dynamic: true, Labels: []resources.Label{{"k", "v"}}}}
		volumes = append(volumes, "v")
	}
	one := rapid.Custom(func(t *rapid.T) resources.Resource {
		r := resources.Resource{
			Name:         rapid.SampledFrom([]string{"cpus", "disk", "ports", "bugs"}).Draw(t, "name"),
			Value:        attributes.Value{Kind: attributes.Scalar, Scalar: float64(rapid.IntRange(0, 9).Draw(t, "tenths")) / 10},
			Reservations: rapid.SampledFrom(stacks).Draw(t, "stack"),
			Unknown:      rapid.SampledFrom([]string{"", "", "", `{"x":1}`}).Draw(t, "unknown"),
		}
		switch r.Name {
		case "disk":
			r.Disk = rapid.SampledFrom([]*resources.Disk{nil, {"MOUNT", "/a"}, {"PATH", "/a"}}).Draw(t, "disk")
			r.Volume = rapid.SampledFrom(volumes).Draw(t, "volume")
		case "ports":
			r.Value = attributes.Value{Kind: attributes.Ranges, Ranges: anyRanges.Draw(t, "ranges")}
		case "bugs":
			r.Value = attributes.Value{Kind: attributes.Set, Set: rapid.SliceOfN(rapid.StringMatching(`[a-d]`), 0, 3).Draw(t, "set")}
		}
		return r
	})
	return rapid.Custom(func(t *rapid.T) resources.List { return rapid.SliceOfN(one, 0, 12).Draw(t, "resources") })
}

var anyRanges = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) attributes.Range {
	begin := rapid.Uint64Range(0, 30).Draw(t, "begin")
	return attributes.Range{Begin: begin, End: begin + rapid.Uint64Range(0, 9).Draw(t, "length")}
}), 0, 5)

func TestArithmeticLaws(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		a, b, c := anyList(false).Draw(t, "a"), anyList(false).Draw(t, "b"), anyList(false).Draw(t, "c")
		for law, holds := range map[string]bool{
			"a+b = b+a":           a.Plus(b).Equal(b.Plus(a)),
			"(a+b)+c = a+(b+c)":   a.Plus(b).Plus(c).Equal(a.Plus(b.Plus(c))),
			"a+b has a":           a.Plus(b).Contains(a),
			"a has a-b":           a.Contains(a.Minus(b)),
			"a has (a+b)-b":       a.Contains(a.Plus(b).Minus(b)),
			"a-a is empty":        len(a.Minus(a)) == 0,
			"(a-b)-c = a-(b+c)":   a.Minus(b).Minus(c).Equal(a.Minus(b.Plus(c))),
			"a&b = b&a":           a.Intersect(b).Equal(b.Intersect(a)),
			"(a-b)+(a&b) = a":     a.Minus(b).Plus(a.Intersect(b)).Equal(a),
			"totals add up":       math.Abs(a.Plus(b).Scalar("disk")-a.Scalar("disk")-b.Scalar("disk")) < 1e-9,
			"moving keeps totals": a.Reserved(resources.Reservation{Role: "z"}).Scalar("cpus") == a.Scalar("cpus"),
		} {
			if !holds {
				t.Errorf("broken: %s", law)
			}
		}
	})
}

func TestRangesAgreeWithBitmaps(t *testing.T) {
	bits := func(l resources.List) (set uint64) {
		for _, r := range l {
			for _, span := range r.Value.Ranges {
				set |= 1<<(span.End+1) - 1<<span.Begin
			}
		}
		return set
	}
	proptest.Check(t, func(t *rapid.T) {
		a := resources.List{{Name: "ports", Value: attributes.Value{Kind: attributes.Ranges, Ranges: anyRanges.Draw(t, "a")}}}
		b := resources.List{{Name: "ports", Value: attributes.Value{Kind: attributes.Ranges, Ranges: anyRanges.Draw(t, "b")}}}
		if bits(a.Plus(b)) != bits(a)|bits(b) || bits(a.Minus(b)) != bits(a)&^bits(b) || bits(a.Intersect(b)) != bits(a)&bits(b) {
			t.Fatalf("got %v, %v and %v", a.Plus(b), a.Minus(b), a.Intersect(b))
		}
	})
}

func TestResultsShareNothingWithTheirOperands(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		a, b := anyList(false).Draw(t, "a"), anyList(false).Draw(t, "b")
		stack := []resources.Reservation{{Role: "z", Labels: []resources.Label{{"k", "v"}}}}
		snapshot := func() string { return marshal(t, slices.Concat(a, b)) + fmt.Sprint(stack) }
		before := snapshot()
		all := func(resources.Resource) bool { return true }
		for _, r := range slices.Concat(a.Plus(b), a.Minus(b), a.Intersect(b), a.Filter(all), a.Reserved(stack...)) {
			clear(r.Value.Ranges)
			clear(r.Value.Set)
			for _, v := range r.Reservations {
				clear(v.Labels)
			}
			clear(r.Reservations)
			if r.Disk != nil {
				r.Disk.Root = "/changed"
			}
		}
		if after := snapshot(); after != before {
			t.Fatalf("operands became %s", after)
		}
	})
}

func marshal(t failer, l resources.List) string {
	t.Helper()
	data, err := json.Marshal(l)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestJSONReadsBack(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		want := anyList(false).Draw(t, "list").Plus(nil)
		var got resources.List
		err := json.Unmarshal([]byte(marshal(t, want)), &got)
		if diff := cmp.Diff([]resources.Resource(want), []resources.Resource(got)); err != nil || diff != "" {
			t.Fatalf("%v\n%s", err, diff)
		}
	})
}

func TestFlagsReadBackUnderAnyDefaultRole(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) { checkFlagReadsBack(t, anyList(true).Draw(t, "list")) })
}
