package mesossim

import (
	"log"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	v1 "github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/internal/sim/proc"
)

var replyRecovering = daemon.Reply{Status: http.StatusServiceUnavailable, Text: "Agent has not finished recovery"}

func (a *agent) routes() http.Handler {
	mux := http.NewServeMux()
	for _, prefix := range []string{"", "/slave(1)"} {
		mux.HandleFunc(prefix+"/api/v1", a.serveOperator)
		mux.HandleFunc(prefix+"/api/v1/executor", a.serveExecutor)
		mux.HandleFunc(prefix+"/state", a.serveState)
		mux.HandleFunc(prefix+"/health", func(http.ResponseWriter, *http.Request) {}) // 200 even in recovery
	}
	return mux
}

func (a *agent) serveOperator(w http.ResponseWriter, r *http.Request) {
	if _, ok := a.guard.Authenticate(w, r, "readwrite"); !ok {
		return
	}
	var call v1.Call
	if media, ok := daemon.ReadCall(w, r, &call); ok {
		log.Printf("Processing %s call", call.Type)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.operatorCall(&call).Write(w, media)
	}
}

func (a *agent) operatorCall(call *v1.Call) daemon.Reply {
	if a.recovering {
		return replyRecovering
	}
	r := &v1.Response{Type: v1.Response_Type(v1.Response_Type_value[call.Type.String()])}
	switch call.Type {
	case v1.Call_GET_HEALTH:
		r.GetHealth = &v1.Response_GetHealth{Healthy: true}
	case v1.Call_GET_VERSION:
		r.GetVersion = &v1.Response_GetVersion{VersionInfo: mesos.VersionInfo{Version: version}}
	case v1.Call_GET_FLAGS:
		r.GetFlags = &v1.Response_GetFlags{}
		for _, name := range slices.Sorted(maps.Keys(a.flags)) {
			r.GetFlags.Flags = append(r.GetFlags.Flags, mesos.Flag{Name: name, Value: new(a.flags[name])})
		}
	case v1.Call_GET_AGENT:
		r.GetAgent = &v1.Response_GetAgent{AgentInfo: &a.info, DrainConfig: a.drain, EstimatedDrainStartTime: timeInfo(a.drainStarted)}
	case v1.Call_GET_STATE:
		r.GetState = a.viewState()
	case v1.Call_GET_TASKS:
		r.GetTasks = a.viewState().GetTasks
	case v1.Call_GET_EXECUTORS:
		r.GetExecutors = a.viewState().GetExecutors
	case v1.Call_GET_FRAMEWORKS:
		r.GetFrameworks = a.viewState().GetFrameworks
	case v1.Call_GET_CONTAINERS:
		r.GetContainers = a.viewContainers()
	case v1.Call_GET_RESOURCE_PROVIDERS:
		r.GetResourceProviders = &v1.Response_GetResourceProviders{}
	case v1.Call_GET_METRICS:
		if call.GetMetrics == nil {
			return daemon.Missing("get_metrics")
		}
		r.GetMetrics = a.viewMetrics()
	case v1.Call_KILL_CONTAINER:
		return a.killContainer(call.KillContainer)
	default:
		return daemon.NotModelled(call.Type)
	}
	return daemon.Answer(r)
}

// killContainer signals the executor, not its tasks.
func (a *agent) killContainer(call *v1.Call_KillContainer) daemon.Reply {
	if call == nil {
		return daemon.Missing("kill_container")
	}
	c := find(a.containers, func(c *container) bool { return c.ID.Value == call.ContainerID.Value && !c.Exited })
	if c == nil {
		return daemon.Reply{Status: http.StatusNotFound, Text: "Container '" + call.ContainerID.Value + "' cannot be found (or is already killed)"}
	}
	if c.Info.Container != nil && c.Info.Container.GetType() == mesos.ContainerInfo_DOCKER {
		// The Docker containerizer has no kill, and libprocess answers a failed future with its text.
		return daemon.Reply{Status: http.StatusInternalServerError, Text: "Unsupported"}
	}
	sig := syscall.SIGKILL
	if call.Signal != nil {
		sig = syscall.Signal(*call.Signal)
	}
	_ = proc.Signal(c.PID, sig)
	return daemon.ReplyOK
}

func (a *agent) viewState() *v1.Response_GetState {
	tasks, executors, frameworks := &v1.Response_GetTasks{}, &v1.Response_GetExecutors{}, &v1.Response_GetFrameworks{}
	listed := map[mesos.FrameworkID]bool{}
	list := func(c *container, executors *[]v1.Response_GetExecutors_Executor, frameworks *[]v1.Response_GetFrameworks_Framework) {
		if c.PID != 0 {
			*executors = append(*executors, v1.Response_GetExecutors_Executor{ExecutorInfo: c.Info})
		}
		if !listed[*c.Framework.ID] {
			listed[*c.Framework.ID] = true
			*frameworks = append(*frameworks, v1.Response_GetFrameworks_Framework{FrameworkInfo: c.Framework})
		}
		tasks.CompletedTasks = append(tasks.CompletedTasks, c.completed...)
	}
	for _, c := range a.containers {
		list(c, &executors.Executors, &frameworks.Frameworks)
		for _, t := range c.Tasks {
			switch {
			case t.Queued != nil:
				tasks.QueuedTasks = append(tasks.QueuedTasks, t.Task)
			case mesospb.Terminal(t.Task.GetState()):
				tasks.TerminatedTasks = append(tasks.TerminatedTasks, t.Task)
			default:
				tasks.LaunchedTasks = append(tasks.LaunchedTasks, t.Task)
			}
		}
	}
	for _, c := range a.finished {
		list(c, &executors.CompletedExecutors, &frameworks.CompletedFrameworks)
	}
	return &v1.Response_GetState{GetTasks: tasks, GetExecutors: executors, GetFrameworks: frameworks}
}

func (a *agent) viewContainers() *v1.Response_GetContainers {
	view := &v1.Response_GetContainers{}
	for _, c := range a.containers {
		if !c.Exited {
			view.Containers = append(view.Containers, v1.Response_GetContainers_Container{
				FrameworkID: c.Framework.ID, ExecutorID: &c.Info.ExecutorID, ExecutorName: new(c.Info.GetName()),
				ContainerID: c.ID, ContainerStatus: c.status(),
			})
		}
	}
	return view
}

func (a *agent) viewMetrics() *v1.Response_GetMetrics {
	values := map[string]float64{
		"uptime_secs": time.Since(a.started).Seconds(), "valid_status_updates": float64(a.updates),
		// The stand-in does not time its recovery, but like Mesos gives a figure of its own for each process.
		"recovery_time_secs": float64(a.started.Nanosecond()+1) / 1e9,
		"executors_running":  0, "executors_terminating": 0, "tasks_staging": 0, "tasks_starting": 0, "tasks_running": 0, "tasks_killing": 0,
	}
	for _, c := range a.containers {
		if !c.Exited && c.ending != nil {
			values["executors_terminating"]++
		} else if !c.Exited {
			values["executors_running"]++
		}
		for _, t := range c.Tasks {
			if state := t.Task.GetState(); !mesospb.Terminal(state) {
				values["tasks_"+strings.ToLower(strings.TrimPrefix(state.String(), "TASK_"))]++
			}
		}
	}
	view := &v1.Response_GetMetrics{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		view.Metrics = append(view.Metrics, mesos.Metric{Name: "slave/" + name, Value: new(values[name])})
	}
	return view
}

func (a *agent) serveState(w http.ResponseWriter, r *http.Request) {
	if _, ok := a.guard.Authenticate(w, r, "readonly"); !ok {
		return
	}
	log.Printf("HTTP GET for /slave(1)/state from %s", r.RemoteAddr)
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.recovering {
		replyRecovering.Write(w, "")
		return
	}
	daemon.WriteJSON(w, struct {
		agentSummary
		Started float64            `json:"start_time"`
		Flags   daemon.Flags       `json:"flags"`
		Drain   *mesos.DrainConfig `json:"drain_config"`
	}{summarizeAgent(a.info, a.pid(), a.total), daemon.Seconds(a.started), a.flags, a.drain})
}
