package plan

import (
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

// Restore returns a target that brings back the static resources and the disks
// of s once t has been applied. It touches only those that t does.
func Restore(t change.Target, s change.State) change.Target {
	var back change.Target
	for _, c := range t.Disks {
		back.Disks = append(back.Disks, inverseOfDisk(c, s))
	}
	if DefaultRole(t) != "" {
		back.DefaultRole = s.DefaultRole
	}
	mentioned := mentions(t.Resources)
	touched := s.Resources.Filter(func(r resources.Resource) bool {
		return mentioned(r) || t.Role != nil && t.Role.Static ||
			slices.ContainsFunc(t.Disks, func(c change.DiskChange) bool { return c.Action == change.RemoveDisk && c.Covers(r) })
	})
	// What t brings in goes again: a disk by its root, and a name by size zero.
	given, _ := resources.Parse(t.Resources, "*") // t has been checked
	var zero []string
	for _, r := range given.Reserved() {
		switch {
		case slices.ContainsFunc(s.Resources, func(old resources.Resource) bool { return sameKind(r, old) }):
		case r.Disk == nil:
			zero = append(zero, r.Name)
		case !slices.ContainsFunc(back.Disks, func(c change.DiskChange) bool { return c.Covers(r) }):
			back.Disks = append(back.Disks, change.DiskChange{Action: change.RemoveDisk, Root: r.Disk.Root})
		}
	}
	if len(touched)+len(zero) > 0 {
		back.Resources = touched.Flag(false, zero...)
	}
	return back
}

// inverseOfDisk returns the change that brings the disk back to how it is in s, once
// it is declared as it is there.
func inverseOfDisk(c change.DiskChange, s change.State) change.DiskChange {
	pieces := s.Total.Filter(c.Covers)
	if len(pieces) == 0 {
		return change.DiskChange{Action: change.RemoveDisk, Root: c.Root}
	}
	back := change.DiskChange{Action: change.AddDisk, Root: c.Root, Kind: pieces[0].Disk.Kind, Role: "*"}
	if held := pieces.Filter(Parked); len(held) > 0 {
		back.Role = held[0].Reservations[0].Role
	}
	return back
}
