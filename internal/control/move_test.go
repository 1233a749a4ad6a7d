package control

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/query"
)

func (r *rig) move(to string, options api.Options, nodes ...string) string {
	r.t.Helper()
	return r.started(r.plane.Ops.Move(context.Background(), ops.Submission{By: admin}, api.Move{Nodes: nodes, To: to, Options: options}))
}

// defines fails unless the definitions are those that are written in YAML, and none has a problem.
func (r *rig) defines(text string) {
	r.t.Helper()
	r.pass(time.Second) // for the master to be read again
	var definitions map[string]api.Definition
	r.must(yaml.Unmarshal([]byte("{"+text+"}"), &definitions))
	for name, d := range definitions {
		c := r.subcluster(name)
		got, _ := yaml.Marshal(c.Definition)
		if want, _ := yaml.Marshal(d); string(got) != string(want) || len(c.Problems) > 0 {
			r.t.Fatalf("%s is %q with the problems %q, want %q", name, got, c.Problems, want)
		}
	}
}

func TestAMoveThatDoesNotHappenLeavesNoTrace(t *testing.T) {
	for before, after := range map[string]string{
		"a: {nodes: [node1, node2]}, b: {nodes: [node3]}": "a: {nodes: [node1]}, b: {nodes: [node2, node3]}",
		"a: {size: 2}, b: {size: 1}":                      "a: {size: 1}, b: {size: 2}",
		"a: {min: 2, max: 2}, b: {size: 1}":               "a: {min: 1, max: 2}, b: {size: 2}",
	} {
		for _, end := range []string{"cancel", "skip", "deadline", "rollback"} {
			t.Run(before+" "+end, func(t *testing.T) {
				rigged(t, 4, "100%", func(t *testing.T, r *rig) {
					r.ends(r.apply("a: {nodes: [node1, node2]}, b: {nodes: [node3]}"), api.Succeeded)
					r.ends(r.apply(before), api.Succeeded)
					revision := r.subcluster("a").Revision
					r.locked(func() { r.hosts[0].hidden, r.hosts[0].broken = end != "rollback", true })
					id := r.move("b", api.Options{Deadline: "10s"}, "node1")
					if r.pass(time.Second); end == "cancel" || end == "skip" {
						r.act(id, end, map[string][]string{"skip": {"node1"}}[end]...)
					}
					r.until("it ends", func() bool { return r.op(id).State.Ended() })
					r.pass(time.Minute)
					if r.defines(before); r.subcluster("a").Revision != revision || len(r.allOperations()) != 3 {
						t.Fatalf("a has a new revision, or more was started: %s", r.allOperations()[0].Summary)
					}
					r.ends(r.move("b", api.Options{}, "node2"), api.Succeeded, api.Succeeded)
					r.pass(time.Minute)
					if r.defines(after); r.groups() != "a b b -" {
						t.Fatalf("the groups are %q", r.groups())
					}
				})
			})
		}
	}
}

func TestSizesFollowEachNodeThatMovesThroughRestartRetryAndUndo(t *testing.T) {
	rigged(t, 4, "100%", func(_ *testing.T, r *rig) {
		r.ends(r.apply("a: {size: 3}"), api.Succeeded)
		r.ends(r.apply("a: {size: 3}, b: {size: 0}"), api.Succeeded)
		r.hosts[0].run("web")
		id := r.move("b", api.Options{Deadline: "1m"}, "node1", "node2")
		r.until("one has moved", func() bool { return r.op(id).Counts[api.Succeeded] == 1 })
		r.restartServer()
		r.ends(id, api.Failed, api.Skipped, api.Succeeded)
		r.settles("a b a -")
		r.defines("a: {size: 2}, b: {size: 1}")

		r.hosts[0].run()
		r.act(id, "retry")
		r.ends(id, api.Succeeded)
		r.defines("a: {size: 1}, b: {size: 2}")
		r.ends(r.undoRegroup(id), api.Succeeded)
		r.settles("a a a -")
		r.defines("a: {size: 3}, b: {size: 0}")
	})
}

func TestADefinitionThatIsGivenDuringAMoveStands(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		r.ends(r.apply("a: {nodes: [node1]}, b: {size: 0}"), api.Succeeded)
		r.hosts[0].run("web")
		id := r.move("b", api.Options{}, "node1")
		_, err := r.plane.Ops.PutSubcluster(t.Context(), ops.Submission{By: admin}, "c", api.Definition{Nodes: api.Names{"node1"}}, "")
		refusal(t, err, fault.Invalid, "named by both")
		r.started(r.plane.Ops.PutSubcluster(t.Context(), ops.Submission{By: admin}, "b", sized(2), ""))
		r.hosts[0].run()
		r.ends(id, api.Succeeded)
		r.settles("b b -")
		r.defines("a: {nodes: []}, b: {size: 2}")
	})
}

func TestAskingAgainAfterAMissedDeadlineMovesANode(t *testing.T) {
	// With a second node, attrctl is waiting for that one's tasks by then.
	for nodes, want := range map[int]string{1: "a", 2: "- a"} {
		rigged(t, nodes, "100%", func(t *testing.T, r *rig) {
			for _, h := range r.hosts {
				h.run("web")
			}
			r.ends(r.apply("a: {size: 1, attributes: {rack: b}, tasks: wait, deadline: 1m}"), api.Failed, api.Skipped)
			r.pass(5 * time.Second)
			again := api.Resize{Sizing: sized(1).Sizing, Options: keeping}
			plan, err := r.plane.Ops.Resize(t.Context(), ops.Submission{By: admin, DryRun: true}, "a", again)
			if r.must(err); plan.Nodes[0].Behind != "" {
				t.Errorf("the plan waits behind %s, whose move it takes over", plan.Nodes[0].Behind)
			}
			r.ends(r.started(r.plane.Ops.Resize(t.Context(), ops.Submission{By: admin}, "a", again)), api.Succeeded, api.Succeeded)
			r.settles(want)
		})
	}
}

func TestAPlanShowsDefinitionsPoliciesAndWhatFollows(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		dry := ops.Submission{By: admin, DryRun: true}
		has := func(got []string, want ...string) {
			t.Helper()
			if !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		created := r.apply("a: {size: 1, tasks: evict, evict_after: 5m}, b: {nodes: []}, c: {from: rack=c, size: 1, tasks: evict}")
		has(r.ends(created, api.Succeeded).Definitions[:2], "a is created: evict_after 5m; size 1; tasks evict", "b is created: nodes []")

		plan, err := r.plane.Ops.Move(t.Context(), dry, api.Move{Nodes: []string{"node1"}, To: "b"})
		r.must(err)
		has(plan.Definitions, "a: size 1 -> 0", "b: nodes +node1")
		has([]string{string(plan.Nodes[0].TaskPolicy), plan.Nodes[0].EvictAfter}, "evict", "5m")

		plan, err = r.plane.Ops.Undo(t.Context(), dry, created, api.Options{})
		r.must(err)
		has(plan.Definitions, "a is deleted", "b is deleted", "c is deleted")
		has([]string{string(plan.Nodes[0].TaskPolicy)}, "wait")

		has(r.plans(retag("b", keeping, "node3")).FollowUps)
		has(r.plans(retag("c", keeping, "node3")).FollowUps, "node3 joins c (tasks: evict)")
		r.submit(retag("c", keeping, "node3"))
		r.settles("a - c")
	})
}

func TestAnUndoDoesNotOverwriteWhatItsPlanDidNotShow(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		id := r.ends(r.submit(retag("b", keeping)), api.Succeeded).ID
		plan, err := r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin, DryRun: true}, id, api.Options{})
		r.must(err)
		r.ends(r.submit(retag("c", keeping)), api.Succeeded)
		_, err = r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin, Plan: plan.Digest}, id, api.Options{})
		refusal(t, err, fault.Stale, "no longer the one that was shown")
	})
}

func TestRequestsThatChangeNothingDoNotEraseTheHistory(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		created := r.ends(r.apply("a: {size: 1}"), api.Succeeded)
		cancelled := r.submit(retag("b", keeping))
		r.act(cancelled, "cancel")
		for range keptOperations + 100 {
			r.apply("a: {size: 1}")
			r.pass(time.Millisecond)
		}
		r.pass(time.Second)
		list := r.plane.Query.Operations(query.OperationFilter{}, 2*keptOperations)
		if len(list) != keptOperations+2 || r.op(created.ID).State != api.Succeeded || !r.op(cancelled).State.Ended() {
			t.Errorf("%d operations are left", len(list))
		}
	})
}

// hints returns the commands that an operation and the sub-clusters offer just now.
func (r *rig) hints(id string) (commands []string) {
	op := r.op(id)
	texts := append([]string{op.Message}, op.Warnings...)
	for _, n := range op.Nodes {
		texts = append(append(texts, n.Notes...), n.Error, n.Detail, "`"+n.Hint+"`")
	}
	for _, c := range r.plane.Query.Subclusters().Subclusters {
		texts = append(texts, c.Problems...)
	}
	for part := range strings.SplitSeq(strings.Join(texts, "`"), "`") {
		if command, ok := strings.CutPrefix(part, "attrctl "); ok && !strings.HasPrefix(command, "will ") && !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	return commands
}

// follow makes the request that the CLI makes for a command.
func (r *rig) follow(command string) (err error) {
	ctx, words := context.Background(), append(strings.Fields(command), "", "", "")
	switch verb := words[0] + " " + words[1]; {
	case verb == "op show":
		r.op(words[2])
	case verb == "op list", verb == "subcluster list", words[0] == "nodes":
	case verb == "op amend":
		options := map[string]api.Options{
			"--max-unavailable": {MaxUnavailable: "9"}, "--evict-together": {EvictTogether: true}, "--tasks": evicting,
		}[words[3]]
		_, err = r.plane.Ops.Act(admin, words[2], "amend", api.ActionArgs{Options: options})
	case words[0] == "op":
		_, err = r.plane.Ops.Act(admin, words[2], words[1], api.ActionArgs{Nodes: strings.Fields(command)[3:]})
	case verb == "freeze --off":
		_, err = r.plane.Ops.SetFreeze(admin, api.Freeze{})
	case verb == "subcluster resume":
		_, err = r.plane.Ops.PutSubcluster(ctx, ops.Submission{By: admin}, words[2], r.subcluster(words[2]).Definition, "")
	case words[0] == "uncordon":
		r.submit(api.Request{Nodes: words[1:2], Patch: api.Patch{Action: api.ActionUncordon}})
	default:
		err = errors.New("the test does not know this command")
	}
	return err
}

func TestEveryHintWorks(t *testing.T) {
	short := api.Options{Deadline: "10s"}
	busy := func(r *rig) { r.locked(func() { r.hosts[0].hidden = true }) }
	broken := func(r *rig) { r.locked(func() { r.hosts[0].broken = true }) }
	acted := func(r *rig, id, action string) string {
		r.act(id, action)
		return id
	}
	for name, start := range map[string]func(*rig) string{
		"waiting for tasks": func(r *rig) string { busy(r); return r.submit(retag("b", api.Options{}, "node1")) },
		"paused":            func(r *rig) string { return acted(r, r.submit(retag("b", keeping)), "pause") },
		"failed":            func(r *rig) string { broken(r); return r.submit(retag("b", keeping)) },
		"out of time":       func(r *rig) string { busy(r); return r.submit(retag("b", short)) },
		"drain out of time": func(r *rig) string {
			r.hosts[0].run("web")
			return r.submit(api.Request{Nodes: []string{"node1"}, Patch: api.Patch{Action: api.ActionDrain, Options: short}})
		},
		"frozen": func(r *rig) string {
			_, err := r.plane.Ops.SetFreeze(admin, api.Freeze{Frozen: true})
			r.must(err)
			return r.submit(retag("b", keeping))
		},
		"vanished": func(r *rig) string {
			id := r.submit(retag("b", keeping))
			r.awaitEntry("node1 stop")
			r.hosts[0].stop()
			return id
		},
		"regroup cancelled": func(r *rig) string { return acted(r, r.apply("a: {size: 2}"), "cancel") },
		"regroup failed":    func(r *rig) string { broken(r); return r.apply("a: {size: 2}") },
		"regroup replaced":  func(r *rig) string { busy(r); return r.apply("a: {size: 2, deadline: 10s}") },
		"move out of time": func(r *rig) string {
			r.apply("a: {size: 0}")
			busy(r)
			return r.move("a", short, "node1", "node2")
		},
	} {
		// Each hint is followed in a run of its own.
		for i, count := 0, 1; i < count; i++ {
			rigged(t, 3, "1", func(t *testing.T, r *rig) {
				id := start(r)
				r.pass(time.Minute)
				hints := r.hints(id)
				if count = len(hints); count <= i {
					t.Errorf("%s: there is no hint in %+v", name, r.op(id))
				} else if err := r.follow(hints[i]); err != nil {
					t.Errorf("%s: attrctl %s: %v", name, hints[i], err)
				}
			})
		}
	}
}

func TestRepairGivesANodeWhatIsOnRecord(t *testing.T) {
	rigged(t, 1, "1", func(t *testing.T, r *rig) {
		before := r.node("node1").Attributes
		r.ends(r.submit(retag("b", keeping)), api.Succeeded)
		r.locked(func() { r.hosts[0].attributes = before })
		repair := api.Request{Nodes: []string{"node1"}, Patch: api.Patch{Repair: true}}
		_, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: teamA}, repair)
		refusal(t, err, fault.Forbidden, "repair nodes")
		r.ends(r.submit(repair), api.Succeeded)
		r.shows("b")
	})
}
