package rollout

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// Undo starts the operation that reverses what a finished one did. Options that
// name no task policy take the original's, unless that was evict.
func (e *Engine) Undo(ctx context.Context, s Submission, id string, terms api.Options) (api.Operation, error) {
	return e.submit(ctx, s, digest(terms)+id, func() (*operation, error) {
		done, err := e.operation(id)
		if err == nil {
			err = e.checkAuthor(s.By, done)
		}
		if err == nil {
			err = done.unpack()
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
		op := &operation{opRecord: opRecord{Request: api.Request{Patch: api.Patch{Options: terms}}, Undoes: id, Summary: "undo " + done.Summary}}
		headed := e.headed()
		for _, p := range done.parts {
			switch {
			case !p.InEffect() || e.nodes[p.Node] == nil:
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

// undoRegroup restores the definitions and the members that done found.
func (e *Engine) undoRegroup(by Identity, done *operation, terms api.Options) (*operation, error) {
	before := done.Regrouping.Before
	switch {
	case before == nil:
		return nil, api.Errorf(http.StatusConflict, "attrctl started %s to keep to a definition, and would do so again; change the sub-cluster instead", done.ID)
	case len(before) == 0:
		return nil, api.Errorf(http.StatusConflict, "%s changed nothing, so there is nothing to undo", done.ID)
	}
	fleet := e.survey()
	r := regroup{by: by, summary: "undo " + done.Summary, terms: terms, undoes: done, definitions: map[string]*api.Definition{}, members: map[string][]string{}}
	var taken []string
	for name, was := range before {
		if now := digest(e.subclusters.all[name].definition()); now != was.After && now != digest(was.Definition) {
			return nil, api.Errorf(http.StatusConflict, "sub-cluster %q has been changed since %s; undo the later operation first", name, done.ID)
		}
		r.definitions[name], r.members[name] = was.Definition, nil
		for _, member := range was.Members {
			n := e.nodes[member]
			if n == nil || was.Definition == nil {
				continue
			}
			at, _ := fleet.layer(n)
			if _, ours := before[at.Subcluster]; ours || at.Subcluster == "" {
				r.members[name] = append(r.members[name], member)
			} else {
				taken = append(taken, fmt.Sprintf("%s has joined %s since, and does not return to %s", member, at.Subcluster, name))
			}
		}
	}
	op, err := fleet.plan(r)
	if err != nil {
		return nil, err
	}
	slices.Sort(taken)
	op.Undoes, op.Warnings = done.ID, append(op.Warnings, taken...)
	return op, nil
}

// adopted reports whether op took a node that no sub-cluster had ever labelled.
func (op *operation) adopted(node string) bool {
	if op == nil {
		return false
	}
	p := op.part(node)
	return p != nil && p.Inverse != nil && len(p.Inverse.Edit.Membership.Attributes) == 0
}
