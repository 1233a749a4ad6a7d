package db

import (
	"cmp"
	"context"
	"iter"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats"
)

// A Receipt is what one batch added to a history's totals.
type Receipt struct {
	Batch BatchID `json:"batch"`
	// Arrived is in Unix milliseconds.
	Arrived int64   `json:"arrived"`
	Counts  []Count `json:"counts"`
}

// A Count is of a file's problems of one reason, or else of its records.
type Count struct {
	Origin stats.Origin `json:"origin"`
	Reason string       `json:"reason,omitempty"`
	Count  uint64       `json:"count"`
	Bytes  uint64       `json:"bytes,omitempty"`
}

// A storedReceipt leaves its records to be counted in the log, where they have the numbers past After and up to End.
type storedReceipt struct {
	Seq      uint64  `json:"seq"`
	Arrived  int64   `json:"arrived"`
	After    uint64  `json:"after"`
	End      uint64  `json:"end"`
	Problems []Count `json:"problems,omitempty"`
}

func (r storedReceipt) counts(tx *bolt.Tx) ([]Count, error) {
	counts := r.Problems
	for c, err := range chunksAfter(tx, r.After) {
		if err != nil || c.last > r.End {
			return counts, err
		}
		counts = append(counts, Count{Origin: c.source.origin(), Count: c.count})
	}
	return counts, nil
}

// Receipts returns those for some batches, less the batches that this history has seen acknowledged.
func (db *DB) Receipts(_ context.Context, wanted Marks) (receipts []Receipt, err error) {
	err = db.view(func(tx *bolt.Tx) error {
		for node := range wanted {
			marks, err := decodeMarks[storedMark](tx.Bucket(markBucket).Get([]byte(node)))
			if err != nil {
				return err
			}
			for _, m := range marks {
				for _, stored := range m.Last {
					r := Receipt{Batch: BatchID{node, m.Epoch, stored.Seq}, Arrived: stored.Arrived}
					if !r.Batch.in(wanted) {
						continue
					}
					if r.Counts, err = stored.counts(tx); err != nil {
						return err
					}
					receipts = append(receipts, r)
				}
			}
		}
		return nil
	})
	return receipts, err
}

// Repeats are the receipts for every copy but one of the batches that several histories have.
type Repeats []Receipt

// FindRepeats picks them from the receipts of the histories with some marks. The copy that arrived last is left.
func FindRepeats(receipts []Receipt, histories []Marks) (repeats Repeats) {
	slices.SortFunc(receipts, func(a, b Receipt) int { return cmp.Compare(a.Arrived, b.Arrived) })
	taken := map[BatchID]int{}
	for _, r := range receipts {
		copies := 0
		for _, marks := range histories {
			if r.Batch.in(marks) {
				copies++
			}
		}
		if taken[r.Batch]++; taken[r.Batch] < copies {
			repeats = append(repeats, r)
		}
	}
	return repeats
}

func (repeats Repeats) matching(f Filter) iter.Seq[Count] {
	s := f.selection()
	return func(yield func(Count) bool) {
		for _, r := range repeats {
			for _, c := range r.Counts {
				if s.millis.has(r.Arrived) && s.matches(sourceOf(c.Origin)) && !yield(c) {
					return
				}
			}
		}
	}
}

// FromProblems takes the repeats out of the merged problems that a filter gave.
func (repeats Repeats) FromProblems(problems []Problem, f Filter) []Problem {
	extra := map[problemID]Count{}
	for c := range repeats.matching(f) {
		id := problemID{c.Origin.Writer(), c.Origin.File, c.Reason}
		extra[id] = Count{Count: extra[id].Count + c.Count, Bytes: extra[id].Bytes + c.Bytes}
	}
	for i := range problems {
		p := &problems[i]
		p.Count, p.Bytes = p.Count-min(extra[p.id()].Count, p.Count), p.Bytes-min(extra[p.id()].Bytes, p.Bytes)
	}
	return slices.DeleteFunc(problems, func(p Problem) bool { return p.Count == 0 && extra[p.id()].Count > 0 })
}

// FromRecords takes the repeats out of the counts of records in the jobs that a filter gave.
func (repeats Repeats) FromRecords(jobs []Job, f Filter) []Job {
	extra := map[stats.Job]uint64{}
	for c := range repeats.matching(f) {
		if c.Reason == "" {
			extra[c.Origin.Job()] += c.Count
		}
	}
	for i, j := range jobs {
		jobs[i].Records -= min(extra[j.Job], j.Records)
	}
	return jobs
}
