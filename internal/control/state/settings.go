package state

import (
	"cmp"
	"time"

	"github.com/attrctl/attrctl/internal/control/auth"
)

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
