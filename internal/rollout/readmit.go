package rollout

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

const longestReadmission = 7 * 24 * time.Hour

// A readmission is an operator's leave for one host to take an enrolled name.
type readmission struct {
	By      string      `json:"by"`
	Until   time.Time   `json:"until"`
	Options api.Options `json:"terms,omitzero"`
	// Revoked is the hash of a credential that may not come back.
	Revoked string `json:"revoked,omitempty"`
	// Taken is true once a host has enrolled, and Operation is what restores it.
	Taken     bool   `json:"taken,omitempty"`
	Operation string `json:"operation,omitempty"`
	// Owed is true if the host that took an earlier leave had yet to be restored.
	Owed bool `json:"owed,omitempty"`
}

func (r *readmission) open() bool { return r != nil && !r.Taken && time.Now().Before(r.Until) }

// awaitsAgent reports whether the new host has yet to show its agent.
func (r *readmission) awaitsAgent() bool { return r != nil && (r.Taken || r.Owed) && r.Operation == "" }

// restoring reports whether n's attributes are those of a fresh host, and so
// say nothing of where it belongs.
func (e *Engine) restoring(n *node) bool {
	r := n.Readmission
	return r != nil && (r.awaitsAgent() || e.ops[r.Operation] != nil && !e.ops[r.Operation].State.Ended())
}

// Readmit lets the next host that enrols under a node's name have it. Until then
// the old credential holds, unless it is revoked, so a mistake locks nobody out.
func (e *Engine) Readmit(by Identity, name string, r api.Readmit) (api.Readmission, error) {
	window, err := period("for", cmp.Or(r.For, "1h"))
	if err == nil && window > longestReadmission {
		err = fmt.Errorf("for is %s; want 168h at most", r.For)
	}
	if err = cmp.Or(err, checkTerms(r.Options)); err != nil {
		return api.Readmission{}, api.Invalid(err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	n, err := e.node(name)
	if err == nil && !r.Revoke {
		err = n.checkVacant()
	}
	if err != nil {
		return api.Readmission{}, err
	}
	rec := n.nodeRecord
	rec.Readmission = &readmission{By: by.String(), Until: time.Now().Add(window), Options: r.Options, Owed: n.Readmission.awaitsAgent()}
	if old := n.Readmission; old != nil && !old.Taken {
		rec.Readmission.Revoked = old.Revoked
	}
	if r.Revoke && rec.Readmission.Revoked == "" {
		rec.Readmission.Revoked, rec.SecretHash = n.SecretHash, api.HashToken(rand.Text())
	}
	if err := e.commit(e.putNode(n, rec)); err != nil {
		return api.Readmission{}, err
	}
	e.Log.Info("node may enrol again", "node", name, "until", rec.Readmission.Until, "revoked", r.Revoke, "by", by.String())
	return api.Readmission{Node: name, Until: rec.Readmission.Until}, nil
}

// checkVacant refuses to hand over a name that is in use.
func (n *node) checkVacant() error {
	switch {
	case n.online():
		return api.Errorf(http.StatusConflict, "%s is connected; stop its nodeagent first, or if its credential was stolen, run `attrctl node readmit %[1]s --revoke`", n.Name)
	case n.granted():
		return api.Errorf(http.StatusConflict, "%s holds a grant; run `attrctl op release %s %[1]s` first", n.Name, n.Grant.Operation)
	}
	return nil
}

// rejoin gives n's name to a host with another secret.
func (e *Engine) rejoin(n *node, secretHash string) error {
	switch r := n.Readmission; {
	case r != nil && r.Revoked == secretHash:
		return api.Errorf(http.StatusConflict, "this credential of %s was revoked; remove credential.json from state_dir, and restart nodeagent", n.Name)
	case !r.open():
		return api.Errorf(http.StatusConflict, "a node called %s is enrolled already; if this is that host reimaged, run `attrctl node readmit %[1]s`; "+
			"or give this one its own `name`, or run `attrctl node forget %[1]s`", n.Name)
	}
	if err := n.checkVacant(); err != nil {
		return err
	}
	rec, taken := n.nodeRecord, *n.Readmission
	taken.Taken, taken.Operation = true, ""
	rec.SecretHash, rec.Readmission, rec.Revision = secretHash, &taken, e.nextRevision()
	rec.Hostname, rec.Failed, rec.Away = "", time.Time{}, time.Time{}
	if n.Grant != nil {
		spent := *n.Grant
		spent.ID = "" // the new host has no result to tell
		rec.Grant = &spent
	}
	if err := e.commit(e.putNode(n, rec)); err != nil {
		return err
	}
	n.status, n.agent, n.knownJobs, n.unmet = nil, nil, nil, false // all were the old host's
	e.Log.Info("node readmitted", "node", n.Name, "by", taken.By)
	return nil
}

// restore starts the operation that gives a readmitted node what its spec says.
func (e *Engine) restore(n *node) error {
	rec, r := n.nodeRecord, *n.Readmission
	op := &operation{opRecord: opRecord{
		Request: api.Request{Nodes: []string{n.Name}, Patch: api.Patch{Options: r.Options}}, Intent: intent{Restore: true},
		Summary: "restore readmitted node " + n.Name, By: r.By, Created: time.Now(),
	}}
	if has := n.agent.Resources.String(); n.Resized != "" && !slices.Equal(entries(n.Resized), entries(has)) {
		op.Warnings = []string{fmt.Sprintf("sizes and disks are not restored: %s had %s, and now has %s; set them again with `attrctl resources` and `attrctl disk add`", n.Name, n.Resized, has)}
	}
	op.add(n.Name, nil)
	writes := e.enqueue(op)
	r.Operation = op.ID
	rec.Readmission, rec.Spec = &r, n.Spec.Rebased(n.Attributes)
	return e.commit(append(writes, e.putNode(n, rec))...)
}

// entries takes the order out of resources that are written for people.
func entries(list string) []string { return slices.Sorted(strings.SplitSeq(list, "; ")) }
