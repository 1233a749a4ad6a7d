package state

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	// MaxWaiting bounds the hosts that are listed as waiting.
	MaxWaiting = 1000
	// A nodeagent asks again within seconds. A request is noted afresh after
	// waitingRenewal, and dropped once it is waitingExpiry old.
	waitingRenewal = 10 * time.Second
	waitingExpiry  = time.Minute
)

// A WaitingHost has asked for a name or an agent without evidence that it is that agent's host.
// It is not stored, and holds neither: it only lets an operator approve the request.
type WaitingHost struct {
	Name, SecretHash string
	// AgentID is set if the host has the name already, and asks for this agent.
	AgentID string
	// Address is where it connects from, or "" if that is not known.
	Address string
	// Reason says what evidence is missing.
	Reason string

	seen time.Time
}

// Code tells apart the hosts that ask for one name. Each is told its own.
func (w WaitingHost) Code() string { return w.SecretHash[:min(len(w.SecretHash), 10)] }

// Command returns the one that approves w.
func (w WaitingHost) Command() string {
	return "attrctl node approve " + w.Name + " --code " + w.Code()
}

// Refusal is what the host is told.
func (w WaitingHost) Refusal() string {
	return w.Name + " waits for approval: " + w.Reason + "; if this is the right host, run `" + w.Command() + "`"
}

func (w WaitingHost) expired() bool { return time.Since(w.seen) > waitingExpiry }

// WaitingHosts returns them sorted by name.
func (v *View) WaitingHosts() []WaitingHost {
	return slices.DeleteFunc(slices.Clone(v.waitingHosts), WaitingHost.expired)
}

// WaitingHost looks one up by the hash of its secret.
func (v *View) WaitingHost(secretHash string) (_ WaitingHost, found bool) {
	for _, w := range v.waitingHosts {
		if w.SecretHash == secretHash {
			return w, !w.expired()
		}
	}
	return WaitingHost{}, false
}

// Wait lists a host as waiting. In a full list it takes a place from the address that has
// the most, so that one address cannot keep the others from being approved.
func (tx *Tx) Wait(w WaitingHost) {
	old, found := tx.WaitingHost(w.SecretHash)
	if w.seen = old.seen; w == old && time.Since(old.seen) < waitingRenewal {
		return
	}
	list := slices.DeleteFunc(tx.WaitingHosts(), func(other WaitingHost) bool { return other.SecretHash == w.SecretHash })
	if len(list) >= MaxWaiting {
		counts, most := map[string]int{}, 0
		for i, other := range list {
			if counts[other.Address]++; counts[other.Address] > counts[list[most].Address] {
				most = i
			}
		}
		if counts[list[most].Address] <= counts[w.Address]+1 {
			return
		}
		list = slices.Delete(list, most, most+1)
	}
	if !found {
		tx.Log("host waits for approval", "node", w.Name, "address", w.Address, "code", w.Code(), "reason", w.Reason)
	}
	w.seen = time.Now()
	at, _ := slices.BinarySearchFunc(list, w, func(a, b WaitingHost) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.SecretHash, b.SecretHash))
	})
	assign(tx, &tx.waitingHosts, slices.Insert(list, at, w))
}

// EndWait takes the host that has a secret off the list.
func (tx *Tx) EndWait(secretHash string) {
	own := func(w WaitingHost) bool { return w.SecretHash == secretHash }
	if slices.ContainsFunc(tx.waitingHosts, own) {
		assign(tx, &tx.waitingHosts, slices.DeleteFunc(tx.WaitingHosts(), own))
	}
}
