package control

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/resources"
)

// overviewFleet deals nodes out to the free pool and to sub-clusters q1, q2 and
// so on, each of a size. Every node runs three tasks, and the last is offline.
func overviewFleet(t testing.TB, nodes, subclusters, size int) *rig {
	layers := []fleet.Membership{{}}
	var groups []state.SubclusterRecord
	for i := range subclusters {
		name := fmt.Sprint("q", i+1)
		groups = append(groups, state.SubclusterRecord{Name: name, Definition: fleet.Definition{Size: &size}})
		layers = append(layers, fleet.Membership{Subcluster: name, Attributes: attributes.Patch{fleet.DefaultSubclusterKey: {name}}})
	}
	records := make([]state.NodeRecord, nodes)
	for i := range records {
		attrs, _ := attributes.Parse(fmt.Sprint("rack:r", i%2))
		records[i] = state.NodeRecord{Name: fmt.Sprint("node", i), Attributes: attrs, Spec: fleet.Spec{Membership: layers[i%len(layers)]}}
	}
	whole, _ := resources.Parse("cpus:6;cpus(web):2;mem:1024", "*")
	part, _ := resources.Parse("cpus:1;mem:100", "*")
	r := storedFleet(t, groups, records, func(state.NodeRecord) change.AgentView {
		return change.AgentView{State: change.State{Resources: whole}, Load: change.Load{
			Tasks:     []change.Task{{Resources: part}, {Resources: part}, {Resources: part}, {Resources: part, Phase: change.Ended}},
			Executors: []change.Executor{{Resources: part}},
		}}
	})
	r.write(func(tx *state.Tx) { tx.EndPoll(records[nodes-1].Name, true) })
	return r
}

func TestAnOverviewSaysWhenTheMasterCannotBeRead(t *testing.T) {
	r := overviewFleet(t, 2, 0, 0)
	for _, stale := range []string{"", "no master leads"} {
		r.plane.state.ObserveCluster(&cluster.Snapshot{Read: time.Now(), Expires: time.Now().Add(time.Hour), Stale: stale})
		if o, err := r.plane.Query.Overview(api.NodeFilter{}, api.Span{Limit: 1}, api.Span{Limit: 1}); err != nil || o.Doubt != stale {
			t.Errorf("the doubt is %q, %v; want %q", o.Doubt, err, stale)
		}
	}
}

func TestAnOverviewSumsUpTheNodesThatMatch(t *testing.T) {
	e := overviewFleet(t, 6, 2, 2).plane
	for want, f := range map[string]api.NodeFilter{
		"free:2 q2:2 q1:2 | node0 node1 node2 node3": {},
		"free:2 q2:2 q1:2 | node0 node3":             {Subcluster: new("")},
		"free:1 q2:1 q1:1 | node4":                   {Selector: "rack=r0", Subcluster: new("q1")},
		"q2:1 | node5":                               {State: api.NodeOffline},
		"q1:2 | node1 node4":                         {Find: "Q1"},
		"|":                                          {Selector: "none"},
	} {
		o, err := e.Query.Overview(f, api.Span{Limit: 4}, api.Span{Limit: 4})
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
	o, _ := e.Query.Overview(api.NodeFilter{Subcluster: new("q2")}, api.Span{Limit: 1}, api.Span{Limit: 1})
	want := api.Tally{Nodes: 2, States: map[api.NodeState]int{api.NodeReady: 1, api.NodeOffline: 1}, Use: api.Use{Tasks: 6, CPUs: 16, Mem: 2048, UsedCPUs: 8, UsedMem: 800}}
	if diff := cmp.Diff(want, o.Chosen.Tally); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkOverview(b *testing.B) {
	e := overviewFleet(b, 10_000, 300, 33).plane
	for b.Loop() {
		if o, err := e.Query.Overview(api.NodeFilter{}, api.Span{Limit: 12}, api.Span{Limit: 50}); err != nil || o.Nodes != 10_000 {
			b.Fatal(o.Nodes, err)
		}
	}
}

// The selector matches a hundredth of the nodes, so that the search is most of the work.
func BenchmarkSelector(b *testing.B) {
	nodes := make([]state.NodeRecord, 10_000)
	for i := range nodes {
		attrs, _ := attributes.Parse(fmt.Sprintf("os:linux;zone:z%d;tier:gold;rack:r%d", i%3, i%100))
		facts := map[string]string{"arch": "amd64", "kernel": "v6", "distro": "debian", "gpu": "none"}
		nodes[i] = state.NodeRecord{Name: fmt.Sprint("node", i), Attributes: attrs, Facts: facts}
	}
	r := storedFleet(b, nil, nodes, nil)
	for b.Loop() {
		if found, err := r.plane.Query.Nodes("os=linux,rack=r7"); err != nil || len(found) != 100 {
			b.Fatal(len(found), err)
		}
	}
}
