package marathon

import (
	"strings"
	"testing"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/framework"
)

const yes, no, unknown = framework.Yes, framework.No, framework.Unknown

func attrs(t *testing.T, text string) attributes.List {
	t.Helper()
	list, err := attributes.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestConstraintsAdmitAsMarathonsDo(t *testing.T) {
	for _, c := range []struct {
		rule, agent, placed string
		want                framework.Answer
	}{
		{"rack IS a", "rack:a;rack:b", "", yes},
		{"rack IS b", "rack:a;rack:b", "", no},
		{"level IS 1.10", "level:1.1", "", yes},
		{"level IS 100", "level:100.0004", "", yes},
		{"level IS 0", "level:0", "", yes},
		{"level CLUSTER 1.10", "level:1.10", "", no},
		{"span IS [1-5,9-12]", "span:[9-12,1-5]", "", yes},
		{"rack CLUSTER", "rack:a", "", yes},
		{"rack CLUSTER", "rack:a", "a a", yes},
		{"rack CLUSTER", "rack:a", "b", no},
		{"rack CLUSTER", "rack:a", "b a", unknown},
		{"rack LIKE a|b", "rack:ab", "", no},
		{"rack LIKE r-[1-3]", "rack:r-2", "", yes},
		{"rack UNLIKE r-\\d+", "rack:r-2", "", no},
		{"rack LIKE", "rack:a", "", no},
		{"rack UNLIKE", "rack:a", "", no},
		{"rack LIKE (?!a).*", "rack:b", "", unknown},
		{"rack LIKE .", "rack:é", "", unknown},
		{"rack UNLIKE a", "other:a", "", yes},
		{"rack UNIQUE", "other:a", "", no},
		{"rack UNIQUE", "rack:a", "b c", yes},
		{"rack UNIQUE", "rack:a", "b a", no},
		{"rack MAX_PER 2", "rack:a", "a b b", yes},
		{"rack MAX_PER 2", "rack:b", "a b b", no},
		{"rack GROUP_BY", "rack:a", "a b b", yes},
		{"rack GROUP_BY", "rack:b", "a b b", no},
		{"rack GROUP_BY 3", "rack:a", "a b", no},
		{"rack GROUP_BY 2", "rack:c", "a b", yes},
		{"rack NEAR a", "rack:a", "", unknown},
	} {
		words := append(strings.Fields(c.rule), "")
		rule := constraint{Field: words[0], Operator: words[1], Value: words[2]}.compiled()
		if got := rule.admits(rule.read(site{attributes: attrs(t, c.agent)}), placement{values: strings.Fields(c.placed)}); got != c.want {
			t.Errorf("%s on %s beside %q: got %v, want %v", c.rule, c.agent, c.placed, got, c.want)
		}
	}
}

func TestLaterMarathonsGroupExactly(t *testing.T) {
	for version, want := range map[string]bool{"1.8.222": false, "1.10.26": false, "1.10.27-abc": true, "1.11.0": true, "": false} {
		if groupsExactly(version) != want {
			t.Errorf("%q: want %v", version, want)
		}
	}
	rule := constraint{Field: "rack", Operator: "GROUP_BY", Value: "2"}
	for _, c := range []struct {
		value, placed string
		count         int
		want          framework.Answer
	}{{"c", "a b", 3, no}, {"a", "a b", 3, yes}, {"a", "a b", 2, no}, {"a", "a", 4, yes}, {"b", "a a a b b", 5, no}} {
		if got := rule.admits(c.value, placement{strings.Fields(c.placed), c.count, true}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestOnlyPatternsThatJavaAndGoShareAreCompiled(t *testing.T) {
	for _, shared := range []string{`a|b`, `r-[0-9]{1,3}`, `(?i)WEB`, `(?:a|b)+?`, `[^a-c\]]\.\w*`, `^.*$`} {
		if compileJava(shared) == nil {
			t.Errorf("%s was not compiled", shared)
		}
	}
	for _, differs := range []string{
		`[a-z&&[^b]]`, `[a&&b]`, `[a[b]]`, `[[:alpha:]]`, `[]a]`, `[^]a]`, `a*+`, `(a)\1`, `\pL`, `\v`, `a{,3}`, `(?U)a`, `(?P<n>a)`, `a)(b`, `é`,
	} {
		if compileJava(differs) != nil {
			t.Errorf("%s was compiled", differs)
		}
	}
}
