package db

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A Place orders the records of all histories by their own times. The zero Place is after every record.
type Place struct {
	Nanos   int64  `json:"nanos"`
	History uint32 `json:"history"`
	Number  uint64 `json:"number"`
}

const placeFormat = "%d_%08x-%d"

// ParsePlace reads what MergeNewest gave. No text is the zero Place.
func ParsePlace(text string) (p Place, err error) {
	if _, err := fmt.Sscanf(text, placeFormat, &p.Nanos, &p.History, &p.Number); err != nil && text != "" {
		return p, fmt.Errorf("%w %.40q", ErrCursor, text)
	}
	return p, nil
}

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Nanos, other.Nanos), cmp.Compare(p.History, other.History), cmp.Compare(p.Number, other.Number))
}

// A NewestQuery asks for the Limit latest records before a place.
type NewestQuery struct {
	Filter Filter `json:"filter"`
	Before Place  `json:"before"`
	Limit  int    `json:"limit"`
	// Skip is as in a Query.
	Skip []Marks `json:"skip,omitempty"`
}

// A Placed is a record and its place.
type Placed struct {
	Place  Place  `json:"place"`
	Record Record `json:"record"`
}

// A newestReader keeps the latest records that it has been shown, the latest first.
type newestReader struct {
	NewestQuery
	selection *selection
	history   uint32
	kept      []keptRecord
}

type keptRecord struct {
	Place
	from   source
	fields wire.Fields
}

// Newest returns the latest records that match, by their own times, and one more if there is one.
func (db *DB) Newest(ctx context.Context, q NewestQuery) (out []Placed, err error) {
	if q.Before == (Place{}) {
		q.Before = Place{math.MaxInt64, math.MaxUint32, math.MaxUint64}
	}
	s := q.Filter.selection()
	s.millis.to = min(s.millis.to, millis(q.Before.Nanos))
	err = db.view(func(tx *bolt.Tx) error {
		r := newestReader{NewestQuery: q, selection: s, history: db.history}
		err := r.read(ctx, tx)
		for _, k := range r.kept {
			origin := k.from.origin()
			out = append(out, Placed{k.Place, newRecord("", k.Nanos, origin, origin.Job().Name, k.fields)})
		}
		return err
	})
	return out, err
}

func (r *newestReader) read(ctx context.Context, tx *bolt.Tx) error {
	type candidate struct {
		last   uint64
		newest int64
	}
	var all []candidate
	err := r.selection.spans(ctx, tx, func(_ source, rs refs) error {
		for ref := range r.selection.withRecords(rs) {
			all = append(all, candidate{ref.last, ref.newest})
		}
		return nil
	})
	if err != nil {
		return err
	}
	slices.SortFunc(all, func(a, b candidate) int { return cmp.Or(cmp.Compare(a.newest, b.newest), cmp.Compare(a.last, b.last)) })
	for _, next := range slices.Backward(all) {
		if r.full() && next.newest < millis(r.earliest().Nanos) {
			break
		}
		c, err := chunkAt(tx, next.last)
		if err == nil && r.mayKeep(&c) {
			err = r.add(&c)
		}
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *newestReader) full() bool { return len(r.kept) > max(r.Limit, 0) }

func (r *newestReader) earliest() Place { return r.kept[len(r.kept)-1].Place }

// mayKeep saves unpacking a chunk. All of a large file's records have one time if they have none of their own.
func (r *newestReader) mayKeep(c *chunk) bool {
	first, last := Place{c.oldest, r.history, c.previous() + 1}, Place{c.newest, r.history, c.last}
	return first.compare(r.Before) < 0 && (!r.full() || last.compare(r.earliest()) > 0) && !slices.ContainsFunc(r.Skip, c.in)
}

func (r *newestReader) add(c *chunk) error {
	records, err := c.records()
	p := Place{History: r.history, Number: c.previous()}
	for nanos, fields := range records.All() {
		if p.Nanos, p.Number = nanos, p.Number+1; r.selection.nanos.has(nanos) && p.compare(r.Before) < 0 {
			r.kept = append(r.kept, keptRecord{p, c.source, fields})
		}
	}
	slices.SortFunc(r.kept, func(a, b keptRecord) int { return b.compare(a.Place) })
	r.kept = r.kept[:min(len(r.kept), max(r.Limit, 0)+1)]
	return err
}

// MergeNewest joins the answers of several histories. older is the place to go on from, and is empty if nothing is older.
func MergeNewest(all []Placed, limit int) (records []Record, older string) {
	slices.SortFunc(all, func(a, b Placed) int { return b.Place.compare(a.Place) })
	records = []Record{}
	for _, p := range all[:min(len(all), limit)] {
		records = append(records, p.Record)
	}
	if len(all) > limit {
		p := all[limit-1].Place
		older = fmt.Sprintf(placeFormat, p.Nanos, p.History, p.Number)
	}
	return records, older
}
