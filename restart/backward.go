package restart

import "github.com/attrctl/attrctl/agentcfg"

// addBackward gives the old side of the swaps what the agent runs with, where
// the files give next. Without that, an edit that the agent rejects would leave
// it with nothing to start on.
func (h *Host) addBackward(d *draft, next State) error {
	e := editOf(patchBetween(next.Attributes, d.current.Attributes))
	var scripts []script
	for _, name := range d.editedFlags(next) {
		var value *string
		if was, ok := d.base.Flags[name]; ok {
			value = &was
		}
		if _, err := h.layout().Edit(agentcfg.Edit{Flags: map[string]*string{name: value}}); err != nil {
			// The layout does not write the script that sets this flag.
			source := d.files[name].Source
			if script, ok := d.base.Scripts[source]; ok {
				scripts = append(scripts, script)
				continue
			}
			if running, ok := d.agent.Flags[name]; ok {
				value = &running
			}
		}
		e.Flags[name] = value
	}
	if err := h.addEdit(&d.swaps, e, oldSide); err != nil {
		return err
	}
	// Last, since an edit of the same file starts from the text that was rejected.
	for _, s := range scripts {
		if err := d.swaps.add(agentcfg.File{Path: s.Path, Data: s.Data}, oldSide, flagPerm); err != nil {
			return err
		}
	}
	return nil
}
