package control

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
)

// issue makes a token like teamA's, for so many nodes.
func (r *rig) issue(name string, nodes int) {
	r.t.Helper()
	_, err := r.plane.Ops.CreateToken(admin, api.TokenRequest{Name: name, Kind: string(auth.Automation), Scope: api.Scope{Prefix: teamA.Prefix, MaxNodes: nodes}})
	r.must(err)
}

func TestReplacingAbsentMembersStopsAtTheTokensLimit(t *testing.T) {
	rigged(t, 6, "100%", func(t *testing.T, r *rig) {
		r.issue(teamA.Name, teamA.MaxNodes)
		r.ends(r.started(r.applyAs(teamA, "team-a: {size: 2}", false)), api.Succeeded)
		r.hosts[0].crash()
		r.hosts[1].crash()
		r.settles("team-a team-a team-a - - -")
		if got := fmt.Sprint(r.subcluster("team-a").Problems); !strings.Contains(got, "Token ci") || !strings.Contains(got, "attrctl node forget") {
			t.Errorf("the problems are %s", got)
		}

		r.must(r.plane.Nodes.Forget("node1"))
		r.settles("team-a team-a team-a team-a - -")

		r.hosts[2].crash()
		r.restartServer()
		r.settles("team-a team-a team-a team-a - -")
		r.issue("larger", 4)
		r.settles("team-a team-a team-a team-a team-a -")
	})
}

func TestANodeThatATokenMayNotHaveGoesToAnotherSubcluster(t *testing.T) {
	rigged(t, 2, "100%", func(_ *testing.T, r *rig) {
		r.issue(teamA.Name, 1)
		r.ends(r.started(r.applyAs(teamA, "team-a: {size: 1}", false)), api.Succeeded)
		r.started(r.applyAs(admin, "z: {max: 1, cooldown: 24h}", false))
		r.hosts[0].crash()
		r.settles("team-a -")
		_, err := r.plane.Subclusters.Demand(admin, "z", api.Demand{Nodes: 1})
		r.must(err)
		r.settles("team-a z")
	})
}

func TestWhatAnAdminDefinesUnderAPrefixIsNotHeldToItsLimit(t *testing.T) {
	rigged(t, 2, "100%", func(_ *testing.T, r *rig) {
		r.issue(teamA.Name, 1)
		r.ends(r.apply("team-a: {size: 1}"), api.Succeeded)
		r.hosts[0].crash()
		r.settles("team-a team-a")
	})
}
