package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// Revive starts, with its old ID, an agent that is down because its files
// disagree with its checkpoint. The files win, managed attributes apart. An
// agent that could start as it is was stopped on purpose, and stays so.
//
// The master is asked only if resources shrink, to see that tasks still fit.
// With dryRun the result holds the plan and nothing is done. For an agent that
// turns out to be running, the result is Unchanged and holds no plan.
func (h *Host) Revive(ctx context.Context, id string, link Link, dryRun bool) (Result, error) {
	unlock, err := h.lock(ctx)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	j, err := h.readJournal()
	if err != nil {
		return Result{}, err
	}
	if j.unfinished() {
		return Result{}, fmt.Errorf("change %s was interrupted, and must be run to its end first", j.Result.ID)
	}
	r := &run{Host: h, journal: j.next(id, Target{AcceptFiles: true}), link: link, last: Progress{Step: StepPlan}}
	// An agent that exits in a loop seems to be recovering for part of each turn.
	if health, err := r.steady(ctx); err != nil || health == Up {
		return Result{ID: id, Outcome: Unchanged}, err
	}
	rec, err := r.draftRevival(ctx)
	switch {
	case err != nil:
		r.Result.Outcome, r.Result.Error = Refused, err.Error()
	case rec == nil:
		r.Result.Outcome = Unchanged
		r.note("the agent is not running, but its files agree with its checkpoint, so it is left stopped")
	case dryRun:
		r.Result.Outcome = Applied
	default:
		var v verdict
		if err := r.begin(ctx, rec); errors.As(err, &v) {
			r.Result.Outcome, r.Result.Error = v.outcome, v.Error()
			r.enter(undoing)
		}
		return r.drive(ctx)
	}
	return r.Result, nil
}

// draftRevival returns nil if the agent needs no reviving.
func (r *run) draftRevival(ctx context.Context) (*restartRecord, error) {
	old, next, change, err := r.planRevival()
	if err != nil {
		return nil, err
	}
	r.Result.Change, r.Result.Before, r.Result.AgentID = &change, old.Attributes, old.AgentID
	if change.Method == None {
		return nil, nil
	}
	if removed := old.Resources.Minus(next.Resources); len(removed) > 0 {
		master, err := r.link.Master.Observe(ctx, old.AgentID, false)
		if err == nil && !master.Registered {
			err = errors.New("the master does not list the agent")
		}
		if err != nil {
			return nil, fmt.Errorf("the files give up %s, and whether tasks hold that cannot be learned: %w; put the old resources back first", removed, err)
		}
		if held := removed.Minus(master.Total.Minus(master.Used)); len(held) > 0 {
			return nil, fmt.Errorf("the files give up %s, which tasks, reservations or volumes hold; put the old resources back first", held)
		}
	}

	managed, err := r.managed()
	if err != nil {
		return nil, err
	}
	if next.Attributes, err = next.Attributes.Apply(managed); err != nil {
		return nil, err
	}
	change.Attributes = attributes.Diff(old.Attributes, next.Attributes)
	rec := &restartRecord{Old: old, New: next, Revival: true, Logs: r.logFiles(next.Flags)}
	if err := r.addEdit(&rec.Files, editOf(managed), newSide); err != nil {
		return nil, err
	}
	data, _, err := r.readCheckpoint()
	if err != nil {
		return nil, err
	}
	return rec, r.addCheckpoint(&rec.Files, data, next)
}

// planRevival sets the checkpoint beside the files of an agent that is down.
func (h *Host) planRevival() (old, next State, c Change, err error) {
	_, info, err := h.readCheckpoint()
	if err != nil {
		return old, next, c, err
	}
	files, err := h.Layout.Read()
	if err != nil {
		return old, next, c, err
	}
	// Without the last baseline, fewer edits are seen; the checkpoint still tells.
	base, _ := readState[baseline](h.baselinePath())
	if err := checkAddress(files, base, info.Hostname, info.Port); err != nil {
		return old, next, c, err
	}

	old = State{AgentID: info.AgentID, Attributes: info.Attributes, Resources: info.Resources}
	next = old
	s := survey{files: files}
	if next.Attributes, err = s.fileAttributes(); err != nil {
		return old, next, c, err
	}
	// What the files leave out stays as the checkpoint has it.
	if f, ok := files[flagResources]; ok || files[flagDefaultRole].Value != "" {
		detected := info.Resources.Filter(func(r resources.Resource) bool {
			return slices.Contains(detectable, r.Name) && r.Disk == nil
		})
		if next.Resources, err = staticResources(f.Value, cmp.Or(files[flagDefaultRole].Value, "*"), detected); err != nil {
			return old, next, c, fmt.Errorf("%s: %w", s.source(flagResources), err)
		}
	}
	c = differences(old, next)
	additions := len(heldBy(patchBetween(nil, old.Attributes), next.Attributes)) == len(old.Attributes.Map()) && next.Resources.Contains(old.Resources)
	if files["reconfiguration_policy"].Value == "additive" && additions {
		c = Change{Method: None}
	}
	next.Flags = map[string]string{}
	for name, f := range files {
		next.Flags[name] = f.Value
	}
	return old, next, c, nil
}

// checkAddress refuses files with which the agent would return as another.
func checkAddress(files agentcfg.Flags, base baseline, hostname string, port int) error {
	was := map[string]string{"hostname": hostname}
	if _, advertised := files["advertise_port"]; !advertised {
		was["port"] = strconv.Itoa(port)
	}
	for name, value := range base.Flags {
		if fixed(name) {
			was[name] = value
		}
	}
	for name, value := range was {
		f, ok := files[name]
		if _, had := base.Flags[name]; ok && f.Value != value || !ok && had {
			return errFixed(name, cmp.Or(f.Source, "its file is gone"))
		}
	}
	return nil
}
