package restart

import "github.com/attrctl/attrctl/resources"

// desireUnder is desire for an agent under load, with t's standing role.
func (t Target) desireUnder(s State, load Load) (State, error) {
	if t.Standing == nil {
		return t.desire(s)
	}
	var held resources.List
	if t.Standing.Resources == "" {
		// A whole role has no size of its own, so it is no reason to refuse one.
		held = s.Total.Filter(ours).Filter(func(r resources.Resource) bool { return !parked(r) })
		s.Total = release(s.Total)
	}
	s, err := t.desire(s)
	if err != nil {
		return s, err
	}
	// What is in use stays as it is, so a shrink comes out of what is free.
	used := load.Used()
	busy := used.Filter(unreserved)
	s.Total = reserveFrom(s.Total, held.Intersect(used), nil)
	s.Total = reserveFrom(s.Total, held.Minus(used), busy)
	// A role that does not fit is no fault of this change.
	if want, err := t.Standing.Reserve(s.Total); err == nil {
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
