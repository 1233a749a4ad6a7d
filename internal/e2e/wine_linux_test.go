package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// winePrefix is the throwaway Wine prefix that .ci/wine has prepared.
var winePrefix = os.Getenv("ATTRCTL_WINE_PREFIX")

// A wineHost is Windows, with the stand-in's agent behind a service called mesos.
// The master and attrctl run outside it.
type wineHost struct {
	host
	// drive is C:\.
	drive string
}

// wineWrapper is the config of winhost's wrapper.
type wineWrapper struct {
	Command      []string
	Restart, Job bool
}

const (
	wineAgent     = `C:\mesos\mesos-agent.exe`
	wineNodeagent = `C:\Program Files\nodeagent\nodeagent.exe`
)

func newWineHost(t *testing.T, w wineWrapper) *wineHost {
	if winePrefix == "" || mesosBin != "" {
		t.Skip("run .ci/wine, which prepares Wine for this, without MESOS_BIN")
	}
	s := newSiteWith(t, siteOptions{})
	h := &wineHost{host{site: s, Agent: &minicluster.Agent{Name: "node1"}}, filepath.Join(winePrefix, "drive_c")}
	registry, err := os.ReadFile(filepath.Join(winePrefix, "system.reg"))
	check(t, err)
	_, err = h.tool("wineserver", "--persistent")
	check(t, err)
	t.Cleanup(func() { h.wipe(registry) })
	h.write(wineNodeagent, h.build("../../cmd/nodeagent"))
	program := h.build("./winhost")
	for _, name := range []string{"wrapper", "mesos-agent", "mesos-executor", "sh", "renamed"} {
		h.write(`C:\mesos\`+name+".exe", program)
	}

	address, err := s.FreeAddress()
	check(t, err)
	_, port, _ := net.SplitHostPort(address)
	w.Command = append(w.Command, "--master="+strings.TrimPrefix(s.MasterURL, "http://"), "--ip=127.0.0.1", "--port="+port, "--hostname=node1",
		`--work_dir=C:\mesos\work`, `--runtime_dir=C:\mesos\run`, "--registration_backoff_factor=10ms", "--executor_reregistration_timeout=250ms",
		`--attributes=file://C:\mesos\attributes`, `--resources=file://C:\mesos\resources`)
	h.write(`C:\mesos\attributes`, "rack:a")
	h.write(`C:\mesos\resources`, minicluster.DefaultResources)
	h.write(`C:\mesos\wrapper.yaml`, asYAML(t, w))
	h.write(`C:\ProgramData\nodeagent\nodeagent.yaml`, asYAML(t, nodeagent.Config{
		Server: []string{s.url}, JoinTokenFile: "Z:" + filepath.Join(s.dataDir, "join.token"),
		Agent: nodeagent.AgentConfig{
			URL: "http://" + address, WorkDir: `C:\mesos\work`, LogFile: `C:\mesos\agent.log`,
			Config:  nodeagent.LayoutConfig{Layout: "files", Path: `C:\mesos`},
			Service: nodeagent.ServiceConfig{Manager: "windows", Name: "mesos"},
		},
	}))
	h.succeeds("sc", "create", "mesos", "binpath=", `C:\mesos\wrapper.exe`)
	h.succeeds("net", "start", "mesos")

	// Wine 8 only pretends to make a symlink.
	slaves := h.path(`C:\mesos\work\meta\slaves`)
	eventually(t, "the agent has registered", func() bool {
		found, _ := filepath.Glob(filepath.Join(slaves, "*-S*", "slave.info"))
		if found != nil {
			h.id = filepath.Base(filepath.Dir(found[0]))
		}
		return found != nil
	})
	check(t, os.Symlink(h.id, filepath.Join(slaves, "latest")))
	return h
}

func asYAML[T any](t *testing.T, v T) string {
	data, err := yaml.Marshal(v)
	check(t, err)
	return string(data)
}

func (h *wineHost) path(windows string) string {
	return filepath.Join(h.drive, strings.ReplaceAll(strings.TrimPrefix(windows, "C:"), `\`, "/"))
}

func (h *wineHost) write(path, text string) {
	check(h.site.t, os.MkdirAll(filepath.Dir(h.path(path)), 0o755))
	check(h.site.t, os.WriteFile(h.path(path), []byte(text), 0o644))
}

// build returns the contents of a package's Windows program.
func (h *wineHost) build(pkg string) string {
	path := filepath.Join(binDir, filepath.Base(pkg)+".exe")
	cmd := exec.Command("go", "build", "-o", path, pkg)
	cmd.Env = append(os.Environ(), "GOOS=windows", "GOARCH=amd64")
	if out, err := cmd.CombinedOutput(); err != nil {
		h.site.t.Fatalf("build %s: %v\n%s", pkg, err, out)
	}
	program, err := os.ReadFile(path)
	check(h.site.t, err)
	return string(program)
}

func (h *wineHost) wine(argv ...string) (string, error) {
	return h.tool(append([]string{"wine"}, argv...)...)
}

// tool runs one of Wine's. Its output goes to a file, because the processes that
// it leaves behind would hold a pipe open.
func (h *wineHost) tool(argv ...string) (string, error) {
	out, err := os.CreateTemp(h.site.dir, "wine")
	check(h.site.t, err)
	defer out.Close()
	cmd := exec.Command("timeout", append([]string{fmt.Sprint(patience.Seconds())}, argv...)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "WINEPREFIX="+winePrefix, "WINEDEBUG=-all,+eventlog"), out, out
	runErr := cmd.Run()
	text, err := os.ReadFile(out.Name())
	check(h.site.t, err)
	return string(text), runErr
}

func (h *wineHost) succeeds(argv ...string) string {
	h.site.t.Helper()
	out, err := h.wine(argv...)
	if err != nil {
		h.site.t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return out
}

// wipe leaves the prefix as it was, with nothing running in it.
func (h *wineHost) wipe(registry []byte) {
	t := h.site.t
	if t.Failed() {
		t.Logf("the agent's log:\n%s\nthe event log:\n%s", h.agentLog(), h.eventLog())
	}
	for _, flag := range []string{"--kill", "--wait"} {
		_, err := h.tool("wineserver", flag)
		check(t, err)
	}
	check(t, os.WriteFile(filepath.Join(winePrefix, "system.reg"), registry, 0o644))
	for _, dir := range []string{`C:\mesos`, `C:\ProgramData\nodeagent`, `C:\Program Files\nodeagent`} {
		check(t, os.RemoveAll(h.path(dir)))
	}
}

func (h *wineHost) agentLog() string {
	data, _ := os.ReadFile(h.path(`C:\mesos\agent.log`))
	return string(data)
}

// eventLog returns all output, among which Wine prints what services report.
func (h *wineHost) eventLog() (text string) {
	paths, _ := filepath.Glob(filepath.Join(h.site.dir, "wine*"))
	for _, path := range paths {
		data, _ := os.ReadFile(path)
		text += string(data)
	}
	return text
}

// launch returns a task, and the question whether its process lives.
func (h *wineHost) launch() (task *minicluster.Task, alive func() bool) {
	s := h.site
	task, err := s.framework(minicluster.FrameworkOptions{}).Submit(s.ctx, minicluster.TaskOptions{})
	check(s.t, err)
	check(s.t, task.Wait(s.ctx, mesos.TASK_RUNNING))
	var address []byte
	eventually(s.t, "the task listens", func() bool {
		if found, _ := filepath.Glob(h.path(`C:\mesos\work\slaves\*\frameworks\*\executors\*\runs\*\address`)); found != nil {
			address, _ = os.ReadFile(found[0])
		}
		return len(address) > 0
	})
	return task, func() bool {
		conn, err := net.Dial("tcp", string(address))
		return err == nil && conn.Close() == nil
	}
}

func (h *wineHost) serves(attrs string, starts int) {
	t := h.site.t
	t.Helper()
	agents, err := h.site.Agents(h.site.ctx)
	check(t, err)
	if len(agents) != 1 || !agents[0].Active || agents[0].AgentInfo.ID.Value != h.id || mesospb.Attributes(agents[0].AgentInfo.Attributes).String() != attrs {
		t.Fatalf("the master has %v; want agent %s with %s, active", agents, h.id, attrs)
	}
	if got := strings.Count(h.agentLog(), "started on"); got != starts {
		t.Fatalf("the agent was started %d times, want %d", got, starts)
	}
}

func TestWineInstallRetagAndUninstallKeepTheTask(t *testing.T) {
	for name, w := range map[string]wineWrapper{
		"wrapper that restarts": {Command: []string{wineAgent}, Restart: true},
		"wrapper that exits":    {Command: []string{wineAgent}},
		"shell in between":      {Command: []string{`C:\windows\system32\cmd.exe`, "/c", wineAgent}, Restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			h := newWineHost(t, w)
			task, alive := h.launch()
			for range 2 {
				contains(t, h.succeeds(wineNodeagent, "install"), "nodeagent is running")
			}
			tenMinutes := fmt.Sprintf("%#x", (10 * time.Minute).Milliseconds())
			contains(t, h.succeeds("reg", "query", `HKLM\SYSTEM\CurrentControlSet\Services\nodeagent`, "/v", "PreshutdownTimeout"), tenMinutes)
			h.awaitReady()
			h.serves("rack:a", 1)

			h.site.operation("set", "node1", "rack=b", "--tasks", "keep", "--deadline", "10s")
			h.serves("rack:b", 2)

			h.succeeds("net", "stop", "nodeagent")
			h.succeeds("net", "start", "nodeagent")
			h.site.operation("set", "node1", "rack=c", "--tasks", "keep", "--deadline", "10s")

			for range 2 {
				h.succeeds(wineNodeagent, "uninstall")
			}
			if out, err := h.wine("sc", "query", "nodeagent"); err == nil {
				t.Errorf("the service is still there:\n%s", out)
			}
			_, err := os.Stat(h.path(`C:\ProgramData\nodeagent\state\journal.json`))
			check(t, err)
			contains(t, h.eventLog(), "ReportEventW", "outcome=applied")
			h.serves("rack:c", 3)
			if !alive() || task.Ended() {
				t.Fatalf("the task's process is alive: %v; its state is %v", alive(), task.State())
			}
		})
	}
}

func TestWineOrdinaryStopOfTheWrapperLosesTheTask(t *testing.T) {
	h := newWineHost(t, wineWrapper{Command: []string{wineAgent}})
	_, alive := h.launch()
	h.succeeds("net", "stop", "mesos")
	eventually(t, "the task has gone", func() bool { return !alive() })
}

func TestWineTasksAreAffectedWhereTheyCannotBeSpared(t *testing.T) {
	for reason, w := range map[string]wineWrapper{
		"job object":              {Command: []string{wineAgent}, Job: true},
		"runs no mesos-agent.exe": {Command: []string{`C:\mesos\renamed.exe`}},
	} {
		t.Run(reason, func(t *testing.T) {
			h := newWineHost(t, w)
			_, alive := h.launch()
			h.succeeds(wineNodeagent, "install")
			h.awaitReady()
			h.site.givesUp("set", "node1", "ssd=true", "--tasks", "keep").fails(reason)
			h.serves("rack:a", 1)
			if !alive() {
				t.Fatal("the task was lost")
			}
			h.site.operation("set", "node1", "ssd=true", "--tasks", "evict", "--yes")
			h.serves("rack:a;ssd:true", 2)
		})
	}
}

func TestWineUninstallWaitsForAnUnfinishedChange(t *testing.T) {
	h := newWineHost(t, wineWrapper{Command: []string{wineAgent}})
	h.launch()
	h.succeeds(wineNodeagent, "install")
	h.awaitReady()
	change := h.site.attrctl("set", "node1", "rack=b", "--tasks", "wait")
	change.says("waiting for 1")
	out, err := h.wine(wineNodeagent, "uninstall")
	if contains(t, out, "has not ended"); err == nil {
		t.Error("uninstall succeeded")
	}
	h.succeeds(wineNodeagent, "uninstall", "--force")
}
