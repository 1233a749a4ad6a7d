package attributes_test

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/attributes"
)

type failer interface {
	Helper()
	Fatal(...any)
}

func parse(t failer, s string) attributes.List {
	t.Helper()
	l, err := attributes.Parse(s)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.60q: got error %v, want one with %q", input, err, want)
	}
}

func TestValuesGetTheTypesThatMesosGivesThem(t *testing.T) {
	check := func(input string, want attributes.Value) {
		got, err := attributes.ParseValue(input)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v\n%s", input, err, diff)
		}
	}
	for input, want := range map[string]float64{
		"5": 5, "+5": 5, "5.": 5, ".5": 0.5, "0012": 12, "2.50": 2.5, "4E+2": 400, "5.e1": 50, "1 000": 1000,
		"-0.0": 0, "1e-999": 0, "-1e-999": 0, "2.3e-308": 2.3e-308, "1.7e308": 1.7e308,
	} {
		check(input, attributes.Value{Kind: attributes.Scalar, Scalar: want})
	}
	for _, input := range []string{
		".", "+", "-", "e5", "1e", "1e+", "++5", "0x10", "0x1p3", "1_0", "2e308", "-2e308", "5\r", "5\n", "\t5", "٣",
		"nano", "info", "nan()x", "10.0.0.1", "f(x)", "a:b",
	} {
		check(input, attributes.Value{Kind: attributes.Text, Text: input})
	}
	for input, want := range map[string][]attributes.Range{
		"[]":                           nil,
		"[9-12, 1-5]":                  {{1, 5}, {9, 12}},
		"[1-2,3-4,2-3]":                {{1, 4}},
		"[7,8]":                        {{7, 8}},
		"[-1--2]":                      {{1, 2}},
		"[+1-0X1f]":                    {{1, 31}},
		"[010-011]":                    {{10, 11}},
		"[1-2]5-6":                     {{1, 2}, {5, 6}},
		"[9-1]":                        {{9, 1}},
		"[9-1,9-12]":                   {{9, 12}},
		"[0-18446744073709551615,4-5]": {{0, math.MaxUint64}, {4, 5}},
	} {
		check(input, attributes.Value{Kind: attributes.Ranges, Ranges: want})
	}
	check("{b, a,,}", attributes.Value{Kind: attributes.Set, Set: []string{"b", "a"}})
}

func TestWhatMesosRejectsIsRefusedWithTheReason(t *testing.T) {
	for input, want := range map[string]string{
		"rack": "no ':'", ":a": "needs a name", "k:  ": "empty", "a:1; ": "no ':'", "a:1\r\n\r\n": "no ':'",
		"k:-3": "negative", "k:-.5": "negative", "k:1e-310": "too close to zero",
		"k:NaN": "not finite", "k:-nan(7)": "not finite", "k:+INF": "not finite", "k:Infinity": "not finite",
		"k:{a,b}": "is a set", "k:a{b}": "'{'", "k:{[]}": "'['", "k:)(": "bracket", "k:[1-2": "bracket",
		"k:[4]": "without an end", "k:[1.5-2]": "whole numbers", "k:[0x-1]": "whole numbers", "k:[+0x1-2]": "whole numbers",
		"k:[1-18446744073709551616]": "whole numbers",
	} {
		_, err := attributes.Parse(input)
		wantError(t, input, err, want)
	}
}

func TestListsCompareAsInMesos(t *testing.T) {
	for _, c := range []struct {
		a, b  string
		equal bool
	}{
		{"a:1;b:x", "b:x\na:1.0;", true},
		{"a:1.0004", "a:1", true},
		{"a:1.0006", "a:1", false},
		{"a:[1-2,3-4]", "a:[1-4]", true},
		{"a:x;a:y", "a:y;a:x", true},
		{"a:x;a:x;a:y", "a:x;a:y;a:y", true},
		{"a:x;a:x;b:y", "a:x;b:y;b:y", true},
		{"a:x;a:x", "a:x", false},
		{"a:x", "A:x", false},
		{"a:x", " a:x", false},
		{"a:x", "a:x\r\n", false},
		{"a:1234e56", "a:1235e56", false},
		{"a:1e308", "a:1.1e308", false},
	} {
		a, b := parse(t, c.a), parse(t, c.b)
		if a.Equal(b) != c.equal || b.Equal(a) != c.equal || (len(attributes.Diff(a, b)) == 0) != c.equal {
			t.Errorf("%q and %q: Equal is %t and Diff %v, want equal=%t", c.a, c.b, a.Equal(b), attributes.Diff(a, b), c.equal)
		}
	}
}

func TestTextIsNeverEqualToANumber(t *testing.T) {
	if (attributes.Value{Text: "1"}).Equal(attributes.Value{Kind: attributes.Scalar, Scalar: 1}) {
		t.Error("text 1 equals scalar 1")
	}
}

func TestMapJoinsRepeatedNames(t *testing.T) {
	if diff := cmp.Diff(map[string]string{"d": "y,x", "n": "7"}, parse(t, "d:y;n:07;d:x").Map()); diff != "" {
		t.Error(diff)
	}
	if attributes.List(nil).Map() == nil {
		t.Error("the map of an empty list is nil")
	}
}

func TestListInJSONIsTheFlagsText(t *testing.T) {
	data, err := json.Marshal(parse(t, "a:x\nb:2.50"))
	if err != nil || string(data) != `"a:x;b:2.5"` {
		t.Fatalf("got %s, %v", data, err)
	}
	var l attributes.List
	if err := json.Unmarshal(data, &l); err != nil {
		t.Fatal(err)
	}
	wantError(t, "a", l.UnmarshalText([]byte("a")), "no ':'")
	if l.String() != "a:x;b:2.5" {
		t.Errorf("read back %q", l)
	}
}

func TestDiffIsSortedAndSafeToPrint(t *testing.T) {
	var got []string
	for _, d := range attributes.Diff(parse(t, "rack:a;old:1;n:1;d:x;d:y;cr:a\r"), parse(t, "ssd:true;rack:b;n:1.0;d:x;cr:a")) {
		got = append(got, d.String())
	}
	got = append(got, attributes.Difference{Name: " e", New: []string{"\x1bc"}}.String())
	want := []string{`cr: "a\r" -> a`, "d: x,y -> x", "-old", "rack: a -> b", "+ssd=true", `+" e"="\x1bc"`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
