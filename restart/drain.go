package restart

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
)

const (
	// executorGrace is how long an idle executor has between SIGTERM and SIGKILL.
	executorGrace = 5 * time.Second
	// drainRecheck is the least time between two repeats of a drain. Each one is a
	// write to the master's registry, and starts the drain afresh.
	drainRecheck = 5 * time.Second
	// usualAcknowledgement is longer than a working framework takes to acknowledge a task's end.
	usualAcknowledgement = 3 * time.Second
)

// evict drains the agent once the tasks have had their time.
func (r *run) evict(ctx context.Context, d *draft, p change.Policy) (bool, error) {
	if time.Since(r.Began) < p.EvictAfter {
		tasks := d.plan.With(change.Evict)
		return r.await(change.StepWait, fmt.Sprintf("evicting %d after %s: %s", len(tasks), p.EvictAfter, plan.DescribeTasks(tasks)))
	}
	// The gates must have seen this very list of tasks.
	if allowed, err := r.askGates(ctx, d.plan); !allowed {
		return false, err
	}
	if !r.Drained {
		r.Drained, r.Result.Change = true, &d.plan
		if err := r.record(); err != nil {
			r.Drained = false
			return false, err
		}
	}
	r.report(change.StepDrain, "")
	return r.afterCall(change.StepDrain, r.link.Master.Drain(ctx, d.Agent.AgentID))
}

// clearDrain reports whether a drain is over on the master and on the agent.
// If not, it ends the idle executors, which outlive a drain and keep the agent
// killing every new task.
func (r *run) clearDrain(ctx context.Context, agent change.AgentView, master change.MasterView, step change.Step) bool {
	why := r.drainBlocker(ctx, agent, master)
	if why != "" {
		r.report(step, why)
	}
	return why == ""
}

func (r *run) drainBlocker(ctx context.Context, agent change.AgentView, master change.MasterView) string {
	if master.Drain == "" && !agent.Draining {
		return ""
	}
	if live := agent.Live(); len(live) > 0 {
		var ending []change.Affected
		for _, t := range live {
			ending = append(ending, change.Affected{ID: t.ID, Framework: t.Framework.Name, Reason: "is being killed"})
		}
		return plan.DescribeTasks(ending)
	}
	for _, e := range agent.Executors {
		if err := r.terminate(ctx, e); err != nil {
			return fmt.Sprintf("end idle executor %q of %q: %v", e.ID, e.Framework.Name, err)
		}
	}
	switch {
	case len(agent.Tasks) > 0:
		var names []string
		for _, t := range agent.Tasks {
			names = append(names, fmt.Sprintf("%q (%s)", t.Framework.Name, t.Framework.ID))
		}
		slices.Sort(names)
		why := "waiting for framework " + strings.Join(slices.Compact(names), " and ") + " to acknowledge the end of its tasks"
		if r.emptied = cmp.Or(r.emptied, time.Now()); time.Since(r.emptied) > usualAcknowledgement {
			why += "; the drain cannot end without that, so if it is disconnected, reconnect it or tear it down"
		}
		return why
	case len(agent.Executors) > 0:
		return fmt.Sprintf("ending idle executor %q of %q", agent.Executors[0].ID, agent.Executors[0].Framework.Name)
	case agent.Draining:
		return "waiting for the agent to finish the drain"
	case master.Drain == change.Draining:
		if err := r.recheckDrain(ctx, r.Result.AgentID); err != nil {
			return "waiting for the master to finish the drain: " + err.Error()
		}
		return "waiting for the master to finish the drain"
	}
	return ""
}

// recheckDrain has the master look again at the drain of an empty agent, and
// gives it time to. It does not look when the last tasks go with their framework.
func (r *run) recheckDrain(ctx context.Context, agentID string) error {
	ask := r.link.Master.Drain
	if !r.Drained {
		// Another's drain is waited for only by a change that is to reactivate the agent.
		ask = r.link.Master.Reactivate
	}
	refusal := ask(ctx, agentID)
	wait, cancel := context.WithTimeout(ctx, drainRecheck)
	defer cancel()
	err := poll(wait, func() (bool, error) {
		master, err := r.link.Master.Observe(wait, agentID, false)
		return err == nil && master.Drain != change.Draining, nil
	})
	if err != nil {
		return refusal
	}
	return nil
}

// terminate asks an executor to go, and later makes it.
func (r *run) terminate(ctx context.Context, e change.Executor) error {
	key := e.Framework.ID + "/" + e.ID
	first, asked := r.signalled[key]
	if asked && time.Since(first) < executorGrace {
		return nil
	}
	if err := r.Agent.Kill(ctx, e, asked); err != nil {
		return err
	}
	if !asked {
		if r.signalled == nil {
			r.signalled = map[string]time.Time{}
		}
		r.signalled[key] = time.Now()
	}
	return nil
}
