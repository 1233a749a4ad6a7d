package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/restart/checkpoint"
)

// A draft is a plan together with all that it was made from.
type draft struct {
	*survey
	master  MasterView
	desired State
	change  Change
	swaps   swapSet // empty unless the agent restarts
}

// unknown marks a fact that could not be learned just now. Any other error
// from drafting is a refusal.
type unknown struct{ error }

func (u unknown) Unwrap() error { return u.error }

func isUnknown(err error) bool { return errors.As(err, new(unknown)) }

// Preview returns the plan that Run would start from, or its refusal.
func (h *Host) Preview(ctx context.Context, t Target, p Policy, m Master) (Change, error) {
	d, err := h.draft(ctx, t, p, m, nil)
	if err != nil {
		return Change{}, err
	}
	d.addWarnings(ctx, t, m)
	return d.change, nil
}

// draft makes a plan. unheld are the tasks that are known to have refused a hold.
func (h *Host) draft(ctx context.Context, t Target, p Policy, m Master, unheld map[TaskRef]error) (*draft, error) {
	warnings, err := t.Check()
	if err != nil {
		return nil, err
	}
	agent, master, err := h.observe(ctx, m, p.Tasks == Evict)
	if err != nil {
		return nil, err
	}
	if err := checkpoint.CheckVersion(agent.Version); err != nil && !t.Activate {
		return nil, err
	}
	agent.Deactivated = master.Deactivated

	d := &draft{survey: &survey{agent: agent, current: agent.State}, master: master}
	if t.readsFiles() {
		if d.survey, err = h.survey(agent); err != nil {
			return nil, err
		}
	}
	from := d.current
	if t.AcceptFiles {
		if from, err = d.accepted(); err != nil {
			return nil, err
		}
	}
	if t, err = t.sized(from); err != nil {
		return nil, err
	}
	if d.desired, err = t.desireUnder(from, agent.Load); err != nil {
		return nil, err
	}
	if role := t.defaultRole(); role != "" && !h.holdsDefaultRole(d, role) {
		d.desired.DefaultRole = from.DefaultRole
	}
	if differences(d.current, d.desired).Method.restarts() {
		if d.agent.Load, err = h.assess(ctx, agent, unheld); err != nil {
			return nil, err
		}
	}
	if d.change, err = Plan(d.current, d.desired, d.agent.Load, p); err != nil {
		return nil, err
	}
	d.change.Warnings = append(warnings, d.change.Warnings...)
	if d.change.Evicts() && master.Drain == "" {
		if err := d.checkDrain(); err != nil {
			return nil, err
		}
	}
	if d.change.Method.restarts() {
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
	for _, e := range d.agent.Executors {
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
func (t Target) readsFiles() bool {
	declares := slices.ContainsFunc(t.Disks, func(c DiskChange) bool { return c.Action != OpenDisk })
	return declares || len(t.Attributes)+len(t.Unmanage) > 0 || t.Resources+t.DefaultRole != "" || t.AcceptFiles || t.NewID || t.Role != nil && t.Role.Static
}

// observe reads the agent, and the master's view of it.
func (h *Host) observe(ctx context.Context, m Master, maintenance bool) (AgentView, MasterView, error) {
	agent, err := h.observeAgent(ctx)
	if err != nil {
		return agent, MasterView{}, unknown{err}
	}
	if agent.AgentID == "" {
		return agent, MasterView{}, unknown{errors.New("the agent has not registered with a master yet")}
	}
	master, err := m.Observe(ctx, agent.AgentID, maintenance)
	switch {
	case errors.Is(err, ErrDenied) || errors.Is(err, ErrRevoked):
		return agent, master, err
	case err != nil:
		return agent, master, unknown{err}
	case !master.connected():
		return agent, master, unknown{fmt.Errorf("agent %s is not connected to the leading master", agent.AgentID)}
	}
	return agent, master, nil
}

// draftRestart refuses a restart that is not safe, and works out its files.
func (h *Host) draftRestart(d *draft, t Target) error {
	data, err := h.checkpointOf(d.agent)
	if err != nil {
		return err
	}
	next, err := d.onDisk()
	if err != nil {
		return err
	}
	if err := d.checkFixed(next); err != nil {
		return err
	}
	ours := merged(heldBy(d.managed, d.agent.Attributes), t.Attributes)
	if edits := d.pending(next, ours); len(edits) > 0 && !t.AcceptFiles {
		return fmt.Errorf("the agent's files differ from what it runs with: %s. %s", strings.Join(edits, "; "), d.pendingAdvice())
	}
	return h.draftFiles(d, t, next, data)
}

// checkpointOf returns the running agent's checkpoint, if we can rewrite it.
func (h *Host) checkpointOf(agent AgentView) ([]byte, error) {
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
