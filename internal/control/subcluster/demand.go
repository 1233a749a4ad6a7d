package subcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/words"
)

// A backlog is the waiting work that names one sub-cluster.
type backlog struct {
	queues []fleet.Queue
	// ignored says of the rest why it gets no node.
	ignored []string
}

// backlogOf returns what the adapters say is waiting for c.
func (s *Snapshot) backlogOf(c *state.Subcluster) backlog {
	s.sortDemand()
	return s.backlogs[c.Name]
}

// sortDemand gives each demand to the sub-cluster that it names, once.
func (s *Snapshot) sortDemand() {
	if s.backlogs != nil {
		return
	}
	s.backlogs = map[string]backlog{}
	addressees := s.addressees()
	for _, d := range s.view.Waiting() {
		if named := s.namedBy(d, addressees); named != nil {
			s.backlogs[named.Name] = s.withDemand(s.backlogs[named.Name], named, d)
		} else {
			s.unnamed = append(s.unnamed, d)
		}
	}
}

// An addressee is a sub-cluster that work may name, and the attributes that it gives its members.
type addressee struct {
	*state.Subcluster
	gives attributes.List
}

func (s *Snapshot) addressees() (all []addressee) {
	for _, name := range slices.Sorted(maps.Keys(s.all)) {
		if c := s.all[name]; !c.Deleting {
			gives, _ := attributes.List{}.Apply(c.Layer.Attributes) // checked before it was stored
			all = append(all, addressee{c, gives})
		}
	}
	return all
}

// namedBy returns the sub-cluster that a demand names, or nil. A constraint says more
// than a role, a longer role more than a shorter, and one that can grow is of more use.
func (s *Snapshot) namedBy(d framework.Demand, all []addressee) (best *state.Subcluster) {
	var bestRank []int
	allowedIn := map[string]bool{} // by from, where joining changes nothing that d goes by
	for _, c := range all {
		open := whyBarred(d, c.Subcluster) == ""
		byRole, read, refused := open && c.Definition.Role != "", true, false
		if d.Reads != nil {
			read, refused = d.Reads(c.gives)
		}
		allowed, constrained := false, false
		switch {
		case read && !refused:
			allowed, constrained = s.constraintsOn(d, c.Subcluster)
		case !read && byRole:
			if _, known := allowedIn[c.Definition.From]; !known {
				allowedIn[c.Definition.From], _ = s.constraintsOn(d, c.Subcluster)
			}
			allowed = allowedIn[c.Definition.From]
		}
		rank := []int{score(constrained), score(allowed), score(open), len(c.Definition.Role), score(c.Group.Elastic())}
		if (constrained || byRole) && slices.Compare(rank, bestRank) > 0 {
			best, bestRank = c.Subcluster, rank
		}
	}
	return best
}

// whyBarred says why c's role keeps d's tasks off its members, or returns "".
func whyBarred(d framework.Demand, c *state.Subcluster) string {
	switch role := c.Definition.Role; {
	case role == "":
	case !cluster.Within(d.Role, role):
		return fmt.Sprintf("their role is %q, and members are reserved for %q", d.Role, role)
	case d.OnlyUnreserved:
		return fmt.Sprintf("they take only unreserved resources, and members are reserved for %q", role)
	}
	return ""
}

func score(good bool) int {
	if good {
		return 1
	}
	return 0
}

// constraintsOn reports whether d's constraints allow a node as a member of c, and whether they allow it only so.
func (s *Snapshot) constraintsOn(d framework.Demand, c *state.Subcluster) (allowed, only bool) {
	if d.Accepts == nil {
		return true, false
	}
	for _, n := range s.eligible(c) {
		if d.Accepts(s.asMember(n, c)) != framework.No {
			return true, d.Accepts(s.asMember(n, nil)) == framework.No
		}
	}
	return false, false
}

// asMember returns n as constraints would see it in c, or with nil in the free pool.
func (s *Snapshot) asMember(n *fleet.Node, c *state.Subcluster) framework.Host {
	node := s.view.Node(n.Name)
	var layer fleet.Membership
	if c != nil {
		layer = c.Layer
	}
	return framework.Host{Hostname: node.Hostname, Attributes: node.Spec.AttributesIn(layer, s.view.SubclusterKey(), node.Attributes)}
}

// queueOf returns a demand for the members of c, or with nil for the free pool.
func (s *Snapshot) queueOf(d framework.Demand, c *state.Subcluster) fleet.Queue {
	f := s.view.Cluster().Frameworks[d.Job.Framework]
	q := fleet.Queue{
		What:  fmt.Sprintf("job %q of %q has %s waiting", d.Job.Name, s.view.Cluster().FrameworkName(d.Job.Framework), words.Counted(d.Count, "task")),
		Count: d.Count, Size: d.Size, PerNode: d.PerHost,
	}
	q.Accepts = func(n *fleet.Node) bool {
		return offered(f, n) && !s.holdsAlready(n, d) && s.hasPorts(n, c, d.Ports) &&
			(d.Accepts == nil || d.Accepts(s.asMember(n, c)) != framework.No)
	}
	return q
}

func (s *Snapshot) withDemand(b backlog, c *state.Subcluster, d framework.Demand) backlog {
	q := s.queueOf(d, c)
	switch ignored := cmp.Or(d.Ignored, whyBarred(d, c)); {
	case ignored != "":
		b.ignored = append(b.ignored, q.What+", which get no node: "+ignored)
	case !q.Runs(s.eligible(c)):
		b.ignored = append(b.ignored, q.What+", which get no node: no node that may join could run one of "+describeNeeds(d))
	default:
		b.queues = append(b.queues, q)
	}
	return b
}

func describeNeeds(d framework.Demand) string {
	needs := fmt.Sprintf("%.12g CPUs, %.12g MB and %.12g GPUs", d.Size.CPUs, d.Size.Mem, d.Size.GPUs)
	if d.Size.Disk > 0 {
		needs += fmt.Sprintf(" with %.12g MB of disk", d.Size.Disk)
	}
	if len(d.Ports) > 0 {
		needs += fmt.Sprintf(" on the ports %d", d.Ports)
	}
	if d.Constraints != "" {
		needs += " under " + d.Constraints
	}
	return needs
}

// hasPorts reports whether some ports would be free on n as a member of c, or with nil in the free pool.
func (s *Snapshot) hasPorts(n *fleet.Node, c *state.Subcluster, ports framework.Ports) bool {
	if len(ports) == 0 {
		return true
	}
	node := s.view.Node(n.Name)
	switch a, at := s.view.AgentOf(node), node.Spec.Membership.Subcluster; {
	case a == nil:
		return false
	case at != "" && (c == nil || at != c.Name) && !n.Idle():
		return ports.FitIn(a.Total) // the work on it has to go first
	default:
		return ports.FitIn(a.Free())
	}
}

// offered reports whether the master would offer n to f, which may be nil.
func offered(f *cluster.Framework, n *fleet.Node) bool {
	return n.Capacity.GPUs == 0 || f != nil && f.GPUs
}

// holdsAlready reports whether n has as many of d's tasks as one host may.
func (s *Snapshot) holdsAlready(n *fleet.Node, d framework.Demand) bool {
	a, count := s.view.AgentOf(s.view.Node(n.Name)), 0
	if d.PerHost == 0 || a == nil {
		return false
	}
	for _, t := range a.Tasks {
		count += score(t.Job == d.Job)
	}
	return count >= d.PerHost
}

// subscribersOf returns what the master shows of the frameworks in c's role whose queues no adapter tells.
func (s *Snapshot) subscribersOf(c *state.Subcluster) (a fleet.Subscribers) {
	frameworks := s.wantOffersIn(c)
	if len(frameworks) == 0 {
		return a
	}
	var names, subscriptions []string
	for _, f := range frameworks {
		names = append(names, fmt.Sprintf("%q", s.view.Cluster().FrameworkName(f.ID)))
		subscriptions = append(subscriptions, f.ID+" "+f.Since.String())
	}
	a.Frameworks, a.Subscriptions = "framework "+api.ListSome(names), strings.Join(subscriptions, ",")
	a.Accepts = func(n *fleet.Node) bool {
		return slices.ContainsFunc(frameworks, func(f *cluster.Framework) bool { return offered(f, n) })
	}
	for _, n := range s.members[c.Name] {
		for _, t := range s.tasksOn(n) {
			theirs := slices.ContainsFunc(frameworks, func(f *cluster.Framework) bool { return f.ID == t.Job.Framework })
			if !theirs || !cluster.Within(t.Role, c.Definition.Role) {
				continue
			}
			if cmp.Or(cmp.Compare(t.Size.CPUs, a.Largest.CPUs), cmp.Compare(t.Size.Mem, a.Largest.Mem)) > 0 {
				a.Largest = t.Size
			}
			a.Started += score(t.Started.IsZero() || s.now.Sub(t.Started) < fleet.RecentStart)
		}
	}
	return a
}

// onlyTries reports whether c has no sign of waiting work, but for a framework that wants offers. Many always do.
func (s *Snapshot) onlyTries(c *state.Subcluster) bool {
	a := s.subscribersOf(c)
	return a.Subscriptions != "" && a.Started == 0 && len(s.backlogOf(c).queues) == 0 && !c.Sizing.Scaler.Posted(s.now)
}

// wantOffersIn returns the frameworks that want offers in c's role, by ID. Of several elastic
// sub-clusters with one role, only the first by name is tried.
func (s *Snapshot) wantOffersIn(c *state.Subcluster) []*cluster.Framework {
	if s.wantOffers != nil {
		return s.wantOffers[c.Name]
	}
	s.wantOffers = map[string][]*cluster.Framework{}
	byRole := map[string]string{}
	for name, c := range s.all {
		if other, taken := byRole[c.Definition.Role]; c.Group.Elastic() && (!taken || name < other) {
			byRole[c.Definition.Role] = name
		}
	}
	frameworks := s.view.Cluster().Frameworks
	for _, id := range slices.Sorted(maps.Keys(frameworks)) {
		f := frameworks[id]
		if !f.Connected || !f.Active || s.view.Frameworks().HasQueue(id) {
			continue
		}
		for _, role := range f.Roles {
			if name := nearest(byRole, role); name != "" && !slices.Contains(f.Suppressed, role) && !slices.Contains(s.wantOffers[name], f) {
				s.wantOffers[name] = append(s.wantOffers[name], f)
			}
		}
	}
	return s.wantOffers[c.Name]
}

// nearest returns the entry of a role, or of the nearest role above it.
func nearest(byRole map[string]string, role string) string {
	for role != "" && byRole[role] == "" {
		role = cluster.Parent(role)
	}
	if role == "" {
		return ""
	}
	return byRole[role]
}

// blind reports whether nothing but its allocation tells of c's demand.
func (s *Snapshot) blind(c *state.Subcluster) bool {
	answered := func(t *cluster.Task) bool { return s.view.Frameworks().HasQueue(t.Job.Framework) }
	return c.Definition.Role == "" && !slices.ContainsFunc(s.members[c.Name], func(n *fleet.Node) bool {
		return slices.ContainsFunc(s.tasksOn(n), answered)
	})
}

func (s *Snapshot) tasksOn(n *fleet.Node) []*cluster.Task {
	if a := s.view.AgentOf(s.view.Node(n.Name)); a != nil {
		return a.Tasks
	}
	return nil
}
