package attributes

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const (
	maxKeys       = 256
	maxNameBytes  = 128
	maxValueBytes = 1024
)

// A Patch gives the values that some names are to have, as the user typed
// them. A name with no values is removed.
type Patch map[string][]string

// ParsePatch reads arguments of the forms KEY=VALUE and KEY-. It leaves
// judging them to [Patch.Check].
func ParsePatch(args []string) (Patch, error) {
	p := make(Patch, len(args))
	for _, arg := range args {
		var values []string
		name, value, ok := strings.Cut(arg, "=")
		if ok {
			values = []string{value}
		} else {
			name, ok = strings.CutSuffix(arg, "-")
		}
		if !ok || name == "" {
			return nil, fmt.Errorf("%q is not a change; write KEY=VALUE to set an attribute or KEY- to remove it", arg)
		}
		if _, twice := p[name]; twice {
			return nil, fmt.Errorf("attribute %q is given twice; keep one", name)
		}
		p[name] = values
	}
	return p, nil
}

// Check refuses what Mesos would reject, and what would become a second
// attribute or not survive a flag file. It also refuses over 256 names, a name
// over 128 bytes and a value over 1024. Where Mesos would alter a value, a
// warning says what frameworks will see. So does one where a value looks like a slip.
func (p Patch) Check() (warnings []string, err error) {
	if len(p) > maxKeys {
		return nil, fmt.Errorf("%d attributes in one change is over the limit of %d; split the change", len(p), maxKeys)
	}
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if err := checkName(name, len(p[name]) == 0); err != nil {
			return nil, fmt.Errorf("attribute %.*q: %w", maxNameBytes, name, err)
		}
		for _, typed := range p[name] {
			if err := checkText("value", typed, maxValueBytes); err != nil {
				return nil, fmt.Errorf("attribute %q: %w", name, err)
			}
			a, err := parseAttribute(name, typed)
			if err != nil {
				return nil, err
			}
			if err := a.checkFirst(); err != nil {
				return nil, err
			}
			for _, how := range []string{slip(name, typed), alteration(typed, a.Value)} {
				if how != "" {
					warnings = append(warnings, name+"="+typed+": "+how)
				}
			}
		}
	}
	return warnings, nil
}

func checkName(name string, removing bool) error {
	switch {
	case name == "":
		return errors.New("the name is empty")
	case strings.ContainsAny(name, ":;="):
		return errors.New("a name cannot hold ':', ';' or '='")
	// A flag such as "a:1; b:2" leaves a name with a space, which must be removable.
	case !removing && strings.ContainsFunc(name, unicode.IsSpace):
		return errors.New("a name cannot hold white space; use '-' or '_'")
	}
	return checkText("name", name, maxNameBytes)
}

func checkText(what, s string, limit int) error {
	if len(s) > limit {
		return fmt.Errorf("the %s has %d bytes; shorten it to %d", what, len(s), limit)
	}
	if !utf8.ValidString(s) {
		return fmt.Errorf("the %s is not valid UTF-8", what)
	}
	for _, c := range s {
		if c == '\uFEFF' || unicode.In(c, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			return fmt.Errorf("the %s holds the control character %+q; remove it", what, c)
		}
	}
	return nil
}

// checkFirst refuses an attribute that cannot start a flag's value.
func (a Attribute) checkFirst() error {
	if strings.HasPrefix(List{a}.String(), "file://") {
		return fmt.Errorf("attribute %q: Mesos would take %q for a file to read attributes from; use another name", a.Name, List{a})
	}
	return nil
}

// quotes are those of shells, and those that word processors put in their place.
const quotes = "\"'`‘’“”"

// secondPair matches the start of another attribute within a value. A URL's query is not one.
var secondPair = regexp.MustCompile(`^[^?]*[, ] *[\w./-]+[=:]`)

// slip says why an attribute that Mesos accepts is probably not what was meant, or nothing.
func slip(name, typed string) string {
	switch {
	case secondPair.MatchString(typed):
		return "this is one attribute with one value; to set several, give each by itself, as in rack=c ssd=true"
	case strings.Trim(typed, quotes) != typed || strings.Trim(name, quotes) != name:
		return "the quotes are part of the attribute, and frameworks will see them; leave them out"
	case strings.Trim(typed, ",") != typed || strings.Contains(name, ","):
		return "the comma is part of the attribute; to set several, put only a space between them"
	case strings.HasPrefix(typed, "="):
		return "the second = is part of the value; write KEY=VALUE"
	}
	return ""
}

// alteration says how v differs from what was typed, or nothing if it does not.
func alteration(typed string, v Value) string {
	seen := v.String()
	switch {
	case v.Kind == Text && seen != typed:
		return "Mesos drops spaces, so frameworks will see " + seen
	case v.Kind == Ranges && seen != strings.ReplaceAll(typed, " ", ""):
		return "Mesos reads this as ranges, so frameworks will see " + seen
	case v.Kind == Scalar && rounded(v.Scalar) != v.Scalar:
		return fmt.Sprintf("Mesos reads this as a number, so frameworks will see %s, which Mesos cannot tell from %s; start it with a letter to keep it as text",
			seen, formatScalar(rounded(v.Scalar)))
	case v.Kind == Scalar && seen != typed:
		return "Mesos reads this as a number, so frameworks will see " + seen + "; start it with a letter to keep it as text"
	}
	return ""
}

// Apply returns l as p would have it. Existing names keep their places, and new
// ones follow in sorted order. It refuses only what Mesos would reject or read
// as something else, so it can put back a value that [Patch.Check] dislikes.
func (l List) Apply(p Patch) (List, error) {
	names := slices.Sorted(maps.Keys(p))
	pending := make(map[string]List, len(p))
	for _, name := range names {
		for _, value := range p[name] {
			a, err := parseAttribute(name, value)
			if err != nil {
				return nil, err
			}
			pending[name] = append(pending[name], a)
		}
	}
	last := make(map[string]int, len(l))
	for i, a := range l {
		last[a.Name] = i
	}
	var next List
	for i, a := range l {
		if _, patched := p[a.Name]; !patched {
			next = append(next, a)
			continue
		}
		// Each place of a repeated name takes one value, and the last takes the rest.
		values := pending[a.Name]
		n := len(values)
		if i != last[a.Name] {
			n = min(n, 1)
		}
		next, pending[a.Name] = append(next, values[:n]...), values[n:]
	}
	for _, name := range names {
		next = append(next, pending[name]...)
	}
	if len(next) > 0 {
		if err := next[0].checkFirst(); err != nil {
			return nil, err
		}
	}
	return next, nil
}
