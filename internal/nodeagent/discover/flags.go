package discover

import (
	"regexp"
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

// nextFlag returns attributes or resources as the agent's next start will give
// them. That differs from its process once its unit or script has been edited.
func (h Host) nextFlag(name string) setting {
	running, inEnv := h.Agent.flag(name), "MESOS_"+strings.ToUpper(name)
	_, inFile := running.file()
	written := h.written(name)
	switch {
	case slices.Contains(h.command(), "--"+name+"=${"+inEnv+"}"): // as good as the variable
		return Process{Env: h.Agent.Env}.flag(name)
	case len(written) == 1 && !strings.ContainsAny(written[0], "$`") && strings.HasPrefix(written[0], "file://") != inFile:
		return setting{written[0], argument}
	case h.wasUndone(name) && len(written) > 0:
		return setting{written[0], argument}
	case h.wasUndone(name):
		return setting{}
	case running.origin != argument && h.manager() == bySystemd && lastToSet(h.sources(), name) < 0:
		if fromUnit := (Process{Env: h.Unit.Environment}).flag(name); strings.HasPrefix(fromUnit.value, "file://") {
			return fromUnit
		}
	}
	return running
}

// written returns the start of each different value that the service's command
// and its scripts give a flag.
func (h Host) written(name string) (values []string) {
	for _, m := range regexp.MustCompile(`--`+name+`=\\?["']?([^\s"'\\;&|)]*)`).FindAllStringSubmatch(h.startCode(), -1) {
		values = append(values, m[1])
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// wasUndone reports whether the agent runs on a file that a fix made, and that its service no longer names.
func (h Host) wasUndone(flag string) bool {
	pointer := "file://" + h.fileFor(flag)
	return h.Agent.flag(flag).value == pointer && len(h.command()) > 0 && !strings.Contains(h.startCode(), pointer)
}

// startCode returns all that can give the agent a flag, but for comments.
func (h Host) startCode() string {
	code := strings.Join(slices.Concat(h.command(), h.Unit.Environment), " ")
	for _, s := range h.sources() {
		code += "\n" + s.code()
	}
	return code
}
