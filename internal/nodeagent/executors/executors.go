// Package executors looks at an agent's executors from the side of the host: at
// their processes, and at what the agent has checkpointed of them. The agent's
// API shows neither, and is away when they matter most.
package executors

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/hold"
	"github.com/attrctl/attrctl/restart"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

// Local is the executors of the agent on this host. It implements restart.Executors.
type Local struct {
	workDir string
	lease   hold.Lease
}

// New takes the agent's work directory, and our own for state.
func New(workDir, stateDir string) Local {
	return Local{workDir: workDir, lease: hold.Lease(filepath.Join(stateDir, "hold"))}
}

// A finding is what the process table shows of one task.
type finding struct {
	// hazard is why a stop of the agent would cost the task.
	hazard string
	// container is the ID of a container that the executor is in, and we are not.
	container string

	// For a command task that needs a hold, one of these is set.
	process int
	ending  bool
	unheld  error
}

func (l Local) run(agentID string, task change.TaskRef) checkpoint.Run {
	return checkpoint.RunOf(l.workDir, agentID, task.FrameworkID, task.Executor)
}

func (l Local) examine(table *table, agentID string, task change.TaskRef) finding {
	run := l.run(agentID, task)
	// An executor that was launched under --http_command_executor waits for the agent by itself.
	if _, err := os.Stat(run.HTTPMarker()); err == nil {
		task.NeedsHold = false
	}
	data, _ := os.ReadFile(run.PIDFile())
	pid, _ := strconv.Atoi(strings.TrimSpace(string(data))) // no process has the number 0
	f := table.examine(pid, task)
	if f.unheld != nil && l.Fate(agentID, task).End != restart.NotEnded {
		return finding{}
	}
	return f
}

// Inspect implements restart.Executors.
func (l Local) Inspect(ctx context.Context, agent change.AgentView) []change.Task {
	tasks := slices.Clone(agent.Tasks)
	table := &table{}
	limit := reconnectLimit(agent.Flags)
	var probes sync.WaitGroup
	for i, t := range tasks {
		if t.Phase != change.Running || !t.Framework.Checkpoint {
			continue
		}
		f := l.examine(table, agent.AgentID, t.Ref())
		tasks[i].Hazard = f.hazard
		if f.unheld != nil {
			tasks[i].Unheld = f.unheld.Error()
		}
		// Some of Docker's executors are meant to have a container of their own.
		if own := t.Docker && (!t.Command || agent.Flags["docker_mesos_image"] != ""); f.container != "" && !own {
			tasks[i].Hazard = "its executor shares the agent's container, " + f.container + ", whose stop ends every process in it (" + containerAdvice + ")"
		}
		probes.Go(func() {
			address, err := os.ReadFile(l.run(agent.AgentID, t.Ref()).AddressFile())
			if err == nil && tasks[i].Hazard == "" && stalls(ctx, string(address), limit) {
				tasks[i].Hazard = "its executor has not answered for " + limit.String() + ", which is all that it would get to reconnect"
			}
		})
	}
	probes.Wait()
	return tasks
}

const containerAdvice = "run the agent outside a container, or nodeagent inside it"

// Hold implements restart.Executors.
func (l Local) Hold(agentID string, tasks []change.TaskRef, limit time.Duration) (ending []change.TaskRef, unheld map[change.TaskRef]error) {
	unheld = map[change.TaskRef]error{}
	table := &table{}
	var pids []int
	owners := map[int]change.TaskRef{}
	for _, task := range tasks {
		if !task.NeedsHold {
			continue
		}
		switch f := l.examine(table, agentID, task); {
		case f.ending:
			ending = append(ending, task)
		case f.unheld != nil:
			unheld[task] = f.unheld
		case f.process != 0:
			pids = append(pids, f.process)
			owners[f.process] = task
		}
	}
	if len(pids) == 0 {
		return ending, unheld
	}
	refused, err := l.lease.Hold(pids, limit)
	for _, pid := range pids {
		switch why := cmp.Or(err, refused[pid]); {
		case why == nil:
		case ended(pid):
			ending = append(ending, owners[pid])
		default:
			unheld[owners[pid]] = why
		}
	}
	return ending, unheld
}

// Release implements restart.Executors.
func (l Local) Release(ctx context.Context) error { return l.lease.Release(ctx) }
