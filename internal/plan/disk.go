package plan

import (
	"cmp"
	"fmt"
	"path"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

func desireDisk(c change.DiskChange, s change.State) (change.State, error) {
	declared := s.Resources.Filter(c.Covers)
	if unknown := declared.Filter(Opaque); len(unknown) > 0 {
		return s, errOpaque(unknown[0])
	}
	switch {
	case c.Action == change.RemoveDisk:
		s.Total = releaseIf(s.Total, c.Covers)
		return WithResources(s, s.Resources.Minus(declared))
	case c.Action == change.OpenDisk && len(declared) == 0:
		return s, fmt.Errorf("the agent has no disk at %q; `attrctl nodes NODE` lists its disks", c.Root)
	case c.Action == change.OpenDisk:
		return openDisk(c, s), nil
	}
	s, err := declareDisk(c, s, declared)
	if err != nil || c.Role == "*" {
		return openDisk(c, s), err
	}
	return parkDisk(c, s)
}

// declareDisk returns s with the disk among its static resources. It is declared
// unreserved, whatever the default role, so that opening it takes no restart.
func declareDisk(c change.DiskChange, s change.State, declared resources.List) (change.State, error) {
	kind := cmp.Or(c.Kind, change.MountDisk)
	if len(declared) == 0 {
		// Only an estimate, which cannot see the file system, has no size by now.
		size := attributes.Value{Kind: attributes.Scalar, Scalar: float64(max(c.SizeMB, 1))}
		return WithResources(s, s.Resources.Plus(resources.List{{Name: "disk", Value: size, Disk: &resources.Disk{Kind: kind, Root: path.Clean(c.Root)}}}))
	}
	whole := declared.Reserved()[0]
	if whole.Disk.Kind != kind || c.SizeMB != 0 && whole.Value.Scalar != float64(c.SizeMB) {
		return s, fmt.Errorf("the agent already has %s; to change its kind or size, remove it first or use `attrctl resources`", whole)
	}
	return s, nil
}

func openDisk(c change.DiskChange, s change.State) change.State {
	s.Total = releaseIf(s.Total, func(r resources.Resource) bool { return c.Covers(r) && Parked(r) })
	return s
}

func parkDisk(c change.DiskChange, s change.State) (change.State, error) {
	s.Total = releaseIf(s.Total, c.Covers)
	for _, r := range s.Total.Filter(c.Covers) {
		if !unreserved(r) && (!Parked(r) || r.Reservations[0].Role != c.Role) {
			return s, fmt.Errorf("cannot keep %q for role %q, since %s has it", c.Root, c.Role, DescribeReserved(r))
		}
	}
	free := s.Total.Filter(c.Covers).Filter(unreserved)
	s.Total = s.Total.Minus(free).Plus(free.Reserved(ourReservation(c.Role, forDisk)))
	return s, nil
}

// Parked reports whether r is under the reservation that AddDisk makes, with or
// without a volume or a framework's refinement on top.
func Parked(r resources.Resource) bool {
	return len(r.Reservations) > 0 && purpose(r.Reservations[0]) == forDisk
}
