package agentcfg

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// unknownRole stands in for a default role that a layout cannot see.
const unknownRole = "the-default-role"

// checkValue refuses a value that would stop the agent from starting.
func checkValue(name, value string) error {
	var err error
	switch {
	case name == attributesFlag:
		_, err = attributes.Parse(value)
	case name == resourcesFlag:
		_, err = resources.Parse(value, "*")
	case strings.HasPrefix(value, "file://"): // resolved only for the two above
	case name == defaultRoleFlag:
		err = resources.CheckRole(value)
	case isBoolean(name) && !slices.Contains([]string{"true", "false", "1", "0"}, value):
		err = fmt.Errorf("%s must be true or false", name)
	}
	switch {
	case err == nil:
		return nil
	case strings.ContainsAny(value, "\r\ufeff"):
		return fmt.Errorf("%w; save it with LF line endings and no byte order mark", err)
	case name == resourcesFlag && strings.Contains(value, "\n") && !isJSON(value):
		return fmt.Errorf("%w; text resources must be one line, joined by \";\", and Mesos does not drop the last newline of a file:// value", err)
	}
	return err
}

func (flags Flags) check() error {
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		if err := checkValue(name, flags[name].Value); err != nil {
			return wouldNotStart(flags[name].Source, err)
		}
	}
	return nil
}

func wouldNotStart(source string, cause error) error {
	return fmt.Errorf("%q would stop the agent from starting: %w", source, cause)
}

func isJSON(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "[") }

// sameValue reports whether two values of a flag mean the same to Mesos.
func sameValue(name, a, b, defaultRole string) bool {
	switch name {
	case attributesFlag:
		x, errX := attributes.Parse(a)
		y, errY := attributes.Parse(b)
		return errX == nil && errY == nil && len(attributes.Diff(x, y)) == 0
	case resourcesFlag:
		x, errX := resources.Parse(a, defaultRole)
		y, errY := resources.Parse(b, defaultRole)
		return errX == nil && errY == nil && x.Equal(y) && slices.Equal(declared(a), declared(b))
	}
	return a == b
}

// declared lists the resources that valid text names. Mesos detects the rest,
// so "cpus:0" differs from no cpus at all.
func declared(text string) []string {
	names, _ := resources.Names(text)
	slices.Sort(names)
	return slices.Compact(names)
}

// attributeEntry matches one attribute and the separators before it.
var attributeEntry = regexp.MustCompile(`([;\n]*)(([^;\n:]*)[^;\n]+)`)

// patchAttributes applies a patch to the text of an attributes flag. Whatever
// already holds keeps its bytes, and new values are written as they were typed.
func patchAttributes(flag Flag, patch attributes.Patch) (string, error) {
	old, err := attributes.Parse(flag.Value)
	if err != nil {
		return "", wouldNotStart(flag.Source, err)
	}
	next, err := old.Apply(patch)
	if err != nil {
		return "", err
	}
	changed := map[string]bool{}
	for _, diff := range attributes.Diff(old, next) {
		changed[diff.Name] = true
	}
	if len(changed) == 0 {
		return flag.Value, nil
	}

	type entry struct{ before, text string }
	found := map[string][]entry{}
	lead, separator := "", ";"
	for i, m := range attributeEntry.FindAllStringSubmatch(flag.Value, -1) {
		if i == 0 {
			lead, m[1] = m[1], ""
		} else {
			separator = m[1][:1]
		}
		found[m[3]] = append(found[m[3]], entry{m[1], m[2]})
	}

	var text strings.Builder
	seen := map[string]int{}
	for i, a := range next {
		var e entry
		n := seen[a.Name]
		seen[a.Name]++
		if n < len(found[a.Name]) {
			e = found[a.Name][n]
		}
		if changed[a.Name] {
			e.text = a.Name + ":" + patch[a.Name][n]
		}
		if e.before = cmp.Or(e.before, separator); i == 0 {
			e.before = lead
		}
		text.WriteString(e.before + e.text)
	}
	if len(next) > 0 {
		text.WriteString(suffix(flag.Value, ";\n"))
	}
	return text.String(), nil
}

// suffix returns the run of characters from set that ends text.
func suffix(text, set string) string { return text[len(strings.TrimRight(text, set)):] }
