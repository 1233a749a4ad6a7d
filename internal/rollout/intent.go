package rollout

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/restart"
)

// intentOf checks a patch, and returns what it wants of each node.
func intentOf(p api.Patch) (in intent, warnings []string, err error) {
	in = intent{Edit: fleet.Edit{Set: p.AttributePatch()}, Disks: p.Disks, NewID: p.NewID, AcceptFiles: p.AcceptFiles, Action: p.Action}
	if p.Role != "" {
		in.Edit.Role = &restart.Role{Name: p.Role, Resources: p.Resources, Static: p.Static}
	} else {
		in.Resources = p.Resources
	}
	if in.Edit.Unpublish = p.Unpublish; len(p.Publish) > 0 {
		in.Edit.Publish = attributes.Patch{} // the values are each node's own
	}
	for _, name := range p.Publish {
		if in.Edit.Publish[name] = nil; slices.Contains(p.Unpublish, name) {
			return in, nil, fmt.Errorf("fact %q is both to be published and to be withdrawn", name)
		}
	}
	changes := len(p.Attributes)+len(p.Publish)+len(p.Unpublish) > 0 || p.Role != "" || p.Resources != "" || len(p.Disks) > 0 || p.NewID || p.AcceptFiles
	switch {
	case p.Static && p.Role == "":
		return in, nil, errors.New("static needs a role")
	case p.Action != "" && changes:
		return in, nil, fmt.Errorf("%s cannot be combined with another change", p.Action)
	case p.Action == "" && !changes:
		return in, nil, errors.New("the request changes nothing; give attributes, facts, a role, resources, disks or an action")
	case p.Action == api.ActionDrain && p.Tasks == restart.Keep:
		return in, nil, errors.New("a drain cannot keep tasks; use wait or evict, or cordon the node instead")
	}
	warnings, err = in.target(fleet.Spec{}).Check()
	return in, warnings, err
}

// target returns what a node with the spec s has to do.
func (in intent) target(s fleet.Spec) restart.Target {
	if in.Restore {
		return s.Whole()
	}
	t := s.Target(in.Edit)
	t.Resources, t.NewID, t.AcceptFiles = in.Resources, in.NewID, in.AcceptFiles
	t.DefaultRole, t.Disks = in.DefaultRole, in.Disks
	t.Vacate, t.Activate = in.Action == api.ActionDrain, in.Action == api.ActionUncordon
	// What a node gains goes to its role before the node takes offers again.
	if claim, _ := s.Claim(); t.Role == nil && (t.Resources != "" || len(t.Disks) > 0) && claim.Name != "*" {
		t.Standing = &claim
	}
	return t
}

// resizes reports whether in sets sizes or disks. A static role, or the way out of
// one, only shares them out anew.
func (in intent) resizes() bool {
	return len(in.Disks) > 0 || in.Resources != "" && in.Edit.Role == nil
}

// inverse returns what would bring n back to its present state after in. It is
// nil if nothing can.
func (in intent) inverse(n *node) *intent {
	back := &intent{Edit: n.Spec.Inverse(in.Edit)}
	switch {
	case in.NewID || in.AcceptFiles || in.Restore:
		return nil
	case in.Action != "" && n.Cordon != nil:
		back.Action = api.ActionCordon
	case in.Action != "":
		back.Action = api.ActionUncordon
	}
	if t := in.target(n.Spec); n.agent != nil {
		t = t.Restore(n.agent.State)
		back.Resources, back.DefaultRole, back.Disks = t.Resources, t.DefaultRole, t.Disks
		if r := back.Edit.Role; r != nil && r.Static && !holdsAlready(*r, *n.agent.whole()) {
			back.Edit.Role = &restart.Role{Name: "*"} // it would overwrite the resources that come back
		}
	} else if t.Resources != "" || len(t.Disks) > 0 || t.Role != nil && t.Role.Static {
		return nil // what it had is not known
	}
	return back
}

// holdsAlready reports whether a static role would leave the agent's resources as they are.
func holdsAlready(r restart.Role, agent restart.AgentView) bool {
	c, err := restart.Target{Role: &r}.Estimate(agent, restart.Policy{})
	return err == nil && c.Resources == nil
}

func (in intent) String() string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(in.Edit.Set)) {
		if values := in.Edit.Set[name]; len(values) == 0 {
			words = append(words, name+"-")
		} else {
			words = append(words, name+"="+strings.Join(values, ","))
		}
	}
	if len(words) > 0 {
		words = []string{"set " + strings.Join(words, " ")}
	}
	add := func(when bool, text string) {
		if when {
			words = append(words, strings.TrimSpace(text))
		}
	}
	add(len(in.Edit.Publish) > 0, "publish "+strings.Join(slices.Sorted(maps.Keys(in.Edit.Publish)), " "))
	add(len(in.Edit.Unpublish) > 0, "unpublish "+strings.Join(in.Edit.Unpublish, " "))
	if r := in.Edit.Role; r != nil {
		add(r.Static, "static role "+r.Name+" "+r.Resources)
		add(!r.Static, "role "+r.Name+" "+r.Resources)
	}
	add(in.Resources != "", "resources "+in.Resources)
	for _, d := range in.Disks {
		add(d.Role == "", fmt.Sprintf("%s disk %s", d.Action, d.Root))
		add(d.Role != "", fmt.Sprintf("%s disk %s for role %s", d.Action, d.Root, d.Role))
	}
	add(in.NewID, "new agent ID")
	add(in.AcceptFiles, "accept edited files")
	add(in.Action != "", string(in.Action))
	return strings.Join(words, ", ")
}
