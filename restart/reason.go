package restart

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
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

// logTail returns the last bytes of a log, most of them at most, or nil if it
// cannot be read. What the file held when it stood as seen is left out.
func logTail(path string, most int64, seen os.FileInfo) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	now, err := f.Stat()
	if err != nil {
		return nil
	}
	from := max(0, now.Size()-most)
	if seen != nil && os.SameFile(seen, now) && seen.Size() <= now.Size() {
		from = max(from, seen.Size())
	}
	text, _ := io.ReadAll(io.NewSectionReader(f, from, most))
	return text
}

// An exitWatch remembers how things stood before a start, so that an earlier
// exit is never quoted.
type exitWatch struct {
	service Service
	since   time.Time
	logs    map[string]os.FileInfo
}

func (h *Host) watchExit(logs []string) exitWatch {
	w := exitWatch{h.Service, time.Now(), map[string]os.FileInfo{}}
	for _, p := range logs {
		w.logs[p], _ = os.Stat(p) // nil for a log that does not exist yet
	}
	return w
}

// reason returns why the agent has exited since the watch began, or "".
func (w exitWatch) reason(ctx context.Context) string {
	for path, seen := range w.logs {
		if words := lastWords(string(logTail(path, 256<<10, seen))); words != "" {
			return words
		}
	}
	if reporter, ok := w.service.(ExitReporter); ok {
		status, log := reporter.Exited(ctx, w.since)
		return cmp.Or(lastWords(log), status)
	}
	return ""
}

// fatalLine matches the lines with which a Mesos agent dies.
var fatalLine = regexp.MustCompile(`(?m)(EXIT with status \d+: .*|^F\d{4} [^\]]*\] .*|Failed to load (?:unknown )?flag .*|Flag '.*' is (?:already loaded|required).*|Expected .--\w+. .*)`)

func lastWords(log string) string {
	line := fatalLine.FindString(log)
	return strings.TrimSpace(line[:min(len(line), 500)])
}

// explain adds the agent's own reason to err, if there is one.
func explain(err error, reason string) error {
	if reason != "" {
		return fmt.Errorf("%w: %q", err, reason)
	}
	return err
}
