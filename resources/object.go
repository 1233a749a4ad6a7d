package resources

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// An object is JSON of no fixed shape. Reading a resource takes the known keys
// out of one, which leaves Resource.Unknown; writing puts them back in. A
// struct would lose unknown keys and, unlike Mesos, ignore their case.
type object = map[string]any

// decode reads an object without its nulls, which Mesos treats as absent.
func decode(data []byte) (object, error) {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	var o object
	if err := d.Decode(&o); err != nil || o == nil {
		return nil, fmt.Errorf("%.40q is not a JSON object", data)
	}
	dropNulls(o)
	return o, nil
}

func dropNulls(v any) {
	switch v := v.(type) {
	case object:
		for key, child := range v {
			if child == nil {
				delete(v, key)
			}
			dropNulls(child)
		}
	case []any:
		for _, child := range v {
			dropNulls(child)
		}
	}
}

// canonical prints what decode returned, and nothing for an empty object.
func canonical(o object) string {
	if len(o) == 0 {
		return ""
	}
	data, _ := json.Marshal(o) // what came from JSON goes back to it
	return string(data)
}

// lookup returns the object at a path, or nil.
func lookup(o object, path ...string) object {
	for _, key := range path {
		o, _ = o[key].(object)
	}
	return o
}

// ensure returns the object at a path, making it if need be.
func ensure(o object, path ...string) object {
	for _, key := range path {
		if lookup(o, key) == nil {
			o[key] = object{}
		}
		o = lookup(o, key)
	}
	return o
}

// putEach makes o[key] a list with an object for each item, on top of any that are there.
func putEach[T any](o object, key string, items []T, put func(object, T)) {
	old, _ := o[key].([]any)
	list := make([]any, len(items))
	copy(list, old)
	for i, item := range items {
		element, ok := list[i].(object)
		if !ok {
			element = object{}
		}
		put(element, item)
		list[i] = element
	}
	o[key] = list
	if len(list) == 0 {
		delete(o, key)
	}
}

// A taker removes values from objects, and remembers the first that was wrong.
type taker struct{ err error }

func (t *taker) failf(format string, args ...any) {
	t.err = cmp.Or(t.err, fmt.Errorf(format, args...))
}

// text takes a string. An empty one stays, as Mesos tells it from an absent one.
func (t *taker) text(o object, key string) string {
	s, ok := o[key].(string)
	if !ok && o[key] != nil {
		t.failf("%q must be a string", key)
	}
	if s != "" {
		delete(o, key)
	}
	return s
}

// digits takes a number, which Mesos also accepts in quotes.
func digits(o object, key string) string {
	defer delete(o, key)
	return fmt.Sprint(o[key])
}

func (t *taker) float(o object, key string) float64 {
	s := digits(o, key)
	f, err := strconv.ParseFloat(s, 64)
	if err != nil || !json.Valid([]byte(s)) {
		t.failf("%q must be a number", key)
	}
	return f
}

func (t *taker) whole(o object, key string) uint64 {
	s := digits(o, key)
	if !json.Valid([]byte(s)) {
		s = ""
	}
	n, err := strconv.ParseUint(s, 10, 64)
	if errors.Is(err, strconv.ErrSyntax) {
		if f, err := strconv.ParseFloat(s, 64); err == nil && f >= 0 && f < 1<<53 && f == math.Trunc(f) {
			return uint64(f) // 31000.0
		}
	}
	if err != nil {
		t.failf("%q must be a whole number, zero or more", key)
	}
	return n
}

// within takes from the object at o[key], if any, and removes it if that empties it.
func (t *taker) within(o object, key string, take func(object)) {
	child := lookup(o, key)
	if child == nil {
		if o[key] != nil {
			t.failf("%q must be an object", key)
		}
		return
	}
	before := len(child)
	take(child)
	if before > 0 && len(child) == 0 {
		delete(o, key)
	}
}

// elements returns a list's elements. Mesos also accepts a lone one without brackets.
func elements(v any) []any {
	list, ok := v.([]any)
	if !ok {
		list = []any{v}
	}
	return slices.DeleteFunc(slices.Clone(list), func(element any) bool { return element == nil })
}

// each takes from every object in the list at o[key], and removes the list if that empties them all.
func (t *taker) each(o object, key string, take func(object)) {
	list := elements(o[key])
	delete(o, key)
	for _, element := range list {
		child, ok := element.(object)
		if !ok {
			t.failf("%q must be a list of objects", key)
			return
		}
		take(child)
		if len(child) > 0 {
			o[key] = list
		}
	}
}
