package rollout

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	shared "github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/restart"
)

type operation struct {
	opRecord
	parts    []*part // by node name; once it has ended, less those packed
	packed   pack
	asked    time.Time // when it was last wanted whole
	revision int64
	changed  signal
	// with are stored in the commit that starts the operation.
	with []write
	// unarchived counts the writes of parts since the operation was last archived.
	unarchived int
}

// A part's Step, Detail and Hint change in memory alone.
type part struct {
	partRecord
	op       *operation
	revision int64
	// estimate is the plan as of the node's epoch called estimated.
	estimate  restart.Change
	estimated int64
	// moot is true if the part was granted as one that changes nothing.
	moot bool
	// misjudged is true if the node has had to wait where the estimate saw no
	// cause. It does not count as quick again, or two such would swap for ever.
	misjudged bool
	// working is true while attrctl itself is carrying the part out.
	working bool
}

func (op *operation) sortParts() {
	slices.SortFunc(op.parts, func(a, b *part) int { return cmp.Compare(a.Node, b.Node) })
}

// part returns nil if the operation does not touch the node.
func (op *operation) part(node string) *part {
	i, ok := slices.BinarySearchFunc(op.parts, node, func(p *part, name string) int { return cmp.Compare(p.Node, name) })
	if !ok {
		return nil
	}
	return op.parts[i]
}

// find returns the first part that matches, or nil.
func (op *operation) find(matches func(*part) bool) *part {
	if i := slices.IndexFunc(op.parts, matches); i >= 0 {
		return op.parts[i]
	}
	return nil
}

// first returns the first part in one of the states, or nil.
func (op *operation) first(states ...api.State) *part {
	return op.find(func(p *part) bool { return slices.Contains(states, p.State) })
}

// stoppedBy returns the first part whose failure keeps op from going on, or nil.
func (op *operation) stoppedBy() *part { return op.find((*part).stops) }

func (p *part) stops() bool { return p.State == api.Failed && !p.Acknowledged }

func (p *part) harmed() bool { return len(p.Harmed) > 0 }

// unsettled reports whether p has ended without success, and no operator has answered that.
func (p *part) unsettled() bool {
	return p.stops() || (p.State == api.Skipped || p.State == api.Cancelled) && !p.Waived
}

func (p *part) intent() intent {
	if p.Intent != nil {
		return *p.Intent
	}
	return p.op.Intent
}

// policy returns the operation's policy, less the time already waited.
func (p *part) policy() restart.Policy {
	policy, _ := p.terms().Policy() // checked before it was stored
	if p.Waited > 0 {
		policy.Deadline = max(policy.Limit()-p.Waited, time.Second)
		policy.EvictAfter = max(policy.EvictAfter-p.Waited, 0)
	}
	return policy
}

// partOf returns the part behind n's grant. It is nil only for a released grant
// whose operation has left the history.
func (e *Engine) partOf(n *node) *part {
	if op := e.ops[n.Grant.Operation]; op != nil {
		return op.part(n.Name)
	}
	return nil
}

// holder returns p's node if it holds a grant for p, or else nil.
func (e *Engine) holder(p *part) *node {
	if n := e.nodes[p.Node]; n != nil && n.granted() && n.Grant.Operation == p.op.ID {
		return n
	}
	return nil
}

func (e *Engine) touch(op *operation) {
	op.revision = e.nextRevision()
	op.changed.fire()
}

func (e *Engine) touchPart(p *part) {
	e.touch(p.op)
	p.revision = p.op.revision
}

// explain says what p is waiting for, and which command would help.
func (e *Engine) explain(p *part, detail, hint string) {
	if p.Detail != detail || p.Hint != hint {
		p.Detail, p.Hint = detail, hint
		e.touchPart(p)
	}
}

// view holds only the parts that have changed since the revision after.
func (op *operation) view(after int64) api.Operation {
	v := api.Operation{
		ID: op.ID, State: op.State, Summary: op.Summary, Message: op.Message, Request: op.Request, Undoes: op.Undoes,
		By: op.By, Created: op.Created, Finished: op.Finished, Warnings: op.Warnings, Actions: op.Actions,
		Counts: map[api.State]int{}, Revision: op.revision,
	}
	if op.packed.count > 0 {
		v.Counts[api.Succeeded] = op.packed.count
	}
	if op.Regrouping != nil {
		v.Deletes = op.Regrouping.Deletes
	}
	for _, p := range op.parts {
		v.Counts[p.State]++
		if after == 0 || p.revision > after {
			v.Nodes = append(v.Nodes, p.NodeChange)
			v.Nodes[len(v.Nodes)-1].Move = p.Move
		}
	}
	return v
}

// verdict returns the state in which op ends, and why, or Running.
func (op *operation) verdict() (api.State, string) {
	if op.first(api.Running) != nil {
		return api.Running, ""
	}
	var missed []*part
	pending := 0
	for _, p := range op.parts {
		if p.State == api.Pending {
			pending++
		} else if p.unsettled() {
			missed = append(missed, p)
		}
	}
	failed, harmed := op.stoppedBy(), op.find((*part).harmed)
	switch {
	case failed != nil && pending > 0 && !op.Cancelling:
		return api.Failed, fmt.Sprintf("%s: %s. Stopped with %d more to go; `attrctl op retry %[4]s` or `attrctl op skip %[4]s` carries on",
			failed.Node, failed.Error, pending, op.ID)
	case failed != nil:
		return api.Failed, failed.Node + ": " + failed.Error
	case op.Cancelling && pending+len(missed) > 0:
		return api.Cancelled, "cancelled"
	case pending > 0:
		return api.Running, ""
	case len(missed) > 0 && len(op.parts) == 1:
		return api.Failed, missed[0].Node + ": " + missed[0].Error
	case len(missed) > 0:
		return api.Failed, fmt.Sprintf("%d of %d nodes were skipped; `attrctl op retry %s` tries them again. %s: %s",
			len(missed), len(op.parts), op.ID, missed[0].Node, missed[0].Error)
	case harmed != nil:
		return api.Failed, fmt.Sprintf("no node is left to change, but tasks were harmed; `attrctl op show %s` lists them all. %s: %s",
			op.ID, harmed.Node, shared.NameHarmed(harmed.Harmed))
	}
	return api.Succeeded, ""
}

// conclude ends op if nothing of it is left to run.
func (e *Engine) conclude(op *operation) error {
	state, message := op.verdict()
	state, message = e.awaitShares(op, state, message)
	if state == api.Running {
		return nil
	}
	var writes []write
	for _, p := range op.parts {
		if p.State == api.Pending {
			rec := p.partRecord
			if rec.Detail, rec.Hint = "", ""; op.Cancelling {
				rec.State = api.Cancelled
			}
			writes = append(writes, e.putPart(p, rec))
		}
	}
	rec := op.opRecord
	rec.State, rec.Message, rec.Finished = state, message+e.sequel(op), time.Now()
	return e.commit(append(writes, e.putOperation(op, rec))...)
}

// operation returns an operation, which may be packed.
func (e *Engine) operation(id string) (*operation, error) {
	if op := e.ops[id]; op != nil {
		return op, nil
	}
	return nil, api.Errorf(http.StatusNotFound, "there is no operation %q; `attrctl op list` lists them", id)
}

// Operation returns an operation once it is no longer running, or when ctx
// ends. With a revision in after, any news since then is enough.
func (e *Engine) Operation(ctx context.Context, by Identity, id string, after int64) (api.Operation, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	op, err := e.operation(id)
	if err != nil {
		return api.Operation{}, err
	}
	if by.Kind == Node && op.By != by.String() {
		return api.Operation{}, api.Errorf(http.StatusForbidden, "a node may read only the operations that it started")
	}
	if after > e.clock {
		after = 1 // from a server whose clock was ahead, so everything is news
	}
	e.waitUntil(ctx, &op.changed, func() bool {
		if after > 0 {
			return op.revision > after || op.State.Ended()
		}
		return op.State != api.Running
	})
	err = op.unpack()
	return op.view(after), err
}

// Operations returns the newest operations, without their nodes. An empty state
// matches all.
func (e *Engine) Operations(state api.State, limit int) []api.Operation {
	e.mu.Lock()
	defer e.mu.Unlock()
	list := []api.Operation{}
	for _, op := range slices.Backward(e.history) {
		if len(list) < limit && (state == "" || op.State == state) {
			list = append(list, op.view(e.clock))
		}
	}
	return list
}

// terms returns the task policy for p: the operation's, as far as it has one,
// and otherwise the sub-cluster's.
func (p *part) terms() api.Options {
	t := p.op.Request.Options
	if t.Tasks == "" {
		t.Tasks, t.EvictAfter = p.Options.Tasks, cmp.Or(t.EvictAfter, p.Options.EvictAfter)
	}
	t.Deadline = cmp.Or(t.Deadline, p.Options.Deadline)
	return t
}
