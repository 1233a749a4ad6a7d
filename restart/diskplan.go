package restart

import (
	"cmp"
	"fmt"
	"path"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

func (c DiskChange) desire(s State) (State, error) {
	declared := s.Resources.Filter(c.covers)
	if unknown := declared.Filter(opaque); len(unknown) > 0 {
		return s, errOpaque(unknown[0])
	}
	switch {
	case c.Action == RemoveDisk:
		s.Total = releaseIf(s.Total, c.covers)
		return s.withResources(s.Resources.Minus(declared))
	case c.Action == OpenDisk && len(declared) == 0:
		return s, fmt.Errorf("the agent has no disk at %q; `attrctl nodes NODE` lists its disks", c.Root)
	case c.Action == OpenDisk:
		return c.open(s), nil
	}
	s, err := c.declare(s, declared)
	if err != nil || c.Role == "*" {
		return c.open(s), err
	}
	return c.park(s)
}

// declare returns s with the disk among its static resources. It is declared
// unreserved, whatever the default role, so that opening it takes no restart.
func (c DiskChange) declare(s State, declared resources.List) (State, error) {
	kind := cmp.Or(c.Kind, mountDisk)
	if len(declared) == 0 {
		// Only an estimate, which cannot see the file system, has no size by now.
		size := attributes.Value{Kind: attributes.Scalar, Scalar: float64(max(c.SizeMB, 1))}
		return s.withResources(s.Resources.Plus(resources.List{{Name: "disk", Value: size, Disk: &resources.Disk{Kind: kind, Root: path.Clean(c.Root)}}}))
	}
	whole := declared.Reserved()[0]
	if whole.Disk.Kind != kind || c.SizeMB != 0 && whole.Value.Scalar != float64(c.SizeMB) {
		return s, fmt.Errorf("the agent already has %s; to change its kind or size, remove it first or use `attrctl resources`", whole)
	}
	return s, nil
}

func (c DiskChange) open(s State) State {
	s.Total = releaseIf(s.Total, func(r resources.Resource) bool { return c.covers(r) && parked(r) })
	return s
}

func (c DiskChange) park(s State) (State, error) {
	s.Total = releaseIf(s.Total, c.covers)
	for _, r := range s.Total.Filter(c.covers) {
		if !unreserved(r) && (!parked(r) || r.Reservations[0].Role != c.Role) {
			return s, fmt.Errorf("cannot keep %q for role %q, since %s has it", c.Root, c.Role, holding(r))
		}
	}
	free := s.Total.Filter(c.covers).Filter(unreserved)
	s.Total = s.Total.Minus(free).Plus(free.Reserved(claim(c.Role, claimDisk)))
	return s, nil
}

// parked reports whether r is under the reservation that AddDisk makes, with or
// without a volume or a framework's refinement on top.
func parked(r resources.Resource) bool {
	return len(r.Reservations) > 0 && purpose(r.Reservations[0]) == claimDisk
}
