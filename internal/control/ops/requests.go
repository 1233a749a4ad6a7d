package ops

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/internal/operation"
)

// Submit starts an operation on some nodes, or on a dry run returns each node's plan.
func (s *Service) Submit(ctx context.Context, sub Submission, r api.Request) (api.Operation, error) {
	return s.submit(ctx, sub, state.Digest(r), func(v *state.View) (*state.Draft, error) {
		in, warnings, err := intentOf(r.Patch)
		if err := cmp.Or(fault.Invalid.Wrap(err), auth.CheckNodeRequest(sub.By, r.Nodes, r)); err != nil {
			return nil, err
		}
		if in.Restore && sub.By.Kind != auth.Admin {
			return nil, sub.By.MayNot("repair nodes")
		}
		nodes, leftOut, err := selectNodes(v, r, in)
		if err != nil {
			return nil, err
		}
		d := &state.Draft{}
		d.Intent, d.Summary, d.Warnings = in, cmp.Or(in.String(), "repair"), slices.Concat(warnings, leftOut, unpublishWarnings(in, nodes))
		d.Request.Options = operation.Options(r.Options)
		if d.Request.Body, err = json.Marshal(r); err != nil {
			return nil, err
		}
		for _, n := range nodes {
			c := d.Add(n.Name, nil)
			if len(in.Edit.Publish) > 0 {
				c.Intent = new(in.WithFacts(n.Facts))
			}
		}
		return d, cmp.Or(subcluster.CheckEdits(v, d), checkPublished(in, nodes))
	})
}

var errKeepsUnderHook = errors.New("a hook runs only on a node with no tasks; use wait, move or evict")

// intentOf checks a patch, and returns what it wants of each node.
func intentOf(p api.Patch) (in fleet.Intent, warnings []string, err error) {
	in = fleet.Intent{
		Edit:  fleet.Edit{Set: p.AttributePatch(), Unpublish: p.Unpublish, Publish: attributes.Patch{}},
		Disks: p.Disks, NewID: p.NewID, AcceptFiles: p.AcceptFiles,
	}
	if p.Role != "" {
		in.Edit.Role = &change.Role{Name: p.Role, Resources: p.Resources, Static: p.Static}
	} else {
		in.Resources = p.Resources
	}
	for _, name := range p.Publish {
		if slices.Contains(p.Unpublish, name) {
			return in, nil, fmt.Errorf("fact %q is both to be published and to be withdrawn", name)
		}
		in.Edit.Publish[name] = nil // the values are each node's own
	}
	changes := in.String() != ""
	if in.Hook = p.Hook; p.Action != api.ActionMaintain {
		in.Action = fleet.Action(p.Action)
	}
	switch {
	case (p.Action == api.ActionMaintain) != (p.Hook != ""):
		return in, nil, errors.New("the action maintain, and no other, needs the name of a hook")
	case p.Hook != "" && !fleet.IsWord(p.Hook):
		return in, nil, fmt.Errorf("%q is not the name of a hook; give a key under `hooks` in nodeagent.yaml, which alone says what is run", p.Hook)
	case p.Hook != "" && p.Tasks == change.Keep:
		return in, nil, errKeepsUnderHook
	case p.Static && p.Role == "":
		return in, nil, errors.New("static needs a role")
	case p.Repair && (changes || in.Maintains()):
		return in, nil, errors.New("repair cannot be combined with another change")
	case p.Repair:
		return fleet.Intent{Restore: true}, nil, nil
	case in.Maintains() && changes:
		return in, nil, fmt.Errorf("%s cannot be combined with another change", p.Action)
	case !in.Maintains() && !changes:
		return in, nil, errors.New("the request changes nothing; give attributes, facts, a role, resources, disks or an action")
	case in.Action == fleet.Drain && p.Tasks == change.Keep:
		return in, nil, errors.New("a drain cannot keep tasks; use wait, move or evict, or cordon the node instead")
	}
	warnings, err = in.Target(fleet.Spec{}).Check()
	return in, warnings, err
}

// needsNodeagent is false for what attrctl does at the master by itself.
func needsNodeagent(in fleet.Intent) bool {
	return in.Action != fleet.Cordon && in.Action != fleet.Uncordon
}

// selectNodes returns the nodes of a request, and a warning if its selector also matches unmanaged ones that cannot take it.
func selectNodes(v *state.View, r api.Request, in fleet.Intent) (nodes []*state.Node, warnings []string, err error) {
	var unmanaged []*state.Node
	switch {
	case len(r.Nodes) == 0 && strings.TrimSpace(r.Selector) == "":
		return nil, nil, fault.Invalid.Errorf("give nodes or a selector")
	case !needsNodeagent(in):
		nodes, err = v.SelectAny(r.Nodes, r.Selector)
	case len(r.Nodes) == 0:
		unmanaged, _ = v.SelectUnmanaged(r.Selector) // Select finds the same fault
		fallthrough
	default:
		nodes, err = v.Select(r.Nodes, r.Selector)
	}
	var names []string
	for _, n := range unmanaged {
		names = append(names, n.Name)
	}
	switch {
	case err != nil:
	case len(nodes) == 0 && len(names) > 0:
		err = fault.Invalid.Errorf("only unmanaged nodes match %q, and the change needs a nodeagent: %s; %s", r.Selector, api.ListSome(names), state.InstallAdvice)
	case len(nodes) == 0:
		err = fault.Invalid.Errorf("no node matches %q", r.Selector)
	case len(names) > 0:
		warnings = []string{"unmanaged nodes match too, and are left out since they have no nodeagent: " + api.ListSome(names)}
	}
	return nodes, warnings, err
}

// checkPublished refuses to publish a fact that is probably misspelt.
func checkPublished(in fleet.Intent, nodes []*state.Node) error {
	for _, name := range slices.Sorted(maps.Keys(in.Edit.Publish)) {
		if !slices.ContainsFunc(nodes, func(n *state.Node) bool { return n.Facts[name] != "" || n.Spec.Facts[name] != nil }) {
			return fault.Invalid.Errorf("none of these nodes has a fact %q; `attrctl nodes %s` lists that node's", name, nodes[0].Name)
		}
	}
	return nil
}

// unpublishWarnings names the facts to withdraw that are probably misspelt. They
// are no error, since requests are idempotent.
func unpublishWarnings(in fleet.Intent, nodes []*state.Node) (warnings []string) {
	for _, name := range in.Edit.Unpublish {
		if !slices.ContainsFunc(nodes, func(n *state.Node) bool { return n.Spec.Facts[name] != nil }) {
			warnings = append(warnings, fmt.Sprintf("none of these nodes has a published fact %q; "+
				"`attrctl nodes %s` shows where that node's attributes come from", name, nodes[0].Name))
		}
	}
	return warnings
}

// Undo starts the operation that reverses what a finished one did. Options that
// name no task policy take the original's, unless that was evict.
func (s *Service) Undo(ctx context.Context, sub Submission, id string, options api.Options) (api.Operation, error) {
	return s.submit(ctx, sub, state.Digest(options)+id, func(v *state.View) (*state.Draft, error) {
		done, err := findOwn(v, sub.By, id)
		if err != nil {
			return nil, err
		}
		d, err := reverse(v, sub.By, done)
		if err != nil {
			return nil, err
		}
		d.Undoes, d.Summary, d.Request.Options = id, "undo "+done.Summary, operation.Options(options)
		// Nobody is evicted unless this very request says so.
		if options.Tasks == "" && done.Request.Tasks != change.Evict {
			d.Request.Tasks = done.Request.Tasks
		}
		return d, nil
	})
}

func reverse(v *state.View, by auth.Identity, done *state.Operation) (*state.Draft, error) {
	if !done.State.Ended() {
		return nil, fault.Conflict.Errorf("%s has not ended; run `attrctl op cancel %[1]s` first", done.ID)
	}
	if done.Regrouping != nil {
		return subcluster.NewSnapshot(v).Undo(by, done)
	}
	d := &state.Draft{}
	for _, c := range done.Changes {
		switch n := v.Node(c.Node); {
		case !c.InEffect() || n == nil || !n.Enrolled() && needsNodeagent(done.IntentOf(c)):
		case c.Inverse == nil:
			return nil, fault.Conflict.Errorf("%s (%s) cannot be undone", done.ID, done.Summary)
		default:
			d.Add(c.Node, c.Inverse)
		}
	}
	if len(d.Changes) == 0 {
		return nil, fault.Conflict.Errorf("%s changed no node, so there is nothing to undo", done.ID)
	}
	return d, subcluster.CheckEdits(v, d)
}

// PutSubcluster creates a sub-cluster, or replaces its definition.
func (s *Service) PutSubcluster(ctx context.Context, sub Submission, name string, d api.Definition, reason string) (api.Operation, error) {
	return s.regroup(ctx, sub, name, "put"+state.Digest(d), api.Options{Reason: reason}, func(now *subcluster.Snapshot) (*state.Draft, error) {
		return now.Define(sub.By, map[string]api.Definition{name: d}, false, "")
	})
}

// Apply makes several definitions hold.
func (s *Service) Apply(ctx context.Context, sub Submission, a api.Apply) (api.Operation, error) {
	return s.regroup(ctx, sub, "", "apply"+state.Digest(a), a.Options, func(now *subcluster.Snapshot) (*state.Draft, error) {
		return now.Define(sub.By, a.Subclusters, a.Prune, a.Tasks)
	})
}

// DeleteSubcluster gives a sub-cluster's nodes back to the free pool.
func (s *Service) DeleteSubcluster(ctx context.Context, sub Submission, name string, options api.Options) (api.Operation, error) {
	return s.regroup(ctx, sub, name, "delete"+state.Digest(options), options, func(now *subcluster.Snapshot) (*state.Draft, error) {
		return now.Delete(sub.By, name, options.Tasks)
	})
}

// Resize changes how many members a sub-cluster has.
func (s *Service) Resize(ctx context.Context, sub Submission, name string, r api.Resize) (api.Operation, error) {
	return s.regroup(ctx, sub, name, "resize"+state.Digest(r), r.Options, func(now *subcluster.Snapshot) (*state.Draft, error) {
		return now.Resize(sub.By, name, r.Sizing, r.Tasks)
	})
}

// Move takes nodes to a sub-cluster, or to the free pool.
func (s *Service) Move(ctx context.Context, sub Submission, m api.Move) (api.Operation, error) {
	return s.regroup(ctx, sub, "", "move"+state.Digest(m), m.Options, func(now *subcluster.Snapshot) (*state.Draft, error) {
		return now.Move(sub.By, m.Nodes, m.To)
	})
}

// regroup is submit for one sub-cluster, or with no name for the list of them. If-Match is about their definitions.
func (s *Service) regroup(ctx context.Context, sub Submission, name, digest string, options api.Options,
	plan func(*subcluster.Snapshot) (*state.Draft, error),
) (api.Operation, error) {
	etag := sub.IfMatch
	sub.IfMatch = ""
	return s.submit(ctx, sub, digest+name, func(v *state.View) (*state.Draft, error) {
		if err := checkSubclustersMatch(v, etag, name); err != nil {
			return nil, err
		}
		d, err := plan(subcluster.NewSnapshot(v))
		if err != nil {
			return nil, err
		}
		d.Request.Options = operation.Options(options)
		return d, nil
	})
}

func checkSubclustersMatch(v *state.View, etag, name string) error {
	if etag == "" {
		return nil
	}
	var revisions []int64
	for _, c := range v.Subclusters() {
		if !c.Deleting && (name == "" || c.Name == name) {
			revisions = append(revisions, c.Revision)
		}
	}
	switch now := query.ETag(revisions); {
	case name != "" && len(revisions) == 0:
		return fault.Stale.Errorf("there is no sub-cluster %q to match", name)
	case etag != "*" && etag != now:
		return fault.Stale.Errorf("a definition has changed since it was read: the ETag is now %s", now)
	}
	return nil
}
