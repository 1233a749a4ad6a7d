package discover

import (
	"slices"
	"strings"
)

// An origin is the way in which a flag reached the agent.
type origin int

const (
	unset origin = iota
	argument
	variable
)

type setting struct {
	value  string
	origin origin
}

// file returns the path that a file:// value points at.
func (s setting) file() (string, bool) { return strings.CutPrefix(s.value, "file://") }

// flag finds a flag as Mesos does: in any case, and an argument before a variable.
func (p Process) flag(name string) setting {
	for _, arg := range p.Args {
		if arg = strings.TrimSpace(arg); arg == "--" {
			break
		}
		switch key, value, valued := strings.Cut(arg, "="); {
		case strings.EqualFold(key, "--no-"+name):
			return setting{"false", argument}
		case !strings.EqualFold(key, "--"+name):
		case valued:
			return setting{value, argument}
		default:
			return setting{"true", argument}
		}
	}
	for _, entry := range slices.Backward(slices.Sorted(slices.Values(p.Env))) {
		key, value, _ := strings.Cut(entry, "=")
		if rest, ok := strings.CutPrefix(key, "MESOS_"); ok && strings.EqualFold(rest, name) {
			return setting{value, variable}
		}
	}
	return setting{}
}

// getenv returns the first of the variables that is set.
func (p Process) getenv(names ...string) string {
	for _, name := range names {
		for _, entry := range p.Env {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				return value
			}
		}
	}
	return ""
}

// value returns a flag with file:// resolved. It is empty if that cannot be read.
func (h Host) value(name string) string {
	s := h.Agent.flag(name)
	if path, ok := s.file(); ok {
		text, _ := h.Files.Read(path)
		return strings.TrimSpace(text)
	}
	return s.value
}

func isTrue(value string) bool { return value == "true" || value == "1" }
