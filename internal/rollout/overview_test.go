package rollout

import (
	"fmt"
	"log/slog"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart"
)

// overviewEngine deals nodes out to the free pool and to sub-clusters q1, q2 and
// so on, each of a size. Every node runs three tasks, and the last is offline.
func overviewEngine(t testing.TB, nodes, subclusters int, size api.Count) *Engine {
	e, err := New(Config{Store: &memoryStore{}, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	layers := []fleet.Membership{{}}
	for i := range subclusters {
		c, _, err := newSubcluster(subclusterRecord{Name: fmt.Sprint("q", i+1), Key: e.SubclusterKey, Definition: api.Definition{Sizing: api.Sizing{Size: &size}}})
		if err != nil {
			t.Fatal(err)
		}
		e.subclusters.all[c.Name], layers = c, append(layers, c.layer)
	}
	whole, _ := resources.Parse("cpus:6;cpus(web):2;mem:1024", "*")
	part, _ := resources.Parse("cpus:1;mem:100", "*")
	for i := range nodes {
		attrs, _ := attributes.Parse(fmt.Sprint("rack:r", i%2))
		agent := &restart.AgentView{State: restart.State{Resources: whole}, Load: restart.Load{
			Tasks:     []restart.Task{{Resources: part}, {Resources: part}, {Resources: part}, {Resources: part, Phase: restart.Ended}},
			Executors: []restart.Executor{{Resources: part}},
		}}
		e.setNode(&node{polls: []*Poll{{}}[:min(nodes-1-i, 1)], agent: e.commons.compact(*agent), status: &restart.Status{Agent: agent}},
			nodeRecord{Name: fmt.Sprint("node", i), Attributes: attrs, Spec: fleet.Spec{Membership: layers[i%len(layers)]}})
	}
	return e
}

func TestAnOverviewSumsUpTheNodesThatMatch(t *testing.T) {
	e := overviewEngine(t, 6, 2, 2)
	for want, f := range map[string]api.NodeFilter{
		"free:2 q2:2 q1:2 | node0 node1 node2 node3": {},
		"free:2 q2:2 q1:2 | node0 node3":             {Subcluster: new("")},
		"free:1 q2:1 q1:1 | node4":                   {Selector: "rack=r0", Subcluster: new("q1")},
		"q2:1 | node5":                               {State: api.NodeOffline},
		"q1:2 | node1 node4":                         {Find: "Q1"},
		"|":                                          {Selector: "none"},
	} {
		o, err := e.Overview(f, api.Span{Limit: 4}, api.Span{Limit: 4})
		got := ""
		for _, p := range o.Pools.Items {
			name := "free"
			if p.Subcluster != nil {
				name = p.Subcluster.Name
			}
			got += fmt.Sprintf("%s:%d ", name, p.Nodes)
		}
		got += "|"
		for _, row := range o.Rows.Items {
			got += " " + row.Name
		}
		if err != nil || got != want || o.Enrolled != 6 || o.Shortfall != 1 {
			t.Errorf("got %q, %v, with %d enrolled and %d short; want %q", got, err, o.Enrolled, o.Shortfall, want)
		}
	}
	o, _ := e.Overview(api.NodeFilter{Subcluster: new("q2")}, api.Span{Limit: 1}, api.Span{Limit: 1})
	want := api.Tally{Nodes: 2, States: map[api.NodeState]int{api.NodeReady: 1, api.NodeOffline: 1}, Use: api.Use{Tasks: 6, CPUs: 16, Mem: 2048, UsedCPUs: 8, UsedMem: 800}}
	if diff := cmp.Diff(want, o.Chosen.Tally); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkOverview(b *testing.B) {
	e := overviewEngine(b, 10_000, 300, 33)
	for b.Loop() {
		if o, err := e.Overview(api.NodeFilter{}, api.Span{Limit: 12}, api.Span{Limit: 50}); err != nil || o.Nodes != 10_000 {
			b.Fatal(o.Nodes, err)
		}
	}
}
