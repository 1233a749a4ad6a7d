package plan

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

// A workload is a live task or an executor.
type workload struct {
	id        string
	framework change.Framework
	executor  bool
	launching bool
	hazard    string // why a restart could end it
	unheld    string // why a restart could lose its result
	resources resources.List
	advice    change.TaskAdvice
}

// affected returns w as a plan lists it.
func (w workload) affected(reason string, action change.Action) change.Affected {
	return change.Affected{
		ID: w.id, Framework: w.framework.Name, FrameworkID: w.framework.ID, Executor: w.executor, Reason: reason, Action: action,
	}
}

// move says whether w is moved or waited for, and how or why.
func (w workload) move() (change.Action, string) {
	if w.advice.Movable {
		return change.Move, w.advice.Note
	}
	return change.Wait, "it cannot be moved: " + cmp.Or(w.advice.Note, "its framework cannot be asked")
}

func workloads(load change.Load) []workload {
	all := make([]workload, 0, len(load.Tasks)+len(load.Executors))
	for _, t := range load.Live() {
		all = append(all, workload{
			id: t.ID, framework: t.Framework, launching: t.Phase == change.Launching, resources: t.Resources,
			hazard: cmp.Or(t.Hazard, load.StopHazard), unheld: t.Unheld, advice: load.Advice.Of(t.Key()),
		})
	}
	for _, e := range load.Executors {
		all = append(all, workload{id: e.ID, framework: e.Framework, executor: true, resources: e.Resources})
	}
	return all
}

// A cost is what a change would do to a workload that stayed.
type cost int

const (
	unaffected  cost = iota
	passing          // it is at risk only for the moment, so it is waited for and never evicted
	unwanted         // it should leave if it can, and otherwise stays
	tolerable        // it runs on, perhaps where it no longer belongs
	intolerable      // it has to end first
	prohibitive      // it has to end first, and the user has to say how
)

// impact is what a change takes away.
type impact struct {
	method    change.Method
	vacate    bool
	unwanted  []change.TaskKey
	attribute string         // an attribute that is changed or removed
	advised   bool           // the frameworks were asked about the very attributes that are desired
	moving    resources.List // in use, and absent from the desired total
	removed   resources.List // static resources that go
	gained    resources.List // in the desired total, and absent from the current
}

func impactOf(c change.Change, current, desired change.State, load change.Load) impact {
	im := impact{
		method:   c.Method,
		vacate:   desired.Vacant,
		unwanted: desired.Unwanted,
		advised:  load.Advice.Attributes.Equal(desired.Attributes),
		removed:  current.Resources.Minus(desired.Resources),
	}
	// The server plans for whole fleets, and a retag needs none of this arithmetic.
	if !reflect.DeepEqual(current.Total, desired.Total) {
		im.moving = anonymous(load.Used().Intersect(current.Total)).Minus(anonymous(desired.Total))
		im.gained = anonymous(desired.Total).Minus(anonymous(current.Total))
	}
	for _, d := range c.Attributes {
		if len(d.Old) > 0 {
			im.attribute = d.Name
			break
		}
	}
	return im
}

// on returns the highest cost of the change to w, and the reason for it.
func (im impact) on(w workload, policy change.Policy) (string, cost) {
	var moving, uncovered resources.List
	if len(im.moving) > 0 {
		moving = anonymous(w.resources).Intersect(im.moving)
	}
	if len(im.removed) > 0 {
		// Mesos does not check new resources against tasks. It would book the node twice.
		uncovered = releaseIf(moving, Ours).Intersect(im.removed)
	}
	switch {
	case im.method == change.NewID:
		return "would be lost with the agent's ID", prohibitive
	case len(uncovered) > 0:
		return fmt.Sprintf("uses %s, which the new resources would not cover", uncovered), prohibitive
	case im.vacate && (!w.executor || policy.Tasks == change.Evict):
		return "is still on the node", intolerable
	case im.method.Restarts() && !w.executor && !w.framework.Checkpoint:
		return "does not checkpoint and would be lost in a restart", intolerable
	case im.method.Restarts() && w.hazard != "":
		return "could be lost in a restart, because " + w.hazard, intolerable
	case slices.ContainsFunc(moving, Parked):
		// Unlike a role, a disk is not moved later, once it is free.
		return im.describeMove(moving.Filter(Parked)), intolerable
	}

	reason, c := "", unaffected
	switch {
	case !w.executor && slices.Contains(im.unwanted, change.TaskKey{FrameworkID: w.framework.ID, ID: w.id}):
		reason, c = "is foreign to the node's sub-cluster", unwanted
	case im.method.Restarts() && w.unheld != "":
		reason, c = "would be reported as failed if it exited during the restart, because its exit cannot be held: "+w.unheld, tolerable
	case len(moving) > 0:
		reason, c = im.describeMove(moving), tolerable
	case im.attribute != "" && !w.executor && (!im.advised || !w.advice.Allowed):
		reason, c = fmt.Sprintf("may have been placed by attribute %q", im.attribute), tolerable
	}
	if im.method.Restarts() && w.launching && (c == unaffected || policy.Tasks == change.Keep) {
		return "is still launching and would be lost in a restart", passing
	}
	return reason, c
}

// describeMove says what becomes of resources that are in use.
func (im impact) describeMove(used resources.List) string {
	for _, r := range im.gained {
		if r.Role() != "*" && sameKind(r, used[0]) {
			return fmt.Sprintf("uses %s, which will be reserved for role %q", used, r.Role())
		}
	}
	return fmt.Sprintf("uses %s, which will be unreserved", used)
}
