package subcluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
)

// An adviser warns of definitions that are valid, but may not do what their author expects.
type adviser struct {
	*Snapshot
	// after has the nodes by sub-cluster, once a plan's moves are made. advertisers has the free ones by their label.
	after       map[string][]*fleet.Node
	advertisers map[string][]string
	// systems has the operating systems of the nodes that match, by selector.
	systems map[string][]string
}

func (s *Snapshot) adviserAfter(moves []fleet.Move) adviser {
	a := adviser{s, map[string][]*fleet.Node{}, map[string][]string{}, map[string][]string{}}
	to := map[string]string{}
	for _, m := range moves {
		to[m.Node] = m.To
	}
	for i := range s.nodes {
		n := &s.nodes[i]
		at, moves := to[n.Name]
		if !moves {
			at = n.Subcluster
		}
		if a.after[at] = append(a.after[at], n); at == "" && n.Label != "" {
			a.advertisers[n.Label] = append(a.advertisers[n.Label], n.Name)
		}
	}
	return a
}

// advise returns the warnings about c. What the definition alone shows is said only when that is new.
func (a adviser) advise(c *state.Subcluster, redefined bool) (warnings []string) {
	if c.Deleting {
		return nil
	}
	if redefined && c.Definition.Role == "" {
		warnings = append(warnings, c.Name+" has no role, so it keeps nobody out: any framework may run tasks on its nodes; "+
			"give it a role to reserve them")
	}
	if mixed := systemsOf(a.after[c.Name]); len(mixed) > 1 {
		warnings = append(warnings, mixWarning(c.Name+" mixes", mixed))
	} else if redefined && !c.Group.Named && c.Group.Max > 0 && len(a.eligibleSystems(c)) > 1 {
		warnings = append(warnings, mixWarning(c.Name+" may get nodes of several", a.eligibleSystems(c)))
	}
	if free := slices.Sorted(slices.Values(a.advertisers[c.Name])); len(free) > 0 {
		warnings = append(warnings, fmt.Sprintf("free nodes advertise %s:%s, so tasks that are meant for %[2]s may run on them: %s; "+
			"move them in with `attrctl subcluster move`, or take the attribute off", c.Key, c.Name, api.ListSome(free)))
	}
	return append(warnings, a.limitWarnings(c)...)
}

func mixWarning(subject string, systems []string) string {
	return fmt.Sprintf("%s operating systems (%s), and a task that is built for one fails on another; keep to one, as with `from: os=%s`",
		subject, strings.Join(systems, ", "), systems[0])
}

func (a adviser) eligibleSystems(c *state.Subcluster) []string {
	if _, known := a.systems[c.Definition.From]; !known {
		a.systems[c.Definition.From] = systemsOf(a.eligible(c))
	}
	return a.systems[c.Definition.From]
}

// systemsOf goes by the hosts' facts. An attribute called os may hold anything, such as a distribution's name.
func systemsOf(nodes []*fleet.Node) []string {
	systems := map[string]bool{}
	for _, n := range nodes {
		for _, system := range n.Attributes.Values(attributes.FactPrefix + "os") {
			systems[system] = true
		}
	}
	return slices.Sorted(maps.Keys(systems))
}

// limitWarnings tells of each limit in c's quota that its own nodes pass. Mesos always offers a role what is reserved for it.
func (a adviser) limitWarnings(c *state.Subcluster) (warnings []string) {
	limits := c.Definition.Quota.Limits
	for _, resource := range slices.Sorted(maps.Keys(limits)) {
		own := 0.0
		for _, n := range a.after[c.Name] {
			if agent := a.view.Node(n.Name).Agent; agent != nil {
				own += agent.Resources.Scalar(resource)
			}
		}
		if own > limits[resource] {
			warnings = append(warnings, fmt.Sprintf("the nodes of %s have %.12g %s, and role %s may use all of that: its limit of %.12g "+
				"only keeps it from taking more on other nodes; to hold it to less, give it fewer nodes",
				c.Name, own, resource, c.Definition.Role, limits[resource]))
		}
	}
	return warnings
}
