package db

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// maxProblems bounds the problems kept. Those that occurred longest ago go first.
const maxProblems = 10000

// A Problem counts what one file lost, or left in doubt, for one reason.
type Problem struct {
	Origin
	Reason  string    `json:"reason" doc:"unparsable, ambiguous, limit, refused, lost, series or remote_write."`
	Count   uint64    `json:"count"`
	Message string    `json:"message" doc:"A recent example, with what to do."`
	Last    time.Time `json:"last"`
}

// A finding is a problem that the server itself has seen.
type finding struct {
	origin  Origin
	problem wire.Problem
}

// reasonLabel keeps what nodes send from adding series to the server's own metrics.
func reasonLabel(r wire.Reason) string {
	switch r {
	case wire.Unparsable, wire.Ambiguous, wire.Limit, wire.Refused, wire.Lost, wire.Series, wire.RemoteWrite:
		return string(r)
	}
	return "other"
}

func (db *DB) putFindings(tx *bolt.Tx, found []finding, now time.Time) error {
	for _, f := range found {
		if err := putProblems(tx, f.origin, []wire.Problem{f.problem}, now); err != nil {
			return err
		}
		db.count(tx, func(t *Totals) { t.Problems[string(f.problem.Reason)] += f.problem.Count })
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

func putProblems(tx *bolt.Tx, o Origin, problems []wire.Problem, now time.Time) error {
	bucket := tx.Bucket(problemBucket)
	for _, p := range problems {
		k := sha256.Sum256(fmt.Appendf(nil, "%q%q%q%q%q", o.Node, o.FrameworkID, o.Task, o.File, p.Reason))
		var before Problem
		if data := bucket.Get(k[:]); data != nil && json.Unmarshal(data, &before) != nil {
			return errDamaged
		}
		data, err := json.Marshal(Problem{Origin: o, Reason: string(p.Reason), Count: before.Count + p.Count, Message: p.Message, Last: now.UTC()})
		if err == nil {
			err = bucket.Put(k[:], data)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

type storedProblem struct {
	Problem
	key string
}

// allProblems returns every problem, the most recent first.
func allProblems(tx *bolt.Tx) ([]storedProblem, error) {
	var all []storedProblem
	err := tx.Bucket(problemBucket).ForEach(func(k, data []byte) error {
		all = append(all, storedProblem{key: string(k)})
		return json.Unmarshal(data, &all[len(all)-1].Problem)
	})
	slices.SortFunc(all, func(a, b storedProblem) int {
		return cmp.Or(b.Last.Compare(a.Last), cmp.Compare(a.File, b.File), cmp.Compare(a.Reason, b.Reason))
	})
	return all, err
}

// Problems returns the problems that match, the most recent first.
func (db *DB) Problems(f Filter) ([]Problem, error) {
	problems := []Problem{}
	err := db.bolt.View(func(tx *bolt.Tx) error {
		all, err := allProblems(tx)
		for _, p := range all {
			if matches(&f, p.parts()) && !p.Last.Before(f.Since) {
				problems = append(problems, p.Problem)
			}
		}
		return err
	})
	return problems, err
}

func (db *DB) expireProblems(cutoff time.Time) error {
	var all []storedProblem
	err := db.bolt.View(func(tx *bolt.Tx) (err error) {
		all, err = allProblems(tx)
		return err
	})
	keep := min(len(all), maxProblems)
	for keep > 0 && all[keep-1].Last.Before(cutoff) {
		keep--
	}
	if err != nil || keep == len(all) {
		return err
	}
	return db.bolt.Update(func(tx *bolt.Tx) error {
		for _, p := range all[keep:] {
			if err := tx.Bucket(problemBucket).Delete([]byte(p.key)); err != nil {
				return err
			}
		}
		return nil
	})
}
