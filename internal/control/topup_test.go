package control

import (
	"context"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
)

// A ledger is the master and the agent of node1, as far as their resources go.
// Nothing happens on it but by a step of the test.
type ledger struct {
	Master
	*rig
	static, total resources.List
}

func newLedger(t *testing.T) *ledger {
	l := &ledger{rig: &rig{t: t, store: &memoryStore{}}}
	l.declare("cpus:2")
	l.serve(t)
	return l
}

// declare gives the agent some resources, and a MOUNT disk.
func (l *ledger) declare(static string) {
	list, err := resources.Parse(static+";disk:500", "*")
	l.must(err)
	list[len(list)-1].Disk = &resources.Disk{Kind: "MOUNT", Root: "/mnt/a"}
	l.static, l.total = list, list
}

func (l *ledger) serve(t *testing.T) {
	budget, err := fleet.ParseBudget("1")
	l.must(err)
	l.plane = planeOn(t, Config{Store: l.store, Master: l, Budget: budget})
	l.must(l.join("node1"))
	l.connect()
}

func (l *ledger) connect() {
	l.rig.connect("node1")
	l.report(nil)
}

func (l *ledger) view() change.AgentView {
	return change.AgentView{State: change.State{AgentID: "a1", DefaultRole: "*", Resources: l.static, Total: l.total}}
}

func (l *ledger) report(result *change.Result) {
	l.must(l.plane.Nodes.Report(context.Background(), "node1", api.Report{Status: &change.Status{Agent: new(l.view())}, Result: result}))
}

func (l *ledger) Observe(context.Context, string, bool) (change.MasterView, error) {
	return change.MasterView{Registered: true, Active: true, Total: l.total}, nil
}

func (l *ledger) Reserve(_ context.Context, _ string, m change.ReserveCall) error {
	next := m.Resources.Reserved()
	if m.To != nil {
		next = next.Reserved(*m.To)
	}
	l.total = l.total.Minus(m.Resources).Plus(next)
	return plan.CheckCall(m)
}

// grant submits a patch, and returns the result that node1 would report for it.
func (l *ledger) grant(p api.Patch) *change.Result {
	l.submit(api.Request{Nodes: []string{"node1"}, Patch: p})
	g := l.round()[0].Grant
	planned, err := plan.Estimate(g.Target(), l.view(), change.Policy{Tasks: change.Wait})
	l.must(err)
	return &change.Result{ID: g.ID(), Outcome: change.Applied, Change: &planned}
}

// unreserve does what a framework of the disk's role may.
func (l *ledger) unreserve() {
	disk := l.total.Filter(func(r resources.Resource) bool { return r.Disk != nil })
	l.total = l.total.Minus(disk).Plus(disk.Reserved())
}

// keeps fails unless upkeep brings the agent's resources to these roles.
func (l *ledger) keeps(want ...string) {
	l.t.Helper()
	for range 3 {
		l.report(nil)
		l.must(l.plane.upkeep.Reconcile(context.Background()))
	}
	for _, text := range want {
		if !strings.Contains(l.total.String(), text) || l.node("node1").NeedsTopUp {
			l.t.Fatalf("the agent has %s, want %s; needs a top-up: %v", l.total, text, l.node("node1").NeedsTopUp)
		}
	}
}

func diskPatch(action change.DiskAction, root, role string) api.Patch {
	return api.Patch{Disks: []change.DiskChange{{Action: action, Root: root, Role: role}}}
}

func TestADiskThatAFrameworkUnreservesIsKeptForItsRoleAgain(t *testing.T) {
	for role, tag := range map[string]string{"": "", "*": "", "web": "(web)"} {
		t.Run("node's role "+role, func(t *testing.T) {
			l, open := newLedger(t), "disk"+tag+"[MOUNT"
			if role != "" {
				l.report(l.grant(api.Patch{Role: role}))
			}
			l.keeps(open)
			add := diskPatch(change.AddDisk, "/mnt/a/", "db")
			l.report(l.grant(add))
			l.serve(t)
			l.unreserve()
			l.report(nil)
			if n, _ := l.plane.Query.Node("node1"); role != "web" && n.Role != nil {
				t.Errorf("the node shows the role %+v", n.Role)
			}
			l.keeps("disk(db)[MOUNT", "cpus"+tag+":2")
			again := l.grant(add)
			if l.report(again); again.Change.Method != change.None {
				t.Errorf("the reservation is not the one that add makes: %+v", again.Change.Reservations)
			}

			opened := l.grant(diskPatch(change.OpenDisk, "/mnt/a", ""))
			l.unreserve()
			l.report(opened)
			l.keeps(open)
		})
	}
}

func TestADiskThatAnotherHasReservedIsLeftAlone(t *testing.T) {
	l := newLedger(t)
	l.report(l.grant(diskPatch(change.AddDisk, "/mnt/a", "db")))
	l.total = resources.List{l.static[0]}.Plus(l.static[1:].Reserved(resources.Reservation{Role: "db/own", Dynamic: true}))
	l.keeps("disk(db/own)[MOUNT")
}

func TestADiskIsNotKeptWhileAReleasedGrantMayHaveOpenedIt(t *testing.T) {
	l := newLedger(t)
	l.report(l.grant(diskPatch(change.AddDisk, "/mnt/a", "db")))
	l.keeps("disk(db)[MOUNT")
	opened := l.grant(diskPatch(change.OpenDisk, "/mnt/a", ""))
	l.act(l.node("node1").Grant.Operation(), "release", "node1")
	l.unreserve()
	l.report(nil)
	l.must(l.plane.upkeep.Reconcile(t.Context()))
	l.report(opened)
	l.keeps("disk[MOUNT")
}

func TestReadmissionTellsOfSizesThatTheNewHostLacks(t *testing.T) {
	for fresh, want := range map[string]string{"cpus:2": "cpus:8", "cpus:8": ""} {
		l := newLedger(t)
		resized := l.grant(api.Patch{Resources: "cpus:8"})
		l.declare("cpus:8")
		l.report(resized)

		l.write(func(tx *state.Tx) { tx.EndPoll("node1", true) })
		_, err := l.plane.Nodes.Readmit(admin, "node1", api.Readmit{})
		l.must(err)
		l.must(l.join("new"))
		l.declare(fresh)
		l.connect()
		op := l.plane.Query.Operations(query.OperationFilter{}, 1)[0]
		if got := strings.Join(op.Warnings, ""); !strings.HasPrefix(op.Summary, "restore") || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("on a host with %s, %q warns %q", fresh, op.Summary, got)
		}
	}
}
