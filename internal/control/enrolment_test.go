package control

import (
	"context"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/mesos"
)

// enrol is a host's request from nowhere, and an operator's approval if that is all that it lacks.
func enrol(e *Plane, name, secret string) error {
	err := e.Nodes.Join(context.Background(), api.Join{Name: name, SecretHash: api.HashToken(secret)})
	if err != nil && e.Nodes.Waiting(secret) != "" {
		_, err = e.Nodes.Approve(admin, name, api.Approve{})
	}
	return err
}

// join enrols as node1.
func (r *rig) join(secret string) error { return enrol(r.plane, "node1", secret) }

func (r *rig) knows(secret string) bool {
	_, _, ok := r.plane.Identify(secret)
	return ok
}

func TestReadmittedNodeIsRestoredAndKeepsItsPlace(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.submit(retag("b", api.Options{})), api.Succeeded)
		r.apply("web: {size: 1, from: rack=b}")
		r.settles("web -")
		_, err := r.plane.Nodes.Readmit(admin, "node1", api.Readmit{})
		refusal(t, err, fault.Conflict, "is connected")

		h := r.hosts[0]
		h.stop()
		r.locked(func() { h.attributes, err = attributes.Parse("rack:c") })
		r.must(err)
		r.pass(pollGap + tick)
		refusal(t, r.join("new"), fault.Conflict, "attrctl node readmit node1")
		_, err = r.plane.Nodes.Readmit(admin, "node1", api.Readmit{For: "1m"})
		r.must(err)
		r.restartServer()
		r.must(r.join("new"))
		refusal(t, r.join("second"), fault.Conflict, "enrolled already")
		if r.knows("node1") || !r.knows("new") {
			t.Fatal("the new credential should have replaced the old one")
		}
		r.pass(state.StartupWait)
		h.lag = 5 * time.Second
		h.start()
		r.settles("web -")
		r.shows("b b")
		if op := r.allOperations()[0]; op.Summary != "restore readmitted node node1" || op.State != api.Succeeded || op.By != "admin" {
			t.Errorf("the last operation is %+v", op)
		}
	})
}

func TestReadmissionOutlastsRestartsAndRestoresPublishedFacts(t *testing.T) {
	rigged(t, 2, "100%", func(_ *testing.T, r *rig) {
		r.tell("node1", "", map[string]string{"rack": "x"})
		r.ends(r.submit(api.Request{Nodes: []string{"node1"}, Patch: api.Patch{Publish: []string{"rack"}}}), api.Succeeded)
		r.apply("web: {size: 1, from: rack=x}")
		r.settles("web -")
		h := r.hosts[0]
		h.stop()
		r.locked(func() { h.attributes = r.hosts[1].attributes })
		r.pass(pollGap + tick)
		_, err := r.plane.Nodes.Readmit(admin, "node1", api.Readmit{})
		r.must(err)
		r.must(r.join("new"))
		r.restartServer()
		h.lag = time.Minute
		h.start()
		r.until("the restoration starts", func() bool { n, _ := r.plane.Query.Node("node1"); return n.Grant != nil })
		r.restartServer()
		r.settles("web -")
		r.shows("x a")
	})
}

func TestASecondReadmitDoesNotCallTheRestorationOff(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		h := r.hosts[0]
		fresh := h.attributes
		r.ends(r.submit(retag("b", api.Options{})), api.Succeeded)
		reimage := func() {
			h.stop()
			r.locked(func() { h.attributes = fresh })
			r.pass(pollGap + tick)
		}
		restored := func() {
			h.start()
			r.pass(time.Minute)
			r.shows("b")
		}
		reimage()
		_, err := r.plane.Nodes.Readmit(admin, "node1", api.Readmit{})
		r.must(err)
		r.must(r.join("new"))
		_, err = r.plane.Nodes.Readmit(admin, "node1", api.Readmit{}) // the host has yet to start its agent
		r.must(err)
		r.restartServer()
		restored()

		reimage()
		r.must(r.join("newer")) // the second readmission still stands
		restored()
	})
}

func TestReadmittedNodeOwesNothingOfItsOldAgent(t *testing.T) {
	l := newLedger(t)
	l.report(l.grant(api.Patch{Role: "web"}))
	if !l.node("node1").NeedsTopUp {
		t.Fatal("nothing has been reserved, and yet nothing is owed")
	}
	l.write(func(tx *state.Tx) { tx.EndPoll("node1", true) })
	_, err := l.plane.Nodes.Readmit(admin, "node1", api.Readmit{})
	l.must(err)
	l.must(l.join("new"))
	l.rig.connect("node1")
	l.must(l.plane.upkeep.Reconcile(t.Context()))
	if n := l.node("node1"); n.Agent != nil || n.NeedsTopUp || !l.total.Equal(l.static) {
		t.Errorf("it still has the agent %v, with %s", n.Agent, l.total)
	}
}

func TestCordonReachesANewAgentBeforeItsReportIsAnswered(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		r.ends(r.submit(api.Request{Nodes: []string{"node1"}, Patch: api.Patch{Action: api.ActionCordon}}), api.Succeeded)
		h := r.hosts[0]
		h.stop()
		r.stopServer() // so that upkeep cannot be what does it
		h.reimage()
		r.must(claim(r.plane, "node1", h.agentID(), ""))
		r.shows("a!")
	})
}

func TestAnAgentWithNoCheckpointOnTheHostIsNotClaimed(t *testing.T) {
	r := &rig{t: t, plane: planeOn(t, Config{Store: &memoryStore{}})}
	r.must(r.join("node1"))
	unproven := func(id string) api.Node {
		agent := &change.AgentView{State: change.State{AgentID: id}, Hostname: id}
		r.must(r.plane.Nodes.Report(context.Background(), "node1", api.Report{Status: &change.Status{Agent: agent, NoCheckpoint: true, Problem: "check agent.url"}}))
		n, _ := r.plane.Query.Node("node1")
		return n
	}
	if n := unproven("far"); n.AgentID != "" {
		t.Errorf("it has claimed %s", n.AgentID)
	}
	r.must(claim(r.plane, "node2", "far", "far"))
	r.must(claim(r.plane, "node1", "own", "own"))
	if n := unproven("own"); n.AgentID != "own" || r.node("node1").Status.Agent == nil {
		t.Error("a node that loses its checkpoint should keep its agent")
	}
}

func TestReadmissionLapsesAndRevocationHolds(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].stop()
		r.pass(pollGap + tick)
		_, err := r.plane.Nodes.Readmit(admin, "node1", api.Readmit{For: "1m"})
		r.must(err)
		r.pass(time.Minute)
		refusal(t, r.join("late"), fault.Conflict, "enrolled already")

		_, valid, ok := r.plane.Identify("node1")
		_, err = r.plane.Nodes.Readmit(admin, "node1", api.Readmit{Revoke: true})
		if r.must(err); !ok || valid.Err() == nil || r.knows("node1") {
			t.Fatal("the credential should hold until it is revoked, and no longer")
		}
		refusal(t, r.join("node1"), fault.Conflict, "was revoked")
		r.must(r.join("new"))
	})
}

// A registry is a master that only lists agents.
type registry struct {
	Master
	agents map[string]mesos.Listing
	err    error
	reads  int
}

func (m *registry) Locate(_ context.Context, id string) (mesos.Listing, error) {
	m.reads++
	return m.agents[id], m.err
}

func planeOn(t tb, c Config) *Plane {
	c.Log = slog.New(slog.DiscardHandler)
	e, err := New(c)
	if err != nil {
		t.Fatalf("%v", err)
	}
	return e
}

func claim(e *Plane, name, agentID, hostname string) error {
	if err := enrol(e, name, name); err != nil {
		return err
	}
	return e.Nodes.Report(context.Background(), name, api.Report{Status: &change.Status{Agent: &change.AgentView{State: change.State{AgentID: agentID}, Hostname: hostname}}})
}

func TestANodeCannotSwitchToAnotherLiveAgent(t *testing.T) {
	master := &registry{agents: map[string]mesos.Listing{
		"own":       {ID: "own", Hostname: "h1", PID: "a:1", Active: true},
		"neighbour": {ID: "neighbour", Hostname: "h1", PID: "a:2", Active: true},
		"far":       {ID: "far", Hostname: "h2", PID: "b:1", Active: true},
	}}
	r := &rig{t: t, plane: planeOn(t, Config{Store: &memoryStore{}, Master: master})}
	if r.must(claim(r.plane, "node1", "own", "h1")); master.reads != 0 {
		t.Error("enrolment has asked the master")
	}
	refusal(t, claim(r.plane, "node1", "far", "h1"), fault.Conflict, "is on h2")
	refusal(t, claim(r.plane, "node1", "neighbour", "h1"), fault.Conflict, "still active")
	refusal(t, claim(r.plane, "node1", "unknown", "h1"), fault.Conflict, "does not list")

	r.connect("node1")
	id := r.submit(api.Request{Nodes: []string{"node1"}, Patch: api.Patch{NewID: true}})
	r.round()
	_, err := r.plane.Nodes.Call(t.Context(), "node1", api.Deactivate, api.Call{GrantID: id + ".1", AgentID: "far"})
	refusal(t, err, fault.Conflict, "is on h2")

	delete(master.agents, "own")
	master.err = errDisk
	refusal(t, claim(r.plane, "node1", "neighbour", "h1"), fault.MasterUnavailable, "cannot be checked")
	master.err = nil
	refusal(t, claim(r.plane, "node1", "far", "h2"), fault.Conflict, "is on h2")
	refusal(t, claim(r.plane, "node1", "neighbour", "h1"), fault.Conflict, "waits for approval")
	_, err = r.plane.Nodes.Approve(admin, "node1", api.Approve{})
	r.must(err)
	r.must(claim(r.plane, "node1", "neighbour", "h1"))
	if n, _ := r.plane.Query.Node("node1"); n.AgentID != "neighbour" {
		t.Errorf("its agent is %q", n.AgentID)
	}
}

func TestExpiryNeedsNodeagentAndAgentGoneWhileAttrctlLooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		master := &registry{agents: map[string]mesos.Listing{"listed": {ID: "listed"}}}
		disk, commits := &memoryStore{}, 0
		config := Config{Store: disk, Master: master, NodeExpiry: 24 * time.Hour}
		e := planeOn(t, config)
		for _, name := range []string{"gone", "listed", "returns"} {
			if err := claim(e, name, name, name); err != nil {
				t.Fatal(err)
			}
		}
		disk.setFault(func() (bool, error) { commits++; return true, nil })
		serve := func(d time.Duration, want string) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), d)
			defer cancel()
			e = planeOn(t, config)
			e.expire(ctx)
			nodes, _ := e.Query.Nodes("")
			var names []string
			for _, n := range nodes {
				names = append(names, n.Name)
			}
			if fmt.Sprint(names) != want {
				t.Fatalf("the nodes are %v, want %s", names, want)
			}
		}
		time.Sleep(30 * 24 * time.Hour) // attrctl is down
		serve(20*time.Hour, "[gone listed returns]")
		if commits != 2 {
			t.Errorf("two departures took %d writes", commits)
		}
		if err := claim(e, "returns", "returns", "returns"); err != nil {
			t.Fatal(err)
		}
		master.err = errDisk
		serve(10*time.Hour, "[gone listed returns]")
		master.err = nil
		serve(time.Hour, "[listed returns]")
		serve(100*time.Hour, "[listed]")
	})
}

func TestTokensAndEnrolledNodesAreLimited(t *testing.T) {
	nodes := make([]state.NodeRecord, fleet.MaxNodes)
	for i := range nodes {
		nodes[i].Name = fmt.Sprint("n", i)
	}
	r := storedFleet(t, nil, nodes, nil)
	e := r.plane
	refusal(t, r.join("secret"), fault.Conflict, "20000 nodes are enrolled")
	r.write(func(tx *state.Tx) {
		for i := range 1000 {
			name := fmt.Sprint("t", i)
			tx.AddToken(auth.Token{Identity: auth.Identity{Kind: auth.Viewer, Name: name}, Hash: name})
		}
	})
	request := api.TokenRequest{Name: "alice", Kind: string(auth.Admin)}
	_, err := e.Ops.CreateToken(admin, request)
	refusal(t, err, fault.Conflict, "1000 tokens")
	_, err = e.Ops.CreateToken(auth.Recoverer, request)
	r.must(err)
}
