package api

import (
	"cmp"
	"fmt"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/words"
)

// An Impact sums up a dry run for whoever is to agree to it.
type Impact struct {
	Summary   string `json:"summary" example:"changes 2 nodes and ends 3 tasks" doc:"All of it in words that follow \"This\"."`
	Nodes     int    `json:"nodes" doc:"The nodes that may change, those that gave no plan included."`
	Tasks     int    `json:"tasks" doc:"The tasks that are evicted, or would be if they could not be moved."`
	Executors int    `json:"executors" doc:"The executors that are stopped."`
	LostJobs  int    `json:"lost_jobs" doc:"The jobs that lose every replica."`
	Unplanned int    `json:"unplanned" doc:"The nodes that gave no plan or are behind another operation, and may have every task evicted."`
}

// EndsWork reports whether any task or executor may be ended.
func (i Impact) EndsWork() bool { return i.Tasks+i.Executors+i.LostJobs+i.Unplanned > 0 }

// ImpactOf sums up a dry run.
func ImpactOf(plan Operation) Impact {
	var i Impact
	lost := map[change.Job]bool{}
	for _, n := range plan.Nodes {
		for _, job := range n.LostJobs {
			lost[job] = true
		}
		if n.Plan != nil && (n.Behind == "" || n.Plan.Evicts()) {
			i.addPlan(*n.Plan, n.TaskPolicy)
			continue
		}
		// A node that could not plan just now, or whose plan another operation will outdate, may yet be changed.
		i.Nodes++
		if cmp.Or(n.TaskPolicy, plan.Request.Tasks) == change.Evict {
			i.Unplanned++
		}
	}
	i.LostJobs = len(lost)
	i.Summary = i.describe(plan)
	return i
}

func (i *Impact) addPlan(plan change.Change, policy change.Action) {
	if plan.Method != change.None {
		i.Nodes++
	}
	if !plan.Evicts() {
		if policy == change.Evict {
			i.Tasks += len(plan.With(change.Move)) // these are killed if they cannot be moved
		}
		return
	}
	for _, t := range plan.Tasks {
		if t.Executor {
			i.Executors++
		} else {
			i.Tasks++
		}
	}
}

func (i Impact) describe(plan Operation) string {
	text := "changes " + words.Counted(i.Nodes, "node")
	if hook := plan.Request.Hook; hook != "" {
		text = fmt.Sprintf("runs the hook %q on %s", hook, words.Counted(i.Nodes, "node"))
	}
	if i.Tasks > 0 {
		text += " and ends " + words.Counted(i.Tasks, "task")
	}
	if i.Executors > 0 {
		text += " and stops " + words.Counted(i.Executors, "executor")
	}
	if i.LostJobs > 0 {
		text += " and takes every replica of " + words.Counted(i.LostJobs, "job")
	}
	if i.Unplanned > 0 {
		text += " and may end every task on " + words.Counted(i.Unplanned, "node") + " that cannot be planned yet"
	}
	if len(plan.FollowUps) > 0 {
		text += " and sets off moves among sub-clusters"
	}
	return text
}
