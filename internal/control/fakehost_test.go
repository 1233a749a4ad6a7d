package control

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/plan"
)

const (
	// tick is how often a fake host looks around.
	tick        = 250 * time.Millisecond
	restartTime = time.Second
	hookTime    = 10 * time.Second
)

// A fakeHost is an agent and its nodeagent. It plans as the real one does, and
// takes the same steps in the same order.
type fakeHost struct {
	rig  *rig
	name string
	quit context.CancelFunc
	gone chan struct{}

	// The rig's lock guards these.
	attributes  attributes.List
	tasks       []change.Task
	deactivated bool
	drain       change.DrainState
	// lost is true while the master does not list the agent.
	lost bool
	// image ends the agent's ID.
	image string
	work  *api.Work
	// broken fails every restart and hook. hidden has the host wait for a task that
	// its status does not show. lag delays the start of each change.
	broken, hidden bool
	lag            time.Duration
	// harms is what each restart costs.
	harms []change.Harm
	// hooks are in its status, even if it ignoresHooks, as one does that has just been downgraded.
	hooks        []string
	ignoresHooks bool

	// These are on disk, and outlast nodeagent.
	journal *fakeJournal
	results map[string]change.Result
}

type fakeJournal struct {
	change.Result
	target                change.Target
	given, began, stopped time.Time
	deactivated           bool
}

func newFakeHost(r *rig, name string) *fakeHost {
	attrs, err := attributes.Parse("rack:a")
	r.must(err)
	return &fakeHost{rig: r, name: name, attributes: attrs, hooks: []string{"patch"}, results: map[string]change.Result{}}
}

func (h *fakeHost) agentID() string { return "agent-" + h.name + h.image }

// run replaces the host's tasks by one of each job, and lets it say so.
func (h *fakeHost) run(jobs ...string) {
	h.rig.locked(func() {
		h.tasks = nil
		for _, name := range jobs {
			h.rig.launch(h, change.Task{
				ID: name + "." + h.name, Name: name, Phase: change.Running,
				Framework: change.Framework{ID: "f1", Name: "marathon", Checkpoint: true},
			})
		}
	})
	h.rig.pass(tick)
}

func (h *fakeHost) start() {
	if h.quit != nil {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	h.quit, h.gone = cancel, make(chan struct{})
	polled := make(chan struct{})
	go func() { h.poll(ctx); close(polled) }()
	go func() { h.act(ctx); <-polled; close(h.gone) }()
}

// stop kills nodeagent, wherever it is.
func (h *fakeHost) stop() {
	if h.quit != nil {
		h.quit()
		<-h.gone
		h.quit = nil
		h.rig.locked(func() { h.work = nil })
	}
}

// reach makes a request, which ends if either side dies.
func (h *fakeHost) reach(ctx context.Context, request func(context.Context, *Plane) error) error {
	h.rig.mu.Lock()
	e, up := h.rig.plane, h.rig.up
	h.rig.mu.Unlock()
	if err := errors.Join(ctx.Err(), up.Err()); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(up, cancel)()
	return errors.Join(request(ctx, e), up.Err())
}

func rest(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(tick):
	}
}

func (h *fakeHost) poll(ctx context.Context) {
	for w := (api.Work{}); ctx.Err() == nil; {
		err := h.reach(ctx, func(ctx context.Context, e *Plane) error {
			var err error
			w, err = e.Nodes.Poll(ctx, h.name, w.Revision)
			return err
		})
		if err != nil {
			w = api.Work{}
			rest(ctx)
			continue
		}
		latest := w
		h.rig.locked(func() { h.work = &latest })
	}
}

func (h *fakeHost) view() change.AgentView {
	return change.AgentView{Hostname: h.name, State: change.State{AgentID: h.agentID(), Attributes: h.attributes}, Load: change.Load{Tasks: slices.Clone(h.tasks)}}
}

// act takes one step of the change at each tick, and reports any news.
func (h *fakeHost) act(ctx context.Context) {
	var sent api.Report
	var result *change.Result
	for done := ""; ctx.Err() == nil; rest(ctx) {
		var w *api.Work
		h.rig.locked(func() { w = h.work; h.rig.place() })
		if w == nil {
			continue
		}
		if g := w.Grant; h.journal == nil && g != nil && g.ID != done {
			if old, ok := h.results[g.ID]; ok {
				result, done = &old, g.ID
			} else {
				h.journal = &fakeJournal{Result: change.Result{ID: g.ID}, target: g.Target, given: time.Now()}
			}
		}
		var report api.Report
		if j := h.journal; j != nil {
			control := change.Control{Cancel: true}
			if w.Grant != nil && w.Grant.ID == j.ID {
				control = w.Grant.Control
			}
			if p := h.step(ctx, j, control); p.Step != "" {
				p.Change = j.Change
				report.GrantID, report.Progress = j.ID, &p
			} else {
				h.results[j.ID], h.journal, result, done = j.Result, nil, &j.Result, j.ID
			}
		}
		var agent change.AgentView
		var hooks []string
		h.rig.locked(func() { agent, hooks = h.view(), h.hooks })
		report.Status, report.Result = &change.Status{Agent: &agent, Hooks: hooks, Unfinished: report.GrantID}, result
		for _, p := range w.Previews {
			planned, _ := plan.Estimate(p.Target, agent, p.Policy)
			report.Previews = append(report.Previews, change.Result{ID: p.ID, Change: &planned})
		}
		if !w.NeedStatus && reflect.DeepEqual(report, sent) {
			continue
		}
		if h.reach(ctx, func(_ context.Context, e *Plane) error { return e.Nodes.Report(context.Background(), h.name, report) }) == nil {
			sent, result = report, nil
		}
	}
}

// step returns no progress once the change is over.
func (h *fakeHost) step(ctx context.Context, j *fakeJournal, control change.Control) change.Progress {
	call := func(verb api.Verb) error {
		return h.reach(ctx, func(ctx context.Context, e *Plane) error {
			_, err := e.Nodes.Call(ctx, h.name, verb, api.Call{GrantID: j.ID, AgentID: h.agentID()})
			return err
		})
	}
	if j.Outcome == "" {
		if j.stopped.IsZero() && call(api.Observe) != nil {
			return change.Progress{Step: change.StepPlan}
		}
		var p change.Progress
		var verb api.Verb
		h.rig.locked(func() { p, verb = h.decide(j, control) })
		// The next look shows whether any other verb took.
		if verb != "" && call(verb) == nil && verb == api.CordonForHook {
			j.stopped, j.Hook = time.Now(), &change.HookRun{Output: "patched\x1b"}
			h.rig.locked(func() { h.rig.diary = append(h.rig.diary, h.name+" hook") })
		}
		if j.Outcome == "" {
			return p
		}
	}
	if j.deactivated {
		if err := call(api.Reactivate); err != nil && fault.KindOf(err) != fault.NoGrant {
			return change.Progress{Step: change.StepReactivate}
		}
	}
	return change.Progress{}
}

func (h *fakeHost) decide(j *fakeJournal, control change.Control) (p change.Progress, verb api.Verb) {
	if h.ignoresHooks {
		j.target.Hook = ""
	}
	planned, err := plan.Estimate(j.target, h.view(), control.Policy)
	if j.Change == nil {
		j.Change, j.Before = &planned, h.attributes
	}
	if control.Hold {
		j.began = time.Time{}
	} else if j.began.IsZero() {
		j.began = time.Now()
	}
	busy := h.hidden || slices.ContainsFunc(planned.Tasks, func(t change.Affected) bool { return t.Action != change.Keep })
	switch restarting := !j.stopped.IsZero(); {
	case j.Hook != nil && time.Since(j.stopped) < hookTime:
		p.Step = change.StepHook
	case j.Hook != nil && h.broken:
		j.Outcome, j.Error, j.deactivated = change.Failed, "the hook failed", false
	case j.Hook != nil:
		j.Outcome, j.Hook.Done, j.deactivated = change.Applied, true, true
	case restarting && time.Since(j.stopped) < restartTime:
		p.Step = change.StepStart
	case restarting && h.broken:
		j.Outcome, j.Error, j.Harmed = change.RolledBack, "the agent did not start", h.harms
	case restarting:
		j.Outcome, j.Harmed = change.Applied, h.harms
		h.attributes, _ = h.attributes.Apply(j.target.Attributes) // the estimate has applied it too
		h.rig.diary = append(h.rig.diary, h.name+" applied")
	case control.Cancel:
		j.Outcome = change.Cancelled
	case time.Since(j.given) < h.lag:
		p.Step = change.StepPlan
	case err != nil:
		j.Outcome, j.Error = change.Refused, err.Error()
	case j.target.Activate:
		j.Outcome, j.deactivated = change.Applied, h.deactivated
	case planned.Method == change.None:
		j.Outcome = change.Unchanged
	case !h.deactivated:
		j.deactivated = true
		return change.Progress{Step: change.StepDeactivate}, api.Deactivate
	case control.Hold:
		p = change.Progress{Step: change.StepHold, Detail: "next in line"}
	case planned.Evicts() && time.Since(j.began) >= control.Policy.EvictAfter:
		return change.Progress{Step: change.StepDrain}, api.Drain
	case busy && time.Since(j.began) > control.Policy.Limit():
		j.Outcome, j.Error = change.Expired, "the deadline passed"
	case busy:
		p = change.Progress{Step: change.StepWait, Detail: fmt.Sprint("waiting for ", len(planned.Tasks))}
	case j.target.Hook != "":
		return change.Progress{Step: change.StepDeactivate}, api.CordonForHook
	case j.target.Vacate:
		j.Outcome = change.Applied
	default:
		j.stopped, p.Step = time.Now(), change.StepStop
		h.rig.diary = append(h.rig.diary, h.name+" stop")
	}
	return p, ""
}
