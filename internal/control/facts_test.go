package control

import (
	"context"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/state"
)

func (r *rig) tell(node, problem string, facts map[string]string) {
	r.t.Helper()
	r.must(r.plane.Nodes.Report(context.Background(), node, api.Report{Facts: &api.Facts{Values: facts, Problem: problem}}))
}

func (r *rig) selects(selector, want string) {
	r.t.Helper()
	nodes, err := r.plane.Query.Nodes(selector)
	r.must(err)
	got := ""
	for _, n := range nodes {
		got += n.Name[len("node"):]
	}
	if got != want {
		r.t.Fatalf("%s selects nodes %q, want %q", selector, got, want)
	}
}

func TestSelectorsSeeFactsUnlessAnAttributeHidesThem(t *testing.T) {
	rigged(t, 3, "3", func(_ *testing.T, r *rig) {
		r.tell("node1", "", map[string]string{"os": "linux", "rack": "z"})
		r.tell("node2", "", map[string]string{"os": "windows"})
		r.restartServer()
		r.selects("os=windows", "2")
		r.selects("!os", "3")
		r.selects("rack=z", "")
		r.selects("fact.rack=z,rack=a", "1")
		r.tell("node3", "", map[string]string{fleet.DefaultSubclusterKey: "web", "gpu": "a100"})
		r.selects("subcluster=web", "")
		r.selects("gpu", "3")
	})
}

func TestFaultyFileOfFactsRemovesNone(t *testing.T) {
	rigged(t, 1, "1", func(_ *testing.T, r *rig) {
		r.tell("node1", "", map[string]string{"os": "linux", "gpu": "a100"})
		r.tell("node1", "site: line 1 is not key=value", map[string]string{"os": "linux"})
		r.selects("gpu", "1")
		r.tell("node1", "", map[string]string{"os": "a;b"})
		r.selects("gpu,os=linux", "1")
		r.tell("node1", "", map[string]string{"os": "linux"})
		r.selects("gpu", "")
	})
}

func TestPublishedFactsLieBetweenTheFilesAndTheNodesOwn(t *testing.T) {
	rigged(t, 3, "3", func(t *testing.T, r *rig) {
		r.tell("node1", "", map[string]string{"rack": "x"})
		r.tell("node2", "", map[string]string{"rack": "y"})
		r.ends(r.submit(retag("own", api.Options{}, "node2")), api.Succeeded)
		publish := api.Request{Selector: "rack", Patch: api.Patch{Publish: []string{"rack"}}}
		r.ends(r.submit(publish), api.Succeeded)
		r.shows("x own a")

		r.tell("node1", "", map[string]string{"rack": "w"})
		r.pass(state.StartupWait)
		r.shows("x own a")
		r.ends(r.submit(publish), api.Succeeded)
		r.shows("w own a")

		r.ends(r.submit(api.Request{Selector: "rack", Patch: api.Patch{Unpublish: []string{"rack"}}}), api.Succeeded)
		r.shows("a own a")

		for name, want := range map[string]string{"rakc": "has a fact", fleet.DefaultSubclusterKey: "only membership sets it"} {
			publish.Publish = []string{name}
			_, err := r.plane.Ops.Submit(context.Background(), ops.Submission{By: admin}, publish)
			refusal(t, err, fault.Invalid, want)
		}
	})
}

func TestWithdrawingAFactThatIsNotPublishedDrawsAWarning(t *testing.T) {
	rigged(t, 2, "2", func(t *testing.T, r *rig) {
		r.tell("node1", "", map[string]string{"os": "linux"})
		r.ends(r.submit(api.Request{Selector: "rack", Patch: api.Patch{Publish: []string{"os"}}}), api.Succeeded)
		op := r.ends(r.submit(api.Request{Selector: "rack", Patch: api.Patch{Unpublish: []string{"os", "so"}}}), api.Succeeded)
		if len(op.Warnings) != 1 || !strings.Contains(op.Warnings[0], `published fact "so"`) {
			t.Errorf("the warnings are %q", op.Warnings)
		}
	})
}

func TestAStoredFactGoesWhenItsNameBecomesTheSubclusterKey(t *testing.T) {
	r := &rig{t: t, store: &memoryStore{}}
	for _, key := range []string{fleet.DefaultSubclusterKey, "pool"} {
		r.plane = planeOn(t, Config{Store: r.store, SubclusterKey: key})
		r.must(r.join("node1"))
		r.tell("node1", "", map[string]string{"os": "linux", "pool": "web"})
	}
	r.selects("os", "1")
	r.selects("pool=web", "")
}

func TestSubclusterDrawsItsMembersByFacts(t *testing.T) {
	rigged(t, 3, "3", func(_ *testing.T, r *rig) {
		r.tell("node2", "", map[string]string{"os": "windows"})
		r.tell("node3", "", map[string]string{"os": "linux"})
		r.ends(r.apply("win: {from: os=windows, size: 2}"), api.Succeeded)
		r.selects("subcluster=win", "2")
		r.tell("node1", "", map[string]string{"os": "windows"})
		r.pass(state.StartupWait)
		r.selects("subcluster=win", "12")
	})
}
