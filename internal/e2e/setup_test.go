//go:build long

package e2e

import (
	"crypto/tls"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/testing/zktest"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

// examine runs doctor, and returns the findings that are not OK, a line each.
func (h *host) examine() (text string) {
	t := h.site.t
	t.Helper()
	p := h.nodeagent("doctor", "-o", "json")
	code := p.wait()
	report := decode[api.Diagnosis](t, p.stdout.String())
	for _, f := range report.Findings {
		if (f.Fix != "") != (f.Verdict == api.VerdictWarning || f.Verdict == api.VerdictProblem) {
			t.Errorf("a fix goes with a warning or a problem: %+v", f)
		}
		// The first two take systemd, and the third depends on the machine.
		if f.Verdict != api.VerdictOK && !slices.Contains([]string{"prestart", "nodeagent", "disk"}, f.Check) {
			text += fmt.Sprintf("%s %s: %s %s\n", f.Verdict, f.Check, f.Message, f.Fix)
		}
	}
	if failed := strings.Contains("\n"+text, "\nproblem "); report.OK == failed || (code == 1) != failed {
		t.Errorf("exit status %d and ok %v for:\n%s", code, report.OK, text)
	}
	return text
}

// inventory describes every file and directory of the host, but for those that
// the agent itself keeps changing.
func (h *host) inventory() map[string]string {
	all := map[string]string{}
	for _, root := range []string{filepath.Dir(h.FlagDir), h.config.StateDir, h.configPath, checkpoint.Path(h.WorkDir)} {
		_ = filepath.Walk(root, func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				data, _ := os.ReadFile(path)
				all[path] = fmt.Sprint(info.Mode(), info.ModTime(), string(data))
			}
			return nil
		})
	}
	return all
}

func TestNodeDoctorChangesNothing(t *testing.T) {
	s := newSite(t)
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"})
	unchanged := func(says ...string) {
		t.Helper()
		before := h.inventory()
		contains(t, h.examine(), says...)
		if diff := cmp.Diff(before, h.inventory()); diff != "" {
			t.Errorf("doctor changed the host:\n%s", diff)
		}
	}
	unchanged("warning credential: this host has not enrolled yet")
	check(t, os.Mkdir(h.config.StateDir, 0o700))
	unchanged()
	if list, err := s.client.Nodes(s.ctx, ""); err != nil || len(list.Nodes) > 0 {
		t.Errorf("attrctl has %v: %v", list.Nodes, err)
	}

	h.startDaemon()
	h.awaitReady()
	s.operation("set", h.Name, "rack=b")
	h.daemon.kill()
	// A running nodeagent would put this back.
	check(t, os.WriteFile(filepath.Join(h.AttributesPath, "rack"), []byte("z\n"), 0o644))
	unchanged("problem drift", "rack")
	h.serves("rack:b")
	h.started(2)
}

func TestNodeDoctorNamesEachFaultAndItsFix(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"})
	if faults := h.examine(); faults != "" {
		t.Fatalf("on a sound host:\n%s", faults)
	}
	original, err := os.ReadFile(h.configPath)
	check(t, err)
	closed, err := s.FreeAddress()
	check(t, err)
	state, token := "state_dir: "+h.config.StateDir, h.config.JoinTokenFile
	wrong := filepath.Join(s.dir, "wrong.token")
	check(t, os.WriteFile(wrong, []byte("wrong\r\n"), 0o600))
	check(t, os.Chmod(wrong, 0o644))
	for _, c := range []struct{ edits, says []string }{
		{[]string{"work_dir", "workdir"}, []string{`problem config`, `unknown key "workdir"`}},
		{[]string{h.URL, "http://" + closed}, []string{"problem agent", "agent.url", "unknown version"}},
		{[]string{h.WorkDir, s.dir}, []string{"problem checkpoint", "The agent's --work_dir is " + h.WorkDir}},
		{[]string{h.FlagDir, h.FlagDir + "-gone"}, []string{"problem layout", "unknown drift"}},
		{[]string{"- " + s.url, "- http://" + closed}, []string{"problem server", "unknown credential"}},
		{[]string{"- " + s.url, "- http://" + closed + "\n    - " + s.url}, []string{"warning server", closed}},
		{[]string{"- " + s.url, "- " + strings.Replace(s.url, "http", "https", 1)}, []string{"problem server", "does not use TLS"}},
		{[]string{state, state + "2", token, wrong}, []string{"problem credential", "does not take the token", "warning permissions", "chmod o-rwx " + wrong}},
		{[]string{state, state + "2", "join.token", "admin.token"}, []string{"problem credential", "an operator's token"}},
		{[]string{state, "state_dir: " + wrong + "/state"}, []string{"problem permissions", "cannot write"}},
		{[]string{"start: [", "start: [/no/such/program, "}, []string{"problem ", "/no/such/program"}},
	} {
		check(t, os.WriteFile(h.configPath, []byte(strings.NewReplacer(c.edits...).Replace(string(original))), 0o600))
		contains(t, h.examine(), c.says...)
	}
	check(t, os.WriteFile(h.configPath, original, 0o600))

	s.operation("cordon", h.Name)
	contains(t, h.examine(), "warning master: the agent is deactivated")
	s.operation("uncordon", h.Name)

	s.launch(s.framework(minicluster.FrameworkOptions{Name: "fragile", NoCheckpoint: true}), minicluster.TaskOptions{})
	s.framework(minicluster.FrameworkOptions{Name: "idle", NoCheckpoint: true})
	s.operation("set", h.Name, "ssd=true", "--detach")
	eventually(t, "the change has deactivated the agent", func() bool { info := h.info(); return info.GetDeactivated() })
	contains(t, h.examine(), `warning frameworks: "fragile"`, `do not checkpoint: "idle"`, "warning journal")
}

func TestAHostThatCannotRestartItsAgentStillTakesARole(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{Attributes: "rack:a"}, func(c *nodeagent.Config) {
		c.Agent.Config, c.Agent.Service = nodeagent.LayoutConfig{}, nodeagent.ServiceConfig{}
	})
	s.attrctl("set", "-l", "os="+runtime.GOOS, "rack=b").fails("has no agent.config", "agent.service", "nodeagent init --fix")
	h.awaitReady()
	s.operation("role", h.Name, "web")
	h.serves("rack:a")
	h.started(1)
	if faults := h.examine(); !strings.HasPrefix(faults, "warning restart") || strings.Count(faults, "\n") != 1 {
		t.Errorf("doctor finds:\n%s", faults)
	}
}

// tlsFront stands in for Mesos's own TLS: it wants a client certificate, and
// drops a connection while the agent is down. One certificate serves both ends.
func tlsFront(t *testing.T, agentURL string) (url, certFile, keyFile string) {
	files := zktest.NewCertificate(t)
	cert, err := tls.LoadX509KeyPair(files.CertFile, files.KeyFile)
	check(t, err)
	l, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: []tls.Certificate{cert}, ClientAuth: tls.RequireAnyClientCert, MaxVersion: tls.VersionTLS12})
	check(t, err)
	t.Cleanup(func() { l.Close() })
	go func() {
		for front, err := l.Accept(); err == nil; front, err = l.Accept() {
			go func() {
				defer front.Close()
				back, err := net.Dial("tcp", strings.TrimPrefix(agentURL, "http://"))
				if err != nil {
					return
				}
				go func() { _, _ = io.Copy(back, front); back.Close() }()
				_, _ = io.Copy(front, back)
			}()
		}
	}()
	return "https://" + l.Addr().String(), files.CertFile, files.KeyFile
}

func TestInitDoctorAndRetagBehindTLSAndAuthentication(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, siteOptions{Options: minicluster.Options{Credential: &minicluster.Credential{Principal: "ops", Secret: "s3cret"}}})
	accepted, credential := filepath.Join(s.dir, "accepted"), filepath.Join(s.dir, "ours")
	check(t, os.WriteFile(accepted, []byte(`{"credentials": [{"principal": "ops", "secret": "s3cret"}, {"principal": "node", "secret": "x"}]}`), 0o600))
	check(t, os.WriteFile(credential, []byte("node x\n"), 0o600))
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a", Layout: minicluster.Files, Flags: map[string]string{
		"authenticate_http_readonly": "true", "authenticate_http_readwrite": "true", "http_credentials": "file://" + accepted,
	}})
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	url, cert, key := tlsFront(t, h.URL)

	// Each refusal names the flag that gets past it.
	args := []string{"init", "--pid", strconv.Itoa(h.PID()), "--server", s.url, "--join-token-file", h.config.JoinTokenFile}
	h.nodeagent(args...).fails("exists, and differs", "--force")
	for _, step := range []struct{ add, says []string }{
		{nil, []string{"url: " + h.URL, "Set --agent-credential-file"}},
		{[]string{"--agent-url", url}, []string{"Set --agent-ca-file"}},
		{[]string{"--agent-ca-file", cert}, []string{"set --agent-cert-file"}},
		{[]string{"--agent-cert-file", cert, "--agent-key-file", key}, []string{"Set --agent-credential-file"}},
	} {
		args = append(args, step.add...)
		h.nodeagent(append(args, "--print")...).fails(step.says...)
	}
	// The agent belongs to no service of the system's, which is all that is left to say.
	h.nodeagent(append(args, "--agent-credential-file", credential, "--force")...).fails("node1, Mesos 1.11.0, at "+url, "files, "+h.AttributesPath, "agent.service is not set")
	contains(t, h.examine(), "warning restart", "agent.service")
	config, err := os.ReadFile(h.configPath)
	check(t, err)
	list := func(argv []string) string { return "['" + strings.Join(argv, "', '") + "']" }
	config = fmt.Appendf(config, "  service: {manager: command, start: %s, stop: %s}\nstate_dir: '%s'\n", list(h.StartCommand), list(h.StopCommand), h.config.StateDir)
	check(t, os.WriteFile(h.configPath, []byte(strings.Replace(string(config), "credential_file:", "#", 1)), 0o600))
	contains(t, h.examine(), "problem agent", "Set agent.credential_file")
	check(t, os.WriteFile(h.configPath, config, 0o600))

	h.startDaemon()
	h.awaitReady()
	if faults := h.examine(); faults != "" {
		t.Errorf("on a sound host:\n%s", faults)
	}
	s.operation("set", h.Name, "rack=b", "--tasks", "keep")
	h.serves("rack:b")
	stillRuns(t, task)
}
