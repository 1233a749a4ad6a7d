package main

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A statsPrinter prints records a page at a time, under one header.
type statsPrinter struct {
	out     io.Writer
	format  string
	started bool
	widths  []int // of a table's columns so far
}

func newStatsPrinter(out io.Writer, format string) (*statsPrinter, error) {
	if format != "table" && format != "json" && format != "csv" {
		return nil, fmt.Errorf("-o is %q; want table, json or csv", format)
	}
	return &statsPrinter{out: out, format: format}, nil
}

func (p *statsPrinter) records(records []db.Record) error {
	var rows [][]string
	switch p.format {
	case "json":
		return printJSONLines(p.out, records)
	case "csv":
		for _, r := range records {
			rows = append(rows, valueRows(r)...)
		}
		return p.csv(valueColumns, rows)
	}
	for _, r := range records {
		rows = append(rows, []string{r.Time.Format(time.RFC3339), r.Node, r.Framework, r.Task, r.File, pairs(r.Values, figure), pairs(r.Labels, word)})
	}
	return p.table("TIME NODE FRAMEWORK TASK FILE VALUES LABELS", rows)
}

const valueColumns = "time node subcluster framework task task_name file name value labels"

// valueRows has a row for each value, with more text at its end. Jobs choose their own
// fields, so that is the one shape whose columns are known before the last record.
func valueRows(r db.Record, more ...string) (rows [][]string) {
	head := append([]string{r.Time.Format(time.RFC3339Nano)}, inert(r.Node, r.Subcluster, r.Framework, r.Task, r.TaskName, r.File)...)
	tail := inert(append([]string{pairs(r.Labels, word)}, more...)...)
	for _, name := range slices.Sorted(maps.Keys(r.Values)) {
		rows = append(rows, slices.Concat(head, inert(name), []string{figure(r.Values[name])}, tail))
	}
	if len(r.Values) == 0 {
		rows = append(rows, slices.Concat(head, []string{"", ""}, tail))
	}
	return rows
}

// runs prints last values, with what is known of their tasks.
func (p *statsPrinter) runs(records []db.Record) error {
	if p.format == "json" {
		return printJSONLines(p.out, records)
	}
	var rows [][]string
	for _, r := range records {
		run := cmp.Or(r.Run, &wire.Run{})
		if p.format == "csv" {
			rows = append(rows, valueRows(r, r.JobName, stateOf(r), clock(run.Started), clock(run.Ended), pairs(run.Labels, word))...)
			continue
		}
		rows = append(rows, []string{
			clock(r.Time), r.Framework, r.JobName, r.Task, stateOf(r), r.File, pairs(r.Values, figure), pairs(r.Labels, word), pairs(run.Labels, word),
		})
	}
	if p.format == "csv" {
		return p.csv(valueColumns+" job state started ended task_labels", rows)
	}
	return p.table("TIME FRAMEWORK JOB TASK STATE FILE VALUES LABELS TASK-LABELS", rows)
}

// stateOf is how a task ended, if that is known, and otherwise its status.
func stateOf(r db.Record) string {
	if r.Status == db.Ended && r.Run.State != "" {
		return r.Run.State
	}
	return string(r.Status)
}

func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

func (p *statsPrinter) problems(problems []db.Problem) error {
	var rows [][]string
	for _, q := range problems {
		rows = append(rows, []string{q.Last.Format(time.RFC3339), q.Node, q.Framework, q.Task, q.File, q.Reason, strconv.FormatUint(q.Count, 10), q.Message})
	}
	const header = "last node framework task file reason count message"
	switch p.format {
	case "json":
		return printJSONLines(p.out, problems)
	case "csv":
		for _, row := range rows {
			inert(row...)
		}
		return p.csv(header, rows)
	}
	return p.table(strings.ToUpper(header), rows)
}

func printJSONLines[T any](out io.Writer, items []T) error {
	var text []byte
	for _, item := range items {
		line, err := wire.JSONLine(item)
		if err != nil {
			return err
		}
		text = append(text, line...)
	}
	_, err := out.Write(text)
	return err
}

func (p *statsPrinter) headed(header string, rows [][]string) [][]string {
	if p.started {
		return rows
	}
	p.started = true
	return slices.Insert(rows, 0, strings.Fields(header))
}

func (p *statsPrinter) csv(header string, rows [][]string) error {
	return csv.NewWriter(p.out).WriteAll(p.headed(header, rows))
}

// table keeps its columns at least as wide as they have been, so that pages line up.
func (p *statsPrinter) table(header string, rows [][]string) error {
	if len(rows) == 0 {
		return nil
	}
	const widest = 80 // so that one huge cell does not pad every row after it
	rows = p.headed(header, rows)
	if p.widths == nil {
		p.widths = make([]int, len(rows[0]))
	}
	for _, row := range rows {
		for i, cell := range row {
			if row[i] = display.Text(cell); cell == "" {
				row[i] = "-"
			}
			p.widths[i] = max(p.widths[i], min(widest, utf8.RuneCountInString(row[i])))
		}
	}
	var text []byte
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			text = fmt.Appendf(text, "%-*s  ", p.widths[i], cell)
		}
		text = fmt.Appendln(text, row[len(row)-1])
	}
	_, err := p.out.Write(text)
	return err
}

// inert changes cells so that neither a spreadsheet nor a terminal acts on them.
func inert(cells ...string) []string {
	for i, cell := range cells {
		if cells[i] = display.Text(cell); strings.IndexAny(strings.TrimSpace(cells[i]), "=+-@") == 0 {
			cells[i] = "'" + cells[i]
		}
	}
	return cells
}

func pairs[V any](m map[string]V, show func(V) string) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(m)) {
		words = append(words, word(name)+"="+show(m[name]))
	}
	return strings.Join(words, " ")
}

// word quotes text that could be taken for several pairs.
func word(text string) string {
	if text == "" || strings.ContainsAny(text, ` ="`) {
		return strconv.Quote(text)
	}
	return text
}

func figure(n wire.Number) string {
	if size := math.Abs(float64(n)); size != 0 && (size < 1e-6 || size >= 1e21) {
		return strconv.FormatFloat(float64(n), 'e', -1, 64)
	}
	return strconv.FormatFloat(float64(n), 'f', -1, 64)
}
