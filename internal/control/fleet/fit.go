package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/resources"
)

// A Shape is a kind of task. All such tasks on a node share one executor.
type Shape struct {
	Task, Executor cluster.Size
	// Framework is nil if it is not known. Role is "*" when empty.
	Framework *cluster.Framework
	Role      string
}

// Check reports what is wrong with s.
func (s Shape) Check() error {
	for _, amount := range []float64{s.Task.CPUs, s.Task.Mem, s.Task.GPUs, s.Executor.CPUs, s.Executor.Mem} {
		if valid := amount == 0 || amount >= 0.001 && amount <= 1e12; !valid {
			return fmt.Errorf("%v is no amount of cpus, mem or gpus; want 0, or 0.001 to 1e12", amount)
		}
	}
	if s.Task == (cluster.Size{}) {
		return errors.New("the task has no size; give its cpus, its mem or both")
	}
	return resources.CheckRole(cmp.Or(s.Role, "*"))
}

// A Barrier is what keeps a task off an agent.
type Barrier string

// The barriers. From Reservations on, each is given only if the task would fit without it.
const (
	NoOffers     Barrier = "offers"
	HasGPUs      Barrier = "gpus"
	Reservations Barrier = "reservations"
	QuotaLimit   Barrier = "quota"
	Guarantees   Barrier = "guarantees"
	InUse        Barrier = "in use"
	TooSmall     Barrier = "too small"
)

// Room is what one agent has for a shape.
type Room struct {
	Tasks int
	// Free is what the shape's role can be offered.
	Free            cluster.Size
	ExecutorRunning bool
	// Barrier and Reason say why no task fits.
	Barrier Barrier
	Reason  string
}

// A Fitter follows the rules by which the master offers agents to one shape.
type Fitter struct {
	Shape
	// OnlyUnreserved is for tasks that use nothing reserved, even for their own role.
	OnlyUnreserved bool
	// Unreserved resources are offered only up to the role's limit, and only so far as
	// other roles' guarantees can still be met. What fits on one agent uses up both.
	limit, unpromised cluster.Size
}

// NewFitter takes a valid shape.
func NewFitter(s Shape, c *cluster.Snapshot) *Fitter {
	s.Role = cmp.Or(s.Role, "*")
	var unused cluster.Size
	for _, a := range c.Agents {
		unused = unused.Plus(unreserved(a.Total)).Minus(unreserved(a.Used))
	}
	top, _, _ := strings.Cut(s.Role, "/") // only top-level roles have quotas
	own := c.Roles[top]
	return &Fitter{
		Shape: s,
		limit: sizeBy(func(name string) float64 {
			if limit, limited := own.Limits[name]; limited {
				return max(limit-own.Consumed[name], 0)
			}
			return math.MaxInt32
		}),
		unpromised: sizeBy(func(name string) float64 {
			left := amountOf(unused, name)
			for role, r := range c.Roles {
				if role != top {
					left -= max(r.Guarantees[name]-r.Consumed[name], 0)
				}
			}
			return max(left, own.Guarantees[name]-own.Consumed[name], 0)
		}),
	}
}

// Fit works out how many tasks an agent, which may be nil, can take beside those fitted before.
func (f *Fitter) Fit(a *cluster.Agent) Room {
	if why := a.NoOffers(); why != "" {
		return Room{Barrier: NoOffers, Reason: why}
	}
	if f.Framework == nil && f.Task.GPUs == 0 && a.Total.Scalar("gpus") > 0 || f.Framework != nil && f.Framework.Excludes(a) {
		return Room{Barrier: HasGPUs, Reason: "it has GPUs, and so is offered only to frameworks with the capability GPU_RESOURCES"}
	}
	free := a.Free()
	open := unreserved(free)
	reserved := cluster.SizeOf(cluster.OfferedTo(f.Role, free)).Minus(open)
	if f.OnlyUnreserved {
		reserved = cluster.Size{}
	}
	room := Room{Free: reserved.Plus(open.AtMost(f.limit).AtMost(f.unpromised)), ExecutorRunning: f.runsExecutor(a)}
	executor := f.Executor
	if room.ExecutorRunning {
		executor = cluster.Size{}
	}
	if room.Tasks = f.count(room.Free, executor); room.Tasks > 0 {
		taken := sizeBy(func(name string) float64 {
			return max(float64(room.Tasks)*amountOf(f.Task, name)+amountOf(executor, name)-amountOf(reserved, name), 0)
		})
		f.limit, f.unpromised = f.limit.Minus(taken), f.unpromised.Minus(taken)
		return room
	}

	fits := func(in cluster.Size) bool { return f.count(in, executor) > 0 }
	switch offered := reserved.Plus(open); {
	case fits(reserved.Plus(open.AtMost(f.limit))):
		room.Barrier, room.Reason = Guarantees, "what is free is held back for other roles' guarantees"
	case fits(offered):
		room.Barrier, room.Reason = QuotaLimit, "the role would pass the limit of its quota"
	case fits(cluster.SizeOf(free)):
		room.Barrier, room.Reason = Reservations, f.lacks(offered, executor, cluster.SizeOf(free))
	case fits(cluster.SizeOf(a.Total)):
		room.Barrier, room.Reason = InUse, f.lacks(offered, executor, cluster.SizeOf(free))
	default:
		room.Barrier, room.Reason = TooSmall, f.lacks(offered, executor, cluster.SizeOf(free))
	}
	return room
}

// runsExecutor goes by role too: Mesos runs a task only in an executor of the same one.
func (f *Fitter) runsExecutor(a *cluster.Agent) bool {
	return f.Framework != nil && slices.ContainsFunc(a.Executors, func(e cluster.Executor) bool {
		return e.Framework == f.Framework.ID && cmp.Or(e.Role, f.Role) == f.Role
	})
}

func (f *Fitter) count(in, executor cluster.Size) int {
	if in.Holds(executor) == 0 {
		return 0
	}
	return in.Minus(executor).Holds(f.Task)
}

// lacks says what is short in offered, which is the role's part of free.
func (f *Fitter) lacks(offered, executor, free cluster.Size) string {
	var lacks []string
	for _, name := range []string{"cpus", "mem", "disk", "gpus"} {
		has, task, extra := amountOf(offered, name), amountOf(f.Task, name), amountOf(executor, name)
		if math.Round((has-task-extra)*1000) >= 0 {
			continue
		}
		why := fmt.Sprintf("%s: %.12g free, and the task needs %.12g", name, has, task)
		if extra > 0 {
			why += fmt.Sprintf(" plus %.12g for its executor", extra)
		}
		if others := amountOf(free, name) - has; others >= 0.001 {
			why += fmt.Sprintf(" (%.12g more is reserved for other roles)", others)
		}
		lacks = append(lacks, why)
	}
	return strings.Join(lacks, "; ")
}

func unreserved(l resources.List) cluster.Size { return cluster.SizeOf(cluster.OfferedTo("*", l)) }

func amountOf(s cluster.Size, name string) float64 {
	switch name {
	case "cpus":
		return s.CPUs
	case "mem":
		return s.Mem
	case "disk":
		return s.Disk
	}
	return s.GPUs
}

func sizeBy(amount func(name string) float64) cluster.Size {
	return cluster.Size{CPUs: amount("cpus"), Mem: amount("mem"), Disk: amount("disk"), GPUs: amount("gpus")}
}
