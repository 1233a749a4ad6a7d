package mesos

import (
	"context"
	"errors"
	"net/http"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// nothing is the name of an agent, and of a resource, that no cluster has. Mesos
// authorizes a call before it finds that out, so a call on either changes nothing
// and still tells whether the ACLs allow it.
const nothing = "attrctl-doctor-probe"

// probing marks the context of a call that is meant to fail.
type probing struct{}

// Principal returns who we are to the master, or "".
func (m *Master) Principal() string { return m.credential.Principal }

// ProbeAgentACLs says, by the name of each ACL, whether we may act on agents.
func (m *Master) ProbeAgentACLs(ctx context.Context) (map[string]bool, error) {
	ctx = context.WithValue(ctx, probing{}, true)
	_, reactivate := m.call(ctx, &master.Call{
		Type:            master.Call_REACTIVATE_AGENT,
		ReactivateAgent: &master.Call_ReactivateAgent{AgentID: mesos.AgentID{Value: nothing}},
	})
	return verdicts(http.StatusBadRequest, map[string]error{
		"deactivate_agents": m.Deactivate(ctx, nothing), "drain_agents": m.drain(ctx, nothing), "reactivate_agents": reactivate,
	})
}

// ProbeRoleACLs says whether we may reserve for a role, and unreserve what we have
// reserved. Mesos wants a registered agent for that, but rescinds none of its offers.
func (m *Master) ProbeRoleACLs(ctx context.Context, agentID, role string) (map[string]bool, error) {
	ctx = context.WithValue(ctx, probing{}, true)
	absent := resources.List{{Name: nothing, Value: attributes.Value{Kind: attributes.Scalar, Scalar: 1}}}
	wanted, err := plan.Reserve(change.Role{Name: role}, absent)
	if err != nil {
		return nil, err
	}
	ours := wanted[0].Reservations[0]
	ours.Principal = m.credential.Principal
	return verdicts(http.StatusConflict, map[string]error{
		"reserve_resources":   m.Reserve(ctx, agentID, change.ReserveCall{Resources: absent, To: &ours}),
		"unreserve_resources": m.Reserve(ctx, agentID, change.ReserveCall{Resources: absent.Reserved(ours)}),
	})
}

// verdicts reads the answers to probes. One that is allowed fails with the status given.
func verdicts(allowed int, answers map[string]error) (map[string]bool, error) {
	may := map[string]bool{}
	for acl, err := range answers {
		var status *statusError
		if err != nil && (!errors.As(err, &status) || status.code != allowed && status.code != http.StatusForbidden) {
			return nil, err
		}
		may[acl] = err == nil || status.code == allowed
	}
	return may, nil
}
