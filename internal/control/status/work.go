package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/floor"
)

// launchTime is how long a task may take to start and pass its first health check.
const launchTime = time.Minute

var (
	jobDown               = kind{"job_down", api.Critical}
	jobDegraded           = kind{"job_degraded", api.Warning}
	moveUnfinished        = kind{"move_unfinished", api.Warning}
	frameworkDisconnected = kind{"framework_disconnected", api.Warning}
	frameworkSilent       = kind{"framework_silent", api.Warning}
)

func (r *report) checkJobs() {
	jobs, named := r.view.Cluster().Jobs(), map[change.Job]bool{}
	for _, t := range r.view.Floors(r.now).Troubles() {
		if t.Condition != floor.AwaitingReplacement {
			named[t.Job] = true
			r.addJob(t.Job, slices.ContainsFunc(jobs[t.Job], (*cluster.Task).Serving), t.Why)
		}
	}
	for job, tasks := range jobs {
		serving, failing := 0, 0
		for _, t := range tasks {
			if t.Serving() {
				serving++
			} else if t.Health == cluster.Unhealthy || t.Health == cluster.Pending && !t.Started.IsZero() && r.now.Sub(t.Started) > launchTime {
				failing++
			}
		}
		if failing > 0 && !named[job] {
			r.addJob(job, serving > 0, fmt.Sprintf("%d of its %d task(s) are healthy, and %d fail their health check", serving, len(tasks), failing))
		}
	}
}

func (r *report) addJob(job change.Job, serving bool, cause string) {
	k, framework := jobDegraded, r.view.Cluster().FrameworkName(job.Framework)
	if !serving {
		k = jobDown
	}
	next := "attrctl tasks --job " + api.ShellWord(job.Name)
	if len(r.view.Cluster().Jobs()[job]) == 0 {
		next = "attrctl why --framework " + api.ShellWord(job.Framework)
	}
	subject := fmt.Sprintf("job %q of %q", job.Name, framework)
	r.add(k, subject, strings.TrimPrefix(cause, subject+" "), next)
}

func (r *report) checkFrameworks() {
	for _, s := range r.view.OverdueSurges(r.now) {
		r.add(moveUnfinished, fmt.Sprintf("job %q", s.Job.Name), s.String(), "attrctl tasks --job "+api.ShellWord(s.Job.Name))
	}
	c := r.view.Cluster()
	tasks := map[string]int{}
	for job, own := range c.Jobs() {
		tasks[job.Framework] += len(own)
	}
	for id, f := range c.Frameworks {
		if !f.Connected && tasks[id] > 0 {
			cause := fmt.Sprintf("its scheduler is not connected, so none of its %d task(s) would be replaced, and a drain of them would not end", tasks[id])
			r.add(frameworkDisconnected, fmt.Sprintf("framework %q", c.FrameworkName(id)), cause, "attrctl tasks --framework "+api.ShellWord(id))
		}
	}
	for _, report := range r.view.Frameworks().All {
		if report.Problem != "" {
			cause := report.Problem + "; its tasks cannot be moved, and its waiting work is not seen"
			r.add(frameworkSilent, report.Kind+" at "+report.Address, cause, "check that attrctl's host can reach that address")
		}
	}
}
