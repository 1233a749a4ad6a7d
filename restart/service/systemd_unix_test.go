//go:build unix

package service

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/gofrs/flock"
)

func newUnit(t *testing.T, shown string) (*Systemd, recorder) {
	r := record(t, map[string]string{
		"systemctl": `case $* in
			show*) shift 3; gap=; for unit; do printf "$gap"; gap='\n'; cat "./$unit" 2>/dev/null || cat shown; done ;;
			*reset-failed*) echo not loaded; exit 1 ;;
			*start*gone*) echo not found; exit 5 ;;
			esac`,
		"journalctl": "echo last words",
	})
	r.write("shown", shown)
	s, err := NewSystemd("mesos-slave")
	must(t, err)
	s.swap = flock.New(r.dir + "/lock")
	t.Cleanup(func() { must(t, s.swap.Close()) })
	return s, r
}

func TestSystemdStartWaitsForNeitherTheStartLimitNorRestartSec(t *testing.T) {
	s, r := newUnit(t, "SubState=running\n")
	must(t, s.Start(t.Context()))
	r.ordered("reset-failed -- mesos-slave.service", "start -- mesos-slave.service")

	r.write("shown", "SubState=auto-restart\n")
	must(t, s.Start(t.Context()))
	r.ordered("stop -- mesos-slave.service", "reset-failed -- mesos-slave.service", "start -- mesos-slave.service")
}

// ordered is saw for the calls of systemctl that change something.
func (r recorder) ordered(want ...string) {
	r.t.Helper()
	var orders []string
	for call := range strings.SplitSeq(read(r.t, r.dir+"/calls"), "\n") {
		if order, ok := strings.CutPrefix(call, "systemctl --no-ask-password "); ok {
			orders = append(orders, order)
		}
	}
	r.write("calls", strings.Join(orders, "\n"))
	r.saw(want...)
}

func TestSystemdSeesAnExitBehindRestartAlways(t *testing.T) {
	s, r := newUnit(t, "")
	for shown, want := range map[string]string{
		"ActiveState=active\nSubState=running\nNRestarts=0\n":                                 "",
		"ActiveState=activating\nSubState=start-pre\n":                                        "",
		"ActiveState=active\nSubState=running\nNRestarts=2\n":                                 "started it again",
		"ActiveState=activating\nSubState=auto-restart\nResult=exit-code\nExecMainStatus=1\n": "exit-code, status 1",
		"ActiveState=failed\nSubState=failed\nResult=start-limit-hit\n":                       "start-limit-hit",
	} {
		r.write("shown", shown)
		status, log := s.Exited(t.Context(), time.Unix(1700000000, 5000))
		if mentions(t, status, want); want != "" {
			mentions(t, log, "last words")
		}
	}
	mentions(t, read(t, r.dir+"/calls"), "--unit=mesos-slave.service --since=@1700000000.000005")
}

// execLine is a command as systemd 252 shows it.
func execLine(setting, argv string) string {
	return setting + "={ path=/bin/x ; argv[]=" + argv + " ; ignore_errors=no ; start_time=[n/a] ; stop_time=[n/a] ; pid=0 ; code=(null) ; status=0/0 }\n"
}

func TestSystemdTellsWhatAStopWouldCost(t *testing.T) {
	legacy := fstest.MapFS{"systemd/mesos_executors.slice/tasks": {}}
	hybrid := fstest.MapFS{"systemd/mesos_executors.slice/tasks": {}, "unified/cgroup.procs": {}}
	s, r := newUnit(t, "")
	for name, c := range map[string]struct {
		state, mode, more, support string
		cgroups                    fstest.MapFS
		hazard, refusal            string
	}{
		"Mesos's own unit":           {},
		"the default KillMode":       {mode: "control-group", hazard: "set KillMode=process"},
		"mixed":                      {mode: "mixed", hazard: "KillMode=mixed"},
		"executors in the slice":     {mode: "control-group", support: "true", cgroups: legacy},
		"support turned off":         {mode: "control-group", support: "false", cgroups: legacy, hazard: "KillMode"},
		"no slice":                   {mode: "control-group", support: "true", hazard: "KillMode"},
		"hybrid cgroups":             {mode: "control-group", support: "true", cgroups: hybrid, hazard: "KillMode"},
		"plain kill":                 {mode: "none", more: execLine("ExecStop", "/bin/kill -s TERM $MAINPID")},
		"kill of the group":          {more: execLine("ExecStop", "/bin/kill -TERM -$MAINPID"), hazard: "ExecStop="},
		"a second command":           {more: execLine("ExecStop", "/bin/kill $MAINPID") + execLine("ExecStop", "/opt/sweep"), hazard: "/opt/sweep"},
		"a command afterwards":       {more: execLine("ExecStopPost", "/opt/sweep"), hazard: "ExecStopPost="},
		"two causes at once":         {mode: "mixed", more: execLine("ExecStop", "/bin/killall mesos-slave"), hazard: "needs no restart); mesos-slave.service has ExecStop="},
		"SIGUSR1":                    {more: "KillSignal=10\n", refusal: "gives up its ID"},
		"SIGUSR1 from a command":     {mode: "mixed", more: execLine("ExecStop", "/usr/bin/killall -s SIGUSR1 mesos-slave"), refusal: "gives up its ID"},
		"a refusal beside a hazard":  {mode: "mixed", more: "KillSignal=10\n", refusal: "needs no restart); mesos-slave.service has KillMode=mixed"},
		"our own stop":               {more: execLine("ExecStopPost", "/bin/sh "+HelperPath+" stop mesos-slave.service")},
		"latest is removed":          {more: execLine("ExecStartPre", "/bin/rm -f /var/lib/mesos/meta/slaves/latest"), refusal: "costs the agent its ID"},
		"all is removed":             {more: execLine("ExecStopPost", "/bin/sh -c rm -rf /var/lib/mesos/*; true"), refusal: "ExecStopPost="},
		"removed by a variable":      {more: execLine("ExecStart", "/bin/sh -c rm -r ${DIR}/meta && exec mesos-agent"), refusal: "costs the agent its ID"},
		"other files are removed":    {more: execLine("ExecStartPre", "/bin/sh -c rm -rf /var/lib/mes /var/lib/mesos/store; mkdir -p /var/lib/mesos")},
		"a container is removed":     {more: execLine("ExecStart", "/bin/docker run --rm -v /var/lib/mesos mesos")},
		"a reboot on failure":        {more: "SuccessAction=none\nFailureAction=reboot\n", refusal: "FailureAction=reboot"},
		"its runtime directory goes": {more: "RuntimeDirectory=x mesos\nRuntimeDirectoryPreserve=restart\n", hazard: "RuntimeDirectoryPreserve=yes"},
		"that directory is kept":     {more: "RuntimeDirectory=mesos\nRuntimeDirectoryPreserve=yes\n"},
		"another directory goes":     {more: "RuntimeDirectory=meso\n"},
		"nothing stops it":           {mode: "none", refusal: "leaves the agent running"},
		"no manual start":            {more: "RefuseManualStart=yes\n", refusal: "RefuseManualStart=no"},
		"no such unit":               {state: "LoadState=not-found\n", refusal: "is not-found"},
		"another unit than meant":    {state: "LoadState=loaded\nActiveState=inactive\n", refusal: "something else runs the agent"},
	} {
		t.Run(name, func(t *testing.T) {
			r.write("shown", cmp.Or(c.state, "LoadState=loaded\nActiveState=active\n")+"KillMode="+cmp.Or(c.mode, "process")+"\n"+c.more)
			s.cgroups = c.cgroups
			hazard, err := s.CheckStop(t.Context(), map[string]string{"systemd_enable_support": c.support, "work_dir": "/var/lib/mesos", "runtime_dir": "/var/run/mesos"})
			mentions(t, hazard, c.hazard)
			mentions(t, message(err), c.refusal)
		})
	}
}

func TestOnlyCommandsThatJustSignalMesosAreCured(t *testing.T) {
	killall := execLine("ExecStop", "/usr/bin/killall -s 15 mesos-slave")
	for lines, cured := range map[string]bool{
		killall: true,
		execLine("ExecStop", "/bin/kill -USR1 $MAINPID"):      true,
		execLine("ExecStop", "/usr/bin/pkill haproxy"):        false,
		execLine("ExecStop", "/etc/init.d/mesos-slave stop"):  false,
		killall + execLine("ExecStop", "/opt/leave-balancer"): false,
	} {
		s, _ := newUnit(t, soundUnit+lines)
		all, err := s.Obstacles(t.Context(), nil)
		if err != nil || len(all) == 0 || slices.Contains(all[0].Cure, "ExecStop=") != cured {
			t.Errorf("%s gives %+v, %v", lines, all, err)
		}
	}
}

func TestTheArgumentsOfAUnitsCommandsStayOnTheHost(t *testing.T) {
	for _, line := range []string{
		execLine("ExecStop", "/bin/curl -u ops:s3cret http://lb/leave"),
		execLine("ExecStart", "/bin/sh -c rm -r /w/meta; exec mesos-agent --executor_environment_variables=s3cret"),
	} {
		s, _ := newUnit(t, soundUnit+line)
		hazard, err := s.CheckStop(t.Context(), map[string]string{"work_dir": "/w"})
		if said := hazard + message(err); !strings.Contains(said, `="/bin/`) || strings.Contains(said, "s3cret") {
			t.Errorf("it says %q", said)
		}
	}
}

func TestANameIsNeverAnOptionOrAPattern(t *testing.T) {
	for _, name := range []string{"", "--all", "mesos-*", "mesos slave", "../mesos", "mesos\n"} {
		_, unitErr := NewSystemd(name)
		if _, scriptErr := NewRCD(name); unitErr == nil || scriptErr == nil {
			t.Errorf("%q is accepted: %v, %v", name, unitErr, scriptErr)
		}
	}
}

func TestTheAgentCannotSpeakForOurUnit(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "/nowhere")
	must(t, script(t, `test -z "$NOTIFY_SOCKET"`).Start(t.Context()))
}
