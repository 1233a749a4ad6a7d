package attributes

import (
	"errors"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// A Selector picks agents by their attributes. The zero value picks them all.
type Selector struct{ terms []term }

// A term asks that a name has one of some values, or any value if none is
// listed. A negated term asks the opposite.
type term struct {
	name    string
	values  []Value
	negated bool
}

// Besides the operators, a name leaves out ':', ';', '<' and '>', so that
// "rack:a" and "level>3" are errors and not tests for names that nobody has.
const selectorName = `([^\s,=!()\[\]{}:;<>]+)`

var (
	existsTerm = regexp.MustCompile(`^(!?)\s*` + selectorName + `$`)
	equalsTerm = regexp.MustCompile(`^` + selectorName + `\s*(!=|==|=)(.*)$`)
	inTerm     = regexp.MustCompile(`^` + selectorName + `\s+(in|notin)\s*\((.*)\)$`)
)

// ParseSelector reads terms in the style of kubectl, separated by commas, all
// of which must hold:
//
//	a=b  a==b  a in (b,c)    some value of a is one of these
//	a!=b  a notin (b,c)      no value of a is, or there is no a
//	a                        there is an a
//	!a                       there is none
func ParseSelector(s string) (Selector, error) {
	var sel Selector
	if strings.TrimSpace(s) == "" {
		return sel, nil
	}
	for _, text := range splitOutsideBrackets(s) {
		t, err := parseTerm(text)
		if err != nil {
			return Selector{}, fmt.Errorf("selector %q: %w", s, err)
		}
		sel.terms = append(sel.terms, t)
	}
	return sel, nil
}

// splitOutsideBrackets splits s at commas that no bracket encloses, and trims the pieces.
func splitOutsideBrackets(s string) []string {
	var pieces []string
	depth, start := 0, 0
	for i, c := range s {
		switch {
		case strings.ContainsRune("([{", c):
			depth++
		case strings.ContainsRune(")]}", c):
			depth--
		case c == ',' && depth == 0:
			pieces = append(pieces, strings.TrimSpace(s[start:i]))
			start = i + 1
		}
	}
	return append(pieces, strings.TrimSpace(s[start:]))
}

func parseTerm(s string) (term, error) {
	if m := existsTerm.FindStringSubmatch(s); m != nil {
		return newTerm(m[2], m[1] == "!")
	}
	if m := equalsTerm.FindStringSubmatch(s); m != nil {
		return newTerm(m[1], m[2] == "!=", strings.TrimSpace(m[3]))
	}
	if m := inTerm.FindStringSubmatch(s); m != nil {
		return newTerm(m[1], m[2] == "notin", splitOutsideBrackets(m[3])...)
	}
	if s == "" {
		return term{}, errors.New("a term is empty; remove the extra comma")
	}
	return term{}, fmt.Errorf("%q is not a term; write a=b, a!=b, a in (b,c), a notin (b,c), a or !a", s)
}

// newTerm refuses likely slips, since one in a negated term would pick every agent.
func newTerm(name string, negated bool, values ...string) (term, error) {
	if err := checkName(name, false); err != nil {
		return term{}, err
	}
	t := term{name: name, negated: negated}
	for _, text := range values {
		a, err := parseAttribute(name, text)
		switch {
		case err != nil:
			return term{}, err
		case a.Value.Kind != Ranges && strings.ContainsFunc(text, unicode.IsSpace):
			return term{}, fmt.Errorf("%q has a space, which Mesos drops from values; remove it, or separate terms with a comma", text)
		case text[0] == '=':
			return term{}, fmt.Errorf("%q has one '=' too many", text)
		}
		t.values = append(t.values, a.Value)
	}
	return t, nil
}

// Matches reports whether l meets every term. Values compare as in
// [Value.Equal], so level=1.0 matches a level of 1.
func (s Selector) Matches(l List) bool {
	for _, t := range s.terms {
		if slices.ContainsFunc(l, t.names) == t.negated {
			return false
		}
	}
	return true
}

// Terms yields each term as a selector of its own, with the one name that it looks at.
func (s Selector) Terms() iter.Seq2[string, Selector] {
	return func(yield func(string, Selector) bool) {
		for i, t := range s.terms {
			if !yield(t.name, Selector{s.terms[i : i+1]}) {
				return
			}
		}
	}
}

func (t term) names(a Attribute) bool {
	return a.Name == t.name && (len(t.values) == 0 || slices.ContainsFunc(t.values, a.Value.Equal))
}

// String returns text that [ParseSelector] reads back as the same selector.
func (s Selector) String() string {
	terms := make([]string, len(s.terms))
	for i, t := range s.terms {
		terms[i] = t.String()
	}
	return strings.Join(terms, ",")
}

func (t term) String() string {
	bang, not := "", ""
	if t.negated {
		bang, not = "!", "not"
	}
	values := make([]string, len(t.values))
	for i, v := range t.values {
		values[i] = v.String()
	}
	switch len(values) {
	case 0:
		return bang + t.name
	case 1:
		return t.name + bang + "=" + values[0]
	default:
		return t.name + " " + not + "in (" + strings.Join(values, ",") + ")"
	}
}
