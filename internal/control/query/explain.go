package query

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/words"
)

// ruledOut is the barrier of a host that a task's own constraints do not allow.
const ruledOut fleet.Barrier = "constraints"

// An explainer finds what stands between waiting tasks and the hosts.
type explainer struct {
	view        *state.View
	hosts       []state.Host
	subclusters []api.Subcluster
}

func (e explainer) explain(w waiting) api.WaitingWork {
	work := api.WaitingWork{Role: w.Role, Task: describeSize(w.Task) + ", " + w.origin, Reasons: e.ofFramework(w)}
	if w.Framework != nil {
		work.Framework = e.view.Cluster().FrameworkName(w.Framework.ID)
	}
	fitter, barred := fleet.NewFitter(w.Shape, e.view.Cluster()), map[fleet.Barrier][]state.Host{}
	fitter.OnlyUnreserved = w.demand != nil && w.demand.OnlyUnreserved
	var roomy []state.Host
	var gaps cluster.Size
	for _, h := range e.hosts {
		if h.Agent != nil && w.demand != nil && w.demand.Accepts != nil &&
			w.demand.Accepts(framework.Host{Hostname: h.Agent.Hostname, Attributes: h.Agent.Attributes}) == framework.No {
			barred[ruledOut] = append(barred[ruledOut], h)
			continue
		}
		room := roomOn(e.view, h, fitter)
		if work.Fits += room.Tasks; room.Tasks > 0 {
			roomy = append(roomy, h)
		} else {
			barred[room.Barrier], gaps = append(barred[room.Barrier], h), gaps.Plus(room.Free)
		}
	}

	if w.guessed && e.idle(w) {
		return work // no task waits, so nothing is in its way
	}
	if work.Fits > 0 && len(work.Reasons) == 0 {
		work.Reasons = append(work.Reasons, api.Reason{
			Check: "offers", Nodes: names(roomy), Message: "Mesos can offer it room; if its work still waits, the framework declines that",
			Next: "hold its constraints and ports against `attrctl nodes`, and read its log",
		})
	}
	work.Reasons = append(work.Reasons, e.ofSubclusters(w)...)
	for _, barrier := range []fleet.Barrier{
		fleet.NoOffers, fleet.QuotaLimit, fleet.Guarantees, fleet.Reservations, fleet.HasGPUs, fleet.InUse, fleet.TooSmall, ruledOut,
	} {
		if hosts := barred[barrier]; len(hosts) > 0 {
			work.Reasons = append(work.Reasons, e.ofBarrier(w, barrier, hosts, work.Fits == 0 && gaps.Holds(w.Task) > 0))
		}
	}
	return work
}

// ofFramework returns what keeps the work waiting however much room there is.
func (e explainer) ofFramework(w waiting) []api.Reason {
	only := func(check, message, next string) []api.Reason {
		return []api.Reason{{Check: check, Message: message, Next: next}}
	}
	switch f := w.Framework; {
	case f == nil:
		return only("role", "no framework is subscribed to the role", "start one with that role")
	case !f.Connected || !f.Active:
		return only("framework", "its scheduler is not connected to the master, and gets no offers", "start the scheduler")
	case !slices.Contains(f.Roles, w.Role):
		return only("role", "it is not subscribed to the role, but to "+cmp.Or(api.ListSome(f.Roles), "none"), "give the framework that role")
	case w.demand != nil && w.demand.Ignored != "":
		return only("waiting", "more nodes would not help: "+w.demand.Ignored, "read the log of the job's last task")
	case e.idle(w):
		return only("suppression", "it says that nothing is waiting, and so has suppressed its offers", "attrctl tasks --framework "+api.ShellWord(f.ID))
	case slices.Contains(f.Suppressed, w.Role):
		return only("suppression", "it has suppressed its offers, as a framework with nothing to launch does",
			"if it has work, have it send REVIVE, or restart its scheduler")
	}
	return nil
}

// idle reports whether w's framework has told both the master and attrctl that it has no work in w's role.
func (e explainer) idle(w waiting) bool {
	f, reports := w.Framework, e.view.Frameworks()
	inRole := func(d framework.Demand) bool { return cmp.Or(d.Role, "*") == w.Role }
	return f != nil && slices.Contains(f.Suppressed, w.Role) && reports.Answered(f.ID) && !slices.ContainsFunc(reports.Of(f.ID).Waiting(), inRole)
}

// ofSubclusters returns what keeps the role's sub-clusters from growing.
func (e explainer) ofSubclusters(w waiting) (reasons []api.Reason) {
	for _, c := range e.subclusters {
		if !w.servedBy(c) {
			continue
		}
		for _, problem := range c.Problems {
			reasons = append(reasons, api.Reason{Check: "subcluster", Message: c.Name + ": " + problem, Next: "attrctl subcluster show " + c.Name})
		}
	}
	return reasons
}

func (e explainer) ofBarrier(w waiting, barrier fleet.Barrier, hosts []state.Host, fragmented bool) api.Reason {
	reason := func(check, message, next string) api.Reason {
		return api.Reason{Check: check, Nodes: names(hosts), Message: message, Next: next}
	}
	nodes := words.Counted(len(hosts), "node")
	top, _, _ := strings.Cut(w.Role, "/")
	switch barrier {
	case fleet.NoOffers:
		next := "attrctl status"
		if i := slices.IndexFunc(hosts, heldOut); i >= 0 {
			next = "attrctl uncordon " + hosts[i].Name
		}
		return reason("cordons", "Mesos makes no offers of "+nodes+": cordoned, deactivated, drained or disconnected", next)
	case fleet.QuotaLimit:
		quota := e.view.Cluster().Roles[top]
		return reason("quota", fmt.Sprintf("there is room on %s, but role %s is limited to %s and has %s", nodes, top,
			api.Amounts(quota.Limits), cmp.Or(api.Amounts(quota.Consumed), "nothing")), "raise the limit of the quota of role "+top)
	case fleet.Guarantees:
		return reason("quota", "the room on "+nodes+" is held back for other roles' guarantees", "lower those guarantees, or give role "+top+" one")
	case fleet.Reservations:
		if w.demand != nil && w.demand.OnlyUnreserved {
			return reason("reservations", "the room on "+nodes+" is reserved, and the job takes only unreserved resources",
				"let it accept its role's resources, or add nodes that have no role")
		}
		h := slices.MinFunc(hosts, byImpact)
		return reason("reservations", "the room on "+nodes+" is reserved for other roles, such as "+otherRole(h.Agent, w.Role), e.reassign(w, h))
	case fleet.HasGPUs:
		return reason("gpus", "Mesos offers "+nodes+" with GPUs only to frameworks with the capability GPU_RESOURCES", "give the framework that capability")
	case fleet.TooSmall:
		return reason("capacity", "it is too large for "+nodes+", even with nothing else there", "ask for smaller tasks")
	case ruledOut:
		return reason("constraints", "its constraints rule out "+nodes+": "+w.demand.Constraints, e.grow(w))
	}
	if fragmented {
		return reason("fragmentation", "the room on "+nodes+" would hold it in sum, but no node has enough by itself", "ask for smaller tasks, or "+e.grow(w))
	}
	return reason("capacity", "there is too little room left on "+nodes, e.grow(w))
}

// heldOut reports whether only an uncordon would return h to service. A node that is changing returns by itself.
func heldOut(h state.Host) bool {
	return h.Agent != nil && h.Agent.Deactivated && !h.Node.Grant.Stands()
}

// servedBy reports whether c's nodes are reserved for w's role, or for one above it.
func (w waiting) servedBy(c api.Subcluster) bool {
	return c.Role != "" && cluster.Within(w.Role, c.Role)
}

// own returns a sub-cluster that is reserved for w's role, or nil.
func (e explainer) own(w waiting) *api.Subcluster {
	serves := func(c api.Subcluster) bool { return !c.Deleting && w.servedBy(c) }
	if i := slices.IndexFunc(e.subclusters, serves); i >= 0 {
		return &e.subclusters[i]
	}
	return nil
}

// grow returns the change that gives w more nodes.
func (e explainer) grow(w waiting) string {
	switch c := e.own(w); {
	case c == nil || c.All:
		return "add nodes that suit it"
	case c.Nodes != nil: // a resize would drop the list
		return "attrctl subcluster move NODE " + c.Name
	case c.Max == nil:
		return fmt.Sprintf("attrctl subcluster resize %s %d", c.Name, c.Wanted+1)
	case c.Wanted >= int(*c.Max):
		return fmt.Sprintf("attrctl subcluster resize %s --max %d", c.Name, c.Wanted+1)
	default:
		return fmt.Sprintf("attrctl subcluster resize %s --min %d", c.Name, c.Wanted+1)
	}
}

// byImpact puts first the host that is missed least if it gets another role: one in no sub-cluster, and then one with few
// tasks. Last come those with someone else's reservations, which attrctl does not move.
func byImpact(a, b state.Host) int {
	rank := func(h state.Host) int {
		switch {
		case h.Node.Spec.Role == nil:
			return 2
		case h.Subcluster() != "":
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(len(a.Agent.Tasks), len(b.Agent.Tasks)))
}

// reassign returns the change that opens to w a host that is reserved for another role.
func (e explainer) reassign(w waiting, h state.Host) string {
	switch {
	case h.Node.Spec.Role == nil:
		return "have their owner unreserve it, or subscribe the framework to that role"
	case h.Subcluster() == "":
		return "attrctl role " + h.Name + " '*'"
	}
	to := "--free"
	if c := e.own(w); c != nil {
		to = c.Name
	}
	return fmt.Sprintf("if sub-cluster %s can spare a node, attrctl subcluster move %s %s", h.Subcluster(), h.Name, to)
}

func otherRole(a *cluster.Agent, role string) string {
	free := a.Free()
	return free.Minus(cluster.OfferedTo(role, free))[0].Role()
}

func names(hosts []state.Host) (names []string) {
	for _, h := range hosts {
		names = append(names, h.Name)
	}
	return names
}

func describeSize(s cluster.Size) string {
	amounts := map[string]float64{"cpus": s.CPUs, "mem": s.Mem}
	if s.GPUs > 0 {
		amounts["gpus"] = s.GPUs
	}
	return api.Amounts(amounts)
}
