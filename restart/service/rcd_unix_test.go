//go:build unix

package service

import (
	"context"
	"errors"
	"path/filepath"
	"syscall"
	"testing"
	"testing/fstest"
)

// rcSubr answers as service(8) does for a script of rc.subr. A test may add to
// onestop in a file.
const rcSubr = `
[ "$1" = mesos ] || { echo "$1 does not exist in /etc/rc.d or the local startup directories"; exit 1; }
case $2 in
onestatus) [ -s pid ] || { echo "mesos is not running."; exit 1; }; [ ! -s dying ] || : >pid ;;
onestart) [ ! -s pid ] || { echo "mesos already running?"; exit 1; }; echo 7 >pid ;;
onestop) [ -s pid ] || { echo "mesos not running?"; exit 1; }; . ./onestop; : >pid ;;
*) exit 2 ;;
esac`

func newRC(t *testing.T, name, pid, onestop string) (*rcScript, recorder) {
	r := record(t, map[string]string{"service": rcSubr})
	r.write("pid", pid)
	r.write("onestop", onestop)
	rc, err := NewRCD(name)
	must(t, err)
	return rc.(*rcScript), r
}

func TestRCDStartAndStopCanBeRepeated(t *testing.T) {
	rc, r := newRC(t, "mesos", "", "")
	must(t, errors.Join(rc.Start(t.Context()), rc.Start(t.Context())))
	r.saw("service mesos onestatus", "service mesos onestart", "service mesos onestatus")
	must(t, errors.Join(rc.Stop(t.Context()), rc.Stop(t.Context())))
	r.saw("service mesos onestatus", "service mesos onestop", "service mesos onestatus", "service mesos onestatus")
}

func TestRCDStopOutwaitsAScriptThatDoesNotWait(t *testing.T) {
	rc, r := newRC(t, "mesos", "7", "echo yes >dying; exit 0")
	must(t, rc.Stop(t.Context()))
	r.saw("service mesos onestatus", "service mesos onestop", "service mesos onestatus", "service mesos onestatus")
}

func TestRCDStopFailsOnlyIfTheAgentIsLeft(t *testing.T) {
	for onestop, want := range map[string]string{"echo not permitted; exit 1": "not permitted", ": >pid; exit 1": ""} {
		rc, _ := newRC(t, "mesos", "7", onestop)
		mentions(t, message(rc.Stop(t.Context())), want)
	}
}

func TestRCDStopThatHangsEndsAtTheDeadline(t *testing.T) {
	rc, r := newRC(t, "mesos", "7", "echo >begun; exec sleep 1000")
	begun := filepath.Join(r.dir, "begun")
	must(t, syscall.Mkfifo(begun, 0o600))
	ctx, expire := context.WithCancelCause(t.Context())
	done := make(chan error)
	go func() { done <- rc.Stop(ctx) }()
	read(t, begun)
	expire(context.DeadlineExceeded)
	if err := <-done; !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Stop = %v", err)
	}
}

func TestRCDRefusesAScriptThatDoesNotKnowTheAgent(t *testing.T) {
	for _, c := range []struct{ name, pid, want string }{{"mesos", "7", ""}, {"mesos", "", "is not running"}, {"mseos", "7", "does not exist"}} {
		rc, _ := newRC(t, c.name, c.pid, "")
		hazard, err := rc.CheckStop(t.Context(), nil)
		mentions(t, hazard+message(err), c.want)
	}
}

func TestRCDRefusesAScriptThatStopsWithSIGUSR1(t *testing.T) {
	rc, _ := newRC(t, "mesos", "7", "")
	for line, want := range map[string]string{`sig_stop="USR1"`: "/usr/local/etc/rc.d/mesos sets sig_stop", "#sig_stop=USR1": "", "sig_stop=TERM": ""} {
		rc.root = fstest.MapFS{"usr/local/etc/rc.d/mesos": {Data: []byte("name=mesos\n" + line + "\n")}}
		_, err := rc.CheckStop(t.Context(), nil)
		mentions(t, message(err), want)
	}
}
