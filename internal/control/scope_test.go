package control

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
)

// teamA may have three nodes.
var teamA = auth.Identity{Kind: auth.Automation, Name: "ci", Prefix: "team-a", MaxNodes: 3}

// applyAs applies definitions that are written in YAML.
func (r *rig) applyAs(by auth.Identity, text string, prune bool) (api.Operation, error) {
	a := api.Apply{Prune: prune}
	r.must(yaml.Unmarshal([]byte("{"+text+"}"), &a.Subclusters))
	return r.plane.Ops.Apply(context.Background(), ops.Submission{By: by}, a)
}

func (r *rig) started(op api.Operation, err error) string {
	r.t.Helper()
	r.must(err)
	return op.ID
}

// beyondScope fails unless err refuses automation in these words.
func beyondScope(t *testing.T, err error, text string) {
	t.Helper()
	kind := fault.Forbidden
	if strings.HasPrefix(text, "hold ") {
		kind = fault.TokenLimit
	}
	refusal(t, err, kind, text)
}

func TestAutomationStaysWithinItsScope(t *testing.T) {
	rigged(t, 6, "100%", func(t *testing.T, r *rig) {
		theirs := r.apply("other: {size: 1}")
		r.settles("other - - - - -")
		r.ends(r.submit(api.Request{Nodes: []string{"node6"}, Patch: api.Patch{Action: api.ActionCordon}}), api.Succeeded)
		for text, want := range map[string]string{
			"other: {size: 0}":                                            `change sub-cluster "other"`,
			"team-ab: {size: 1}":                                          `change sub-cluster "team-ab"`,
			"team-a: {nodes: [node1]}":                                    `belongs to "other"`,
			"team-a: {nodes: [node6]}":                                    "cordoned",
			"team-a: {size: 1, role: web}":                                `the role "web"`,
			"team-a: {size: 1, role: web/team-a}":                         `the role "web/team-a"`,
			"team-a: {size: 1, attributes: {rack: b}}":                    `the attribute "rack"`,
			"team-a: {size: 1, role: team-a, static: true}":               "static",
			"team-a: {size: 1, weight: 9}":                                "weight",
			"team-a: {size: 1, role: team-a, quota: {limits: {cpus: 1}}}": "quota",
			"team-a: {size: 1, tasks: evict}":                             "evict",
			"team-a: {size: 4}":                                           "hold 4 nodes",
			"team-a: {min: 4, max: 5}":                                    "hold 4 nodes",
			"team-a: {all: true}":                                         "the setting all",
			"team-a-1: {size: 2}, team-a-2: {nodes: [node2, node3]}":      "hold 4 nodes",
		} {
			_, err := r.applyAs(teamA, text, false)
			beyondScope(t, err, want)
		}

		ours := r.started(r.applyAs(teamA, "team-a: {size: 2, tasks: move, attributes: {team-a.tier: web}}", true))
		r.settles("other team-a team-a - - -")
		ctx, as, one := context.Background(), ops.Submission{By: teamA}, api.Sizing{Size: new(api.Count(1))}
		for want, try := range map[string]func() (api.Operation, error){
			"hold 4 nodes":   func() (api.Operation, error) { return r.applyAs(teamA, "team-a-2: {size: 2}", false) },
			"did not start":  func() (api.Operation, error) { return r.plane.Ops.Undo(ctx, as, theirs, api.Options{}) },
			"act on or undo": func() (api.Operation, error) { return r.plane.Ops.Act(teamA, theirs, "cancel", api.ActionArgs{}) },
			"evict": func() (api.Operation, error) {
				return r.plane.Ops.Undo(ctx, as, ours, api.Options{Tasks: change.Evict})
			},
			"evict tasks": func() (api.Operation, error) {
				return r.plane.Ops.Act(teamA, ours, "amend", api.ActionArgs{Options: api.Options{Tasks: change.Evict}})
			},
			"release":      func() (api.Operation, error) { return r.plane.Ops.Act(teamA, ours, "release", api.ActionArgs{}) },
			"dynamic role": func() (api.Operation, error) { return r.plane.Ops.Submit(ctx, as, retag("b", api.Options{}, "node2")) },
			"but its dynamic role": func() (api.Operation, error) {
				return r.plane.Ops.Submit(ctx, as, api.Request{Nodes: []string{"node4"}, Patch: api.Patch{Role: "team-a", Unpublish: []string{"os"}}})
			},
			`"other"`: func() (api.Operation, error) {
				return r.plane.Ops.Move(ctx, as, api.Move{Nodes: []string{"node1"}, To: "team-a"})
			},
			`cluster "other"`: func() (api.Operation, error) {
				return r.plane.Ops.DeleteSubcluster(ctx, ops.Submission{By: teamA, DryRun: true}, "other", api.Options{})
			},
			"budget": func() (api.Operation, error) {
				return r.plane.Ops.Resize(ctx, as, "team-a", api.Resize{Sizing: one, Options: api.Options{MaxUnavailable: "100%"}})
			},
		} {
			_, err := try()
			beyondScope(t, err, want)
		}
		r.started(r.plane.Ops.Undo(ctx, as, ours, api.Options{}))
		r.settles("other - - - - -")
	})
}

func TestAutomationMayOnlyResizeWhatAnAdminHasPrivileged(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		r.apply("team-a: {size: 1, attributes: {gpu: shared}}, team-a-big: {max: 9}, other: {max: 1}")
		r.settles("team-a - -")
		_, err := r.plane.Subclusters.Demand(teamA, "team-a-big", api.Demand{Nodes: 9})
		refusal(t, err, fault.TokenLimit, "to 10 nodes")
		_, err = r.plane.Subclusters.Demand(teamA, "other", api.Demand{Nodes: 9})
		beyondScope(t, err, "may not")
		_, err = r.applyAs(teamA, "team-a: {size: 1, from: rack=a, attributes: {gpu: shared}}", false)
		beyondScope(t, err, "do more than resize")
		r.started(r.applyAs(teamA, "team-a: {size: 2, attributes: {gpu: shared}}", true))
		r.settles("team-a team-a -")
	})
}

func TestNodesThatACancelledShrinkLeftStillCount(t *testing.T) {
	rigged(t, 6, "100%", func(t *testing.T, r *rig) {
		r.started(r.applyAs(teamA, "team-a: {size: 3}", false))
		r.settles("team-a team-a team-a - - -")
		_, err := r.plane.Ops.SetFreeze(admin, api.Freeze{Frozen: true})
		r.must(err)
		shrink := r.started(r.applyAs(teamA, "team-a: {size: 0}", false))
		r.started(r.plane.Ops.Act(teamA, shrink, "cancel", api.ActionArgs{}))
		r.ends(shrink, api.Cancelled)
		_, err = r.applyAs(teamA, "team-a-2: {size: 3}", false)
		beyondScope(t, err, "hold 6 nodes")

		again := r.started(r.applyAs(teamA, "team-a: {size: 0}", false))
		r.act(again, "pause")
		_, err = r.plane.Ops.Act(teamA, again, "resume", api.ActionArgs{})
		beyondScope(t, err, "an admin has acted on it")
	})
}

func TestASwapCountsTheOldMembersAndTheNew(t *testing.T) {
	rigged(t, 5, "100%", func(t *testing.T, r *rig) {
		r.ends(r.submit(retag("b", api.Options{}, "node4", "node5")), api.Succeeded)
		r.ends(r.started(r.applyAs(teamA, "team-a: {size: 2, from: rack=a}", false)), api.Succeeded)
		for _, swap := range []string{"{size: 2, from: rack=b}", "{size: 2, from: rack=c}", "{nodes: [node3, node4]}"} {
			_, err := r.applyAs(teamA, "team-a: "+swap, false)
			beyondScope(t, err, "hold 4 nodes")
		}
		r.ends(r.started(r.applyAs(teamA, "team-a: {nodes: [node1, node4]}", false)), api.Succeeded)

		r.hosts[0].run("web")
		r.hosts[3].run("web")
		r.started(r.applyAs(teamA, "team-a: {size: 0}", false))
		_, err := r.applyAs(teamA, "team-a: {size: 2}", false)
		beyondScope(t, err, "hold 4 nodes")
	})
}

func TestAutomationTakesNoBusyNodeFromAnElasticSubcluster(t *testing.T) {
	rigged(t, 2, "100%", func(_ *testing.T, r *rig) {
		r.apply("other: {max: 2, tasks: evict, cooldown: 1s}")
		_, err := r.plane.Subclusters.Demand(admin, "other", api.Demand{Nodes: 2, TTL: "24h"})
		r.must(err)
		r.settles("other other")
		r.hosts[0].run("web")
		r.hosts[1].run("web")
		r.started(r.applyAs(teamA, "team-a: {size: 1}", false))
		r.restartServer()
		r.settles("other other")
		r.started(r.applyAs(admin, "team-a: {size: 1, spread: rack}", false))
		r.awaitEntry("drain")
	})
}

func TestRolesThatAutomationGivesCountTowardItsLimit(t *testing.T) {
	rigged(t, 5, "100%", func(t *testing.T, r *rig) {
		_, err := r.plane.Ops.SetFreeze(admin, api.Freeze{Frozen: true})
		r.must(err)
		role := func(by auth.Identity, name string, nodes ...string) (api.Operation, error) {
			return r.plane.Ops.Submit(context.Background(), ops.Submission{By: by}, api.Request{Nodes: nodes, Patch: api.Patch{Role: name}})
		}
		r.started(role(admin, "web", "node5"))
		r.started(role(teamA, "team-a/web", "node1", "node2"))
		for _, c := range []struct {
			role, want string
			nodes      []string
		}{
			{"team-a", "hold 4 nodes", []string{"node3", "node4"}},
			{"web", `role "web"`, []string{"node3"}},
			{"*", "give back node3", []string{"node3"}},
			{"team-a", "is changing its role", []string{"node5"}},
		} {
			_, err := role(teamA, c.role, c.nodes...)
			beyondScope(t, err, c.want)
		}
		_, err = r.applyAs(teamA, "team-a: {size: 2}", false)
		beyondScope(t, err, "hold 4 nodes")
	})
}

func TestATokenInheritsNothingFromAnEarlierOneOfItsName(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		put := func(name string) (api.Operation, error) {
			return r.plane.Ops.PutSubcluster(context.Background(), ops.Submission{By: teamA, Key: "k"}, name, api.Definition{Nodes: api.Names{"node1"}}, "")
		}
		first := r.started(put("team-a"))
		r.ends(first, api.Succeeded)
		r.issue(teamA.Name, teamA.MaxNodes)
		_, err := r.plane.Ops.Undo(context.Background(), ops.Submission{By: teamA}, first, api.Options{})
		beyondScope(t, err, "did not start")
		if r.started(put("team-a")) == first {
			t.Error("the idempotency key has returned the earlier token's operation")
		}
	})
}

func TestUnfinishedOperationsAreLimitedForEachCaller(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		_, err := r.plane.Ops.SetFreeze(admin, api.Freeze{Frozen: true})
		r.must(err)
		ask := func(i int) (api.Operation, error) {
			return r.plane.Ops.Submit(context.Background(), ops.Submission{By: auth.Identity{Kind: auth.Node, Name: "node1"}}, retag(fmt.Sprint("r", i), api.Options{}, "node1"))
		}
		var last string
		for i := range 10 {
			last = r.started(ask(i))
		}
		_, err = ask(0)
		refusal(t, err, fault.OverLimit, "10 unfinished operations")
		r.submit(retag("b", api.Options{}))
		r.act(last, "cancel")
		r.pass(time.Second)
		r.started(ask(0))
	})
}
