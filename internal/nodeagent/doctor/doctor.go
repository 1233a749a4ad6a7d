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

// Run checks the host that a config file describes. Each check gives at least one
// finding, and each warning or problem has a fix.
func Run(ctx context.Context, configPath string) api.Diagnosis {
	e := &exam{path: configPath, check: "config"}
	e.checkConfig()
	for _, c := range []struct {
		name string
		run  func(context.Context)
	}{
		{"agent", e.checkAgent},
		{"version", e.checkVersion},
		{"checkpoint", e.checkCheckpoint},
		{"layout", e.checkLayout},
		{"drift", e.checkDrift},
		{"journal", e.checkJournal},
		{"permissions", e.checkPermissions},
		{"disk", e.checkDisk},
		{"service", e.checkService},
		{"prestart", e.checkPrestart},
		{"nodeagent", e.checkDaemon},
		{"server", e.checkServer},
		{"credential", e.checkCredential},
		{"master", e.checkMaster},
		{"frameworks", e.checkFrameworks},
	} {
		if e.check = c.name; e.host == nil {
			e.skip("needs the config")
			continue
		}
		ctx, cancel := context.WithTimeout(ctx, checkLimit)
		c.run(ctx)
		cancel()
	}
	return api.Diagnose(e.findings)
}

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

func (e *exam) checkConfig() {
	var err error
	if e.config, err = nodeagent.LoadConfig(e.path); errors.Is(err, fs.ErrNotExist) {
		e.fail(err, "Write it with `nodeagent init`, or name another with --config.")
		return
	}
	if err == nil {
		e.host, err = e.config.Host()
	}
	if err != nil {
		e.fail(err, "Edit "+e.path+". `nodeagent init --print` shows what can be found on this host.")
		return
	}
	e.ok("%s", e.path)
	if _, err := facts.Gather(e.config.FactsDir); err != nil {
		e.warn(err.Error(), "Fix that file of facts: it takes one key=value a line.")
	}
}
