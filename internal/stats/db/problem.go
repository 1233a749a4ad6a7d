package db

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// maxProblems bounds the problems kept. The oldest of the job that has the most go first.
const maxProblems = 10000

// A Problem counts what one file lost, or left in doubt, for one reason.
type Problem struct {
	stats.Origin
	Reason  string    `json:"reason" doc:"unparsable, ambiguous, missing, limit, refused, lost, series or remote_write."`
	Count   uint64    `json:"count" doc:"How often it occurred in the period that was asked for."`
	Bytes   uint64    `json:"bytes,omitempty" doc:"How much of the file went unread, as far as is known."`
	Message string    `json:"message" doc:"A recent example, with what to do."`
	Last    time.Time `json:"last" doc:"When it last happened."`
}

type problemID struct {
	writer       stats.Writer
	file, reason string
}

func (p *Problem) id() problemID { return problemID{p.Writer(), p.File, p.Reason} }

type storedProblem struct {
	Problem
	Tallies tallies `json:"tallies,omitempty"`
}

func decodeProblem(data []byte) (p storedProblem, err error) {
	if data != nil && json.Unmarshal(data, &p) != nil {
		return p, errDamaged
	}
	if data != nil && p.Tallies == nil { // the first format had only the total
		p.Tallies = tallies(nil).add(p.Last, p.Count, 0)
	}
	return p, nil
}

// A Finding is a problem that the server itself has seen.
type Finding struct {
	Origin  stats.Origin
	Problem wire.Problem
}

// Findings gives problems their origin.
func Findings(o stats.Origin, problems ...wire.Problem) (found []Finding) {
	for _, p := range problems {
		found = append(found, Finding{o, p})
	}
	return found
}

// reasonLabel keeps what nodes send from adding series to the server's own metrics.
func reasonLabel(r wire.Reason) string {
	switch r {
	case wire.Unparsable, wire.Ambiguous, wire.Missing, wire.Limit, wire.Refused, wire.Lost, wire.Series, wire.RemoteWrite:
		return string(r)
	}
	return "other"
}

func (db *DB) putFindings(tx *bolt.Tx, found []Finding, now time.Time) error {
	for _, f := range found {
		if err := putProblems(tx, f.Origin, []wire.Problem{f.Problem}, now); err != nil {
			return err
		}
		db.count(tx, func(t *Totals) { t.Problems[string(f.Problem.Reason)] += f.Problem.Count })
	}
	return nil
}

// count changes the totals if tx commits.
func (db *DB) count(tx *bolt.Tx, change func(*Totals)) {
	tx.OnCommit(func() {
		db.mu.Lock()
		defer db.mu.Unlock()
		change(&db.totals)
	})
}

func putProblems(tx *bolt.Tx, o stats.Origin, problems []wire.Problem, now time.Time) error {
	for _, p := range problems {
		k := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q%q", o.Node, o.FrameworkID, o.Task, o.File, p.Reason))
		before, err := decodeProblem(tx.Bucket(problemBucket).Get(k[:]))
		if err != nil {
			return err
		}
		data, err := json.Marshal(storedProblem{
			Problem{Origin: o, Reason: string(p.Reason), Count: before.Count + p.Count, Message: p.Message, Last: now.UTC()},
			before.Tallies.add(now, p.Count, p.Bytes),
		})
		if err == nil {
			err = tx.Bucket(problemBucket).Put(k[:], data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Problems returns those that were reported in the filter's period, with their counts for that period.
func (db *DB) Problems(_ context.Context, f Filter) ([]Problem, error) {
	var problems []Problem
	s := f.selection()
	err := db.view(func(tx *bolt.Tx) error {
		return tx.Bucket(problemBucket).ForEach(func(_, data []byte) error {
			p, err := decodeProblem(data)
			if err != nil || !s.matches(sourceOf(p.Origin)) {
				return err
			}
			if in, occurred := p.Tallies.within(s.millis); occurred {
				if p.Count, p.Bytes = in.count, in.bytes; in.to < p.Last.UnixMilli() {
					p.Last = time.UnixMilli(in.to).UTC()
				}
				problems = append(problems, p.Problem)
			}
			return nil
		})
	})
	return MergeProblems(problems), err
}

// MergeProblems adds up those of one file and reason, and puts the most recent first.
func MergeProblems(all []Problem) []Problem {
	slices.SortFunc(all, func(a, b Problem) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.File, b.File), cmp.Compare(a.Reason, b.Reason))
	})
	merged, at := []Problem{}, map[problemID]int{}
	for _, p := range all {
		if i, ok := at[p.id()]; ok {
			merged[i].Count += p.Count
			merged[i].Bytes += p.Bytes
		} else {
			at[p.id()], merged = len(merged), append(merged, p)
		}
	}
	return merged
}

func (db *DB) expireProblems(cutoff time.Time) error {
	type entry struct {
		key  string
		last time.Time
	}
	byJob := map[stats.Job][]entry{}
	var gone []string
	err := db.view(func(tx *bolt.Tx) error {
		return tx.Bucket(problemBucket).ForEach(func(k, data []byte) error {
			var p Problem
			if json.Unmarshal(data, &p) != nil {
				return errDamaged
			}
			if p.Last.Before(cutoff) {
				gone = append(gone, string(k))
			} else {
				byJob[p.Job()] = append(byJob[p.Job()], entry{string(k), p.Last})
			}
			return nil
		})
	})
	// Each job's newest problem ranks above any job's second newest.
	type ranked struct {
		entry
		rank int
	}
	var all []ranked
	for _, entries := range byJob {
		slices.SortFunc(entries, func(a, b entry) int { return b.last.Compare(a.last) })
		for rank, e := range entries {
			all = append(all, ranked{e, rank})
		}
	}
	slices.SortFunc(all, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), b.last.Compare(a.last)) })
	for _, e := range all[min(len(all), maxProblems):] {
		gone = append(gone, e.key)
	}
	if err != nil || len(gone) == 0 {
		return err
	}
	return db.update(func(tx *bolt.Tx) error {
		for _, k := range gone {
			if err := tx.Bucket(problemBucket).Delete([]byte(k)); err != nil {
				return err
			}
		}
		return nil
	})
}
