package rollout

import (
	"fmt"
	"net/http"

	"github.com/attrctl/attrctl/internal/api"
)

// A tag sums up the revisions of some nodes, or of some sub-clusters.
type tag struct {
	latest int64
	count  int
}

func (t *tag) add(revision int64) { t.latest, t.count = max(t.latest, revision), t.count+1 }

func (t *tag) String() string { return fmt.Sprintf(`"%d-%d"`, t.latest, t.count) }

// ETag returns the entity tag of one node, or of a list of them.
func ETag(nodes ...api.Node) string {
	var t tag
	for _, n := range nodes {
		t.add(n.Revision)
	}
	return t.String()
}

// NodesETag returns what If-Match takes for a change to the named nodes.
func (e *Engine) NodesETag(names []string) (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	nodes, err := e.selectNodes(names, "")
	var t tag
	for _, n := range nodes {
		t.add(n.Revision)
	}
	return t.String(), err
}

// checkMatch also fails while a node has a change ahead of it, since that will
// alter the node before this one's turn comes.
func (e *Engine) checkMatch(op *operation, etag string) error {
	if etag == "" || etag == "*" {
		return nil
	}
	var t tag
	for _, p := range op.parts {
		for _, other := range e.history {
			if q := other.part(p.Node); !other.State.Ended() && q != nil && !q.State.Ended() {
				return api.Errorf(http.StatusPreconditionFailed, "operation %s is about to change %s", other.ID, p.Node)
			}
		}
		if n := e.nodes[p.Node]; n != nil {
			t.add(n.Revision)
		}
	}
	if now := t.String(); etag != now {
		return api.Errorf(http.StatusPreconditionFailed, "the nodes have changed since they were read: the ETag is now %s", now)
	}
	return nil
}

// SubclusterETag returns the entity tag of a sub-cluster, or of a list of them.
func SubclusterETag(list ...api.Subcluster) string {
	var t tag
	for _, c := range list {
		if !c.Deleting {
			t.add(c.Revision)
		}
	}
	return t.String()
}

// checkSubclusterMatch holds etag against one sub-cluster, or with no name, all.
func (e *Engine) checkSubclusterMatch(etag, name string) error {
	if etag == "" {
		return nil
	}
	var t tag
	for _, c := range e.subclusters.all {
		if !c.Deleting && (name == "" || c.Name == name) {
			t.add(c.Revision)
		}
	}
	switch now := t.String(); {
	case name != "" && t.count == 0:
		return api.Errorf(http.StatusPreconditionFailed, "there is no sub-cluster %q to match", name)
	case etag != "*" && etag != now:
		return api.Errorf(http.StatusPreconditionFailed, "a definition has changed since it was read: the ETag is now %s", now)
	}
	return nil
}
