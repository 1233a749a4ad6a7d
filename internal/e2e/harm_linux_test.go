//go:build long

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestAnExecutorThatStallsInTheRestartIsNamed(t *testing.T) {
	s := newSite(t)
	h := s.addTrappedHost(minicluster.AgentOptions{})
	h.startDaemon()
	h.awaitReady()
	f := s.framework(minicluster.FrameworkOptions{})
	stalled, steady := s.launch(f, minicluster.TaskOptions{Name: "stalled"}), s.launch(f, minicluster.TaskOptions{Name: "steady"})

	away := h.trapService("start-before")
	set := s.attrctl("set", h.Name, "ssd=true")
	eventually(t, "the agent is away", away.sprung)
	check(t, syscall.Kill(executorOf(t, stalled), syscall.SIGSTOP))
	away.release()
	set.fails(stalled.ID, "did not reconnect in time")
	if strings.Contains(set.text(), steady.ID) {
		t.Errorf("a task that ran on is named:\n%s", set.text())
	}
	h.serves("ssd:true")
	runsFreely(t, steady)
}

func TestAnAbsencePastThePingTimeoutIsNamed(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, siteOptions{Options: minicluster.Options{MasterFlags: map[string]string{"agent_ping_timeout": "3secs", "max_agent_ping_timeouts": "2"}}})
	h := s.addTrappedHost(minicluster.AgentOptions{})
	h.startDaemon()
	h.awaitReady()
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})

	away := h.trapService("start-before")
	set := s.attrctl("set", h.Name, "ssd=true")
	eventually(t, "the master gives the task up", task.Ended)
	away.release()
	set.fails(task.ID, "past the master's ping timeout")
	h.serves("ssd:true")
}

func TestAStopThatShutsTheAgentDownIsNamed(t *testing.T) {
	s := newSite(t)
	h := s.addTrappedHost(minicluster.AgentOptions{})
	h.startDaemon()
	h.awaitReady()
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})

	stopping := h.trapService("stop-before")
	set := s.attrctl("set", h.Name, "ssd=true")
	eventually(t, "the agent is to stop", stopping.sprung)
	check(t, h.Signal(syscall.SIGUSR1))
	check(t, h.WaitExit(s.ctx))
	stopping.release()
	set.fails(task.ID, "harmed")
}

func TestAStopThatKillsTasksEndsTheRolloutAndIsRemembered(t *testing.T) {
	s := newSite(t)
	f := s.framework(minicluster.FrameworkOptions{})
	// As a container's runtime does, this stop also kills what a file lists.
	script := filepath.Join(t.TempDir(), "stop")
	check(t, os.WriteFile(script, []byte("#!/bin/sh\nlist=$1; shift; \"$@\"; kill -9 $(cat \"$list\"); : >\"$list\"\n"), 0o755))
	var hosts []*host
	var tasks []*minicluster.Task
	for range 2 {
		list := filepath.Join(t.TempDir(), "pids")
		h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"}, func(c *nodeagent.Config) {
			c.Agent.Service.Stop = slices.Concat([]string{"/bin/sh", script, list}, c.Agent.Service.Stop)
		})
		task := s.launch(f, minicluster.TaskOptions{Agent: h.Name})
		check(t, os.WriteFile(list, fmt.Appendln(nil, executorOf(t, task), task.PID()), 0o644))
		hosts, tasks = append(hosts, h), append(tasks, task)
	}

	set := s.attrctl("set", "-l", "rack=a", "tier=gold", "--yes", "-o", "json")
	set.fails()
	op := decode[api.Operation](t, set.stdout.String())
	first := slices.IndexFunc(op.Nodes, func(n api.NodeChange) bool { return n.State == api.Failed })
	if first < 0 || len(op.Nodes[first].Harmed) != 1 || op.Nodes[first].Harmed[0].Task != tasks[first].ID {
		t.Fatalf("the operation has %+v", op.Nodes)
	}
	hosts[1-first].started(1)
	stillRuns(t, tasks[1-first])

	h := hosts[first]
	next := s.launch(f, minicluster.TaskOptions{Agent: h.Name})
	dryRun := func() string { return s.attrctl("set", h.Name, "ssd=true", "--tasks", "keep", "--dry-run").succeeds() }
	contains(t, dryRun(), next.ID, "a stop of this agent ends its tasks")
	check(t, os.WriteFile(script, []byte("#!/bin/sh\nshift; \"$@\"\n"), 0o755))
	s.attrctl("set", h.Name, "ssd=true").succeeds()
	stillRuns(t, next)
}
