package state

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// A Tx is a transaction. It reads its own writes, so a node or an operation that was
// read before a write is out of date after it. Its methods take the names of records
// that exist.
type Tx struct {
	*View
	state *State

	// writes encode the records to be stored, each once however often it was written.
	writes map[recordKey]encoder
	// err is the first transition that was not allowed. It fails the transaction.
	err         error
	rollback    []func()
	afterCommit []func()
	// copied holds the IDs of the operations that have a new version already.
	copied map[string]bool
	// notify is true if something that is not stored may let an operation go on.
	notify bool
}

type (
	recordKey struct{ kind, name string }
	encoder   func() ([]byte, error)
)

// Update runs write under the lock, and stores all that it wrote in one commit. If
// either fails, nobody ever sees any of it.
func (s *State) Update(write func(*Tx) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	tx := &Tx{View: &s.view, state: s, writes: map[recordKey]encoder{}, copied: map[string]bool{}}
	defer func() {
		for _, undo := range slices.Backward(tx.rollback) {
			undo()
		}
	}()
	if err := write(tx); err != nil || tx.err != nil {
		return cmp.Or(tx.err, err)
	}
	if err := tx.commit(); err != nil {
		return err
	}
	tx.rollback = nil
	for _, do := range tx.afterCommit {
		do()
	}
	if tx.notify || len(tx.writes) > 0 {
		backoff.Notify(s.written)
	}
	return nil
}

// Write is Update for a transaction that refuses nothing.
func (s *State) Write(write func(*Tx)) error {
	return s.Update(func(tx *Tx) error {
		write(tx)
		return nil
	})
}

func (tx *Tx) commit() error {
	if len(tx.writes) == 0 {
		return nil
	}
	records := make([]store.Record, 0, len(tx.writes))
	for key, encode := range tx.writes {
		value, err := encode()
		if err != nil {
			return err
		}
		records = append(records, store.Record{Kind: key.kind, Name: key.name, Value: value})
	}
	if err := tx.state.config.Store.Commit(records); err != nil {
		return fault.StoreUnavailable.Errorf("write to attrctl's store: %w", err)
	}
	return nil
}

// AfterCommit has do run, still under the lock, if the transaction is stored. It is
// for what cannot be rolled back: a log line, a metric or a goroutine.
func (tx *Tx) AfterCommit(do func()) { tx.afterCommit = append(tx.afterCommit, do) }

// Log writes a line to the server's log if the transaction is stored.
func (tx *Tx) Log(message string, args ...any) {
	tx.AfterCommit(func() { tx.state.config.Log.Info(message, args...) })
}

func (tx *Tx) onRollback(undo func()) { tx.rollback = append(tx.rollback, undo) }

func (tx *Tx) nextRevision() int64 {
	tx.revision++
	return tx.revision
}

// put adds a record to the commit.
func put[T any](tx *Tx, kind, name string, record T) {
	tx.writes[recordKey{kind, name}] = func() ([]byte, error) { return json.Marshal(record) }
}

// remove adds the deletion of a record to the commit.
func (tx *Tx) remove(kind, name string) {
	tx.writes[recordKey{kind, name}] = func() ([]byte, error) { return nil, nil }
}

// assign changes a field of the view.
func assign[T any](tx *Tx, field *T, next T) {
	old := *field
	*field = next
	tx.onRollback(func() { *field = old })
}

// replace changes an entry in one of the view's maps, or with nil deletes it.
func replace[T any](tx *Tx, m map[string]*T, name string, next *T) {
	set := func(value *T) {
		if value == nil {
			delete(m, name)
		} else {
			m[name] = value
		}
	}
	old := m[name]
	set(next)
	tx.onRollback(func() { set(old) })
}

// A Freeze keeps every operation from starting on further nodes.
type Freeze struct {
	Frozen bool      `json:"frozen"`
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by,omitempty"`
	Since  time.Time `json:"since,omitzero"`
}

func (f Freeze) String() string {
	return "the fleet is frozen by " + f.By + ": " + cmp.Or(f.Reason, "no reason given")
}

// SetFreeze freezes the fleet, or with the zero value lifts the freeze.
func (tx *Tx) SetFreeze(f Freeze) {
	assign(tx, &tx.freeze, f)
	tx.putMeta()
}

// AddToken puts a token in force.
func (tx *Tx) AddToken(t auth.Token) {
	tx.replaceToken(t.Name, &t)
	put(tx, kindToken, t.Name, t)
}

// RevokeToken ends a token, and the requests that it has open.
func (tx *Tx) RevokeToken(name string) {
	if holder := tx.tokens[name].Identity; name == string(holder.Kind) {
		// A record with no hash keeps the next start from making a first token again.
		tx.AddToken(auth.Token{Identity: holder})
		return
	}
	tx.replaceToken(name, nil)
	tx.remove(kindToken, name)
}

func (tx *Tx) replaceToken(name string, t *auth.Token) {
	old := tx.Token(name)
	replace(tx, tx.tokens, name, t)
	next := tx.Token(name)
	tx.AfterCommit(func() { tx.state.keyring.Replace(old.Hash, next.Hash, next.Identity) })
}
