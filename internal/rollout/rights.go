package rollout

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

// These list what nodes and automation may ask for, by the names in JSON. A field or
// a verb that is added to the API is for admins alone until it is listed here.
var (
	nodeRequestFields = []string{"nodes", "selector", "attributes", "accept_files", "tasks", "deadline", "evict_after", "reason"}

	automationPolicies    = []restart.Action{"", restart.Wait, restart.Keep}
	automationVerbs       = []string{"pause", "resume", "cancel", "amend", "skip"}
	automationTermsFields = []string{"tasks", "deadline", "evict_after", "reason"}
	automationSteerFields = append([]string{"nodes"}, automationTermsFields...)
	// A quota or a weight is a claim on nodes beyond the token's, and a static role
	// covers the static reservations of others.
	automationRoleFields       = []string{"name", "resources"}
	automationDefinitionFields = []string{
		"from", "nodes", "size", "min", "max", "spread", "attributes", "role", "role_only",
		"tasks", "deadline", "evict_after", "max_unavailable", "replace_after", "target", "cooldown",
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

// checkNodeRequest holds a node's credential to what `nodeagent apply` needs.
func checkNodeRequest(by Identity, r api.Request) error {
	const rule = "a node may change only its own attributes and files, within the server's budget"
	if !slices.Equal(r.Nodes, []string{by.Name}) {
		return api.Errorf(http.StatusForbidden, rule)
	}
	if field := unlisted(r, nodeRequestFields...); field != "" {
		return api.Errorf(http.StatusForbidden, "%s; for %s, use attrctl with an admin's token", rule, field)
	}
	return nil
}

// checkGentle refuses automation a task policy, or a field, that is not on its lists.
// A drain ends every task on a node, whoever launched it.
func (i Identity) checkGentle(tasks restart.Action, unlistedField string) error {
	switch {
	case !slices.Contains(automationPolicies, tasks):
		return i.mayNot("%s tasks; use wait or keep, and have your scheduler end its own", tasks)
	case unlistedField != "":
		return i.mayNot("set %s, since it is held to the server's budget and turns; leave that out", unlistedField)
	}
	return nil
}

// onlyDynamicRole reports whether in sets a dynamic role and nothing else.
func (in intent) onlyDynamicRole() bool {
	return in.Edit.Role != nil && unlisted(in, "edit") == "" && unlisted(in.Edit, "role") == "" &&
		unlisted(in.Edit.Role, automationRoleFields...) == ""
}
