package rollout

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

func TestAFoldThatFailsLosesNothingThatUndoNeeds(t *testing.T) {
	for name, kept := range map[string]bool{"before the write": false, "after the write": true} {
		t.Run(name, func(t *testing.T) {
			rigged(t, archiveAfter, "100%", func(t *testing.T, r *rig) {
				id := r.submit(retag("b", api.Options{}))
				folds := 0
				r.store.setFault(func() (bool, error) { // under the engine's lock
					if !r.engine.ops[id].State.Ended() {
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
				r.pass(startupWait)
				r.restartServer()
				if after, _ := json.Marshal(r.op(id).Nodes); string(after) != string(before) {
					t.Fatalf("before: %s\nafter: %s", before, after)
				}
				r.ends(r.started(r.engine.Undo(t.Context(), Submission{By: admin}, id, api.Options{})), api.Succeeded)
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
			if count[kindPart] != parts || count[kindArchive] != archives {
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
		r.pass(startupWait)
		r.steer(id, "retry")
		r.ends(id, api.Succeeded)
		stored(1, 1)
		outlivesARestart(id)
		r.shows("b b b b b b b b b b")

		for range keptOperations {
			r.steer(r.submit(retag("b", api.Options{}, "node1")), "cancel")
			r.pass(time.Millisecond)
		}
		r.pass(time.Minute)
		stored(keptOperations, 0)
	})
}
