package marathonsim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

const maxLaunchDelay = 300 * time.Second

// A service is an app or a pod, with its instances.
type service struct {
	definition
	instances []*instance
	// removed is true from its deletion until its last task has gone.
	removed bool

	// delay is the latest back-off after a failure, which lasts until notBefore.
	delay     time.Duration
	notBefore time.Time
	offers    offerCounts
}

// A definition is one version of an app. configured is that of the last change to more than its count.
type definition struct {
	App
	version, configured time.Time
}

// An instance outlives its tasks: when one ends, the instance is queued again.
type instance struct {
	definition
	id          string
	incarnation int
	// retired is true once the instance is to end for good.
	retired bool
	// task is nil while the instance is queued.
	task *task
}

type task struct {
	id    string
	place *place
	port  uint64
	state mesos.TaskState
	// heard is true once Mesos has said anything of it.
	heard           bool
	staged, started time.Time
	// doomed is true once it is to be killed. killed is when Mesos was last told so.
	doomed bool
	killed time.Time

	health, readiness verdict
}

func (t *task) address() string { return net.JoinHostPort(t.place.ip, strconv.FormatUint(t.port, 10)) }

func newUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:]) // it never fails
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func (i *instance) queued() bool { return i.task == nil }

func (i *instance) wanted() bool { return !i.retired }

// healthy reports whether i runs, and passes its health check if it has one.
func (i *instance) healthy() bool {
	return i.task != nil && i.task.state == mesos.TASK_RUNNING && (len(i.HealthChecks) == 0 || i.task.health.passed)
}

// serving is what a load balancer would go by.
func (i *instance) serving() bool {
	return i.healthy() && !i.task.doomed && !i.task.readiness.failing()
}

func (i *instance) nextTaskID() string {
	i.incarnation++
	return fmt.Sprintf("%s.%s.%d", i.id, cmp.Or(i.Pod, "_app"), i.incarnation)
}

// add queues one more instance of the present definition.
func (s *service) add() *instance {
	i := &instance{definition: s.definition, id: strings.ReplaceAll(s.ID[1:], "/", "_") + ".instance-" + newUUID()}
	s.enqueue(i)
	s.instances = append(s.instances, i)
	return i
}

func (s *service) enqueue(i *instance) {
	if !slices.ContainsFunc(s.instances, (*instance).queued) {
		s.offers = offerCounts{since: time.Now()}
	}
	i.task, s.offers.revived = nil, false
}

func (s *service) retire(i *instance) {
	i.retired = true
	if i.queued() {
		s.forget(i)
		return
	}
	i.task.doomed = true
}

func (s *service) forget(i *instance) {
	s.instances = filter(s.instances, func(other *instance) bool { return other != i })
}

// current reports whether i is of the present configuration.
func (s *service) current(i *instance) bool { return i.configured.Equal(s.configured) }

// launchable returns the queued instances, unless they must wait for a back-off.
func (s *service) launchable() []*instance {
	if time.Now().Before(s.notBefore) {
		return nil
	}
	return filter(s.instances, (*instance).queued)
}

// instanceOf finds an instance by the ID of any task that it has had.
func (s *service) instanceOf(taskID string) *instance {
	for _, i := range s.instances {
		if taskID == i.id || strings.HasPrefix(taskID, i.id+".") {
			return i
		}
	}
	return nil
}

// ended takes note that i's task is over.
func (s *service) ended(i *instance, status *mesos.TaskStatus) {
	switch state := status.GetState(); {
	case status.GetReason() == mesos.REASON_AGENT_DRAINING:
		s.delay, s.notBefore = 0, time.Time{}
	case state == mesos.TASK_FAILED, state == mesos.TASK_FINISHED, state == mesos.TASK_ERROR:
		s.delay = min(max(seconds(s.BackoffSeconds), time.Duration(float64(s.delay)*s.BackoffFactor)), maxLaunchDelay)
		s.notBefore = time.Now().Add(s.delay)
	}
	if i.retired {
		s.forget(i)
		return
	}
	s.enqueue(i)
}

func (s *service) tasks() (tasks []Task) {
	for _, i := range s.instances {
		if t := i.task; t != nil {
			tasks = append(tasks, Task{t.id, t.place.hostname(), t.place.agentID, t.address(), i.serving()})
		}
	}
	return tasks
}

func places(instances []*instance) (placed []*place) {
	for _, i := range instances {
		if !i.queued() {
			placed = append(placed, i.task.place)
		}
	}
	return placed
}

func seconds(n float64) time.Duration { return time.Duration(n * float64(time.Second)) }
