package doctor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/nodeagent/discover"
	"github.com/attrctl/attrctl/internal/sys/diskspace"
	"github.com/attrctl/attrctl/internal/sys/systemctl"
	"github.com/attrctl/attrctl/restart"
)

func TestWithoutAConfigThatIsTheOnlyFinding(t *testing.T) {
	r := Run(t.Context(), filepath.Join(t.TempDir(), "absent.yaml"))
	if r.OK || len(r.Findings) != 1 || !strings.Contains(r.Findings[0].Fix, "nodeagent init") {
		t.Errorf("got %+v", r)
	}
}

func TestAPartialConfigHasEachFaultNamedAndTheRestChecked(t *testing.T) {
	dir := t.TempDir()
	path, absent := filepath.Join(dir, "nodeagent.yaml"), filepath.Join(dir, "absent")
	text := fmt.Sprintf("state_dir: %q\nhooks: {patch: [%q]}\nagent: {url: 'ftp://x', service: {manager: upstart}}\n", dir, absent)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	got := ""
	for _, f := range Run(t.Context(), path).Findings {
		got += fmt.Sprintf("%s %s: %s\n", f.Verdict, f.Check, f.Message)
	}
	for _, want := range []string{
		"problem config: agent.work_dir", "problem config: give `server`", "problem config: agent: ", "problem config: agent.service",
		"warning restart", "ok journal", "problem hooks: hook patch",
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "unknown ") {
			t.Errorf("want %q and nothing unknown in:\n%s", want, got)
		}
	}
}

func TestAHookThatOthersCanRewriteIsNamed(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the mode does not show an ACL")
	}
	program := filepath.Join(t.TempDir(), "patch")
	for mode, want := range map[os.FileMode]api.Verdict{0o755: api.VerdictOK, 0o777: api.VerdictWarning, 0o644: api.VerdictProblem} {
		if err := errors.Join(os.WriteFile(program, []byte("#!/bin/sh\n"), 0o600), os.Chmod(program, mode)); err != nil {
			t.Fatal(err)
		}
		e := &exam{config: nodeagent.Config{Hooks: map[string]nodeagent.Hook{"patch": {Command: []string{program}}}}}
		if e.checkHooks(t.Context()); e.findings[0].Verdict != want {
			t.Errorf("%v: %+v", mode, e.findings)
		}
	}
}

func TestAnUnknownReleaseOfMesosFails(t *testing.T) {
	for version, want := range map[string]api.Verdict{"1.9.0": api.VerdictProblem, "1.10.0": api.VerdictOK, "1.12.0": api.VerdictProblem} {
		e := &exam{agent: &change.AgentView{Version: version}}
		if e.checkVersion(t.Context()); e.findings[0].Verdict != want {
			t.Errorf("%s: %+v", version, e.findings)
		}
	}
}

func TestLittleSpaceWarnsAndNoneFails(t *testing.T) {
	for s, want := range map[diskspace.Space]api.Verdict{
		{Usable: 1 << 30}:                 api.VerdictOK,
		{Usable: 8 << 20}:                 api.VerdictWarning,
		{Usable: 4096}:                    api.VerdictProblem,
		{Usable: 1 << 30, NoInodes: true}: api.VerdictProblem,
	} {
		if got, _ := judgeSpace(s); got != want {
			t.Errorf("%+v gives %s, want %s", s, got, want)
		}
	}
}

func TestPrestartIsToldFromOtherCommands(t *testing.T) {
	const other = "{ path=/bin/ping ; argv[]=/bin/ping -c1 leader ; ignore_errors=no ; pid=0 }\n"
	for commands, want := range map[string]string{
		other: "",
		other + "{ path=/usr/bin/env ; argv[]=/usr/bin/env -i timeout 8 /usr/bin/nodeagent prestart --config /c ; ignore_errors=yes ; pid=0 }": "yes",
		"{ path=/usr/bin/nodeagent ; argv[]=/usr/bin/nodeagent prestart ; ignore_errors=no ; pid=0 }":                                          "no",
	} {
		got := ""
		if prestart, found := findPrestart(systemctl.Properties{"ExecStartPre": commands}); found {
			got = map[bool]string{true: "yes", false: "no"}[prestart.MayFail]
		}
		if got != want {
			t.Errorf("%s: failures are ignored: %q, want %q", commands, got, want)
		}
	}
}

func TestAUnitWhoseStopMayMissTheAgentDoesNotPass(t *testing.T) {
	for name, c := range map[string]struct {
		unit discover.Unit
		want api.Verdict
	}{
		"its main process":   {discover.Unit{Name: "mesos", MainPID: 7}, ""},
		"behind a script":    {discover.Unit{Name: "mesos", MainPID: 6}, api.VerdictWarning},
		"in no unit":         {discover.Unit{}, api.VerdictWarning},
		"another unit's":     {discover.Unit{Name: "other", MainPID: 7}, api.VerdictProblem},
		"under a supervisor": {discover.Unit{Name: "supervisor", MainPID: 6}, api.VerdictProblem},
	} {
		e := &exam{host: &restart.Host{}}
		e.config.Agent.Service = nodeagent.ServiceConfig{Manager: "systemd", Name: "mesos.service"}
		goOn := e.checkOwner(t.Context(), discover.Host{OS: "linux", Agent: discover.Process{PID: 7}, Unit: c.unit})
		var got api.Verdict
		for _, f := range e.findings {
			got = f.Verdict
		}
		if got != c.want || goOn != (c.want != api.VerdictProblem) {
			t.Errorf("%s: %+v", name, e.findings)
		}
	}
}
