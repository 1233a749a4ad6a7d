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
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/words"
)

const (
	// placeTime is how long a task may wait for a place.
	placeTime = 30 * time.Second
	// launchTime is how long a task may take to pass its first health check, and
	// graceTime how long while others of its job serve. That is Marathon's default.
	launchTime = time.Minute
	graceTime  = 5 * time.Minute
	// A job is in a crash loop after loopCrashes in a row, until there has been none for loopMemory.
	loopCrashes = 3
	loopMemory  = 5 * time.Minute
)

var (
	jobDown     = kind{"job_down", api.Critical}
	jobDegraded = kind{"job_degraded", api.Warning}
	jobCrashing = kind{"job_crashing", api.Warning}
)

// A job is what the master and its framework show of one.
type job struct {
	change.Job
	tasks []*cluster.Task
	// Of its tasks, settled have served for too long to be part of a crash loop.
	serving, settled, failing int
	// replicas is how many its framework means to run, if that is known.
	replicas int
	known    bool
	outcome  cluster.Outcome
	// queue is the zero value if none of its tasks waits for a place.
	queue framework.Demand
}

// checkJobs looks at every job that has a task, has lost one, or is waiting for one.
func (r *report) checkJobs() {
	c, floors := r.view.Cluster(), r.view.Floors(r.now)
	queues := map[change.Job]framework.Demand{}
	for _, d := range r.view.Waiting() {
		queues[d.Job] = d
	}
	named := map[change.Job]bool{}
	for _, t := range floors.Troubles() {
		if t.Condition != floor.AwaitingReplacement {
			named[t.Job] = true
			j := r.job(t.Job, queues[t.Job])
			r.addJob(downUnless(j.serving > 0), j, t.Why)
		}
	}
	// A task that is out of sight is not missing. Nor is one that an operation has taken, unless its replacement finds no place.
	countable := c.Doubt(r.now) == ""
	check := func(key change.Job) {
		if !named[key] {
			_, surged := floors.Surges[key]
			r.checkJob(r.job(key, queues[key]), countable && !surged && (floors.Evicted[key] == nil || queues[key].Count > 0))
		}
	}
	out := func(t *cluster.Task) bool { return !t.Serving() }
	for key, tasks := range c.Jobs() {
		// There may be a job for each task, and most are plainly well.
		if slices.ContainsFunc(tasks, out) || c.Outcomes[key].Failed() || r.view.Frameworks().Answered(key.Framework) {
			check(key)
		}
	}
	for key := range queues {
		if c.Jobs()[key] == nil {
			check(key)
		}
	}
	for key, o := range c.Outcomes {
		if _, queued := queues[key]; o.Failed() && !queued && c.Jobs()[key] == nil {
			check(key)
		}
	}
}

func (r *report) job(key change.Job, queue framework.Demand) job {
	c, answers := r.view.Cluster(), r.view.Frameworks().Of(key.Framework)
	j := job{Job: key, tasks: c.Jobs()[key], outcome: c.Outcomes[key], queue: queue}
	j.replicas, j.known = answers.Replicas(key)
	serves := func(t *cluster.Task) bool { return t.Serving() && (!j.known || answers.Ready(t) != framework.No) }
	allowed := launchTime
	if slices.ContainsFunc(j.tasks, serves) {
		allowed = graceTime
	}
	for _, t := range j.tasks {
		olderThan := func(d time.Duration) bool { return !t.Started.IsZero() && r.now.Sub(t.Started) > d }
		switch {
		case serves(t):
			if j.serving++; olderThan(cluster.SettleTime) {
				j.settled++
			}
		case t.Health == cluster.Unhealthy:
			j.failing++
		case t.State != cluster.Killing && (j.known || t.Health == cluster.Pending) && olderThan(allowed):
			j.failing++
		}
	}
	return j
}

func (r *report) checkJob(j job, countable bool) {
	service, wanted := j.known || j.outcome.Checked, 1
	if j.known || r.view.Frameworks().Answered(j.Framework) {
		wanted = j.replicas // none, if it has been deleted
	}
	looping := j.outcome.Crashes >= loopCrashes && r.now.Sub(j.outcome.At) < loopMemory
	switch {
	case j.failing > 0:
		cause := fmt.Sprintf("it has %s: %d healthy, and %d with a failing health check", words.Counted(len(j.tasks), "task"), j.serving, j.failing)
		r.addJob(downUnless(j.serving > 0), j, cause)
	case !countable || r.view.Cluster().Frameworks[j.Framework] == nil:
	case looping && j.settled < wanted:
		k := jobCrashing
		if service && j.settled == 0 {
			k = jobDown
		}
		r.addJob(k, j, fmt.Sprintf("%d tasks in a row have failed soon after their start, %s", j.outcome.Crashes, r.lastEnd(j)))
	case !service || j.serving >= wanted:
	case j.serving == 0 && j.outcome.Failed():
		r.addJob(jobDown, j, "has no healthy task, and has lost "+r.lastEnd(j))
	case j.known && j.queue.Count > 0 && r.now.Sub(j.queue.Since) > placeTime:
		cause := fmt.Sprintf("%d of %d replicas are healthy, and %d have waited %s for a place", j.serving, wanted, j.queue.Count, r.since(j.queue.Since))
		if j.queue.Ignored != "" {
			cause += ": " + j.queue.Ignored
		}
		r.addJob(downUnless(j.serving > 0), j, cause)
	case j.outcome.Ending == cluster.Lost && len(j.tasks)+j.queue.Count < wanted && r.now.Sub(j.outcome.At) > placeTime:
		// Marathon can be told to wait for an unreachable task, and then queues no other.
		r.addJob(jobDegraded, j, fmt.Sprintf("%d of %d replicas are healthy, and it has lost %s", j.serving, wanted, r.lastEnd(j)))
	}
}

func (r *report) lastEnd(j job) string {
	return fmt.Sprintf("the last one %s ago (%s)", r.since(j.outcome.At), j.outcome.Why)
}

func downUnless(serving bool) kind {
	if serving {
		return jobDegraded
	}
	return jobDown
}

func (r *report) addJob(k kind, j job, cause string) {
	c := r.view.Cluster()
	next := "attrctl tasks --job " + api.ShellWord(j.Name)
	switch {
	case c.Frameworks[j.Framework] == nil:
		next = "start its framework, which the master does not list"
	case j.failing > 0:
	case j.outcome.Crashes >= loopCrashes:
		next = "read stderr in the sandbox of its last task"
	case len(j.tasks) == 0 || j.queue.Count > 0:
		next = "attrctl why --framework " + api.ShellWord(j.Framework)
	}
	subject := fmt.Sprintf("job %q of %q", j.Name, c.FrameworkName(j.Framework))
	r.add(k, subject, strings.TrimPrefix(cause, subject+" "), next)
	if r.onJob != nil {
		r.onJob(j.Job, r.items[len(r.items)-1])
	}
}
