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

// A storedMark also has the batches of its last request. A node sends a request until it is acknowledged, and
// only then the next, so these are the batches that it may have gone on to send to another replica.
type storedMark struct {
	Mark
	Last []storedReceipt `json:"last,omitempty"`
}

// maxMarks is how many are remembered for each node. A node sends in order,
// so only a request still in flight from a killed run needs an older one.
const maxMarks = 16

func (m Mark) first() uint64 { return cmp.Or(m.From, m.Seq) }

// advance adds a batch to a node's marks. It returns the mark that now ends with it, or nil if it is not new.
func advance(marks []storedMark, epoch, seq uint64) ([]storedMark, *storedMark) {
	for i, m := range slices.Backward(marks) {
		if m.Epoch != epoch {
			continue
		}
		if seq <= m.Seq {
			return marks, nil
		}
		if seq == m.Seq+1 {
			marks[i].Mark = Mark{epoch, m.first(), seq}
			return marks, &marks[i]
		}
		break // another replica has those between
	}
	marks = append(marks[max(0, len(marks)+1-maxMarks):], storedMark{Mark: Mark{epoch, seq, seq}})
	return marks, &marks[len(marks)-1]
}

// A BatchID is the same in every history that has the batch.
type BatchID struct {
	Node  string `json:"node"`
	Epoch uint64 `json:"epoch"`
	Seq   uint64 `json:"seq"`
}

func (b BatchID) in(all Marks) bool {
	return slices.ContainsFunc(all[b.Node], func(m Mark) bool { return m.Epoch == b.Epoch && m.first() <= b.Seq && b.Seq <= m.Seq })
}

func (c *chunk) in(all Marks) bool {
	return len(all) > 0 && c.kind != firstFormat && BatchID{string(c.source.parts()[0]), c.epoch, c.seq}.in(all)
}

// Shared returns the batches that are in both.
func (all Marks) Shared(other Marks) Marks {
	shared := Marks{}
	for node, marks := range all {
		for _, m := range marks {
			for _, o := range other[node] {
				if both := (Mark{m.Epoch, max(m.first(), o.first()), min(m.Seq, o.Seq)}); o.Epoch == m.Epoch && both.From <= both.Seq {
					shared[node] = append(shared[node], both)
				}
			}
		}
	}
	return shared
}

func decodeMarks[M Mark | storedMark](data []byte) (marks []M, err error) {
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
			c.Marks[string(node)], err = decodeMarks[Mark](data)
			return err
		})
	})
	return c, err
}
