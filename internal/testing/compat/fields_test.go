package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// fields are the leaves of a JSON document, as JSON, by paths such as .nodes[0].name.
type fields map[string]string

func flatten(t *testing.T, document []byte) fields {
	t.Helper()
	f := fields{}
	f.add("", bytes.TrimSpace(decode[json.RawMessage](t, document)))
	return f
}

func (f fields) add(path string, value json.RawMessage) {
	var object map[string]json.RawMessage
	var array []json.RawMessage
	var text *string
	switch {
	case json.Unmarshal(value, &object) == nil && object != nil:
		f[path] = "an object"
		for key, member := range object {
			f.add(path+"."+key, member)
		}
	case json.Unmarshal(value, &array) == nil && array != nil:
		f[path] = fmt.Sprint("a list of ", len(array))
		for i, element := range array {
			f.add(fmt.Sprintf("%s[%d]", path, i), element)
		}
	case json.Unmarshal(value, &text) == nil && text != nil:
		f[path] = fmt.Sprintf("%q", *text)
	default:
		// Mesos writes whole numbers with a point.
		f[path] = strings.TrimSuffix(string(value), ".0")
	}
}

// include fails unless f has every one of want, with the same value.
func (f fields) include(want fields) error {
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(want)) {
		if got, ok := f[path]; !ok {
			errs = append(errs, fmt.Errorf("%s is missing; want %s", path, want[path]))
		} else if got != want[path] {
			errs = append(errs, fmt.Errorf("%s is %s; want %s", path, got, want[path]))
		}
	}
	return errors.Join(errs...)
}

// without drops the fields whose paths match.
func (f fields) without(paths *regexp.Regexp) fields {
	maps.DeleteFunc(f, func(path, _ string) bool { return paths.MatchString(path) })
	return f
}

var index = regexp.MustCompile(`\[\d+\]`)

// sameAnswers compares documents by name. Today's may have fields that none of the released
// ones has. A field that a released one leaves out, and another has, was false or empty
// there, and must stay so.
func sameAnswers(t *testing.T, released, today map[string]fields) {
	t.Helper()
	known := map[string]bool{}
	for _, document := range released {
		for path := range document {
			known[index.ReplaceAllString(path, "[]")] = true
		}
	}
	for name, want := range released {
		if err := today[name].include(want); err != nil {
			t.Errorf("%s:\n%v", name, err)
		}
		for path, got := range today[name] {
			empty := slices.Contains([]string{"false", "0", `""`, "null", "a list of 0"}, got)
			if _, was := want[path]; !was && !empty && known[index.ReplaceAllString(path, "[]")] {
				t.Errorf("%s: %s is %s; the release left it out", name, path, got)
			}
		}
	}
}
