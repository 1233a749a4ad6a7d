package control

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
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

// queues has teamA post a demand for whole nodes.
func (r *rig) queues(name string, nodes int) {
	r.t.Helper()
	_, err := r.plane.Subclusters.Demand(teamA, name, api.Demand{Nodes: nodes, TTL: "24h"})
	r.must(err)
}

// shares fails unless queues a and b come to have so many nodes and keep them, with never more than most under the prefix.
func (r *rig) shares(a, b, most int) {
	r.t.Helper()
	r.until(fmt.Sprintf("the queues have %d and %d", a, b), func() bool {
		groups := r.groups()
		if strings.Count(groups, "team-a") > most {
			r.t.Fatalf("the groups are %q", groups)
		}
		return strings.Count(groups, "team-a-a") == a && strings.Count(groups, "team-a-b") == b
	})
	r.settles(r.groups())
}

func TestQueuesShareATokensNodesByWeight(t *testing.T) {
	for _, nodes := range []int{4, 6} { // without a free pool, and with one
		rigged(t, nodes, "100%", func(_ *testing.T, r *rig) {
			platform := teamA
			platform.MaxNodes, platform.MaxWeight = 4, 3
			r.started(r.applyAs(platform, "team-a-a: {max: 9}, team-a-b: {max: 9}", false))
			r.queues("team-a-a", 9)
			r.shares(4, 0, 4)
			r.queues("team-a-b", 9)
			r.shares(2, 2, 4)
			r.started(r.applyAs(platform, "team-a-b: {max: 9, weight: 3}", false))
			r.shares(1, 3, 4)
			r.queues("team-a-b", 0)
			r.shares(4, 0, 4)
			r.started(r.applyAs(platform, "team-a-b: {size: 2}", false))
			r.shares(2, 2, 4)
		})
	}
}

func TestAStarvingQueueGetsASiblingsBusyNodeOnceItsTasksEnd(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		r.issue(teamA.Name, 2)
		r.started(r.applyAs(teamA, "team-a-a: {max: 9}, team-a-b: {max: 9, from: rack=z}", false))
		r.queues("team-a-a", 9)
		r.shares(2, 0, 2)
		r.hosts[0].run("web")
		r.hosts[1].run("web")
		r.queues("team-a-b", 9)
		r.shares(2, 0, 2)
		if got := r.subcluster("team-a-a"); got.Ready != 2 {
			t.Fatalf("a node is given up for a queue that no node suits: %+v", got)
		}

		smaller := teamA
		smaller.MaxNodes = 2
		r.started(r.applyAs(smaller, "team-a-b: {max: 9}", false))
		r.pass(time.Minute)
		if got := r.subcluster("team-a-a"); got.Ready != 1 || r.groups() != "team-a-a team-a-a - -" {
			t.Fatalf("the groups are %q, and a is %+v", r.groups(), got)
		}
		r.locked(func() { r.hosts[0].tasks, r.hosts[1].tasks = nil, nil })
		r.shares(1, 1, 2)
	})
}

func TestALimitOutlastsItsTokenAndHoldsForAMove(t *testing.T) {
	rigged(t, 5, "100%", func(t *testing.T, r *rig) {
		r.issue(teamA.Name, teamA.MaxNodes)
		r.started(r.applyAs(teamA, "team-a-a: {max: 9}", false))
		r.must(r.plane.Ops.RevokeToken(admin, teamA.Name))
		r.restartServer()
		r.queues("team-a-a", 9)
		r.shares(3, 0, 3)
		_, err := r.plane.Ops.Move(context.Background(), ops.Submission{By: teamA}, api.Move{Nodes: []string{"node5"}, To: "team-a-a"})
		refusal(t, err, fault.TokenLimit, "1 more node")
	})
}

func TestAutomationCannotWidenAnAdminsAll(t *testing.T) {
	rigged(t, 5, "100%", func(t *testing.T, r *rig) {
		r.apply("team-a: {all: true, from: rack=b}")
		_, err := r.applyAs(teamA, "team-a: {all: true}", false)
		refusal(t, err, fault.Forbidden, "the setting all")
		r.settles("- - - - -")
	})
}

func TestAutomationSetsQuotasAndWeightsWithinItsMax(t *testing.T) {
	rigged(t, 1, "100%", func(t *testing.T, r *rig) {
		r.stopServer() // the fake master has no quotas to set
		platform := teamA
		platform.MaxQuota, platform.MaxWeight = auth.Quota{CPUs: 3}, 2
		apply := func(queue, settings string) (api.Operation, error) {
			return r.applyAs(platform, fmt.Sprintf("team-a-%s: {size: 0, role: team-a-%[1]s, %s}", queue, settings), false)
		}
		r.started(apply("a", "weight: 2, quota: {guarantees: {cpus: 2}, limits: {cpus: 3}}"))
		for settings, want := range map[string]string{
			"weight: 2.5":                   "max weight of 2",
			"quota: {limits: {cpus: 4}}":    "quota of cpus",
			"quota: {guarantees: {mem: 1}}": "quota of mem",
		} {
			_, err := apply("b", settings)
			refusal(t, err, fault.Forbidden, want)
		}
		_, err := apply("b", "quota: {guarantees: {cpus: 2}}")
		refusal(t, err, fault.TokenLimit, "4 cpus in all")
		r.started(apply("a", "weight: 1"))
		r.started(apply("b", "quota: {guarantees: {cpus: 2}}"))
	})
}
