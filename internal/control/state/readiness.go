package state

import (
	"strings"
	"time"
)

// An Obstacle keeps a node from taking a change now. This file is the one answer to
// whether it can: each caller names the obstacles that matter to it.
type Obstacle uint

// The obstacles, in the order in which they are reported.
const (
	Unmanaged Obstacle = 1 << iota // it has no nodeagent, and so is offline too
	Offline
	Granted     // it is making a change
	Unreported  // it has sent this server no status
	Finishing   // its journal has a change that has not ended
	Drifted     // its files or its agent differ from what they should be
	Faulty      // it reports a problem
	OwesResult  // it has yet to say how a released grant ended
	Deactivated // a released grant has left its agent deactivated
	NoOffers    // the master offers nothing of its agent, and not at attrctl's wish

	AnyObstacle = ^Obstacle(0)
	// BlocksGrant leaves out what the node judges for itself: it refuses the change
	// with its reason, unless the change is the cure.
	BlocksGrant = Offline | Granted | Unreported | OwesResult | Deactivated
	// BlocksPlacement leaves out what only delays a move.
	BlocksPlacement = Offline | Unreported | Drifted | Faulty | Deactivated | NoOffers
)

// Obstacle returns the first of some obstacles that n has, and describes it. It returns 0 for none.
func (o *Observed) Obstacle(n *Node, among Obstacle) (Obstacle, string) {
	obstacle, why := n.Obstacle(among)
	if down := o.MachineDown(n); down != "" && among&Faulty != 0 && obstacle&^Faulty == 0 {
		return Faulty, down // the node knows only that its agent has gone
	}
	if obstacle != 0 || n.Grant != nil {
		return obstacle, why
	}
	if among&Drifted != 0 {
		if differences := o.Differences(n); len(differences) > 0 {
			return Drifted, strings.Join(differences, "; ")
		}
	}
	if why := o.NoOffers(n); why != "" && among&NoOffers != 0 && n.Cordon == nil {
		return NoOffers, why
	}
	return 0, ""
}

// Obstacle is [Observed.Obstacle] by the node's own word alone.
func (n *Node) Obstacle(among Obstacle) (Obstacle, string) {
	has := func(o Obstacle, condition bool) bool { return among&o != 0 && condition }
	g, status := n.Grant, n.Status
	switch {
	case has(Unmanaged, n.Replaces != ""):
		return Unmanaged, "it is the new agent on the host of " + n.Replaces + ", whose nodeagent has yet to report it"
	case has(Unmanaged, !n.Enrolled()):
		return Unmanaged, "it has no nodeagent; " + InstallAdvice
	case has(Offline, n.Rebooting()):
		return Offline, "its host is away, as for a reboot, under the maintenance of " + g.operation
	case has(Offline, !n.Online()) && g.Stands():
		return Offline, "nodeagent is not connected, and holds a grant of " + g.operation
	case has(Offline, !n.Online()):
		return Offline, "nodeagent is not connected"
	case has(Granted, g.Stands()):
		return Granted, "operation " + g.operation
	case has(Unreported, status == nil):
		return Unreported, "nodeagent has not reported yet"
	case has(Finishing, status != nil && status.Unfinished != ""):
		return Finishing, "finishing change " + status.Unfinished
	case has(Drifted, status != nil && len(status.Drift) > 0):
		return Drifted, strings.Join(status.Drift, "; ")
	case has(Faulty, status != nil && status.Problem != ""):
		return Faulty, status.Problem
	case has(OwesResult, g.State() == GrantReleased):
		return OwesResult, "its grant of " + g.operation + " was released; it has yet to say how that change ended"
	case has(Deactivated, g.NeedsReactivation()):
		return Deactivated, "its grant was released; attrctl reactivates it once that is safe"
	}
	return 0, ""
}

// OfflineError is what an operation says of a node that it skips for being offline.
const OfflineError = "the node is offline: its nodeagent is not connected"

// Online reports whether the node has a poll open, or has just had one answered.
func (n *Node) Online() bool { return n.polls > 0 || time.Now().Before(n.nextPollBy) }

// OfflineSince is for a node that is not Online. It is zero if the node has never polled this server.
func (n *Node) OfflineSince() time.Time { return n.nextPollBy }

// Vanished reports whether the node is offline, and not merely yet to find a server
// that has just started, or rebooting under maintenance.
func (n *Node) Vanished() bool {
	return !n.Online() && time.Now().After(n.expectedBy) && !n.Rebooting()
}
