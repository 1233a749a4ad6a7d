package fleet

import (
	"maps"
	"path"

	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// WithDisks returns s once the changes have been made.
func (s Spec) WithDisks(changes []restart.DiskChange) Spec {
	if len(changes) == 0 {
		return s
	}
	parked := map[string]string{}
	maps.Copy(parked, s.Parked)
	for _, c := range changes {
		root := path.Clean(c.Root)
		if delete(parked, root); c.Action == restart.AddDisk && c.Role != "*" {
			parked[root] = c.Role
		}
	}
	s.Parked = parked
	return s
}

// Reserve returns what an agent's total becomes once s's parked disks and its
// dynamic role hold in full. With an error, the role does not fit and is left out.
func (s Spec) Reserve(total resources.List) (resources.List, error) {
	role, ok := s.DynamicRole()
	if !ok {
		return s.park(total), nil
	}
	rest := total
	if len(s.Parked) > 0 {
		// A disk that was unreserved may have gone to the node's role since.
		rest, _ = restart.Role{Name: "*"}.Reserve(total) // giving back always fits
	}
	want, err := role.Reserve(s.park(rest))
	if err != nil {
		return s.park(total), err
	}
	return want, nil
}

// park reserves what is unreserved of the parked disks, as [restart.AddDisk] does.
func (s Spec) park(total resources.List) resources.List {
	for root, role := range s.Parked {
		free := total.Filter(func(r resources.Resource) bool {
			return r.Disk != nil && path.Clean(r.Disk.Root) == root && r.Movable() && len(r.Reservations) == 0
		})
		if len(free) > 0 {
			ours := resources.Reservation{Role: role, Dynamic: true, Labels: []resources.Label{{Key: "attrctl", Value: "disk"}}}
			total = total.Minus(free).Plus(free.Reserved(ours))
		}
	}
	return total
}
