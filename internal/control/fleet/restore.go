package fleet

import (
	"maps"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/restart"
)

// Whole returns what a fresh host must do to be all that s says.
func (s Spec) Whole() restart.Target {
	t := restart.Target{Attributes: s.managed()}
	if s.Role != nil && s.Role.Name != "*" {
		t.Role = s.Role
	}
	return t
}

// Rebased returns s for a host whose files are new, and give its agent these
// attributes. One that has its managed value may be our own work, and keeps its base.
func (s Spec) Rebased(agent attributes.List) Spec {
	base := attributes.Patch{}
	maps.Copy(base, s.Base)
	for name, values := range s.managed() {
		if has := agent.Values(name); !slices.Equal(has, values) {
			base[name] = has
		}
	}
	s.Base = base
	return s
}
