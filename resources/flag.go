package resources

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/attrctl/attrctl/attributes"
)

const (
	maxFlagBytes = 256 << 10
	whitespace   = " \t\n\r" // what Mesos trims
)

// Parse reads the value of an agent's --resources flag, which is either text
// such as "cpus:2;mem(web):512" or a JSON array. What names no role gets
// defaultRole. The result is merged, and has nothing of size zero.
//
// Parse refuses what Mesos would. It also refuses over 256 KiB, invalid UTF-8,
// and a byte order mark, which Mesos would make part of the first name.
func Parse(text, defaultRole string) (List, error) {
	declared, err := declarations(text, defaultRole)
	if err != nil {
		return nil, err
	}
	l := declared.Plus(nil)
	kinds := make(map[string]attributes.Kind)
	for _, r := range l {
		if kind, seen := kinds[r.Name]; seen && kind != r.Value.Kind {
			return nil, fmt.Errorf("resource %q is given as two types; use only numbers, only ranges or only sets for it", r.Name)
		}
		kinds[r.Name] = r.Value.Kind
		if err := checkAmount(r.Value); err != nil {
			return nil, fmt.Errorf("resource %q in total: %w", r.Name, err)
		}
	}
	return l, nil
}

// Names returns each name that a --resources value declares, in order. An agent
// detects cpus, mem, disk and ports only if they are not among these, so names
// of size zero count.
func Names(text string) ([]string, error) {
	declared, err := declarations(text, unreserved)
	if err != nil {
		return nil, err
	}
	var names []string
	seen := make(map[string]bool)
	for _, r := range declared {
		if !seen[r.Name] {
			names, seen[r.Name] = append(names, r.Name), true
		}
	}
	return names, nil
}

func declarations(text, defaultRole string) (List, error) {
	switch {
	case len(text) > maxFlagBytes:
		return nil, fmt.Errorf("resources of %d bytes are over the limit of %d", len(text), maxFlagBytes)
	case !utf8.ValidString(text) || strings.HasPrefix(text, "\uFEFF"):
		return nil, errors.New("resources must be UTF-8 without a byte order mark, or Mesos misreads them; save them that way")
	}
	parse := parseText
	if start := strings.TrimLeft(text, whitespace); strings.HasPrefix(start, "[") || strings.HasPrefix(start, "{") {
		parse = parseJSON
	}
	l, err := parse(text, defaultRole)
	if err != nil {
		return nil, err
	}
	for _, r := range l {
		if err := r.checkDeclarable(); err != nil {
			return nil, fmt.Errorf("resource %q: %w", r.Name, err)
		}
	}
	return l, nil
}

func parseJSON(text, defaultRole string) (List, error) {
	var raw []json.RawMessage
	err := json.Unmarshal([]byte(text), &raw)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("resources are not valid JSON at line %d: %w", 1+strings.Count(text[:syntax.Offset], "\n"), err)
	} else if err != nil {
		return nil, errors.New("resources in JSON must be an array; put them between [ and ]")
	}
	l := make(List, len(raw))
	for i, data := range raw {
		if l[i], err = readJSON(data, defaultRole); err != nil {
			return nil, err
		}
	}
	return l, nil
}

func parseText(text, defaultRole string) (List, error) {
	var l List
	for entry := range strings.SplitSeq(text, ";") {
		if entry == "" {
			continue
		}
		r, err := parseEntry(entry, defaultRole)
		if err != nil && strings.ContainsAny(entry, "\r\n") {
			err = fmt.Errorf("%w (Mesos does not skip line ends here, even a last one; remove them, or use JSON)", err)
		}
		if err != nil {
			return nil, fmt.Errorf("resource %.200q: %w", entry, err)
		}
		l = append(l, r)
	}
	return l, nil
}

func parseEntry(entry, role string) (Resource, error) {
	pair := strings.FieldsFunc(entry, func(c rune) bool { return c == ':' })
	if len(pair) != 2 {
		return Resource{}, errors.New("write name:amount or name(role):amount, with ';' between resources")
	}
	name, rest, hasRole := strings.Cut(pair[0], "(")
	if hasRole {
		inside, _, closed := strings.Cut(rest, ")")
		if !closed || strings.Contains(name, ")") {
			return Resource{}, errors.New("a parenthesis has no partner; write name(role):amount")
		}
		role = strings.Trim(inside, whitespace)
	}
	value, err := attributes.ParseValue(pair[1])
	if err != nil {
		return Resource{}, err
	}
	if value.Kind == attributes.Text {
		return Resource{}, errors.New("the amount must be a number with no unit such as 1.5, ranges such as [1-5], or a set such as {a,b}")
	}
	r := Resource{Name: strings.Trim(name, whitespace), Value: value}
	if role != unreserved {
		r.Reservations = []Reservation{{Role: role}}
	}
	return r, nil
}

// checkDeclarable says why an agent would not start with r in its flags.
func (r Resource) checkDeclarable() error {
	rest, source := r.unknown(), r.otherSource()
	switch {
	case r.Name == "":
		return errors.New("the name is empty")
	case r.Volume != "" || lookup(rest, "disk", "persistence") != nil || rest["shared"] != nil:
		return errors.New(`a persistent volume cannot be declared; remove "persistence" and "shared", and create it through the master`)
	case rest["revocable"] != nil:
		return errors.New(`a revocable resource cannot be declared; remove "revocable"`)
	case len(r.Reservations) > 1 || len(r.Reservations) == 1 && r.Reservations[0].Dynamic:
		return errors.New(`only one static reservation can be declared; give a "role" alone`)
	case r.Name != "disk" && (r.Disk != nil || rest["disk"] != nil):
		return errors.New(`only a resource named "disk" can have a "disk" object`)
	case source != nil && source["type"] != "BLOCK" && source["type"] != "RAW":
		return errors.New(`the "type" of a disk source must be "MOUNT", "PATH", "BLOCK" or "RAW"`)
	case source["mount"] != nil || source["path"] != nil:
		return errors.New(`a BLOCK or RAW disk cannot have a "mount" or a "path"`)
	}
	if err := CheckRole(r.Role()); err != nil {
		return err
	}
	return checkAmount(r.Value)
}

func checkAmount(v attributes.Value) error {
	switch {
	case v.Scalar != 0 && rounded(v.Scalar) <= 0:
		return fmt.Errorf("%v is too small; use 0, or at least 0.001", v.Scalar)
	case v.Scalar*1000 >= 1<<63:
		return fmt.Errorf("%v overflows Mesos's arithmetic; use a larger unit", v.Scalar)
	case len(normalized(v).Set) != len(v.Set):
		return errors.New("the set has an item twice; keep one")
	}
	for i, r := range v.Ranges {
		if r.Begin > r.End {
			return fmt.Errorf("range %d-%d runs backwards; put the lower end first", r.Begin, r.End)
		}
		for _, later := range v.Ranges[i+1:] {
			if r.Begin <= later.Begin && later.Begin <= r.End {
				return fmt.Errorf("ranges %d-%d and %d-%d overlap; join them", r.Begin, r.End, later.Begin, later.End)
			}
		}
	}
	return nil
}

// Flag returns l as a value for --resources, on one line. Every role is spelled
// out, so the agent's --default_role does not matter. The value is JSON if
// asJSON is set or if text cannot hold l. Each name in zero that l lacks is
// declared with size zero, which stops the agent from detecting it.
//
// A list that no flag can hold, such as one with a volume, gives a value that
// [Parse] refuses.
func (l List) Flag(asJSON bool, zero ...string) string {
	l = l.Plus(nil)
	for _, name := range zero {
		if !slices.ContainsFunc(l, func(r Resource) bool { return r.Name == name }) {
			kind := attributes.Scalar
			if name == "ports" {
				kind = attributes.Ranges
			}
			l = append(l, Resource{Name: name, Value: attributes.Value{Kind: kind}})
		}
	}
	if text, ok := l.text(); ok && !asJSON {
		return text
	}
	objects := make([]object, len(l))
	for i, r := range l {
		objects[i], _ = r.object() // nil on error, which is written as null and refused
		if objects[i] != nil && len(r.Reservations) == 0 {
			objects[i]["role"] = unreserved
		}
	}
	data, err := json.Marshal(objects)
	if err != nil {
		return "[null]"
	}
	return string(data)
}

// text returns l in the text form, and whether that reads back as l.
func (l List) text() (string, bool) {
	entries := make([]string, len(l))
	for i, r := range l {
		if strings.ContainsAny(r.Name+r.Role(), ";:()[]{}") {
			return "", false
		}
		entries[i] = r.Name + "(" + r.Role() + "):" + r.Value.String()
	}
	text := strings.Join(entries, ";")
	back, err := Parse(text, unreserved)
	return text, err == nil && printable(text) && back.Equal(l)
}
