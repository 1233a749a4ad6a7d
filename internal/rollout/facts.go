package rollout

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/facts"
)

// noteFacts keeps a node's facts, and reports whether they changed rec. A faulty
// file removes none, or a typing error could put the node out of its sub-cluster.
func (e *Engine) noteFacts(n *node, f api.Facts, rec *nodeRecord) bool {
	if _, ok := f.Values[e.SubclusterKey]; ok {
		// Selectors would take a free node for a member.
		f.Values = maps.Clone(f.Values)
		delete(f.Values, e.SubclusterKey)
		f.Problem = cmp.Or(f.Problem, fmt.Sprintf("a fact cannot be called %q, which names a node's sub-cluster; rename it", e.SubclusterKey))
	}
	values := f.Values
	if n.factsProblem = f.Problem; f.Problem != "" {
		values = map[string]string{}
		maps.Copy(values, f.Values)
		maps.Copy(values, n.Facts)
		delete(values, e.SubclusterKey) // it may have been stored under another key
	}
	if maps.Equal(values, n.Facts) {
		return false
	}
	if err := facts.Check(values); err != nil {
		n.factsProblem = err.Error()
		return false
	}
	rec.Facts = values
	return true
}

// checkPublished refuses to publish a fact that is probably misspelt.
func checkPublished(in intent, nodes []*node) error {
	for _, name := range slices.Sorted(maps.Keys(in.Edit.Publish)) {
		if !slices.ContainsFunc(nodes, func(n *node) bool { return n.Facts[name] != "" || n.Spec.Facts[name] != nil }) {
			return api.Invalid(fmt.Errorf("none of these nodes has a fact %q; `attrctl nodes %s` lists that node's", name, nodes[0].Name))
		}
	}
	return nil
}

// unpublishWarnings names the facts to withdraw that are probably misspelt. They
// are no error, since asking twice for the same has to succeed.
func unpublishWarnings(in intent, nodes []*node) (warnings []string) {
	for _, name := range in.Edit.Unpublish {
		if !slices.ContainsFunc(nodes, func(n *node) bool { return n.Spec.Facts[name] != nil }) {
			warnings = append(warnings, fmt.Sprintf("none of these nodes has a published fact %q; `attrctl nodes %s` shows where that node's attributes come from", name, nodes[0].Name))
		}
	}
	return warnings
}

// of returns in with n's own values for the facts to publish. A fact that n no
// longer has is withdrawn.
func (in intent) of(n *node) intent {
	own := in
	own.Edit.Publish, own.Edit.Unpublish = attributes.Patch{}, slices.Clone(in.Edit.Unpublish)
	for _, name := range slices.Sorted(maps.Keys(in.Edit.Publish)) {
		if value, ok := n.Facts[name]; ok {
			own.Edit.Publish[name] = []string{value}
		} else {
			own.Edit.Unpublish = append(own.Edit.Unpublish, name)
		}
	}
	return own
}
