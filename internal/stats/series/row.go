package series

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/stats"
)

// A Row is the records of one file that have the same labels, free text apart.
type Row struct {
	file   *file
	key    string
	texts  []text
	labels []Label
	series map[string]*Series // by field

	// nanos and order are the time of its latest record, and that record's place in the file.
	nanos int64
	order uint64
	seen  time.Time
}

// A text is one of a row's labels.
type text struct {
	*label
	value string
	// isKey is as in wire.Field. isStatus says that the text is expected to change.
	isKey, isStatus bool
}

// Series yields the row's series, in no order.
func (r *Row) Series() iter.Seq[*Series] { return maps.Values(r.series) }

// Origin returns that of the row's records.
func (r *Row) Origin() stats.Origin { return r.file.origin }

// Has reports whether the row has a value, by the name that the job gave it.
func (r *Row) Has(field string) bool { return r.series[field] != nil }

// Key is the same for rows of a file that have the same labels, in any process.
func (r *Row) Key() string { return r.key }

// Text returns what the row has in a label, by the name that the job gave it.
func (r *Row) Text(name string) string {
	for _, t := range r.texts {
		if t.name == name {
			return t.value
		}
	}
	return ""
}

func (r *Row) hasStatus() bool {
	return slices.ContainsFunc(r.texts, func(t text) bool { return t.isStatus })
}

func (r *Row) mayChange() bool {
	return slices.ContainsFunc(r.texts, func(t text) bool { return t.isStatus || !t.isKey })
}

// replaces reports whether r is what an older row has become, and not another row of the same table.
func (r *Row) replaces(old *Row) bool {
	together := r.nanos == old.nanos
	newStatus, sameNames := false, len(r.texts) == len(old.texts)
	for _, t := range r.texts {
		was := old.Text(t.name)
		tellsApart := t.isKey || t.returned > 0
		switch {
		case was == t.value:
		case was == "":
			sameNames = false
		case t.isStatus && (!together || !tellsApart): // records with no time of their own get that of their file
			newStatus = true
		case together || tellsApart:
			return false
		}
	}
	return newStatus || sameNames && r.sharesValue(old)
}

func (r *Row) sharesValue(other *Row) bool {
	for field := range r.series {
		if other.Has(field) {
			return true
		}
	}
	return len(r.series)+len(other.series) == 0
}
