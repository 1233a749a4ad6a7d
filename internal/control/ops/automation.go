package ops

import (
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
)

// checkScope holds automation to its scope. A draft about sub-clusters has been checked as it was planned.
func checkScope(v *state.View, by auth.Identity, d *state.Draft) error {
	switch {
	case by.Kind != auth.Automation || d.Regrouping != nil:
		return nil
	case takesOutOfService(&d.Operation):
		return checkOwnNodes(v, by, &d.Operation)
	}
	return subcluster.NewSnapshot(v).CheckRoles(by, d)
}

// takesOutOfService reports whether op cordons, drains, maintains or uncordons its nodes.
func takesOutOfService(op *state.Operation) bool {
	return len(op.Changes) > 0 && op.Find(func(c *state.NodeChange) bool { return !op.IntentOf(c).Maintains() }) == nil
}

// checkOwnNodes holds such an operation of automation's to the nodes that are its own, and to the cordons that it has put on.
func checkOwnNodes(v *state.View, by auth.Identity, op *state.Operation) error {
	if !by.Maintain {
		return by.MayNot("cordon, drain or maintain nodes; an admin can make a token that may, with --maintain")
	}
	for _, c := range op.Changes {
		if err := v.Node(c.Node).CheckScope(by, op.IntentOf(c).Action); err != nil {
			return err
		}
	}
	return nil
}
