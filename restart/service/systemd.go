package service

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

// Systemd controls the agent's unit through systemctl.
type Systemd struct {
	unit    string
	cgroups fs.FS
	// own names the units that nodeagent may be running in.
	own []string
	// swap is held from a Stop until the next Start.
	swap *flock.Flock
}

// journalLimit bounds the reading of the unit's journal.
const journalLimit = 3 * time.Second

// unitName admits neither an option nor a pattern, which systemctl would expand.
var unitName = regexp.MustCompile(`^\w[\w:.@\\-]{0,246}$`)

// NewSystemd takes the name of a service unit, with or without ".service".
func NewSystemd(name string) (*Systemd, error) {
	name = strings.TrimSuffix(name, ".service")
	if !unitName.MatchString(name) {
		return nil, fmt.Errorf("name is %q; want the agent's unit, such as mesos-slave", name)
	}
	// Where this cannot be read there is no systemd.
	cgroup, _ := os.ReadFile("/proc/self/cgroup")
	return &Systemd{
		unit:    name + ".service",
		cgroups: os.DirFS("/sys/fs/cgroup"),
		own:     []string{"nodeagent.service", systemctl.UnitOf(string(cgroup))},
		swap:    flock.New(systemctl.SwapLock),
	}, nil
}

// Unit returns the unit's full name.
func (s *Systemd) Unit() string { return s.unit }

// Start starts the unit now, whatever its start limit and RestartSec say.
func (s *Systemd) Start(ctx context.Context) error {
	// If the question fails, the start is still worth a try.
	u, _ := systemctl.Show(ctx, s.unit, append([]string{"ActiveState", "SubState", "MainPID", "ExecStopPost", "TriggeredBy"}, stopsAlong...)...)
	var err error
	// Between two turns of Restart=, a start would wait out RestartSec.
	if waitsToRestart(u) || s.hasLostAgent(ctx, u) {
		err = order(ctx, "stop", s.unit)
	}
	s.reopenSockets(ctx, u)
	if err = errors.Join(err, s.swap.Unlock()); err != nil {
		return err
	}
	return startNow(ctx, s.unit)
}

// Stop stops the unit, which also ends a loop of restarts. Whatever else starts
// the unit before our Start, such as a socket, waits in its ExecStartPre.
func (s *Systemd) Stop(ctx context.Context) error {
	// A rollback needs the stop even where the lock cannot be had.
	_ = s.deferStarts(ctx)
	// A socket is closed if its start of the unit meets the start limit.
	clearStartLimit(ctx, s.unit)
	return order(ctx, "stop", s.unit)
}

func startNow(ctx context.Context, units ...string) error {
	clearStartLimit(ctx, units...)
	return order(ctx, "start", units...)
}

func clearStartLimit(ctx context.Context, units ...string) {
	// It fails for a unit that systemd has unloaded, which has no count of starts.
	_ = order(ctx, "reset-failed", units...)
}

// order goes on to the other units if one fails.
func order(ctx context.Context, verb string, units ...string) error {
	return run(ctx, append([]string{"systemctl", "--no-ask-password", verb, "--"}, units...)...)
}

// Exited reports an end of the unit's process since Start, even if Restart= has
// replaced it, with the unit's journal.
func (s *Systemd) Exited(ctx context.Context, since time.Time) (status, log string) {
	u, err := systemctl.Show(ctx, s.unit, "ActiveState", "SubState", "NRestarts", "Result", "ExecMainStatus")
	switch state, restarts := u["ActiveState"], u["NRestarts"]; {
	case err != nil:
		return "", ""
	case state == "failed" || state == "inactive" || waitsToRestart(u):
		status = fmt.Sprintf("%s ended with result %s, status %s", s.unit, u["Result"], u["ExecMainStatus"])
	case restarts != "" && restarts != "0":
		status = s.unit + " ended, and systemd started it again"
	default:
		return "", ""
	}
	// The agent is down meanwhile, and without the journal there is still the status.
	ctx, cancel := context.WithTimeout(ctx, journalLimit)
	defer cancel()
	journal(ctx, "--sync") // the last lines may be on their way
	log = journal(ctx, "--quiet", "--no-pager", "--output=cat", "--lines=500", "--unit="+s.unit,
		fmt.Sprintf("--since=@%d.%06d", since.Unix(), since.Nanosecond()/1000))
	return status + "; see `journalctl -u " + s.unit + "`", log
}

// journal returns what journalctl prints, or nothing if it fails.
func journal(ctx context.Context, args ...string) string {
	cmd := program(ctx, append([]string{"journalctl"}, args...))
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return ""
	}
	return string(out)
}

func waitsToRestart(u systemctl.Properties) bool {
	return strings.HasPrefix(u["SubState"], "auto-restart")
}
