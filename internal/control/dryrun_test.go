package control

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/resources"
)

// silentFleet returns nodes that have reported some tasks each and answer nothing
// further, and what the master shows of them.
func silentFleet(t tb, count, tasks int) (*rig, *cluster.Snapshot) {
	attrs, _ := attributes.Parse("rack:a;os:linux")
	total, _ := resources.Parse("cpus:32;mem:65536;disk:100000;ports:[31000-32000]", "*")
	shown := &cluster.Snapshot{Read: time.Now(), Expires: time.Now().Add(time.Hour), Agents: map[string]*cluster.Agent{}}
	nodes := make([]state.NodeRecord, count)
	for i := range nodes {
		nodes[i] = state.NodeRecord{Name: fmt.Sprint("node", i), Attributes: attrs}
	}
	r := storedFleet(t, nil, nodes, func(n state.NodeRecord) change.AgentView {
		view := change.AgentView{State: change.State{Resources: total, Total: total}}
		listed := &cluster.Agent{ID: n.Name, Active: true}
		for i := range tasks {
			held, _ := resources.Parse(fmt.Sprintf("cpus:1;mem:512;ports:[%d-%[1]d]", 31000+i), "*")
			task := change.Task{
				ID: fmt.Sprint("web.", n.Name, ".", i), Name: "web", Phase: change.Running, Resources: held,
				Framework: change.Framework{ID: "f1", Name: "marathon", Checkpoint: true},
			}
			view.Tasks = append(view.Tasks, task)
			listed.Tasks = append(listed.Tasks, &cluster.Task{ID: task.ID, Job: task.Job(), AgentID: n.Name, State: cluster.Running})
		}
		shown.Agents[n.Name] = listed
		return view
	})
	return r, shown
}

// plans returns a dry run that gives no node the time to answer.
func (r *rig) plans(request api.Request) api.Operation {
	r.t.Helper()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	op, err := r.plane.Ops.Submit(now, ops.Submission{By: admin, DryRun: true}, request)
	r.must(err)
	return op
}

func TestTheServerPlansAndRefusesWithoutAWordFromTheNodes(t *testing.T) {
	r, shown := silentFleet(t, 10, 1)
	report := func(name string, edit func(*change.Status)) {
		status := change.Status{Agent: r.node(name).WholeAgent()}
		edit(&status)
		r.write(func(tx *state.Tx) { tx.ReportStatus(name, &status) })
	}
	report("node1", func(s *change.Status) { s.Agent, s.Problem = nil, "the Mesos agent is not running" })
	report("node2", func(s *change.Status) { s.Problem = "the checkpoint is unreadable" })
	report("node3", func(s *change.Status) { s.Drift = []string{"pending edit: isolation"} })
	report("node4", func(s *change.Status) { s.Agent.StopHazard = "the agent is in a container" })
	delete(shown.Agents, "node5")
	delete(shown.Agents, "node8")
	shown.Down = []cluster.Machine{{Hostname: "node8"}}
	shown.Agents["node6"].Maintenance = true
	shown.Agents["node7"].Tasks = []*cluster.Task{{ID: "new.1", AgentID: "node7", State: cluster.Staging}}
	r.plane.state.ObserveCluster(shown)

	role := api.Request{Selector: "rack", Patch: api.Patch{Role: "web", Options: keeping}}
	disk := api.Request{Selector: "rack", Patch: api.Patch{Disks: []change.DiskChange{{Action: change.AddDisk, Root: "/mnt/a", Role: "db"}}}}
	for _, c := range []struct {
		request api.Request
		node    int
		want    string
	}{
		{retag("b", keeping), 0, `succeeded soft_restart keep task "web.node0.0"`},
		{retag("a", keeping), 0, "succeeded none"},
		{retag("b", keeping), 1, "failed the Mesos agent is not running"},
		{retag("b", keeping), 2, "failed the checkpoint is unreadable"},
		{retag("b", keeping), 3, "failed the agent's files differ from what it runs with: pending edit: isolation"},
		{role, 3, "succeeded reserve"},
		{retag("b", keeping), 4, `wait task "web.node4.0" of "marathon" could be lost in a restart, because the agent is in a container`},
		{retag("b", keeping), 5, "failed agent node5 is not connected"},
		{retag("b", keeping), 6, "succeeded"},
		{retag("b", evicting), 6, "failed its machine has a maintenance window"},
		{retag("b", evicting), 7, `evict task "new.1"`},
		{retag("b", keeping), 8, "failed its machine is marked DOWN"},
		{disk, 0, "skipped the node did not answer"},
	} {
		n := r.plans(c.request).Nodes[c.node]
		got := string(n.State) + " " + n.Error
		if n.Plan != nil {
			got += string(n.Plan.Method)
			for _, task := range n.Plan.Tasks {
				got += fmt.Sprint(" ", task.Action, " ", task)
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: got %s, want %s", n.Node, got, c.want)
		}
	}
}

func TestADryRunSaysWhenTheMasterIsNotKnown(t *testing.T) {
	r, _ := silentFleet(t, 10, 1)
	if op := r.plans(retag("b", keeping)); op.State != api.Succeeded || !strings.Contains(fmt.Sprint(op.Warnings), "has not been read yet") {
		t.Errorf("%s, with the warnings %q", op.State, op.Warnings)
	}
}

// 10,000 nodes with 100,000 tasks.
func BenchmarkDryRun(b *testing.B) {
	r, shown := silentFleet(b, 10_000, 10)
	r.plane.state.ObserveCluster(shown)
	for name, request := range map[string]api.Request{
		"retag": retag("b", keeping), "evict": retag("b", evicting), "role": {Selector: "rack", Patch: api.Patch{Role: "web"}},
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if op := r.plans(request); op.Counts[api.Succeeded] != 10_000 || len(op.Nodes[0].Plan.Tasks) != 10 {
					b.Fatalf("%v: %s", op.Counts, op.Message)
				}
			}
		})
	}
}
