package floor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// longRunning is the age at which a task looks like a service.
const longRunning = 24 * time.Hour

// A NodePlan is what an operation would do to one agent.
type NodePlan struct {
	Agent  *cluster.Agent
	Change change.Change
	Policy change.Action
	// Attributes are those that it has afterwards. Drained is true if it stays cordoned.
	Attributes attributes.List
	Drained    bool
}

// returns reports whether the agent offers the same resources again after the change.
func (p NodePlan) returns() bool {
	return !p.Drained && p.Change.Resources == nil && p.Change.Reservations == nil
}

// An Impact is what one node's plan would cost the jobs on it.
type Impact struct {
	// Whole are the jobs that would lose every replica.
	Whole    []change.Job
	Warnings []string
}

// A forecast goes through the plans of one operation.
type forecast struct {
	*Counter
	request Request
	// together is true if the operation overrules the floors.
	together bool
	space    *room
	// lost counts the replicas of each job that the whole operation takes, and drained its nodes that stay cordoned.
	lost    map[change.Job]int
	drained int
}

// Forecast returns the impact of each plan of an operation that is asked for now.
func (c *Counter) Forecast(plans []NodePlan, together bool) []Impact {
	f := &forecast{Counter: c, together: together, lost: map[change.Job]int{}}
	f.request = Request{Asked: c.Now, Consented: c.Now, Whole: map[change.Job]bool{}}
	byAgent, losses := make(map[string]*NodePlan, len(plans)), make([][]Loss, len(plans))
	for i, p := range plans {
		if losses[i] = c.Move(p.Agent, p.Change); p.Change.Evicts() {
			losses[i] = c.Drain(p.Agent)
		}
		for _, l := range losses[i] {
			f.lost[l.Job] += c.replicasIn(l)
		}
		if byAgent[p.Agent.ID] = &plans[i]; p.Drained {
			f.drained++
		}
	}
	f.space = c.newRoom(func(at *place) bool {
		p := byAgent[at.agent.ID]
		if p != nil {
			at.host.Attributes = p.Attributes
		}
		return p == nil || p.returns()
	})
	impacts := make([]Impact, len(plans))
	for i, p := range plans {
		for _, l := range losses[i] {
			f.floors(&impacts[i], l)
			f.places(&impacts[i], p, l)
		}
		f.waits(&impacts[i], p)
	}
	return impacts
}

func (i *Impact) warn(format string, args ...any) {
	i.Warnings = append(i.Warnings, fmt.Sprintf(format, args...))
}

// floors says whether l is the end of its job, or would be held back.
func (f *forecast) floors(impact *Impact, l Loss) {
	j := f.job(l.Job)
	whole := f.whole(j, l, f.request)
	if whole {
		f.request.Whole[l.Job] = true
	}
	switch o := f.check(l, f.request); {
	case o.Cause != 0 && f.together:
		impact.warn("--evict-together overrules this: %s", f.describe(o, j))
	case o.Cause == Protected:
		impact.warn("this node would wait until its deadline, unless the task ends: %s", o.Why)
		return
	case o.Cause != 0:
		impact.warn("the operation would pause at this node, unless this changes: %s", f.describe(o, j))
		return
	}
	if l.Surged || !whole && (!f.together || f.lost[l.Job] < len(j.live)) {
		return
	}
	advice := ""
	if f.surges(l.Tasks[0]) {
		advice = "; --tasks move starts a replacement first"
	}
	impact.Whole = append(impact.Whole, l.Job)
	impact.warn("%s would lose every replica%s", f.name(l.Job), advice)
}

func (f *forecast) describe(o Obstacle, j *job) string {
	if o.Cause == Replacement {
		return f.shortfall(j)
	}
	return o.Why
}

// places names the tasks of l that would have nowhere to go.
func (f *forecast) places(impact *Impact, p NodePlan, l Loss) {
	after := framework.Host{Hostname: p.Agent.Hostname, Attributes: p.Attributes}
	for _, t := range l.Tasks {
		why := noRoom
		mayReturn := p.returns() && f.Frameworks.Of(l.Job.Framework).Allowed(t, after) != framework.No
		switch {
		case mayReturn && !l.Moved:
			continue // its own node has room again afterwards
		case t.Volume:
			why = "it uses a persistent volume on this node"
		case p.returns() && f.space.find(t, t.AgentID) != nil, !p.returns() && f.space.take(t):
			continue
		case mayReturn && !l.Surged:
			why += ", until its own node is back"
		case f.drained > 1:
			why += fmt.Sprintf(", once this drain has cordoned all of its %d nodes", f.drained)
		}
		if !l.Moved && !f.together && f.lost[l.Job] > f.replicasIn(l) {
			why += "; the operation would pause before it takes the job's next replica"
		}
		impact.warn("task %q of %q would have nowhere to go: %s", t.ID, f.Cluster.FrameworkName(l.Job.Framework), why)
	}
}

// waits warns of tasks that are waited for, and that are unlikely ever to end.
func (f *forecast) waits(impact *Impact, p NodePlan) {
	if p.Policy == change.Evict {
		return
	}
	for _, l := range f.losses(f.tasksOf(p.Agent, p.Change.With(change.Wait)), false) {
		i := slices.IndexFunc(l.Tasks, func(t *cluster.Task) bool { return f.SignOfService(t) != "" })
		if i < 0 {
			continue
		}
		t := l.Tasks[i]
		var choices []string
		if p.Policy != change.Keep && !p.Drained && p.Change.Hook == "" {
			choices = append(choices, "--tasks keep lets it run on")
		}
		if p.Policy != change.Move {
			choices = append(choices, "--tasks move has its framework move it, if that can")
		}
		choices = append(choices, "--tasks evict ends it")
		impact.warn("%s looks like a service (%s), and may never end by itself: %s", f.name(l.Job), f.SignOfService(t), strings.Join(choices, "; "))
	}
}

// SignOfService says why t may never end by itself, or returns "".
func (c *Counter) SignOfService(t *cluster.Task) string {
	switch {
	case t.State != cluster.Running:
		return ""
	case t.Health != cluster.Unchecked:
		return "it has a health check"
	case checked(t):
		return "it has the label " + minHealthyLabel
	case c.Frameworks.Of(t.Job.Framework).Scaler(t.Job) != nil:
		return "its framework keeps it running"
	case !t.Started.IsZero() && c.Now.Sub(t.Started) > longRunning:
		return "it has run for over a day"
	}
	return ""
}
