package display

import (
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

// usualWait is how long a rollout may go without a node starting or ending before it gets advice.
const usualWait = 15 * time.Second

// A Rollout prints an operation's news as it comes. Waiting is part of every rollout,
// so hints are held back until the whole operation has stood still for a while. So are
// the details of a move or a wait, which change with each task.
type Rollout struct {
	w        io.Writer
	op       api.Operation
	progress func(api.NodeChange)

	// mu guards the following fields, and the writer.
	mu    sync.Mutex
	nodes map[string]api.NodeChange // those that have not ended
	// told are the waits that have been printed, and advised the hints.
	told, advised map[string]bool
	// busy are the nodes at a step that takes minutes when all is well. Those behind them need no advice.
	busy    map[string]bool
	stalled bool
	timer   *time.Timer
}

// NewRollout returns a rollout, which has to be closed.
func NewRollout(w io.Writer, op api.Operation) *Rollout {
	r := &Rollout{
		w: w, op: op, progress: Progress(w), nodes: map[string]api.NodeChange{},
		told: map[string]bool{}, advised: map[string]bool{}, busy: map[string]bool{},
	}
	r.timer = time.AfterFunc(usualWait, r.stall)
	return r
}

// Close ends the printing.
func (r *Rollout) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer.Stop()
	clear(r.nodes)
}

// News prints what is new of one node.
func (r *Rollout) News(n api.NodeChange) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n.State != r.nodes[n.Node].State {
		r.stalled = false
		r.timer.Reset(usualWait)
	}
	before := r.nodes[n.Node]
	r.nodes[n.Node] = n
	delete(r.busy, n.Node)
	if moving(n) || n.State == api.Running && (n.Step == change.StepHook || n.Step == change.StepReturn) {
		r.busy[n.Node] = true
	}
	if n.State.Ended() {
		delete(r.nodes, n.Node)
		clear(r.told)
	}
	switch {
	case waiting(n) && waiting(before):
	case !moving(n):
		r.printLocked(n)
	case !moving(before):
		n.Detail = ""
		r.printLocked(n)
	}
	if r.stalled {
		r.adviseLocked(n)
	}
}

func moving(n api.NodeChange) bool { return n.State == api.Running && n.Step == change.StepMove }

func waiting(n api.NodeChange) bool { return n.State == api.Running && n.Step == change.StepWait }

func (r *Rollout) printLocked(n api.NodeChange) {
	n.Hint = ""
	if n.Plan != nil {
		plan := *n.Plan
		plan.Warnings = slices.DeleteFunc(slices.Clone(plan.Warnings), func(w string) bool { return slices.Contains(r.op.Warnings, w) })
		n.Plan = &plan
	}
	// A thousand nodes may wait for the same thing. `op show` has each.
	if n.Detail == "" || len(r.op.Nodes) == 1 || n.State != api.Pending && n.Step != change.StepHold {
		r.progress(n)
	} else if !r.told[n.Detail] {
		r.told[n.Detail] = true
		n.Node, n.Plan = "next nodes", nil
		r.progress(n)
	}
}

func (r *Rollout) stall() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stalled = true
	for _, name := range slices.Sorted(maps.Keys(r.nodes)) {
		n := r.nodes[name]
		if moving(n) || waiting(n) {
			r.printLocked(n)
		}
		r.adviseLocked(n)
	}
	if len(r.nodes) > 0 { // there are none after Close
		r.timer.Reset(usualWait)
	}
}

func (r *Rollout) adviseLocked(n api.NodeChange) {
	// A replacement takes as long as it takes. If it is overdue, the operation pauses and says so.
	overrules := n.Hint == "attrctl op amend "+r.op.ID+" --evict-together"
	if n.Hint == "" || r.advised[n.Hint] || overrules {
		return
	}
	queued := n.State == api.Pending || n.Step == change.StepHold
	if queued && len(r.busy) > 0 {
		return
	}
	r.advised[n.Hint] = true
	Line(r.w, "%s is still waiting; try: %s", n.Node, n.Hint)
}
