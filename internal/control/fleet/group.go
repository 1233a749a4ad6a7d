package fleet

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/attributes"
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
	// Reserved is true if static reservations leave nothing for a dynamic role.
	Reserved bool
	// Role is the node's own, as opposed to its sub-cluster's, or empty.
	Role string
	// Foreign is how many of the Tasks are not its sub-cluster's work. Used
	// leaves those out.
	Tasks, Foreign int
	Capacity, Used Amount
}

// idle reports whether n runs nothing of its sub-cluster's.
func (n *Node) idle() bool { return n.Tasks == n.Foreign }

// movable reports whether n may be moved without having been named.
func (n *Node) movable() bool { return n.Ready && !n.Moving && !n.Failed && !n.Cordoned && !n.Volume }

// A Group is what placement knows of a sub-cluster.
type Group struct {
	Name string
	// Nodes are the members of a Named group. Other groups choose by From.
	Named bool
	Nodes []string
	From  attributes.Selector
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
	// Needs is the capacity below which an elastic group gives no node back.
	Needs Amount
	// Skipped are the nodes that an operator has kept from joining.
	Skipped []string
	// Held groups neither grow nor shrink. They still lose a node that another
	// group names.
	Held bool
	// Groups that are ByAutomation get free and spare nodes only, and none that another is using.
	ByAutomation bool
}

// Elastic reports whether g's size follows its load.
func (g *Group) Elastic() bool { return g.Min < g.Max }

// Counts reports whether n, a member, counts toward g's size.
func (g *Group) Counts(n *Node) bool { return g.Named || n.Absent <= g.ReplaceAfter }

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
	case n.Volume:
		return "with a volume"
	case n.Label != "" && n.Label != g.Name:
		return "in a group that is not adopted"
	case n.Role != "" && n.Role != g.Role:
		return "reserved for another role"
	case n.Reserved && g.Reserves:
		return "reserved statically"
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
