package rollout

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

// packs leaves an operation alone, and fails unless so many of its parts are then packed.
func (r *rig) packs(id string, want int) {
	r.t.Helper()
	r.pass(packAfter + time.Second)
	r.engine.mu.Lock()
	defer r.engine.mu.Unlock()
	if got := r.engine.ops[id].packed.count; got != want {
		r.t.Fatalf("%d parts are packed, want %d", got, want)
	}
}

func TestAPackedOperationIsReadRepeatedRetriedAndUndoneAsBefore(t *testing.T) {
	for _, nodes := range []int{3, archiveAfter + 1} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			rigged(t, nodes, "100%", func(t *testing.T, r *rig) {
				submit := func() api.Operation {
					op, err := r.engine.Submit(t.Context(), Submission{By: admin, Key: "once"}, retag("b", keeping))
					r.must(err)
					return op
				}
				r.hosts[0].run("web")
				r.hosts[1].stop()
				id := submit().ID
				whole := r.ends(id, api.Failed)
				same := func(op api.Operation) {
					t.Helper()
					got, _ := json.Marshal(op.Nodes)
					if want, _ := json.Marshal(whole.Nodes); string(got) != string(want) {
						t.Fatalf("before: %s\nafter: %s", want, got)
					}
				}

				r.packs(id, nodes-1)
				if counts := r.engine.Operations("", 1)[0].Counts; counts[api.Succeeded] != nodes-1 || counts[api.Skipped] != 1 {
					t.Fatalf("the list counts %v", counts)
				}
				same(r.op(id))
				r.packs(id, nodes-1)
				if news, err := r.engine.Operation(t.Context(), admin, id, whole.Revision-1); err != nil || len(news.Nodes) > 0 {
					t.Fatalf("the operation's end comes with %+v, %v", news.Nodes, err)
				}
				r.packs(id, nodes-1)
				same(submit())
				r.restartServer()
				r.packs(id, nodes-1)
				same(r.op(id))

				r.hosts[1].start()
				r.packs(id, nodes-1)
				r.steer(id, "retry")
				r.ends(id, api.Succeeded)
				r.packs(id, nodes)
				back := r.ends(r.started(r.engine.Undo(t.Context(), Submission{By: admin}, id, keeping)), api.Succeeded)
				if len(back.Nodes) != nodes || back.Nodes[0].After["rack"] != "a" {
					t.Fatalf("the undo did %+v", back.Nodes)
				}
			})
		})
	}
}

func TestANewLeaderPacksTheArchiveAsItLoads(t *testing.T) {
	rigged(t, archiveAfter, "100%", func(t *testing.T, r *rig) {
		id := r.ends(r.submit(retag("b", keeping)), api.Succeeded).ID
		r.packs(id, archiveAfter)
		e, err := New(r.engine.Config)
		r.must(err)
		if op := e.ops[id]; len(op.parts) != 0 || op.size() != archiveAfter {
			t.Fatalf("%d of %d parts are not packed", len(op.parts), op.size())
		}
	})
}

func TestAnOperationStaysWholeForALateResult(t *testing.T) {
	rigged(t, 2, "1", func(_ *testing.T, r *rig) {
		id := vanish(r, "node1 stop")
		r.steer(id, "release", "node1")
		r.ends(id, api.Failed, api.Skipped, api.Succeeded)
		r.packs(id, 0)
		r.hosts[0].start()
		r.pass(5 * time.Second)
		r.ends(id, api.Succeeded, api.Succeeded, api.Succeeded)
		r.packs(id, 2)
	})
}

func TestAPackedOperationLeavesNoRecordWhenItIsPruned(t *testing.T) {
	rigged(t, 2, "100%", func(t *testing.T, r *rig) {
		id := r.ends(r.submit(retag("b", keeping)), api.Succeeded).ID
		r.packs(id, 2)
		for range keptOperations {
			r.steer(r.submit(retag("b", api.Options{}, "node1")), "cancel")
			r.pass(time.Millisecond)
		}
		r.pass(time.Minute)
		records, err := r.store.Load()
		r.must(err)
		for _, rec := range records {
			if strings.HasPrefix(rec.Name, id) {
				t.Errorf("%s/%s is left", rec.Kind, rec.Name)
			}
		}
	})
}
