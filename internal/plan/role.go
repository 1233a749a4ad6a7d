package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

func desireRole(r change.Role, s change.State) (change.State, error) {
	if r.Static {
		return desireStaticRole(r, s)
	}
	var err error
	s.Total, err = Reserve(r, s.Total)
	return s, err
}

// Reserve returns what total becomes once the dynamic role r holds in full.
// Volumes, and reservations that others made, stay as they are.
func Reserve(r change.Role, total resources.List) (resources.List, error) {
	total = release(total)
	if r.Name == "*" {
		return total, nil
	}
	pool, built := total.Filter(unreserved), builtOn(r, total)
	if len(pool)+len(built) == 0 {
		return nil, errors.New("every resource is reserved statically or by someone else; to change a static role, pass --static")
	}
	part, err := portionOf(r, pool, built)
	if err != nil {
		return nil, err
	}
	return total.Minus(part).Plus(part.Reserved(ourReservation(r.Name, forRole))), nil
}

// builtOn returns, as if unreserved, what frameworks have made into volumes or
// refined out of our reservation for r. It counts toward what the role asks for, or
// each new volume would have us reserve as much again.
func builtOn(r change.Role, total resources.List) resources.List {
	built := total.Filter(func(res resources.Resource) bool {
		return !Ours(res) && len(res.Reservations) > 0 && res.Reservations[0].Role == r.Name && purpose(res.Reservations[0]) == forRole
	})
	for i := range built {
		built[i].Volume, built[i].Unknown = "", ""
	}
	return built.Reserved()
}

func desireStaticRole(r change.Role, s change.State) (change.State, error) {
	s.Total = release(s.Total)
	var stack []resources.Reservation
	if r.Name != "*" {
		stack = []resources.Reservation{{Role: r.Name}}
	}
	waiting := s.Total.Filter(Parked)
	from := s.Resources.Filter(func(res resources.Resource) bool {
		isParked := slices.ContainsFunc(waiting, func(disk resources.Resource) bool { return sameKind(disk, res) })
		return res.Movable() && !isParked && (r.Resources == "" || res.Role() == "*" || res.Role() == r.Name)
	})
	pool := from.Reserved()
	if len(pool) == 0 && r.Resources != "" {
		return s, errors.New("the agent's flags reserve everything for other roles; share it out with `attrctl resources`")
	}
	part, err := portionOf(r, pool, nil)
	if err != nil {
		return s, err
	}
	return WithResources(s, s.Resources.Minus(from).Plus(pool.Minus(part)).Plus(part.Reserved(stack...)))
}

// portionOf returns what r asks of the unreserved pool, beyond what it has.
func portionOf(r change.Role, pool, has resources.List) (resources.List, error) {
	if r.Resources == "" {
		return pool, nil
	}
	part, err := resources.Parse(r.Resources, "*")
	if err != nil {
		return nil, err
	}
	part = part.Minus(has)
	if !pool.Contains(part) {
		hint := ""
		if slices.ContainsFunc(part.Minus(pool), func(r resources.Resource) bool { return r.Disk != nil }) {
			hint = "; a MOUNT disk is reserved whole or not at all"
		}
		return nil, fmt.Errorf("cannot reserve %s: the node has only %s to give%s", part, pool, hint)
	}
	return part, nil
}
