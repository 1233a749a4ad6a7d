package fleet

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/cluster"
)

// A Node is what placement knows of one.
type Node struct {
	Name       string
	Attributes attributes.List
	// Subcluster is where the node is, or with Moving, where it is going. It is
	// empty for the free pool.
	Subcluster string
	Moving     bool
	// Stale is true for a member that lacks some of its sub-cluster's layer.
	Stale bool
	// Label is the sub-cluster key's value on a free node: the name of a group
	// that has not been adopted.
	Label string
	// Tenure is how long the node has been where it is, and Absent how long Mesos
	// has been without its agent, or it has been cordoned.
	Tenure, Absent time.Duration
	// Ready is true if the node can take a change, and Failed if it has just
	// failed one.
	Ready, Failed    bool
	Cordoned, Volume bool
	// Pinned is true for a member that holds a whole job, or a task that is not to be disturbed.
	Pinned bool
	// Stays is true for a member with a service that its sub-cluster's policy would only wait for.
	Stays bool
	// Reserved is true if static reservations leave nothing for a dynamic role.
	Reserved bool
	// Role is the node's own, as opposed to its sub-cluster's, or empty.
	Role string
	// Foreign is how many of the Tasks are not its sub-cluster's work. Used
	// leaves those out.
	Tasks, Foreign int
	// Unused is how many of the Tasks could end now with no work or data lost, by their frameworks' word.
	Unused         int
	Capacity, Used cluster.Size
	// Room is what nothing holds. NoOffers is true if the master offers none of it, and not for a change of ours.
	Room     cluster.Size
	NoOffers bool
	// Running are the Tasks, if the master shows them.
	Running []*cluster.Task
	// NoRestart is true if its nodeagent has not been told how to restart the agent.
	NoRestart bool
	// Fragile is true if a restart would end one of its tasks.
	Fragile bool
	// Clearable is true for a member whose tasks can all be moved to other members.
	Clearable bool
}

// busy reports whether n runs work of the sub-cluster that it is in or headed for.
func (n *Node) busy() bool { return !n.Moving && !n.Idle() }

// Idle reports whether n runs nothing of its sub-cluster's.
func (n *Node) Idle() bool { return n.Tasks == n.Foreign }

// Movable reports whether n may be moved without having been named.
func (n *Node) Movable() bool { return n.Ready && !n.Moving && !n.Failed && !n.Cordoned && !n.Volume }

// A Group is what placement knows of a sub-cluster.
type Group struct {
	Name string
	// Nodes are the members of a Named group. Other groups choose by From.
	Named bool
	Nodes []string
	From  attributes.Selector
	// All groups take every free node that matches From.
	All bool
	// Restarts is true if a node has to be restarted to join.
	Restarts bool
	// Want is how many members the group should have now. Min and Max differ
	// from it only if the group is elastic.
	Min, Want, Max int
	Weight         float64
	Spread         string
	// Reserves is true if the group has a Role, and it is dynamic.
	Role     string
	Reserves bool
	// ReplaceAfter is how long a member may be absent and still count.
	ReplaceAfter time.Duration
	// Target is the share of an elastic group that may be allocated before it
	// grows. Cooldown is how long it keeps a node that it does not need.
	Target   float64
	Cooldown time.Duration
	// Keeps is the capacity below which an elastic group gives no node back.
	Keeps cluster.Size
	// Needed is how many nodes an elastic group's work runs on or waits for, and Trial how many more a
	// framework's first trial takes. Want may be more still, for room to spare or for the cool-down.
	Needed, Trial int
	// Takes, if set, reports whether a node would be of use to the work that waits.
	Takes func(*Node) bool
	// CanSpare is set while an elastic group has a surplus. It reports whether an idle member is kept only for the cool-down.
	CanSpare func(*Node) bool
	// Released says, by name, why some idle members go back at once.
	Released map[string]string
	// Skipped are the nodes that an operator has kept from joining.
	Skipped []string
	// Held groups neither grow nor shrink. They still lose a node that another
	// group names.
	Held bool
	// Groups that are ByAutomation get free and spare nodes only, and none that another is using.
	ByAutomation bool
	// FreeOnly groups get only the nodes that no other group wants.
	FreeOnly bool
}

// Elastic reports whether g's size follows its load.
func (g *Group) Elastic() bool { return g.Min < g.Max && !g.All }

// Expected returns how many nodes g's work and its trial take together.
func (g *Group) Expected() int { return g.Needed + g.Trial }

// Release has an idle member go back to the free pool, whatever the cool-down.
func (g *Group) Release(node, why string) {
	if g.Released == nil {
		g.Released = map[string]string{}
	}
	g.Released[node] = why
}

// Counts reports whether n, a member, counts toward g's size.
func (g *Group) Counts(n *Node) bool { return g.Named || g.All || n.Absent <= g.ReplaceAfter }

// cannotLabel reports whether joining g takes a restart that n cannot make.
func (g *Group) cannotLabel(n *Node) bool { return g.Restarts && n.NoRestart && n.Label != g.Name }

// Obstacle says in a few words why g would not pick n, or returns "".
func (g *Group) Obstacle(n *Node) string {
	switch {
	case !g.From.Matches(n.Attributes):
		return "not matching from"
	case n.Moving:
		return "still moving"
	case n.Cordoned:
		return "cordoned"
	case !n.Ready:
		return "not ready"
	case slices.Contains(g.Skipped, n.Name):
		return "skipped by an operator"
	case n.Failed:
		return "with a failed change"
	case g.cannotLabel(n):
		return "not set up for restarts"
	case n.Volume:
		return "with a volume"
	case n.Label != "" && n.Label != g.Name:
		return "in a group that is not adopted"
	case n.Role != "" && n.Role != g.Role:
		return "reserved for another role"
	case n.Reserved && g.Reserves:
		return "reserved statically"
	case g.Takes != nil && n.Fragile && g.Restarts && n.Subcluster == "":
		return "with tasks that a restart would end"
	case g.Takes != nil && !g.Takes(n):
		return "of no use to the work that waits"
	}
	return ""
}

// A Move takes a node from one sub-cluster to another. An empty name is the free
// pool, and equal names bring a stale member up to date.
type Move struct {
	Node, From, To string
	Reason         string
	// Spare is true if an elastic group gives the node back as idle. Any tasks on
	// it are foreign, and not the group's to evict.
	Spare bool
}

// A Placement is the way from where nodes are to where they should be.
type Placement struct {
	// Moves are sorted by node, and hold each at most once.
	Moves []Move
	// Short says how many members each group still lacks afterwards.
	Short map[string]int
}
