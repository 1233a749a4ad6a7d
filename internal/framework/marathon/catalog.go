package marathon

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// A catalog is all of one Marathon's services at one moment. It is never changed.
type catalog struct {
	frameworkID string
	// role is that of a service that names none.
	role        string
	exactGroups bool
	byID        map[string]*service
	// byJob has several services for one name where their IDs differ only in dots and slashes.
	byJob      map[string][]*service
	byInstance map[string]member
	// domains has the region and zone of the hosts that run an instance, by hostname.
	domains map[string]site
}

type member struct {
	*service
	*instance
}

func newCatalog(about info, services []*service) *catalog {
	c := &catalog{
		frameworkID: about.FrameworkID, role: cmp.Or(about.Config.Role, "*"), exactGroups: groupsExactly(about.Version),
		byID: map[string]*service{}, byJob: map[string][]*service{}, byInstance: map[string]member{}, domains: map[string]site{},
	}
	for _, s := range services {
		c.byID[s.id] = s
		for _, job := range s.jobs {
			c.byJob[job] = append(c.byJob[job], s)
		}
		for _, in := range s.instances {
			c.byInstance[in.id], c.domains[in.hostname] = member{s, in}, in.site
		}
	}
	return c
}

// podInstance matches the start of the ID of a pod's task, which is that of its instance.
var podInstance = regexp.MustCompile(`^.+\.instance-[0-9a-f-]{36}`)

// find returns nils for a task that Marathon has not listed.
func (c *catalog) find(t *cluster.Task) (*service, *instance) {
	m, listed := c.byInstance[t.ID]
	if !listed {
		if m = c.byInstance[podInstance.FindString(t.ID)]; m.service == nil || !m.pod {
			return nil, nil
		}
	}
	return m.service, m.instance
}

// stillAllows says whether in's constraints hold once its agent is h. One that reads
// the same value before and after is taken to hold, unless it plainly does not.
func (c *catalog) stillAllows(s *service, in *instance, h framework.Host) framework.Answer {
	if !in.current || !in.located {
		return framework.Unknown
	}
	after := in.site
	after.attributes = h.Attributes
	verdict := framework.Yes
	for _, rule := range s.constraints {
		if value := rule.read(after); value == rule.read(in.site) {
			if rule.readsAttribute() && !rule.compares() && rule.admits(value, placement{}) == framework.No {
				return framework.No // it was kept through an earlier change
			}
			continue
		}
		now := func(other *instance) (site, bool) {
			if other.agentID == in.agentID {
				return after, other != in
			}
			return other.site, true
		}
		soon := func(other *instance) (site, bool) {
			at, counts := now(other)
			if h.Other == nil || other.agentID == in.agentID {
				return at, counts
			}
			if next, changing := h.Other(other.agentID); changing {
				at.attributes = next
			}
			return at, counts
		}
		for _, where := range []locator{now, soon} {
			verdict = both(verdict, c.admits(s, rule, after, s.scale.Count, where))
		}
	}
	return verdict
}

// accepts says whether Marathon would put one more instance of s on h, once s is to have count.
func (c *catalog) accepts(s *service, h framework.Host, count int) framework.Answer {
	at := c.domains[h.Hostname]
	at.hostname, at.attributes = h.Hostname, h.Attributes
	launched := func(in *instance) (site, bool) {
		was := in.site
		was.attributes = in.launchedWith
		return was, true
	}
	verdict := framework.Yes
	for _, rule := range s.constraints {
		verdict = both(verdict, c.admits(s, rule, at, count, launched))
	}
	return verdict
}

// A locator says where an instance is taken to be, and whether it counts.
type locator func(*instance) (_ site, counts bool)

func (c *catalog) admits(s *service, rule constraint, at site, count int, where locator) framework.Answer {
	value := rule.read(at)
	if value == "" && rule.readsDomain() {
		return framework.Unknown
	}
	p := placement{count: count, exactGroups: c.exactGroups}
	if !rule.compares() {
		return rule.admits(value, p)
	}
	for _, in := range s.instances {
		switch other, counts := where(in); {
		case !counts || !in.current:
		case !in.located && rule.readsAttribute():
			return framework.Unknown
		default:
			p.values = append(p.values, rule.read(other))
		}
	}
	return rule.admits(value, p)
}

// acceptsExtra is accepts for one instance beyond the count. Marathon takes the count from
// one of the instances, which may be older than the rise or not, so both counts must agree.
func (c *catalog) acceptsExtra(s *service, h framework.Host) framework.Answer {
	return agreed(c.accepts(s, h, s.scale.Count), c.accepts(s, h, s.scale.Count+1))
}

// demands returns what the launch queue is waiting for.
func (c *catalog) demands(queue []queued) (all []framework.Demand) {
	for _, q := range queue {
		var s *service
		if q.App != nil {
			s = q.App.service()
		} else if q.Pod != nil {
			s = q.Pod.service()
		}
		if s != nil && len(s.jobs) > 0 && q.Count > 0 {
			all = append(all, c.demand(s, q))
		}
	}
	return all
}

func (c *catalog) demand(s *service, q queued) framework.Demand {
	if listed := c.byID[s.id]; listed != nil {
		s.instances = listed.instances
	}
	d := framework.Demand{
		Job: change.Job{Framework: c.frameworkID, Name: s.jobs[0]}, Role: cmp.Or(q.Role, s.role, c.role),
		Count: q.Count, Size: s.size, Ports: s.ports.Fixed(), Ignored: q.ignored(s),
		Accepts: func(h framework.Host) framework.Answer { return c.accepts(s, h, s.scale.Count) },
		Reads:   s.reads,
	}
	d.OnlyUnreserved = s.resident || slices.Equal(s.acceptedRoles, []string{"*"})
	if len(d.Ports) > 0 {
		d.PerHost = 1
	}
	var written []string
	for _, rule := range s.constraints {
		written = append(written, rule.String())
		if most := rule.perHost(); most > 0 {
			d.PerHost = min(most, cmp.Or(d.PerHost, most))
		}
	}
	d.Constraints = strings.Join(written, ", ")
	return d
}

// reads implements [framework.Demand.Reads].
func (s *service) reads(list attributes.List) (read, refused bool) {
	for _, rule := range s.constraints {
		if value := rule.read(site{attributes: list}); value != "" {
			read, refused = true, refused || !rule.compares() && rule.admits(value, placement{}) == framework.No
		}
	}
	return read, refused
}

// ignored says why more nodes would not help, or returns "".
func (q queued) ignored(s *service) string {
	if q.Delay.Overdue != nil && !*q.Delay.Overdue {
		return "Marathon is delaying its launches, because its tasks have failed"
	}
	for _, step := range q.ProcessedOffersSummary.RejectSummaryLastOffers {
		if s.resident && step.Reason == "NoCorrespondingReservationFound" && step.Declined > 0 {
			return "it is waiting for the agent that has its persistent volume"
		}
	}
	return ""
}
