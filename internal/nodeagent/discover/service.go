package discover

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/restart/service"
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
	case h.OS != "windows":
		return h.unixService()
	case u.Name == "":
		return none, "", h.errNoService()
	case !strings.Contains(strings.ToLower(u.Name), "mesos") && h.Agent.Parent != u.MainPID:
		// An agent that was started by hand descends from sshd or the like.
		return none, "", fmt.Errorf("process %d descends from the service %s, which may run other things too", h.Agent.PID, u.Name)
	}
	return nodeagent.ServiceConfig{Manager: "windows", Name: u.Name}, fmt.Sprintf("process %d runs under this service", h.Agent.PID), nil
}

func (h Host) errNoService() error {
	return fmt.Errorf("process %d does not belong to a service, so nothing is known to start it again; give it one, or use the command manager", h.Agent.PID)
}

// A manager is what runs the agent on Linux.
type manager int

const (
	noManager manager = iota
	bySystemd
	byRunit
	bySupervisord
	byContainer
)

func (h Host) manager() manager {
	_, supervised := h.above("supervisord")
	switch {
	case h.OS != "linux":
		return noManager
	case h.Unit.Name != "" && h.Unit.MainPID == h.Agent.PID:
		return bySystemd
	case h.Container:
		return byContainer
	case supervised && h.Agent.getenv(supervisorProcess) != "":
		return bySupervisord
	case h.RunitDir != "":
		return byRunit
	case h.Unit.Name != "":
		return bySystemd
	}
	return noManager
}

// errNotMain is the one fault of a service that Fix can remove.
var errNotMain = errors.New("not its main process, so stopping the unit may stop more than the agent, or less")

// unixService joins all its reasons in its error.
func (h Host) unixService() (c nodeagent.ServiceConfig, evidence string, err error) {
	switch u := h.Unit; h.manager() {
	case noManager:
		err = h.errNoService()
	case byContainer:
		err = h.errContainer()
	case byRunit:
		c, evidence, err = h.runitService()
	case bySupervisord:
		c, evidence, err = h.supervisordService()
	case bySystemd:
		c, evidence = nodeagent.ServiceConfig{Manager: "systemd", Name: u.Name}, "the agent runs as this unit"
		if u.MainPID != h.Agent.PID && !u.HelperStops {
			err = fmt.Errorf("process %d runs within the unit %s but is %w", h.Agent.PID, u.Name, errNotMain)
		}
	}
	if err = errors.Join(err, h.checkRemovals()); err != nil {
		return nodeagent.ServiceConfig{}, "", err
	}
	return c, evidence, nil
}

func (h Host) errContainer() error {
	_, supervised := h.above("supervisord")
	switch {
	case supervised:
		return errors.New("the agent runs under supervisord in a container, whose stop ends the tasks; run nodeagent inside that container, where it can use supervisorctl")
	case h.OwnPIDs:
		return errors.New("the agent runs in a container with process IDs of its own, so its stop ends the executors; run it on the host, or with --pid=host and --docker_mesos_image")
	}
	return errors.New("the agent runs in a container, and what a stop of that does to the tasks cannot be told; if it spares them, use the command manager")
}

// checkRemovals refuses a start script that has Mesos's own cure for "Incompatible agent info" built in.
func (h Host) checkRemovals() error {
	for _, r := range h.trace().Removals {
		if service.HoldsID(r.Path, h.value("work_dir")) {
			return fmt.Errorf("%s deletes meta/slaves/latest, so a restart costs the agent its ID and its tasks; remove that command", r.Place)
		}
	}
	return nil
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
