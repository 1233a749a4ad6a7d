package ops

import (
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/floor"
	"github.com/attrctl/attrctl/internal/control/mover"
	"github.com/attrctl/attrctl/internal/control/state"
)

// mostWarnings bounds those about jobs that an operation stores.
const mostWarnings = 20

// forecast returns, by node, what the plans of changes would cost the jobs that run there.
func forecast(v *state.View, d *state.Draft, changes []*state.NodeChange) map[string]floor.Impact {
	var plans []floor.NodePlan
	var names []string
	for _, c := range changes {
		n, in := v.Node(c.Node), d.IntentOf(c)
		if c.Plan == nil || v.AgentOf(n) == nil {
			continue
		}
		after, err := n.Attributes.Apply(in.Target(n.Spec).Attributes)
		if err != nil {
			after = n.Attributes // only its node could plan it
		}
		names = append(names, n.Name)
		plans = append(plans, floor.NodePlan{
			Agent: v.AgentOf(n), Change: *c.Plan, Policy: d.PolicyOf(c).Tasks, Attributes: after, Drained: in.Action == fleet.Drain,
		})
	}
	if !slices.ContainsFunc(plans, func(p floor.NodePlan) bool { return len(p.Change.Tasks) > 0 }) {
		return nil
	}
	impacts := make(map[string]floor.Impact, len(plans))
	for i, impact := range v.Floors(time.Now()).Forecast(plans, d.Request.EvictTogether) {
		impacts[names[i]] = impact
	}
	return impacts
}

// addForecast adds to the dry run of d what it would cost each job.
func addForecast(v *state.View, d *state.Draft, out *api.Operation) {
	if doubt := v.Cluster().Doubt(d.Created); doubt != "" {
		if d.Find(func(c *state.NodeChange) bool { return c.Plan != nil && c.Plan.Evicts() }) != nil {
			out.Warnings = append(out.Warnings, "any job may lose every replica, and nothing is evicted until they can be counted: "+doubt)
		}
		return
	}
	impacts := forecast(v, d, d.Changes)
	for i := range out.Nodes {
		if n := &out.Nodes[i]; n.Plan != nil {
			plan, impact := *n.Plan, impacts[n.Node]
			plan.Warnings = slices.Concat(plan.Warnings, impact.Warnings)
			n.Plan, n.LostJobs = &plan, impact.Whole
		}
	}
}

// warnOfImpact gives a small operation whose plan nobody has seen the warnings that a dry run would have had.
func warnOfImpact(v *state.View, d *state.Draft) {
	if len(d.Changes) > fewNodes || v.Cluster().Doubt(time.Now()) != "" {
		return
	}
	adviser, planned := mover.NewAdviser(v), &state.Draft{Operation: d.Operation}
	planned.Created, planned.Changes = time.Now(), nil
	for _, c := range d.Changes {
		if c := *c; d.PolicyOf(&c).Tasks != change.Keep {
			estimate(v, adviser, planned, &c)
			planned.Changes = append(planned.Changes, &c)
		}
	}
	impacts := forecast(v, d, planned.Changes)
	var warnings []string
	for _, c := range d.Changes {
		for _, w := range impacts[c.Node].Warnings {
			warnings = append(warnings, c.Node+": "+w)
		}
	}
	d.Warnings = append(d.Warnings, warnings[:min(len(warnings), mostWarnings)]...)
}
