package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

// Jobs lists those that have a task, wait for one or need attention, worst first. v must be a snapshot of the state.
func Jobs(v *state.View) []api.Job {
	problems, queues := map[change.Job]*api.StatusItem{}, map[change.Job]framework.Demand{}
	r := &report{view: v, now: time.Now(), onJob: func(key change.Job, item api.StatusItem) { problems[key] = &item }}
	r.checkJobs()
	listed := map[change.Job]bool{}
	for _, d := range v.Waiting() {
		queues[d.Job], listed[d.Job] = d, true
	}
	for key := range problems {
		listed[key] = true
	}
	for key := range v.Cluster().Jobs() {
		listed[key] = true
	}
	jobs := make([]api.Job, 0, len(listed))
	for key := range listed {
		jobs = append(jobs, r.describeJob(r.job(key, queues[key]), problems[key]))
	}
	slices.SortFunc(jobs, func(a, b api.Job) int {
		return cmp.Or(cmp.Compare(urgency(b), urgency(a)),
			cmp.Compare(a.Framework, b.Framework), cmp.Compare(a.Name, b.Name), cmp.Compare(a.FrameworkID, b.FrameworkID))
	})
	return jobs
}

func (r *report) describeJob(j job, problem *api.StatusItem) api.Job {
	out := api.Job{
		Name: j.Name, Framework: r.view.Cluster().FrameworkName(j.Framework), FrameworkID: j.Framework,
		Tasks: len(j.tasks), Healthy: j.serving, Waiting: j.queue.Count, Problem: problem,
	}
	if j.known {
		out.Replicas = &j.replicas
	}
	for _, t := range j.tasks {
		out.CPUs += t.Size.CPUs
		out.Mem += t.Size.Mem
		out.Checked = out.Checked || t.Health != cluster.Unchecked
	}
	return out
}

func urgency(j api.Job) int {
	switch {
	case j.Problem != nil && j.Problem.Severity == api.Critical:
		return 3
	case j.Problem != nil:
		return 2
	case j.Waiting > 0:
		return 1
	}
	return 0
}
