package nodes

import (
	"cmp"
	"context"
	"net/netip"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/mesos"
)

// Mesos gives a host no way to prove which agent it runs. This file decides what counts as
// evidence in its place: the address that the master has for the agent, or an operator's approval.

// parallelChecks is how many nodes at once may have a new agent ID checked at the master.
const parallelChecks = 16

type addressKey struct{}

// WithAddress returns the context of a request from a client at an address. A request with none has no evidence.
func WithAddress(ctx context.Context, client netip.Addr) context.Context {
	if !client.IsValid() {
		return ctx
	}
	return context.WithValue(ctx, addressKey{}, client.Unmap().WithZone("").String())
}

func addressOf(ctx context.Context) string {
	address, _ := ctx.Value(addressKey{}).(string)
	return address
}

func isAt(a *cluster.Agent, address string) bool { return a != nil && a.IP != "" && a.IP == address }

// notThere is the reason for a host at whose address the master does not have something.
func notThere(address, what string) string {
	if address == "" {
		return "its address is not known, since a proxy on the way is not named in --trusted-proxy, or sets no X-Forwarded-For"
	}
	return "it connects from " + address + ", where the master does not have " + what
}

// missingEvidence says why a host at an address may not have a name by itself, or returns "".
func missingEvidence(v *state.View, name, address string) string {
	n := v.Node(name)
	switch {
	case !v.Cluster().Known(time.Now()):
		return "its address cannot be checked until the Mesos master has been read"
	case n == nil && hasSpareAgent(v, address), n != nil && isHostOf(v, n, address):
		return ""
	case n == nil:
		return notThere(address, "an agent that lacks a node (one that has yet to register ends the wait when it does)")
	}
	return notThere(address, "the agent of "+name)
}

// hasSpareAgent reports whether an address has more unmanaged agents than nodes that have yet to name theirs.
// So a host gets one name of its own choice for each agent that it runs.
func hasSpareAgent(v *state.View, address string) bool {
	spare := 0
	for n := range v.Unmanaged() {
		if isAt(v.AgentOf(n), address) {
			spare++
		}
	}
	if spare == 0 {
		return false
	}
	for n := range v.Nodes() {
		if n.AgentID == "" && n.IP == address {
			spare--
		}
	}
	return spare > 0
}

// isHostOf reports whether the master has n's agent at an address, or for an enrolled node a
// new agent with its hostname or its old address.
func isHostOf(v *state.View, n *state.Node, address string) bool {
	if found := isAt(v.AgentOf(n), address); found || !n.Enrolled() {
		return found
	}
	for bare := range v.Unmanaged() {
		if isAt(v.AgentOf(bare), address) && (address == n.IP || strings.EqualFold(bare.Hostname, cmp.Or(n.Hostname, n.Name))) {
			return true
		}
	}
	return false
}

// verifyAgent decides whether a node may call an agent its own. The master must have the agent
// where the node connects from, or where it had the node's last one. If not, the node waits for approval.
func (s *Service) verifyAgent(ctx context.Context, name, agentID string) error {
	n, err := s.state.Node(name)
	if err != nil {
		return err
	}
	if agentID == "" || agentID == n.AgentID || n.Grant != nil && agentID == n.Grant.AgentID() {
		return nil
	}
	var ip string
	switch first := n.AgentID == "" || n.Readmission.AwaitsAgent(); {
	case !first:
		ip, err = s.locateLaterAgent(ctx, n, agentID)
	case !n.Approved(agentID):
		ip, err = s.locateFirstAgent(agentID)
	}
	address := addressOf(ctx)
	if err != nil || n.Approved(agentID) || ip != "" && (ip == address || ip == n.IP) {
		return err
	}
	w := state.WaitingHost{Name: name, SecretHash: n.SecretHash, AgentID: agentID, Address: address, Reason: notThere(address, "agent "+agentID)}
	return cmp.Or(s.state.Write(func(tx *state.Tx) { tx.Wait(w) }), fault.Conflict.Errorf("%s", w.Refusal()))
}

// locateFirstAgent goes by the picture, so that a fleet which enrols at once asks nothing of the master.
func (s *Service) locateFirstAgent(agentID string) (ip string, _ error) {
	c := s.state.Observed().Cluster()
	switch a := c.Agents[agentID]; {
	case !c.Known(time.Now()):
		return "", fault.MasterUnavailable.Errorf("its agent %.80s cannot be checked: %s", agentID, c.Doubt(time.Now()))
	case a == nil || a.IP == "":
		return "", fault.Conflict.Errorf("the master does not list its agent %.80s", agentID)
	default:
		return a.IP, nil
	}
}

// locateLaterAgent also checks that the agent has the node's hostname, and that the node's last one has gone.
func (s *Service) locateLaterAgent(ctx context.Context, n *state.Node, agentID string) (ip string, _ error) {
	s.verifying <- struct{}{}
	defer func() { <-s.verifying }()
	next, err := s.master.Locate(ctx, agentID)
	var old mesos.Listing
	if err == nil {
		old, err = s.master.Locate(ctx, n.AgentID)
	}
	switch hostname := cmp.Or(n.Hostname, n.Name); {
	case err != nil:
		return "", fault.MasterUnavailable.Errorf("its new agent %.80s cannot be checked: Mesos master: %w", agentID, err)
	case next.IP() == "":
		return "", fault.Conflict.Errorf("the master does not list its new agent %.80s", agentID)
	case !strings.EqualFold(next.Hostname, hostname):
		return "", fault.Conflict.Errorf("agent %s is on %s, and this node enrolled on %s; check agent.url, "+
			"or if the host was renamed, run `attrctl node readmit %s --revoke`", agentID, next.Hostname, hostname, n.Name)
	case old.Active && old.PID != next.PID:
		return "", fault.Conflict.Errorf("it claims agent %s while its own, %s, is still active; check agent.url", agentID, n.AgentID)
	}
	return next.IP(), nil
}
