package doctor

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/nodeagent/discover"
	"github.com/attrctl/attrctl/internal/nodeagent/install"
	"github.com/attrctl/attrctl/internal/sys/systemctl"
	"github.com/attrctl/attrctl/restart/service"
)

// checkRestart is for a host whose config does not say how to restart the agent.
func (e *exam) checkRestart(context.Context) {
	e.warn("without a usable agent.config and agent.service, a change that restarts the agent is refused; stats, facts and dynamic roles need neither",
		"Run `nodeagent init --fix`. It needs no restart, and names whatever it cannot see to.")
}

func (e *exam) checkService(ctx context.Context) {
	c := e.config.Agent.Service
	if c.Manager == "command" {
		e.checkCommands(c.Start, c.Stop)
		return
	}
	if e.needsAgent() {
		return
	}
	process, seen := e.process(ctx)
	if seen && !e.checkOwner(ctx, process) {
		return
	}
	switch hazard, err := e.host.Service.CheckStop(ctx, e.agent.Flags); {
	case err != nil:
		e.fail(err, "Fix that, or correct agent.service. "+seeInit+" "+discover.RestartCost)
	case hazard != "":
		e.warn(hazard, "Run `nodeagent init --fix`. Until then every task counts as affected: a change that restarts the agent waits for them all, or takes --tasks evict.")
	default:
		if f, _ := process.Fix(); len(f.Faults) > 0 {
			e.warn(strings.Join(f.Faults, "\n"), process.Advice())
		}
		e.okUnlessFound("%s runs the agent as %s, and a stop leaves its tasks running", c.Manager, c.Name)
	}
}

// checkOwner reports whether the configured service may be the one that runs the
// agent's process.
func (e *exam) checkOwner(ctx context.Context, h discover.Host) bool {
	c := e.config.Agent.Service
	found, _, err := h.Service()
	name := ""
	if c.Manager == "systemd" {
		name = h.Unit.Name // the cgroup tells, even of a process that is not the main one
	} else if found.Manager == c.Manager {
		name = found.Name
	}
	if name != "" && !strings.EqualFold(name, strings.TrimSuffix(c.Name, ".service")) && !e.isAlias(ctx, name) {
		fix := "Set agent.service.name to " + name + "."
		if err != nil {
			fix = "Use the command manager, or give the agent a unit of its own.\n" + h.Advice()
		}
		e.fail(fmt.Errorf("the agent runs as the service %s, not %s", name, c.Name), fix)
		return false
	}
	if c.Manager == "systemd" && err != nil {
		e.warn(err.Error(), "Unless the main process of "+c.Name+" passes SIGTERM on to the agent, a stop leaves the agent running and each change fails.\n"+h.Advice())
	}
	return true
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
	p, _ := systemctl.Show(ctx, unit.Unit(), "Id")
	return p["Id"] == name+".service"
}

var prestartCommand = regexp.MustCompile(`nodeagent"? prestart\b`)

// findPrestart returns our command among a unit's.
func findPrestart(p systemctl.Properties) (systemctl.Command, bool) {
	all := p.Commands("ExecStartPre")
	if i := slices.IndexFunc(all, func(c systemctl.Command) bool { return prestartCommand.MatchString(c.Line) }); i >= 0 {
		return all[i], true
	}
	return systemctl.Command{}, false
}

func (e *exam) checkPrestart(ctx context.Context) {
	unit, ok := e.host.Service.(*service.Systemd)
	if !ok {
		e.skip("only a systemd unit can be checked; have whatever launches the agent run `nodeagent prestart` first")
		return
	}
	p, err := systemctl.Show(ctx, unit.Unit(), "ExecStartPre")
	switch prestart, found := findPrestart(p); {
	case err != nil:
		e.warn(err.Error(), "Check that systemd runs on this host, and that agent.service names the agent's unit.")
	case !found:
		e.warn(unit.Unit()+" does not run `nodeagent prestart`, so a reboot in mid-change could cost the agent its ID", "Run `nodeagent install`.")
	case !prestart.MayFail:
		e.warn("a failure of `nodeagent prestart` would keep "+unit.Unit()+" from starting", "Remove that ExecStartPre= line, and run `nodeagent install`.")
	case !p.AwaitsSwap():
		e.warn("a start of "+unit.Unit()+" by anything but nodeagent would not wait while its files are swapped", "Run `nodeagent install`.")
	default:
		e.ok("runs before each start of %s", unit.Unit())
	}
}

func (e *exam) checkDaemon(ctx context.Context) {
	if _, ok := e.host.Service.(*service.Systemd); !ok {
		e.skip("only systemd is asked whether nodeagent runs; `attrctl nodes` shows it too")
		return
	}
	const unit = install.Name + ".service"
	// What cannot be asked is taken not to hold.
	p, _ := systemctl.Show(ctx, unit, "ActiveState", "UnitFileState")
	switch {
	case p["ActiveState"] != "active":
		e.warn(unit+" is not running, so attrctl cannot change this node", "Run `nodeagent install`. If it does not stay up, see `journalctl -u nodeagent`.")
	case p["UnitFileState"] != "enabled":
		e.warn(unit+" does not start at boot", "Run `nodeagent install`.")
	default:
		e.ok("runs, and starts at boot")
	}
}
