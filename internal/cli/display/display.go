// Package display prints nodes, plans and progress for people. Names and values
// come from users and frameworks, so nothing that it prints can drive a terminal.
package display

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf16"
)

// Text returns s with all that is not printable spelled out.
func Text(s string) string {
	var b strings.Builder
	for _, r := range s {
		if unicode.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Line prints one line.
func Line(w io.Writer, format string, args ...any) {
	fmt.Fprintln(w, Text(fmt.Sprintf(format, args...)))
}

// Error prints an error, which may have several lines, behind a program's name.
func Error(w io.Writer, program string, err error) {
	for line := range strings.Lines(err.Error()) {
		Line(w, "%s: %s", program, strings.TrimSuffix(line, "\n"))
	}
}

// JSON prints v indented.
func JSON[T any](w io.Writer, v T) error { return printJSON(w, v, "  ") }

// JSONLine prints v on one line.
func JSONLine[T any](w io.Writer, v T) error { return printJSON(w, v, "") }

// printJSON escapes more than encoding/json, which stops at the ASCII controls.
func printJSON[T any](w io.Writer, v T, indent string) error {
	var plain, safe strings.Builder
	e := json.NewEncoder(&plain)
	e.SetIndent("", indent)
	e.SetEscapeHTML(false)
	if err := e.Encode(v); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r == '\n' || unicode.IsPrint(r) {
			safe.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&safe, `\u%04x`, unit)
		}
	}
	_, err := io.WriteString(w, safe.String())
	return err
}

// A Table lines up columns. It prints on Flush.
type Table struct{ w *tabwriter.Writer }

// NewTable returns a table, with a header if one is given.
func NewTable(w io.Writer, header ...string) Table {
	t := Table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)}
	if len(header) > 0 {
		t.Row(header...)
	}
	return t
}

// Row adds a row. An empty cell shows as a dash.
func (t Table) Row(cells ...string) {
	shown := make([]string, len(cells))
	for i, c := range cells {
		if shown[i] = Text(c); c == "" {
			shown[i] = "-"
		}
	}
	fmt.Fprintln(t.w, strings.Join(shown, "\t"))
}

// Field adds a labelled value, unless it is empty.
func (t Table) Field(label, value string) {
	if value != "" {
		t.Row(label+":", value)
	}
}

// Flush prints the table.
func (t Table) Flush() error { return t.w.Flush() }

// Attributes returns attributes as KEY=VALUE words, sorted.
func Attributes(m map[string]string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(m)) {
		words = append(words, name+"="+m[name])
	}
	return strings.Join(words, " ")
}
