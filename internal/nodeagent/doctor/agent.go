package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/nodeagent/discover"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

func (e *exam) checkAgent(ctx context.Context) {
	agent, err := e.host.Agent.Observe(ctx)
	if err != nil {
		e.fail(err, discover.Advise(err, func(key string) string { return "agent." + key }))
		return
	}
	e.agent = &agent
	e.ok("%s answers at %s", agent.Hostname, e.config.Agent.URL)
}

func (e *exam) checkVersion(context.Context) {
	if e.needsAgent() {
		return
	}
	if err := checkpoint.CheckVersion(e.agent.Version); err != nil {
		e.fail(err, "Run Mesos 1.10 or 1.11 on this host. "+discover.RestartCost)
		return
	}
	e.ok("Mesos %s", e.agent.Version)
}

func (e *exam) checkCheckpoint(context.Context) {
	path := checkpoint.Path(e.host.WorkDir)
	fix := "Set agent.work_dir to the agent's --work_dir. An agent has no checkpoint until it has registered with the master."
	if e.agent != nil {
		fix = "The agent's --work_dir is " + e.agent.Flags["work_dir"] + ". " + fix
	}
	data, err := os.ReadFile(path)
	if err != nil {
		e.fail(err, fix)
		return
	}
	info, err := checkpoint.Parse(data)
	if err != nil {
		e.fail(fmt.Errorf("%s: %w", path, err), "Do not restart the agent, which would lose its ID or not start. Restore the file, or drain the node first.")
		return
	}
	if e.agent != nil && info.AgentID != e.agent.AgentID {
		e.fail(fmt.Errorf("%s is of agent %s, but the agent that answers is %q", path, info.AgentID, e.agent.AgentID), fix)
		return
	}
	e.checkpointOK, e.writes = true, append(e.writes, filepath.Dir(path))
	switch {
	case e.agent == nil:
		e.ok("holds agent %s", info.AgentID)
	case info.Attributes.Equal(e.agent.Attributes) && info.Resources.Equal(e.agent.Resources):
		e.ok("agrees with agent %s", info.AgentID)
	case e.agent.Flags["reconfiguration_policy"] == "additive":
		e.ok("is behind agent %s, as the additive policy allows; the next change brings it up to date", info.AgentID)
	default:
		e.warn(fmt.Sprintf("the checkpoint has %q and %q, but the agent runs with %q and %q", info.Attributes, info.Resources, e.agent.Attributes, e.agent.Resources),
			"Unless a change is running, do not restart the agent by hand. The next change of an attribute rewrites the checkpoint.")
	}
}

func (e *exam) checkFrameworks(ctx context.Context) {
	if e.needsAgent() {
		return
	}
	const fix = "A change that restarts the agent waits for such tasks, unless it has --tasks move or evict. " +
		"Spark cannot checkpoint: give it spark.decommission.enabled=true and spark.storage.decommission.enabled=true, " +
		"so that its executors can be moved. In any other framework, turn on checkpointing."
	tasks := map[string]int{}
	for _, t := range e.agent.Live() {
		if !t.Framework.Checkpoint {
			tasks[t.Framework.Name]++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tasks)) {
		e.warn(fmt.Sprintf("%q does not checkpoint, so a restart of the agent would lose its tasks here (%d)", name, tasks[name]), fix)
	}
	if e.master != nil {
		all, err := e.master.Frameworks(ctx, e.agent.AgentID)
		if err != nil {
			e.warn("the master did not list its frameworks: "+err.Error(), "In the master's --acls, allow view_frameworks.")
		}
		var others []string
		for _, f := range all {
			if !f.Checkpoint && tasks[f.Name] == 0 {
				others = append(others, fmt.Sprintf("%q", f.Name))
			}
		}
		if slices.Sort(others); len(others) > 0 {
			e.warn("with no task here now, these do not checkpoint: "+strings.Join(slices.Compact(others), ", "), fix)
		}
	}
	e.okUnlessFound("every task here (%d) is of a framework that checkpoints", len(e.agent.Live()))
}

// process describes the agent's process, if it can be told from any others.
func (e *exam) process(ctx context.Context) (discover.Host, bool) {
	h, err := discover.Find(ctx, discover.ByWorkDir(e.host.WorkDir))
	return h, err == nil
}

func (e *exam) checkMaster(ctx context.Context) {
	if e.needsAgent() {
		return
	}
	if e.master == nil {
		e.skip("needs the server, and a node that has enrolled")
		return
	}
	view, err := e.master.Observe(ctx, e.agent.AgentID, true)
	if err != nil {
		e.master = nil
		e.explainMaster(err)
		return
	}
	if !view.Registered {
		e.fail(errors.New("the leading master does not list this agent"), "After a failover, wait for it to register again. Otherwise check that attrctl and the agent have the same --master.")
		return
	}
	if !view.Attributes.Equal(e.agent.Attributes) || !view.Agrees(e.agent.Total) {
		e.warn(fmt.Sprintf("the master has %q and %q, but the agent has %q and %q", view.Attributes, view.Total, e.agent.Attributes, e.agent.Total),
			"If this lasts and no change is running, restart the agent so that it registers again. "+discover.RestartCost)
	}
	switch changing, _ := e.host.Unfinished(); {
	case changing != "" && view.Deactivated:
		e.ok("lists the agent as deactivated, as it is during a change")
	case view.Drain != "":
		e.warn("the agent is "+strings.ToLower(string(view.Drain)), "When it is to take tasks again, run `attrctl uncordon` on it.")
	case view.Deactivated || view.Cordoned:
		e.warn("the agent is deactivated, and a change leaves it so", "When it is to take tasks again, run `attrctl uncordon` on it.")
	case !view.Active:
		e.warn("the agent is not connected to the master", "Check the network between them, and the agent's log.")
	}
	if view.Maintenance {
		e.warn("the host has a maintenance window, so Mesos will not drain it", "To use --tasks evict, take the host out of the maintenance schedule.")
	}
	e.okUnlessFound("lists the agent as active, with its attributes and resources")
}
