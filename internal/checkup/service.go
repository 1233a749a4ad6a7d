package checkup

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"

	"github.com/attrctl/attrctl/internal/osservice"
	"github.com/attrctl/attrctl/restart"
	"github.com/attrctl/attrctl/restart/service"
)

func (e *exam) checkService(ctx context.Context) {
	c := e.config.Agent.Service
	checker, ok := e.host.Service.(restart.StopChecker)
	if !ok {
		e.checkCommands(c.Start, c.Stop)
		return
	}
	if e.needsAgent() {
		return
	}
	if process, ok := e.process(ctx); ok {
		if found, _, err := process.Service(); err == nil && found.Manager == c.Manager && !strings.EqualFold(found.Name, strings.TrimSuffix(c.Name, ".service")) && !e.isAlias(ctx, found.Name) {
			e.fail(fmt.Errorf("the agent runs as the service %s, not %s", found.Name, c.Name), "Set agent.service.name to "+found.Name+".")
			return
		}
	}
	switch hazard, err := checker.CheckStop(ctx, e.agent.Flags); {
	case err != nil:
		e.fail(err, "Start the agent through that service, or correct agent.service. "+seeInit)
	case hazard != "":
		e.warn(hazard, "Until that is changed, every task counts as affected: a change that restarts the agent waits for them all, or takes --tasks evict.")
	default:
		e.ok("%s runs the agent as %s, and a stop leaves its tasks running", c.Manager, c.Name)
	}
}

func (e *exam) checkCommands(commands ...[]string) {
	for _, argv := range commands {
		if _, err := exec.LookPath(argv[0]); err != nil {
			e.fail(err, "In agent.service, give the full path of a program that can be run.")
		}
	}
	e.okUnlessFound("the start and stop commands exist; that a stop keeps tasks cannot be told without running it")
}

// isAlias reports whether the configured unit is another name of the given one.
func (e *exam) isAlias(ctx context.Context, name string) bool {
	unit, ok := e.host.Service.(*service.Systemd)
	if !ok {
		return false
	}
	id, _ := property(ctx, unit.Unit(), "Id")
	return id == name+".service"
}

func property(ctx context.Context, unit, name string) (string, error) {
	out, err := exec.CommandContext(ctx, "systemctl", "show", "--property="+name, unit).Output()
	if err != nil {
		return "", fmt.Errorf("systemctl show %s: %w", unit, err)
	}
	return strings.TrimSpace(strings.TrimPrefix(string(out), name+"=")), nil
}

// hook matches our command among those that systemd shows for ExecStartPre.
var hook = regexp.MustCompile(`argv\[\]=[^\n]*nodeagent"? prestart\b[^\n]*? ; ignore_errors=(yes|no)`)

func (e *exam) checkPrestart(ctx context.Context) {
	unit, ok := e.host.Service.(*service.Systemd)
	if !ok {
		e.skip("only systemd's hook can be seen; have whatever launches the agent run `nodeagent prestart` first")
		return
	}
	commands, err := property(ctx, unit.Unit(), "ExecStartPre")
	switch m := hook.FindStringSubmatch(commands); {
	case err != nil:
		e.warn(err.Error(), "Check that systemd runs on this host, and that agent.service names the agent's unit.")
	case m == nil:
		e.warn(unit.Unit()+" does not run `nodeagent prestart`, so a reboot in mid-change could cost the agent its ID", "Run `nodeagent install`.")
	case m[1] == "no":
		e.warn("a failure of `nodeagent prestart` would keep "+unit.Unit()+" from starting", "Remove that ExecStartPre= line, and run `nodeagent install`.")
	default:
		e.ok("runs before each start of %s", unit.Unit())
	}
}

func (e *exam) checkDaemon(ctx context.Context) {
	if _, ok := e.host.Service.(*service.Systemd); !ok {
		e.skip("only systemd is asked whether nodeagent runs; `attrctl nodes` shows it too")
		return
	}
	const unit = osservice.Name + ".service"
	// What cannot be asked is taken not to hold.
	state, _ := property(ctx, unit, "ActiveState")
	atBoot, _ := property(ctx, unit, "UnitFileState")
	switch {
	case state != "active":
		e.warn(unit+" is not running, so attrctl cannot change this node", "Run `nodeagent install`. If it does not stay up, see `journalctl -u nodeagent`.")
	case atBoot != "enabled":
		e.warn(unit+" does not start at boot", "Run `nodeagent install`.")
	default:
		e.ok("runs, and starts at boot")
	}
}
