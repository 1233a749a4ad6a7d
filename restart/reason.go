package restart

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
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

// logMarks remembers how logs stood, so that an earlier exit is never quoted.
type logMarks map[string]os.FileInfo

func watchLogs(paths []string) logMarks {
	marks := logMarks{}
	for _, p := range paths {
		marks[p], _ = os.Stat(p) // nil for a log that does not exist yet
	}
	return marks
}

// lastWords matches the lines with which a Mesos agent dies.
var lastWords = regexp.MustCompile(`(?m)(EXIT with status \d+: .*|^F\d{4} [^\]]*\] .*|Failed to load (?:unknown )?flag .*|Flag '.*' is (?:already loaded|required).*)`)

// reason returns the agent's last words since the marks were made, or "".
func (marks logMarks) reason() string {
	const most = 256 << 10
	for path, was := range marks {
		f, err := os.Open(path)
		if err != nil {
			continue
		}
		var text []byte
		if now, err := f.Stat(); err == nil {
			from := max(0, now.Size()-most)
			if was != nil && os.SameFile(was, now) && was.Size() <= now.Size() {
				from = max(from, was.Size())
			}
			text, _ = io.ReadAll(io.NewSectionReader(f, from, most))
		}
		_ = f.Close()
		if line := lastWords.Find(text); line != nil {
			return strings.TrimSpace(string(line[:min(len(line), 500)]))
		}
	}
	return ""
}

// explain adds the agent's own reason to err, where it can be had.
func (marks logMarks) explain(err error) error {
	if reason := marks.reason(); reason != "" {
		return fmt.Errorf("%w: %q", err, reason)
	}
	return err
}
