package change

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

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

// The kinds of disk, as Mesos spells them.
const (
	MountDisk = "MOUNT"
	PathDisk  = "PATH"
	// maxDiskMB is an exbibyte, which Mesos's arithmetic still holds.
	maxDiskMB = 1 << 40
)

// A DiskChange is a change to one MOUNT or PATH disk.
type DiskChange struct {
	Action DiskAction `json:"action" enum:"add,open,remove" doc:"What to do with the disk."`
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
	case c.Kind != "" && c.Kind != MountDisk && c.Kind != PathDisk:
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
		if slices.ContainsFunc(changes[:i], func(earlier DiskChange) bool { return SameRoot(earlier.Root, c.Root) }) {
			return fmt.Errorf("disk %q is named twice; keep one", c.Root)
		}
	}
	return nil
}

// SameRoot reports whether two spellings name one disk.
func SameRoot(a, b string) bool { return path.Clean(a) == path.Clean(b) }

// Covers reports whether r is the disk, or a part of it.
func (c DiskChange) Covers(r resources.Resource) bool {
	return r.Disk != nil && SameRoot(r.Disk.Root, c.Root)
}
