package auth

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/operation"
)

// These list what nodes and automation may ask for, by the names in JSON. A field or
// an action that is added to the API is for admins alone until it is listed here.
var (
	nodeRequestFields = []string{"nodes", "selector", "attributes", "accept_files", "tasks", "deadline", "evict_after", "reason"}

	// A drain ends every task on a node, whoever launched it. A move starts each replacement first.
	automationPolicies     = []change.Action{"", change.Wait, change.Keep, change.Move}
	automationActions      = []string{"pause", "resume", "cancel", "amend", "skip"}
	automationOptionFields = []string{"tasks", "deadline", "evict_after", "reason"}
	// A static role covers the static reservations of others, and `all` knows no limit.
	automationRoleFields       = []string{"name", "resources"}
	automationDefinitionFields = []string{
		"from", "nodes", "size", "min", "max", "spread", "attributes", "role", "role_only",
		"tasks", "deadline", "evict_after", "max_unavailable", "replace_after", "target", "cooldown", "labels", "quota", "weight",
	}
)

// unlisted names a field that is set in request and is not allowed, or returns "".
func unlisted[T any](request T, allowed ...string) string {
	var fields map[string]json.RawMessage
	data, err := json.Marshal(request)
	if err != nil || json.Unmarshal(data, &fields) != nil {
		return "a value that JSON cannot hold"
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(allowed, name) {
			return name
		}
	}
	return ""
}

// CheckNodeRequest holds a node's credential to what `nodeagent apply` needs.
func CheckNodeRequest[T any](by Identity, nodes []string, request T) error {
	const rule = "a node may change only its own attributes and files, within the server's budget"
	if by.Kind != Node {
		return nil
	}
	if !slices.Equal(nodes, []string{by.Name}) {
		return fault.Forbidden.Errorf(rule)
	}
	if field := unlisted(request, nodeRequestFields...); field != "" {
		return fault.Forbidden.Errorf("%s; for %s, use attrctl with an admin's token", rule, field)
	}
	return nil
}

// Owns reports whether a sub-cluster, role or attribute is i's to change. A prefix
// ends at a separator: team-a covers team-a-web and team-a/web, but not team-ab.
func (i Identity) Owns(name string) bool {
	if i.Kind != Automation {
		return true
	}
	const separators = "-._/"
	rest, ok := strings.CutPrefix(name, i.Prefix)
	return ok && (rest == "" || strings.ContainsAny(rest[:1]+i.Prefix[len(i.Prefix)-1:], separators))
}

// MayNot returns the refusal of what is beyond an automation token's scope.
func (i Identity) MayNot(format string, args ...any) error {
	return fault.Forbidden.Wrap(i.refusal(format, args...))
}

// PastLimit is MayNot for what an automation token could have once it holds less.
func (i Identity) PastLimit(format string, args ...any) error {
	return fault.TokenLimit.Wrap(i.refusal(format, args...))
}

func (i Identity) refusal(format string, args ...any) error {
	what := fmt.Sprintf(format, args...)
	if i.Kind != Automation {
		return fmt.Errorf("a token of kind %s may not %s", i.Kind, what)
	}
	return fmt.Errorf("token %s (prefix %s, %d nodes) may not %s", i.Name, i.Prefix, i.MaxNodes, what)
}

// CheckOptions refuses automation a task policy or an option that is not on its lists. One
// that may maintain its nodes may also evict, in an operation that maintains them.
func (i Identity) CheckOptions(o operation.Options, maintains bool) error {
	if i.Kind != Automation {
		return nil
	}
	if mayEvict := i.Maintain && maintains; !mayEvict && !slices.Contains(automationPolicies, o.Tasks) {
		return i.MayNot("%s tasks; use wait, keep or move, or have your scheduler end its own", o.Tasks)
	}
	if field := unlisted(o, automationOptionFields...); field != "" {
		return i.MayNot("set %s, since it is held to the server's budget and turns; leave that out", field)
	}
	return nil
}

// MayAct reports whether i may take an action on an operation of its own.
func (i Identity) MayAct(action string) bool {
	return i.Kind == Admin || i.Kind == Automation && slices.Contains(automationActions, action)
}

// CheckIntent refuses automation any change to a node but a dynamic role.
func (i Identity) CheckIntent(in fleet.Intent) error {
	if i.Kind != Automation {
		return nil
	}
	role := in.Edit.Role
	if role == nil || unlisted(in, "edit")+unlisted(in.Edit, "role")+unlisted(role, automationRoleFields...) != "" {
		return i.MayNot("change anything of a node but its dynamic role; use a sub-cluster")
	}
	return nil
}

// Privilege names something in d that automation may not ask for, or returns "".
func (i Identity) Privilege(d *fleet.Definition) string {
	switch {
	case d == nil:
		return ""
	case d.Role != "" && !i.Owns(d.Role):
		return fmt.Sprintf("the role %q", d.Role)
	case !slices.Contains(automationPolicies, d.Tasks):
		return "tasks: " + string(d.Tasks)
	case d.Weight > i.MaxWeight:
		return fmt.Sprintf("a weight above the token's max weight of %g", i.MaxWeight)
	}
	for _, amounts := range []map[string]float64{d.Quota.Guarantees, d.Quota.Limits} {
		for _, resource := range slices.Sorted(maps.Keys(amounts)) {
			if most := i.MaxQuota.Of(resource); most == 0 || amounts[resource] > most {
				return fmt.Sprintf("a quota of %s, of which the token's max quota is %.12g", resource, most)
			}
		}
	}
	if field := unlisted(d, automationDefinitionFields...); field != "" {
		return "the setting " + field
	}
	for _, name := range slices.Sorted(maps.Keys(d.Attributes)) {
		if !i.Owns(name) {
			return fmt.Sprintf("the attribute %q, whose name lacks the prefix", name)
		}
	}
	return ""
}
