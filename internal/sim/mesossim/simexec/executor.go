// Package simexec is the stand-in's executor.
package simexec

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/executor"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/internal/sim/proc"
)

// A Kind says when an executor exits.
type Kind string

const (
	// Command has the faults of Mesos's own. It exits a second after its
	// task, whether or not the agent has heard, and kills its task if it loses
	// an agent that was still recovering.
	Command Kind = "command"
	// SingleTask exits once the agent has heard of its task's end.
	SingleTask Kind = "single-task"
	// LongLived stays when it is idle.
	LongLived Kind = "long-lived"
)

const (
	resubscribeInterval = 25 * time.Millisecond
	defaultGracePeriod  = 3 * time.Second
)

type runner struct {
	kind Kind

	mu             sync.Mutex
	tasks          map[mesos.TaskID]*running
	unacknowledged []executor.Call_Update
	subscribed     bool
	stopping       bool
	// killing is true if the framework understands TASK_KILLING.
	killing bool
}

type running struct {
	id     mesos.TaskID
	pid    int
	grace  time.Duration
	killed bool
}

// Run is the main function of an executor that runs each task's command,
// or else its data as a shell command. It speaks the v1 executor API, so all
// kinds but Command work under a real agent too. It does not return.
func Run(kind Kind) {
	if kind == Command && os.Getenv("MESOS_HTTP_COMMAND_EXECUTOR") == "1" {
		kind = SingleTask
	}
	e := &runner{kind: kind, tasks: map[mesos.TaskID]*running{}}
	patience, _ := daemon.ParseDuration(os.Getenv("MESOS_RECOVERY_TIMEOUT"))
	for lastSeen := time.Now(); ; {
		subscribed, recovered := e.follow()
		if subscribed {
			lastSeen = time.Now()
		}
		away := time.Since(lastSeen)
		if os.Getenv("MESOS_CHECKPOINT") != "1" || away > patience || kind == Command && subscribed && !recovered {
			e.mu.Lock()
			e.shutDown()
			e.mu.Unlock()
			select {}
		}
		time.Sleep(resubscribeInterval + min(away/100, 250*time.Millisecond))
	}
}

func (e *runner) post(call *executor.Call) (io.ReadCloser, error) {
	call.FrameworkID.Value, call.ExecutorID.Value = os.Getenv("MESOS_FRAMEWORK_ID"), os.Getenv("MESOS_EXECUTOR_ID")
	request := daemon.Must(http.NewRequest(http.MethodPost, "http://"+os.Getenv("MESOS_AGENT_ENDPOINT")+"/api/v1/executor", bytes.NewReader(daemon.Must(call.Marshal()))))
	request.Header = http.Header{"Content-Type": {daemon.MediaProtobuf}, "Accept": {daemon.MediaProtobuf}}
	request.Close = true
	response, err := new(http.Transport).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		response.Body.Close()
		return nil, fmt.Errorf("agent answered %s", response.Status)
	}
	return response.Body, nil
}

// follow obeys the agent until the connection ends. The stand-in's agent sends
// a heartbeat once it has recovered.
func (e *runner) follow() (subscribed, recovered bool) {
	e.mu.Lock()
	call := &executor.Call{Type: executor.Call_SUBSCRIBE, Subscribe: &executor.Call_Subscribe{UnacknowledgedUpdates: e.unacknowledged}}
	body, err := e.post(call)
	e.subscribed = err == nil
	e.mu.Unlock()
	if err != nil {
		return false, false
	}
	defer body.Close()
	for frames := recordio.NewReader(body); ; {
		var event executor.Event
		frame, err := frames.ReadFrame()
		if err != nil || event.Unmarshal(frame) != nil {
			return true, recovered
		}
		recovered = recovered || event.Type == executor.Event_HEARTBEAT
		e.mu.Lock()
		e.obey(&event)
		e.mu.Unlock()
	}
}

func (e *runner) obey(event *executor.Event) {
	switch event.Type {
	case executor.Event_SUBSCRIBED:
		wanted := mesos.FrameworkInfo_Capability{Type: mesos.FrameworkInfo_Capability_TASK_KILLING_STATE}
		e.killing = slices.Contains(event.GetSubscribed().GetFrameworkInfo().Capabilities, wanted)
	case executor.Event_LAUNCH:
		e.launch(event.Launch.Task)
	case executor.Event_KILL:
		e.kill(e.tasks[event.Kill.TaskID])
	case executor.Event_SHUTDOWN:
		e.shutDown()
	case executor.Event_ACKNOWLEDGED:
		e.unacknowledged = slices.DeleteFunc(e.unacknowledged, func(u executor.Call_Update) bool {
			return bytes.Equal(u.Status.UUID, event.Acknowledged.UUID)
		})
		if e.kind == SingleTask && len(e.tasks)+len(e.unacknowledged) == 0 {
			os.Exit(0)
		}
	}
}

func (e *runner) report(task mesos.TaskID, state mesos.TaskState, message string) {
	e.send(daemon.NewStatus(task, state, mesos.SOURCE_EXECUTOR, message))
}

// send keeps the update for the next subscription if the agent is away.
func (e *runner) send(status mesos.TaskStatus) {
	state, update := status.GetState(), executor.Call_Update{Status: status}
	update.Status.UUID = daemon.NewUUID()
	e.unacknowledged = append(e.unacknowledged, update)
	if e.kind == Command && mesospb.Terminal(state) {
		defer time.AfterFunc(time.Second, func() { os.Exit(0) }) // counted from after the attempt to send
	}
	if !e.subscribed {
		return
	}
	body, err := e.post(&executor.Call{Type: executor.Call_UPDATE, Update: &update})
	if err != nil {
		log.Printf("Failed to send %s: %v", state, err)
		return
	}
	body.Close()
}

func (e *runner) launch(info mesos.TaskInfo) {
	command := info.Command
	if command == nil {
		command = &mesos.CommandInfo{Value: new(string(info.Data))}
	}
	e.report(info.TaskID, mesos.TASK_STARTING, "")
	cmd := daemon.Process(command, os.Environ())
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := proc.Detach(cmd); err != nil {
		e.report(info.TaskID, mesos.TASK_FAILED, err.Error())
		return
	}
	task := &running{id: info.TaskID, pid: cmd.Process.Pid, grace: defaultGracePeriod}
	if grace := info.GetKillPolicy().GetGracePeriod(); grace != nil {
		task.grace = time.Duration(grace.Nanoseconds)
	}
	e.tasks[info.TaskID] = task
	e.report(info.TaskID, mesos.TASK_RUNNING, "")
	if info.HealthCheck != nil {
		go e.checkHealth(info, task)
	}
	go func() {
		err := cmd.Wait()
		_ = proc.SignalGroup(task.pid, syscall.SIGKILL)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.tasks, info.TaskID)
		state := mesos.TASK_FINISHED
		if task.killed {
			state = mesos.TASK_KILLED
		} else if err != nil {
			state = mesos.TASK_FAILED
		}
		message := fmt.Sprint("Command exited with status ", cmd.ProcessState.ExitCode())
		if status, _ := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			name := status.Signal().String()
			message = "Command terminated with signal " + strings.ToUpper(name[:1]) + name[1:]
		}
		e.report(info.TaskID, state, message)
		if e.stopping {
			e.shutDown()
		}
	}()
}

func (e *runner) kill(task *running) {
	if task == nil || task.killed {
		return
	}
	task.killed = true
	if e.killing {
		e.report(task.id, mesos.TASK_KILLING, "")
	}
	_ = proc.SignalGroup(task.pid, syscall.SIGTERM)
	daemon.After(task.grace, &e.mu, func() {
		for _, still := range e.tasks {
			if still == task {
				proc.KillFamily(task.pid)
			}
		}
	})
}

func (e *runner) shutDown() {
	e.stopping = true
	if len(e.tasks) == 0 {
		os.Exit(0)
	}
	for _, task := range e.tasks {
		e.kill(task)
	}
}
