package auth

import (
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/fleet"
)

var teamA = Identity{Kind: Automation, Name: "ci", Prefix: "team-a", MaxNodes: 3}

func TestAPrefixEndsAtASeparator(t *testing.T) {
	for name, want := range map[string]bool{
		"team-a": true, "team-a-web": true, "team-a/web": true, "team-a.tier": true,
		"team-ab": false, "team": false, "org/team-a": false, "Team-a": false, "*": false, "": false,
	} {
		if teamA.Owns(name) != want {
			t.Errorf("owns %q: %v", name, !want)
		}
	}
	if id := (Identity{Kind: Automation, Prefix: "team-"}); !id.Owns("team-b") || id.Owns("team") {
		t.Error("a prefix that ends in a separator covers what follows it, and only that")
	}
}

func TestOnlyADynamicRoleCountsAsOne(t *testing.T) {
	role := fleet.Edit{Role: &change.Role{Name: "team-a", Resources: "cpus:1"}}
	if teamA.CheckIntent(fleet.Intent{Edit: role}) != nil {
		t.Error("a part of a node for a role is refused")
	}
	for _, in := range []fleet.Intent{
		{}, {Edit: role, DefaultRole: "web"}, {Edit: role, Restore: true}, {Edit: role, NewID: true},
		{Edit: fleet.Edit{Role: role.Role, Unset: []string{"rack"}}}, {Edit: fleet.Edit{Role: &change.Role{Name: "team-a", Static: true}}},
	} {
		if teamA.CheckIntent(in) == nil {
			t.Errorf("%+v is allowed", in)
		}
	}
}
