//go:build long

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/testing/zktest"
)

func TestOverTLSOnlyThePinnedAuthorityIsTrustedAndNoSecretShows(t *testing.T) {
	t.Parallel()
	cert := zktest.NewCertificate(t)
	ours, key, other := cert.CertFile, cert.KeyFile, zktest.NewCertificate(t).CertFile
	s := newSiteWith(t, siteOptions{
		Options:   minicluster.Options{Credential: &minicluster.Credential{Principal: "attrctl", Secret: "the-mesos-secret"}},
		ServeArgs: []string{"--tls-cert", ours, "--tls-key", key},
	})
	s.url = strings.Replace(s.url, "http:", "https:", 1)
	all := []*process{s.server}
	keep := func(p *process) *process { all = append(all, p); return p }
	cli := func(args ...string) *process { return keep(s.attrctl(append(args, "--ca-file", ours)...)) }

	pinned := filepath.Join(t.TempDir(), "ca.pem")
	check(t, os.Link(other, pinned))
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"}, func(c *nodeagent.Config) { c.ServerCAFile = pinned })
	keep(h.nodeagent("run")).says("certificate signed by unknown authority")
	all[1].kill()
	keep(s.attrctl("nodes", "--ca-file", other)).fails("certificate signed by unknown authority")
	check(t, os.Remove(pinned))
	check(t, os.Link(ours, pinned))
	keep(h.nodeagent("run")).says("enrolled")
	cli("set", h.Name, "rack=b").succeeds()
	h.serves("rack:b")

	// The two commands that are meant to print a token are not kept.
	ci := strings.TrimSpace(s.attrctl("token", "create", "ci", "--kind", "automation", "--prefix", "team-a", "--max-nodes", "1", "--ca-file", ours).succeeds())
	admin := s.token
	s.token = ci
	role := decode[api.Operation](t, cli("role", h.Name, "team-a", "-o", "json").succeeds())
	cli("op", "undo", role.ID, "--yes").succeeds()
	cli("role", h.Name, "web").fails(`may not reserve nodes for role "web"`)
	s.token = "lost"
	s.token = strings.TrimSpace(s.attrctl("token", "recover", "alice", "--data-dir", s.dataDir, "--ca-file", ours).succeeds())
	contains(t, cli("token", "list").succeeds(), "team-a", "(recovery)")
	cli("token", "revoke", ci).fails("no token has that name")
	all[len(all)-1].cmd.Args = nil // the mistake was the user's
	cli("token", "revoke", "ci").succeeds()
	keep(start(t, []string{"ATTRCTL_TOKEN=" + ci, "ATTRCTL_SERVER=" + s.url}, "attrctl", "nodes", "--ca-file", ours)).fails("not one of this server's")
	keep(start(t, []string{"ATTRCTL_SERVER=" + strings.Replace(s.url, "//", "//ops:url-password@", 1)}, "attrctl", "nodes")).fails("holds a password")

	credential, err := os.ReadFile(filepath.Join(h.config.StateDir, "credential.json"))
	check(t, err)
	secrets := []string{admin, s.token, ci, s.readToken("join"), decode[struct{ Secret string }](t, string(credential)).Secret, "the-mesos-secret", "url-password"}
	for _, p := range all {
		for _, secret := range secrets {
			if strings.Contains(p.text()+strings.Join(p.cmd.Args, " "), secret) {
				t.Errorf("%v shows the secret %q", p.cmd.Args, secret)
			}
		}
	}
}

func TestPasswordInAnArgumentIsRefused(t *testing.T) {
	const master = "zk://ops:hush@127.0.0.1:0/mesos"
	serve := []string{"serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0", "--master"}
	for p, want := range map[*process]string{
		start(t, nil, "attrctl", append(serve, master)...):                                                               "file://PATH",
		start(t, nil, "attrctl", append(serve, "127.0.0.1:0", "--stats-remote-write", "http://ops:hush@127.0.0.1:0")...): "@FILE",
		start(t, nil, "nodeagent", "init", "--print", "--master", master):                                                "file://PATH",
	} {
		if p.fails(want); strings.Contains(p.text(), "hush") {
			t.Errorf("the refusal repeats the password: %s", p.text())
		}
	}
}

func TestAWrongAgentURLTakesNeitherNameNorAgent(t *testing.T) {
	s := newSite(t)
	owner := s.addIdleHost(minicluster.AgentOptions{})
	stray := s.addIdleHost(minicluster.AgentOptions{}, func(c *nodeagent.Config) { c.Name, c.Agent.URL = "", owner.URL })
	stray.startDaemon()
	stray.daemon.says("check agent.work_dir and agent.url")
	owner.startDaemon()
	owner.awaitReady()
}

func TestReadmittedHostGetsItsAttributesRoleAndCordonOnItsNewID(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	image := filepath.Join(t.TempDir(), "image")
	check(t, os.CopyFS(image, os.DirFS(h.FlagDir)))
	s.operation("set", h.Name, "rack=b", "--publish", "arch")
	s.operation("subcluster", "create", "web", "--size", "1", "--from", "rack=b", "--role", "web")
	s.operation("cordon", h.Name)

	h.daemon.kill()
	check(t, h.Stop())
	for _, dir := range []string{h.FlagDir, filepath.Join(h.WorkDir, "meta"), h.config.StateDir} {
		check(t, os.RemoveAll(dir))
	}
	check(t, os.CopyFS(h.FlagDir, os.DirFS(image)))
	check(t, h.Start())
	check(t, h.WaitReady(s.ctx))
	h.startDaemon()
	h.daemon.says("attrctl node readmit " + h.Name)
	h.awaitNode("is offline", func(n api.Node) bool { return n.State == api.NodeOffline })
	s.attrctl("node", "readmit", h.Name).succeeds()
	s.server.kill()
	s.startServer()

	n := h.awaitNode("is restored", func(n api.Node) bool { return n.Ready && n.AgentID != h.id && n.Attributes["subcluster"] == "web" })
	if n.Attributes["rack"] != "b" || n.Attributes["arch"] == "" || n.Subcluster != "web" || n.Role == nil || n.Role.Reserved == "" || n.Role.Pending != "" {
		t.Errorf("the node is %+v with the role %+v", n, n.Role)
	}
	eventually(t, "the cordon follows", func() bool { info := h.info(); return info.ID == n.AgentID && info.GetDeactivated() })
	reserved, err := h.Reserved(s.ctx)
	check(t, err)
	contains(t, reserved.String(), "web")
	contains(t, s.attrctl("op", "list").succeeds(), "restore readmitted node")
}

func TestDoctorFindsMissingACLsAndBareAgentsAndChangesNothing(t *testing.T) {
	t.Parallel()
	const deny = `[{"principals": {"values": ["attrctl"]}, "%s": {"type": "NONE"}}]`
	rule := func(object string) string { return strings.Replace(deny, "%s", object, 1) }
	for name, c := range map[string]struct{ acls, allowed string }{
		"allowed": {`{"permissive": true}`, "has deactivate_agents, drain_agents, reactivate_agents, reserve_resources, unreserve_resources"},
		"denied": {
			`{"drain_agents": ` + rule("agents") + `, "reserve_resources": ` + rule("roles") + `, "unreserve_resources": ` + rule("reserver_principals") + `}`,
			"has deactivate_agents, reactivate_agents\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSiteWith(t, siteOptions{Options: minicluster.Options{
				Credential: &minicluster.Credential{Principal: "attrctl", Secret: "secret"}, MasterFlags: map[string]string{"acls": c.acls},
			}})
			h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"})
			h.awaitNode("is listed", func(n api.Node) bool { return n.State == api.NodeUnmanaged })
			doctor := s.attrctl("doctor")
			if failed := doctor.wait() != 0; failed != (name == "denied") {
				t.Errorf("with no nodeagent yet, the doctor failed: %v", failed)
			}
			contains(t, doctor.text(), "the master runs Mesos 1.11", "1 agent with no nodeagent", h.id, "nodeagent install", c.allowed)
			h.startDaemon()
			h.awaitReady()
			if name == "denied" {
				s.attrctl("doctor").fails("is denied drain_agents", "is denied reserve_resources", "is denied unreserve_resources", `first in "drain_agents"`)
			} else if d := decode[api.Diagnosis](t, s.attrctl("doctor", "-o", "json").succeeds()); !d.OK {
				t.Errorf("%+v", d)
			}
			h.serves("rack:a")
			if reserved, err := h.Reserved(s.ctx); err != nil || strings.Contains(reserved.String(), "doctor") {
				t.Errorf("the agent has %s reserved: %v", reserved, err)
			}
			_, metrics := s.request("GET", "/metrics", "")
			contains(t, metrics, `attrctl_master_errors_total{reason="denied"} 0`, `attrctl_nodes{state="ready"} 1`)
			h.daemon.kill()
			h.awaitNode("is offline", func(n api.Node) bool { return n.State == api.NodeOffline })
			s.attrctl("doctor").fails("node1: nodeagent is not connected")
		})
	}
}

func TestDoctorSeesWhatACLsHideAndABadCredential(t *testing.T) {
	if mesosBin == "" {
		t.Skip("the stand-in does not filter by view_roles; set MESOS_BIN")
	}
	t.Parallel()
	s := newSiteWith(t, siteOptions{Options: minicluster.Options{
		Credential: &minicluster.Credential{Principal: "attrctl", Secret: "secret"},
		MasterFlags: map[string]string{"acls": `{"view_roles": [{"principals": {"type": "ANY"}, "roles": {"type": "NONE"}}],` +
			`"view_frameworks": [{"principals": {"type": "ANY"}, "users": {"type": "NONE"}}]}`},
	}})
	h := s.addHost(minicluster.AgentOptions{Resources: "cpus:2;cpus(web):2;mem:4096;disk:10000;ports:[31000-32000]"})
	s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	h.awaitNode("has its task", func(n api.Node) bool { return n.Tasks == 1 })
	s.attrctl("doctor").fails("view_roles hides", "view_frameworks shows")

	s.server.kill()
	check(t, os.WriteFile(filepath.Join(s.dir, "credential"), []byte("attrctl wrong"), 0o600))
	s.startServer()
	s.attrctl("doctor").fails("401", "--master-credential-file")
}
