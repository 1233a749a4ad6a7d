package restart

import (
	"context"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
)

// move signals the tasks that leave when asked, and tells attrctl of those that it has to move.
func (r *run) move(ctx context.Context, d *draft, p change.Policy) (bool, error) {
	moving := d.plan.With(change.Move)
	if slices.ContainsFunc(moving, func(t change.Affected) bool { return !slices.Contains(r.reviewed, review{t.Key(), p.Kill}) }) {
		// The gates must have seen each of these tasks.
		if allowed, err := r.askGates(ctx, worstCase(d.plan, p)); !allowed {
			return false, err
		}
		for _, t := range moving {
			r.reviewed = append(r.reviewed, review{t.Key(), p.Kill})
		}
		r.noteMoves(moving)
	}
	progress := change.Progress{Step: change.StepMove, Change: r.Result.Change}
	for i, t := range moving {
		progress.Moving = append(progress.Moving, t.Key())
		refusal, err := r.signal(d, t.Key())
		if err != nil {
			return false, err
		} else if refusal != nil {
			moving[i].Note = refusal.Error()
		}
	}
	progress.Detail = fmt.Sprintf("moving %d: %s", len(moving), plan.DescribeTasks(moving))
	if waiting := d.plan.With(change.Wait); len(waiting) > 0 {
		progress.Detail += fmt.Sprintf("; and waiting for %d to end: %s", len(waiting), plan.DescribeTasks(waiting))
	}
	r.reportProgress(progress)
	return false, nil
}

// A review is the gates' consent that a task be moved, or even killed.
type review struct {
	task change.TaskKey
	kill bool
}

// worstCase returns c with the tasks that may be killed as evicted, which is what a gate looks for.
func worstCase(c change.Change, p change.Policy) change.Change {
	c.Tasks = slices.Clone(c.Tasks)
	for i, t := range c.Tasks {
		if p.Kill && t.Action == change.Move {
			c.Tasks[i].Action = change.Evict
		}
	}
	return c
}

// noteMoves puts tasks on the plan of record, which was made before any of them could move or had come.
func (r *run) noteMoves(moving []change.Affected) {
	recorded := *r.Result.Change // the link may still be reading the old one
	recorded.Tasks = slices.Clone(recorded.Tasks)
	for _, t := range moving {
		t.Note = "" // it is of the moment
		same := func(old change.Affected) bool { return old.ID == t.ID && old.Framework == t.Framework && !old.Executor }
		if i := slices.IndexFunc(recorded.Tasks, same); i >= 0 {
			recorded.Tasks[i] = t
		} else {
			recorded.Tasks = append(recorded.Tasks, t)
		}
	}
	r.Result.Change = &recorded
}

// signal asks a task to leave, if the advice is to, and at most once. After a refusal it is tried again.
func (r *run) signal(d *draft, key change.TaskKey) (refusal, err error) {
	name := d.Agent.Advice.Of(key).Signal
	if name == "" || slices.Contains(r.Decommissioned, key) {
		return nil, nil
	}
	task := d.Agent.Tasks[slices.IndexFunc(d.Agent.Tasks, func(t change.Task) bool { return t.Key() == key })]
	before := r.Decommissioned
	r.Decommissioned = append(slices.Clip(before), key)
	if err := r.record(); err != nil {
		return nil, err
	}
	if refusal = r.Executors.Decommission(d.Agent.AgentID, task.Ref(), name); refusal != nil {
		r.Decommissioned = before
		return refusal, r.record()
	}
	return nil, nil
}

// noteUnmoved names the tasks that were to be removed, and that stay.
func (r *run) noteUnmoved(d *draft) {
	for _, t := range d.plan.With(change.Keep) {
		if slices.Contains(r.Target.Remove, t.Key()) {
			r.note("left in place: " + t.String())
		}
	}
}

// A leavingMaster adds to the advice that some tasks are leaving already, whatever their framework now says.
type leavingMaster struct {
	change.Master
	leaving []change.TaskKey
}

func (m leavingMaster) Observe(ctx context.Context, agentID string, details bool) (change.MasterView, error) {
	view, err := m.Master.Observe(ctx, agentID, details)
	for _, key := range m.leaving {
		advice := change.TaskAdvice{TaskKey: key, Movable: true, Note: "it has been asked to finish its work and leave"}
		view.Advice.Tasks = append([]change.TaskAdvice{advice}, view.Advice.Tasks...)
	}
	return view, err
}
