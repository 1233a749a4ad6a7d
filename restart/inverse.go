package restart

import (
	"slices"

	"github.com/attrctl/attrctl/resources"
)

// Restore returns a target that brings back the static resources and the disks
// of s once t has been applied. It touches only those that t does.
func (t Target) Restore(s State) Target {
	var back Target
	for _, c := range t.Disks {
		back.Disks = append(back.Disks, c.inverse(s))
	}
	if t.defaultRole() != "" {
		back.DefaultRole = s.DefaultRole
	}
	mentioned := mentions(t.Resources)
	touched := s.Resources.Filter(func(r resources.Resource) bool {
		return mentioned(r) || t.Role != nil && t.Role.Static ||
			slices.ContainsFunc(t.Disks, func(c DiskChange) bool { return c.Action == RemoveDisk && c.covers(r) })
	})
	// What t brings in goes again: a disk by its root, and a name by size zero.
	given, _ := resources.Parse(t.Resources, "*") // t has been checked
	var zero []string
	for _, r := range given.Reserved() {
		switch {
		case slices.ContainsFunc(s.Resources, func(old resources.Resource) bool { return sameKind(r, old) }):
		case r.Disk == nil:
			zero = append(zero, r.Name)
		case !slices.ContainsFunc(back.Disks, func(c DiskChange) bool { return c.covers(r) }):
			back.Disks = append(back.Disks, DiskChange{Action: RemoveDisk, Root: r.Disk.Root})
		}
	}
	if len(touched)+len(zero) > 0 {
		back.Resources = touched.Flag(false, zero...)
	}
	return back
}

// inverse returns the change that brings the disk back to how it is in s, once
// it is declared as it is there.
func (c DiskChange) inverse(s State) DiskChange {
	pieces := s.Total.Filter(c.covers)
	if len(pieces) == 0 {
		return DiskChange{Action: RemoveDisk, Root: c.Root}
	}
	back := DiskChange{Action: AddDisk, Root: c.Root, Kind: pieces[0].Disk.Kind, Role: "*"}
	if held := pieces.Filter(parked); len(held) > 0 {
		back.Role = held[0].Reservations[0].Role
	}
	return back
}
