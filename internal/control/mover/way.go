package mover

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

// A delay is a reason why a move has to wait that will pass by itself. Any other error may last.
type delay string

func (d delay) Error() string { return string(d) }

func isDelay(err error) bool { return errors.As(err, new(delay)) }

// A way is how a task can leave now: by its Move, or else by kill.
type way struct {
	framework.Move
	// places is how many agents have room for a surge.
	places int
	kill   func(context.Context) error
	// count is the job's, for a kill.
	count int
}

// wayOf returns how t can leave now, or why it cannot. A move is preferred to a kill.
func (s snapshot) wayOf(t *cluster.Task, p change.Policy) (w way, err error) {
	answers := s.frameworks.Of(t.Job.Framework)
	w.Move, err = answers.Move(t)
	kill, cannotKill := answers.Kill(t)
	mayKill := p.Kill && cannotKill == nil
	if err != nil && !mayKill && !s.isLeaving(t) {
		return w, err
	}
	if err := s.checkTurn(t, p); err != nil {
		return w, err
	}
	if w.Scaler != nil {
		w.places, err = s.checkSurge(t, w.Scaler)
	} else if err == nil {
		err = s.checkDecommission(t)
	}
	if err == nil || isDelay(err) || !mayKill {
		return w, err
	}
	count, _ := answers.Replicas(t.Job)
	return way{kill: kill, count: count}, s.checkKill(t, count)
}

// isLeaving reports whether t's move has begun. Its framework may have stopped listing it already.
func (s snapshot) isLeaving(t *cluster.Task) bool {
	return slices.ContainsFunc(s.surges, func(surge state.Surge) bool { return surge.Job == t.Job && surge.Task == t.ID })
}

// checkKill lets a job of count tasks lose one at a time, within its floor. To ask for
// the eviction of a job's only task is to consent to a gap.
func (s snapshot) checkKill(t *cluster.Task, count int) error {
	answers, others := s.frameworks.Of(t.Job.Framework), 0
	for _, other := range s.cluster.Jobs()[t.Job] {
		if other.ID != t.ID && other.Serving() && answers.Ready(other) != framework.No {
			others++
		}
	}
	if others < count-1 {
		return delay(fmt.Sprintf("waiting for the %d other tasks of its job to be healthy; %d are", count-1, others))
	}
	request := floor.Request{Asked: s.now, Consented: s.now, Whole: map[change.Job]bool{t.Job: count == 1}}
	switch o := s.floors.Check([]floor.Loss{{Job: t.Job, Tasks: []*cluster.Task{t}, Moved: true}}, request); o.Cause {
	case 0:
		return nil
	case floor.Replacement:
		return delay(o.Why)
	default:
		return errors.New(o.Why)
	}
}

// checkSurge returns how many agents are sure to take the replacement of t, or why no surge may begin.
// A replacement that finds no place cannot be withdrawn: Marathon would kill a running task instead.
func (s snapshot) checkSurge(t *cluster.Task, scaler framework.Scaler) (places int, err error) {
	job := scaler.Latest()
	if job.Deployment != "" {
		return 0, delay(fmt.Sprintf("waiting for deployment %.80s of %s to end", job.Deployment, job.Name))
	}
	if healthy := s.healthy(t.Job, job.Replicas, t.ID); len(job.Replicas) != job.Count || len(healthy) != job.Count-1 {
		if s.differs(t.Job, job.Replicas) {
			return 0, delay("waiting for the master and its framework to list the same tasks of " + job.Name)
		}
		return 0, fmt.Errorf("%s should have %d other healthy tasks, and has %d", job.Name, max(job.Count-1, 0), len(healthy))
	}
	role, size := scaler.Needs()
	unplaced := s.unplaced()
	fits, spent := scaler.Fits, s.overLimit(role, size)
	if len(spent) > 0 {
		fits = func(a *cluster.Agent) bool { return scaler.Fits(onlyReserved(a, spent)) }
	}
	switch places = countPlaces(t, s.agentsForSurge(t.Job, size, fits)); {
	case places == 0 && len(spent) > 0:
		return 0, fmt.Errorf("neither the quota of role %q nor its reservations have room for another task of %s", role, job.Name)
	case places == 0:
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
func (s snapshot) checkTurn(t *cluster.Task, p change.Policy) error {
	if i := slices.IndexFunc(s.surges, func(surge state.Surge) bool { return surge.Job == t.Job }); i >= 0 {
		if surge := s.surges[i]; surge.Task != t.ID {
			return delay(fmt.Sprintf("task %q of %s goes first: %s", surge.Task, surge.Name, surge.Waiting))
		}
		return delay(s.surges[i].Waiting)
	}
	if doubt := s.cluster.Doubt(s.now); doubt != "" {
		return delay(doubt)
	}
	protection := floor.Protection(t)
	switch f := s.cluster.Frameworks[t.Job.Framework]; {
	case t.State != cluster.Running:
		return delay("it is " + string(t.State))
	case protection != "" && !p.Disturb:
		return errors.New(protection)
	case f == nil || !f.Connected || !f.Active:
		return errors.New("its framework is getting no offers from the master")
	}
	return nil
}

// checkDecommission refuses to take a job's last task when no other could follow it: its data would have nowhere to go.
func (s snapshot) checkDecommission(t *cluster.Task) error {
	stays := func(other *cluster.Task) bool {
		return other.Serving() && other.AgentID != t.AgentID && s.inService(other.AgentID)
	}
	fits := func(a *cluster.Agent) bool {
		host := framework.Host{Hostname: a.Hostname, Attributes: a.Attributes}
		return s.frameworks.Of(t.Job.Framework).Accepts(t, host) != framework.No &&
			cluster.SizeOf(cluster.OfferedTo(t.Role, a.Free())).Holds(t.Size) > 0
	}
	if !slices.ContainsFunc(s.cluster.Jobs()[t.Job], stays) && countPlaces(t, s.agentsFor(t.Job, t.Size, fits)) == 0 {
		return errors.New("its job runs on no agent that stays in service, and none has room for it")
	}
	return nil
}
