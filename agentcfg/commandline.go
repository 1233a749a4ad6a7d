package agentcfg

import (
	"fmt"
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
			name, _ := flagName(strings.ToLower(spelling))
			c.flags[name] = value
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
		"move its value into the variable, remove the flag and restart the agent while it has no tasks to lose, or use the flagdir or files layout", s.name, name, c.place)
}
