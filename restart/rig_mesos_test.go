package restart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

// rigAgent is a rig's agent, and its service too.
type rigAgent struct{ *rig }

func (g rigAgent) Health(ctx context.Context) Health {
	if !g.exitAt.IsZero() && !time.Now().Before(g.exitAt) {
		g.process, g.exitAt = nil, time.Time{}
	}
	switch {
	case g.process == nil || ctx.Err() != nil:
		return Down
	case time.Now().Before(g.upAt):
		return Recovering
	}
	return Up
}

func (g rigAgent) Observe(ctx context.Context) (change.AgentView, error) {
	if g.Health(ctx) != Up {
		return change.AgentView{}, errors.New("no answer")
	}
	view := *g.process
	view.KillingExecutors = time.Now().Before(g.killingUntil)
	g.tasks = slices.DeleteFunc(g.tasks, func(t change.Task) bool { return g.Executors.Fate(rigID, t.Ref()).End != NotEnded })
	view.Tasks, view.Total = slices.Clone(g.tasks), view.Resources.Minus(g.reserved.Reserved()).Plus(g.reserved)
	return view, nil
}

func (g rigAgent) Kill(context.Context, change.Executor, bool) error { return errors.ErrUnsupported }

func (g rigAgent) Stop(ctx context.Context) error {
	if g.onStop != nil {
		if err := g.onStop(ctx); err != nil {
			return err
		}
	}
	if g.Health(ctx) == Recovering {
		g.t.Error("the agent was stopped in its recovery")
	}
	if open, _ := g.Unfinished(); open != "" && g.process != nil && len(g.tasks) > 0 && !g.held() {
		g.t.Error("the agent was stopped with no hold on its tasks")
	}
	g.tasks = slices.DeleteFunc(g.tasks, func(t change.Task) bool { return !t.Framework.Checkpoint })
	g.process, g.exitAt = nil, time.Time{}
	g.stops++
	return nil
}

func (g rigAgent) Start(ctx context.Context) error {
	if g.Health(ctx) != Down {
		return nil
	}
	g.starts++
	time.Sleep(time.Millisecond)
	view, err := g.recover()
	if err == nil && g.onStart != nil {
		err = g.onStart(view)
	}
	if err != nil {
		log, _ := os.ReadFile(g.LogFile)
		return os.WriteFile(g.LogFile, fmt.Appendf(log, "EXIT with status 1: %v\n", err), 0o644)
	}
	g.process, g.upAt = &view, time.Now().Add(max(rigRecovery, g.recovery))
	return nil
}

// recover sets the flags beside the checkpoint, as Mesos does.
func (g rigAgent) recover() (change.AgentView, error) {
	view := change.AgentView{State: change.State{DefaultRole: "*", Flags: map[string]string{}}, Version: "1.11.0", Started: time.Now()}
	flags, err := g.Layout.Read()
	if err != nil {
		return view, err
	}
	for name, f := range flags {
		view.Flags[name] = f.Value
	}
	view.Attributes = g.attrs(view.Flags[flagstate.Attributes])
	if role := view.Flags[flagstate.DefaultRole]; role != "" {
		view.DefaultRole = role
	}
	if view.Resources, err = flagstate.StaticResources(view.Flags[flagstate.Resources], view.DefaultRole, g.detected); err != nil {
		return view, err
	}
	if !view.Resources.Contains(g.reserved.Reserved()) {
		return view, errors.New("checkpointed resources are incompatible")
	}
	_, saved, err := g.readCheckpoint()
	switch {
	case err == nil && saved.Attributes.Equal(view.Attributes) && saved.Resources.Equal(view.Resources):
		view.AgentID = saved.AgentID
	case errors.Is(err, fs.ErrNotExist) || g.rebooted:
		view.AgentID, g.tasks = strings.Replace(rigID, "S0", "S1", 1), nil
		g.link(view.AgentID, view.Attributes, view.Resources)
	default:
		return view, errors.New("Failed to perform recovery: Incompatible agent info detected")
	}
	return view, nil
}

// rigMaster is a rig's master. It hears of a new process when it is next asked.
type rigMaster struct{ *rig }

func (g rigMaster) Observe(ctx context.Context, _ string, _ bool) (change.MasterView, error) {
	if time.Now().Before(g.leaderAt) || ctx.Err() != nil {
		return change.MasterView{}, errors.New("no leader")
	}
	if agent, err := g.Agent.Observe(ctx); err == nil && !agent.Started.Equal(g.heard) {
		next := change.MasterView{Registered: true, Since: time.Now(), Deactivated: g.listed.Deactivated, Frameworks: g.listed.Frameworks, Attributes: agent.Attributes, Total: agent.Total}
		if g.register == nil || g.register(&next) {
			g.listed, g.heard = next, agent.Started
		}
	}
	view := g.listed
	view.Advice = g.advice
	view.Active, view.Used = !view.Deactivated && g.process != nil && g.process.Started.Equal(g.heard), change.Load{Tasks: g.tasks}.Used()
	return view, nil
}

func (g rigMaster) Deactivate(context.Context, string) error {
	g.listed.Deactivated = true
	return nil
}

func (g rigMaster) Reactivate(context.Context, string) error {
	g.listed.Deactivated = false
	return nil
}

func (g rigMaster) Drain(context.Context, string) error { return change.ErrDenied }

func (g rigMaster) Reserve(_ context.Context, _ string, m change.ReserveCall) error {
	if g.onReserve != nil {
		if err := g.onReserve(m); err != nil {
			return err
		}
	}
	moved := m.Resources.Reserved()
	if m.To != nil {
		moved = m.Resources.Reserved(*m.To)
	}
	g.listed.Total = g.listed.Total.Minus(m.Resources).Plus(moved)
	g.reserved = g.listed.Total.Filter(plan.Ours)
	return nil
}

// rigExecutors are a rig's executors.
type rigExecutors struct{ *rig }

func (g rigExecutors) Inspect(_ context.Context, agent change.AgentView) []change.Task {
	return slices.Clone(agent.Tasks)
}

func (g rigExecutors) Hold(_ string, tasks []change.TaskRef, limit time.Duration) (ending []change.TaskRef, unheld map[change.TaskRef]error) {
	g.heldUntil, unheld = time.Now().Add(limit), map[change.TaskRef]error{}
	for _, t := range tasks {
		if g.onHold == nil {
			break
		}
		if err := g.onHold(t); errors.Is(err, os.ErrProcessDone) {
			ending = append(ending, t)
		} else if err != nil {
			unheld[t] = err
		}
	}
	return ending, unheld
}

func (g rigExecutors) Decommission(_ string, task change.TaskRef, signal string) error {
	return g.onDecommission(task, signal)
}

func (g rigExecutors) Release(context.Context) error {
	g.heldUntil = time.Time{}
	return nil
}

func (g rigExecutors) Fate(_ string, t change.TaskRef) Fate {
	if end, ok := g.fates[t.ID]; ok && !time.Now().Before(end.at) {
		return end.Fate
	}
	return Fate{}
}

// A rigEnd is a task's fate, and when the agent checkpoints it.
type rigEnd struct {
	Fate
	at time.Time
}

func (g *rig) held() bool { return time.Now().Before(g.heldUntil) }

// end has the agent checkpoint a task's end after a while.
func (g *rig) end(id, harm string, after time.Duration) {
	fate := Fate{End: OwnEnd}
	if harm != "" {
		fate = Fate{End: Killed, Reason: harm}
	}
	g.fates[id] = rigEnd{fate, time.Now().Add(after)}
}

func (g rigAgent) ObserveRecent(ctx context.Context) (change.AgentView, error) { return g.Observe(ctx) }
func (rigAgent) CheckStop(context.Context, map[string]string) (string, error)  { return "", nil }
func (rigAgent) Describe(context.Context) (Description, error)                 { return Description{}, nil }
func (rigAgent) Exited(context.Context, time.Time) (status, log string)        { return "", "" }
func (rigAgent) Dependents(context.Context) ([]string, error)                  { return nil, nil }
func (rigAgent) StartDependents(context.Context, []string) error               { return nil }
func (g rigMaster) Frameworks(context.Context, string) ([]change.Framework, error) {
	return g.listed.Frameworks, nil
}
