package e2e

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/cli/demo"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// A host is a Mesos agent with a nodeagent.
type host struct {
	*minicluster.Agent
	site *site
	// id is the agent's ID when the host was added.
	id         string
	config     nodeagent.Config
	configPath string
	daemon     *process
}

// addHost returns once the node is ready. Each edit changes its config.
func (s *site) addHost(o minicluster.AgentOptions, edits ...func(*nodeagent.Config)) *host {
	s.t.Helper()
	h := s.addIdleHost(o, edits...)
	h.startDaemon()
	h.awaitReady()
	return h
}

// addIdleHost writes nodeagent's config, but does not start it.
func (s *site) addIdleHost(o minicluster.AgentOptions, edits ...func(*nodeagent.Config)) *host {
	s.t.Helper()
	agent, err := s.AddAgent(s.ctx, o)
	check(s.t, err)
	s.t.Cleanup(func() {
		if log := agent.Log(); s.t.Failed() {
			s.t.Logf("the log of %s's agent ends:\n%s", agent.Name, log[max(0, len(log)-8000):])
		}
	})
	h := &host{Agent: agent, site: s, configPath: filepath.Join(agent.Dir, "nodeagent.yaml")}
	h.id = h.info().ID
	h.config = demo.NodeConfig(agent, filepath.Join(agent.Dir, "nodeagent"), s.url, filepath.Join(s.dataDir, "join.token"))
	if o.Layout == minicluster.Files {
		h.config.Agent.Config = nodeagent.LayoutConfig{Layout: "files", Attributes: agent.AttributesPath, Resources: agent.ResourcesPath}
	}
	for _, edit := range edits {
		edit(&h.config)
	}
	data, err := yaml.Marshal(h.config)
	check(s.t, err)
	check(s.t, os.WriteFile(h.configPath, data, 0o600))
	return h
}

// nodeagent starts one of its commands on this host.
func (h *host) nodeagent(args ...string) *process {
	h.site.t.Helper()
	return start(h.site.t, nil, "nodeagent", append(args, "--config", h.configPath)...)
}

func (h *host) startDaemon() { h.daemon = h.nodeagent("run") }

// awaitNode waits until attrctl's view of the node satisfies holds.
func (h *host) awaitNode(what string, holds func(api.Node) bool) (n api.Node) {
	h.site.t.Helper()
	eventually(h.site.t, h.Name+" "+what, func() bool {
		var err error
		n, err = h.site.client.Node(h.site.ctx, h.Name)
		return err == nil && holds(n)
	})
	return n
}

func (h *host) awaitReady() api.Node {
	h.site.t.Helper()
	return h.awaitNode("is ready", func(n api.Node) bool { return n.Ready })
}

// patch starts an operation on the node, and returns its ID.
func (h *host) patch(body string) string {
	t := h.site.t
	t.Helper()
	status, reply := h.site.request(http.MethodPatch, "/v1/nodes/"+h.Name, body)
	if status != http.StatusAccepted {
		t.Fatalf("PATCH answered %d: %s", status, reply)
	}
	return decode[api.Operation](t, reply).ID
}

// info is the master's view.
func (h *host) info() minicluster.Info {
	h.site.t.Helper()
	info, err := h.Info(h.site.ctx)
	check(h.site.t, err)
	return info
}

// serves fails unless the master shows the agent active, under its first ID and
// with these attributes, and no file of ours is left among the agent's.
func (h *host) serves(attrs string) {
	t := h.site.t
	t.Helper()
	want, err := attributes.Parse(attrs)
	check(t, err)
	if info := h.info(); info.ID != h.id || !info.Attributes.Equal(want) || !info.Active || info.GetDeactivated() {
		t.Fatalf("the master has agent %s with %q, active %v; want %s with %q, active", info.ID, info.Attributes, info.Active, h.id, attrs)
	}
	h.hasNoStrays()
}

func (h *host) hasNoStrays() {
	t := h.site.t
	t.Helper()
	for _, root := range []string{h.FlagDir, filepath.Dir(h.AttributesPath), filepath.Join(h.WorkDir, "meta")} {
		check(t, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
			// The agent removes its own files as we walk.
			if err == nil && strings.HasPrefix(d.Name(), ".") {
				t.Errorf("stray file %s", path)
			}
			return nil
		}))
	}
}

// started fails unless the agent has been launched n times, the first included.
func (h *host) started(n int) {
	h.site.t.Helper()
	if got := h.Starts(); got != n {
		h.site.t.Fatalf("%s was started %d times, want %d", h.Name, got, n)
	}
}
