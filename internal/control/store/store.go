// Package store keeps attrctl's intent: small records, each of a kind and with
// a name, that change in atomic batches. What they mean is up to the caller.
//
// The embedded store is one bbolt file. The ZooKeeper store is shared by
// replicas, and is open to whichever of them leads.
package store

import "fmt"

// A Record is one stored value.
type Record struct {
	Kind, Name string
	// Value is nil in a write that deletes the record.
	Value []byte
}

// A Store has one writer at a time. Its methods may be called at once.
type Store interface {
	// Load returns every record, as they all stood at one moment.
	Load() ([]Record, error)
	// Commit makes all of the writes durable, or none. If it cannot learn which
	// of the two happened, the store takes no more writes.
	Commit(writes []Record) error
	Close() error
}

// maxName is the length in bytes of the longest kind or name.
const maxName = 1024

// checkNames holds both stores to one rule, so that what is in one fits the other.
func checkNames(writes []Record) error {
	for _, w := range writes {
		if w.Kind == "" || w.Name == "" || len(w.Kind) > maxName || len(w.Name) > maxName {
			return fmt.Errorf("record %.40q of kind %.40q: a kind and a name have 1 to %d bytes", w.Name, w.Kind, maxName)
		}
	}
	return nil
}

type key struct{ kind, name string }

// latest returns the last write to each record. It keeps deletions.
func latest(writes []Record) []Record {
	at := make(map[key]int, len(writes))
	out := make([]Record, 0, len(writes))
	for _, w := range writes {
		if i, ok := at[key{w.Kind, w.Name}]; ok {
			out[i] = w
		} else {
			at[key{w.Kind, w.Name}], out = len(out), append(out, w)
		}
	}
	return out
}
