package change

import (
	"errors"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/resources"
)

// A Role asks that a node, or part of it, be reserved. The name "*" gives back.
type Role struct {
	Name string `json:"name"`
	// Resources is how much to reserve. Empty means all that can be.
	Resources string `json:"resources,omitempty"`
	// Static sets the role in the agent's flags, which takes a soft restart.
	Static bool `json:"static,omitempty"`
}

// Check reports what is wrong with r on any node.
func (r Role) Check() error {
	if err := resources.CheckRole(r.Name); err != nil {
		return err
	}
	part, err := resources.Parse(r.Resources, "*")
	switch {
	case err != nil:
		return fmt.Errorf("resources: %w", err)
	case r.Resources == "":
		return nil
	case r.Name == "*":
		return errors.New(`role "*" gives everything back and takes no resources; to keep a part, ask for the present role with that part`)
	case len(part) == 0:
		return errors.New(`the resources come to nothing; to give everything back, ask for role "*"`)
	case slices.ContainsFunc(part, func(r resources.Resource) bool { return !r.Movable() || len(r.Reservations) > 0 }):
		return fmt.Errorf("give the resources for role %q without roles of their own, as in cpus:2;mem:1024", r.Name)
	}
	return nil
}
