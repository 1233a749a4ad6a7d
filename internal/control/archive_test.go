package control

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/store"
)

func TestAFoldThatFailsLosesNothingThatUndoNeeds(t *testing.T) {
	for name, kept := range map[string]bool{"before the write": false, "after the write": true} {
		t.Run(name, func(t *testing.T) {
			rigged(t, archiveAfter, "100%", func(t *testing.T, r *rig) {
				id := r.submit(retag("b", api.Options{}))
				folds := 0
				r.store.setFault(func() (bool, error) {
					if !slices.ContainsFunc(r.store.writes, func(w store.Record) bool { return w.Kind == "archives" }) {
						return true, nil
					}
					folds++
					return kept, errDisk
				})
				before, _ := json.Marshal(r.ends(id, api.Succeeded).Nodes)
				r.pass(time.Second)
				if r.stopServer(); folds == 0 {
					t.Fatal("no fold was tried")
				}
				r.store.setFault(nil)
				r.startServer()
				r.pass(state.StartupWait)
				r.restartServer()
				if after, _ := json.Marshal(r.op(id).Nodes); string(after) != string(before) {
					t.Fatalf("before: %s\nafter: %s", before, after)
				}
				r.ends(r.started(r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, id, api.Options{})), api.Succeeded)
				r.shows("a a a a a a a a a a")
			})
		})
	}
}

func TestAFinishedOperationIsOneRecordAndCanStillBeRetried(t *testing.T) {
	rigged(t, archiveAfter, "100%", func(t *testing.T, r *rig) {
		stored := func(parts, archives int) {
			t.Helper()
			r.pass(time.Second)
			records, err := r.store.Load()
			r.must(err)
			count := map[string]int{}
			for _, rec := range records {
				count[rec.Kind]++
			}
			if count["parts"] != parts || count["archives"] != archives {
				t.Fatalf("the store has %v", count)
			}
		}
		outlivesARestart := func(id string) {
			t.Helper()
			before, _ := json.Marshal(r.op(id).Nodes)
			r.restartServer()
			if after, _ := json.Marshal(r.op(id).Nodes); string(after) != string(before) {
				t.Fatalf("before: %s\nafter: %s", before, after)
			}
		}

		r.hosts[0].stop()
		id := r.submit(retag("b", api.Options{}))
		r.until("it ends", func() bool { return r.op(id).State.Ended() })
		stored(0, 1)
		outlivesARestart(id)

		r.hosts[0].start()
		r.pass(state.StartupWait)
		r.act(id, "retry")
		r.ends(id, api.Succeeded)
		stored(1, 1)
		outlivesARestart(id)
		r.shows("b b b b b b b b b b")

		for range keptOperations {
			r.act(r.submit(retag("b", api.Options{}, "node1")), "cancel")
			r.pass(time.Millisecond)
		}
		r.pass(time.Minute)
		stored(keptOperations+1, 1) // what has changed nothing does not push it out
	})
}

func TestAFinishedOperationIsReadRepeatedRetriedAndUndoneAfterARestart(t *testing.T) {
	for _, nodes := range []int{3, archiveAfter + 1} {
		rigged(t, nodes, "100%", func(t *testing.T, r *rig) {
			submit := func() api.Operation {
				op, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin, Key: "once"}, retag("b", keeping))
				r.must(err)
				return op
			}
			r.hosts[0].run("web")
			r.hosts[1].stop()
			id := submit().ID
			whole := r.ends(id, api.Failed)
			same := func(op api.Operation) {
				t.Helper()
				op.Revision = whole.Revision
				got, _ := json.Marshal(op)
				if want, _ := json.Marshal(whole); string(got) != string(want) {
					t.Fatalf("before: %s\nafter: %s", want, got)
				}
			}
			r.pass(time.Minute)
			if counts := r.plane.Query.Operations(query.OperationFilter{}, 1)[0].Counts; counts[api.Succeeded] != nodes-1 || counts[api.Skipped] != 1 {
				t.Fatalf("the list counts %v", counts)
			}
			if news, err := r.plane.Query.Operation(t.Context(), admin, id, whole.Revision-1); err != nil || len(news.Nodes) > 0 {
				t.Fatalf("the operation's end comes with %+v, %v", news.Nodes, err)
			}
			same(submit())
			r.restartServer()
			same(r.op(id))

			r.hosts[1].start()
			r.pass(time.Minute)
			r.act(id, "retry")
			r.ends(id, api.Succeeded)
			back := r.ends(r.started(r.plane.Ops.Undo(t.Context(), ops.Submission{By: admin}, id, keeping)), api.Succeeded)
			if len(back.Nodes) != nodes || back.Nodes[0].After["rack"] != "a" {
				t.Fatalf("the undo did %+v", back.Nodes)
			}
		})
	}
}
