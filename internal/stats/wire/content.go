package wire

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// A Number is null in JSON if it is NaN or infinite, which JSON cannot hold.
type Number float64

// MarshalJSON implements json.Marshaler.
func (n Number) MarshalJSON() ([]byte, error) {
	if f := float64(n); !math.IsNaN(f) && !math.IsInf(f, 0) {
		return json.Marshal(f)
	}
	return []byte("null"), nil
}

// UnmarshalJSON reads null as NaN.
func (n *Number) UnmarshalJSON(data []byte) error {
	*n = Number(math.NaN())
	return json.Unmarshal(data, (*float64)(n))
}

// Content is a record's fields as users see them.
type Content struct {
	Values map[string]Number `json:"values" doc:"The numbers. NaN and infinities are null."`
	Labels map[string]string `json:"labels" doc:"The text."`
}

// Content copies the fields out. Of a name that repeats, the last is kept.
func (f Fields) Content() Content {
	c := Content{Values: map[string]Number{}, Labels: map[string]string{}}
	for field := range f.All() {
		if field.IsLabel {
			c.Labels[string(field.Name)] = string(field.Text)
		} else {
			c.Values[string(field.Name)] = Number(field.Value)
		}
	}
	return c
}

// JSONLine encodes v and a newline. Unlike encoding/json, it escapes every
// character that a terminal could act on.
func JSONLine[T any](v T) ([]byte, error) {
	data, err := json.Marshal(v)
	hidden := func(r rune) bool { return !unicode.IsPrint(r) }
	if err != nil || !bytes.ContainsFunc(data, hidden) {
		return append(data, '\n'), err
	}
	var line []byte
	for _, r := range string(data) {
		if !hidden(r) {
			line = utf8.AppendRune(line, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			line = fmt.Appendf(line, `\u%04x`, unit)
		}
	}
	return append(line, '\n'), nil
}
