// Package resources reads, prints and does arithmetic on the resources of a
// Mesos agent, by Mesos's rules. MOUNT disks and persistent volumes are never
// merged or split, and fields that it does not know are carried through. It
// does no I/O.
package resources

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/attributes"
)

const (
	unreserved = "*"
	mountDisk  = "MOUNT"
	pathDisk   = "PATH"
)

// A Label marks a reservation.
type Label struct{ Key, Value string }

// A Reservation keeps a resource for a role. Mesos tells reservations apart by
// all of these fields, though not by the order of the labels.
type Reservation struct {
	Role      string
	Dynamic   bool // made through the master, not by the agent's flags
	Principal string
	Labels    []Label
}

// A Disk is storage other than the disk that sandboxes are on.
type Disk struct {
	Kind string // "MOUNT", which is used whole, or "PATH", which can be shared out
	Root string
}

// A Resource is an amount of one thing, under one stack of reservations.
type Resource struct {
	Name         string
	Value        attributes.Value
	Reservations []Reservation // innermost last; empty when unreserved
	Disk         *Disk         // nil for sandbox disk and everything else
	Volume       string        // the persistence ID, if this is a persistent volume

	// Unknown is a JSON object, with sorted keys, of all that the fields above
	// leave out: provider_id, revocable, shared, disk.volume, other disk
	// sources, and unheard-of keys at any depth. It is empty if there is none.
	Unknown string
}

// Role returns the role of the innermost reservation, or "*" if there is none.
func (r Resource) Role() string {
	if len(r.Reservations) == 0 {
		return unreserved
	}
	return r.Reservations[len(r.Reservations)-1].Role
}

// Movable reports whether r is safe to reserve for another role. Mesos deletes
// the data of a persistent volume that is moved.
func (r Resource) Movable() bool { return r.Volume == "" && r.Unknown == "" }

// String describes r for people, as in cpus(web):2 or disk(db)[MOUNT:/mnt/a]:500.
// It is safe to show in a terminal.
func (r Resource) String() string {
	s := r.Name
	if len(r.Reservations) > 0 {
		s += "(" + r.Role() + ")"
	}
	if r.Disk != nil {
		s += "[" + r.Disk.Kind + ":" + r.Disk.Root + "]"
	} else if kind, ok := r.otherSource()["type"].(string); ok {
		s += "[" + kind + "]"
	}
	if r.Volume != "" {
		s += "[volume " + r.Volume + "]"
	}
	s += ":" + r.Value.String()
	if !printable(s) {
		return strconv.Quote(s)
	}
	return s
}

func printable(s string) bool {
	return !strings.ContainsFunc(s, func(c rune) bool { return c == '\uFFFD' || !strconv.IsPrint(c) })
}

// unknown returns a fresh copy of r.Unknown, or nil if it holds no object.
func (r Resource) unknown() object {
	if r.Unknown == "" {
		return nil
	}
	o, _ := decode([]byte(r.Unknown)) // MarshalJSON reports a malformed one
	return o
}

// otherSource returns the source of a disk that is neither MOUNT nor PATH, or nil.
func (r Resource) otherSource() object {
	if r.Disk != nil {
		return nil
	}
	return lookup(r.unknown(), "disk", "source")
}

// indivisible reports whether r is used whole or not at all. Of the other disk
// sources, only a RAW one without an ID, which is a storage pool, can be split.
func (r Resource) indivisible() bool {
	if source := r.otherSource(); source != nil && (source["type"] != "RAW" || source["id"] != nil) {
		return true
	}
	return r.Volume != "" || r.Disk != nil && r.Disk.Kind != pathDisk
}

// A pool is shared by resources that can stand in for each other.
type pool struct {
	name, reservations, volume, unknown string

	kind        attributes.Kind
	disk        Disk
	indivisible bool
	size        string // set only if indivisible
}

// delimited returns s in a form that cannot run into its neighbours. Quoting is several times slower.
func delimited(s string) string { return strconv.Itoa(len(s)) + ":" + s }

func (r Resource) pool() pool {
	p := pool{name: r.Name, kind: r.Value.Kind, volume: r.Volume, unknown: r.Unknown, indivisible: r.indivisible()}
	for _, v := range r.Reservations {
		labels := make([]string, len(v.Labels))
		for i, l := range v.Labels {
			labels[i] = delimited(l.Key) + delimited(l.Value)
		}
		slices.Sort(labels)
		p.reservations += delimited(v.Role) + strconv.FormatBool(v.Dynamic) + delimited(v.Principal) + strings.Join(labels, "") + ";"
	}
	if r.Disk != nil {
		p.disk = *r.Disk
	}
	if p.indivisible {
		p.size = normalized(r.Value).String()
	}
	if r.Volume != "" {
		// Each task may mount a volume in a place of its own, so Mesos leaves
		// that out when it compares volumes, and their creator too.
		rest := r.unknown()
		new(taker).within(rest, "disk", func(disk object) {
			delete(disk, "volume")
			new(taker).within(disk, "persistence", func(o object) { delete(o, "principal") })
		})
		p.unknown = canonical(rest)
	}
	return p
}

func (r Resource) clone() Resource {
	r.Value.Ranges = slices.Clone(r.Value.Ranges)
	r.Value.Set = slices.Clone(r.Value.Set)
	r.Reservations = slices.Clone(r.Reservations)
	for i, v := range r.Reservations {
		r.Reservations[i].Labels = slices.Clone(v.Labels)
	}
	if r.Disk != nil {
		r.Disk = new(*r.Disk)
	}
	return r
}

// CheckRole says why Mesos would reject a role's name. It accepts "*".
func CheckRole(role string) error {
	switch role {
	case unreserved:
		return nil
	case "":
		return errors.New(`the role is empty; write "*" for unreserved`)
	}
	for part := range strings.SplitSeq(role, "/") {
		switch {
		case part == "":
			return fmt.Errorf("role %q cannot start or end with a slash, or have two in a row", role)
		case part == "." || part == ".." || part == unreserved:
			return fmt.Errorf("role %q cannot have %q as a part", role, part)
		case part[0] == '-':
			return fmt.Errorf("role %q cannot have a part that starts with a dash", role)
		case strings.ContainsAny(part, whitespace+"\v\f\x7f"):
			return fmt.Errorf("role %q cannot hold white space or a delete character", role)
		}
	}
	return nil
}
