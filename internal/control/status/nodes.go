package status

import (
	"fmt"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/plan"
)

// retiredAfter is how long a host is gone from both Mesos and attrctl before it is taken to have been retired.
const retiredAfter = time.Hour

var (
	nodeStranded  = kind{"node_stranded", api.Critical}
	nodeLost      = kind{"node_lost", api.Warning}
	nodeOffline   = kind{"node_offline", api.Warning}
	nodeUnready   = kind{"node_unready", api.Warning}
	nodeDrifted   = kind{"node_drifted", api.Warning}
	nodeDiffers   = kind{"node_differs", api.Warning}
	nodeNoOffers  = kind{"node_no_offers", api.Warning}
	nodeFacts     = kind{"node_facts", api.Warning}
	nodeWaiting   = kind{"node_waiting", api.Warning}
	nodeCordoned  = kind{"node_cordoned", api.Note}
	nodeRetired   = kind{"node_retired", api.Note}
	nodeUnmanaged = kind{"node_unmanaged", api.Note}
)

func (r *report) checkNodes(hosts []state.Host) {
	for _, w := range r.view.WaitingHosts() {
		r.add(nodeWaiting, w.Name, "a host waits for approval under this name: "+w.Reason+"; check that its nodeagent logs the same code", w.Command())
	}
	for _, h := range hosts {
		n := h.Node
		if !n.Enrolled() {
			r.checkUnmanaged(h)
			continue
		}
		r.checkReadiness(n)
		if n.FactsProblem != "" {
			r.add(nodeFacts, n.Name, "its facts are stale: "+n.FactsProblem, "run `nodeagent doctor` on the host")
		}
		if n.Cordon != nil {
			r.checkCordon(n, h.Agent)
		}
		if h.Agent.Connected() && n.Grant == nil && !r.view.Restoring(n) {
			if n.Cordon == nil {
				r.checkOffers(h, r.view.NoOffers(n))
			}
			r.checkAttributes(n, h.Agent)
			r.checkRole(n, h.Agent)
		}
	}
}

func (r *report) checkUnmanaged(h state.Host) {
	switch n := h.Node; {
	case h.Agent == nil:
		r.add(nodeRetired, h.Name, "has no nodeagent, and the master does not list it; its cordon is kept in case it returns", "attrctl node forget "+h.Name)
		return
	case n.Replaces != "":
		r.add(nodeUnmanaged, h.Name, "is the new agent on the host of "+n.Replaces, "start nodeagent there, and read its log")
	default:
		r.add(nodeUnmanaged, h.Name, "has no nodeagent", state.InstallAdvice)
	}
	if holder := r.view.CordonedBy(h.Node); holder == nil {
		r.checkOffers(h, h.Agent.NoOffers())
	} else if holder == h.Node || h.Agent.NoOffers() == "" {
		r.checkCordon(holder, h.Agent)
	}
}

// checkReadiness goes by what nodeagent says, or by its silence.
func (r *report) checkReadiness(n *state.Node) {
	const onHost = "run `nodeagent doctor` on the host"
	lost := r.view.LostSince(n)
	switch obstacle, why := r.view.Obstacle(n, state.Offline|state.Granted|state.Faulty|state.Deactivated); {
	case obstacle == state.Granted, obstacle == state.Offline && !n.Vanished():
	case obstacle == state.Offline && n.Grant.Stands():
		r.add(nodeStranded, n.Name, "went offline in mid-change, and keeps its place in the budget; start nodeagent there, unless the host is gone",
			"attrctl op release "+n.Grant.Operation()+" "+n.Name)
	case r.view.MachineDown(n) != "":
		r.add(nodeLost, n.Name, r.view.MachineDown(n), "attrctl nodes "+n.Name)
	case obstacle == state.Offline && lost.IsZero():
		r.add(nodeOffline, n.Name, why+", so the node takes no change", onHost)
	case obstacle == state.Offline && r.now.Sub(lost) > retiredAfter:
		r.add(nodeRetired, n.Name, "has been gone from Mesos and from attrctl for "+r.since(lost), "attrctl node forget "+n.Name)
	case obstacle == state.Offline:
		r.add(nodeLost, n.Name, "neither its agent nor its nodeagent is connected; start the host, or if it was retired, forget it", "attrctl node forget "+n.Name)
	case n.Status != nil && len(n.Status.Drift) > 0:
		r.add(nodeDrifted, n.Name, strings.Join(n.Status.Drift, "; "), "run `nodeagent status` on the host")
	case r.waits(n): // which has a line of its own
	case obstacle != 0:
		r.add(nodeUnready, n.Name, why, onHost)
	case !lost.IsZero():
		r.add(nodeLost, n.Name, r.view.NoOffers(n)+", though it runs; the master may refuse its principal, roles or version", "read the agent's log, and the master's")
	}
}

func (r *report) waits(n *state.Node) bool {
	_, found := r.view.WaitingHost(n.SecretHash)
	return found
}

func (r *report) checkCordon(n *state.Node, a *cluster.Agent) {
	cause := fmt.Sprintf("cordoned by %s %s ago", n.Cordon.By, r.since(n.Cordon.Since))
	if n.Cordon.Reason != "" {
		cause += ": " + n.Cordon.Reason
	}
	if a.NoOffers() == "" && n.StaysCordoned() {
		r.add(nodeDiffers, n.Name, "is cordoned, but its agent takes offers; attrctl keeps trying to deactivate it", "attrctl doctor")
	}
	next := "attrctl uncordon " + n.Name
	if r.view.LiftsCordon(n) {
		next = "attrctl op watch " + n.Grant.Operation()
	}
	r.add(nodeCordoned, n.Name, cause, next)
}

func (r *report) checkOffers(h state.Host, why string) {
	switch {
	case why == "":
	case h.Agent.Connected():
		r.add(nodeNoOffers, h.Name, "takes no offers: "+why+", and it is not cordoned", "attrctl uncordon "+api.ShellWord(h.Name))
	default:
		r.add(nodeLost, h.Name, why, "read the agent's log")
	}
}

// checkAttributes offers first the command that accepts what Mesos has, since that restarts nothing.
func (r *report) checkAttributes(n *state.Node, a *cluster.Agent) {
	key, member := r.view.SubclusterKey(), n.Spec.Membership.Subcluster
	label, next := strings.Join(a.Attributes.Values(key), ","), "attrctl node repair "+n.Name
	defined := r.view.Subcluster(label).Defined() != nil
	if defined && label != member {
		next = "attrctl subcluster move " + n.Name + " " + label
	}
	switch differences := r.view.Differences(n); {
	case len(differences) > 0:
		r.add(nodeDiffers, n.Name, strings.Join(differences, "; "), next)
	case label == "" || member != "":
	case defined:
		r.add(nodeDiffers, n.Name, fmt.Sprintf("Mesos has %s=%s, but attrctl has the node as free", key, label), next)
	default:
		r.add(nodeDiffers, n.Name, fmt.Sprintf("Mesos has %s=%s, but attrctl has no such sub-cluster", key, label), "attrctl subcluster adopt "+api.ShellWord(label))
	}
}

func (r *report) checkRole(n *state.Node, a *cluster.Agent) {
	if role := n.Spec.UnrecordedRole(a.Total); role != "" {
		cause := fmt.Sprintf("attrctl has reserved it for role %s, but has no record of that; keep the role, or give it back with '*'", role)
		r.add(nodeDiffers, n.Name, cause, "attrctl role "+n.Name+" "+api.ShellWord(role))
		return
	}
	// Most nodes have reported what the master shows, and found it complete.
	if n.Spec.Role == nil || !n.NeedsTopUp && n.Agent != nil && n.Agent.Total.Equal(a.Total) {
		return
	}
	want, _ := n.Spec.Reserve(a.Total) // the node's view gives the reason
	// What tasks hold back is moved once they end, as was asked.
	if call, free := plan.NextCall(a.Total, a.Used, want); free {
		cause := fmt.Sprintf("its role is %s, but Mesos has %s", n.Spec.Role.Name, call.Resources)
		r.add(nodeDiffers, n.Name, cause+"; attrctl repairs that while nodeagent is connected and the fleet is not frozen", "attrctl nodes "+n.Name)
	}
}
