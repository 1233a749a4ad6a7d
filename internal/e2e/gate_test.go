//go:build long

package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/restart/gate"
)

const gateCommand = "e2e-gate"

// The test binary is also the gate's program.
func init() {
	if len(os.Args) == 3 && os.Args[1] == gateCommand {
		gate.Serve(fileGate(os.Args[2]))
		os.Exit(0)
	}
}

// A fileGate does what its file says.
type fileGate string

func (g fileGate) Review(_ context.Context, r gate.Request) gate.Answer {
	order, _ := os.ReadFile(string(g)) // a file caught half written delays
	seen := fmt.Sprint(r.Node, " ", r.Change.Attributes)
	switch string(order) {
	case "allow":
		return gate.Allow()
	case "refuse":
		return gate.Refuse("never " + seen)
	case "crash":
		panic("the gate is broken")
	}
	return gate.Delay("later for " + seen)
}

func TestGateDelaysRefusesAndAllows(t *testing.T) {
	s := newSite(t)
	self, err := os.Executable()
	check(t, err)
	orders := filepath.Join(s.dir, "gate-orders")
	tell := func(order string) { check(t, os.WriteFile(orders, []byte(order), 0o600)) }
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"}, func(c *nodeagent.Config) {
		c.Gates = []nodeagent.GateConfig{{Name: "guard", Command: []string{self, gateCommand, orders}, Timeout: patience}}
	})
	untouched := func() {
		t.Helper()
		h.serves("rack:a")
		h.started(1)
	}

	tell("refuse")
	s.attrctl("set", "node1", "rack=b").fails(`gate "guard" refused: never node1 [rack: a -> b]`)
	untouched()

	tell("crash")
	h.awaitReady()
	s.attrctl("set", "node1", "rack=b", "--deadline", "1ms").fails("the deadline of 1ms passed", `gate "guard" failed: panic: the gate is broken`)
	untouched()

	tell("delay")
	h.awaitReady()
	set := s.attrctl("set", "node1", "rack=b")
	set.says(`gate "guard" says not now: later for node1`)
	untouched()

	tell("allow")
	set.succeeds()
	h.serves("rack:b")
	h.started(2)
}
