package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/subcluster"
	"github.com/attrctl/attrctl/resources"
)

// tryApply applies definitions that are written in YAML, and deletes the rest.
func (r *rig) tryApply(text string) (api.Operation, error) {
	a := api.Apply{Prune: true}
	r.must(yaml.Unmarshal([]byte("{"+text+"}"), &a.Subclusters))
	return r.plane.Ops.Apply(context.Background(), ops.Submission{By: admin}, a)
}

func (r *rig) apply(text string) string {
	r.t.Helper()
	op, err := r.tryApply(text)
	r.must(err)
	return op.ID
}

func (r *rig) undoRegroup(id string) string {
	r.t.Helper()
	op, err := r.plane.Ops.Undo(context.Background(), ops.Submission{By: admin}, id, api.Options{})
	r.must(err)
	return op.ID
}

func (r *rig) subcluster(name string) api.Subcluster {
	r.t.Helper()
	c, err := r.plane.Query.Subcluster(name)
	r.must(err)
	return c
}

// groups returns each host's label, with a dash for none.
func (r *rig) groups() string {
	var got []string
	r.locked(func() {
		for _, h := range r.hosts {
			got = append(got, cmp.Or(h.attributes.Map()[fleet.DefaultSubclusterKey], "-"))
		}
	})
	return strings.Join(got, " ")
}

// settles fails unless the hosts come to have these labels, and then nothing more
// is started for longer than placement remembers a failure.
func (r *rig) settles(want string) {
	r.t.Helper()
	r.until("the groups are "+want, func() bool { return r.groups() == want })
	before := len(r.allOperations())
	r.pass(failureMemory + time.Minute)
	if all := r.allOperations(); r.groups() != want || len(all) != before {
		r.t.Fatalf("the groups went from %q to %q, lastly by %q", want, r.groups(), all[0].Summary)
	}
}

func TestSizedSubclusterPicksAnotherForASkippedNode(t *testing.T) {
	rigged(t, 3, "100%", func(_ *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].hidden = true })
		r.ends(r.apply("a: {size: 2, deadline: 10s}"), api.Failed, api.Skipped, api.Succeeded)
		r.settles("- a a")
	})
}

func TestNodeThatAnOperatorSkipsIsNotPickedAgain(t *testing.T) {
	rigged(t, 2, "100%", func(_ *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].hidden = true })
		id := r.apply("a: {size: 1}")
		r.pass(time.Second)
		r.act(id, "skip", "node1")
		r.settles("- a")
	})
}

func TestFailureHaltsASubclusterUntilAnOperatorActs(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		r.locked(func() { r.hosts[0].broken = true })
		id := r.apply("a: {size: 2}")
		r.ends(id, api.Failed)
		r.restartServer()
		r.settles("- - -")
		if c := r.subcluster("a"); c.Shortfall != 2 || !strings.Contains(fmt.Sprint(c.Problems), id) {
			t.Errorf("a is %+v", c)
		}
		r.act(id, "skip")
		r.settles("- a a")
	})
}

func TestCancelledRegroupStaysCancelledUntilAskedForAgain(t *testing.T) {
	rigged(t, 2, "100%", func(_ *testing.T, r *rig) {
		id := r.apply("a: {size: 2}")
		r.act(id, "cancel")
		r.settles("- -")
		r.ends(r.apply("a: {size: 2}"), api.Succeeded)
		r.settles("a a")
	})
}

func TestNodesOnTheirWayAreNotPickedTwice(t *testing.T) {
	rigged(t, 3, "1", func(t *testing.T, r *rig) {
		r.apply("a: {size: 2}")
		if op := r.op(r.apply("a: {size: 2}, b: {size: 2}")); len(op.Nodes) != 1 || op.Nodes[0].Node != "node3" {
			t.Errorf("the second operation moves %+v", op.Nodes)
		}
		r.restartServer()
		r.settles("a a b")
	})
}

func TestDefinitionIsNotStoredWithoutItsOperation(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		commits := 0
		r.store.setFault(func() (bool, error) {
			commits++
			return commits == 1, errDisk
		})
		_, err := r.tryApply("a: {size: 1}")
		refusal(t, err, fault.StoreUnavailable, errDisk.Error())
		r.stopServer()
		r.store.setFault(nil)
		r.startServer()
		if all := r.allOperations(); len(all) != 1 || all[0].By != "admin" || r.subcluster("a").Wanted != 1 {
			t.Errorf("the one commit that was kept left %+v", all)
		}
	})
}

func TestGoneMemberIsReplacedAndTheSizeHoldsOnItsReturn(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 1, replace_after: 1m}"), api.Succeeded)
		r.hosts[0].crash()
		if r.pass(50 * time.Second); r.groups() != "a -" || r.subcluster("a").Shortfall != 1 {
			t.Fatalf("ahead of time the groups are %q", r.groups())
		}
		r.settles("a a")
		r.hosts[0].boot()
		r.settles("a -")
	})
}

func TestDeletionWaitsForAnOfflineMember(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 2}"), api.Succeeded)
		r.hosts[0].stop()
		r.ends(r.apply(""), api.Failed, api.Skipped, api.Succeeded)
		if !r.subcluster("a").Deleting {
			t.Error("a is not shown as being deleted")
		}
		r.hosts[0].start()
		r.settles("- -")
		_, err := r.plane.Query.Subcluster("a")
		refusal(t, err, fault.NotFound, "no sub-cluster")
	})
}

func TestUndoRestoresDefinitionsAndTheVeryMembers(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {nodes: [node2, node4]}"), api.Succeeded)
		sized := r.apply("a: {size: 2, tasks: evict}")
		pruned := r.apply("b: {size: 1}")
		r.ends(pruned, api.Succeeded)
		_, err := r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, sized, api.Options{})
		refusal(t, err, fault.Conflict, "undo the later operation first")
		r.ends(r.undoRegroup(pruned), api.Succeeded)
		r.settles("- a - a")

		grown := r.apply("a: {size: 4, tasks: evict}")
		r.ends(grown, api.Succeeded)
		r.hosts[0].run("web")
		r.undoRegroup(grown)
		if r.pass(time.Minute); r.groups() != "a a - a" || len(r.seen("drain")) > 0 {
			t.Errorf("the groups are %q after %q; undo must wait, and not evict", r.groups(), r.seen(""))
		}
	})
}

func TestTasksFollowThePolicyOfTheSubclusterThatTheyRunIn(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("mild: {size: 1}, rough: {size: 1, tasks: evict}"), api.Succeeded)
		r.hosts[0].run("web")
		r.hosts[1].run("batch")
		id := r.apply("mild: {nodes: [node2]}, rough: {nodes: [node1], tasks: evict}")
		if r.pass(time.Minute); r.groups() != "mild mild" || !slices.Equal(r.seen("drain"), []string{"node2 drain"}) {
			t.Fatalf("the groups are %q after %q", r.groups(), r.seen(""))
		}
		r.amend(id, api.Options{Tasks: change.Keep})
		r.ends(id, api.Succeeded)
		if foreign := r.subcluster("rough").Foreign; len(foreign) != 1 || foreign[0].ID != "web.node1" {
			t.Errorf("the foreign tasks are %+v", foreign)
		}
	})
}

func TestSubclusterLimitCountsNodesThatJoinLeaveOrChange(t *testing.T) {
	rigged(t, 8, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {nodes: [node1, node2, node3, node4], max_unavailable: 2}"), api.Succeeded)
		r.ends(r.submit(retag("b", api.Options{}, "node1", "node2", "node3", "node4")), api.Succeeded)
		r.ends(r.apply("a: {nodes: [node5, node6, node7, node8], max_unavailable: 2}"), api.Succeeded)
		if most := r.store.mostGrants(); most != 2 {
			t.Errorf("%d nodes changed at once, want 2", most)
		}
	})
}

func TestElasticSubclusterGrowsFromNothingAndGivesIdleNodesBack(t *testing.T) {
	rigged(t, 4, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {max: 3, cooldown: 2m}"), api.Succeeded)
		from := r.plane.Query.Revision()
		_, err := r.plane.Subclusters.Demand(admin, "a", api.Demand{Nodes: 9, TTL: "30s"})
		r.must(err)
		r.until("a has grown", func() bool { return r.groups() == "a a a -" })
		r.hosts[1].run("batch")
		if r.pass(2 * time.Minute); r.groups() != "a a a -" {
			t.Errorf("within the cool-down the groups are %q", r.groups())
		}
		r.settles("- a - -")
		log := fmt.Sprint(r.plane.Query.Events(t.Context(), from))
		for _, reason := range []string{"its scheduler has work queued, but its max is 3", "no more than 0 for 2m0s", "node1 leaves a"} {
			if !strings.Contains(log, reason) {
				t.Errorf("%q is not among %s", reason, log)
			}
		}
	})
}

func TestBadDefinitionsAreRefused(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		for text, why := range map[string]string{
			"007: {size: 1}":                                      "number",
			"inf: {size: 1}":                                      "number",
			"'a;b:c': {size: 1}":                                  "letters, digits",
			"a: {}":                                               "give nodes, a size",
			"a: {size: 1, max: 2}":                                "only one of",
			"a: {size: -1}":                                       "from 0",
			"a: {min: 3, max: 2}":                                 "above max",
			"a: {max: 2, target: 0.8}":                            "percentage",
			"a: {size: 1, from: 'os:linux'}":                      "not a term",
			"a: {size: 1, tasks: kill}":                           "wait, keep, move or evict",
			"a: {size: 1, role_only: true}":                       "need a role",
			"a: {size: 1, weight: .nan}":                          "weight",
			"a: {size: 1, attributes: {subcluster: b}}":           "leave it out",
			"a: {size: 1, attributes: {ssd: }}":                   "ssd",
			"a: {nodes: [node9]}":                                 `no node "node9"`,
			"a: {nodes: [node1], from: rack=b}":                   "does not match",
			"a: {nodes: [node1]}, b: {nodes: [node1]}":            "named by both",
			"a: {size: 1, role: x/y, quota: {limits: {cpus: 1}}}": "top-level",
			"a: {size: 0, role: x, weight: 2}, b: {size: 0, role: x, weight: 3}": "differ",
		} {
			_, err := r.tryApply(text)
			refusal(t, err, fault.Invalid, why)
		}
		if list := r.plane.Query.Subclusters(); len(list.Subclusters) > 0 {
			t.Errorf("stored %+v", list)
		}
	})
}

func TestSubclusterKeyCannotChangeUnderItsMembers(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 1}"), api.Succeeded)
		if _, err := New(Config{Store: r.store, SubclusterKey: "pool"}); err == nil || !strings.Contains(err.Error(), "--subcluster-key subcluster") {
			t.Errorf("got %v", err)
		}
	})
}

func TestADefinitionIsReadBackAsItWasGiven(t *testing.T) {
	given := map[string]api.Definition{}
	r := &rig{t: t, plane: planeOn(t, Config{Store: &memoryStore{}})}
	r.must(yaml.Unmarshal([]byte(`
elastic: {from: os=linux, min: 0, max: 2, spread: rack, attributes: {a: b}, role: web, static: true, quota: {limits: {cpus: 1}}, weight: 2,
  tasks: evict, deadline: 9m, evict_after: 1m, max_unavailable: 5%, replace_after: 2m, target: 50%, cooldown: 3m}
sized: {size: 1, role: db, role_only: true}
every: {all: true, labels: {owner: alice}}
listed: {nodes: []}`), &given))
	unset := map[string]bool{}
	for _, field := range reflect.VisibleFields(reflect.TypeFor[api.Definition]()) {
		unset[field.Name] = true
	}
	for name, d := range given {
		r.started(r.plane.Ops.PutSubcluster(t.Context(), ops.Submission{By: admin}, name, d, ""))
		if got := r.subcluster(name).Definition; !reflect.DeepEqual(got, d) {
			t.Errorf("got %+v, want %+v", got, d)
		}
		// Digests of the two forms are in stores, and must agree.
		if stored := r.plane.state.Snapshot().Subcluster(name).Definition; state.Digest(stored) != state.Digest(d) {
			t.Errorf("%s is stored with other JSON", name)
		}
		maps.DeleteFunc(unset, func(field string, _ bool) bool { return !reflect.ValueOf(d).FieldByName(field).IsZero() })
	}
	if len(unset) > 0 {
		t.Errorf("no definition here has %v", unset)
	}
}

func TestConstraintsKeepARoleAsText(t *testing.T) {
	r := &rig{t: t, plane: planeOn(t, Config{Store: &memoryStore{}, SubclusterKey: "pool"})}
	r.apply(`a: {size: 0, role: 'r"$(x)'}`)
	for _, want := range []string{`["r\"$(x)"]`, `spark.mesos.role='r"$(x)'`, "spark.mesos.constraints=pool:a", "{'pool': 'a'}"} {
		if got := fmt.Sprint(r.subcluster("a").Constraints); !strings.Contains(got, want) {
			t.Errorf("%s is not in %s", want, got)
		}
	}
}

func TestMarathonIsGivenNoRoleThatItRejects(t *testing.T) {
	r := &rig{t: t, plane: planeOn(t, Config{Store: &memoryStore{}})}
	r.apply(`a: {size: 0, role: eng/web}`)
	if got := fmt.Sprint(r.subcluster("a").Constraints); strings.Contains(got, "acceptedResourceRoles") || !strings.Contains(got, "spark.mesos.role=eng/web") {
		t.Errorf("the lines are %s", got)
	}
}

// Every node is a full member of one of 500 elastic sub-clusters, and each of those
// wants more, so that each tick searches the whole fleet in vain.
func BenchmarkReconcile(b *testing.B) {
	groups := make([]state.SubclusterRecord, 500)
	for i := range groups {
		groups[i] = state.SubclusterRecord{Name: fmt.Sprint("q", i), Definition: fleet.Definition{From: "os=linux", Max: new(50)}}
	}
	nodes := make([]state.NodeRecord, 5000)
	for i := range nodes {
		name := groups[i%len(groups)].Name
		attrs, _ := attributes.Parse("os:linux;subcluster:" + name)
		layer := fleet.Membership{Subcluster: name, Attributes: attributes.Patch{fleet.DefaultSubclusterKey: {name}}}
		nodes[i] = state.NodeRecord{Name: fmt.Sprint("node", i), Attributes: attrs, Spec: fleet.Spec{Membership: layer}}
	}
	cpus, _ := resources.Parse("cpus:8;mem:1024", "*")
	r := storedFleet(b, groups, nodes, func(state.NodeRecord) change.AgentView {
		return change.AgentView{State: change.State{Resources: cpus}, Load: change.Load{Tasks: []change.Task{{Resources: cpus}}}}
	})
	for b.Loop() {
		r.must(subcluster.NewController(r.plane.state).Reconcile()) // a new one is due at once
	}
	if started := r.allOperations(); len(started) > 0 || r.subcluster("q1").Wanted != 13 {
		b.Fatalf("%d operations, and q1 is %+v", len(started), r.subcluster("q1"))
	}
}
