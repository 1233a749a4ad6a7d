package restart

import (
	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

// addBackward gives the old side of the swaps what the agent runs with, where
// the files give next. Without that, an edit that the agent rejects would leave
// it with nothing to start on.
func (h *Host) addBackward(d *draft, next change.State) error {
	e := editOf(flagstate.PatchBetween(next.Attributes, d.Current.Attributes))
	var scripts []flagstate.Script
	for _, name := range d.EditedFlags(next) {
		var value *string
		if was, ok := d.Base.Flags[name]; ok {
			value = &was
		}
		if _, err := h.layout().Edit(agentcfg.Edit{Flags: map[string]*string{name: value}}); err != nil {
			// The layout does not write the script that sets this flag.
			source := d.Files[name].Source
			if script, ok := d.Base.Scripts[source]; ok {
				scripts = append(scripts, script)
				continue
			}
			if running, ok := d.Agent.Flags[name]; ok {
				value = &running
			}
		}
		e.Flags[name] = value
	}
	if err := h.addEdit(&d.swaps, e, swap.Old); err != nil {
		return err
	}
	// Last, since an edit of the same file starts from the text that was rejected.
	for _, s := range scripts {
		if err := d.swaps.Add(agentcfg.File{Path: s.Path, Data: s.Data}, swap.Old, swap.FlagPerm); err != nil {
			return err
		}
	}
	return nil
}
