package control

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/store"
)

// The server dies at each commit of an evicting rollout in turn, just before
// the write or just after it.
func TestARolloutSurvivesACrashAtAnyCommit(t *testing.T) {
	for _, kept := range []bool{false, true} {
		for at, crashed := 1, true; crashed && !t.Failed(); at++ {
			rigged(t, 3, "2", func(t *testing.T, r *rig) {
				serve(r, 2*time.Second, r.hosts...)
				commits, crash := 0, r.crash
				id := r.submit(retag("b", evicting))
				r.store.setFault(func() (bool, error) {
					if commits++; commits < at {
						return true, nil
					}
					crash()
					return kept && commits == at, errDisk
				})
				r.until("the crash", func() bool { return r.up.Err() != nil || r.op(id).State.Ended() })
				if crashed = r.up.Err() != nil; !crashed && at < 15 {
					t.Fatalf("the rollout took only %d commits", at)
				}
				r.stopServer()
				r.pass(3 * time.Second)
				r.store.setFault(nil)
				r.startServer()
				r.ends(id, api.Succeeded)
				r.shows("b b b")
				tookTurns(t, r, 3)
				if stops := r.seen("stop"); len(stops) != 3 || r.store.mostGrants() > 2 {
					t.Errorf("crash at commit %d: %q, with %d grants at once", at, stops, r.store.mostGrants())
				}
			})
		}
	}
}

func TestNothingHappensThatTheStoreDoesNotHave(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		id := r.submit(retag("b", api.Options{}))
		r.awaitEntry("node1 stop")
		r.store.setFault(func() (bool, error) { return false, errDisk })
		_, err := r.plane.Ops.Submit(t.Context(), ops.Submission{By: admin}, retag("c", api.Options{}))
		refusal(t, err, fault.StoreUnavailable, errDisk.Error())
		_, err = r.plane.Ops.Act(admin, id, "cancel", api.ActionArgs{})
		refusal(t, err, fault.StoreUnavailable, errDisk.Error())
		_, err = r.plane.Ops.SetFreeze(admin, api.Freeze{Frozen: true})
		refusal(t, err, fault.StoreUnavailable, errDisk.Error())
		r.pass(time.Minute)
		r.shows("b! a")

		r.store.setFault(nil)
		r.ends(id, api.Succeeded)
		if r.shows("b b"); len(r.allOperations()) != 1 {
			t.Errorf("%+v", r.allOperations())
		}
	})
}

func TestHistoryIsBoundedAndKeepsWhatEndedLast(t *testing.T) {
	rigged(t, 2, "2", func(t *testing.T, r *rig) {
		r.hosts[0].run("batch")
		long := r.submit(retag("b", api.Options{Reason: "new switch"}, "node1"))
		var ids []string
		for range keptOperations + 5 {
			ids = append(ids, r.submit(retag("b", api.Options{}, "node1")))
			r.act(ids[len(ids)-1], "cancel")
			r.pass(time.Millisecond)
		}
		r.hosts[0].run()
		r.ends(long, api.Succeeded)
		r.pass(time.Second)
		r.restartServer()

		records, err := r.store.Load()
		r.must(err)
		parts := len(slices.DeleteFunc(records, func(rec store.Record) bool { return rec.Kind != "parts" }))
		list := r.plane.Query.Operations(query.OperationFilter{}, 2*keptOperations)
		if len(list) != keptOperations+1 || parts != keptOperations+1 || list[len(list)-2].ID != ids[5] {
			t.Errorf("%d operations and %d parts are left", len(list), parts)
		}
		op := r.op(long)
		if n := op.Nodes[0]; op.By != "admin" || op.Created.IsZero() || op.Request.Reason != "new switch" || n.Before["rack"] != "a" || n.After["rack"] != "b" {
			t.Errorf("on record: %+v", op)
		}
	})
}

func TestAStoreThatCannotBeUnderstoodIsRefusedAndLeftAlone(t *testing.T) {
	for want, records := range map[string][]store.Record{
		"run the release that wrote it": {{Kind: "meta", Name: "attrctl", Value: []byte(`{"version": 2}`)}},
		"read nodes/node1 from the store": {
			{Kind: "meta", Name: "attrctl", Value: []byte(`{"version": 1}`)},
			{Kind: "nodes", Name: "node1", Value: []byte(`{"name": `)},
		},
	} {
		s := &memoryStore{}
		if err := s.Commit(records); err != nil {
			t.Fatal(err)
		}
		s.setFault(func() (bool, error) { t.Error("the store was written to"); return false, errDisk })
		if _, err := New(Config{Store: s, Log: slog.New(slog.DiscardHandler)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestEventsResumeOrSayThatSomeWereMissed(t *testing.T) {
	rigged(t, 2, "1", func(t *testing.T, r *rig) {
		after := func(id int64) (events []api.Event, text string) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			events = r.plane.Query.Events(ctx, id)
			for _, ev := range events {
				text += strings.Join(strings.Fields(fmt.Sprint(ev.Type, " ", ev.Node, " ", ev.State)), " ") + ";"
			}
			return events, text
		}
		expect := func(id int64, want string) {
			t.Helper()
			if _, got := after(id); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
		start := r.plane.Query.Revision()
		r.ends(r.submit(retag("b", api.Options{})), api.Succeeded)
		const rest = "node node2 running;node node2 succeeded;operation succeeded;"
		expect(start, "operation running;node node1 running;node node1 succeeded;"+rest)
		events, _ := after(start)
		expect(events[2].ID, rest)
		expect(events[5].ID, "")

		r.restartServer()
		expect(events[2].ID, "reset;")
		expect(r.plane.Query.Revision()+1e9, "reset;")

		start = r.plane.Query.Revision()
		for range 2 * keptEvents {
			_, err := r.plane.Ops.SetFreeze(admin, api.Freeze{})
			r.must(err)
		}
		if events, _ = after(start); events[0].Type != "reset" || len(events) != keptEvents+1 {
			t.Errorf("%d events, from %+v", len(events), events[0])
		}
	})
}
