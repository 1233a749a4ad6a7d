//go:build unix

package service

import (
	"slices"
	"testing"

	"github.com/gofrs/flock"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

// soundUnit is an agent's unit whose own stop harms nothing.
const soundUnit = "Id=mesos-slave.service\nLoadState=loaded\nActiveState=active\nKillMode=process\n"

// unit makes systemctl show another unit.
func (r recorder) unit(name, state, more string) {
	r.write(name, "Id="+name+"\nActiveState="+state+"\n"+more)
}

func TestDependentsAreFoundThroughEveryKindOfLinkAndInStartOrder(t *testing.T) {
	s, r := newUnit(t, soundUnit+"RequiredBy=a.service idle.service\nBoundBy=b.service\nConsistsOf=\"c\\\\x2d.mount\"\nWantedBy=other.service\n")
	r.unit("a.service", "active", "After=mesos-slave.service e.socket\nRequiredBy=mesos-slave.service b.service\n")
	r.unit("b.service", "activating", "RequisiteOf=d.service a.service\n")
	r.unit(`c\x2d.mount`, "active", "")
	r.unit("d.service", "reloading", "PropagatesStopTo=e.socket broken.service\n")
	r.unit("idle.service", "inactive", "RequiredBy=other.service\n")
	r.unit("e.socket", "active", "After=d.service\n")
	r.unit("broken.service", "failed", "")
	r.unit("other.service", "active", "")

	got, err := s.Dependents(t.Context())
	must(t, err)
	if want := []string{"d.service", "e.socket", "a.service", "b.service", `c\x2d.mount`}; !slices.Equal(got, want) {
		t.Errorf("the dependents are %q, want %q", got, want)
	}
}

func TestDependentsAreStartedPastTheirStartLimits(t *testing.T) {
	s, r := newUnit(t, soundUnit)
	must(t, s.StartDependents(t.Context(), nil))
	must(t, s.StartDependents(t.Context(), []string{"-.mount", "a.service"}))
	r.ordered("reset-failed -- -.mount a.service", "start -- -.mount a.service")
	mentions(t, message(s.StartDependents(t.Context(), []string{"gone.service"})), "not found")
}

func TestOtherUnitsThatMakeAStopUnsafe(t *testing.T) {
	hook := execLine("ExecStartPre", "/usr/bin/flock "+systemctl.SwapLock+" true")
	for name, c := range map[string]struct{ links, hazard, refusal string }{
		"a log shipper":           {links: "BoundBy=logs.service\n"},
		"nodeagent, at a remove":  {links: "ConsistsOf=mesos.target\n", refusal: "nodeagent.service, which runs nodeagent"},
		"a drain on shutdown":     {links: "RequiredBy=drain.service\n", refusal: "drain.service, which then sends SIGUSR1"},
		"Docker":                  {links: "ConsistsOf=docker.service\n", hazard: "also stops docker.service"},
		"a socket":                {links: "TriggeredBy=idle.timer agent.socket\n", refusal: "agent.socket could start"},
		"a unit that upholds it":  {links: "UpheldBy=logs.service\n", refusal: "nodeagent install"},
		"a socket, with our hook": {links: "TriggeredBy=agent.socket\n" + hook},
		"a timer that is off":     {links: "TriggeredBy=idle.timer\n"},
	} {
		t.Run(name, func(t *testing.T) {
			s, r := newUnit(t, soundUnit+c.links)
			r.unit("logs.service", "active", execLine("ExecStop", "/bin/kill -USR1 $MAINPID"))
			r.unit("mesos.target", "active", "RequiredBy=nodeagent.service\n")
			r.unit("nodeagent.service", "active", "")
			r.unit("drain.service", "active", execLine("ExecStop", "/bin/systemctl kill -s SIGUSR1 mesos-slave"))
			r.unit("docker.service", "active", "")
			r.unit("agent.socket", "active", "")
			r.unit("idle.timer", "inactive", "")
			hazard, err := s.CheckStop(t.Context(), nil)
			mentions(t, hazard, c.hazard)
			mentions(t, message(err), c.refusal)
		})
	}
}

func TestOtherStartsWaitFromOurStopUntilOurStart(t *testing.T) {
	s, _ := newUnit(t, soundUnit)
	waits := func() bool {
		hook := flock.New(s.swap.Path())
		defer hook.Close()
		free, err := hook.TryLock()
		must(t, err)
		return !free
	}
	for range 2 {
		if must(t, s.Stop(t.Context())); !waits() {
			t.Error("after Stop, another start would go ahead")
		}
	}
	if must(t, s.Start(t.Context())); waits() {
		t.Error("after Start, the unit still waits")
	}
}

func TestSocketsThatWentDownWithTheAgentAreStartedBeforeIt(t *testing.T) {
	s, r := newUnit(t, soundUnit+"TriggeredBy=part.socket broken.socket off.socket up.socket\nConsistsOf=part.socket up.socket\n")
	for name, state := range map[string]string{"part": "inactive", "broken": "failed", "off": "inactive", "up": "active"} {
		r.unit(name+".socket", state, "")
	}
	must(t, s.Start(t.Context()))
	var want []string
	for _, name := range []string{"part.socket", "broken.socket", "mesos-slave.service"} {
		want = append(want, "reset-failed -- "+name, "start -- "+name)
	}
	r.ordered(want...)
}
