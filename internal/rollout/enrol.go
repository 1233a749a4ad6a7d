package rollout

import (
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"regexp"

	"github.com/attrctl/attrctl/internal/api"
)

// maxNodes is how many nodes may be enrolled.
const maxNodes = 20_000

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
	switch _, used := e.credentials.find(j.SecretHash); {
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

// Forget removes a departed node, and frees its name.
func (e *Engine) Forget(name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	n, err := e.node(name)
	switch {
	case err != nil:
		return err
	case n.online():
		return api.Errorf(http.StatusConflict, "%s is connected; stop its nodeagent first", name)
	case n.granted():
		return api.Errorf(http.StatusConflict, "%s holds a grant; run `attrctl op release %s %[1]s` first", name, n.Grant.Operation)
	}
	e.Log.Info("node forgotten", "node", name)
	return e.forget(n)
}

func (e *Engine) forget(n *node) error {
	name := n.Name
	return e.commit(remove(kindNode, name, func() {
		delete(e.nodes, name)
		delete(e.agents, n.AgentID)
		delete(e.tended, n)
		e.index.Remove(n, n.selectable)
		e.credentials.drop(n.SecretHash)
	}))
}
