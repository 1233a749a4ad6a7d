package restart

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

// startAdapted is the last resort for an agent that fails on its old files too.
// It removes the disagreements with the checkpoint that can be removed without
// harm to a task, and takes that back unless the agent then starts.
func (r *run) startAdapted(ctx context.Context) error {
	var set swap.Set
	flags, err := r.layout().Read()
	if err != nil {
		return errors.Join(r.startOld(ctx), err)
	}
	pinned, pinErr := r.pinDetected(&set, flags)
	edited, editErr := r.followAttributes(&set, flags)
	if err := errors.Join(pinErr, editErr, errors.Join(set.Put(swap.New))); err != nil {
		r.note("adapt the agent's files: " + err.Error())
	}
	if err := r.startOld(ctx); err != nil {
		return errors.Join(err, errors.Join(set.Put(swap.Old)), set.Clean())
	}
	if len(pinned) > 0 {
		r.note(fmt.Sprintf("the agent would not start on its old files either, so what it used to detect is now fixed in its flags: %s", pinned))
	}
	if len(edited) > 0 {
		r.fail(fmt.Errorf("someone edited the agent's attributes during the change, and it could start only with that edit: %s", edited))
	}
	return nil
}

// pinDetected adds to the resources flag those that the agent detected when it
// last ran, since it may now find a larger disk or other memory.
func (r *run) pinDetected(set *swap.Set, flags agentcfg.Flags) (resources.List, error) {
	old, text := r.Restart.Old, flags[flagstate.Resources].Value
	declared, err := resources.Parse(text, cmp.Or(old.DefaultRole, "*"))
	if err != nil {
		return nil, err
	}
	names, err := resources.Names(text)
	if err != nil {
		return nil, err
	}
	detected := old.Resources.Filter(func(r resources.Resource) bool { return !slices.Contains(names, r.Name) })
	// A flag that says something else is someone's edit, and not ours to replace.
	if len(detected) == 0 || !declared.Plus(detected).Equal(old.Resources) {
		return nil, nil
	}
	// GPUs have to stay detected.
	found := detected.Named(flagstate.GPUs)
	detected = detected.Minus(found)
	value := old.Resources.Minus(found).Flag(false, names...)
	if err := r.addEdit(set, agentcfg.Edit{Flags: map[string]*string{flagstate.Resources: &value}}, swap.New); err != nil {
		return nil, err
	}
	return detected, nil
}

// followAttributes gives the checkpoint the attributes that someone else has
// written. The only other ways are to overwrite their edit or to lose the tasks.
func (r *run) followAttributes(set *swap.Set, flags agentcfg.Flags) ([]attributes.Difference, error) {
	want := r.Restart.Old
	given, err := attributes.Parse(flags[flagstate.Attributes].Value)
	if err != nil || given.Equal(want.Attributes) {
		return nil, err
	}
	data, _, err := r.readCheckpoint()
	if err != nil {
		return nil, err
	}
	edits := attributes.Diff(want.Attributes, given)
	want.Attributes = given
	return edits, r.addCheckpoint(set, data, want)
}
