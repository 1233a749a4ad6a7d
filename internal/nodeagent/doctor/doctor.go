// Package doctor checks that a host is fit for a change, and says how to fix
// what is not. It changes nothing on the host, at attrctl or in Mesos.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/nodeagent/facts"
	"github.com/attrctl/attrctl/restart"
)

// checkLimit bounds each check, so that one silent peer does not hide the rest.
const checkLimit = 20 * time.Second

// An exam holds what earlier checks have learned for later ones.
type exam struct {
	path   string
	config nodeagent.Config
	host   *restart.Host
	// agent is nil unless it answered, and master unless it can be asked.
	agent  *change.AgentView
	master change.Master
	// checkpointOK and layoutOK say whether those two could be read.
	checkpointOK, layoutOK bool
	// writes holds the directories in which a change would write.
	writes []string
	// servers holds the addresses at which attrctl answered.
	servers []string

	check    string
	findings []api.Finding
}

// Run checks the host that a config file describes, as far as that file allows.
// Each warning or problem has a fix.
func Run(ctx context.Context, configPath string) api.Diagnosis {
	e := &exam{path: configPath, check: "config"}
	if !e.checkConfig() {
		return api.Diagnose(e.findings)
	}
	agent, layout, service := e.host.Agent != nil, e.host.Layout != nil, e.host.Service != nil
	workDir := e.host.WorkDir != ""
	for _, c := range []struct {
		name    string
		applies bool
		run     func(context.Context)
	}{
		{"agent", agent, e.checkAgent},
		{"version", agent, e.checkVersion},
		{"checkpoint", workDir, e.checkCheckpoint},
		{"restart", !layout || !service, e.checkRestart},
		{"layout", layout, e.checkLayout},
		{"drift", agent && layout, e.checkDrift},
		{"journal", true, e.checkJournal},
		{"permissions", true, e.checkPermissions},
		{"disk", true, e.checkDisk},
		{"service", service, e.checkService},
		{"prestart", service, e.checkPrestart},
		{"nodeagent", service, e.checkDaemon},
		{"hooks", len(e.config.Hooks) > 0, e.checkHooks},
		{"server", e.hasPeer(), e.checkServer},
		{"credential", e.hasPeer(), e.checkCredential},
		{"master", agent && e.hasPeer(), e.checkMaster},
		{"frameworks", agent, e.checkFrameworks},
	} {
		if e.check = c.name; c.applies {
			ctx, cancel := context.WithTimeout(ctx, checkLimit)
			c.run(ctx)
			cancel()
		}
	}
	return api.Diagnose(e.findings)
}

func (e *exam) hasPeer() bool { return len(e.config.Server) > 0 || e.config.Master != "" }

func (e *exam) add(verdict api.Verdict, message, fix string) {
	e.findings = append(e.findings, api.Finding{Check: e.check, Verdict: verdict, Message: message, Fix: fix})
}

func (e *exam) ok(format string, args ...any) { e.add(api.VerdictOK, fmt.Sprintf(format, args...), "") }
func (e *exam) skip(why string)               { e.add(api.VerdictUnknown, why, "") }
func (e *exam) warn(message, fix string)      { e.add(api.VerdictWarning, message, fix) }

// fail gives the fix, unless err shows that we simply lack the right to look.
func (e *exam) fail(err error, fix string) {
	if errors.Is(err, fs.ErrPermission) {
		fix = asRoot
	}
	e.add(api.VerdictProblem, err.Error(), fix)
}

const asRoot = "Run this as the user that nodeagent runs as, which is usually root."

// okUnlessFound ends a check that reports each of several faults.
func (e *exam) okUnlessFound(format string, args ...any) {
	if n := len(e.findings); n == 0 || e.findings[n-1].Check != e.check {
		e.ok(format, args...)
	}
}

// needsAgent skips the check if the agent did not answer.
func (e *exam) needsAgent() (skipped bool) {
	if e.agent == nil {
		e.skip("needs the agent")
	}
	return e.agent == nil
}

// checkConfig reports each fault of the file, and whether any of it can be used.
func (e *exam) checkConfig() (usable bool) {
	fix := "Edit " + e.path + ". `nodeagent init --print` shows what can be found on this host."
	var err error
	if e.config, err = nodeagent.ReadConfig(e.path); errors.Is(err, fs.ErrNotExist) {
		fix = "Write it with `nodeagent init`, or name another with --config."
	}
	if err != nil {
		e.fail(err, fix)
		return false
	}
	var faults []error
	e.host, faults = e.config.PartialHost()
	for _, fault := range append(e.config.Faults(), faults...) {
		e.fail(fault, fix)
	}
	e.okUnlessFound("%s", e.path)
	if _, err := facts.Gather(e.config.FactsDir); err != nil {
		e.warn(err.Error(), "Fix that file of facts: it takes one key=value a line.")
	}
	return true
}
