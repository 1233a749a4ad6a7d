package mesossim

import (
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/maintenance"
	"github.com/mesos/mesos-go/api/v1/lib/quota"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
)

type master struct {
	id      string
	flags   daemon.Flags
	guard   daemon.Guard
	started time.Time
	leading time.Time // when it has recovered

	mu          sync.Mutex
	registry    registry
	members     []*member
	frameworks  []*framework // the one that was offered resources longest ago comes first
	removed     []*framework
	offers      []*offer
	completed   []mesos.Task
	lost        []mesos.Task // on unreachable agents
	subscribers []subscriber // the oldest first
	allocating  bool
	next        struct{ agent, framework, offer int }
}

// The registry is all that a new leader inherits.
type registry struct {
	Agents   map[string]*admission
	Schedule maintenance.Schedule
	Down     []mesos.MachineID
	Quotas   map[string]quota.QuotaConfig
	Weights  map[string]float64
}

type admission struct {
	Info        mesos.AgentInfo
	Unreachable bool
	Deactivated bool
	Drain       *mesos.DrainInfo
}

// startupPhase is how long a master that takes over gives each of its three refusals.
const startupPhase = 20 * time.Millisecond

// Master is the main function of mesos-master. It does not return.
func Master(args []string) {
	f := daemon.MustLoadFlags(daemon.MasterFlags, args)
	m := &master{id: daemon.NewID(), flags: f, guard: daemon.NewGuard(f, "credentials"), started: time.Now(), leading: time.Now()}
	m.registry = registry{Agents: map[string]*admission{}, Quotas: map[string]quota.QuotaConfig{}, Weights: map[string]float64{}}
	daemon.Load(m.registryPath(), &m.registry)
	listener := f.Listen()
	if _, err := os.Stat(m.registryPath()); err == nil {
		m.leading = time.Now().Add(3 * startupPhase)
	}
	m.saveRegistry()
	go m.ping(f.Duration("agent_ping_timeout"), f.Number("max_agent_ping_timeouts"))
	go m.heartbeat()
	daemon.After(f.Duration("agent_reregister_timeout"), &m.mu, func() {
		for _, info := range m.recovered() {
			m.registry.Agents[info.ID.Value].Unreachable = true
		}
		m.saveRegistry()
	})

	mux := http.NewServeMux()
	for _, prefix := range []string{"", "/master"} {
		mux.HandleFunc(prefix+"/api/v1", m.serveOperator)
		mux.HandleFunc(prefix+"/api/v1/scheduler", m.serveScheduler)
		mux.HandleFunc(prefix+"/slaves", m.serveSlaves)
		mux.HandleFunc(prefix+"/roles", m.serveRoles)
		mux.HandleFunc(prefix+"/state-summary", m.serveStateSummary)
		mux.HandleFunc(prefix+"/health", func(http.ResponseWriter, *http.Request) {})
	}
	mux.HandleFunc(linkPath, m.serveLink)
	log.Printf("Master %s (a stand-in for Mesos %s) started on %s", m.id, version, listener.Addr())
	daemon.Exit("%v", http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch left := time.Until(m.leading); {
		case left > 2*startupPhase:
			daemon.Reply{Status: http.StatusNotFound, Text: "404 Not Found."}.Write(w, "")
		case left > startupPhase:
			redirect(w, r, listener.Addr().String())
		case left > 0:
			daemon.Reply{Status: http.StatusServiceUnavailable, Text: "Master has not finished recovery"}.Write(w, "")
		default:
			mux.ServeHTTP(w, r)
		}
	})))
}

// Standby is the main function of a mesos-master that lost the election to the
// one at leader, a host and port. It does not return.
func Standby(leader string, args []string) {
	if _, _, err := net.SplitHostPort(leader); err != nil {
		daemon.Exit("%v", err)
	}
	daemon.Exit("%v", http.Serve(daemon.MustLoadFlags(daemon.MasterFlags, args).Listen(), http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		redirect(w, r, leader)
	})))
}

// redirect names no scheme, and always the long form of the path.
func redirect(w http.ResponseWriter, r *http.Request, leader string) {
	path := r.URL.RequestURI()
	if !within(r.URL.Path, "/master") {
		path = "/master" + path
	}
	w.Header().Set("Location", "//"+leader+path)
	w.WriteHeader(http.StatusTemporaryRedirect)
}

func (m *master) registryPath() string {
	return filepath.Join(m.flags.Required("work_dir"), "registry.json")
}

func (m *master) saveRegistry() { daemon.Save(m.registryPath(), &m.registry) }

// find returns the first item that matches, or nil.
func find[T any](items []*T, match func(*T) bool) *T {
	for _, item := range items {
		if match(item) {
			return item
		}
	}
	return nil
}

// without returns a copy, so that a loop over items may remove from it.
func without[T any](items []*T, item *T) []*T {
	return slices.DeleteFunc(slices.Clone(items), func(other *T) bool { return other == item })
}
