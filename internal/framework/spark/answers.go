package spark

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// answers implement framework.Answers for one application. An executor's ID is its task's.
type answers struct {
	framework.Silent
	app *application
	*settings
	progress
	// first is true while the application is new and has no executor.
	first bool
}

// Allowed goes by the constraints alone, which never compare one host with another.
func (a *answers) Allowed(_ *cluster.Task, h framework.Host) framework.Answer {
	return a.constraints.allow(h)
}

// Accepts is the same as Allowed.
func (a *answers) Accepts(t *cluster.Task, h framework.Host) framework.Answer { return a.Allowed(t, h) }

// Ready says whether the executor has registered with its driver, which is some seconds after Mesos shows it running.
func (a *answers) Ready(t *cluster.Task) framework.Answer {
	switch _, registered := a.executors[t.ID]; {
	case registered:
		return framework.Yes
	case a.executors == nil || a.fineGrained:
		return framework.Unknown
	}
	return framework.No
}

// Idle is true of an executor that runs nothing and holds no data.
func (a *answers) Idle(t *cluster.Task) framework.Answer {
	switch e, registered := a.executors[t.ID]; {
	case !registered:
		return framework.Unknown
	case e.ActiveTasks > 0 || e.RDDBlocks > 0 || e.TotalShuffleWrite > 0 && !a.shuffleService:
		return framework.No
	case a.mayHoldShuffle(e):
		return framework.Unknown
	}
	return framework.Yes
}

// mayHoldShuffle allows for data that another executor has handed over, which the driver does not count.
func (a *answers) mayHoldShuffle(e executor) bool {
	if a.shuffleService {
		return false
	}
	for _, other := range a.executors {
		if other.TotalShuffleWrite > 0 && (other.ID == e.ID || a.migratesShuffle) {
			return true
		}
	}
	return false
}

// Move decommissions an executor, unless that would kill it or lose its data.
func (a *answers) Move(t *cluster.Task) (framework.Move, error) {
	e, registered := a.executors[t.ID]
	var err error
	switch {
	case a.signal == "":
		err = fmt.Errorf("its application was not started with %s=true", decommissionKey)
	case a.signal != "PWR" && a.signal != "USR1":
		err = fmt.Errorf("its application has %s=%q, and only PWR and USR1 are safe to send", signalKey, a.signal)
	case a.docker:
		err = errors.New("it runs under the Docker containerizer, where it cannot be signalled; it needs spark.mesos.containerizer=mesos")
	case !registered:
		err = errors.New("it is not registered with its driver")
	default:
		err = a.checkData(t, e)
	}
	if err != nil {
		return framework.Move{}, err
	}
	return framework.Move{Decommission: a.signal}, nil
}

func (a *answers) checkData(t *cluster.Task, e executor) error {
	const lost = "its %s data would be lost, because its application was not started with %s=true and %s=true"
	shuffle, cached := a.mayHoldShuffle(e), e.RDDBlocks > 0
	switch {
	case shuffle && !a.migratesShuffle:
		return fmt.Errorf(lost, "shuffle", migrateKey, migrateShuffleKey)
	case cached && !a.migratesCache:
		return fmt.Errorf(lost, "cached", migrateKey, migrateCacheKey)
	case (cached || shuffle && !a.fallbackStorage) && !a.hasPeer(t):
		return errors.New("its application has no executor on another node in service that could take its data")
	}
	return nil
}

// hasPeer passes over agents that get no offers, since their executors may be about to leave too.
func (a *answers) hasPeer(t *cluster.Task) bool {
	return slices.ContainsFunc(a.app.tasks, func(other *cluster.Task) bool {
		_, registered := a.executors[other.ID]
		return registered && other.Serving() && other.AgentID != t.AgentID && a.app.cluster.Agents[other.AgentID].NoOffers() == ""
	})
}

// Waiting is the executors that the application could use now and has not launched, within spark.cores.max.
func (a *answers) Waiting() []framework.Demand {
	size, count := a.shortfall()
	if count <= 0 || a.fineGrained {
		return nil
	}
	demand := framework.Demand{
		Job: change.Job{Framework: a.app.ID, Name: a.app.Name}, Role: "*", Count: count,
		Size: size, Ports: framework.Ports{uint64(a.port)}.Fixed(),
		Accepts: a.constraints.allow, Reads: a.constraints.read, Constraints: a.constraints.String(),
	}
	if len(a.app.Roles) > 0 {
		demand.Role = a.app.Roles[0]
	}
	if a.port != 0 || a.executorCores == 0 {
		demand.PerHost = 1
	}
	if !a.app.Active {
		demand.Ignored = "its driver gets no offers from the master"
	}
	return []framework.Demand{demand}
}

func (a *answers) shortfall() (size cluster.Size, count int) {
	size.Mem = a.memory
	held, largest := 0, 0
	for _, t := range a.app.tasks {
		// The size of a real one also allows for SPARK_EXECUTOR_MEMORY, which is not a property.
		size.Mem = t.Size.Mem
		held, largest = held+int(t.Size.CPUs), max(largest, int(t.Size.CPUs))
	}
	left := a.maxCores - held
	// With no set size, the next executor is taken to be like the largest so far. Until there is one, one is asked for.
	cores := cmp.Or(a.executorCores, min(largest, left), a.taskCores)
	if cores <= 0 {
		return size, 0
	}
	size.CPUs = float64(cores)
	if a.dynamic {
		count = a.target - len(a.app.tasks)
	} else {
		running := (held + a.extraCores*len(a.app.tasks)) / a.taskCores
		count = a.executorsFor(max(a.unfinished-running, 0), cores)
	}
	// Without dynamic allocation a driver takes executors from the start, some seconds before it has a stage to show.
	if a.first && !a.dynamic {
		count = max(count, 1)
	}
	if a.executorCores == 0 && largest == 0 {
		count = min(count, 1)
	}
	return size, min(count, left/cores)
}
