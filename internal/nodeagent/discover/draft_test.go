package discover

import (
	"errors"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/restart/service"
)

// files is a host's file system, by path.
type files map[string]string

func (f files) Read(path string) (string, error) {
	if text, ok := f[path]; ok {
		return text, nil
	}
	return "", fs.ErrNotExist
}

func (f files) List(dir string) (names []string) {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if rest, ok := strings.CutPrefix(path, dir+"/"); ok {
			name, _, _ := strings.Cut(rest, "/")
			names = append(names, name)
		}
	}
	return slices.Compact(names)
}

func (files) Shared(string) bool { return true }

// contained is the file system of a host whose agent runs in a container.
type contained struct{ files }

func (contained) Shared(string) bool { return false }

const workDir = "--work_dir=/var/lib/mesos"

// wrapperScript has the lines of mesos-init-wrapper that name its directories.
func wrapperScript(word string) string {
	return strings.ReplaceAll(`#!/bin/bash
cat <<USAGE
      /etc/mesos-slave            # For the slave only.
USAGE
function WORD {
  local etc_WORD=/etc/mesos-WORD
  [[ ! -f /etc/default/mesos-WORD ]] || . /etc/default/mesos-WORD
}
function master {
  local etc_master=/etc/mesos-master
}
`, "WORD", word)
}

// linux returns a host whose agent is the main process of a unit.
func linux(unit, command string, f files, args ...string) Host {
	return Host{
		OS: "linux", Files: f,
		Agent: Process{PID: 700, Parent: 1, Args: append([]string{"/usr/sbin/mesos-agent", workDir}, args...)},
		Unit:  Unit{Name: unit, MainPID: 700, Command: command},
	}
}

func (h Host) withEnv(env ...string) Host { h.Agent.Env = env; return h }

func (h Host) reading(paths ...string) Host { h.Unit.EnvironmentFiles = paths; return h }

func (h Host) with(edit func(*Host)) Host { edit(&h); return h }

func mesosphere(f files, args ...string) Host {
	f[wrapperPath] = wrapperScript("slave")
	return linux("mesos-slave", wrapperPath+" slave", f, args...)
}

func plainUnit(f files, args ...string) Host {
	return linux("mesos-agent", "/usr/sbin/mesos-agent $OPTS", f, args...)
}

var dcosFiles = []string{
	"/opt/mesosphere/environment", "/opt/mesosphere/etc/mesos-slave-common", "/opt/mesosphere/etc/mesos-slave-public",
	dcosAttributes, dcosResources, "/run/dcos/etc/mesos-slave-public",
}

func dcos() Host {
	f := files{"/opt/mesosphere/etc/mesos-slave-public": "MESOS_ATTRIBUTES=public_ip:true\n", dcosResources: "MESOS_RESOURCES='[]'\n"}
	h := linux("dcos-mesos-slave-public", "/opt/mesosphere/packages/mesos/bin/mesos-agent", f).reading(dcosFiles...).
		withEnv("MESOS_WORK_DIR=/var/lib/mesos/slave", "MESOS_ATTRIBUTES=public_ip:true", "MESOS_IP_DISCOVERY_COMMAND=/opt/mesosphere/bin/detect_ip")
	h.Agent.Args, h.Listens = h.Agent.Args[:1], []netip.AddrPort{netip.MustParseAddrPort("192.0.2.7:5051")}
	return h
}

func freebsd(f files, args ...string) Host {
	return Host{OS: "freebsd", Files: f, Agent: Process{PID: 700, Args: append([]string{"/usr/local/sbin/mesos-agent", workDir}, args...)}}
}

const rcScript = `#!/bin/sh
. /etc/rc.subr
name=mesos_agent
: ${mesos_agent_conf:="/usr/local/etc/mesos"}
procname="/usr/local/sbin/mesos-agent"
[ -f "${mesos_agent_conf}/mesos-agent-env.sh" ] && . "${mesos_agent_conf}/mesos-agent-env.sh"
`

func onWindows(service string, f files, parent []string, args ...string) Host {
	return Host{
		OS: "windows", Files: f, Unit: Unit{Name: service, MainPID: 500},
		Agent:     Process{PID: 700, Parent: 600, Args: append([]string{`C:\mesos\mesos-agent.exe`, `--work_dir=C:\mesos\work`}, args...)},
		Ancestors: []Process{{PID: 600, Parent: 500, Args: parent}, {PID: 500, Args: []string{`C:\bin\nssm.exe`}}},
	}
}

var toServer = Given{Servers: []string{"https://attrctl.example.com:7070"}}

// load reads a draft as nodeagent would.
func load(t *testing.T, d Draft) nodeagent.Config {
	t.Helper()
	path := filepath.Join(t.TempDir(), "nodeagent.yaml")
	if _, err := Save(path, d.Text, false); err != nil {
		t.Fatal(err)
	}
	c, err := nodeagent.LoadConfig(path)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, d.Text)
	}
	return c
}

func TestEachKindOfHostGetsItsLayoutAndService(t *testing.T) {
	type layout = nodeagent.LayoutConfig
	for name, c := range map[string]struct {
		host    Host
		layout  layout
		service string
	}{
		"Mesosphere's package": {
			mesosphere(files{}, "--attributes=rack:a"),
			layout{Layout: "flagdir", Path: "/etc/mesos-slave"}, "systemd mesos-slave",
		},
		"Apache's package, beside the directory that it never reads": {
			linux("mesos-slave", wrapperPath+" agent", files{wrapperPath: wrapperScript("agent"), "/etc/mesos-slave/work_dir": "/var/lib/mesos\n"}),
			layout{Layout: "flagdir", Path: "/etc/mesos-agent"}, "systemd mesos-slave",
		},
		"the wrapper behind an init script": {
			linux("mesos-slave", "/etc/init.d/mesos-slave start", files{wrapperPath: wrapperScript("slave"), "/etc/mesos-slave/work_dir": "/var/lib/mesos\n"}),
			layout{Layout: "flagdir", Path: "/etc/mesos-slave"}, "systemd mesos-slave",
		},
		"the wrapper with Ansible's defaults file": {
			mesosphere(files{"/etc/default/mesos-slave": "export MESOS_attributes='rack:a'\n"}).withEnv("MESOS_attributes=rack:a"),
			layout{Layout: "envfile", Dialect: "shell", Path: "/etc/default/mesos-slave"}, "systemd mesos-slave",
		},
		"the wrapper with attributes in its defaults and other flags in its directory": {
			mesosphere(files{"/etc/default/mesos-slave": "MESOS_ATTRIBUTES=rack:a\n", "/etc/mesos-slave/hostname": "n1"}, "--hostname=n1").withEnv("MESOS_ATTRIBUTES=rack:a"),
			layout{Layout: "flagdir", Path: "/etc/mesos-slave"}, "systemd mesos-slave",
		},
		"an installed wrapper that the unit does not use": {
			plainUnit(files{wrapperPath: wrapperScript("slave"), "/etc/mesos-slave/work_dir": "/var/lib/mesos\n"}, "--attributes=file:///etc/a", "--resources=file:///etc/r"),
			layout{Layout: "files", Attributes: "/etc/a", Resources: "/etc/r"}, "systemd mesos-agent",
		},
		"file:// in a variable, beside literal resources": {
			plainUnit(files{}, "--resources=cpus:1").withEnv("MESOS_ATTRIBUTES=file:///etc/a"),
			layout{Layout: "files", Attributes: "/etc/a"}, "systemd mesos-agent",
		},
		"two of systemd's files, of which the later wins": {
			plainUnit(files{"/etc/a": "MESOS_ATTRIBUTES=x:1\nMESOS_RESOURCES=cpus:1\n", "/etc/b": "MESOS_ATTRIBUTES=x:2\r\n", "/etc/c": "#MESOS_ATTRIBUTES=x:3\n"}).reading("/etc/a", "/etc/b", "/etc/c"),
			layout{Layout: "envfile", Dialect: "systemd", Path: "/etc/b", Resources: "/etc/a", Sources: []string{"/etc/a", "/etc/b", "/etc/c"}}, "systemd mesos-agent",
		},
		"systemd's file with no attributes yet": {
			plainUnit(files{"/etc/sysconfig/mesos-agent": "MESOS_PORT=5051\n"}).reading("/etc/sysconfig/mesos-agent"),
			layout{Layout: "envfile", Dialect: "systemd", Path: "/etc/sysconfig/mesos-agent"}, "systemd mesos-agent",
		},
		"an argument that the unit makes from the variable": {
			linux("mesos", "/usr/sbin/mesos-agent --attributes=${MESOS_ATTRIBUTES}", files{"/etc/e": "MESOS_ATTRIBUTES=x:1\n"}, "--attributes=x:1").reading("/etc/e").withEnv("MESOS_ATTRIBUTES=x:1"),
			layout{Layout: "envfile", Dialect: "systemd", Path: "/etc/e"}, "systemd mesos",
		},
		"a start script that sources a file": {
			linux("mesos", "/opt/start", files{"/opt/start": "#!/bin/sh\nETC=/opt/etc\n# . /opt/old\n. $ETC/env.sh\nexec mesos-agent\n",
				"/opt/etc/env.sh": "export MESOS_ATTRIBUTES=x:1\n. /opt/start\n", "/opt/old": "MESOS_ATTRIBUTES=x:0\n"}),
			layout{Layout: "envfile", Dialect: "shell", Path: "/opt/etc/env.sh"}, "systemd mesos",
		},
		"sh -c in the unit": {
			linux("mesos", "/bin/sh -c . /etc/default/mesos; exec mesos-agent", files{"/etc/default/mesos": "export MESOS_ATTRIBUTES=x:1\n"}),
			layout{Layout: "envfile", Dialect: "shell", Path: "/etc/default/mesos"}, "systemd mesos",
		},
		"a public agent of DC/OS": {
			dcos(),
			layout{Layout: "envfile", Dialect: "systemd", Path: dcosAttributes, Resources: dcosResources, Sources: dcosFiles}, "systemd dcos-mesos-slave-public",
		},
		"FreeBSD": {
			freebsd(files{"/usr/local/etc/rc.d/mesos_agent": rcScript, "/usr/local/etc/rc.d/mesos_agent.orig": rcScript, "/etc/rc.d/sshd": "# not /sbin/mesos-agent\n",
				"/usr/local/etc/mesos/mesos-agent-env.sh": "export MESOS_attributes=x:1\n"}),
			layout{Layout: "envfile", Dialect: "shell", Path: "/usr/local/etc/mesos/mesos-agent-env.sh"}, "rcd mesos_agent",
		},
		"FreeBSD, with the directory moved in rc.conf": {
			freebsd(files{"/usr/local/etc/rc.d/mesos_agent": rcScript, "/etc/rc.conf": "mesos_agent_conf=\"/site\"\n",
				"/site/mesos-agent-env.sh": "export MESOS_attributes=x:1\n", "/usr/local/etc/mesos/mesos-agent-env.sh": "export MESOS_attributes=x:0\n"}),
			layout{Layout: "envfile", Dialect: "shell", Path: "/site/mesos-agent-env.sh"}, "rcd mesos_agent",
		},
		"Windows under NSSM": {
			onWindows("MesosAgent", files{}, []string{"cmd.exe"}, `--attributes=file://C:\mesos\attributes`),
			layout{Layout: "files", Attributes: `C:\mesos\attributes`}, "windows MesosAgent",
		},
		"DC/OS on Windows": {
			onWindows("dcos-mesos-slave", files{`C:\dcos\start.ps1`: ". 'C:\\dcos\\my env.ps1'\r\n& mesos-agent.exe\r\n", `C:\dcos\my env.ps1`: "$Env:MESOS_ATTRIBUTES = \"os:windows\"\r\n"},
				[]string{"powershell.exe", "-File", `C:\dcos\start.ps1`}),
			layout{Layout: "envfile", Dialect: "powershell", Path: `C:\dcos\my env.ps1`}, "windows dcos-mesos-slave",
		},
	} {
		t.Run(name, func(t *testing.T) {
			d := Decide(c.host, toServer, Reply{})
			got := load(t, d).Agent
			if len(d.Gaps) > 0 || !reflect.DeepEqual(got.Config, c.layout) || got.Service.Manager+" "+got.Service.Name != c.service {
				t.Errorf("want %+v and %s; got gaps %q and:\n%s", c.layout, c.service, d.Gaps, d.Text)
			}
			if err := c.host.Overridden(got.Config); err != nil {
				t.Errorf("its own layout is taken to be overridden: %v", err)
			}
		})
	}
}

func TestWhatCannotBeDeterminedIsSaidAndLeftOut(t *testing.T) {
	inFile := "--attributes=file:///etc/a"
	for name, c := range map[string]struct {
		host      Host
		key, says string
	}{
		"a literal flag":             {plainUnit(files{"/etc/e": "MESOS_ATTRIBUTES=x:1\n"}, "--attributes=rack:a").reading("/etc/e"), "config", "literal --attributes"},
		"a literal flag on Windows":  {onWindows("mesos", files{}, nil, "--attributes=a:it's"), "config", `-Value 'a:it''s'`},
		"Environment= in the unit":   {plainUnit(files{"/etc/e": "MESOS_PORT=1\n"}).reading("/etc/e").withEnv("MESOS_ATTRIBUTES=x:1"), "config", "from no file"},
		"no file at all":             {plainUnit(files{}), "config", "no file was found"},
		"a rewritten wrapper":        {linux("m", wrapperPath+" slave", files{wrapperPath: "#!/bin/sh\n"}), "config", "no file was found"},
		"a relative file":            {plainUnit(files{}, "--attributes=file://a"), "config", "absolute path"},
		"a path that is computed":    {linux("m", "/s", files{"/s": "#!/bin/sh\n. $DIR/env\n", "/env": "MESOS_ATTRIBUTES=x:1\n"}), "config", "no file was found"},
		"a container's files":        {plainUnit(nil, inFile).with(func(h *Host) { h.Files = contained{} }), "work_dir", "file system of its own"},
		"a container's network":      {plainUnit(files{}, inFile).with(func(h *Host) { h.OwnNetwork = true }), "url", "--agent-url"},
		"an address from a command":  {dcos().with(func(h *Host) { h.Listens = nil }), "url", "ip_discovery_command"},
		"started by hand":            {linux("", "", files{}, inFile), "service", "does not belong to a service"},
		"under supervisord":          {linux("supervisor", "", files{}, inFile).with(func(h *Host) { h.Unit.MainPID = 9 }), "service", "not its main process"},
		"started over ssh":           {onWindows("sshd", files{}, nil, `--attributes=file://C:\a`), "service", "sshd"},
		"FreeBSD with no rc.d":       {freebsd(files{}, inFile), "service", "no rc.d script"},
		"FreeBSD with two rc.d":      {freebsd(files{"/etc/rc.d/a": rcScript, "/etc/rc.d/b": rcScript}, inFile), "service", "/etc/rc.d/a, /etc/rc.d/b"},
		"DC/OS without a site's own": {dcos().reading(dcosFiles[:3]...), "config", "does not read " + dcosAttributes},
	} {
		t.Run(name, func(t *testing.T) {
			d := Decide(c.host, toServer, Reply{})
			if !slices.ContainsFunc(d.Gaps, func(gap string) bool {
				return strings.HasPrefix(gap, "agent."+c.key+" ") && strings.Contains(gap, c.says)
			}) {
				t.Errorf("no gap in %s says %q: %q", c.key, c.says, d.Gaps)
			}
			if strings.Contains(d.Text, "\n  "+c.key+":") || !strings.Contains(d.Text, "\n  # "+c.key+":") {
				t.Errorf("%s should be only a comment:\n%s", c.key, d.Text)
			}
		})
	}
}

func TestATasksStatsFileIsReadWithNoEdit(t *testing.T) {
	stats := load(t, Decide(mesosphere(files{}), toServer, Reply{})).Stats
	if len(stats) != 1 {
		t.Fatalf("the entries are %+v", stats)
	}
	if ok, err := filepath.Match(stats[0].Sandbox, "stats.jsonl"); !ok {
		t.Errorf("%q misses stats.jsonl: %v", stats[0].Sandbox, err)
	}
}

func TestTheAddressIsTheOneThatTheProcessGives(t *testing.T) {
	for want, h := range map[string]Host{
		"http://127.0.0.1:5051":  plainUnit(files{}),
		"http://127.0.0.1:6000":  plainUnit(files{}, "--ip=0.0.0.0", "--PORT=6000").withEnv("MESOS_PORT=7000"),
		"http://192.0.2.1:7000":  plainUnit(files{"/port": "7000"}).withEnv("MESOS_PORT=file:///port", "LIBPROCESS_IP=192.0.2.1"),
		"https://192.0.2.2:5051": plainUnit(files{}, "--ip=192.0.2.2", "--advertise_ip=198.51.100.1").withEnv("LIBPROCESS_SSL_ENABLED=1"),
		"http://192.0.2.7:5051":  dcos(),
	} {
		if got, err := h.URL(); got != want || err != nil {
			t.Errorf("got %q, %v; want %s", got, err, want)
		}
	}
}

func TestAnAgentWithTLSLendsItsCAUnlessOneIsGiven(t *testing.T) {
	h := mesosphere(files{}).withEnv("LIBPROCESS_SSL_ENABLED=true", "LIBPROCESS_SSL_CA_FILE=/etc/mesos/ca.pem")
	g := toServer
	for _, want := range []string{"/etc/mesos/ca.pem", "/mine.pem"} {
		if got := load(t, Decide(h, g, Reply{})).Agent.CAFile; got != want {
			t.Errorf("ca_file is %q, want %q", got, want)
		}
		g.AgentAccess.CAFile = "/mine.pem"
	}
}

func TestTheWorkDirectoryOfAnotherAgentIsNotTaken(t *testing.T) {
	var reply Reply
	reply.Flags = map[string]string{"work_dir": "/other"}
	if d := Decide(mesosphere(files{}), toServer, reply); len(d.Gaps) != 1 || !strings.Contains(d.Gaps[0], "the agent that answers works in /other") {
		t.Errorf("gaps: %q", d.Gaps)
	}
}

func TestTextStaysTextInTheConfig(t *testing.T) {
	const odd = "/a: b #c\nserver: evil\u2028'\"\\"
	g := Given{Servers: []string{"http://a", "http://b"}, Name: "007", JoinTokenFile: odd, AgentAccess: mesos.Access{CredentialFile: odd}}
	h := plainUnit(files{}, "--attributes=x:1\nstate_dir: /evil\rname: evil")
	h.Agent.Args[1] = "--work_dir=" + odd
	c := load(t, Decide(h, g, Reply{}))
	if c.Name != "007" || c.JoinTokenFile != odd || c.Agent.CredentialFile != odd || c.Agent.WorkDir != odd || !slices.Equal(c.Server, g.Servers) || c.StateDir == "/evil" {
		t.Errorf("read back %+v", c)
	}
}

func TestTheFixForALiteralFlagWritesItsValueExactly(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("no sh")
	}
	const value = `a:$(id);b:it's;c:%s\n`
	dir := filepath.ToSlash(t.TempDir())
	command := strings.ReplaceAll(strings.Split(plainUnit(nil, "--attributes="+value).fileFix(), "\n")[1], "/etc/mesos", dir)
	err := exec.CommandContext(t.Context(), "sh", "-c", command).Run()
	if got, _ := os.ReadFile(dir + "/attributes"); err != nil || string(got) != value {
		t.Errorf("%s wrote %q: %v", command, got, err)
	}
}

func TestALayoutThatTheAgentDoesNotReadIsOverridden(t *testing.T) {
	env := nodeagent.LayoutConfig{Layout: "envfile", Path: "/etc/a"}
	for says, c := range map[string]struct {
		host   Host
		layout nodeagent.LayoutConfig
	}{
		"come from /etc/mesos-agent":  {linux("m", wrapperPath+" agent", files{wrapperPath: wrapperScript("agent")}), nodeagent.LayoutConfig{Layout: "flagdir", Path: "/etc/mesos-slave"}},
		"with no wrapper":             {plainUnit(files{}), nodeagent.LayoutConfig{Layout: "flagdir", Path: "/etc/mesos-slave"}},
		"literal --attributes":        {plainUnit(files{}, "--attributes=x:1"), env},
		"beats MESOS_ATTRIBUTES":      {mesosphere(files{}, "--attributes=x:1"), env},
		"/etc/b is read after /etc/a": {plainUnit(files{"/etc/a": "MESOS_ATTRIBUTES=x:1", "/etc/b": "MESOS_ATTRIBUTES=x:1"}).reading("/etc/a", "/etc/b"), env},
		"--attributes=file:///etc/a":  {plainUnit(files{}), nodeagent.LayoutConfig{Layout: "files", Attributes: "/etc/a"}},
		"--resources=file:///etc/r":   {plainUnit(files{}, "--attributes=file:///etc/a", "--resources=cpus:1"), nodeagent.LayoutConfig{Layout: "files", Attributes: "/etc/a", Resources: "/etc/r"}},
		"file:///etc/attributes":      {plainUnit(files{}, "--attributes=file:///etc/other"), nodeagent.LayoutConfig{Layout: "files", Path: "/etc"}},
	} {
		if err := c.host.Overridden(c.layout); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestTheAgentIsPickedOnlyWhenThereIsOne(t *testing.T) {
	all := []Process{
		{PID: 1, Args: []string{"init"}}, {PID: 2}, {PID: 3, Parent: 1, Args: []string{"logger", "-t", "mesos-slave"}},
		{PID: 4, Parent: 1, Args: []string{"/usr/sbin/mesos-slave", "--work_dir=/a/"}},
		{PID: 5, Parent: 4, Args: []string{"/usr/sbin/mesos-slave", "--work_dir=/a/"}},
		{PID: 6, Parent: 1, Args: []string{`C:\m\Mesos-Agent.EXE`, "--work_dir=/b"}},
	}
	if _, err := ByPID(0)(all[:3]); !errors.Is(err, ErrNoAgent) {
		t.Errorf("with none: %v", err)
	}
	if p, err := ByPID(0)(all[:5]); p.PID != 4 {
		t.Errorf("with one and its fork: %v, %v", p, err)
	}
	if _, err := ByPID(0)(all); err == nil || !strings.Contains(err.Error(), `process 6 with work_dir "/b"`) {
		t.Errorf("with two: %v", err)
	}
	if p, err := ByWorkDir("/a")(all); p.PID != 4 {
		t.Errorf("by directory: %v, %v", p, err)
	}
}

func TestWhatCouldNeverWorkIsRefusedAtOnce(t *testing.T) {
	for says, g := range map[string]Given{
		"not an http":      {Servers: []string{"attrctl:7070"}},
		"holds a password": {Servers: []string{"https://me:secret@attrctl"}},
		"absent.token":     {JoinTokenFile: "absent.token"},
		"--master":         {Master: "ftp://master"},
		"no process -1":    {},
	} {
		g.PID = -1
		if _, err := Init(t.Context(), g); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, says)
		}
	}
}

func TestSaveReplacesNothingSilently(t *testing.T) {
	path := filepath.Join(t.TempDir(), "etc", "nodeagent.yaml")
	for _, step := range []struct {
		text         string
		force, fails bool
		backup       string
	}{{text: "a"}, {text: "a"}, {text: "b", fails: true}, {text: "b", force: true, backup: path + ".old"}, {text: "c", force: true, backup: path + ".old2"}} {
		if backup, err := Save(path, step.text, step.force); backup != step.backup || (err != nil) != step.fails {
			t.Fatalf("%+v: %q, %v", step, backup, err)
		}
	}
	for suffix, want := range map[string]string{"": "c", ".old": "a", ".old2": "b"} {
		if got, _ := os.ReadFile(path + suffix); string(got) != want {
			t.Errorf("%s holds %q, want %q", path+suffix, got, want)
		}
	}
}

func TestAdviceThatTakesARestartSaysWhatItCosts(t *testing.T) {
	for name, c := range map[string]struct {
		host Host
		says string
	}{
		"a unit that kills its tasks": {plainUnit(files{}, literal).with(func(h *Host) { h.Unit.Obstacles = []service.Obstacle{{Reason: "it has KillMode=mixed"}} }), "may end all its tasks"},
		"a unit that spares them":     {plainUnit(files{}, literal), "loses tasks that are launching"},
		"no file yet":                 {plainUnit(files{}), "without restarting the agent"},
		"a relative file":             {plainUnit(files{}, "--attributes=file://a"), "loses tasks that are launching"},
		"a script with no exec":       {plainUnit(files{}, literal).with(func(h *Host) { h.Unit.MainPID = 9 }), "could not be checked"},
		"no service":                  {linux("", "", files{}, literal), "could not be checked"},
		"FreeBSD":                     {freebsd(files{"/etc/rc.d/a": rcScript}, literal), "could not be checked"},
		"Windows":                     {onWindows("mesos", files{}, nil, literal), "ends them all"},
	} {
		if d := Decide(c.host, toServer, Reply{}); len(d.Gaps) == 0 || !strings.Contains(d.Advice, c.says) {
			t.Errorf("%s: want %q; got the gaps %q and the advice %q", name, c.says, d.Gaps, d.Advice)
		}
	}
}
