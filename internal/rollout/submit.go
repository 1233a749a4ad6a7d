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
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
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

// Submit starts an operation, or on a dry run returns each node's plan.
func (e *Engine) Submit(ctx context.Context, s Submission, r api.Request) (api.Operation, error) {
	return e.submit(ctx, s, digest(r), func() (*operation, error) {
		in, warnings, err := intentOf(r.Patch)
		if err != nil {
			return nil, api.Invalid(err)
		}
		if s.By.Kind == Node {
			if err := checkNodeRequest(s.By, r); err != nil {
				return nil, err
			}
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
		warnings = append(warnings, unpublishWarnings(in, nodes)...)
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
		err := e.history[i].unpack()
		return e.history[i].view(0), err
	}
	op, err := build()
	if err != nil {
		return api.Operation{}, err
	}
	if err := cmp.Or(checkTerms(op.Request.Options), e.checkScope(s.By, op)); err != nil {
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

func checkTerms(t api.Options) error {
	_, err := t.Policy()
	if err == nil && t.MaxUnavailable != "" {
		_, err = fleet.ParseBudget(t.MaxUnavailable)
	}
	if err != nil {
		return api.Invalid(err)
	}
	return nil
}
