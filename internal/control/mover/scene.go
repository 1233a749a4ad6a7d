package mover

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

// maxUnplaced is how many replacements may be looking for a place at once.
const maxUnplaced = 16

// A scene is all that a decision on a move goes by. It is taken under the lock, and used without.
type scene struct {
	now        time.Time
	cluster    *cluster.Snapshot
	frameworks framework.Reports
	surges     []state.Surge
	// changing has the IDs of the agents whose nodes hold grants, and true for those that have been drained.
	changing map[string]bool
}

func sceneOf(tx *state.Tx) scene { return newScene(tx.View, slices.Values(tx.GrantHolders())) }

// newScene takes any nodes that include those with grants.
func newScene(v *state.View, nodes iter.Seq[*state.Node]) scene {
	s := scene{now: time.Now(), cluster: v.Cluster(), frameworks: v.Frameworks(), surges: v.Surges(), changing: map[string]bool{}}
	for n := range nodes {
		if n.Grant.Stands() {
			s.changing[n.AgentID] = n.Grant.Drained()
		}
	}
	return s
}

// A delay is a reason why a move has to wait that will pass by itself. Any other error may last.
type delay string

func (d delay) Error() string { return string(d) }

func isDelay(err error) bool { return errors.As(err, new(delay)) }

// checkSurge returns how many agents are sure to take the replacement of t, or why no surge may begin.
// A replacement that finds no place cannot be withdrawn: Marathon would kill a running task instead.
func (s scene) checkSurge(t *cluster.Task, scaler framework.Scaler) (places int, err error) {
	job := scaler.Latest()
	if err := s.checkTurn(t); err != nil {
		return 0, err
	}
	if job.Deployment != "" {
		return 0, delay(fmt.Sprintf("waiting for deployment %.80s of %s to end", job.Deployment, job.Name))
	}
	if healthy := s.healthy(t.Job, job.Replicas, t.ID); len(job.Replicas) != job.Count || len(healthy) != job.Count-1 {
		return 0, fmt.Errorf("%s should have %d other healthy tasks, and has %d", job.Name, max(job.Count-1, 0), len(healthy))
	}
	role, size := scaler.Needs()
	unplaced := s.unplaced()
	if err := s.checkQuota(role, size); err != nil {
		return 0, err
	}
	if places = s.places(t, size, scaler.Fits); places == 0 {
		return 0, fmt.Errorf("no other agent has room for another task of %s, within its role and constraints", job.Name)
	}
	// The framework picks the agents, and each replacement can spoil one of them for the others.
	crowded := slices.ContainsFunc(unplaced, func(other state.Surge) bool { return other.Places <= len(unplaced) })
	if crowded || places <= len(unplaced) || len(unplaced) > 0 && len(s.cluster.Roles[role].Limits) > 0 {
		return 0, delay("waiting for the replacement in " + unplaced[0].Name + " to get its place")
	}
	return places, nil
}

// checkTurn says why t cannot be taken away just now, whichever way it goes.
func (s scene) checkTurn(t *cluster.Task) error {
	if i := slices.IndexFunc(s.surges, func(surge state.Surge) bool { return surge.Job == t.Job }); i >= 0 {
		if surge := s.surges[i]; surge.Task != t.ID {
			return delay(fmt.Sprintf("task %q of %s goes first: %s", surge.Task, surge.Name, surge.Waiting))
		}
		return delay(s.surges[i].Waiting)
	}
	if doubt := s.cluster.Doubt(s.now); doubt != "" {
		return delay(doubt)
	}
	switch f := s.cluster.Frameworks[t.Job.Framework]; {
	case t.State != cluster.Running:
		return delay("it is " + string(t.State))
	case t.Labels["attrctl.do_not_disturb"] == "true":
		return errors.New("it has the label attrctl.do_not_disturb")
	case f == nil || !f.Connected || !f.Active:
		return errors.New("its framework is getting no offers from the master")
	}
	return nil
}

// checkDecommission refuses to take a job's last task when no other could follow it: its data would have nowhere to go.
func (s scene) checkDecommission(t *cluster.Task) error {
	if err := s.checkTurn(t); err != nil {
		return err
	}
	stays := func(other *cluster.Task) bool { return other.Serving() && s.inService(t, other.AgentID) }
	fits := func(a *cluster.Agent) bool {
		host := framework.Host{Hostname: a.Hostname, Attributes: a.Attributes}
		return s.frameworks.Of(t.Job.Framework).Accepts(t, host) != framework.No &&
			cluster.SizeOf(cluster.OfferedTo(t.Role, a.Free())).Holds(t.Size) > 0
	}
	if !slices.ContainsFunc(s.cluster.Jobs()[t.Job], stays) && s.places(t, t.Size, fits) == 0 {
		return errors.New("its job runs on no agent that stays in service, and none has room for it")
	}
	return nil
}

// inService reports whether an agent is one that t could go to, as far as attrctl's own changes go.
func (s scene) inService(t *cluster.Task, agentID string) bool {
	_, changing := s.changing[agentID]
	return !changing && agentID != t.AgentID
}

// places counts the agents, up to maxUnplaced, that would be offered to t's framework and pass fits.
func (s scene) places(t *cluster.Task, size cluster.Size, fits func(*cluster.Agent) bool) (count int) {
	f := s.cluster.Frameworks[t.Job.Framework]
	for _, a := range s.cluster.Agents {
		// The sums are cheap, and rule out most agents of a full cluster.
		roomy := cluster.SizeOf(a.Total).Minus(cluster.SizeOf(a.Used)).Holds(size) > 0
		if roomy && s.inService(t, a.ID) && a.NoOffers() == "" && !a.Maintenance && !f.Excludes(a) && fits(a) {
			if count++; count == maxUnplaced {
				break
			}
		}
	}
	return count
}

// checkQuota refuses a task that would take its role past a limit.
func (s scene) checkQuota(role string, size cluster.Size) error {
	for name, quota := range s.cluster.Roles {
		if !cluster.Within(role, name) {
			continue
		}
		for resource, amount := range map[string]float64{"cpus": size.CPUs, "mem": size.Mem, "disk": size.Disk, "gpus": size.GPUs} {
			limit, limited := quota.Limits[resource]
			if limited && amount > 0 && quota.Consumed[resource]+amount > limit+0.0005 {
				return fmt.Errorf("the quota of role %q has no room for its replacement", name)
			}
		}
	}
	return nil
}

// unplaced returns the surges whose replacements the master does not show yet. One that
// is overdue is left out, since it evidently fits nowhere that another could.
func (s scene) unplaced() []state.Surge {
	return slices.DeleteFunc(slices.Clone(s.surges), func(surge state.Surge) bool {
		raising := surge.Phase == state.Raising || surge.Phase == state.Raised
		return !raising || surge.Overdue(s.now) || len(s.cluster.Jobs()[surge.Job]) > surge.Count
	})
}

// healthy returns the IDs of the replicas that serve by both their framework's account and
// the master's, and are not being drained. It leaves out the one called except.
func (s scene) healthy(job change.Job, replicas []framework.Replica, except string) map[string]bool {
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
