//go:build long

package e2e

import (
	"bytes"
	"context"
	"net/http"
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"
)

// A floorReader follows the master's events with none of attrctl's code, and
// fails the test when a job loses a healthy replica that it should have kept.
type floorReader struct {
	site *site

	mu    sync.Mutex
	jobs  map[string]*watchedJob
	tasks map[string]*watchedTask
	// losses counts the healthy replicas that have ended, and leaders the subscriptions.
	losses, leaders int
}

type watchedJob struct {
	size, floor int
	// shortOn is the agent on which the job has lost a replica since it was last whole.
	shortOn string
}

type watchedTask struct {
	job, agent     string
	healthy, ended bool
}

// readFloors returns once the reader has seen every job whole.
func (s *site) readFloors(jobs map[string]*watchedJob) *floorReader {
	r := &floorReader{site: s, jobs: jobs, tasks: map[string]*watchedTask{}}
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	s.t.Cleanup(func() { cancel(); running.Wait() })
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			r.follow(ctx)
		}
	})
	r.awaitWhole()
	return r
}

func (r *floorReader) awaitWhole() {
	eventually(r.site.t, "every job is whole", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		for name, j := range r.jobs {
			if r.healthyLocked(name) < j.size {
				return false
			}
		}
		return true
	})
}

func (r *floorReader) counts() (losses, leaders int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.losses, r.leaders
}

// follow reads events until the connection ends.
func (r *floorReader) follow(ctx context.Context) {
	call, _ := (&master.Call{Type: master.Call_SUBSCRIBE}).Marshal()
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, r.site.MasterURL+"/api/v1", bytes.NewReader(call))
	request.Header.Set("Content-Type", "application/x-protobuf")
	request.Header.Set("Accept", "application/x-protobuf")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	for frames := recordio.NewReader(response.Body); response.StatusCode == http.StatusOK; {
		var event master.Event
		if frame, err := frames.ReadFrame(); err != nil || event.Unmarshal(frame) != nil {
			return
		}
		r.handle(event)
	}
}

// handle forgets no task when the leader changes, since a new one lists them only as agents return.
func (r *floorReader) handle(e master.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch e.Type {
	case master.Event_SUBSCRIBED:
		r.leaders++
		all := e.Subscribed.GetGetState().GetGetTasks()
		for _, t := range append(all.GetTasks(), all.GetCompletedTasks()...) {
			r.addLocked(t)
		}
	case master.Event_TASK_ADDED:
		r.addLocked(e.TaskAdded.Task)
	case master.Event_TASK_UPDATED:
		if t := r.tasks[e.TaskUpdated.Status.TaskID.Value]; t != nil {
			r.updateLocked(t, e.TaskUpdated.GetState(), e.TaskUpdated.Status.Healthy)
		}
	default:
	}
}

func (r *floorReader) addLocked(task mesos.Task) {
	id := task.TaskID.Value
	if r.tasks[id] == nil {
		r.tasks[id] = &watchedTask{job: task.Name, agent: task.AgentID.Value}
	}
	var healthy *bool
	if n := len(task.Statuses); n > 0 {
		healthy = task.Statuses[n-1].Healthy
	}
	r.updateLocked(r.tasks[id], task.GetState(), healthy)
}

func (r *floorReader) updateLocked(t *watchedTask, state mesos.TaskState, healthy *bool) {
	j, was := r.jobs[t.job], t.healthy
	t.ended = t.ended || state != mesos.TASK_STAGING && state != mesos.TASK_STARTING && state != mesos.TASK_RUNNING
	if healthy != nil {
		t.healthy = *healthy
	}
	t.healthy = t.healthy && !t.ended
	left := r.healthyLocked(t.job)
	switch {
	case left >= j.size:
		j.shortOn = ""
	case !was || t.healthy:
	case left < j.floor:
		r.site.t.Errorf("%s is down to %d healthy replicas, and its floor is %d", t.job, left, j.floor)
	case j.shortOn != "" && j.shortOn != t.agent:
		r.site.t.Errorf("%s lost a replica on %s before the one from %s had a healthy replacement", t.job, t.agent, j.shortOn)
	default:
		j.shortOn = t.agent
		r.losses++
	}
}

func (r *floorReader) healthyLocked(job string) (count int) {
	for _, t := range r.tasks {
		if t.job == job && t.healthy {
			count++
		}
	}
	return count
}
