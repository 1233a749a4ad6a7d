package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

// A Size is an amount of cpus, and of mem in MB.
type Size struct{ CPUs, Mem float64 }

// A Shape is a kind of task. All such tasks on a node share one executor.
type Shape struct {
	Task, Executor Size
	// Framework is a name or an ID. Role is "*" when empty.
	Framework, Role string
}

// Check reports what is wrong with s.
func (s Shape) Check() error {
	for _, amount := range []float64{s.Task.CPUs, s.Task.Mem, s.Executor.CPUs, s.Executor.Mem} {
		if valid := amount == 0 || amount >= 0.001 && amount <= 1e12; !valid {
			return fmt.Errorf("%v is no amount of cpus or mem; want 0, or 0.001 to 1e12", amount)
		}
	}
	if s.Task == (Size{}) {
		return errors.New("the task has no size; give its cpus, its mem or both")
	}
	return resources.CheckRole(cmp.Or(s.Role, "*"))
}

// Room is what one node has for a shape.
type Room struct {
	Tasks int64
	// Free is what the shape's role can be offered.
	Free            Size
	ExecutorRunning bool
	// Reason says why no task fits.
	Reason string
}

// Fit works out how many tasks of a valid shape an agent can take now.
func (s Shape) Fit(master change.MasterView, agent change.AgentView) Room {
	switch {
	case !master.Registered || !master.Active && !master.Deactivated:
		return Room{Reason: "the agent is not connected to the master"}
	case master.Drain != "" || agent.Draining:
		return Room{Reason: "the agent is being drained"}
	case master.Deactivated:
		return Room{Reason: "the agent is deactivated"}
	}
	free := master.Total.Minus(master.Used).Filter(resources.Resource.Movable)
	offered := free.Filter(s.isOffered)
	room := Room{Tasks: math.MaxInt64, Free: Size{offered.Scalar("cpus"), offered.Scalar("mem")}}
	room.ExecutorRunning = s.Framework != "" && slices.ContainsFunc(agent.Executors, func(e change.Executor) bool {
		// Mesos runs a task only in an executor of the same role.
		return (e.Framework.Name == s.Framework || e.Framework.ID == s.Framework) && (e.Role == "" || e.Role == cmp.Or(s.Role, "*"))
	})
	if room.ExecutorRunning {
		s.Executor = Size{}
	}

	var lacks []string
	for _, need := range []struct {
		name           string
		task, executor float64
	}{{"cpus", s.Task.CPUs, s.Executor.CPUs}, {"mem", s.Task.Mem, s.Executor.Mem}} {
		has := offered.Scalar(need.name)
		left, each := thousandths(has)-thousandths(need.executor), thousandths(need.task)
		if left >= each {
			if each > 0 {
				room.Tasks = min(room.Tasks, left/each)
			}
			continue
		}
		why := fmt.Sprintf("%s: %.12g free, and the task needs %.12g", need.name, has, need.task)
		if need.executor > 0 {
			why += fmt.Sprintf(" plus %.12g for its executor", need.executor)
		}
		if others := free.Minus(offered).Scalar(need.name); others > 0 {
			why += fmt.Sprintf(" (%.12g more is reserved for other roles)", others)
		}
		room.Tasks, lacks = 0, append(lacks, why)
	}
	room.Reason = strings.Join(lacks, "; ")
	return room
}

// isOffered follows Mesos: a reservation also serves the roles below its own.
func (s Shape) isOffered(r resources.Resource) bool {
	return r.Role() == "*" || strings.HasPrefix(s.Role+"/", r.Role()+"/")
}

// thousandths is the unit that Mesos counts in, so that 0.3 holds three of 0.1.
func thousandths(amount float64) int64 { return int64(math.Round(amount * 1000)) }
