// Package store keeps attrctl's intent: small records, each of a kind and with
// a name, that change in atomic batches. What they mean is up to the caller.
package store

// A Record is one stored value.
type Record struct {
	Kind, Name string
	// Value is nil in a write that deletes the record.
	Value []byte
}

// A Store has one writer at a time.
type Store interface {
	// Load returns every record.
	Load() ([]Record, error)
	// Commit makes all of the writes durable, or none.
	Commit(writes []Record) error
	Close() error
}
