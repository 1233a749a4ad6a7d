package compat

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// A cluster is the stand-in for Mesos, or real Mesos if MESOS_BIN is set.
type cluster struct {
	*minicluster.Cluster
	t *testing.T
}

func startCluster(t *testing.T) cluster {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	c, err := minicluster.Start(t.Context(), minicluster.Options{
		Dir: t.TempDir(), MesosBin: os.Getenv("MESOS_BIN"), Self: []string{self, clusterCommand},
	})
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return cluster{c, t}
}

// runTask starts a task that sleeps, in a framework of its own.
func (c cluster) runTask(framework string, options minicluster.TaskOptions) *minicluster.Task {
	c.t.Helper()
	f, err := c.AddFramework(c.t.Context(), minicluster.FrameworkOptions{Name: framework})
	must(c.t, err)
	task, err := f.Launch(c.t.Context(), options)
	must(c.t, err)
	return task
}

// operate makes a call of the master's operator API, in JSON.
func (c cluster) operate(call string) []byte {
	c.t.Helper()
	resp, err := http.Post(c.MasterURL+"/api/v1", "application/json", strings.NewReader(call))
	must(c.t, err)
	defer resp.Body.Close()
	var body bytes.Buffer
	_, err = body.ReadFrom(resp.Body)
	must(c.t, err)
	if resp.StatusCode != http.StatusOK {
		c.t.Fatalf("%s: %s %s", call, resp.Status, &body)
	}
	return body.Bytes()
}

// A host is a Mesos agent, with a place for nodeagent's files.
type host struct {
	*minicluster.Agent
	cluster
	id string
}

func (c cluster) addHost(name, attributes string) *host {
	c.t.Helper()
	agent, err := c.AddAgent(c.t.Context(), minicluster.AgentOptions{Name: name, Attributes: attributes})
	must(c.t, err)
	info, err := agent.Info(c.t.Context())
	must(c.t, err)
	return &host{Agent: agent, cluster: c, id: info.ID}
}

func (h *host) stateDir() string { return filepath.Join(h.Dir, "nodeagent") }

// startNodeagent writes a nodeagent.yaml as the released manual describes it, with any further lines.
func (h *host) startNodeagent(nodeagent string, s *server, lines ...string) (stop func()) {
	h.t.Helper()
	start, err := json.Marshal(h.StartCommand)
	must(h.t, err)
	halt, err := json.Marshal(h.StopCommand)
	must(h.t, err)
	config := fmt.Sprintf(`
server: %s
join_token_file: %q
state_dir: %q
agent:
  url: %s
  work_dir: %q
  config: {layout: flagdir, path: %q}
  service: {manager: command, start: %s, stop: %s}
  start_timeout: %s
%s`, s.url, filepath.Join(s.dataDir, "join.token"), h.stateDir(), h.URL, h.WorkDir, h.FlagDir, start, halt, patience,
		strings.Join(lines, "\n"))
	path := filepath.Join(h.Dir, "nodeagent.yaml")
	must(h.t, os.WriteFile(path, []byte(config), 0o600))
	return launch(h.t, nodeagent, "run", "--config", path)
}

// awaitListed waits until the master lists the agent under its ID, and problem finds nothing wrong there.
func (h *host) awaitListed(problem func(*master.Response_GetAgents_Agent) error) {
	h.t.Helper()
	await(h.t, func() error {
		agents, err := h.Agents(h.t.Context())
		for i := range agents {
			if agents[i].AgentInfo.ID.GetValue() == h.id {
				return problem(&agents[i])
			}
		}
		return errors.Join(err, fmt.Errorf("the master does not list %s as %s", h.Name, h.id))
	})
}

// awaitInService waits until the agent takes offers, and has exactly these attributes, in order of name.
func (h *host) awaitInService(want string) {
	h.t.Helper()
	h.awaitListed(func(a *master.Response_GetAgents_Agent) error {
		if got := describe(a.AgentInfo.Attributes); got != want || !a.Active || a.GetDeactivated() {
			return fmt.Errorf("%s has %s, and active is %v; want %s, and active", h.Name, got, a.Active, want)
		}
		return nil
	})
}

// awaitReserved waits until so many of the agent's CPUs are reserved for a role.
func (h *host) awaitReserved(role string, want float64) {
	h.t.Helper()
	h.awaitListed(func(a *master.Response_GetAgents_Agent) error {
		got := 0.0
		for _, r := range a.TotalResources {
			if r.Name == "cpus" && r.ReservationRole() == role {
				got += r.GetScalar().GetValue()
			}
		}
		if got != want {
			return fmt.Errorf("%s has %v CPUs reserved for %s; want %v", h.Name, got, role, want)
		}
		return nil
	})
}

func describe(attributes []mesos.Attribute) string {
	var pairs []string
	for _, a := range attributes {
		switch a.Type {
		case mesos.SCALAR:
			pairs = append(pairs, fmt.Sprint(a.Name, ":", a.GetScalar().GetValue()))
		case mesos.RANGES:
			pairs = append(pairs, fmt.Sprint(a.Name, ":", a.GetRanges().GetRange()))
		default:
			pairs = append(pairs, a.Name+":"+a.GetText().GetValue())
		}
	}
	slices.Sort(pairs)
	return strings.Join(pairs, ";")
}

func (h *host) deactivate() {
	h.t.Helper()
	h.operate(`{"type": "DEACTIVATE_AGENT", "deactivate_agent": {"agent_id": {"value": "` + h.id + `"}}}`)
}

func (h *host) drain() {
	h.t.Helper()
	h.operate(`{"type": "DRAIN_AGENT", "drain_agent": {"agent_id": {"value": "` + h.id + `"}}}`)
}
