package restart

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// A DiskAction is what is done to a disk.
type DiskAction string

// The actions. Each does nothing where it already holds.
const (
	// AddDisk declares the disk if the agent lacks it, and parks it: reserves
	// it for a role before the agent takes offers again.
	AddDisk DiskAction = "add"
	// OpenDisk releases the reservation that AddDisk made.
	OpenDisk DiskAction = "open"
	// RemoveDisk takes the disk out of the agent's flags. Its files stay.
	RemoveDisk DiskAction = "remove"
)

const (
	mountDisk = "MOUNT"
	pathDisk  = "PATH"
	// maxDiskMB is an exbibyte, which Mesos's arithmetic still holds.
	maxDiskMB = 1 << 40
)

// A DiskChange is a change to one MOUNT or PATH disk.
type DiskChange struct {
	Action DiskAction `json:"action" enum:"add,open,remove"`
	Root   string     `json:"root" maxLength:"4096" doc:"The disk's absolute path on the host."`
	Kind   string     `json:"kind,omitempty" enum:"MOUNT,PATH" doc:"For add. The default is MOUNT."`
	SizeMB int64      `json:"size_mb,omitempty" doc:"For add. The default is the size of the file system."`
	Role   string     `json:"role,omitempty" doc:"For add, which needs it: the role that the disk is kept for until it is opened. \"*\" opens it at once."`
}

// absolute matches a path of any host, since the server checks for all of them.
var absolute = regexp.MustCompile(`^(/|[A-Za-z]:[/\\])`)

func (c DiskChange) check() error {
	switch {
	case !absolute.MatchString(c.Root) || strings.ContainsFunc(c.Root, unicode.IsControl):
		return errors.New("the root must be an absolute path with no control characters, such as /mnt/data")
	case c.Action != AddDisk && c.Action != OpenDisk && c.Action != RemoveDisk:
		return fmt.Errorf("the action is %q; want add, open or remove", c.Action)
	case c.Action != AddDisk && (c.Kind != "" || c.SizeMB != 0 || c.Role != ""):
		return fmt.Errorf("%s takes no kind, size or role", c.Action)
	case c.Action != AddDisk:
		return nil
	case c.Kind != "" && c.Kind != mountDisk && c.Kind != pathDisk:
		return fmt.Errorf("the kind is %q; want MOUNT or PATH", c.Kind)
	case c.SizeMB < 0 || c.SizeMB > maxDiskMB:
		return fmt.Errorf("the size is %d MB; want 1 to %d, or none to take the file system's", c.SizeMB, int64(maxDiskMB))
	case c.Role == "":
		return errors.New(`name a role that only frameworks which understand such disks use, or "*" to offer it to all at once`)
	}
	return resources.CheckRole(c.Role)
}

func checkDisks(changes []DiskChange) error {
	for i, c := range changes {
		if err := c.check(); err != nil {
			return fmt.Errorf("disk %q: %w", c.Root, err)
		}
		if slices.ContainsFunc(changes[:i], func(earlier DiskChange) bool { return sameRoot(earlier.Root, c.Root) }) {
			return fmt.Errorf("disk %q is named twice; keep one", c.Root)
		}
	}
	return nil
}

func sameRoot(a, b string) bool { return path.Clean(a) == path.Clean(b) }

// covers reports whether r is the disk, or a part of it.
func (c DiskChange) covers(r resources.Resource) bool {
	return r.Disk != nil && sameRoot(r.Disk.Root, c.Root)
}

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

// parked reports whether r is under the reservation that AddDisk makes, with or
// without a volume or a framework's refinement on top.
func parked(r resources.Resource) bool {
	return len(r.Reservations) > 0 && purpose(r.Reservations[0]) == claimDisk
}
