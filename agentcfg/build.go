package agentcfg

import "regexp"

// ForAgent returns l as it holds for a running agent, given the flags that the
// agent reports. A layout by itself knows only those of Mesos 1.11, and a fork
// has more.
func ForAgent(l Layout, reported map[string]string) Layout {
	return withBuild(l, build{reported: reported})
}

// ForAnyAgent returns l for an agent that cannot be asked. Whatever has the form
// of a flag's name is taken for one.
func ForAnyAgent(l Layout) Layout { return withBuild(l, build{unknown: true}) }

func withBuild(l Layout, b build) Layout {
	switch l := l.(type) {
	case flagDir:
		l.build = b
		return l
	case *envFile:
		copied := *l
		copied.build = b
		return &copied
	}
	return l
}

// A build is the agent's program. The zero value is Mesos 1.11.
type build struct {
	reported map[string]string
	unknown  bool
}

var flagForm = regexp.MustCompile(`^[a-z][a-z0-9_]*$`)

// flagName is the function of that name, with the build's own flags added.
func (b build) flagName(spelling string) (name string, ok bool) {
	name, ok = flagName(spelling)
	return name, ok || b.reports(name) || b.unknown && flagForm.MatchString(name)
}

func (b build) reports(name string) bool {
	_, ok := b.reported[name]
	return ok
}
