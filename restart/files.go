package restart

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart/checkpoint"
	"github.com/attrctl/attrctl/restart/internal/diskcheck"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

func editOf(p attributes.Patch) agentcfg.Edit {
	return agentcfg.Edit{Attributes: p, Flags: map[string]*string{}}
}

// draftFiles works out both sides of every file that the restart replaces.
// next is what the files give now, and data is the checkpoint.
func (h *Host) draftFiles(d *draft, t change.Target, next change.State, data []byte) error {
	if err := d.Base.Hooked.CheckRestart(); err != nil {
		return err
	}
	if err := diskcheck.Roots(d.Current.Resources, d.desired.Resources, []string{h.WorkDir, h.StateDir}, d.warn); err != nil {
		return err
	}
	// A reservation that is on its way to the agent may need what is taken away.
	if !d.desired.Resources.Contains(d.Current.Resources) && !d.master.Agrees(d.Agent.Total) {
		return unknown{errors.New("waiting for the master and the agent to agree on its reservations")}
	}
	// The user's own spelling goes into the files.
	forward := editOf(merged(flagstate.PatchBetween(next.Attributes, d.desired.Attributes), t.Attributes))
	if !d.desired.Resources.Equal(next.Resources) || d.desired.DefaultRole != next.DefaultRole {
		role := cmp.Or(h.editDefaultRole(d, plan.DefaultRole(t), forward), next.DefaultRole)
		if err := d.editResources(role, forward); err != nil {
			return err
		}
	}
	if err := h.addEdit(&d.swaps, forward, swap.New); err != nil {
		return err
	}
	if err := h.addBackward(d, next); err != nil {
		return fmt.Errorf("the pending edit could not be rolled back if the agent rejected it: %w", err)
	}

	managed, err := encodeState(managedAfter(t, d.Managed))
	if err != nil {
		return err
	}
	if err := d.swaps.Add(agentcfg.File{Path: h.managedPath(), Data: managed}, swap.New, 0o600); err != nil {
		return err
	}
	if d.plan.Method == change.NewID {
		d.swaps.Latest = filepath.Dir(checkpoint.Path(h.WorkDir))
		return nil
	}
	return h.addCheckpoint(&d.swaps, data, d.desired)
}

func (h *Host) addEdit(set *swap.Set, e agentcfg.Edit, to swap.Side) error {
	files, err := h.layout().Edit(e)
	if err != nil {
		return err
	}
	for _, f := range files {
		if err := set.Add(f, to, swap.FlagPerm); err != nil {
			return err
		}
	}
	return nil
}

// addCheckpoint rewrites attributes and resources both, because under the
// additive policy either may be stale.
func (h *Host) addCheckpoint(set *swap.Set, data []byte, want change.State) error {
	// Naming the file by its ID keeps us off any other that `latest` comes to mean.
	path, err := filepath.EvalSymlinks(checkpoint.Path(h.WorkDir))
	if err != nil {
		return err
	}
	if data, err = checkpoint.Rewrite(data, want.Attributes, want.Resources); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return set.Add(agentcfg.File{Path: path, Data: data}, swap.New, 0o600)
}

// editDefaultRole sets --default_role and returns it, or returns "" if role is
// empty or the layout cannot hold that flag. Detected resources follow it and so
// stay detected, and so do sizes that are given later with no role.
func (h *Host) editDefaultRole(d *draft, role string, e agentcfg.Edit) string {
	if role == "" || h.Layout == nil || role == cmp.Or(d.Next(flagstate.DefaultRole), "*") {
		return ""
	}
	value := &role
	if _, inLayout := d.Files[flagstate.DefaultRole]; inLayout && role == "*" {
		value = nil
	}
	if _, err := h.layout().Edit(agentcfg.Edit{Flags: map[string]*string{flagstate.DefaultRole: value}}); err != nil {
		return ""
	}
	e.Flags[flagstate.DefaultRole] = value
	return role
}

// holdsDefaultRole reports whether the agent's files give role, or can be made to.
func (h *Host) holdsDefaultRole(d *draft, role string) bool {
	return role == cmp.Or(d.Next(flagstate.DefaultRole), "*") || h.editDefaultRole(d, role, editOf(nil)) != ""
}

// editResources writes --resources, unless the default role does it all. Names
// that it lacks and that do not change stay detected.
func (d *draft) editResources(defaultRole string, e agentcfg.Edit) error {
	text := d.Next(flagstate.Resources)
	unedited, err := flagstate.StaticResources(text, defaultRole, d.Detected())
	if err != nil || unedited.Equal(d.desired.Resources) {
		return err
	}
	names, err := resources.Names(text)
	if err != nil {
		return err
	}
	for _, r := range unedited.Plus(d.desired.Resources) {
		was := unedited.Named(r.Name)
		if slices.Contains(names, r.Name) || was.Equal(d.desired.Resources.Named(r.Name)) {
			continue
		}
		names = append(names, r.Name)
		if len(was) > 0 {
			d.warn("the agent detects %s today; from now on it is fixed in the agent's flags", r.Name)
		}
	}
	written := d.desired.Resources.Filter(func(r resources.Resource) bool { return slices.Contains(names, r.Name) })
	zero := slices.DeleteFunc(names, func(name string) bool { return len(written.Named(name)) > 0 })
	value := written.Flag(strings.HasPrefix(strings.TrimSpace(text), "["), zero...)
	e.Flags[flagstate.Resources] = &value
	return d.CheckGPUs(value, d.desired.Resources)
}

// keepBaseline stores the baseline, so that a flag's removal can be seen later.
func (h *Host) keepBaseline(s *flagstate.Snapshot) error {
	if s.Stored {
		return nil
	}
	return writeState(h.baselinePath(), s.Base)
}

func (h *Host) baselinePath() string { return filepath.Join(h.StateDir, "baseline.json") }

// layout takes every well-formed name for a flag, so that a fork's files can be
// read and edited while its agent is down. A snapshot is what refuses a wrong name.
func (h *Host) layout() agentcfg.Layout { return agentcfg.ForAnyAgent(h.Layout) }

// snapshot sets the running agent beside its files.
func (h *Host) snapshot(agent change.AgentView) (*flagstate.Snapshot, error) {
	managed, err := h.managed()
	if err != nil {
		return nil, err
	}
	if h.Layout == nil {
		// A baseline of no files would mislead once the host is given a layout, so it counts as stored.
		return &flagstate.Snapshot{Agent: agent, Current: agent.State, Managed: managed, Stored: true}, nil
	}
	// A baseline that cannot be read is worked out afresh, like a missing one.
	previous, _ := readState[flagstate.Baseline](h.baselinePath())
	return flagstate.Take(agent, h.Layout, managed, previous)
}
