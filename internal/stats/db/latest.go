package db

import (
	"maps"
	"time"

	bolt "go.etcd.io/bbolt"
)

// A Sample is the latest value of a series. Its labels must not be changed.
type Sample struct {
	Name   string
	Labels []Label
	Value  float64
}

func keepLast(s *series, _ int64, value float64) { s.value = value }

// Latest returns the last value to arrive for each series that is not stale.
func (db *DB) Latest() []Sample {
	db.mu.Lock()
	defer db.mu.Unlock()
	db.latest.forget(time.Now())
	samples := make([]Sample, 0, db.latest.count)
	db.latest.each(func(s *series) { samples = append(samples, Sample{s.name, s.labels, s.value}) })
	return samples
}

// Totals returns the counts since the DB was opened.
func (db *DB) Totals() Totals {
	db.mu.Lock()
	defer db.mu.Unlock()
	totals := db.totals
	totals.Problems = maps.Clone(totals.Problems)
	return totals
}

// replayRecords bounds the time that replay adds to the server's start.
const replayRecords = 2000000

// replay brings back the latest values after a restart.
func (db *DB) replay(tx *bolt.Tx) error {
	cursor, cutoff := tx.Bucket(chunkBucket).Cursor(), time.Now().Add(-staleAfter).UnixNano()
	newest := tx.Bucket(chunkBucket).Sequence()
	from := newest
	for k, data := cursor.Last(); k != nil && newest-from < replayRecords; k, data = cursor.Prev() {
		c, err := decodeChunk(data)
		if err != nil {
			return err
		}
		if c.arrived < cutoff {
			break
		}
		from = number(k) - c.count
	}
	for _, data := range chunksAfter(tx, "", from) {
		c, _ := decodeChunk(data) // as above
		records, err := c.records()
		if err != nil {
			return err
		}
		db.latest.add(c.origin(), records, time.Unix(0, c.arrived), keepLast)
	}
	return nil
}
