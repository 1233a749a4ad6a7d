package rollout

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/restart"
)

// join enrols as node1.
func (r *rig) join(secret string) error {
	return r.engine.Join(api.Join{Name: "node1", SecretHash: api.HashToken(secret)})
}

func (r *rig) knows(secret string) bool {
	_, _, ok := r.engine.Identify(secret)
	return ok
}

func TestReadmittedNodeIsRestoredAndKeepsItsPlace(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.submit(retag("b", api.Options{})), api.Succeeded)
		r.apply("web: {size: 1, from: rack=b}")
		r.settles("web -")
		_, err := r.engine.Readmit(admin, "node1", api.Readmit{})
		refusal(t, err, http.StatusConflict, "is connected")

		h := r.hosts[0]
		h.stop()
		r.locked(func() { h.attributes, err = attributes.Parse("rack:c") })
		r.must(err)
		r.pass(pollGap + tick)
		refusal(t, r.join("new"), http.StatusConflict, "attrctl node readmit node1")
		_, err = r.engine.Readmit(admin, "node1", api.Readmit{For: "1m"})
		r.must(err)
		r.restartServer()
		r.must(r.join("new"))
		refusal(t, r.join("second"), http.StatusConflict, "enrolled already")
		if r.knows("node1") || !r.knows("new") {
			t.Fatal("the new credential should have replaced the old one")
		}
		r.pass(startupWait)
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
		_, err := r.engine.Readmit(admin, "node1", api.Readmit{})
		r.must(err)
		r.must(r.join("new"))
		r.restartServer()
		h.lag = time.Minute
		h.start()
		r.until("the restoration starts", func() bool { n, _ := r.engine.Node("node1"); return n.Grant != nil })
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
		_, err := r.engine.Readmit(admin, "node1", api.Readmit{})
		r.must(err)
		r.must(r.join("new"))
		_, err = r.engine.Readmit(admin, "node1", api.Readmit{}) // the host has yet to start its agent
		r.must(err)
		r.restartServer()
		restored()

		reimage()
		r.must(r.join("newer")) // the second leave still stands
		restored()
	})
}

func TestReadmittedNodeOwesNothingOfItsOldAgent(t *testing.T) {
	r := &rig{t: t, engine: engineOn(t, Config{Store: &memoryStore{}})}
	r.must(claim(r.engine, "node1", "old", "h1"))
	n := r.engine.nodes["node1"]
	n.unmet = true
	_, err := r.engine.Readmit(admin, "node1", api.Readmit{})
	r.must(err)
	r.must(r.join("new"))
	_, err = r.engine.Poll("node1", "")
	r.must(err)
	r.must(r.engine.topUp(t.Context(), n)) // there is no master to ask
	if n.agent != nil || n.unmet {
		t.Errorf("it still has the agent %v", n.agent)
	}
}

func TestCordonReachesANewAgentBeforeItsReportIsAnswered(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		r.ends(r.submit(api.Request{Nodes: []string{"node1"}, Patch: api.Patch{Action: api.ActionCordon}}), api.Succeeded)
		h := r.hosts[0]
		h.stop()
		r.stopServer() // so that upkeep cannot be what does it
		h.name, h.deactivated = "reimaged", false
		r.must(claim(r.engine, "node1", h.agentID(), ""))
		r.shows("a!")
	})
}

func TestAnAgentWithNoCheckpointOnTheHostIsNotClaimed(t *testing.T) {
	r := &rig{t: t, engine: engineOn(t, Config{Store: &memoryStore{}})}
	r.must(r.join("node1"))
	unproven := func(id string) api.Node {
		agent := &restart.AgentView{State: restart.State{AgentID: id}, Hostname: id}
		r.must(r.engine.Report("node1", api.Report{Status: &restart.Status{Agent: agent, Unproven: true, Problem: "check agent.url"}}))
		n, _ := r.engine.Node("node1")
		return n
	}
	if n := unproven("far"); n.AgentID != "" {
		t.Errorf("it has claimed %s", n.AgentID)
	}
	r.must(claim(r.engine, "node2", "far", "far"))
	r.must(claim(r.engine, "node1", "own", "own"))
	if n := unproven("own"); n.AgentID != "own" || r.engine.nodes["node1"].status.Agent == nil {
		t.Error("a node that loses its checkpoint should keep its agent")
	}
}

func TestReadmissionLapsesAndRevocationHolds(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.hosts[0].stop()
		r.pass(pollGap + tick)
		_, err := r.engine.Readmit(admin, "node1", api.Readmit{For: "1m"})
		r.must(err)
		r.pass(time.Minute)
		refusal(t, r.join("late"), http.StatusConflict, "enrolled already")

		_, valid, ok := r.engine.Identify("node1")
		_, err = r.engine.Readmit(admin, "node1", api.Readmit{Revoke: true})
		if r.must(err); !ok || valid.Err() == nil || r.knows("node1") {
			t.Fatal("the credential should hold until it is revoked, and no longer")
		}
		refusal(t, r.join("node1"), http.StatusConflict, "was revoked")
		r.must(r.join("new"))
	})
}

// A registry is a master that only lists agents.
type registry struct {
	restart.Master
	agents map[string]mesos.Listing
	err    error
	reads  int
}

func (m *registry) Locate(_ context.Context, id string) (mesos.Listing, error) {
	m.reads++
	return m.agents[id], m.err
}

func engineOn(t *testing.T, c Config) *Engine {
	c.Log = slog.New(slog.DiscardHandler)
	e, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func claim(e *Engine, name, agentID, hostname string) error {
	if err := e.Join(api.Join{Name: name, SecretHash: api.HashToken(name)}); err != nil {
		return err
	}
	return e.Report(name, api.Report{Status: &restart.Status{Agent: &restart.AgentView{State: restart.State{AgentID: agentID}, Hostname: hostname}}})
}

func TestANodeCannotSwitchToAnotherLiveAgent(t *testing.T) {
	master := &registry{agents: map[string]mesos.Listing{
		"own":       {ID: "own", Hostname: "h1", PID: "a:1", Active: true},
		"neighbour": {ID: "neighbour", Hostname: "h1", PID: "a:2", Active: true},
		"far":       {ID: "far", Hostname: "h2", PID: "b:1", Active: true},
	}}
	r := &rig{t: t, engine: engineOn(t, Config{Store: &memoryStore{}, Master: master})}
	if r.must(claim(r.engine, "node1", "own", "h1")); master.reads != 0 {
		t.Error("enrolment has asked the master")
	}
	refusal(t, claim(r.engine, "node1", "far", "h1"), http.StatusConflict, "is on h2")
	refusal(t, claim(r.engine, "node1", "neighbour", "h1"), http.StatusConflict, "still active")
	refusal(t, claim(r.engine, "node1", "unknown", "h1"), http.StatusConflict, "does not list")

	r.engine.nodes["node1"].Grant = &grant{ID: "g", AgentID: "own", Target: restart.Target{NewID: true}}
	_, err := r.engine.Call(t.Context(), "node1", api.Deactivate, api.Call{GrantID: "g", AgentID: "far"})
	refusal(t, err, http.StatusConflict, "is on h2")

	delete(master.agents, "own")
	master.err = errDisk
	refusal(t, claim(r.engine, "node1", "neighbour", "h1"), http.StatusBadGateway, "cannot be checked")
	master.err = nil
	refusal(t, claim(r.engine, "node1", "far", "h2"), http.StatusConflict, "is on h2")
	r.must(claim(r.engine, "node1", "neighbour", "h1"))
	if n, _ := r.engine.Node("node1"); n.AgentID != "neighbour" {
		t.Errorf("its agent is %q", n.AgentID)
	}
}

func TestExpiryNeedsNodeagentAndAgentGoneWhileAttrctlLooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		master := &registry{agents: map[string]mesos.Listing{"listed": {ID: "listed"}}}
		store, commits := &memoryStore{}, 0
		config := Config{Store: store, Master: master, NodeExpiry: 24 * time.Hour}
		e := engineOn(t, config)
		for _, name := range []string{"gone", "listed", "returns"} {
			if err := claim(e, name, name, name); err != nil {
				t.Fatal(err)
			}
		}
		store.setFault(func() (bool, error) { commits++; return true, nil })
		serve := func(d time.Duration, want string) {
			t.Helper()
			ctx, cancel := context.WithTimeout(t.Context(), d)
			defer cancel()
			e = engineOn(t, config)
			e.expire(ctx)
			nodes, _ := e.Nodes("")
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
	e := engineOn(t, Config{Store: &memoryStore{}})
	r := &rig{t: t, engine: e}
	for i := range maxNodes {
		e.nodes[fmt.Sprint("n", i)] = nil
	}
	refusal(t, r.join("secret"), http.StatusConflict, "20000 nodes are enrolled")
	for i := range maxTokens {
		name := fmt.Sprint("t", i)
		e.setToken(tokenRecord{Identity: Identity{Kind: Viewer, Name: name}, Hash: name})
	}
	request := api.TokenRequest{Name: "alice", Kind: string(Admin)}
	_, err := e.CreateToken(admin, request)
	refusal(t, err, http.StatusConflict, "1000 tokens")
	_, err = e.CreateToken(Recoverer, request)
	r.must(err)
}
