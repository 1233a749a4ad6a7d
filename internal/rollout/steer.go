package rollout

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// keptSteerings is how many verbs an operation remembers.
const keptSteerings = 100

// Steer applies one of the verbs pause, resume, cancel, amend, retry, skip and
// release to an operation.
func (e *Engine) Steer(by Identity, id, verb string, args api.ActionArgs) (api.Operation, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	op, err := e.operation(id)
	if err == nil {
		err = e.checkSteering(by, op, verb, args)
	}
	if err == nil {
		err = op.unpack()
	}
	if err != nil {
		return api.Operation{}, err
	}
	// An argument that went unheeded could make a verb do more than was meant.
	if len(args.Nodes) > 0 && verb != "retry" && verb != "skip" && verb != "release" {
		return api.Operation{}, api.Errorf(http.StatusUnprocessableEntity, "%s is for the whole operation and takes no nodes; skip leaves nodes out", verb)
	}
	if amends(args) != (verb == "amend") {
		return api.Operation{}, api.Errorf(http.StatusUnprocessableEntity, "amend, and only amend, needs one of tasks, deadline, evict_after, max_unavailable and evict_together")
	}
	for _, name := range args.Nodes {
		if op.part(name) == nil {
			return api.Operation{}, api.Errorf(http.StatusNotFound, "%s does not touch node %q", id, name)
		}
	}
	rec := op.opRecord
	var writes []write
	switch verb {
	case "retry":
		writes, err = e.retry(op, args.Nodes, &rec)
	case "skip":
		writes, err = e.waive(op, args.Nodes, &rec)
	case "release":
		writes, err = e.releaseGrants(op, args.Nodes, by)
	default:
		err = steerRecord(verb, args, &rec)
	}
	if err == nil {
		note := api.ActionRecord{Time: time.Now(), By: by.String(), Verb: verb, ActionArgs: args}
		rec.Actions = append(slices.Clone(rec.Actions[max(0, len(rec.Actions)+1-keptSteerings):]), note)
		err = e.commit(append(writes, e.putOperation(op, rec))...)
	}
	if err != nil {
		return api.Operation{}, err
	}
	for _, p := range op.parts {
		p.estimated = 0 // the policy may be another
	}
	e.Log.Info("operation steered", "id", id, "verb", verb, "by", by.String(), "nodes", args.Nodes)
	e.emit(api.Event{Type: "operation", Operation: id, State: op.State, Message: verb + " by " + by.String()})
	return op.view(0), nil
}

func amends(args api.ActionArgs) bool {
	return args.Tasks != "" || args.Deadline != "" || args.EvictAfter != "" || args.MaxUnavailable != "" || args.EvictTogether
}

func steerRecord(verb string, args api.ActionArgs, rec *opRecord) error {
	// A failed operation may be amended ahead of a retry.
	if rec.State.Ended() && (verb != "amend" || rec.State != api.Failed) {
		return api.Errorf(http.StatusConflict, "%s has ended (%s)", rec.ID, rec.State)
	}
	switch verb {
	case "pause":
		rec.State = api.Paused
	case "resume":
		rec.State = api.Running
	case "cancel":
		rec.State, rec.Cancelling = api.Running, true
	case "amend":
		if args.Tasks == restart.Keep && rec.Intent.Action == api.ActionDrain {
			return api.Invalid(errors.New("a drain cannot keep tasks; use wait or evict, or cancel it"))
		}
		t := &rec.Request.Options
		t.MaxUnavailable, t.EvictTogether = cmp.Or(args.MaxUnavailable, t.MaxUnavailable), t.EvictTogether || args.EvictTogether
		if t.Tasks = cmp.Or(args.Tasks, t.Tasks); t.Tasks != restart.Evict {
			t.EvictAfter = ""
		}
		t.Deadline, t.EvictAfter = cmp.Or(args.Deadline, t.Deadline), cmp.Or(args.EvictAfter, t.EvictAfter)
		return checkTerms(*t)
	default:
		return api.Errorf(http.StatusNotFound, "there is no verb %q", verb)
	}
	return nil
}

// chosen returns the named parts, or if none is named, all that are usual.
func chosen(op *operation, names []string, usual func(*part) bool) []*part {
	names = slices.Sorted(slices.Values(names))
	return slices.DeleteFunc(slices.Clone(op.parts), func(p *part) bool {
		if len(names) > 0 {
			_, named := slices.BinarySearch(names, p.Node)
			return !named
		}
		return !usual(p)
	})
}

// reopen puts an operation that has failed at the back of the queue. Its pending
// parts go on with those retried, unless they are skipped.
func (e *Engine) reopen(op *operation, rec *opRecord, retried, skipped []*part) error {
	if rec.Cancelling {
		return api.Errorf(http.StatusConflict, "%s was cancelled; submit the change again", rec.ID)
	}
	revived := slices.Clone(retried)
	for _, p := range op.parts {
		if rec.State.Ended() && p.State == api.Pending && !slices.Contains(skipped, p) {
			revived = append(revived, p)
		}
	}
	if err := e.checkRevived(op, revived); err != nil {
		return err
	}
	if rec.State.Ended() {
		rec.State, rec.Message, rec.Finished, rec.Order = api.Running, "", time.Time{}, e.nextRevision()
	}
	rec.Queued = time.Now()
	return nil
}

// retry has nodes try again. One that harmed tasks and has the change is not
// restarted a second time.
func (e *Engine) retry(op *operation, names []string, rec *opRecord) ([]write, error) {
	var writes []write
	var retried []*part
	for _, p := range chosen(op, names, (*part).unsettled) {
		part := p.partRecord
		switch {
		case !p.State.Ended() || p.State == api.Succeeded:
			return nil, api.Errorf(http.StatusConflict, "%s is %s; only a node that failed or was skipped can be retried", p.Node, p.State)
		case p.InEffect():
			part.Acknowledged = true
		default:
			part.reset(api.NodeChange{State: api.Pending})
			part.Waited, part.Waived = 0, false
			retried = append(retried, p)
		}
		writes = append(writes, e.putPart(p, part))
	}
	if len(writes) == 0 {
		return nil, api.Errorf(http.StatusConflict, "no node of %s has failed or been skipped and is still to be changed", op.ID)
	}
	return writes, e.reopen(op, rec, retried, nil)
}

// waive lets the operation go on without some of its nodes, and succeed if it has harmed no task.
func (e *Engine) waive(op *operation, names []string, rec *opRecord) ([]write, error) {
	var writes []write
	parts := chosen(op, names, (*part).unsettled)
	for _, p := range parts {
		part := p.partRecord
		part.Waived = true
		switch n := e.holder(p); {
		case p.State == api.Succeeded:
			return nil, api.Errorf(http.StatusConflict, "%s has been changed already", p.Node)
		case p.InEffect():
			part.Acknowledged = true
		case p.State != api.Running:
			part.State, part.Detail, part.Hint, part.Error = api.Skipped, "", "", cmp.Or(p.Error, "skipped by an operator")
		case n != nil:
			writes = append(writes, e.editGrant(n, func(g *grant) { g.Withdrawn, g.Requeue = true, false }))
		}
		writes = append(writes, e.putPart(p, part))
	}
	if len(writes) == 0 {
		return nil, api.Errorf(http.StatusConflict, "no node of %s has failed; name the nodes to skip", op.ID)
	}
	return writes, e.reopen(op, rec, nil, parts)
}

// releaseGrants takes back the grants of the named nodes, or of those offline.
func (e *Engine) releaseGrants(op *operation, names []string, by Identity) ([]write, error) {
	var writes []write
	for _, p := range chosen(op, names, func(p *part) bool { return e.holder(p) != nil && !e.holder(p).online() }) {
		n := e.holder(p)
		if n == nil {
			return nil, api.Errorf(http.StatusConflict, "%s holds no grant of %s", p.Node, op.ID)
		}
		writes = append(writes, e.release(n, "its grant was released by "+by.String())...)
	}
	if len(writes) == 0 {
		return nil, api.Errorf(http.StatusConflict, "no offline node holds a grant of %s; name the node to release", op.ID)
	}
	return writes, nil
}
