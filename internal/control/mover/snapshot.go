package mover

import (
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/resources"
)

// maxUnplaced is how many replacements may be looking for a place at once.
const maxUnplaced = 16

// A snapshot is all that a decision on a move goes by. It is taken under the lock, and used without.
type snapshot struct {
	now        time.Time
	cluster    *cluster.Snapshot
	frameworks framework.Reports
	surges     []state.Surge
	// changing has the IDs of the agents whose nodes hold grants, and true for those that have been drained.
	changing map[string]bool
	// floors has never been used, so that each copy of it counts afresh.
	floors floor.Counter
	found  *foundAgents
}

// foundAgents are those that have room for each job's surge. Copies of a snapshot share them.
type foundAgents struct {
	mu    sync.Mutex
	byJob map[change.Job]func() []string
}

// snapshotOf takes in the evictions of the whole fleet only if tasks may be killed.
func snapshotOf(tx *state.Tx, kills bool) snapshot {
	s := newSnapshot(tx.View, slices.Values(tx.GrantHolders()))
	if kills {
		s.floors = *tx.Floors(s.now)
	}
	return s
}

// newSnapshot takes any nodes that include those with grants.
func newSnapshot(v *state.View, nodes iter.Seq[*state.Node]) snapshot {
	s := snapshot{now: time.Now(), cluster: v.Cluster(), frameworks: v.Frameworks(), surges: v.Surges(), changing: map[string]bool{}}
	s.floors = floor.Counter{Cluster: s.cluster, Frameworks: s.frameworks, Now: s.now}
	s.found = &foundAgents{byJob: map[change.Job]func() []string{}}
	for n := range nodes {
		if n.Grant.Stands() {
			s.changing[n.AgentID] = n.Grant.Drained()
		}
	}
	return s
}

// inService reports whether a task could go to an agent, as far as attrctl's own changes go.
func (s snapshot) inService(agentID string) bool {
	_, changing := s.changing[agentID]
	return !changing
}

// agentsFor returns the IDs of the agents in service that would be offered to a job's framework, and
// pass fits. It stops at one more than maxUnplaced, since one of them may be a task's own.
func (s snapshot) agentsFor(job change.Job, size cluster.Size, fits func(*cluster.Agent) bool) (ids []string) {
	f := s.cluster.Frameworks[job.Framework]
	for _, a := range s.cluster.Agents {
		// The sums are cheap, and rule out most agents of a full cluster.
		roomy := cluster.SizeOf(a.Total).Minus(cluster.SizeOf(a.Used)).Holds(size) > 0
		if roomy && s.inService(a.ID) && a.NoOffers() == "" && !a.Maintenance && !f.Excludes(a) && fits(a) {
			if ids = append(ids, a.ID); len(ids) > maxUnplaced {
				break
			}
		}
	}
	return ids
}

// agentsForSurge is agentsFor, worked out once for each job: a surge of any of its tasks needs the same.
func (s snapshot) agentsForSurge(job change.Job, size cluster.Size, fits func(*cluster.Agent) bool) []string {
	s.found.mu.Lock()
	find := s.found.byJob[job]
	if find == nil {
		find = sync.OnceValue(func() []string { return s.agentsFor(job, size, fits) })
		s.found.byJob[job] = find
	}
	s.found.mu.Unlock()
	return find()
}

// countPlaces counts those of some agents that t is not on, up to maxUnplaced.
func countPlaces(t *cluster.Task, agentIDs []string) int {
	count := len(agentIDs)
	if slices.Contains(agentIDs, t.AgentID) {
		count--
	}
	return min(count, maxUnplaced)
}

// overLimit names the resources in which one more task would take its role past a quota's limit.
func (s snapshot) overLimit(role string, size cluster.Size) (names []string) {
	for name, quota := range s.cluster.Roles {
		if !cluster.Within(role, name) {
			continue
		}
		for resource, amount := range map[string]float64{"cpus": size.CPUs, "mem": size.Mem, "disk": size.Disk, "gpus": size.GPUs} {
			limit, limited := quota.Limits[resource]
			if limited && amount > 0 && quota.Consumed[resource]+amount > limit+0.0005 {
				names = append(names, resource)
			}
		}
	}
	return names
}

// onlyReserved returns a as it is offered to a role that is at its limit in some resources. A limit bounds no reservation.
func onlyReserved(a *cluster.Agent, names []string) *cluster.Agent {
	offered := *a
	offered.Used = nil
	offered.Total = a.Free().Filter(func(r resources.Resource) bool { return r.Role() != "*" || !slices.Contains(names, r.Name) })
	return &offered
}

// differs reports whether the master and a framework list different tasks of a job. A large
// Marathon is read only every 10 s, so its list may be from before the job's last move.
func (s snapshot) differs(job change.Job, replicas []framework.Replica) bool {
	listed := map[string]bool{}
	for _, r := range replicas {
		listed[r.ID] = true
	}
	for _, t := range s.cluster.Jobs()[job] {
		if !listed[t.ID] && t.State != cluster.Killing {
			return true
		}
		delete(listed, t.ID)
	}
	return len(listed) > 0
}

// unplaced returns the surges whose replacements the master does not show yet. One that
// is overdue is left out, since it evidently fits nowhere that another could.
func (s snapshot) unplaced() []state.Surge {
	return slices.DeleteFunc(slices.Clone(s.surges), func(surge state.Surge) bool {
		raising := surge.Phase == state.Raising || surge.Phase == state.Raised
		return !raising || surge.Overdue(s.now) || len(s.cluster.Jobs()[surge.Job]) > surge.Count
	})
}

// healthy returns the IDs of the replicas that serve by both their framework's account and
// the master's, and are not being drained. It leaves out the one called except.
func (s snapshot) healthy(job change.Job, replicas []framework.Replica, except string) map[string]bool {
	serving := map[string]bool{}
	for _, t := range s.cluster.Jobs()[job] {
		a := s.cluster.Agents[t.AgentID]
		serving[t.ID] = t.Serving() && a.Connected() && a.Drain == "" && !s.changing[a.ID]
	}
	ids := map[string]bool{}
	for _, r := range replicas {
		if r.Ready && serving[r.ID] && r.ID != except {
			ids[r.ID] = true
		}
	}
	return ids
}
