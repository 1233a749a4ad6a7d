package control

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/fleet"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/control/store"
)

// What the manual promises.
const (
	pollGap        = 5 * time.Second
	failureMemory  = 10 * time.Minute
	archiveAfter   = 10
	keptOperations = 1000
	keptEvents     = 10_000
)

var admin = auth.Identity{Kind: auth.Admin, Name: "admin"}

// tb is what testing.T and rapid.T have in common.
type tb interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// A rig is a control plane with fake hosts, a fake master and a store in memory. It
// runs on synctest's clock.
type rig struct {
	t        tb
	budget   fleet.Budget
	takeover bool
	store    *memoryStore
	running  sync.WaitGroup
	// hosts are node1, node2 and so on.
	hosts []*fakeHost

	// mu guards the rest, and the hosts. It is never held over a call to the control plane.
	mu    sync.Mutex
	plane *Plane
	up    context.Context
	crash context.CancelFunc
	// diary has what happened, as in "node1 drain" or "node1 applied".
	diary []string
	// relaunch is how long a framework takes to replace a task. Zero means never.
	relaunch time.Duration
	unplaced []evicted
	launched map[string]time.Time // by task ID
	// warmUp is how long a task takes to pass its health check. Zero means that it has
	// none. sick is the ID of a task that fails it.
	warmUp time.Duration
	sick   string
	labels map[string]map[string]string // by job
	// partial is why the master's picture is, if it is.
	partial string
	// stalled is an agent about which the master never answers.
	stalled string
	// interrupt runs once, as the master is next asked to deactivate or reactivate an agent. Its error is the answer.
	interrupt func() error
	// observed counts the reads of one agent.
	observed int
	// refresh is the fake master's, once it is watched.
	refresh func()
}

// rigged runs a test on a fleet of idle nodes in rack a.
func rigged(t *testing.T, nodes int, budget string, test func(t *testing.T, r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, nodes, budget)
		defer r.close()
		test(t, r)
	})
}

func newRig(t tb, nodes int, budget string) *rig {
	r := &rig{t: t, store: &memoryStore{}}
	var err error
	r.budget, err = fleet.ParseBudget(budget)
	r.must(err)
	r.startServer()
	for i := range nodes {
		h := newFakeHost(r, fmt.Sprint("node", i+1))
		r.locked(func() { r.hosts = append(r.hosts, h) })
		r.must(enrol(r.plane, h.name, h.name))
	}
	for _, h := range r.hosts {
		h.start()
	}
	r.pass(state.StartupWait + time.Second)
	return r
}

func (r *rig) close() {
	for _, h := range r.hosts {
		h.stop()
	}
	r.stopServer()
	r.running.Wait()
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatalf("%v", err)
	}
}

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *rig) startServer() {
	e, err := New(Config{Store: r.store, Master: fakeMaster{rig: r}, Log: slog.New(slog.DiscardHandler), Budget: r.budget, Takeover: r.takeover})
	r.must(err)
	ctx, cancel := context.WithCancel(context.Background())
	r.locked(func() { r.plane, r.up, r.crash = e, ctx, cancel })
	r.running.Go(func() { e.Run(ctx) })
}

func (r *rig) stopServer() {
	r.crash()
	synctest.Wait()
}

func (r *rig) restartServer() {
	r.stopServer()
	r.startServer()
}

// node returns what the state has of a node.
func (r *rig) node(name string) *state.Node {
	r.t.Helper()
	n, err := r.plane.state.Node(name)
	r.must(err)
	return n
}

// write changes the state behind the services' backs.
func (r *rig) write(do func(*state.Tx)) {
	r.t.Helper()
	r.must(r.plane.state.Write(do))
}

// connect has a node online, with no nodeagent behind it.
func (r *rig) connect(name string) { r.write(func(tx *state.Tx) { tx.BeginPoll(name) }) }

// round is one round of a control plane that is not running. It returns the nodes that then hold grants.
func (r *rig) round() (holders []*state.Node) {
	r.t.Helper()
	r.must(r.plane.scheduler.Round(context.Background()))
	r.write(func(tx *state.Tx) { holders = tx.GrantHolders() })
	return holders
}

// storedFleet returns a rig in which nothing runs by itself, on a store that has these
// records. Each node has reported the agent that goes with it, if there are any.
func storedFleet(t tb, subclusters []state.SubclusterRecord, nodes []state.NodeRecord, agent func(state.NodeRecord) change.AgentView) *rig {
	r := &rig{t: t, store: &memoryStore{}}
	records := []store.Record{{Kind: "meta", Name: "attrctl", Value: []byte(`{"version": 1}`)}}
	for _, c := range subclusters {
		c.Key = fleet.DefaultSubclusterKey
		value, err := json.Marshal(c)
		r.must(err)
		records = append(records, store.Record{Kind: "subclusters", Name: c.Name, Value: value})
	}
	for _, n := range nodes {
		n.SecretHash = api.HashToken(n.Name + " stored")
		value, err := json.Marshal(n)
		r.must(err)
		records = append(records, store.Record{Kind: "nodes", Name: n.Name, Value: value})
	}
	r.must(r.store.Commit(records))
	r.budget, _ = fleet.ParseBudget(fleet.DefaultBudget)
	r.plane = planeOn(t, Config{Store: r.store, Budget: r.budget})
	if agent != nil {
		r.write(func(tx *state.Tx) {
			for _, n := range nodes {
				view := agent(n)
				view.AgentID, view.Attributes = n.Name, n.Attributes
				tx.BeginPoll(n.Name)
				tx.ReportStatus(n.Name, &change.Status{Agent: &view})
			}
		})
	}
	return r
}

// showReported has the master show what the nodes of a stored fleet have reported.
func (r *rig) showReported() {
	s := &cluster.Snapshot{Read: time.Now(), Expires: time.Now().Add(time.Hour), Agents: map[string]*cluster.Agent{}}
	for n := range r.plane.state.Snapshot().Nodes() {
		a := &cluster.Agent{ID: n.AgentID, Hostname: n.Name, Active: true, Attributes: n.Attributes, Total: n.Agent.Total}
		for _, t := range n.Agent.Tasks {
			a.Tasks = append(a.Tasks, r.show(t, a.ID))
		}
		s.Agents[a.ID] = a
	}
	r.plane.state.ObserveCluster(s)
}

// pass lets time go by on the fake clock.
func (r *rig) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	for began := time.Now(); !holds(); r.pass(tick) {
		if time.Since(began) > time.Hour {
			all, _ := json.MarshalIndent(r.allOperations(), "", " ")
			r.t.Fatalf("gave up waiting until %s\n%s\n%q", what, all, r.seen(""))
		}
	}
}

func (r *rig) allOperations() (all []api.Operation) {
	for _, op := range r.plane.Query.Operations(query.OperationFilter{}, keptOperations) {
		all = append(all, r.op(op.ID))
	}
	return all
}

// retag returns the request that moves the nodes, or all, to a rack.
func retag(rack string, terms api.Options, nodes ...string) api.Request {
	return api.Request{Nodes: nodes, Selector: "rack", Patch: api.Patch{Attributes: map[string]*string{"rack": &rack}, Options: terms}}
}

func (r *rig) submit(request api.Request) string {
	r.t.Helper()
	op, err := r.plane.Ops.Submit(context.Background(), ops.Submission{By: admin}, request)
	r.must(err)
	return op.ID
}

func (r *rig) act(id, action string, nodes ...string) {
	r.t.Helper()
	_, err := r.plane.Ops.Act(admin, id, action, api.ActionArgs{Nodes: nodes})
	r.must(err)
}

func (r *rig) amend(id string, options api.Options) {
	r.t.Helper()
	_, err := r.plane.Ops.Act(admin, id, "amend", api.ActionArgs{Options: options})
	r.must(err)
}

func (r *rig) op(id string) api.Operation {
	r.t.Helper()
	now, cancel := context.WithCancel(context.Background())
	cancel()
	op, err := r.plane.Query.Operation(now, admin, id, 0)
	r.must(err)
	return op
}

// ends waits for an operation's end, and checks its state and those of its nodes.
func (r *rig) ends(id string, want api.State, nodes ...api.State) api.Operation {
	r.t.Helper()
	r.until(id+" ends", func() bool { return r.op(id).State.Ended() })
	op := r.op(id)
	var got []api.State
	for _, n := range op.Nodes {
		got = append(got, n.State)
	}
	if op.State != want || nodes != nil && !slices.Equal(got, nodes) {
		r.t.Fatalf("ended %s %v (%s), want %s %v", op.State, got, op.Message, want, nodes)
	}
	return op
}

// explains fails unless the i-th node of an operation shows why it waits and what would help.
func (r *rig) explains(id string, i int, detail, hint string) {
	r.t.Helper()
	if n := r.op(id).Nodes[i]; !strings.Contains(n.Detail, detail) || !strings.Contains(n.Hint, hint) {
		r.t.Fatalf("%s is %s with %q and the hint %q; want %q and %q", n.Node, n.State, n.Detail, n.Hint, detail, hint)
	}
}

// seen returns the diary's entries that end in a word.
func (r *rig) seen(word string) (entries []string) {
	r.locked(func() {
		entries = slices.DeleteFunc(slices.Clone(r.diary), func(e string) bool { return !strings.HasSuffix(e, word) })
	})
	return entries
}

func (r *rig) awaitEntry(entry string) {
	r.t.Helper()
	r.until(entry, func() bool { return len(r.seen(entry)) > 0 })
}

// shows fails unless the hosts are in these racks. A deactivated one has a "!".
func (r *rig) shows(want string) {
	r.t.Helper()
	var got []string
	r.locked(func() {
		for _, h := range r.hosts {
			got = append(got, h.attributes.Map()["rack"]+map[bool]string{true: "!"}[h.deactivated])
		}
	})
	if strings.Join(got, " ") != want {
		r.t.Fatalf("the fleet is %q, want %q after %q", strings.Join(got, " "), want, r.seen(""))
	}
}

func refusal(t tb, err error, kind fault.Kind, text string) {
	t.Helper()
	if fault.KindOf(err) != kind || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %q %v, want %q with %q", fault.KindOf(err), err, kind, text)
	}
}

// A memoryStore can fail, and counts the grants that it has held at once.
type memoryStore struct {
	mu      sync.Mutex
	records map[[2]string][]byte
	granted map[string]bool
	peak    int
	// fault, if set, runs ahead of each commit. A kept commit is made even if it fails.
	fault func() (kept bool, err error)
	// writes are those of the commit that fault is asked about.
	writes []store.Record
}

var errDisk = errors.New("no space left on device")

func (s *memoryStore) setFault(next func() (bool, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fault = next
}

func (s *memoryStore) mostGrants() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.peak
}

func (s *memoryStore) Load() (records []store.Record, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range slices.SortedFunc(maps.Keys(s.records), func(a, b [2]string) int { return cmp.Compare(b[1], a[1]) }) {
		records = append(records, store.Record{Kind: key[0], Name: key[1], Value: s.records[key]})
	}
	return records, nil
}

func (s *memoryStore) Commit(writes []store.Record) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writes = writes
	if kept := false; s.fault != nil {
		if kept, err = s.fault(); err != nil && !kept {
			return err
		}
	}
	if s.records == nil {
		s.records, s.granted = map[[2]string][]byte{}, map[string]bool{}
	}
	for _, w := range writes {
		key := [2]string{w.Kind, w.Name}
		if s.records[key] = w.Value; w.Value == nil {
			delete(s.records, key)
		}
		if w.Kind == "nodes" {
			var rec struct{ Grant *struct{ Released bool } }
			if delete(s.granted, w.Name); json.Unmarshal(w.Value, &rec) == nil && rec.Grant != nil && !rec.Grant.Released {
				s.granted[w.Name] = true
			}
		}
	}
	s.peak = max(s.peak, len(s.granted))
	return err
}

func (*memoryStore) Close() error { return nil }
