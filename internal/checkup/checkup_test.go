package checkup

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/restart"
)

func TestWithoutAConfigEveryOtherCheckIsSkipped(t *testing.T) {
	r := Run(t.Context(), filepath.Join(t.TempDir(), "absent.yaml"))
	if first := r.Findings[0]; r.OK || first.Verdict != api.VerdictProblem || !strings.Contains(first.Fix, "nodeagent init") {
		t.Errorf("ok is %v, and the first finding %+v", r.OK, first)
	}
	for _, f := range r.Findings[1:] {
		if f.Verdict != api.VerdictUnknown {
			t.Errorf("%+v", f)
		}
	}
}

func TestAnUnknownReleaseOfMesosFails(t *testing.T) {
	for version, want := range map[string]api.Verdict{"1.8.1": api.VerdictProblem, "1.9.0": api.VerdictOK, "1.12.0": api.VerdictProblem} {
		e := &exam{agent: &restart.AgentView{Version: version}}
		if e.checkVersion(t.Context()); e.findings[0].Verdict != want {
			t.Errorf("%s: %+v", version, e.findings)
		}
	}
}

func TestLittleSpaceWarnsAndNoneFails(t *testing.T) {
	for s, want := range map[space]api.Verdict{{1 << 30, false}: api.VerdictOK, {8 << 20, false}: api.VerdictWarning, {4096, false}: api.VerdictProblem, {1 << 30, true}: api.VerdictProblem} {
		if got := s.verdict(); got != want {
			t.Errorf("%s gives %s, want %s", s, got, want)
		}
	}
	if s, err := freeSpace(t.TempDir()); err != nil || s.bytes == 0 {
		t.Errorf("the temporary folder has %s: %v", s, err)
	}
}

func TestTheHookIsToldFromOtherCommands(t *testing.T) {
	const other = "{ path=/bin/ping ; argv[]=/bin/ping -c1 leader ; ignore_errors=no ; pid=0 }\n"
	for commands, want := range map[string]string{
		other: "",
		other + "{ path=/usr/bin/env ; argv[]=/usr/bin/env -i timeout 8 /usr/bin/nodeagent prestart --config /c ; ignore_errors=yes ; pid=0 }": "yes",
		"{ path=/usr/bin/nodeagent ; argv[]=/usr/bin/nodeagent prestart ; ignore_errors=no ; pid=0 }":                                          "no",
	} {
		got := ""
		if m := hook.FindStringSubmatch(commands); m != nil {
			got = m[1]
		}
		if got != want {
			t.Errorf("%s: failures are ignored: %q, want %q", commands, got, want)
		}
	}
}
