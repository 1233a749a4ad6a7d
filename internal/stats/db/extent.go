package db

import (
	"context"
	"math"
	"time"

	bolt "go.etcd.io/bbolt"
)

// An Extent has the earliest and the latest time of some records, in Unix milliseconds.
type Extent struct {
	Oldest int64 `json:"oldest"`
	Newest int64 `json:"newest"`
}

var noExtent = Extent{math.MaxInt64, math.MinInt64}

func (e Extent) with(other Extent) Extent {
	return Extent{min(e.Oldest, other.Oldest), max(e.Newest, other.Newest)}
}

// Extent returns that of the chunks that have records that match.
func (db *DB) Extent(ctx context.Context, f Filter) (e Extent, err error) {
	err = db.view(func(tx *bolt.Tx) (err error) {
		e, err = f.selection().extent(ctx, tx)
		return err
	})
	return e, err
}

func (s *selection) extent(ctx context.Context, tx *bolt.Tx) (Extent, error) {
	e := noExtent
	err := s.spans(ctx, tx, func(_ source, rs refs) error {
		for r := range s.withRecords(rs) {
			e = e.with(Extent{r.oldest, r.newest})
		}
		return nil
	})
	return e, err
}

// Cover returns a period that has the records of all extents. Its length is a minute
// or a doubling of that, so that a chart keeps its steps while its records grow.
func Cover(all []Extent) (since, until time.Time) {
	whole := noExtent
	for _, e := range all {
		whole = whole.with(e)
	}
	if whole.Oldest > whole.Newest {
		now := time.Now().UnixMilli()
		whole = Extent{now, now}
	}
	// An extent leaves off the nanoseconds.
	oldest, newest := max(whole.Oldest, millis(always.from))-1, min(whole.Newest, millis(always.to))+1
	length := time.Minute.Milliseconds()
	for length < newest-oldest {
		length *= 2
	}
	return time.UnixMilli(newest - length), time.UnixMilli(newest)
}
