package restart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

var (
	errAgentDown  = errors.New("the Mesos agent is not running")
	errTurnedAway = errors.New("the master shut it down")
)

// observeAgent is Agent.Observe with plainer errors for an agent that is not up.
func (h *Host) observeAgent(ctx context.Context) (change.AgentView, error) {
	return h.observeBy(ctx, h.Agent.Observe)
}

func (h *Host) observeBy(ctx context.Context, observe func(context.Context) (change.AgentView, error)) (change.AgentView, error) {
	agent, err := observe(ctx)
	if err == nil {
		return agent, nil
	}
	switch h.Agent.Health(ctx) {
	case Down:
		if why := h.turnedAway(); why != "" {
			return agent, fmt.Errorf("%w: %w: %s", errAgentDown, errTurnedAway, why)
		}
		return agent, fmt.Errorf("%w: %w", errAgentDown, err)
	case Silent:
		return agent, errors.New("the Mesos agent has its port open, but does not answer")
	case Recovering:
		return agent, errors.New("the Mesos agent is recovering")
	}
	return agent, err
}

// Status looks at the agent and its files. It changes neither.
func (h *Host) Status(ctx context.Context) change.Status {
	st := change.Status{Hooks: h.hookNames()}
	if err := h.CheckSetUp(); err != nil {
		st.NoRestart = err.Error()
	}
	j, err := h.readJournal()
	if j.unfinished() {
		st.Unfinished = j.Result.ID
	}
	if err == nil {
		err = h.fillStatus(ctx, &st)
	}
	if err != nil {
		st.Problem = err.Error()
	}
	return st
}

func (h *Host) fillStatus(ctx context.Context, st *change.Status) error {
	agent, err := h.observeBy(ctx, h.Agent.ObserveRecent)
	if errors.Is(err, errAgentDown) {
		if v, err := h.planRevival(); err == nil && v.incompatible {
			st.Drift = []string{"the files disagree with the checkpoint, so the agent cannot start; `nodeagent apply` revives it with its ID"}
		}
	}
	if err != nil {
		return err
	}
	st.Agent = &agent
	agent.Load = h.estimateStop(ctx, agent)
	if _, err := h.checkpointOf(agent); err != nil {
		_, info, unread := h.readCheckpoint()
		st.NoCheckpoint = agent.AgentID != "" && (errors.Is(unread, fs.ErrNotExist) || unread == nil && info.AgentID != agent.AgentID)
		return err
	}
	if h.Layout == nil {
		st.Managed, err = h.managed()
		return err
	}
	s, err := h.snapshot(agent)
	var next change.State
	if err == nil {
		// A reader without write access still gets its answer.
		_ = h.keepBaseline(s)
		st.Managed = s.Managed
		next, err = s.OnDisk()
	}
	if err != nil {
		st.Drift = []string{"the next restart would fail: " + err.Error()}
		return err
	}
	if st.Unfinished != "" {
		return nil
	}
	for _, edit := range s.Pending(next, nil) {
		st.Drift = append(st.Drift, "pending edit: "+edit)
	}
	if err := s.CheckFixed(next); err != nil {
		st.Drift = append(st.Drift, err.Error())
	} else if !flagstate.StartsOn(s.Current, next, next.Flags["reconfiguration_policy"]) {
		st.Drift = append(st.Drift, "the next restart would fail; undo the edit, or accept it with `nodeagent apply`")
	}
	held := heldBy(s.Managed, agent.Attributes)
	for _, name := range slices.Sorted(maps.Keys(s.Managed)) {
		if _, ok := held[name]; !ok {
			st.Drift = append(st.Drift, fmt.Sprintf("the agent runs without the managed value of %q; `nodeagent apply` restores it", name))
		}
	}
	return nil
}
