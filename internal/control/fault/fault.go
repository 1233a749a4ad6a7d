// Package fault sorts the control plane's errors by kind. The server maps each
// kind to an HTTP status.
package fault

import (
	"errors"
	"fmt"
)

// A Kind says why a request failed. Clients see its text in a problem's type, so that must not change.
type Kind string

// The kinds.
const (
	Invalid           Kind = "invalid"
	NotFound          Kind = "not found"
	Forbidden         Kind = "forbidden"
	TokenLimit        Kind = "token limit"        // an automation token would hold too many nodes, or too large a quota
	Exists            Kind = "exists"             // what the caller would only create is there already
	Conflict          Kind = "conflict"           // the request does not fit the present state
	Stale             Kind = "stale"              // what the caller read or agreed to has changed
	OverLimit         Kind = "over limit"         // the caller has too much under way
	NoGrant           Kind = "no grant"           // a node acted under a grant that does not stand
	StoreUnavailable  Kind = "store unavailable"  // nothing was changed in memory
	MasterUnavailable Kind = "master unavailable" // the call may or may not have been made
	MasterDenied      Kind = "master denied"      // the master will keep refusing
)

type fault struct {
	error
	kind Kind
}

func (f fault) Unwrap() error { return f.error }

// Errorf returns an error of this kind.
func (k Kind) Errorf(format string, args ...any) error { return k.Wrap(fmt.Errorf(format, args...)) }

// Wrap returns err as an error of this kind, or nil if err is nil.
func (k Kind) Wrap(err error) error {
	if err == nil {
		return nil
	}
	return fault{err, k}
}

// KindOf returns the kind that err was last given, or "" if it has none.
func KindOf(err error) Kind {
	f, _ := errors.AsType[fault](err)
	return f.kind
}
