package state

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"reflect"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/operation"
	"github.com/attrctl/attrctl/resources"
)

// A disk keeps nothing, and fails while it has an error.
type disk struct{ err error }

func (*disk) Load() ([]store.Record, error) { return nil, nil }
func (d *disk) Commit([]store.Record) error { return d.err }
func (*disk) Close() error                  { return nil }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withPendingChange returns a state in which node1 is ready for a grant of an operation.
func withPendingChange(t *testing.T) (s *State, d *disk, op *Operation) {
	d = &disk{}
	s, err := Open(Config{Store: d, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	must(t, s.Write(func(tx *Tx) {
		tx.Enrol("node1", "hash1")
		tx.BeginPoll("node1")
		tx.ReportStatus("node1", &change.Status{Agent: &change.AgentView{State: change.State{AgentID: "a1"}}})
		draft := &Draft{}
		draft.Add("node1", nil)
		op = tx.Enqueue(draft)
	}))
	return s, d, op
}

func TestATransactionThatIsNotStoredLeavesNoTrace(t *testing.T) {
	s, d, op := withPendingChange(t)
	before, revision := s.Snapshot(), s.Snapshot().Revision()
	d.err = errors.New("no space left on device")
	err := s.Write(func(tx *Tx) {
		tx.AfterCommit(func() { t.Error("what was to follow the commit has run") })
		tx.Enrol("node2", "hash2")
		tx.SetFreeze(Freeze{Frozen: true})
		tx.AddToken(auth.Token{Identity: auth.Identity{Name: "ci"}, Hash: "hash3"})
		tx.Enqueue(&Draft{})
		tx.Grant(op, "node1")
	})
	if fault.KindOf(err) != fault.StoreUnavailable {
		t.Fatalf("got %v", err)
	}
	after := s.Snapshot()
	after.revision = revision // the numbers that it took are spent
	if !reflect.DeepEqual(before, after) || len(s.index.granted) > 0 {
		t.Errorf("the state has gone from %+v to %+v", before, after)
	}
	now, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, known := s.Identify("hash2"); known || len(s.Events(now, revision)) > 0 {
		t.Error("a credential or an event is left")
	}
}

func TestASnapshotDoesNotChangeAndItsWatchersAreWoken(t *testing.T) {
	s, _, op := withPendingChange(t)
	old := s.Snapshot()
	must(t, s.Write(func(tx *Tx) { tx.Grant(op, "node1") }))
	if old.Node("node1").Grant != nil || old.Operation(op.ID).Changes[0].State != operation.Pending {
		t.Error("the snapshot shows the grant")
	}
	for _, changed := range []<-chan struct{}{old.Node("node1").Changed(), op.Changed()} {
		select {
		case <-changed:
		default:
			t.Error("a watcher sleeps on")
		}
	}
}

func TestAGrantMovesOnlyAsListedAndIsStoredInEachState(t *testing.T) {
	steps := map[string]func(*Tx){
		"activate":   func(tx *Tx) { tx.Activate("node1", nil) },
		"hold":       func(tx *Tx) { tx.Hold("node1") },
		"requeue":    func(tx *Tx) { tx.Requeue("node1") },
		"withdraw":   func(tx *Tx) { tx.Withdraw("node1") },
		"release":    func(tx *Tx) { tx.Release("node1", "it is gone") },
		"deactivate": func(tx *Tx) { tx.RecordDeactivate("node1", "a1") },
		"reactivate": func(tx *Tx) { tx.RecordReactivated("node1") },
		"finish":     func(tx *Tx) { tx.Finish("node1", change.Result{Outcome: change.Cancelled}) },
	}
	const refused = "refused"
	for path, want := range map[string]GrantState{
		"":                                     GrantHeld,
		"activate":                             GrantActive,
		"activate hold":                        GrantHeld,
		"requeue":                              GrantRequeued,
		"activate requeue withdraw":            GrantWithdrawn,
		"activate deactivate finish":           NoGrant,
		"withdraw release":                     GrantReleased,
		"release finish":                       NoGrant,
		"deactivate release reactivate":        GrantReleased,
		"deactivate release finish":            GrantClosed,
		"deactivate release finish reactivate": NoGrant,
		"withdraw requeue":                     refused,
		"requeue activate":                     refused,
		"release withdraw":                     refused,
		"finish release":                       refused,
	} {
		s, _, op := withPendingChange(t)
		err := s.Write(func(tx *Tx) { tx.Grant(op, "node1") })
		for _, step := range strings.Fields(path) {
			must(t, err)
			err = s.Write(steps[step])
		}
		n := s.Snapshot().Node("node1")
		if (err != nil) != (want == refused) || err == nil && n.Grant.State() != want {
			t.Errorf("after %q the grant is %q (%v), want %q", path, n.Grant.State(), err, want)
		}
		var stored NodeRecord
		data, err := json.Marshal(n.NodeRecord)
		must(t, errors.Join(err, json.Unmarshal(data, &stored)))
		if stored.Grant.State() != n.Grant.State() || n.Grant != nil && stored.Grant.HadTurn() != n.Grant.HadTurn() {
			t.Errorf("after %q the store has %s", path, data)
		}
	}
}

func TestTheTasksOfAJobShareTheirResourcesAndLoseNothing(t *testing.T) {
	s, _, _ := withPendingChange(t)
	view := change.AgentView{State: change.State{AgentID: "a1"}}
	for _, text := range []string{
		"cpus:1;mem:64;ports:[80-80]", "cpus:1;mem:64;ports:[81-82,90-90]", "cpus:1;mem:64;ports(web):[91-91]", "cpus(web):1", "ports:[0-0];lanes:[1-2]",
	} {
		held, err := resources.Parse(text, "*")
		must(t, err)
		view.Tasks = append(view.Tasks, change.Task{ID: text, Name: "web", Phase: change.Running, Resources: held})
		must(t, s.Write(func(tx *Tx) { tx.ReportStatus("node1", &change.Status{Agent: &view}) }))
	}
	n := s.Snapshot().Node("node1")
	if !reflect.DeepEqual(view, *n.WholeAgent()) {
		t.Errorf("got %+v, want %+v", n.WholeAgent(), view)
	}
	if &n.Agent.Tasks[0].Resources[0] != &n.Agent.Tasks[1].Resources[0] {
		t.Error("two tasks that differ only in their ports share nothing")
	}
}
