package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// masterGlance bounds a question to the master that revival can do without.
const masterGlance = 2 * time.Second

// Revive starts, with its old ID, an agent that is down because its files
// disagree with its checkpoint. The files win, managed attributes apart. An
// agent that seems to have been stopped on purpose stays so, and that is a
// refusal. For one that is running, the result is Unchanged and holds no plan.
// With dryRun nothing is done.
//
// Revive never stops anything and needs no journal: each write leaves the agent
// nearer to starting than it was.
func (h *Host) Revive(ctx context.Context, link Link, dryRun bool) (Result, error) {
	unlock, err := h.lock(ctx)
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	if id, err := h.Unfinished(); err != nil || id != "" {
		return Result{}, cmp.Or(err, fmt.Errorf("change %s was interrupted, and must be run to its end first", id))
	}
	r := &run{Host: h, link: link, last: Progress{Step: StepPlan}}
	// An agent that exits in a loop seems to be recovering for part of each turn.
	if health, err := r.steady(ctx); err != nil || health == Up {
		return Result{Outcome: Unchanged}, err
	}

	r.Result.Outcome = Applied
	if err := r.draftRevival(ctx); err != nil {
		r.Result.Outcome, r.Result.Error = Refused, err.Error()
	} else if dryRun {
		return r.Result, nil
	} else if err := r.revive(context.WithoutCancel(ctx)); err != nil {
		r.Result.Outcome, r.Result.Error = Failed, err.Error()
	}
	return r.Result, nil
}

func (r *run) revive(ctx context.Context) error {
	r.report(StepWrite, "")
	for _, s := range r.Restart.Files.Swaps {
		if err := s.put(newSide); err != nil {
			return fmt.Errorf("write the agent's files: %w", err)
		}
	}
	r.report(StepStart, "")
	agent, err := r.startAgent(ctx)
	if errors.Is(err, errExited) {
		// A service manager that loops may have launched that one before our writes.
		agent, err = r.startAgent(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w. Its checkpoint holds what its files give; check agent.url, and if a size that it detects has changed, state that size in its resources", err)
	}
	if s, err := r.survey(agent); err == nil {
		_ = r.keepBaseline(s) // the next look at the agent tries again
	}
	return r.checkIdentity(agent)
}

// draftRevival fills in the plan and the files, or refuses.
func (r *run) draftRevival(ctx context.Context) error {
	v, err := r.planRevival()
	if err != nil {
		return err
	}
	logs := r.logFiles(v.next.Flags)
	if failed, known := lastStart(logs); known && !failed || !known && !v.incompatible {
		return fmt.Errorf("%w, and nothing shows that its files are the cause, so it is left stopped", errAgentDown)
	}
	if err := r.checkWithMaster(ctx, v); err != nil {
		return err
	}
	managed, err := r.managed()
	if err != nil {
		return err
	}
	if v.next.Attributes, err = v.next.Attributes.Apply(managed); err != nil {
		return err
	}
	r.Result.Change = &Change{Method: SoftRestart, Attributes: attributes.Diff(v.old.Attributes, v.next.Attributes), Resources: shift(v.old.Resources, v.next.Resources)}
	r.Result.Before, r.Result.AgentID = v.old.Attributes, v.old.AgentID
	r.Restart = &restartRecord{Old: v.old, New: v.next, Logs: logs}
	if err := r.addEdit(&r.Restart.Files, editOf(managed), newSide); err != nil {
		return err
	}
	return r.addCheckpoint(&r.Restart.Files, v.checkpoint, v.next)
}

// checkWithMaster needs an answer only if resources shrink.
func (r *run) checkWithMaster(ctx context.Context, v revival) error {
	ctx, cancel := context.WithTimeout(ctx, masterGlance)
	defer cancel()
	var master MasterView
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
		return errors.New("nothing answers at agent.url, but the master shows the agent as connected; check agent.url")
	case len(removed) == 0:
		return nil
	case !master.Registered:
		return fmt.Errorf("the files give up %s, and whether tasks hold that cannot be learned: %w; put the old resources back first",
			removed, cmp.Or(err, errors.New("the master does not list the agent")))
	}
	if held := removed.Minus(master.Total.Minus(master.Used)); len(held) > 0 {
		return fmt.Errorf("the files give up %s, which tasks, reservations or volumes hold; put the old resources back first", held)
	}
	return nil
}

// A revival sets the checkpoint beside the files of an agent that is down.
type revival struct {
	old, next    State
	checkpoint   []byte
	incompatible bool
}

func (h *Host) planRevival() (revival, error) {
	data, info, err := h.readCheckpoint()
	if err != nil {
		return revival{}, err
	}
	files, err := h.Layout.Read()
	if err != nil {
		return revival{}, err
	}
	// Without the last baseline, fewer edits are seen; the checkpoint still tells.
	base, _ := readState[baseline](h.baselinePath())
	if err := checkAddress(files, base, info.Hostname, info.Port); err != nil {
		return revival{}, err
	}

	old := State{AgentID: info.AgentID, Attributes: info.Attributes, Resources: info.Resources}
	next, s := old, survey{files: files}
	if next.Attributes, err = s.fileAttributes(); err != nil {
		return revival{}, err
	}
	// What the files leave out stays as the checkpoint has it.
	if f, ok := files[flagResources]; ok || files[flagDefaultRole].Value != "" {
		detected := info.Resources.Filter(func(r resources.Resource) bool {
			return slices.Contains(detectable, r.Name) && r.Disk == nil
		})
		if next.Resources, err = staticResources(f.Value, cmp.Or(files[flagDefaultRole].Value, "*"), detected); err != nil {
			return revival{}, fmt.Errorf("%s: %w", s.source(flagResources), err)
		}
	}
	next.Flags = map[string]string{}
	for name, f := range files {
		next.Flags[name] = f.Value
	}
	return revival{old, next, data, !startsOn(old, next, next.Flags["reconfiguration_policy"])}, nil
}

// startsOn reports whether an agent whose checkpoint holds old accepts the flags
// of next.
func startsOn(old, next State, policy string) bool {
	if policy != "additive" {
		return old.Attributes.Equal(next.Attributes) && old.Resources.Equal(next.Resources)
	}
	changed := slices.ContainsFunc(attributes.Diff(old.Attributes, next.Attributes), func(d attributes.Difference) bool { return len(d.Old) > 0 })
	return !changed && next.Resources.Contains(old.Resources)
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
