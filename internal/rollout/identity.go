package rollout

import (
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
	api.Scope
}

// An operation is by a token's name, by a node's after nodePrefix, or by attrctl itself.
const (
	nodePrefix = "node:"
	byAttrctl  = "attrctl"
)

// maxNodes is how many nodes may be enrolled.
const maxNodes = 20_000

func (i Identity) String() string {
	if i.Kind == Node {
		return nodePrefix + i.Name
	}
	return i.Name
}

var nodeName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._:-]{0,252}$`)

// Join enrols a node. It can be repeated, but with another secret only once the
// node is readmitted.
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
	switch _, used := e.tokens[j.SecretHash]; {
	case used:
		return api.Errorf(http.StatusConflict, "that secret is in use; if this host is a clone, remove credential.json from state_dir and restart nodeagent")
	case n != nil:
		return e.rejoin(n, j.SecretHash)
	case len(e.nodes) >= maxNodes:
		return api.Errorf(http.StatusConflict, "%d nodes are enrolled, which is the limit; remove departed ones with `attrctl node forget`", maxNodes)
	}
	e.Log.Info("node enrolled", "node", j.Name)
	return e.commit(e.putNode(&node{}, nodeRecord{Name: j.Name, SecretHash: j.SecretHash, Revision: e.nextRevision()}))
}
