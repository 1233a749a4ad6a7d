package service

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/systemctl"
)

// Systemd controls the agent's unit through systemctl.
type Systemd struct {
	unit    string
	cgroups fs.FS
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
	return &Systemd{unit: name + ".service", cgroups: os.DirFS("/sys/fs/cgroup")}, nil
}

// Unit returns the unit's full name.
func (s *Systemd) Unit() string { return s.unit }

// Start starts the unit now, whatever its start limit and RestartSec say.
func (s *Systemd) Start(ctx context.Context) error {
	// Between two turns of Restart=, a start would wait out RestartSec. If the
	// question fails, the start is still worth a try.
	if u, _ := systemctl.Show(ctx, s.unit, "SubState"); waitsToRestart(u) {
		if err := s.Stop(ctx); err != nil {
			return err
		}
	}
	// This clears the count behind the start limit. It fails for a unit that
	// systemd has unloaded, which has no count.
	_ = s.systemctl(ctx, "reset-failed")
	return s.systemctl(ctx, "start")
}

// Stop stops the unit, which also ends a loop of restarts.
func (s *Systemd) Stop(ctx context.Context) error { return s.systemctl(ctx, "stop") }

func (s *Systemd) systemctl(ctx context.Context, verb string) error {
	return run(ctx, "systemctl", "--no-ask-password", verb, s.unit)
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
	_, _ = ask(ctx, "journalctl", "--sync") // the last lines may be on their way
	log, _ = ask(ctx, "journalctl", "--quiet", "--no-pager", "--output=cat", "--lines=500", "--unit="+s.unit,
		fmt.Sprintf("--since=@%d.%06d", since.Unix(), since.Nanosecond()/1000))
	return status + "; see `journalctl -u " + s.unit + "`", log
}

func waitsToRestart(u systemctl.Properties) bool {
	return strings.HasPrefix(u["SubState"], "auto-restart")
}
