package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart/internal/agentlog"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

const (
	// masterTimeout bounds a question to the master that revival can do without.
	masterTimeout = 2 * time.Second
	// revivalPatience is how long a revival waits for a master that cannot be asked.
	revivalPatience = 10 * time.Second
)

var errUnconfirmed = errors.New("the agent runs again with its ID, but the master cannot be asked whether it has taken it back; " +
	"`nodeagent run`, or the next `nodeagent apply`, finishes the change once it can")

// Revive starts, with its old ID, an agent that is down because its files
// disagree with its checkpoint. The files win, managed attributes apart. An
// agent that seems to have been stopped on purpose stays so, and that is a
// refusal. For one that is running, the result is Unchanged and holds no plan.
// With dryRun nothing is done.
//
// It is a change like any other from the start of the agent on, and is called id.
// A rollback gives the files what the checkpoint had.
func (h *Host) Revive(ctx context.Context, id string, link Link, dryRun bool) (change.Result, error) {
	unlock, err := h.lock(ctx)
	if err != nil {
		return change.Result{}, err
	}
	defer unlock()
	j, err := h.readJournal()
	if err != nil || j.unfinished() {
		return change.Result{}, cmp.Or(err, fmt.Errorf("change %s was interrupted, and must be run to its end first", j.Result.ID))
	}
	r := &run{Host: h, journal: j.next(id, change.Target{AcceptFiles: true}), link: link, last: change.Progress{Step: change.StepPlan}}
	// An agent that exits in a loop seems to be recovering for part of each turn.
	if health, err := r.steady(ctx); err != nil || health == Up {
		return change.Result{Outcome: change.Unchanged}, err
	}

	rec, err := r.draftRevival(ctx)
	switch {
	case err != nil:
		r.Result.Outcome, r.Result.Error = change.Refused, err.Error()
		return r.Result, nil
	case dryRun:
		r.Result.Outcome = change.Applied
		return r.Result, nil
	}
	if err := r.giveUpOn(r.begin(ctx, rec)); err != nil {
		return change.Result{}, err
	}
	return r.drive(ctx)
}

// draftRevival fills in the plan and works out the files, or refuses.
func (r *run) draftRevival(ctx context.Context) (*restartRecord, error) {
	v, err := r.planRevival()
	if err != nil {
		return nil, err
	}
	logs := r.logFiles(v.next.Flags)
	if failed, known := agentlog.LastStart(logs); known && !failed || !known && !v.incompatible {
		return nil, fmt.Errorf("%w, and nothing shows that its files are the cause, so it is left stopped", errAgentDown)
	}
	master, err := r.checkWithMaster(ctx, v)
	if err != nil {
		return nil, err
	}
	managed, err := r.managed()
	if err != nil {
		return nil, err
	}
	back := v.backward()
	if v.next.Attributes, err = v.next.Attributes.Apply(managed); err != nil {
		return nil, err
	}
	r.Result.Change = &change.Change{Method: change.SoftRestart, Attributes: attributes.Diff(v.old.Attributes, v.next.Attributes), Resources: plan.ShiftOf(v.old.Resources, v.next.Resources)}
	r.Result.Before, r.Result.AgentID = v.old.Attributes, v.old.AgentID

	rec := &restartRecord{Old: v.old, New: v.next, Since: master.Since, Logs: logs, Revival: true}
	if err := r.addEdit(&rec.Files, editOf(managed), swap.New); err != nil {
		return nil, err
	}
	if err := r.addEdit(&rec.Files, back, swap.Old); err != nil {
		return nil, fmt.Errorf("the edit could not be rolled back if the agent rejected it: %w", err)
	}
	return rec, r.addCheckpoint(&rec.Files, v.checkpoint, v.next)
}

// checkWithMaster needs an answer only if resources shrink.
func (r *run) checkWithMaster(ctx context.Context, v revival) (change.MasterView, error) {
	ctx, cancel := context.WithTimeout(ctx, masterTimeout)
	defer cancel()
	var master change.MasterView
	// The master takes a moment to notice that an agent has gone.
	err := poll(ctx, func() (done bool, err error) {
		view, err := r.link.Master.Observe(ctx, v.old.AgentID, false)
		if err == nil {
			master = view
		}
		return !view.Active, err
	})
	removed := v.old.Resources.Minus(v.next.Resources)
	switch {
	case master.Active:
		return master, errors.New("nothing answers at agent.url, but the master shows the agent as connected; check agent.url")
	case len(removed) == 0:
		return master, nil
	case !master.Registered:
		return master, fmt.Errorf("the files give up %s, and whether tasks hold that cannot be learned: %w; put the old resources back first",
			removed, cmp.Or(err, errors.New("the master does not list the agent")))
	}
	if held := removed.Minus(master.Total.Minus(master.Used)); len(held) > 0 {
		return master, fmt.Errorf("the files give up %s, which tasks, reservations or volumes hold; put the old resources back first", held)
	}
	return master, nil
}

// A revival sets the checkpoint beside the files of an agent that is down.
type revival struct {
	old, next    change.State
	checkpoint   []byte
	incompatible bool
	// lastRun are the flags that the layout gave when nodeagent last saw the agent.
	lastRun map[string]string
	// detected is what the checkpoint holds and the agent may have found for itself.
	detected resources.List
}

func (h *Host) planRevival() (revival, error) {
	if err := h.CheckSetUp(); err != nil {
		return revival{}, err
	}
	data, info, err := h.readCheckpoint()
	if err != nil {
		return revival{}, err
	}
	files, err := h.layout().Read()
	if err != nil {
		return revival{}, err
	}
	// Without the last baseline, fewer edits are seen; the checkpoint still tells.
	base, _ := readState[flagstate.Baseline](h.baselinePath())
	if err := base.Hooked.CheckRestart(); err != nil {
		return revival{}, err
	}
	if err := flagstate.CheckAddress(files, base, info.Hostname, info.Port); err != nil {
		return revival{}, err
	}

	old := change.State{AgentID: info.AgentID, Attributes: info.Attributes, Resources: info.Resources}
	next, s := old, flagstate.Snapshot{Files: files}
	if next.Attributes, err = s.FileAttributes(); err != nil {
		return revival{}, err
	}
	detected := info.Resources.Filter(func(r resources.Resource) bool {
		return slices.Contains(flagstate.Detectable, r.Name) && r.Disk == nil || r.Name == flagstate.GPUs && flagstate.DetectsGPUs(files, base)
	})
	// What the files leave out stays as the checkpoint has it.
	if f, ok := files[flagstate.Resources]; ok || files[flagstate.DefaultRole].Value != "" {
		if next.Resources, err = flagstate.StaticResources(f.Value, cmp.Or(files[flagstate.DefaultRole].Value, "*"), detected); err != nil {
			return revival{}, fmt.Errorf("%s: %w", s.Source(flagstate.Resources), err)
		}
	}
	next.Flags = map[string]string{}
	for name, f := range files {
		next.Flags[name] = f.Value
	}
	incompatible := !flagstate.StartsOn(old, next, next.Flags["reconfiguration_policy"])
	return revival{old: old, next: next, checkpoint: data, incompatible: incompatible, lastRun: base.Flags, detected: detected}, nil
}

// backward returns the edit that makes the files agree with the checkpoint as it is.
func (v revival) backward() agentcfg.Edit {
	e := editOf(flagstate.PatchBetween(v.next.Attributes, v.old.Attributes))
	if v.next.Resources.Equal(v.old.Resources) {
		return e
	}
	// The site's own text is better than ours, if the checkpoint came from it.
	text, role := v.lastRun[flagstate.Resources], cmp.Or(v.lastRun[flagstate.DefaultRole], "*")
	if gives, err := flagstate.StaticResources(text, role, v.detected); err != nil || text == "" || !gives.Equal(v.old.Resources) {
		found := v.detected.Named(flagstate.GPUs)
		if _, listed := v.next.Flags[flagstate.GPUDevices]; listed {
			found = nil
		}
		text, role = v.old.Resources.Minus(found).Flag(false), cmp.Or(v.next.Flags[flagstate.DefaultRole], "*")
		if len(found) > 0 {
			role = found[0].Role()
		}
	}
	e.Flags[flagstate.Resources] = &text
	if role != cmp.Or(v.next.Flags[flagstate.DefaultRole], "*") {
		e.Flags[flagstate.DefaultRole] = &role
	}
	return e
}
