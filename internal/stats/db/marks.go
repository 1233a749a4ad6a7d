package db

import (
	"cmp"
	"encoding/json"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A Mark is an unbroken stretch of batches from one run of nodeagent.
type Mark struct {
	Epoch uint64 `json:"epoch"`
	// From is zero in the first format, which kept only Seq.
	From uint64 `json:"from,omitempty"`
	Seq  uint64 `json:"seq"`
}

// Marks say, by node, which batches a history has stored.
type Marks map[string][]Mark

// maxMarks is how many are remembered for each node. A node sends in order,
// so only a request still in flight from a killed run needs an older one.
const maxMarks = 16

func (m Mark) first() uint64 { return cmp.Or(m.From, m.Seq) }

// advance adds a batch to a node's marks, and reports whether it is new.
func advance(marks []Mark, epoch, seq uint64) ([]Mark, bool) {
	for i, m := range slices.Backward(marks) {
		if m.Epoch != epoch {
			continue
		}
		if seq <= m.Seq {
			return marks, false
		}
		if seq == m.Seq+1 {
			marks[i] = Mark{epoch, m.first(), seq}
			return marks, true
		}
		break // another replica has those between
	}
	return append(marks[max(0, len(marks)+1-maxMarks):], Mark{epoch, seq, seq}), true
}

func (c *chunk) in(all Marks) bool {
	if len(all) == 0 || c.kind == firstFormat {
		return false
	}
	return slices.ContainsFunc(all[string(c.source.parts()[0])], func(m Mark) bool {
		return m.Epoch == c.epoch && m.first() <= c.seq && c.seq <= m.Seq
	})
}

// Shared returns the marks that have a batch in common with those of other.
func (all Marks) Shared(other Marks) Marks {
	shared := Marks{}
	for node, marks := range all {
		for _, m := range marks {
			if slices.ContainsFunc(other[node], func(o Mark) bool { return o.Epoch == m.Epoch && o.first() <= m.Seq && m.first() <= o.Seq }) {
				shared[node] = append(shared[node], m)
			}
		}
	}
	return shared
}

func decodeMarks(data []byte) (marks []Mark, err error) {
	if data != nil && json.Unmarshal(data, &marks) != nil {
		return nil, errDamaged
	}
	return marks, nil
}

// Contents say what a history has been sent.
type Contents struct {
	// End is the cursor after its newest record.
	End   string `json:"end"`
	Marks Marks  `json:"marks"`
}

// Contents returns those of this history.
func (db *DB) Contents() (Contents, error) {
	c := Contents{Marks: Marks{}}
	err := db.view(func(tx *bolt.Tx) error {
		c.End = db.end(tx)
		return tx.Bucket(markBucket).ForEach(func(node, data []byte) (err error) {
			c.Marks[string(node)], err = decodeMarks(data)
			return err
		})
	})
	return c, err
}
