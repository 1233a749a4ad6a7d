package mesossim

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/executor"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/internal/sim/proc"
	"github.com/attrctl/attrctl/resources"
)

const maxFinishedExecutors = 150

// A container is one run of an executor. Its exported fields are checkpointed.
type container struct {
	ID         mesos.ContainerID
	Framework  mesos.FrameworkInfo
	Info       mesos.ExecutorInfo
	ForCommand bool
	PID        int
	Subscribed bool // ever
	Exited     bool
	Abandoned  bool         // nobody is left to acknowledge its updates
	Tasks      []*agentTask // until their last update is acknowledged

	completed []mesos.Task
	stream    *daemon.Stream
	ending    *verdict // why the agent is destroying it
}

// A verdict is the status that the agent gives a task in place of its executor.
type verdict struct {
	state   mesos.TaskState
	reason  mesos.TaskStatus_Reason
	message string
}

func (c *container) status() *mesos.ContainerStatus {
	return &mesos.ContainerStatus{ContainerID: &c.ID, ExecutorPID: new(uint32(c.PID))}
}

func (a *agent) container(framework mesos.FrameworkID, id mesos.ExecutorID) *container {
	return find(a.containers, func(c *container) bool { return *c.Framework.ID == framework && c.Info.ExecutorID == id && !c.Exited })
}

func (a *agent) sandbox(c *container) string {
	return filepath.Join(a.flags["work_dir"], "slaves", a.info.ID.Value, "frameworks", c.Framework.ID.Value,
		"executors", c.Info.ExecutorID.Value, "runs", c.ID.Value)
}

func (a *agent) runtimeDir(c *container) string {
	return filepath.Join(a.flags["runtime_dir"], "containers", c.ID.Value)
}

// commandExecutor is the executor that Mesos makes up for a command task. The
// master knows nothing of it, nor of its resources.
func (a *agent) commandExecutor(framework mesos.FrameworkInfo, task mesos.TaskInfo) mesos.ExecutorInfo {
	command := task.Command.GetValue()
	if len(command) > 15 {
		command = command[:12] + "..."
	}
	overhead := toPB(daemon.Must(resources.Parse("cpus:0.1;mem:32", "*")))
	return mesos.ExecutorInfo{
		ExecutorID: mesos.ExecutorID(task.TaskID), FrameworkID: framework.ID, Source: &task.TaskID.Value,
		Name:      new(fmt.Sprintf("Command Executor (Task: %s) (Command: sh -c '%s')", task.TaskID.Value, command)),
		Command:   &mesos.CommandInfo{Shell: new(false), Value: &a.executor[0], Arguments: a.executor, Environment: task.Command.Environment},
		Resources: mesos.Resources(overhead).Allocate(task.Resources[0].GetAllocationInfo().GetRole()),
	}
}

func (a *agent) start(c *container) error {
	sandbox := a.sandbox(c)
	daemon.PointLatest(sandbox)
	stdout, err := os.Create(filepath.Join(sandbox, "stdout"))
	if err != nil {
		return err
	}
	defer stdout.Close()
	stderr, err := os.Create(filepath.Join(sandbox, "stderr"))
	if err != nil {
		return err
	}
	defer stderr.Close()
	checkpoints := "0"
	if c.Framework.GetCheckpoint() {
		checkpoints = "1"
	}
	waits := "0"
	if a.flags["http_command_executor"] == "true" {
		waits = "1"
	}
	cmd := daemon.Process(c.Info.Command, []string{
		"MESOS_HTTP_COMMAND_EXECUTOR=" + waits,
		"PATH=" + os.Getenv("PATH"), "MESOS_SANDBOX=" + sandbox, "MESOS_DIRECTORY=" + sandbox,
		"MESOS_FRAMEWORK_ID=" + c.Framework.ID.Value, "MESOS_EXECUTOR_ID=" + c.Info.ExecutorID.Value,
		"MESOS_SLAVE_ID=" + a.info.ID.Value, "MESOS_AGENT_ENDPOINT=" + a.address,
		"MESOS_CHECKPOINT=" + checkpoints, "MESOS_RECOVERY_TIMEOUT=" + a.flags["recovery_timeout"],
	})
	cmd.Dir, cmd.Stdout, cmd.Stderr = sandbox, stdout, stderr
	if err := proc.Detach(cmd); err != nil {
		return err
	}
	c.PID = cmd.Process.Pid
	daemon.Checkpoint(filepath.Join(a.runtimeDir(c), "pid"), []byte(strconv.Itoa(c.PID)))
	a.checkpointRun(c)
	go func() {
		_ = cmd.Wait()
		a.reap(c)
	}()
	timeout := a.flags.Duration("executor_registration_timeout")
	daemon.After(timeout, &a.mu, func() {
		if !c.Subscribed {
			a.destroy(c, &verdict{mesos.TASK_FAILED, mesos.REASON_EXECUTOR_REGISTRATION_TIMEOUT, "Executor did not register within " + daemon.FormatDuration(timeout)})
		}
	})
	return nil
}

// linkVolumes makes a task's persistent volumes appear in its sandbox.
func (a *agent) linkVolumes(c *container, task mesos.TaskInfo) error {
	for _, r := range task.Resources {
		if r.GetDisk().GetPersistence() == nil {
			continue
		}
		err := os.Symlink(a.volumePath(fromPB([]mesos.Resource{r})[0]), filepath.Join(a.sandbox(c), r.Disk.GetVolume().GetContainerPath()))
		if err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	return nil
}

// reap fails the tasks of an executor that has gone. As under the posix
// launcher, their processes are out of reach by now, and run on.
func (a *agent) reap(c *container) {
	a.mu.Lock()
	defer a.mu.Unlock()
	c.Exited = true
	c.stream.Close()
	_ = os.RemoveAll(a.runtimeDir(c))
	for _, t := range c.Tasks {
		a.judge(c, t, *cmp.Or(c.ending, &verdict{mesos.TASK_FAILED, mesos.REASON_EXECUTOR_TERMINATED, "Executor terminated"}))
	}
	if !c.ForCommand {
		a.link.send(toMaster{Exited: &c.Info})
	}
	a.settle()
}

func (a *agent) destroy(c *container, why *verdict) {
	if !c.Exited && c.ending == nil {
		c.ending = why
		proc.KillFamily(c.PID)
	}
}

// abandon shuts down an executor whose framework, or whose agent, is going away.
func (a *agent) abandon(c *container) {
	c.Abandoned, c.Tasks = true, nil
	why := &verdict{mesos.TASK_KILLED, mesos.REASON_FRAMEWORK_REMOVED, "Executor shut down"}
	if c.stream == nil {
		a.destroy(c, why)
	}
	c.stream.Send(&executor.Event{Type: executor.Event_SHUTDOWN})
	daemon.After(a.flags.Duration("executor_shutdown_grace_period"), &a.mu, func() { a.destroy(c, why) })
	a.settle()
}

func (a *agent) serveExecutor(w http.ResponseWriter, r *http.Request) {
	var call executor.Call
	media, ok := daemon.ReadCall(w, r, &call)
	if !ok {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch c := a.container(call.FrameworkID, call.ExecutorID); {
	case c == nil || c.ending != nil:
		daemon.BadRequest("Executor cannot be found").Write(w, media)
	case call.Type == executor.Call_SUBSCRIBE:
		s := daemon.NewStream(w, media)
		a.subscribe(c, s, call.Subscribe.GetUnacknowledgedUpdates())
		s.Wait(r, &a.mu)
		if c.stream == s {
			c.stream = nil
		}
	case call.Type == executor.Call_UPDATE && call.Update != nil:
		a.hear(c, call.Update.Status)
		daemon.ReplyAccepted.Write(w, media)
	default:
		daemon.NotModelled(call.Type).Write(w, media)
	}
}

func (a *agent) subscribe(c *container, s *daemon.Stream, unacknowledged []executor.Call_Update) {
	c.stream.Close()
	c.stream, c.Subscribed = s, true
	s.Send(&executor.Event{Type: executor.Event_SUBSCRIBED, Subscribed: &executor.Event_Subscribed{
		ExecutorInfo: c.Info, FrameworkInfo: c.Framework, AgentInfo: a.info, ContainerID: &c.ID,
	}})
	if a.recovering {
		log.Printf("Received re-registration message from executor '%s'", c.Info.ExecutorID.Value)
	} else {
		s.Send(&executor.Event{Type: executor.Event_HEARTBEAT})
	}
	for _, t := range c.Tasks {
		switch state := t.Task.GetState(); {
		case a.recovering && (state == mesos.TASK_STAGING || state == mesos.TASK_STARTING):
			// Mesos loses a task that is launching at a restart only some of the time; the stand-in always does.
			lost := verdict{mesos.TASK_LOST, mesos.REASON_AGENT_RESTARTED, "Task launched during agent restart"}
			a.judge(c, t, lost)
			if c.ForCommand {
				a.destroy(c, &lost)
			}
		case t.Queued != nil:
			a.deliver(c, t)
		}
	}
	for _, update := range unacknowledged {
		a.hear(c, update.Status)
	}
	if c.Abandoned {
		s.Send(&executor.Event{Type: executor.Event_SHUTDOWN})
	}
	a.settle()
}
