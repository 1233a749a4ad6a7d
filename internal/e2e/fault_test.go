//go:build long

package e2e

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

// faultSteps are where a change is held. At STEP-reply the call has taken effect
// but nodeagent never hears so, and at recover the agent has just been launched.
var faultSteps = []string{
	"plan", "deactivate", "deactivate-reply", "wait", "drain", "drain-reply", "stop", "write", "start", "recover",
	"confirm", "reserve", "reserve-reply", "reactivate", "reactivate-reply", "result", "result-reply",
}

var (
	crashFaults = []string{"kill-nodeagent", "kill-attrctl", "failover"}
	writeFaults = []string{"full-flags", "full-checkpoint", "full-state", "readonly-flags", "readonly-checkpoint", "readonly-state"}
)

type faultCase struct {
	step, fault string
	deactivated bool // by an operator, before the change
}

func faultCases() (cases []faultCase) {
	for _, step := range faultSteps {
		for _, fault := range crashFaults {
			cases = append(cases, faultCase{step, fault, false})
			// The node makes neither call for an agent that it found deactivated.
			if !strings.Contains(step, "activate") && !strings.HasSuffix(step, "-reply") {
				cases = append(cases, faultCase{step, fault, true})
			}
		}
		// A node that awaits a reply writes nothing, so that moment is no other.
		if !strings.HasSuffix(step, "-reply") {
			for _, fault := range writeFaults {
				cases = append(cases, faultCase{step, fault, false})
			}
		}
	}
	return cases
}

// TestFaults runs the cases that ATTRCTL_SEED picks, or with ATTRCTL_FAULTS=all every one.
func TestFaults(t *testing.T) {
	t.Parallel()
	cases := faultCases()
	if os.Getenv("ATTRCTL_FAULTS") != "all" {
		chance(t, 0).Shuffle(len(cases), func(i, j int) { cases[i], cases[j] = cases[j], cases[i] })
		// One for each kind of fault, and each at another step.
		var picked []faultCase
		for _, c := range cases {
			if !slices.ContainsFunc(picked, func(p faultCase) bool { return p.fault == c.fault || p.step == c.step }) {
				picked = append(picked, c)
			}
		}
		cases = picked
	}
	for _, c := range cases {
		name := c.step + "/" + c.fault
		if c.deactivated {
			name += "-deactivated"
		}
		t.Run(name, c.run)
	}
}

func (h *trappedHost) trapStep(step string) trap {
	step, reply := strings.CutSuffix(step, "-reply")
	says := func(text string) trap {
		return h.trapCall(reply, func(path, body string) bool {
			return strings.HasSuffix(path, "/report") && strings.Contains(body, text)
		})
	}
	switch step {
	case "plan":
		return h.trapVerb("observe", reply)
	case "wait":
		return says(`"step":"wait"`) // a task holds the change itself
	case "stop":
		return h.trapService("stop-before")
	case "write":
		return h.trapService("stop-after")
	case "start":
		return h.trapService("start-before")
	case "recover":
		return h.trapService("start-after")
	case "confirm":
		return h.trapCall(reply, func(path, _ string) bool { return strings.HasSuffix(path, "/observe") && h.Starts() > 1 })
	case "result":
		return says(`"result":`)
	}
	return h.trapVerb(step, reply)
}

// prepareWriteFault returns nil for a fault of another kind.
func (h *trappedHost) prepareWriteFault(fault string) writeFault {
	if !slices.Contains(writeFaults, fault) {
		return nil
	}
	kind, directory, _ := strings.Cut(fault, "-")
	dir := h.FlagDir
	switch directory {
	case "state":
		dir = h.config.StateDir
	case "checkpoint":
		dir = h.checkpointDirectory()
	}
	if kind == "full" {
		return fullDisk(h.site.t, dir)
	}
	return readOnly(h.site.t, dir)
}

func (c faultCase) run(t *testing.T) {
	t.Parallel()
	s := newSiteWith(t, siteOptions{Options: minicluster.Options{Elections: c.fault == "failover"}})
	h := s.addTrappedHost(minicluster.AgentOptions{Attributes: "rack:a;old:yes"})
	failWrites := h.prepareWriteFault(c.fault)
	h.startDaemon()
	h.awaitReady()

	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	var brief *minicluster.Task
	if c.step == "wait" {
		brief = s.launch(s.framework(minicluster.FrameworkOptions{Name: "spark", NoCheckpoint: true}),
			minicluster.TaskOptions{Name: "brief", Command: untilDone})
	}
	if c.deactivated {
		h.deactivate()
	}
	evicts, tasks := strings.HasPrefix(c.step, "drain"), "keep"
	if evicts {
		tasks = "evict"
	}

	held := h.trapStep(c.step)
	id := h.patch(`{"attributes": {"rack": "b", "old": null, "ssd": "true"}, "role": "web", "tasks": "` + tasks + `"}`)
	eventually(t, "the change comes to "+c.step, held.sprung)
	cure := func() {}
	switch c.fault {
	case "kill-nodeagent":
		h.daemon.kill()
		held.release()
		h.startDaemon()
	case "kill-attrctl":
		s.server.kill()
		held.release()
		h.daemon.says("level=WARN")
		s.startServer()
	case "failover":
		check(t, s.KillMaster(s.ctx))
		held.release()
		check(t, s.StartMaster(s.ctx))
	default:
		cure = failWrites()
		held.release()
	}
	if brief != nil {
		finish(t, brief)
		check(t, brief.Wait(s.ctx, mesos.TASK_FINISHED))
	}
	if failWrites != nil {
		h.outlastWriteFault(id, cure, evicts && strings.HasSuffix(c.fault, "checkpoint"))
	}

	s.await(id)
	// An agent that an operator had deactivated stays so, and is not ready for that reason alone.
	h.awaitNode("has no change open", func(n api.Node) bool { return n.Reason == n.NoOffers && n.Grant == nil })
	nodeChange := s.await(id).Nodes[0]
	t.Logf("outcome: %s %s", nodeChange.Outcome, nodeChange.Error)
	want := "rack:b;ssd:true"
	switch {
	case nodeChange.Outcome == change.Applied:
	case nodeChange.Outcome == change.RolledBack && c.fault == "kill-nodeagent" && c.step == "stop",
		(nodeChange.Outcome == change.RolledBack || nodeChange.Outcome == change.Refused) && failWrites != nil && writeErrors.MatchString(nodeChange.Error):
		want = "rack:a;old:yes"
	default:
		t.Fatalf("the change ended %s: %s", nodeChange.Outcome, nodeChange.Error)
	}

	h.awaitRegistered()
	h.isWhole(want, !c.deactivated)
	reserved := h.info().Total.Filter(func(r resources.Resource) bool { return r.Role() == "web" })
	if (nodeChange.Outcome == change.Applied) != (len(reserved) > 0) {
		t.Errorf("the change ended %s with %q reserved", nodeChange.Outcome, reserved)
	}
	if !evicts {
		stillRuns(t, task)
	} else if !c.deactivated {
		// An agent that is reactivated too early kills whatever it is sent.
		stillRuns(t, s.launch(s.framework(minicluster.FrameworkOptions{Name: "next", Roles: []string{"web"}}), minicluster.TaskOptions{Name: "next"}))
	}
}

var writeErrors = regexp.MustCompile("no space left|read-only file system|permission denied")

// outlastWriteFault cures a write fault only once the node is back in service in
// spite of it. The exception is a drain: an agent that cannot checkpoint one
// aborts, and then it is its service manager that has to start it.
func (h *trappedHost) outlastWriteFault(op string, cure func(), aborts bool) {
	s := h.site
	if aborts {
		eventually(s.t, "the agent aborts", func() bool { return h.PID() == 0 })
		cure()
		check(s.t, h.Start())
		return
	}
	eventually(s.t, "the change ends, or waits only to be closed", func() bool {
		op, err := s.client.Operation(s.ctx, op)
		return err == nil && (op.State != api.Running || op.Nodes[0].Step == change.StepReactivate && writeErrors.MatchString(op.Nodes[0].Detail))
	})
	eventually(s.t, "the agent takes offers", func() bool { return h.info().Active })
	cure()
}

// isWhole fails unless the master, the flags and the checkpoint all give the
// agent its first ID and these attributes, with no file of ours left among them.
func (h *host) isWhole(attrs string, active bool) {
	t := h.site.t
	t.Helper()
	want, err := attributes.Parse(attrs)
	check(t, err)
	if info := h.info(); info.ID != h.id || !info.Attributes.Equal(want) || info.Active != active || info.GetDeactivated() == active {
		t.Fatalf("the master has agent %s with %q, active %v; want %s with %q, active %v", info.ID, info.Attributes, info.Active, h.id, attrs, active)
	}
	if flags, saved := h.filesGive(); !flags.Equal(want) || !saved.Equal(want) {
		t.Fatalf("the flags give %q and the checkpoint %q, want %q", flags, saved, attrs)
	}
	h.hasNoStrays()
}

// filesGive returns the attributes in the agent's flags and in its checkpoint.
func (h *host) filesGive() (flags, saved attributes.List) {
	t := h.site.t
	t.Helper()
	files, err := agentcfg.FlagDir(h.FlagDir).Read()
	check(t, err)
	flags, err = attributes.Parse(files["attributes"].Value)
	check(t, err)
	info, err := checkpoint.Parse(h.checkpointBytes())
	check(t, err)
	return flags, info.Attributes
}
