package control

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/nodes"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/mesos"
)

// A network is a control plane in which nothing runs by itself, with hosts at addresses.
type network struct {
	*rig
	master *registry
}

func newNetwork(t *testing.T, agents ...string) network {
	n := network{&rig{t: t, store: &memoryStore{}}, &registry{}}
	n.plane = planeOn(t, Config{Store: n.store, Master: n.master})
	n.register(agents...)
	return n
}

// register has the master list just these agents, each as "ID HOSTNAME IP:PORT".
func (n network) register(agents ...string) {
	s := &cluster.Snapshot{Read: time.Now(), Expires: time.Now().Add(time.Hour), Agents: map[string]*cluster.Agent{}}
	n.master.agents = map[string]mesos.Listing{}
	for _, agent := range agents {
		f := strings.Fields(agent)
		ip, port, err := net.SplitHostPort(f[2])
		n.must(err)
		s.Agents[f[0]] = &cluster.Agent{ID: f[0], Hostname: f[1], IP: ip, Port: port, Active: true}
		n.master.agents[f[0]] = mesos.Listing{ID: f[0], Hostname: f[1], PID: "slave(1)@" + f[2], Active: true}
	}
	n.plane.state.ObserveCluster(s)
}

func from(address string) context.Context {
	return nodes.WithAddress(context.Background(), netip.MustParseAddr(address))
}

func (n network) joinFrom(address, name, secret string) error {
	return n.plane.Nodes.Join(from(address), api.Join{Name: name, SecretHash: api.HashToken(secret)})
}

func (n network) claimFrom(address, name, agentID string) error {
	agent := &change.AgentView{State: change.State{AgentID: agentID}, Hostname: n.master.agents[agentID].Hostname}
	return n.plane.Nodes.Report(from(address), name, api.Report{Status: &change.Status{Agent: agent}})
}

func (n network) approve(code string) error {
	_, err := n.plane.Nodes.Approve(admin, "h1", api.Approve{Code: code})
	return err
}

func (n network) waiting() []api.WaitingHost {
	list, err := n.plane.Query.AllNodes("")
	n.must(err)
	return list.Waiting
}

func TestAStrangerGetsNoCredentialAndHoldsNoName(t *testing.T) {
	n := newNetwork(t, "S1 h1 192.0.2.1:5051", "S2 h2 192.0.2.2:5051")
	n.store.setFault(func() (bool, error) { return false, errDisk })
	refusal(t, n.joinFrom("192.0.2.9", "h1", "stranger"), fault.Conflict, "attrctl node approve h1 --code")
	refusal(t, n.joinFrom("192.0.2.9", "other", "stranger"), fault.Conflict, "connects from 192.0.2.9")
	refusal(t, n.joinFrom("192.0.2.2", "h1", "neighbour"), fault.Conflict, "does not have the agent of h1")
	if n.knows("stranger") || n.knows("neighbour") || len(n.waiting()) != 2 {
		t.Fatalf("these wait: %+v", n.waiting())
	}
	if p := n.plane.Query.Status().Problems; len(p) != 2 || p[0].Kind != "node_waiting" || p[0].Next != n.waiting()[0].Next {
		t.Errorf("the problems are %+v", p)
	}
	n.store.setFault(nil)
	n.must(n.joinFrom("::ffff:192.0.2.1", "h1", "owner"))
	n.must(n.claimFrom("192.0.2.1", "h1", "S1"))
	refusal(t, n.approve(""), fault.Conflict, "enrolled already")
	if n.lists("h1:offline h2:unmanaged"); n.master.reads != 0 {
		t.Error("enrolment has asked the master")
	}
}

func TestAHostGetsOneNameForEachOfItsAgentsAndNoOtherAgent(t *testing.T) {
	n := newNetwork(t, "S1 h1 192.0.2.1:5051", "S2 h2 192.0.2.2:5051")
	n.must(n.joinFrom("192.0.2.1", "first", "first"))
	refusal(t, n.joinFrom("192.0.2.1", "second", "second"), fault.Conflict, "waits for approval")
	refusal(t, n.claimFrom("192.0.2.1", "first", "S2"), fault.Conflict, "does not have agent S2")
	refusal(t, n.claimFrom("192.0.2.1", "first", "S9"), fault.Conflict, "does not list")
	n.must(n.claimFrom("192.0.2.1", "first", "S1"))
	refusal(t, n.joinFrom("192.0.2.1", "second", "second"), fault.Conflict, "waits for approval")
	n.lists("first:offline h2:unmanaged")
}

func TestAHostWaitsUntilItsAgentRegisters(t *testing.T) {
	n := newNetwork(t)
	refusal(t, n.joinFrom("192.0.2.1", "h1", "h1"), fault.Conflict, "has yet to register")
	n.register("S1 h1 192.0.2.1:5051")
	if n.must(n.joinFrom("192.0.2.1", "h1", "h1")); len(n.waiting()) > 0 {
		t.Errorf("these still wait: %+v", n.waiting())
	}
}

func TestApprovalIsForOneHost(t *testing.T) {
	n := newNetwork(t, "S1 h1 192.0.2.1:5051")
	refusal(t, n.approve(""), fault.NotFound, "no host waits")
	const nat = "192.0.2.200"
	code := api.HashToken("owner")[:10]
	refusal(t, n.joinFrom(nat, "h1", "owner"), fault.Conflict, "--code "+code)
	refusal(t, n.joinFrom(nat, "h1", "stranger"), fault.Conflict, "waits for approval")
	refusal(t, n.approve(""), fault.Conflict, "2 hosts wait")
	refusal(t, n.approve("0"), fault.NotFound, "no host with the code")
	if n.must(n.approve(code)); !n.knows("owner") || n.knows("stranger") {
		t.Fatal("only the owner should have a credential")
	}
	n.must(n.claimFrom(nat, "h1", "S1"))

	// A new ID at the same address needs no second approval. One at another address does.
	n.register("S2 h1 192.0.2.1:5051")
	n.must(n.claimFrom(nat, "h1", "S2"))
	n.register("S3 h1 192.0.2.3:5051", "S4 h1 192.0.2.4:5051")
	refusal(t, n.claimFrom(nat, "h1", "S3"), fault.Conflict, "attrctl node approve h1 --code "+code)
	n.must(n.approve(code))
	refusal(t, n.claimFrom(nat, "h1", "S4"), fault.Conflict, "waits for approval")
	n.must(n.claimFrom(nat, "h1", "S3"))
	n.register("S4 h1 192.0.2.4:5051")
	n.must(n.claimFrom("192.0.2.4", "h1", "S4"))
}

func TestAReadmittedNameGoesOnlyToItsHost(t *testing.T) {
	n := newNetwork(t, "S1 h1 192.0.2.1:5051")
	n.must(n.joinFrom("192.0.2.1", "h1", "old"))
	_, err := n.plane.Nodes.Readmit(admin, "h1", api.Readmit{})
	n.must(err)
	n.register("S2 h2 192.0.2.2:5051", "S3 h1 192.0.2.3:5051")
	refusal(t, n.joinFrom("192.0.2.9", "h1", "stranger"), fault.Conflict, "waits for approval")
	refusal(t, n.joinFrom("192.0.2.2", "h1", "neighbour"), fault.Conflict, "waits for approval")
	if !n.knows("old") {
		t.Fatal("a host that waits has ended the node's credential")
	}
	n.must(n.joinFrom("192.0.2.3", "h1", "new"))
	refusal(t, n.claimFrom("192.0.2.3", "h1", "S2"), fault.Conflict, "waits for approval")
	n.must(n.claimFrom("192.0.2.3", "h1", "S3"))
}

func TestWaitingHostsAreBoundedAndCannotCrowdOthersOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		for i := range state.MaxWaiting + 10 {
			refusal(t, n.joinFrom("192.0.2.9", fmt.Sprint("x", i), fmt.Sprint(i)), fault.Conflict, "waits")
		}
		refusal(t, n.joinFrom("192.0.2.1", "h1", "h1"), fault.Conflict, "waits")
		if got := len(n.waiting()); got != state.MaxWaiting {
			t.Errorf("%d hosts wait", got)
		}
		n.must(n.approve(""))
		if time.Sleep(2 * time.Minute); len(n.waiting()) > 0 {
			t.Error("hosts that have stopped asking are still listed")
		}
	})
}

func TestACordonDoesNotPassToAnotherAgent(t *testing.T) {
	n := newNetwork(t, "S1 h1 192.0.2.1:5051")
	n.write(func(tx *state.Tx) { tx.Cordon(&state.Operation{}, "h1") })
	for _, agents := range [][]string{
		{"S2 h1 192.0.2.1:5052"},
		{"S2 h2 192.0.2.1:5051"},
		{"S2 h1 192.0.2.2:5051", "S3 h1 192.0.2.3:5051"},
		{"S1 h1 192.0.2.1:5051", "S2 h1 192.0.2.2:5051"},
	} {
		n.register(agents...)
		if got, _ := n.plane.Query.Node("h1"); got.AgentID != "S1" || got.Cordon == nil {
			t.Errorf("with %q, h1 is %+v", agents, got)
		}
	}
	n.register("S5 H1 192.0.2.5:5051", "S6 ../x 192.0.2.6:5051")
	n.lists("S6:unmanaged h1:unmanaged,cordoned")
}

// Pictures are taken under the lock, up to ten times a second. A whole read comes every few seconds.
func BenchmarkPictureOfAnUnmanagedFleet(b *testing.B) {
	e := planeOn(b, Config{Store: &memoryStore{}})
	agents, read := map[string]*cluster.Agent{}, time.Now()
	for i := range 10_000 {
		id := fmt.Sprint("S", i)
		agents[id] = &cluster.Agent{ID: id, Hostname: fmt.Sprint("host", i), IP: "192.0.2.1", Port: "5051", Active: true}
	}
	e.state.ObserveCluster(&cluster.Snapshot{Read: read, Agents: agents})
	for name, step := range map[string]time.Duration{"event": 0, "whole read": time.Second} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				read = read.Add(step)
				e.state.ObserveCluster(&cluster.Snapshot{Read: read, Agents: agents})
			}
		})
	}
}

func TestANodeThatReportsBeforeTheMasterIsReadStillLearnsItsAddress(t *testing.T) {
	n := newNetwork(t)
	n.must(claim(n.plane, "h1", "S1", "h1"))
	n.register("S1 h1 192.0.2.1:5051")
	n.must(n.claimFrom("192.0.2.200", "h1", "S1"))
	n.plane = planeOn(t, Config{Store: n.store, Master: n.master})
	n.register("S2 h1 192.0.2.1:5051")
	n.must(n.claimFrom("192.0.2.200", "h1", "S2"))
}
