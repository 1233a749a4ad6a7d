package mesossim

import (
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/internal/sim/proc"
	"github.com/attrctl/attrctl/resources"
)

type agent struct {
	flags    daemon.Flags
	guard    daemon.Guard
	address  string
	started  time.Time
	executor []string // the command executor's argv

	mu           sync.Mutex
	info         mesos.AgentInfo // its ID is nil until it first registers
	checkpointed resources.List  // dynamic reservations and volumes
	total        resources.List
	containers   []*container
	finished     []*container
	drain        *mesos.DrainConfig
	drainStarted time.Time
	link         *link[toAgent, toMaster] // nil unless it is registered
	updates      int                      // status updates taken since it started
	recovering   bool
	leaving      bool
}

const (
	// redialInterval stands in for ZooKeeper's news of a leader.
	redialInterval = 100 * time.Millisecond
	// checkpointDelay is the time after the master's 202 in which a restart loses a reservation.
	checkpointDelay = 20 * time.Millisecond
)

// Agent is the main function of mesos-agent. It runs the argv in executor,
// which must reach simexec.Run, for each command task. It does not return.
func Agent(args, executor []string) {
	f := daemon.MustLoadFlags(daemon.AgentFlags, args)
	master := f.Required("master")
	if strings.HasPrefix(master, "zk://") {
		daemon.Exit("The stand-in cannot find its master through ZooKeeper; set --master to a host and port")
	}
	if f.Duration("executor_reregistration_timeout") > 15*time.Second {
		fmt.Fprintln(os.Stderr, "Expected `--executor_reregistration_timeout` to be not more than 15secs") // as Mesos does, with no log prefix
		os.Exit(1)
	}
	if policy := f["reconfiguration_policy"]; policy != "equal" && policy != "additive" {
		daemon.Exit("Unknown option for 'reconfiguration_policy' flag %s. Please run the agent with '--help' to see the valid options.", policy)
	}
	if err := os.MkdirAll(f.Required("work_dir"), 0o755); err != nil {
		daemon.Exit("Failed to create agent work directory '%s': %v", f["work_dir"], err)
	}
	listener := f.Listen()
	a := &agent{
		flags: f, guard: daemon.NewGuard(f, "http_credentials"), address: listener.Addr().String(),
		started: time.Now(), executor: executor, info: configuredInfo(f), recovering: true,
	}
	log.Printf("Agent (a stand-in for Mesos %s) started on %s with %s", version, a.address, describe(fromPB(a.info.Resources)...))
	unregister := make(chan os.Signal, 1)
	signal.Notify(unregister, proc.Unregister)

	a.mu.Lock()
	a.recover()
	a.mu.Unlock()
	go func() { daemon.Exit("%v", http.Serve(listener, a.routes())) }()
	a.awaitExecutors()
	go a.follow(master)

	<-unregister
	a.mu.Lock()
	a.link.send(toMaster{Unregister: true})
	a.shutDown("Received SIGUSR1 signal")
	a.mu.Unlock()
	select {}
}

func (a *agent) pid() string { return "slave(1)@" + a.address }

func (a *agent) metaPath(elements ...string) string {
	return filepath.Join(a.flags["work_dir"], "meta", filepath.Join(elements...))
}

// statePath is for what belongs to the agent's ID, and is left behind when it takes a new one.
func (a *agent) statePath(name string) string { return a.metaPath("slaves", a.info.ID.Value, name) }

// follow keeps the agent registered.
func (a *agent) follow(master string) {
	time.Sleep(rand.N(a.flags.Duration("registration_backoff_factor") + 1))
	for ; ; time.Sleep(redialInterval) {
		l, err := dialLink(master)
		if err != nil {
			continue
		}
		a.mu.Lock()
		if a.leaving {
			a.mu.Unlock()
			return
		}
		l.send(toMaster{Register: a.registration()})
		a.mu.Unlock()
		for said, ok := l.receive(); ok; said, ok = l.receive() {
			if said.Checkpoint != nil {
				time.Sleep(checkpointDelay)
			}
			a.mu.Lock()
			a.obey(l, said)
			a.mu.Unlock()
		}
		log.Print("Master disconnected! Waiting for a new master to be elected")
		l.close()
		a.mu.Lock()
		a.link = nil
		a.mu.Unlock()
	}
}

func (a *agent) registration() *registration {
	r := &registration{Info: a.info, PID: a.pid(), Total: toPB(a.total)}
	for _, c := range a.containers {
		r.Frameworks = append(r.Frameworks, c.Framework)
		if !c.ForCommand && !c.Exited {
			r.Executors = append(r.Executors, c.Info)
		}
		for _, t := range c.Tasks {
			r.Tasks = append(r.Tasks, t.Task)
		}
	}
	return r
}

func (a *agent) obey(l *link[toAgent, toMaster], said toAgent) {
	switch {
	case said.Registered != nil:
		a.link = l
		// Mesos writes slave.info this once, so under the additive policy it goes stale.
		if a.info.ID == nil {
			a.info.ID = said.Registered
			daemon.Checkpoint(a.statePath("slave.info"), encodeSlaveInfo(a.info))
			daemon.PointLatest(a.statePath(""))
		}
		log.Printf("Registered with master; agent ID %s", a.info.ID.Value)
		a.resendUpdates()
	case said.ResendUpdates:
		a.resendUpdates()
	case said.Launch != nil:
		a.launch(said.Launch.Framework, said.Launch.Task)
	case said.Kill != nil:
		a.kill(a.task(said.Kill))
	case said.Acknowledge != nil:
		a.acknowledge(said.Acknowledge)
	case said.Checkpoint != nil:
		a.checkpointResources(fromPB(said.Checkpoint.Resources))
	case said.Drain != nil:
		a.startDrain(said.Drain)
	case said.RemoveFramework != nil:
		for _, c := range a.containers {
			if *c.Framework.ID == *said.RemoveFramework {
				a.abandon(c)
			}
		}
	case said.Shutdown != "":
		a.shutDown("Agent asked to shut down by the master because '" + said.Shutdown + "'")
	default:
		l.send(toMaster{})
	}
}

// shutDown ends every executor and then the agent.
func (a *agent) shutDown(why string) {
	log.Print(why)
	a.leaving = true
	for _, c := range a.containers {
		a.abandon(c)
	}
	a.settle()
}

func (a *agent) startDrain(config *mesos.DrainConfig) {
	if len(a.containers) == 0 {
		return
	}
	a.drain, a.drainStarted = config, time.Now()
	daemon.Save(a.statePath("drain.config"), config)
	for _, c := range a.containers {
		for _, t := range c.Tasks {
			a.kill(c, t)
		}
	}
}

// settle retires the executors that are done with, and checkpoints the rest.
// For the agent, unlike the master, a drain lasts as long as any executor does.
func (a *agent) settle() {
	var recoverable []*container
	for _, c := range a.containers {
		if c.Exited && len(c.Tasks) == 0 {
			a.containers = without(a.containers, c)
			a.checkpointEnd(c)
			a.finished = append(a.finished[max(0, len(a.finished)+1-maxFinishedExecutors):], c)
		} else if c.Framework.GetCheckpoint() {
			recoverable = append(recoverable, c)
		}
	}
	if a.info.ID != nil {
		daemon.Save(a.statePath("frameworks/executors.json"), recoverable)
	}
	if len(a.containers) > 0 {
		return
	}
	if a.drain != nil {
		a.drain, a.drainStarted = nil, time.Time{}
		_ = os.Remove(a.statePath("drain.config"))
	}
	if a.leaving {
		os.Exit(0)
	}
}
