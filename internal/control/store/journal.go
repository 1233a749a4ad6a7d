package store

import (
	"bytes"
	"encoding/gob"
)

// commitLarge writes ahead to the journal. The first request that carries
// Pending is the commit: whoever leads after it makes the rest.
func (t *Term) commitLarge(writes []Record, ops []request) error {
	var journal bytes.Buffer
	if err := gob.NewEncoder(&journal).Encode(toJournal(writes)); err != nil {
		return err
	}
	if err := t.sendAll(t.planValue(nil, t.root+journalPath, journal.Bytes())); err != nil {
		return err
	}
	t.head.Pending = true
	if err := t.sendAll(ops); err != nil {
		return err
	}
	return t.dropJournal()
}

func (t *Term) dropJournal() error {
	t.head.Pending = false
	return t.sendAll(t.planValue(nil, t.root+journalPath, nil))
}

// A journalEntry tells an empty value from none, which gob does not.
type journalEntry struct {
	Record Record
	Empty  bool
}

func toJournal(writes []Record) (entries []journalEntry) {
	for _, w := range writes {
		entries = append(entries, journalEntry{w, w.Value != nil && len(w.Value) == 0})
	}
	return entries
}

func fromJournal(entries []journalEntry) (writes []Record) {
	for _, e := range entries {
		if e.Empty {
			e.Record.Value = []byte{}
		}
		writes = append(writes, e.Record)
	}
	return writes
}
