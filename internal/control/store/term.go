package store

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// A Term is the ZooKeeper store while we lead. A write that fails in ZooKeeper
// ends it, so the caller's memory is never both in use and out of step.
type Term struct {
	*session
	self  Leader
	began time.Time

	// loading lets one Load at a time read, without holding up commits.
	loading sync.Mutex

	writing sync.Mutex
	head    head
	version int32 // of the head
	tree    tree
	// opened is what the term began with, until the first Load or Commit.
	opened []Record
	// missed gathers the writes that a Load under way may have read past.
	missed *[]Record
}

// Context ends with the term.
func (t *Term) Context() context.Context { return t.ctx }

// Leader returns what followers know of this term.
func (t *Term) Leader() Leader { return t.self }

// Began returns when the lead was taken, which was before the store was read.
func (t *Term) Began() time.Time { return t.began }

// Err returns why the term is over, or nil while it lasts.
func (t *Term) Err() error { return t.err() }

// Empty reports whether the store has no records.
func (t *Term) Empty() bool {
	t.writing.Lock()
	defer t.writing.Unlock()
	return len(t.tree.pieces) == 0
}

// Close hands the lead on.
func (t *Term) Close() error {
	t.close()
	return nil
}

func (t *Term) stepDown(cause error) {
	if !errors.Is(cause, ErrLost) {
		cause = fmt.Errorf("%w: %w", ErrLost, cause)
	}
	t.end(cause)
}

// open reads the store, and finishes the commit that the last leader left half done.
func (t *Term) open() (err error) {
	if t.opened, t.tree, err = t.scan(); err != nil {
		return err
	}
	journal, pieces, err := t.readValue(t.root + journalPath)
	if err != nil {
		return err
	}
	t.tree.note(t.root+journalPath, pieces)
	if t.head.Pending {
		var entries []journalEntry
		if err := gob.NewDecoder(bytes.NewReader(journal)).Decode(&entries); err != nil {
			return fmt.Errorf("%s%s is damaged (%w); restore a backup to a new path", t.root, journalPath, err)
		}
		writes := fromJournal(entries)
		if err := t.sendAll(t.plan(writes)); err != nil {
			return err
		}
		t.opened = overlay(t.opened, writes)
	}
	return t.dropJournal()
}

// Load returns the records as they stand when it returns.
func (t *Term) Load() ([]Record, error) {
	t.loading.Lock()
	defer t.loading.Unlock()
	var missed []Record
	t.writing.Lock()
	records := t.opened
	t.opened, t.missed = nil, &missed
	t.writing.Unlock()

	var err error
	if records == nil {
		records, _, err = t.scan()
	}
	if err == nil {
		// Otherwise some of what we read could be the next leader's.
		err = t.Fence()
	}

	t.writing.Lock()
	defer t.writing.Unlock()
	t.missed = nil
	if err != nil {
		return nil, err
	}
	return overlay(records, missed), nil
}

func overlay(records, writes []Record) []Record {
	if len(writes) == 0 {
		return records
	}
	return slices.DeleteFunc(latest(append(records, writes...)), func(r Record) bool { return r.Value == nil })
}

// Fence is a write of nothing. It succeeds only if nobody has taken the lead from us.
func (t *Term) Fence() error { return t.Commit(nil) }

// Commit is one round trip, unless the writes are too large for one request.
func (t *Term) Commit(writes []Record) error {
	if err := checkNames(writes); err != nil {
		return err
	}
	writes = latest(writes)
	t.writing.Lock()
	defer t.writing.Unlock()
	if err := t.Err(); err != nil {
		return err
	}
	if err := t.checkRoom(writes); err != nil {
		return err
	}
	t.opened = nil
	var err error
	if ops := t.plan(writes); len(batches(ops)) > 1 {
		err = t.commitLarge(writes, ops)
	} else {
		err = t.send(ops...)
	}
	if err != nil {
		t.stepDown(err)
		return fmt.Errorf("%w; the next leader shows whether the write was made", t.Err())
	}
	if t.missed != nil {
		*t.missed = append(*t.missed, writes...)
	}
	return nil
}

func (t *Term) sendAll(ops []request) error {
	for _, batch := range batches(ops) {
		if err := t.send(batch...); err != nil {
			return err
		}
	}
	return nil
}

// send makes one fenced transaction. It is safe to repeat when the answer is
// lost: if the first try was made, the version refuses the second, and the head
// then shows our own term.
func (t *Term) send(ops ...request) error {
	ops = append([]request{&zk.SetDataRequest{Path: t.root + headPath, Data: encode(t.head), Version: t.version}}, ops...)
	tries := 0
	err := t.do(func() error {
		tries++
		sent := time.Now()
		_, err := t.conn.Multi(ops...)
		if err == nil {
			t.renew(sent)
		}
		return err
	})
	if errors.Is(err, zk.ErrBadVersion) {
		h, version, readErr := t.readHead()
		if err = readErr; err == nil && (tries == 1 || h.Term != t.head.Term || h.Pending != t.head.Pending || version != t.version+1) {
			err = errDeposed
		}
	}
	if err == nil {
		t.version++
	}
	return err
}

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
