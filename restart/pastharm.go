package restart

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"time"

	"github.com/attrctl/attrctl/change"
)

// A pastHarm records that a stop of the agent has cost a task, though nothing foretold it.
type pastHarm struct {
	At   time.Time `json:"at"`
	Task string    `json:"task"`
	// Setup is a digest of how the agent was run. The record holds while that stays.
	Setup string `json:"setup"`
}

// survivalFlags are the agent's flags that bear on whether its tasks outlive it.
var survivalFlags = []string{
	"containerizers", "docker_kill_orphans", "docker_mesos_image", "executor_reregistration_retry_interval", "executor_reregistration_timeout",
	"http_command_executor", "isolation", "launcher", "recover", "recovery_timeout", "runtime_dir", "systemd_enable_support",
}

func (h *Host) pastHarmPath() string { return filepath.Join(h.StateDir, "harm.json") }

func (h *Host) setup(ctx context.Context, agent change.AgentView) (string, error) {
	digest := sha256.New()
	for _, name := range survivalFlags {
		fmt.Fprintf(digest, "%q", agent.Flags[name])
	}
	described, err := h.Service.Describe(ctx)
	fmt.Fprint(digest, described.Definition)
	return fmt.Sprintf("%x", digest.Sum(nil)), err
}

// recordHarm records the first task that a change has cost.
func (r *run) recordHarm(ctx context.Context, agent change.AgentView, task change.TaskRef) {
	if r.harmRecorded {
		return
	}
	r.harmRecorded = true
	setup, err := r.setup(ctx, agent)
	if err == nil {
		err = writeState(r.pastHarmPath(), pastHarm{At: time.Now(), Task: task.ID, Setup: setup})
	}
	if err != nil {
		r.note("later plans will not know that a stop harms tasks here: " + err.Error())
	}
	r.lastCheck.Store(nil)
}

// hazardOfPastHarm returns why a stop is known to cost tasks on this host, or "".
func (h *Host) hazardOfPastHarm(ctx context.Context, agent change.AgentView) (string, error) {
	past, err := readState[pastHarm](h.pastHarmPath())
	if err != nil || past.Setup == "" {
		return "", err
	}
	if setup, err := h.setup(ctx, agent); err != nil || setup != past.Setup {
		return "", err
	}
	return fmt.Sprintf("a stop of this agent ends its tasks, as it did %q on %s (change how the agent is run; or if the cause is gone, remove %s)",
		past.Task, past.At.UTC().Format(time.DateOnly), h.pastHarmPath()), nil
}
