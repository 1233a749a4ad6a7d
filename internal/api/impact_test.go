package api

import (
	"testing"

	"github.com/attrctl/attrctl/change"
)

func TestAnImpactCountsEachTaskAndJobOnce(t *testing.T) {
	web := []change.Job{{Framework: "f", Name: "web"}}
	evicting := func(tasks ...change.Affected) NodeChange {
		return NodeChange{TaskPolicy: change.Evict, LostJobs: web, Plan: &change.Change{Method: change.SoftRestart, Tasks: tasks}}
	}
	got := ImpactOf(Operation{FollowUps: []string{"node9 joins etl"}, Nodes: []NodeChange{
		evicting(change.Affected{Action: change.Evict}, change.Affected{Action: change.Move}, change.Affected{Action: change.Evict, Executor: true}),
		evicting(change.Affected{Action: change.Move}),
		{Plan: &change.Change{Method: change.None}},
		{State: Skipped, TaskPolicy: change.Evict},
	}})
	const want = "changes 3 nodes and ends 3 tasks and stops 1 executor and takes every replica of 1 job" +
		" and may end every task on 1 node that cannot be planned yet and sets off moves among sub-clusters"
	if got.Summary != want || !got.EndsWork() {
		t.Errorf("got %+v", got)
	}
}
