package mover

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/resources"
)

const (
	tick   = 500 * time.Millisecond
	warmUp = 3 * time.Second
)

var web = change.Job{Framework: "f", Name: "web"}

// tb is what testing.T and rapid.T have in common.
type tb interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A fault is what becomes of one write or call.
type fault int

const (
	none       fault = iota
	dropped          // it has no effect, and fails
	unanswered       // it takes effect, and fails
	late             // it fails, and takes effect some seconds later
)

var errFault = errors.New("connection reset")

// A rig is a controller whose node, "old", is being drained of an app that acts as Marathon's
// do. It is the store, the app's Answers and its Scaler, and runs on synctest's clock.
type rig struct {
	framework.Silent
	t tb
	*Controller
	op string

	records map[[2]string][]byte
	// faults are used up one for each write or call. After a write has failed, the server restarts.
	faults  []fault
	crashed bool

	job   framework.Scale
	tasks []*rigTask
	made  int
	// full keeps new tasks from being placed, though agent "new" seems to have room.
	full     bool
	lateCall func()
	lateAt   time.Time
	calls    []string
	// edit, if set, alters each picture of the cluster.
	edit func(*cluster.Snapshot)
}

// A rigTask with no agent is queued.
type rigTask struct {
	id, agent string
	started   time.Time
}

func (t *rigTask) healthy() bool { return t.agent != "" && time.Since(t.started) >= warmUp }

// newRig puts one of count tasks on the node.
func newRig(t tb, count int) *rig {
	r := &rig{t: t, records: map[[2]string][]byte{}, job: framework.Scale{Name: "/web", Count: count, Version: time.Now()}}
	r.tasks = []*rigTask{{id: "old", agent: "old"}}
	for len(r.tasks) < count {
		r.tasks = append(r.tasks, &rigTask{id: fmt.Sprint("other", len(r.tasks)), agent: "new"})
	}
	r.start()
	r.write(func(tx *state.Tx) {
		tx.Enrol("old", "hash")
		r.report(tx)
		d := &state.Draft{}
		d.Intent, d.Request.Tasks = fleet.Intent{Action: fleet.Drain}, change.Move
		d.Add("old", nil)
		op := tx.Enqueue(d)
		tx.Grant(op, "old")
		tx.Activate("old", nil)
		r.op = op.ID
	})
	return r
}

func (r *rig) write(do func(*state.Tx)) {
	r.t.Helper()
	faults := r.faults
	r.faults = nil
	if err := r.state.Write(do); err != nil {
		r.t.Fatalf("%v", err)
	}
	r.faults = faults
}

func (r *rig) start() {
	log := slog.New(slog.DiscardHandler)
	s, err := state.Open(state.Config{Store: r, Log: log})
	if err != nil {
		r.t.Fatalf("%v", err)
	}
	r.Controller, r.crashed = New(s, log), false
}

func (r *rig) report(tx *state.Tx) {
	tx.BeginPoll("old")
	tx.ReportStatus("old", &change.Status{Agent: &change.AgentView{State: change.State{AgentID: "old"}}})
	if tx.Node("old").Grant.Stands() {
		tx.ReportProgress("old", change.Progress{Step: change.StepMove, Moving: []change.TaskKey{{FrameworkID: "f", ID: "old"}}})
	}
}

func (r *rig) cancel() { r.write(func(tx *state.Tx) { tx.Withdraw("old") }) }

// step lets the framework act, and then the controller.
func (r *rig) step() {
	time.Sleep(tick)
	if r.crashed {
		r.start()
	}
	if r.lateCall != nil && time.Now().After(r.lateAt) {
		r.lateCall()
		r.lateCall = nil
	}
	r.schedule()
	r.observe()
	_ = r.Reconcile(context.Background()) // only the store fails, and that is a crash
}

func (r *rig) run(d time.Duration) {
	for range d / tick {
		r.step()
	}
}

func (r *rig) schedule() {
	for len(r.tasks) < r.job.Count {
		r.made++
		r.tasks = append(r.tasks, &rigTask{id: fmt.Sprint("new", r.made)})
	}
	for _, t := range r.tasks {
		if t.agent == "" && !r.full {
			t.agent, t.started = "new", time.Now()
		}
	}
	if r.healthy() == len(r.tasks) {
		r.job.Deployment = ""
	}
}

func (r *rig) healthy() int {
	return len(slices.DeleteFunc(slices.Clone(r.tasks), func(t *rigTask) bool { return !t.healthy() }))
}

func (r *rig) has(id string) bool {
	return slices.ContainsFunc(r.tasks, func(t *rigTask) bool { return t.id == id })
}

func (r *rig) drop(id string) {
	r.tasks = slices.DeleteFunc(r.tasks, func(t *rigTask) bool { return t.id == id })
}

func (r *rig) observe() {
	room := resources.List{{Name: "cpus", Value: attributes.Value{Kind: attributes.Scalar, Scalar: 8}}}
	c := &cluster.Snapshot{
		Read: time.Now(), Expires: time.Now().Add(time.Minute),
		Agents:     map[string]*cluster.Agent{"old": {ID: "old", Deactivated: true, Total: room}, "new": {ID: "new", Active: true, Total: room}},
		Frameworks: map[string]*cluster.Framework{"f": {ID: "f", Connected: true, Active: true}},
	}
	for _, t := range r.tasks {
		if a := c.Agents[t.agent]; a != nil {
			health := map[bool]cluster.Health{true: cluster.Healthy, false: cluster.Pending}[t.healthy()]
			a.Tasks = append(a.Tasks, &cluster.Task{ID: t.id, Job: web, AgentID: a.ID, State: cluster.Running, Health: health})
		}
	}
	if r.edit != nil {
		r.edit(c)
	}
	r.state.ObserveCluster(c)
	r.state.ObserveFrameworks(framework.NewReports([]framework.Report{{Framework: "f", Answers: r}}))
	r.write(r.report)
}

// set is a change to the app, which cancels any deployment. The newest tasks go first.
func (r *rig) set(count int, rescaled bool) {
	r.job.Count, r.job.Rescaled, r.job.Deployment = count, rescaled, "d"
	r.job.Version = slices.MaxFunc([]time.Time{time.Now(), r.job.Version.Add(time.Millisecond)}, time.Time.Compare)
	r.tasks = r.tasks[:min(len(r.tasks), count)]
}

func (r *rig) surges() []state.Surge { return r.state.Snapshot().Surges() }

func (r *rig) warnings() []string { return r.state.Snapshot().Operation(r.op).Warnings }

// attempt does something, as far as the next fault lets it.
func (r *rig) attempt(do func() error) error {
	next := none
	if len(r.faults) > 0 {
		next, r.faults = r.faults[0], r.faults[1:]
	}
	switch next {
	case none:
		return do()
	case unanswered:
		_ = do()
	case late:
		r.lateCall, r.lateAt = func() { _ = do() }, time.Now().Add(lateCall/2)
	}
	return errFault
}

func (r *rig) Close() error { return nil }

func (r *rig) Load() (records []store.Record, _ error) {
	for key, value := range r.records {
		records = append(records, store.Record{Kind: key[0], Name: key[1], Value: value})
	}
	return records, nil
}

func (r *rig) Commit(writes []store.Record) error {
	if r.crashed {
		return errFault
	}
	if len(r.faults) > 0 && r.faults[0] == late {
		r.faults[0] = dropped // a store is fenced
	}
	err := r.attempt(func() error {
		for _, w := range writes {
			if r.records[[2]string{w.Kind, w.Name}] = w.Value; w.Value == nil {
				delete(r.records, [2]string{w.Kind, w.Name})
			}
		}
		return nil
	})
	r.crashed = err != nil
	return err
}

func (r *rig) Replicas(change.Job) (int, bool) { return r.job.Count, true }

func (r *rig) Kill(t *cluster.Task) (func(context.Context) error, error) {
	return func(context.Context) error {
		r.calls = append(r.calls, "kill "+t.ID)
		return r.attempt(func() error {
			r.drop(t.ID)
			return nil
		})
	}, nil
}

func (r *rig) Move(*cluster.Task) (framework.Move, error) { return framework.Move{Scaler: r}, nil }
func (r *rig) Scaler(change.Job) framework.Scaler         { return r }
func (r *rig) Needs() (string, cluster.Size)              { return "web", cluster.Size{CPUs: 1} }
func (r *rig) Fits(a *cluster.Agent) bool                 { return a.Free().Scalar("cpus") >= 1 }

func (r *rig) Latest() framework.Scale {
	job := r.job
	for _, t := range r.tasks {
		if t.agent != "" {
			job.Replicas = append(job.Replicas, framework.Replica{ID: t.id, Ready: true})
		}
	}
	return job
}

func (r *rig) Read(context.Context) (framework.Scale, error) {
	if r.job.Name == "" {
		return framework.Scale{}, framework.ErrGone
	}
	return r.Latest(), nil
}

func (r *rig) Scale(_ context.Context, count int) (time.Time, error) {
	r.calls = append(r.calls, fmt.Sprint("scale ", count))
	err := r.attempt(func() error {
		if r.job.Deployment != "" {
			return framework.ErrRefused
		}
		r.set(count, true)
		return nil
	})
	return r.job.Version, err
}

func (r *rig) Remove(_ context.Context, id string) error {
	r.calls = append(r.calls, "remove "+id)
	return r.attempt(func() error {
		if r.job.Deployment != "" {
			return framework.ErrRefused
		}
		if r.has(id) {
			r.drop(id)
			r.set(r.job.Count-1, true)
		}
		return nil
	})
}
