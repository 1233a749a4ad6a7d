package control

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

func TestJobsAreListedWorstFirstWithTheirHealthyReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		apiJob, queuedJob := change.Job{Framework: "f1", Name: "api"}, change.Job{Framework: "f1", Name: "queued"}
		r := pictured(t, func(_ *cluster.Snapshot, h1, _ *cluster.Agent, _ *cluster.Framework) {
			add := func(id string, job change.Job, health cluster.Health) {
				h1.Tasks = append(h1.Tasks, &cluster.Task{ID: id, Job: job, AgentID: h1.ID, State: cluster.Running, Health: health, Started: time.Now()})
			}
			add("api.1", apiJob, cluster.Healthy)
			add("api.2", apiJob, cluster.Healthy)
			add("web.1", webJob, cluster.Healthy)
			add("web.2", webJob, cluster.Unhealthy)
		})
		answers := keeper{replicas: 2, waiting: []framework.Demand{{Job: queuedJob, Count: 2}}}
		r.plane.state.ObserveFrameworks(framework.NewReports([]framework.Report{{Framework: "f1", Answers: answers}}))

		jobs := r.plane.Query.Jobs("", api.Span{Limit: 10}).Items
		if len(jobs) < 3 {
			t.Fatalf("got %+v", jobs)
		}
		if j := jobs[0]; j.Name != "web" || j.Healthy != 1 || j.Tasks != 2 || *j.Replicas != 2 || j.Problem.Kind != "job_degraded" {
			t.Errorf("first: %+v", j)
		}
		if j := jobs[1]; j.Name != "queued" || j.Waiting != 2 || j.Tasks != 0 {
			t.Errorf("second: %+v", j)
		}
		if found := r.plane.Query.Jobs("API", api.Span{Limit: 10}).Items; len(found) != 1 || found[0].Healthy != 2 || found[0].Problem != nil {
			t.Errorf("found %+v", found)
		}
	})
}
