// Package auth says who holds a token, and what each kind of token may ask for.
package auth

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

// A Kind is what a token allows.
type Kind string

// The kinds of token.
const (
	Admin      Kind = "admin"
	Viewer     Kind = "viewer"     // may read what an admin may, and make dry runs
	Automation Kind = "automation" // may read, and change the sub-clusters within its scope
	Joiner     Kind = "join"       // may only enrol nodes
	Node       Kind = "node"       // may act only as the node that it names
)

// An Identity is whoever holds a token. The fields from Prefix on are the scope of automation.
type Identity struct {
	Kind      Kind    `json:"kind"`
	Name      string  `json:"name"`
	Prefix    string  `json:"prefix,omitempty"`
	MaxNodes  int     `json:"max_nodes,omitempty"`
	MaxQuota  Quota   `json:"max_quota,omitzero"`
	MaxWeight float64 `json:"max_weight,omitempty"`
	// Maintain lets it cordon, drain and maintain its own nodes.
	Maintain bool `json:"maintain,omitempty"`
}

// A Quota is how much of each resource automation may put in its roles' quotas.
type Quota struct {
	CPUs float64 `json:"cpus,omitempty"`
	Mem  float64 `json:"mem,omitempty"`
	Disk float64 `json:"disk,omitempty"`
	GPUs float64 `json:"gpus,omitempty"`
}

// Of returns the amount of a resource, by its name in Mesos.
func (q Quota) Of(resource string) float64 {
	return map[string]float64{"cpus": q.CPUs, "mem": q.Mem, "disk": q.Disk, "gpus": q.GPUs}[resource]
}

// An operation is by a token's name, by a node's after NodePrefix, or by attrctl itself.
const (
	NodePrefix = "node:"
	Attrctl    = "attrctl"
)

// Recoverer is who makes an admin token for a site that has lost its own.
var Recoverer = Identity{Kind: Admin, Name: "(recovery)"}

func (i Identity) String() string {
	if i.Kind == Node {
		return NodePrefix + i.Name
	}
	return i.Name
}

// Check reports why no token may be made for i.
func (i Identity) Check() error {
	kinds := []Kind{Admin, Viewer, Automation, Joiner}
	invalid := fault.Invalid.Errorf
	switch {
	case !slices.Contains(kinds, i.Kind):
		return invalid("the kind is %q; want admin, viewer, automation or join", i.Kind)
	case !fleet.IsWord(i.Name):
		return invalid("a token's name is up to 63 letters, digits and . _ -, and starts with a letter or a digit")
	case i.Name == Attrctl, Kind(i.Name) != i.Kind && slices.Contains(kinds, Kind(i.Name)):
		return invalid("a token of kind %s called %q would mislead readers of the history; choose another name", i.Kind, i.Name)
	case i.Kind != Automation && i != Identity{Kind: i.Kind, Name: i.Name}:
		return invalid("only an automation token has a prefix and a number of nodes, a max quota, a max weight or the setting maintain")
	case min(i.MaxWeight, i.MaxQuota.CPUs, i.MaxQuota.Mem, i.MaxQuota.Disk, i.MaxQuota.GPUs) < 0:
		return invalid("a max quota or a max weight cannot be negative")
	case i.Kind == Automation && !fleet.IsWord(i.Prefix):
		return invalid("an automation token needs a prefix of letters, digits and . _ -, such as team-a")
	case i.Kind == Automation && (i.MaxNodes < 1 || i.MaxNodes > fleet.MaxNodes):
		return invalid("an automation token needs a number of nodes, from 1 to %d", fleet.MaxNodes)
	}
	return nil
}

// A Token is the stored record of a named credential.
type Token struct {
	Identity
	// Hash is empty for a first token that has been revoked.
	Hash    string    `json:"hash"`
	By      string    `json:"by,omitempty"`
	Created time.Time `json:"created,omitzero"`
}

// InForce reports whether t exists and has not been revoked.
func (t Token) InForce() bool { return t.Hash != "" }

// A Keyring holds the credentials in force, nodes' too, by hash. It has a lock of
// its own because every request begins here. The zero value is empty.
type Keyring struct {
	mu     sync.RWMutex
	byHash map[string]credential
}

type credential struct {
	identity Identity
	valid    context.Context
	revoke   context.CancelFunc
}

// Find looks a hash up, and returns a context that ends when it is revoked.
func (k *Keyring) Find(hash string) (_ Identity, valid context.Context, ok bool) {
	k.mu.RLock()
	defer k.mu.RUnlock()
	c, ok := k.byHash[hash]
	return c.identity, c.valid, ok
}

// Replace revokes one hash and puts another in force. Either may be empty.
func (k *Keyring) Replace(old, next string, holder Identity) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if c, ok := k.byHash[old]; ok {
		c.revoke()
		delete(k.byHash, old)
	}
	if next == "" {
		return
	}
	if k.byHash == nil {
		k.byHash = map[string]credential{}
	}
	valid, revoke := context.WithCancel(context.Background())
	k.byHash[next] = credential{holder, valid, revoke}
}
