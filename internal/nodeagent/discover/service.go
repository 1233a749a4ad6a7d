package discover

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/attrctl/attrctl/internal/nodeagent"
)

// Service returns how the agent is started and stopped, and how that is known.
func (h Host) Service() (_ nodeagent.ServiceConfig, evidence string, _ error) {
	var none nodeagent.ServiceConfig
	u := h.Unit
	switch {
	case h.Agent.PID == 0:
		return none, "", ErrNoAgent
	case h.OS == "freebsd":
		scripts := h.rcScripts()
		if len(scripts) == 0 {
			return none, "", errors.New("no rc.d script names the agent's program")
		} else if len(scripts) > 1 {
			return none, "", fmt.Errorf("several rc.d scripts name the agent's program: %s", strings.Join(scripts, ", "))
		}
		return nodeagent.ServiceConfig{Manager: "rcd", Name: base(scripts[0])}, scripts[0] + " is the only rc.d script that names the agent's program", nil
	case u.Name == "":
		return none, "", fmt.Errorf("process %d does not belong to a service", h.Agent.PID)
	case h.OS == "windows" && !strings.Contains(strings.ToLower(u.Name), "mesos") && h.Agent.Parent != u.MainPID:
		// An agent that was started by hand descends from sshd or the like.
		return none, "", fmt.Errorf("process %d descends from the service %s, which may run other things too", h.Agent.PID, u.Name)
	case h.OS == "windows":
		return nodeagent.ServiceConfig{Manager: "windows", Name: u.Name}, fmt.Sprintf("process %d runs under this service", h.Agent.PID), nil
	case u.MainPID != h.Agent.PID:
		return none, "", fmt.Errorf("process %d runs within the unit %s but is not its main process, so stopping the unit may stop more than the agent, or less; "+
			"if a script starts the agent, have it use exec from the agent's next start on", h.Agent.PID, u.Name)
	}
	return nodeagent.ServiceConfig{Manager: "systemd", Name: u.Name}, "the agent is this unit's main process", nil
}

var namesAgent = regexp.MustCompile(`(?m)^[^#\n]*/mesos-(agent|slave)(["'\s}]|$)`)

func (h Host) rcScripts() (found []string) {
	for _, dir := range []string{"/usr/local/etc/rc.d", "/etc/rc.d"} {
		for _, name := range h.Files.List(dir) {
			// rc skips a name with a dot, such as a backup's.
			if text, _ := h.Files.Read(dir + "/" + name); namesAgent.MatchString(text) && !strings.Contains(name, ".") {
				found = append(found, dir+"/"+name)
			}
		}
	}
	return found
}
