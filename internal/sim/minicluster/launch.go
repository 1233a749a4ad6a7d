package minicluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim/simexec"
	"github.com/attrctl/attrctl/resources"
)

// TaskOptions describe a task. The zero value is a small one that sleeps, anywhere.
type TaskOptions struct {
	// Name is "task" by default. ID is the name, a dot and a number by default.
	Name, ID string
	// Command is for /bin/sh, and runs in the sandbox.
	Command string
	// Agent names the one to run on, and Constraint the attributes to run on.
	Agent      string
	Constraint attributes.Selector
	// CPUs is 0.1 by default, and Mem 32. Reserved resources are taken first.
	CPUs, Mem float64
	Labels    map[string]string
	// Role is the one to launch in, if the framework has several.
	Role string
	// Port gives the task one of its agent's ports, in $PORT0 and Task.Port.
	Port bool
	// Health has Mesos check the task. It is for one without Executor or Staging.
	Health *HealthOptions
	// Volume is the ID of a persistent volume, which appears in the sandbox as "data".
	Volume string
	// GracePeriod is the time from SIGTERM to SIGKILL: 3 s by default.
	GracePeriod time.Duration
	// Staging keeps the task in TASK_STAGING for so long, under a minute, by
	// delaying its executor. Without Executor it gets one of its own, of the default size.
	Staging time.Duration
	// Executor runs the task on a long-lived executor, which stays when it is idle.
	Executor *ExecutorOptions
}

// ExecutorOptions describe a long-lived executor. Tasks that name the same ID on one agent share it.
type ExecutorOptions struct {
	// ID is "executor" by default, and CPUs 0.1. Each has 32 MB.
	ID   string
	CPUs float64
}

// Launch waits for an offer that fits, and then until the task runs and has a PID.
func (f *Framework) Launch(ctx context.Context, options TaskOptions) (*Task, error) {
	for {
		t, err := f.Submit(ctx, options)
		if err != nil {
			return nil, err
		}
		err = t.Wait(ctx, mesos.TASK_RUNNING)
		// The offer may have been rescinded as it was accepted.
		if statuses := t.Statuses(); len(statuses) > 0 && statuses[0].GetReason() == mesos.REASON_INVALID_OFFERS {
			f.mu.Lock()
			f.tasks = slices.DeleteFunc(f.tasks, func(other *Task) bool { return other == t })
			f.mu.Unlock()
			continue
		}
		if err != nil {
			return t, err
		}
		return t, poll(ctx, func() error {
			if t.PID() == 0 && !t.Ended() {
				return fmt.Errorf("task %s has not written its PID", t.ID)
			}
			return nil
		})
	}
}

// Submit waits for an offer that fits, and returns as soon as it has accepted it.
func (f *Framework) Submit(ctx context.Context, options TaskOptions) (*Task, error) {
	t := &Task{Name: cmp.Or(options.Name, "task"), framework: f}
	f.mu.Lock()
	f.launches++
	t.ID = cmp.Or(options.ID, t.Name+"."+strconv.Itoa(f.launches))
	t.pidFile = f.cluster.path(pidsDir, fmt.Sprintf("task-%s-%d", f.info.ID.GetValue(), f.launches))
	f.mu.Unlock()
	err := f.accept(ctx, "for task "+t.ID, func(offer Offer) []mesos.Offer_Operation {
		info, fits := f.taskInfo(t, options, offer)
		if !fits {
			return nil
		}
		t.Agent, t.AgentID = offer.Agent, offer.AgentID
		if t.executorID = t.ID; info.Executor != nil {
			t.executorID = info.Executor.ExecutorID.Value
		}
		if !slices.Contains(f.tasks, t) {
			f.tasks = append(f.tasks, t)
		}
		return []mesos.Offer_Operation{{Type: mesos.Offer_Operation_LAUNCH, Launch: &mesos.Offer_Operation_Launch{TaskInfos: []mesos.TaskInfo{info}}}}
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

func (f *Framework) taskInfo(t *Task, options TaskOptions, offer Offer) (info mesos.TaskInfo, fits bool) {
	if options.Agent != "" && options.Agent != offer.Agent || !options.Constraint.Matches(offer.Attributes) {
		return info, false
	}
	needs, fits := carve(offer.Resources, options.CPUs, options.Mem)
	fits = fits && cmp.Or(options.Role, offer.Role) == offer.Role
	if options.Port {
		port := pickPort(offer.Resources)
		if port == nil {
			return info, false
		}
		needs, t.Port = needs.Plus(port), int(port[0].Value.Ranges[0].Begin)
	}
	volume := offer.Resources.Filter(func(r resources.Resource) bool { return r.Volume != "" && r.Volume == options.Volume })
	if !fits || options.Volume != "" && len(volume) == 0 {
		return info, false
	}
	info = mesos.TaskInfo{Name: t.Name, TaskID: mesos.TaskID{Value: t.ID}, AgentID: mesos.AgentID{Value: offer.AgentID}, Resources: offer.allocate(needs.Plus(volume))}
	if len(options.Labels) > 0 {
		info.Labels = &mesos.Labels{}
		for _, key := range slices.Sorted(maps.Keys(options.Labels)) {
			info.Labels.Labels = append(info.Labels.Labels, mesos.Label{Key: key, Value: new(options.Labels[key])})
		}
	}
	if options.GracePeriod > 0 {
		info.KillPolicy = &mesos.KillPolicy{GracePeriod: &mesos.DurationInfo{Nanoseconds: int64(options.GracePeriod)}}
	}
	script := "echo $$ > " + shellWords(t.pidFile) + "\n" + cmp.Or(options.Command, "exec sleep 1000000")
	if options.Port {
		script = fmt.Sprintf("export PORT0=%d\n%s", t.Port, script)
	}
	if options.Health != nil {
		info.HealthCheck = options.Health.check(t)
	}
	if options.Executor == nil && options.Staging == 0 {
		info.Command = &mesos.CommandInfo{Value: &script}
		return info, true
	}
	info.Data = []byte(script)
	info.Executor = f.executorInfo(t, options, offer, offer.Resources.Minus(needs))
	return info, info.Executor != nil
}

// executorInfo returns nil if the executor has yet to start and does not fit in what is left.
func (f *Framework) executorInfo(t *Task, options TaskOptions, offer Offer, left resources.List) *mesos.ExecutorInfo {
	executor, kind := ExecutorOptions{ID: t.ID}, simexec.SingleTask
	if options.Executor != nil {
		executor, kind = *options.Executor, simexec.LongLived
	}
	key := executorKey{offer.AgentID, cmp.Or(executor.ID, "executor")}
	// Mesos insists that an executor is described to the letter as it was when it started.
	if slices.Contains(offer.Executors, key.id) {
		return f.executors[key]
	}
	needs, fits := carve(left, executor.CPUs, 0)
	if !fits {
		return nil
	}
	script := "exec " + shellWords(f.cluster.self("executor", string(kind))...)
	if options.Staging > 0 {
		script = fmt.Sprintf("sleep %.3f; %s", options.Staging.Seconds(), script)
	}
	f.executors[key] = &mesos.ExecutorInfo{
		Type: mesos.ExecutorInfo_CUSTOM, ExecutorID: mesos.ExecutorID{Value: key.id}, FrameworkID: f.info.ID,
		Command: &mesos.CommandInfo{Value: &script}, Resources: offer.allocate(needs),
	}
	return f.executors[key]
}

type executorKey struct{ agentID, id string }

// carve picks cpus and mem, with their reservations, taking reserved ones first.
func carve(offered resources.List, cpus, mem float64) (picked resources.List, fits bool) {
	wanted := map[string]float64{"cpus": cmp.Or(cpus, 0.1), "mem": cmp.Or(mem, 32)}
	for _, r := range slices.SortedStableFunc(slices.Values(offered), func(a, b resources.Resource) int { return len(b.Reservations) - len(a.Reservations) }) {
		if wanted[r.Name] > 0 {
			r.Value.Scalar = min(r.Value.Scalar, wanted[r.Name])
			wanted[r.Name] = math.Round((wanted[r.Name]-r.Value.Scalar)*1000) / 1000
			picked = append(picked, r)
		}
	}
	return picked, wanted["cpus"]+wanted["mem"] == 0
}

// pickPort picks one port, or returns nil.
func pickPort(offered resources.List) resources.List {
	ports := offered.Named("ports")
	if len(ports) == 0 {
		return nil
	}
	first := ports[0].Value.Ranges[0].Begin
	ports[0].Value.Ranges = []attributes.Range{{Begin: first, End: first}}
	return ports[:1]
}

// allocate writes resources that came out of the offer as an operation must name them.
func (o Offer) allocate(list resources.List) []mesos.Resource {
	pb, _ := mesospb.FromResources(list) // they were read from this form
	return mesos.Resources(pb).Allocate(o.Role)
}
