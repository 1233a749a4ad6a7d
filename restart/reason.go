package restart

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/attrctl/attrctl/restart/internal/agentlog"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

// logFiles returns the places where the agent may say why it exited.
func (h *Host) logFiles(flags map[string]string) []string {
	var paths []string
	for _, p := range []string{h.LogFile, flags["external_log_file"]} {
		if p != "" {
			paths = append(paths, p)
		}
	}
	if dir := flags["log_dir"]; dir != "" {
		// glog points these links at the latest run's file.
		paths = append(paths, filepath.Join(dir, "mesos-agent.ERROR"), filepath.Join(dir, "mesos-slave.ERROR"))
	}
	return paths
}

// turnedAway says why the master shut the agent down, if its log tells.
func (h *Host) turnedAway() string {
	base, _ := readState[flagstate.Baseline](h.baselinePath()) // without it, only the configured log is read
	logs := h.logFiles(base.Flags)
	if dir := base.Flags["log_dir"]; dir != "" {
		logs = append(logs, filepath.Join(dir, "mesos-agent.INFO"), filepath.Join(dir, "mesos-slave.INFO"))
	}
	return agentlog.TurnedAway(logs)
}

// An exitWatch remembers how things stood before a start, so that an earlier
// exit is never blamed.
type exitWatch struct {
	service Service
	since   time.Time
	logs    map[string]os.FileInfo
	// configured is the log that the host's config names.
	configured string
}

func (h *Host) watchExit(logs []string) exitWatch {
	w := exitWatch{h.Service, time.Now(), map[string]os.FileInfo{}, h.LogFile}
	for _, p := range logs {
		w.logs[p], _ = os.Stat(p) // nil for a log that does not exist yet
	}
	return w
}

// reason returns why the agent has exited since the watch began, and where on
// the host to read more, or "".
func (w exitWatch) reason(ctx context.Context) string {
	for path, seen := range w.logs {
		if cause := agentlog.CauseOfExit(string(agentlog.Tail(path, 256<<10, seen))); cause != "" {
			return cause + "; on the host, see " + w.place(path)
		}
	}
	status, log := w.service.Exited(ctx, w.since)
	if cause := agentlog.CauseOfExit(log); cause != "" {
		return cause + "; " + status
	}
	return status
}

// place names a log. Its path is a flag's value, unless our own config gives it.
func (w exitWatch) place(log string) string {
	switch {
	case log == w.configured:
		return log
	case strings.HasSuffix(log, ".ERROR"):
		return filepath.Base(log) + " in the agent's --log_dir"
	}
	return "the agent's --external_log_file"
}

// explain adds to err why the agent exited, if that is known. An agent that dies
// at once may have said so only in the output of its start command.
func explain(err error, reason string) error {
	var failed interface{ Output() string }
	if reason == "" && errors.As(err, &failed) {
		reason = agentlog.CauseOfExit(failed.Output())
	}
	if reason != "" {
		return fmt.Errorf("%w: %s", err, reason)
	}
	return err
}
