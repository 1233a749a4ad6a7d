package series

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

const (
	maxLearnedLabels = 128
	// fewRows is how many rows a file may have for each status to be checked whenever it is written.
	fewRows = 32
)

// A file is the rows of one origin.
type file struct {
	set    *Set
	writer *writer
	origin stats.Origin
	seen   time.Time
	labels map[string]*label
	rows   map[string]*Row
	ids    map[uint64]bool // of its series

	// nanos is the time of the latest record, and order counts the records.
	nanos int64
	order uint64
	// unsettled are the rows written at that time that may replace others.
	unsettled []*Row
	problems  []wire.Problem
}

// A record is the fields of one, sorted out.
type record struct {
	labels, values []wire.Field
	key            wire.Fields
}

// learn looks at all of the records' texts before any series is made of them.
func (f *file) learn(records wire.Records) {
	for _, fields := range records.All() {
		for field := range fields.All() {
			if field.IsLabel && !f.isKey(&field) && len(field.Text) > 0 {
				f.label(field.Name).note(field.Text)
			}
		}
	}
}

func (f *file) isKey(field *wire.Field) bool { return field.IsKey || string(field.Name) == f.set.Key }

func (f *file) label(name []byte) *label {
	l := f.labels[string(name)]
	if l == nil {
		if l = newLabel(string(name)); len(f.labels) < maxLearnedLabels {
			f.labels[l.name] = l
		}
	}
	return l
}

// begin ends the rows whose labels no longer hold: all if the node has moved to
// another sub-cluster, and otherwise those on the wrong side of a new verdict.
func (f *file) begin(o stats.Origin, nanos int64) {
	endIf := func(outdated func(*Row) bool) {
		for _, r := range f.rows {
			if outdated(r) {
				f.end(r, nil, nanos)
			}
		}
	}
	if o != f.origin {
		endIf(func(*Row) bool { return true })
		f.origin = o
	}
	for _, l := range f.labels {
		if l.free == l.looksFree() {
			continue
		}
		l.free = !l.free
		endIf(func(r *Row) bool { return (r.Text(l.name) != "") == l.free })
		if l.free && !l.message {
			f.report(1, "%.80q looks like free text, so it is no label in Prometheus; if it tells rows apart, name it in the setting keys", l.name)
		}
	}
}

// add takes in one record, and counts its values that are past a limit.
func (f *file) add(nanos int64, fields wire.Fields) (over uint64) {
	if nanos != f.nanos {
		f.settle()
		f.nanos = nanos
	}
	rec := f.split(fields)
	r := f.rows[string(rec.key)]
	if r == nil {
		if r = f.newRow(rec); r == nil {
			return uint64(len(rec.values))
		}
		if r.mayChange() {
			f.unsettled = append(f.unsettled, r)
		}
	} else if len(f.rows) > 1 && len(f.rows) <= fewRows && r.hasStatus() && !slices.Contains(f.unsettled, r) {
		f.unsettled = append(f.unsettled, r)
	}
	f.order++
	r.nanos, r.order, r.seen = nanos, f.order, f.seen
	if f.set.OnRecord != nil {
		f.set.OnRecord(r, nanos, fields)
	}
	for i := range rec.values {
		v := &rec.values[i]
		s := r.series[string(v.Name)]
		if s == nil {
			if s = f.newSeries(r, v.Name); s == nil {
				over++
				continue
			}
		}
		if s.Value, s.seen = v.Value, f.seen; f.set.OnSample != nil {
			f.set.OnSample(s, nanos)
		}
	}
	return over
}

func (f *file) split(fields wire.Fields) *record {
	rec := &f.set.record
	rec.labels, rec.values, rec.key = rec.labels[:0], rec.values[:0], rec.key[:0]
	for field := range fields.All() {
		if !field.IsLabel {
			rec.values = append(rec.values, field)
		} else if len(field.Text) > 0 && (f.isKey(&field) || !f.label(field.Name).free) { // to Prometheus, an empty label is no label
			rec.labels = append(rec.labels, field)
		}
	}
	if len(rec.labels) > 1 {
		slices.SortStableFunc(rec.labels, func(a, b wire.Field) int { return bytes.Compare(a.Name, b.Name) })
	}
	for _, l := range rec.labels {
		rec.key = rec.key.AppendLabel(l.Name, l.Text)
	}
	return rec
}

func rowCost(key string) int { return 64 + len(key) }

// newRow returns nil past a limit.
func (f *file) newRow(rec *record) *Row {
	key := string(rec.key)
	if len(rec.labels) > maxLabels || len(key) > maxLabelBytes || f.writer.series >= maxWriterSeries || !f.set.budget.take(f.writer, rowCost(key)) {
		return nil
	}
	r := &Row{file: f, key: key, series: map[string]*Series{}}
	for _, field := range rec.labels {
		t := text{label: f.label(field.Name), value: string(field.Text), isKey: f.isKey(&field)}
		// Every label of a Prometheus sample is marked as a key, a status too. A code such as 404 is no status.
		mayChange := !t.isKey || len(rec.values) == 1 && t.name != f.set.Key
		t.isStatus = t.status && mayChange && strings.Trim(t.value, "0123456789") != ""
		r.texts = append(r.texts, t)
	}
	r.labels = labelsOf(f.origin, r.texts)
	f.rows[key] = r
	return r
}

// newSeries returns nil past a limit.
func (f *file) newSeries(r *Row, field []byte) *Series {
	if f.writer.series >= maxWriterSeries {
		return nil
	}
	s := &Series{Field: string(field), Name: metricPrefix + spell(string(field)), Labels: r.labels, Row: r}
	clashes := 0
	for s.ID = s.hash(); f.ids[s.ID]; s.ID = s.hash() {
		clashes++
		s.Labels = withField(r.labels, s.Field, clashes)
	}
	if s.cost = max(s.scrapeBytes(), minCost); !f.set.budget.take(f.writer, s.cost) {
		return nil
	}
	if clashes > 0 {
		f.report(1, "%.80q and another figure both come out as %.80s in Prometheus, so this one has the label %s; rename one", field, s.Name, fieldLabel)
	}
	r.series[s.Field], f.ids[s.ID] = s, true
	f.writer.series++
	return s
}

// settle ends the rows that those of the latest time replace.
func (f *file) settle() {
	for _, r := range f.unsettled {
		for _, old := range f.rows {
			if old.order < r.order && f.rows[r.key] == r && r.replaces(old) {
				f.end(old, r, f.nanos)
			}
		}
	}
	clear(f.unsettled)
	f.unsettled = f.unsettled[:0]
}

func (f *file) end(r, by *Row, nanos int64) {
	if f.set.OnEnd != nil {
		f.set.OnEnd(r, by, nanos)
	}
	f.dropRow(r)
}

func (f *file) dropRow(r *Row) {
	for s := range r.Series() {
		f.dropSeries(s)
	}
	delete(f.rows, r.key)
	f.set.budget.add(f.writer, -rowCost(r.key))
}

func (f *file) dropSeries(s *Series) {
	delete(s.Row.series, s.Field)
	delete(f.ids, s.ID)
	f.writer.series--
	f.set.budget.add(f.writer, -s.cost)
}

func (f *file) forget(cutoff time.Time) {
	for _, r := range f.rows {
		if r.seen.Before(cutoff) {
			f.dropRow(r)
		}
		for s := range r.Series() {
			if s.seen.Before(cutoff) {
				f.dropSeries(s)
			}
		}
	}
}
