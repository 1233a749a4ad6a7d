package rollout

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/restart"
)

// claimWidth is how many nodes at once may have a new agent ID checked at the master.
const claimWidth = 16

// A locator is a master that can say where one agent is, as mesos.Master can.
type locator interface {
	Locate(ctx context.Context, agentID string) (mesos.Listing, error)
}

// checkClaim decides whether a node may call an agent its own. Its first agent is
// taken on its word, since whoever holds the join token could as well have enrolled
// under that agent's name; so enrolment asks nothing of the master. Any later one
// must be on the same host by the master's account, and the last must have gone.
func (e *Engine) checkClaim(ctx context.Context, name, agentID string) error {
	master, ok := e.Master.(locator)
	e.mu.Lock()
	n := e.nodes[name]
	if !ok || n == nil || agentID == "" || n.AgentID == "" || n.AgentID == agentID || n.Grant != nil && n.Grant.AgentID == agentID ||
		n.Readmission.awaitsAgent() && n.Hostname == "" {
		e.mu.Unlock()
		return nil
	}
	oldID, hostname := n.AgentID, cmp.Or(n.Hostname, n.Name)
	e.mu.Unlock()

	e.claims <- struct{}{}
	defer func() { <-e.claims }()
	next, err := master.Locate(ctx, agentID)
	var old mesos.Listing
	if err == nil {
		old, err = master.Locate(ctx, oldID)
	}
	switch {
	case err != nil:
		return api.Errorf(http.StatusBadGateway, "its new agent %.80s cannot be checked: Mesos master: %v", agentID, err)
	case next.ID == "":
		return api.Errorf(http.StatusConflict, "the master does not list its new agent %.80s", agentID)
	case !strings.EqualFold(next.Hostname, hostname):
		return api.Errorf(http.StatusConflict, "agent %s is on %s, and this node enrolled on %s; check agent.url, or if the host was renamed, run `attrctl node readmit %s --revoke`",
			agentID, next.Hostname, hostname, name)
	case old.Active && old.PID != next.PID:
		return api.Errorf(http.StatusConflict, "it claims agent %s while its own, %s, is still active; check agent.url", agentID, oldID)
	}
	return nil
}

// pinHostname notes in rec where a node's first agent is, and reports whether that is news.
func pinHostname(rec *nodeRecord, agent *restart.AgentView) bool {
	if rec.Hostname != "" {
		return false
	}
	rec.Hostname = cmp.Or(agent.Hostname, rec.Name)
	return true
}

// Hostnames returns the host to which each node is held, by node.
func (e *Engine) Hostnames() map[string]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	hostnames := make(map[string]string, len(e.nodes))
	for name, n := range e.nodes {
		hostnames[name] = n.Hostname
	}
	return hostnames
}
