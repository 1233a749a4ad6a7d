package attributes_test

import (
	"testing"

	"github.com/attrctl/attrctl/attributes"
)

func TestSelectorMatches(t *testing.T) {
	l := parse(t, "rack:a;level:1;d:x;d:y;keys:[1-5,9-12];team/owner:f(a,b);in:in")
	for input, want := range map[string]bool{
		"": true, " ": true,
		"rack=a": true, "rack == a": true, "rack=b": false, "rack=A": false, "zone=a": false,
		"rack!=a": false, "rack!=b": true, "zone!=a": true,
		"rack": true, "zone": false, "!rack": false, "! zone": true,
		"rack in (b, a)": true, "rack in(b,c)": false, "zone in (a)": false, "in in (in)": true,
		"rack notin (b,a)": false, "rack notin (b,c)": true, "zone notin (a)": true,
		"level=1.0": true, "level in (2,001)": true, "level!=1.0": false,
		"d=y": true, "d=x,d=y": true, "d!=x": false, "d notin (y,z)": false,
		"keys=[9-12, 1-5],rack=a": true, "keys in ([1-5],[9-12])": false, "team/owner=f(a,b)": true,
		"rack=a,level!=2,d in (y,z),keys,!zone": true, "rack=a, zone": false,
	} {
		s, err := attributes.ParseSelector(input)
		if err != nil || s.Matches(l) != want {
			t.Errorf("%q: got %t, %v; want %t", input, s.Matches(l), err, want)
		}
	}
}

func TestZeroSelectorMatchesEverything(t *testing.T) {
	var s attributes.Selector
	if !s.Matches(nil) || !s.Matches(parse(t, "a:b")) || s.String() != "" {
		t.Errorf("%q does not match everything", s)
	}
}

func TestSelectorPrintsInOneForm(t *testing.T) {
	s, err := attributes.ParseSelector(" a == 1.0 , b notin( x , y ),c in (z), ! d,e,f!=g")
	if want := "a=1,b notin (x,y),c=z,!d,e,f!=g"; err != nil || s.String() != want {
		t.Errorf("got %q, %v; want %q", s, err, want)
	}
}

func TestSelectorSlipsAreErrors(t *testing.T) {
	for input, want := range map[string]string{
		",": "extra comma", "a=b,": "extra comma", "a=": "empty", "a in ()": "empty", "a in (b,)": "empty",
		"rack:a": "not a term", "level>3": "not a term", "=a": "not a term", "!": "not a term", "!a=b": "not a term",
		"a in b": "not a term", "a in (b": "not a term", "a not in (b)": "not a term",
		"a!=b c!=d": "space", "a!=b;c!=d": "';'", "a!==b": "too many", "a=b),c": "bracket", "a={b,c}": "set", "a=-1": "negative",
	} {
		_, err := attributes.ParseSelector(input)
		wantError(t, input, err, want)
	}
}
