package ops

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/mover"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/internal/plan"
)

// estimate fills in c from its node's last status, and from what the master shows.
func estimate(v *state.View, adviser mover.Adviser, d *state.Draft, c *state.NodeChange) {
	n, in := v.Node(c.Node), d.IntentOf(c)
	switch target := in.Target(n.Spec); {
	case in.Action == fleet.Cordon:
		setPlan(c, n.CordonPlan(), "")
	case in.Action == fleet.Uncordon && !n.Enrolled():
		if planned, err := v.UncordonPlan(n); err != nil {
			setPlan(c, nil, err.Error())
		} else {
			setPlan(c, planned, "")
		}
	case in.Action == fleet.Uncordon && n.Cordon != nil && (!n.Online() || n.Status == nil || n.Status.Agent == nil) && v.MachineDown(n) == "":
		setPlan(c, new(plan.AwaitBoot(d.PolicyOf(c), "its nodeagent or its agent is not there")), "")
	case n.CheckHook(in.Hook) != nil:
		setPlan(c, nil, n.CheckHook(in.Hook).Error())
	case !n.Online():
		c.State, c.Error = operation.Skipped, state.OfflineError
	case n.Status == nil || dependsOnFiles(target):
		c.State, c.Error = operation.Skipped, "the node did not answer in time"
	default:
		planned, err := planNode(v, adviser, n, target, d.PolicyOf(c), d.Created)
		if err != nil {
			setPlan(c, nil, err.Error())
		} else {
			setPlan(c, &planned, "")
		}
	}
}

// dependsOnFiles reports whether only the node can plan t, from its flag files and its disks.
func dependsOnFiles(t change.Target) bool {
	return t.AcceptFiles || len(t.Disks) > 0 || t.Resources != ""
}

// doubtsFiles reports whether the server cannot tell what n's files allow. An edit that
// is pending there refuses a restart, unless it is the very change that is asked for.
func doubtsFiles(n *state.Node) bool { return n.Status == nil || len(n.Status.Drift) > 0 }

// planNode refuses what the node would, as far as its status tells.
func planNode(v *state.View, adviser mover.Adviser, n *state.Node, t change.Target, p change.Policy, now time.Time) (change.Change, error) {
	if down := v.MachineDown(n); down != "" {
		return change.Change{}, errors.New(down)
	}
	// An agent that is away under a grant will be back before this change has its turn.
	changing := n.Grant.Stands()
	if n.Agent == nil || !changing && (n.Status.Agent == nil || n.Status.Agent.AgentID == "") {
		return change.Change{}, errors.New(cmp.Or(n.Status.Problem, "the agent has not registered with a master yet"))
	}
	agent, listed := *n.WholeAgent(), v.AgentOf(n)
	if !changing && !listed.Connected() && v.Cluster().Doubt(now) == "" {
		return change.Change{}, fmt.Errorf("agent %s is not connected to the leading master", n.AgentID)
	}
	agent.Deactivated = n.Cordon != nil
	if listed != nil {
		agent.Deactivated = agent.Deactivated || listed.Deactivated && !changing
		agent.Tasks = append(agent.Tasks, unreported(v.Cluster(), listed, agent.Tasks)...)
	}
	agent.Advice = adviser.Advise(n, t, p)
	planned, err := plan.Estimate(t, agent, p)
	restarts := planned.Method.Restarts() && !changing
	switch {
	case err != nil:
	case planned.Evicts() && listed != nil && listed.Maintenance && listed.Drain == "":
		err = errors.New("its machine has a maintenance window, so Mesos cannot drain it; remove the window, or pass --tasks wait")
	case restarts && n.Status.Problem+n.Status.NoRestart != "":
		err = errors.New(cmp.Or(n.Status.Problem, n.Status.NoRestart))
	case restarts && len(n.Status.Drift) > 0:
		err = errors.New("the agent's files differ from what it runs with: " + strings.Join(n.Status.Drift, "; "))
	}
	return planned, err
}

// unreported returns the tasks that the master has on an agent, and that its node's
// status is too old to show.
func unreported(c *cluster.Snapshot, a *cluster.Agent, reported []change.Task) (tasks []change.Task) {
	for _, t := range a.Tasks {
		if slices.ContainsFunc(reported, func(r change.Task) bool { return r.ID == t.ID && r.Framework.ID == t.Job.Framework }) {
			continue
		}
		f := c.Frameworks[t.Job.Framework]
		owner := change.Framework{ID: t.Job.Framework, Name: c.FrameworkName(t.Job.Framework), Checkpoint: f != nil && f.Checkpoint}
		tasks = append(tasks, change.Task{ID: t.ID, Name: t.Name, Framework: owner, Phase: t.Phase()})
	}
	return tasks
}
