package rollout

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/fleet"
	"github.com/attrctl/attrctl/restart"
)

// A Submission is who asks for a change, and on what conditions.
type Submission struct {
	By     Identity
	DryRun bool
	// Plan, if set, is the digest of the dry run that was agreed to.
	Plan string
	// Key makes a repeat of the request return the first one's operation.
	Key string
	// IfMatch is an ETag of the one node, or of the list of the nodes concerned.
	IfMatch string
}

// ETag returns the entity tag of one node, or of a list of them.
func ETag(nodes ...api.Node) string {
	var latest int64
	for _, n := range nodes {
		latest = max(latest, n.Revision)
	}
	return strconv.Quote(fmt.Sprintf("%d-%d", latest, len(nodes)))
}

// Submit starts an operation, or on a dry run returns each node's plan.
func (e *Engine) Submit(ctx context.Context, s Submission, r api.Request) (api.Operation, error) {
	return e.submit(ctx, s, digest(r), func() (*operation, error) {
		in, warnings, err := intentOf(r.Patch)
		if err != nil {
			return nil, api.Invalid(err)
		}
		if s.By.Kind == Node && !ownAffair(s.By, r) {
			return nil, api.Errorf(http.StatusForbidden, "a node may change only its own attributes and files, within the server's budget")
		}
		if len(r.Nodes) == 0 && strings.TrimSpace(r.Selector) == "" {
			return nil, api.Invalid(errors.New("give nodes or a selector"))
		}
		nodes, err := e.selectNodes(r.Nodes, r.Selector)
		if err != nil {
			return nil, err
		}
		if len(nodes) == 0 {
			return nil, api.Invalid(fmt.Errorf("no node matches %q", r.Selector))
		}
		if err := cmp.Or(e.checkOwned(in, nodes), checkPublished(in, nodes)); err != nil {
			return nil, err
		}
		op := &operation{opRecord: opRecord{Request: r, Intent: in, Summary: in.String(), Warnings: warnings}}
		for _, n := range nodes {
			var own *intent
			if len(in.Edit.Publish) > 0 {
				own = new(in.of(n))
			}
			op.add(n.Name, own)
		}
		return op, nil
	})
}

func ownAffair(by Identity, r api.Request) bool {
	return slices.Equal(r.Nodes, []string{by.Name}) && r.Role == "" && r.Resources == "" && len(r.Disks) == 0 && r.Action == "" && r.MaxUnavailable == ""
}

// add gives a new operation a part. A nil intent means the operation's.
func (op *operation) add(node string, in *intent) {
	op.parts = append(op.parts, &part{op: op, partRecord: partRecord{NodeChange: api.NodeChange{Node: node, State: api.Pending}, Intent: in}})
}

func digest[T any](request T) string {
	data, _ := json.Marshal(request) // requests arrive as JSON
	return api.HashToken(string(data))
}

// submit is the way in for every operation. build runs under the lock.
func (e *Engine) submit(ctx context.Context, s Submission, digest string, build func() (*operation, error)) (api.Operation, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if i := slices.IndexFunc(e.history, func(op *operation) bool { return op.Key == s.Key && e.startedBy(s.By, op) }); s.Key != "" && !s.DryRun && i >= 0 {
		if e.history[i].Digest != digest {
			return api.Operation{}, api.Invalid(fmt.Errorf("this Idempotency-Key was used for another request, operation %s", e.history[i].ID))
		}
		return e.history[i].view(0), nil
	}
	op, err := build()
	if err != nil {
		return api.Operation{}, err
	}
	if err := cmp.Or(checkTerms(op.Request.Terms), e.checkScope(s.By, op)); err != nil {
		return api.Operation{}, err
	}
	if err := e.checkMatch(op, s.IfMatch); err != nil {
		return api.Operation{}, err
	}
	op.sortParts()
	if s.Plan != "" && s.Plan != op.planDigest() {
		return api.Operation{}, api.Errorf(http.StatusPreconditionFailed, "the plan is no longer the one that was shown, so nothing was changed; ask again to see the new one")
	}
	op.By, op.Key, op.Digest, op.Created = s.By.String(), s.Key, digest, time.Now()
	if s.DryRun {
		return e.preview(ctx, op), nil
	}
	if err := e.checkBacklog(s.By, op); err != nil {
		return api.Operation{}, err
	}
	if err := e.commit(e.enqueue(op)...); err != nil {
		return api.Operation{}, err
	}
	return op.view(0), nil
}

// enqueue returns the writes that start a new operation.
func (e *Engine) enqueue(op *operation) []write {
	for op.ID == "" || e.ops[op.ID] != nil {
		op.ID = "op-" + strings.ToLower(rand.Text()[:8])
	}
	rec := op.opRecord
	rec.State, rec.Order, rec.Queued = api.Running, e.nextRevision(), time.Now()
	writes := append([]write{e.putOperation(op, rec)}, op.with...)
	op.with = nil
	for _, p := range op.parts {
		writes = append(writes, e.putPart(p, p.partRecord))
	}
	return writes
}

func checkTerms(t api.Terms) error {
	_, err := t.Policy()
	if err == nil && t.MaxUnavailable != "" {
		_, err = fleet.ParseBudget(t.MaxUnavailable)
	}
	if err != nil {
		return api.Invalid(err)
	}
	return nil
}

// checkMatch also fails while a node has a change ahead of it, since that will
// alter the node before this one's turn comes.
func (e *Engine) checkMatch(op *operation, etag string) error {
	if etag == "" || etag == "*" {
		return nil
	}
	var nodes []api.Node
	for _, p := range op.parts {
		for _, other := range e.history {
			if q := other.part(p.Node); !other.State.Ended() && q != nil && !q.State.Ended() {
				return api.Errorf(http.StatusPreconditionFailed, "operation %s is about to change %s", other.ID, p.Node)
			}
		}
		if n := e.nodes[p.Node]; n != nil {
			nodes = append(nodes, api.Node{Revision: n.Revision})
		}
	}
	if now := ETag(nodes...); etag != now {
		return api.Errorf(http.StatusPreconditionFailed, "the nodes have changed since they were read: the ETag is now %s", now)
	}
	return nil
}

// Undo starts the operation that reverses what a finished one did. Terms that
// name no task policy take the original's, unless that was evict.
func (e *Engine) Undo(ctx context.Context, s Submission, id string, terms api.Terms) (api.Operation, error) {
	return e.submit(ctx, s, digest(terms)+id, func() (*operation, error) {
		done, err := e.operation(id)
		if err == nil {
			err = e.checkAuthor(s.By, done)
		}
		if err != nil {
			return nil, err
		}
		if !done.State.Ended() {
			return nil, api.Errorf(http.StatusConflict, "%s has not ended; run `attrctl op cancel %[1]s` first", id)
		}
		// Nobody is evicted unless this very request says so.
		if terms.Tasks == "" && done.Request.Tasks != restart.Evict {
			terms.Tasks = done.Request.Tasks
		}
		if done.Regrouping != nil {
			return e.undoRegroup(s.By, done, terms)
		}
		op := &operation{opRecord: opRecord{Request: api.Request{Patch: api.Patch{Terms: terms}}, Undoes: id, Summary: "undo " + done.Summary}}
		headed := e.headed()
		for _, p := range done.parts {
			switch {
			case p.State != api.Succeeded || e.nodes[p.Node] == nil:
			case p.Inverse == nil:
				return nil, api.Errorf(http.StatusConflict, "%s (%s) cannot be undone", id, done.Summary)
			default:
				if err := e.checkStaysEligible(e.nodes[p.Node], p.Inverse.Edit, headed[p.Node]); err != nil {
					return nil, err
				}
				op.add(p.Node, p.Inverse)
			}
		}
		if len(op.parts) == 0 {
			return nil, api.Errorf(http.StatusConflict, "%s changed no node, so there is nothing to undo", id)
		}
		return op, nil
	})
}
