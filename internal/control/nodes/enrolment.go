package nodes

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/operation"
)

const longestReadmission = 7 * 24 * time.Hour

// Join enrols a node. It can be repeated, but with another secret only once the node is readmitted.
// A host with no evidence that it runs an agent gets no credential, and is listed as waiting.
func (s *Service) Join(ctx context.Context, j api.Join) error {
	if !state.IsNodeName(j.Name) {
		return fault.Invalid.Errorf("%q cannot be a node's name; set `name` in nodeagent.yaml to letters, digits and . _ : -", j.Name)
	}
	if raw, err := hex.DecodeString(j.SecretHash); err != nil || len(raw) != sha256.Size {
		return fault.Invalid.Errorf("secret_hash is not a SHA-256 in hex")
	}
	w := state.WaitingHost{Name: j.Name, SecretHash: j.SecretHash, Address: addressOf(ctx)}
	err := s.state.Update(func(tx *state.Tx) error {
		if n := tx.Node(w.Name); n != nil && n.SecretHash == w.SecretHash {
			return nil
		}
		if err := s.checkJoin(tx, w); err != nil {
			return err
		}
		if w.Reason = missingEvidence(tx.View, w.Name, w.Address); w.Reason != "" {
			tx.Wait(w)
			return nil
		}
		if enrol(tx, w); tx.Node(w.Name).AgentID == "" {
			tx.ExpectAgentAt(w.Name, w.Address)
		}
		return nil
	})
	if err == nil && w.Reason != "" {
		return fault.Conflict.Errorf("%s", w.Refusal())
	}
	return err
}

// checkJoin refuses what neither evidence nor approval allows.
func (s *Service) checkJoin(tx *state.Tx, w state.WaitingHost) error {
	n := tx.Node(w.Name)
	switch _, _, used := s.state.Identify(w.SecretHash); {
	case used:
		return fault.Conflict.Errorf("that secret is in use; if this host is a clone, " +
			"remove credential.json from state_dir and restart nodeagent")
	case n != nil && n.Enrolled():
		return checkRejoin(n, w.SecretHash)
	case tx.NodeCount() >= fleet.MaxNodes:
		return fault.Conflict.Errorf("%d nodes are enrolled, which is the limit; "+
			"remove departed ones with `attrctl node forget`", fleet.MaxNodes)
	}
	return nil
}

// checkRejoin refuses n's name to a host with another secret, unless n is readmitted.
func checkRejoin(n *state.Node, secretHash string) error {
	switch r := n.Readmission; {
	case r != nil && r.Revoked == secretHash:
		return fault.Conflict.Errorf("this credential of %s was revoked; remove credential.json from state_dir, and restart nodeagent", n.Name)
	case !r.Open():
		return fault.Conflict.Errorf("a node called %s is enrolled already; if this is that host reimaged, run "+
			"`attrctl node readmit %[1]s`; or give this one its own `name`, or run `attrctl node forget %[1]s`", n.Name)
	}
	return checkVacant(n, orRevoke(n))
}

// enrol gives a host the name that it has asked for.
func enrol(tx *state.Tx, w state.WaitingHost) {
	tx.EndWait(w.SecretHash)
	if n := tx.Node(w.Name); n != nil && n.Enrolled() {
		tx.Rejoin(w.Name, w.SecretHash)
		tx.Log("node readmitted", "node", w.Name, "address", w.Address, "by", n.Readmission.By)
		return
	}
	tx.Enrol(w.Name, w.SecretHash)
	tx.Log("node enrolled", "node", w.Name, "address", w.Address)
}

// Approve gives the one host that waits under a name, or the one of them with a code, what it has asked for.
func (s *Service) Approve(by auth.Identity, name string, a api.Approve) (api.WaitingHost, error) {
	var w state.WaitingHost
	err := s.state.Update(func(tx *state.Tx) (err error) {
		if w, err = findWaiting(tx.View, name, a.Code); err != nil {
			return err
		}
		tx.Log("host approved", "node", name, "address", w.Address, "code", w.Code(), "by", by.String())
		if w.AgentID == "" {
			if err := s.checkJoin(tx, w); err != nil {
				return err
			}
			enrol(tx, w)
		} else if n := tx.Node(name); n == nil || n.SecretHash != w.SecretHash {
			return fault.Conflict.Errorf("that host is no longer enrolled as %s", name)
		}
		tx.EndWait(w.SecretHash)
		tx.Approve(name, cmp.Or(w.AgentID, state.AnyAgent))
		return nil
	})
	return query.DescribeWaiting(w), err
}

func findWaiting(v *state.View, name, code string) (state.WaitingHost, error) {
	found := slices.DeleteFunc(v.WaitingHosts(), func(w state.WaitingHost) bool { return w.Name != name || code != "" && w.Code() != code })
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return state.WaitingHost{}, fault.Conflict.Errorf("%d hosts wait as %s, and one at most is the right one; "+
			"pass --code with the code in that host's nodeagent log", len(found), name)
	case code != "":
		return state.WaitingHost{}, fault.NotFound.Errorf("no host with the code %q waits as %q; `attrctl nodes` lists those that wait", code, name)
	}
	return state.WaitingHost{}, fault.NotFound.Errorf("no host waits as %q; start nodeagent there, and `attrctl nodes` will list it", name)
}

// Waiting returns what the holder of a secret is told while it waits for approval, or "".
func (s *Service) Waiting(secret string) (refusal string) {
	s.state.Read(func(v *state.View) {
		if w, found := v.WaitingHost(api.HashToken(secret)); found {
			refusal = w.Refusal()
		}
	})
	return refusal
}

// checkVacant refuses to free a name that is in use. advice ends the message for a node that is connected.
func checkVacant(n *state.Node, advice string) error {
	switch {
	case n.Online():
		return fault.Conflict.Errorf("%s is connected; stop its nodeagent first%s", n.Name, advice)
	case n.Grant.Stands():
		return fault.Conflict.Errorf("%s holds a grant; run `attrctl op release %s %[1]s` first", n.Name, n.Grant.Operation())
	}
	return nil
}

func orRevoke(n *state.Node) string {
	return ", or if its credential was stolen, run `attrctl node readmit " + n.Name + " --revoke`"
}

// Forget removes a departed node, and frees its name.
func (s *Service) Forget(name string) error {
	return s.state.Update(func(tx *state.Tx) error {
		n, err := tx.FindAny(name)
		if err != nil {
			return err
		}
		if !n.Enrolled() && tx.AgentOf(n) != nil {
			return fault.Conflict.Errorf("%s is unmanaged, and is listed for as long as the master lists its agent", name)
		}
		if err := checkVacant(n, ""); err != nil {
			return err
		}
		tx.Forget(name)
		tx.Log("node forgotten", "node", name)
		return nil
	})
}

// Readmit lets the next host that enrols under a node's name have it. Until then
// the old credential holds, unless it is revoked, so a mistake locks nobody out.
func (s *Service) Readmit(by auth.Identity, name string, r api.Readmit) (api.Readmission, error) {
	window, err := fleet.ParsePeriod("for", cmp.Or(r.For, "1h"))
	if err == nil && window > longestReadmission {
		err = fmt.Errorf("for is %s; want 168h at most", r.For)
	}
	readmission := state.Readmission{By: by.String(), Until: time.Now().Add(window), Options: operation.Options(r.Options)}
	if err := cmp.Or(err, fleet.CheckOptions(readmission.Options)); err != nil {
		return api.Readmission{}, fault.Invalid.Wrap(err)
	}
	return api.Readmission{Node: name, Until: readmission.Until}, s.update(name, func(tx *state.Tx, n *state.Node) error {
		lockout := ""
		if r.Revoke {
			lockout = api.HashToken(rand.Text())
		} else if err := checkVacant(n, orRevoke(n)); err != nil {
			return err
		}
		tx.Readmit(name, readmission, lockout)
		tx.Log("node may enrol again", "node", name, "until", readmission.Until, "revoked", r.Revoke, "by", by.String())
		return nil
	})
}

// restoreIfDue starts the operation that gives a readmitted node what its spec says,
// once the new host has shown its agent.
func restoreIfDue(tx *state.Tx, n *state.Node) {
	if !n.Readmission.AwaitsAgent() || n.Status.Agent == nil || n.Status.Agent.AgentID == "" {
		return
	}
	d := &state.Draft{}
	d.Intent, d.By, d.Summary = fleet.Intent{Restore: true}, n.Readmission.By, "restore readmitted node "+n.Name
	d.Request.Options = n.Readmission.Options
	d.Request.Body, _ = json.Marshal(api.Request{Nodes: []string{n.Name}}) // a name cannot fail
	entries := func(resources string) []string { return slices.Sorted(strings.SplitSeq(resources, "; ")) }
	if has := n.Agent.Resources.String(); n.Resized != "" && !slices.Equal(entries(n.Resized), entries(has)) {
		d.Warnings = []string{fmt.Sprintf("sizes and disks are not restored: %s had %s, and now has %s; "+
			"set them again with `attrctl resources` and `attrctl disk add`", n.Name, n.Resized, has)}
	}
	d.Add(n.Name, nil)
	tx.StartRestore(n.Name, d)
}

// Expire forgets the nodes whose nodeagent and agent have both been gone for long
// enough. The store is told when a node goes and when it is back, and nothing in
// between. Only what a running server has seen starts the clock, so the time that
// attrctl was down counts against no node that was there before.
func (s *Service) Expire(ctx context.Context, after time.Duration) error {
	for n := range s.state.Snapshot().Nodes() {
		if n.Online() && n.Away.IsZero() {
			continue
		}
		listed := false
		if n.AgentID != "" {
			// The master also lists an agent that it expects back after a failover.
			agent, err := s.master.Locate(ctx, n.AgentID)
			if err != nil {
				return err
			}
			listed = agent.ID != ""
		}
		if err := s.state.Write(func(tx *state.Tx) { expire(tx, tx.Node(n.Name), listed, after) }); err != nil {
			return err
		}
	}
	return nil
}

func expire(tx *state.Tx, n *state.Node, listed bool, after time.Duration) {
	switch {
	case n == nil || !n.Enrolled():
	case listed || n.Online() || !n.Away.IsZero() && n.LastSeen.After(n.Away):
		tx.MarkAway(n.Name, time.Time{})
	case n.Away.IsZero():
		tx.MarkAway(n.Name, time.Now())
	case time.Since(n.Away) >= after && !n.Grant.Stands() && !n.Readmission.Open():
		tx.Forget(n.Name)
		tx.Log("node expired", "node", n.Name, "away_since", n.Away)
	}
}
