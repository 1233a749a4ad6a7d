package plan

import (
	"cmp"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

// Estimate plans t from the agent's own view. It sees neither the agent's files
// nor the master, so the plan that the node makes may differ.
func Estimate(t change.Target, agent change.AgentView, p change.Policy) (change.Change, error) {
	desired, err := Desired(t, agent.State, agent.Load)
	if err != nil {
		return change.Change{}, err
	}
	return Make(agent.State, desired, agent.Load, p)
}

// desire returns the state that t asks of an agent in state s.
func desire(t change.Target, s change.State) (change.State, error) {
	var err error
	if s.Attributes, err = s.Attributes.Apply(t.Attributes); err != nil {
		return s, err
	}
	if t.Resources != "" {
		if s, err = resize(s, t.Resources); err != nil {
			return s, err
		}
	}
	for _, c := range t.Disks {
		if s, err = desireDisk(c, s); err != nil {
			return s, err
		}
	}
	if t.Role != nil {
		if s, err = desireRole(*t.Role, s); err != nil {
			return s, err
		}
	}
	s.DefaultRole = cmp.Or(DefaultRole(t), s.DefaultRole)
	if t.NewID {
		s.AgentID = ""
	}
	s.Vacant, s.Unwanted, s.Hook = t.Empties(), t.Remove, t.Hook
	s.Deactivated = t.Empties() || s.Deactivated && !t.Activate
	return s, nil
}

// DefaultRole returns the --default_role that t asks for, or "".
func DefaultRole(t change.Target) string {
	if r := t.Role; t.DefaultRole == "" && r != nil && r.Static && r.Resources == "" {
		return r.Name
	}
	return t.DefaultRole
}

// Desired is desire for an agent under load, with t's standing role.
func Desired(t change.Target, s change.State, load change.Load) (change.State, error) {
	if t.Standing == nil {
		return desire(t, s)
	}
	var held resources.List
	if t.Standing.Resources == "" {
		// A whole role has no size of its own, so it is no reason to refuse one.
		held = s.Total.Filter(Ours).Filter(func(r resources.Resource) bool { return !Parked(r) })
		s.Total = release(s.Total)
	}
	s, err := desire(t, s)
	if err != nil {
		return s, err
	}
	// What is in use stays as it is, so a shrink comes out of what is free.
	used := load.Used()
	busy := used.Filter(unreserved)
	s.Total = reserveFrom(s.Total, held.Intersect(used), nil)
	s.Total = reserveFrom(s.Total, held.Minus(used), busy)
	// A role that does not fit is no fault of this change.
	if want, err := Reserve(*t.Standing, s.Total); err == nil {
		missing, _ := Outstanding(s.Total, want)
		s.Total = reserveFrom(s.Total, missing, busy)
	}
	return s, nil
}

// reserveFrom returns total with as much of our reservations in want as its
// unreserved resources allow, leaving out those that are busy.
func reserveFrom(total, want, busy resources.List) resources.List {
	for _, group := range byReservation(want) {
		part := group.Reserved().Intersect(total.Filter(unreserved).Minus(busy))
		total = total.Minus(part).Plus(part.Reserved(group[0].Reservations...))
	}
	return total
}
