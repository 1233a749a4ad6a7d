// Package agentlog reads from an agent's log why it exited, and leaves out all
// that could be a flag's value.
package agentlog

import (
	"regexp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/agentcfg"
)

// Incompatible is what an agent says of flags that differ from its checkpoint.
const Incompatible = "Incompatible agent info"

var (
	// fatalLine matches the lines with which a Mesos agent dies. A flag's own
	// check has no set form, and is known by the advice that follows it.
	fatalLine = regexp.MustCompile(`(?m)EXIT with status \d+: .*|^F\d{4} [^\]]*\] .*|Failed to load (?:\S+ )?flag '.*|` +
		`Flag '.*' is (?:already loaded|required).*|Expected .--\w+. .*|^.+\s+.*See .mesos-(?:agent|slave) --help`)
	flagRejection = regexp.MustCompile(`(?:Failed to load (?:\S+ )?flag|Flag) '([\w.~-]{1,64})'`)
	flagMention   = regexp.MustCompile("(?:--|`|')(\\w+)")
)

// knownCauses are words of Mesos and of the C library, from the general to the particular.
var knownCauses = []string{
	"Failed to load unknown flag", "is already loaded", "is required", "Missing required option", "Only one of",
	"Failed to perform recovery", Incompatible, "Configuration change not permitted", "incompatible with agent resources",
	"Failed to determine agent resources", "Failed to determine `realpath`", "Failed to find mount",
	"Failed to create a containerizer", "Failed to create isolator", "Unknown or unsupported isolator", "Failed to create launcher",
	"Failed to create a master detector", "Failed to detect a master", "refused authentication",
	"Error loading modules", "Error installing hooks", "Failed to initialize systemd", "Failed to get hostname",
	"Failed to create agent work directory", "Failed to bind", "Check failed",
	"Address already in use", "Cannot allocate memory", "No such file or directory", "No space left on device",
	"Permission denied", "Read-only file system", "Too many open files",
}

// CauseOfExit says why a log shows the agent dying, or returns "". Mesos repeats
// the values of flags, whole or in part and in any of its messages, so nothing is
// taken from the log but a flag's name and words that are known beforehand.
func CauseOfExit(log string) string {
	line := fatalLine.FindString(log)
	if line == "" {
		return ""
	}
	var parts []string
	if flag := blamedFlag(line); flag != "" {
		parts = append(parts, "it rejected --"+flag)
	}
	parts = append(parts, slices.DeleteFunc(slices.Clone(knownCauses), func(words string) bool { return !strings.Contains(line, words) })...)
	if len(parts) == 0 {
		return "it logged a fatal error"
	}
	return strings.Join(parts, ": ")
}

func blamedFlag(line string) string {
	if m := flagRejection.FindStringSubmatch(line); m != nil {
		return m[1]
	}
	for _, m := range flagMention.FindAllStringSubmatch(line, -1) {
		if agentcfg.IsFlag(m[1]) {
			return m[1]
		}
	}
	return ""
}
