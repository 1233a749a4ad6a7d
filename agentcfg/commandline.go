package agentcfg

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// A commandLine is the flags that the agent is given as arguments. Each hides
// its variable whole.
type commandLine struct {
	place string
	flags map[string]string
}

func parseCommandLine(place string, args []string) commandLine {
	c := commandLine{place, map[string]string{}}
	for _, arg := range args {
		if arg, ok := strings.CutPrefix(strings.Trim(arg, argumentSpace), "--"); ok {
			spelling, value, _ := strings.Cut(arg, "=")
			if name, known := flagName(strings.ToLower(spelling)); known {
				c.flags[name] = value
			}
		}
	}
	return c
}

// overrides returns an error if the command line would hide a change to s.
func (c commandLine) overrides(s setting) error {
	name, _ := flagName(s.spelling)
	value, given := c.flags[name]
	if !given || value == "${"+s.name+"}" || value == s.Value && isList(name) && strings.HasPrefix(value, "file://") {
		return nil
	}
	return fmt.Errorf("%s is overridden by a literal --%s on the agent's command line (%s), which cannot be changed from a file; "+
		"move its value into the variable, remove the flag and restart the agent, or use the files layout", s.name, name, c.place)
}

var agentProgram = regexp.MustCompile(`(^|/)(lt-)?mesos-(agent|slave)$`)

func isAgentProgram(path string) bool { return agentProgram.MatchString(path) }

// runningCommandLine returns the flags of the agent that runs in a work folder.
// It has none if there is no such agent, or no /proc to show it.
func runningCommandLine(workDir string) commandLine {
	ours, err := os.Stat(workDir)
	if err != nil {
		return commandLine{}
	}
	processes, _ := filepath.Glob("/proc/[1-9]*")
	for _, process := range processes {
		list := func(name string) []string {
			data, _ := os.ReadFile(filepath.Join(process, name)) // it may have ended
			return strings.Split(string(data), "\x00")
		}
		// Reading cmdline can block on a task that is stuck, and reading comm cannot.
		if !isAgentProgram(strings.TrimSpace(list("comm")[0])) {
			continue
		}
		c := parseCommandLine("process "+filepath.Base(process), list("cmdline")[1:])
		dir, given := c.flags["work_dir"]
		for _, entry := range list("environ") {
			name, value, _ := strings.Cut(entry, "=")
			if spelling, ok := spellingOf(name); ok && spelling == "work_dir" && !given {
				dir = value
			}
		}
		// An agent in a container has other folders of the same names.
		if theirs, err := os.Stat(filepath.Join(process, "root", dir)); err == nil && os.SameFile(ours, theirs) {
			return c
		}
	}
	return commandLine{}
}
