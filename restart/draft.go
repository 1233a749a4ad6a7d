package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/restart/checkpoint"
	"github.com/attrctl/attrctl/restart/internal/diskcheck"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

// A draft is a plan together with all that it was made from.
type draft struct {
	*flagstate.Snapshot
	master  change.MasterView
	desired change.State
	plan    change.Change
	swaps   swap.Set // empty unless the agent restarts
}

// unknown marks a fact that could not be learned just now. Any other error
// from drafting is a refusal.
type unknown struct{ error }

func (u unknown) Unwrap() error { return u.error }

func isUnknown(err error) bool { return errors.As(err, new(unknown)) }

// Preview returns the plan that Run would start from, or its refusal.
func (h *Host) Preview(ctx context.Context, t change.Target, p change.Policy, m change.Master) (change.Change, error) {
	d, err := h.draft(ctx, t, p, m, nil)
	if t.Activate && isUnknown(err) && !errors.Is(err, errTurnedAway) {
		return plan.AwaitBoot(p, err.Error()), nil
	}
	if err != nil {
		return change.Change{}, err
	}
	d.addWarnings(ctx, t, m)
	return d.plan, nil
}

// draft makes a plan. unheld are the tasks that are known to have refused a hold.
func (h *Host) draft(ctx context.Context, t change.Target, p change.Policy, m change.Master, unheld map[change.TaskRef]error) (*draft, error) {
	warnings, err := t.Check()
	if err := cmp.Or(err, h.checkHook(t)); err != nil {
		return nil, err
	}
	agent, master, err := h.observe(ctx, m, p.Tasks == change.Evict)
	if err != nil {
		return nil, err
	}
	if err := checkpoint.CheckVersion(agent.Version); err != nil && !t.Activate {
		return nil, err
	}
	agent.Deactivated, agent.Advice = master.Deactivated, master.Advice

	d := &draft{Snapshot: &flagstate.Snapshot{Agent: agent, Current: agent.State}, master: master}
	if readsFiles(t) {
		if d.Snapshot, err = h.snapshot(agent); err != nil {
			return nil, err
		}
	}
	from := d.Current
	if t.AcceptFiles {
		if h.Layout == nil {
			return nil, h.CheckSetUp()
		}
		if from, err = d.Accepted(); err != nil {
			return nil, err
		}
	}
	if t, err = diskcheck.WithSizes(t, from); err != nil {
		return nil, err
	}
	if d.desired, err = plan.Desired(t, from, agent.Load); err != nil {
		return nil, err
	}
	if role := plan.DefaultRole(t); role != "" && !h.holdsDefaultRole(d, role) {
		d.desired.DefaultRole = from.DefaultRole
	}
	if plan.Differences(d.Current, d.desired).Method.Restarts() {
		if err := h.CheckSetUp(); err != nil {
			return nil, err
		}
		if d.Agent.Load, err = h.assess(ctx, agent, unheld); err != nil {
			return nil, err
		}
	}
	if d.plan, err = plan.Make(d.Current, d.desired, d.Agent.Load, p); err != nil {
		return nil, err
	}
	d.plan.Warnings = append(warnings, d.plan.Warnings...)
	if d.plan.Evicts() && master.Drain == "" {
		if err := d.checkDrain(); err != nil {
			return nil, err
		}
	}
	if d.plan.Method.Restarts() {
		if err := h.draftRestart(d, t); err != nil {
			return nil, err
		}
	}
	return d, nil
}

// checkDrain refuses a drain that Mesos would not begin, or that could not be ended.
func (d *draft) checkDrain() error {
	if d.master.Maintenance {
		return errors.New("the agent's machine has a maintenance window, and Mesos cannot drain such an agent; remove the window, or pass --tasks wait")
	}
	// An executor that outlives a drain leaves the agent killing every new task.
	for _, e := range d.Agent.Executors {
		if e.Docker && e.Idle {
			return fmt.Errorf("executor %q of %q is idle in a Docker container, which Mesos cannot kill, so a drain would never end; "+
				"pass --tasks wait, or first stop that container on the host", e.ID, e.Framework.Name)
		} else if e.Docker {
			d.warn("executor %q of %q is in a Docker container, which Mesos cannot kill; if it outlives its tasks, "+
				"the node stays out of service until you stop that container", e.ID, e.Framework.Name)
		}
	}
	return nil
}

// readsFiles is false for targets that work whatever state the files are in.
func readsFiles(t change.Target) bool {
	declares := slices.ContainsFunc(t.Disks, func(c change.DiskChange) bool { return c.Action != change.OpenDisk })
	return declares || len(t.Attributes)+len(t.Unmanage) > 0 || t.Resources+t.DefaultRole != "" || t.AcceptFiles || t.NewID || t.Role != nil && t.Role.Static
}

// observe reads the agent, and the master's view of it.
func (h *Host) observe(ctx context.Context, m change.Master, maintenance bool) (change.AgentView, change.MasterView, error) {
	agent, err := h.observeAgent(ctx)
	if err != nil {
		return agent, change.MasterView{}, unknown{err}
	}
	if agent.AgentID == "" {
		return agent, change.MasterView{}, unknown{errors.New("the agent has not registered with a master yet")}
	}
	master, err := m.Observe(ctx, agent.AgentID, maintenance)
	switch {
	case errors.Is(err, change.ErrDenied) || errors.Is(err, change.ErrRevoked):
		return agent, master, err
	case err != nil:
		return agent, master, unknown{err}
	case !master.Connected():
		return agent, master, unknown{fmt.Errorf("agent %s is not connected to the leading master", agent.AgentID)}
	}
	return agent, master, nil
}

// draftRestart refuses a restart that is not safe, and works out its files.
func (h *Host) draftRestart(d *draft, t change.Target) error {
	data, err := h.checkpointOf(d.Agent)
	if err != nil {
		return err
	}
	next, err := d.OnDisk()
	if err != nil {
		return err
	}
	if err := d.CheckFixed(next); err != nil {
		return err
	}
	ours := merged(heldBy(d.Managed, d.Agent.Attributes), t.Attributes)
	if edits := d.Pending(next, ours); len(edits) > 0 && !t.AcceptFiles {
		return fmt.Errorf("the agent's files differ from what it runs with: %s. %s", strings.Join(edits, "; "), d.PendingAdvice())
	}
	return h.draftFiles(d, t, next, data)
}

// checkpointOf returns the running agent's checkpoint, if we can rewrite it.
func (h *Host) checkpointOf(agent change.AgentView) ([]byte, error) {
	if err := checkpoint.CheckVersion(agent.Version); err != nil {
		return nil, err
	}
	data, info, err := h.readCheckpoint()
	if err != nil {
		return nil, err
	}
	if info.AgentID != agent.AgentID {
		return nil, fmt.Errorf("the checkpoint under %s is of agent %s, but the agent that answers is %q; check agent.work_dir and agent.url",
			h.WorkDir, info.AgentID, agent.AgentID)
	}
	return data, nil
}
