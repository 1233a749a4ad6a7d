package rollout

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"

	"github.com/attrctl/attrctl/internal/api"
)

// A Kind is what a token allows.
type Kind string

// The kinds of token.
const (
	Admin Kind = "admin"
	// Viewer may read what an admin may, and change nothing.
	Viewer Kind = "viewer"
	// Automation may read, and change the sub-clusters within its scope.
	Automation Kind = "automation"
	// Joiner may only enrol nodes.
	Joiner Kind = "join"
	// Node may act only as the node that it names.
	Node Kind = "node"
)

// An Identity is whoever holds a token.
type Identity struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
}

func (i Identity) String() string {
	if i.Kind == Node {
		return "node:" + i.Name
	}
	return i.Name
}

// Identify looks a token up. Only hashes are kept, so the time that the look-up
// takes tells nothing of a token.
func (e *Engine) Identify(token string) (Identity, bool) {
	hash := api.HashToken(token)
	e.mu.Lock()
	defer e.mu.Unlock()
	id, ok := e.tokens[hash]
	return id, ok
}

// EnsureToken makes the first token of a kind, if there is none. It is handed
// to save before it is stored, so a crash cannot leave one that nobody has.
func (e *Engine) EnsureToken(kind Kind, save func(token string) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, id := range e.tokens {
		if id.Kind == kind {
			return nil
		}
	}
	token := rand.Text()
	if err := save(token); err != nil {
		return err
	}
	rec := tokenRecord{Identity{Kind: kind, Name: string(kind)}, api.HashToken(token)}
	return e.commit(put(kindToken, rec.Name, rec, func() { e.tokens[rec.Hash] = rec.Identity }))
}

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,252}$`)

// Join enrols a node. It can be repeated, but not with another secret.
func (e *Engine) Join(j api.Join) error {
	if !nodeName.MatchString(j.Name) {
		return api.Errorf(http.StatusUnprocessableEntity, "%q cannot be a node's name; set `name` in nodeagent.yaml to letters, digits and . _ : -", j.Name)
	}
	if raw, err := hex.DecodeString(j.SecretHash); err != nil || len(raw) != sha256.Size {
		return api.Errorf(http.StatusUnprocessableEntity, "secret_hash is not a SHA-256 in hex")
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	n := e.nodes[j.Name]
	if n != nil && n.SecretHash == j.SecretHash {
		return nil
	}
	if _, used := e.tokens[j.SecretHash]; n != nil || used {
		return api.Errorf(http.StatusConflict,
			"a node called %s is enrolled already; give this one its own `name`, or if that one is gone, run `attrctl node forget %[1]s`", j.Name)
	}
	e.Log.Info("node enrolled", "node", j.Name)
	return e.commit(e.putNode(&node{}, nodeRecord{Name: j.Name, SecretHash: j.SecretHash, Revision: e.nextRevision()}))
}
