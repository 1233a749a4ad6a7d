package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
)

// stopsAlong are the properties that list the units which systemd stops with a
// unit: those that have Requires=, Requisite=, BindsTo=, PartOf= or
// StopPropagatedFrom= on it.
var stopsAlong = []string{"RequiredBy", "RequisiteOf", "BoundBy", "ConsistsOf", "PropagatesStopTo"}

// taskHosts are the units that tasks run in, or under.
var taskHosts = []string{"mesos_executors.slice", "docker.service", "containerd.service"}

// Dependents names the running units that a Stop would stop, in the order in
// which they are to be started.
func (s *Systemd) Dependents(ctx context.Context) (names []string, err error) {
	u, err := systemctl.Show(ctx, s.unit, append([]string{"Id"}, stopsAlong...)...)
	if err != nil {
		return nil, err
	}
	dependents, err := runningDependents(ctx, u)
	for _, d := range dependents {
		names = append(names, d["Id"])
	}
	return names, err
}

// StartDependents starts those of the units that do not run. One that fails does
// not keep the others down.
func (s *Systemd) StartDependents(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	// They may wait for a start of the agent, and no swap is under way.
	if err := s.swap.Unlock(); err != nil {
		return err
	}
	return startNow(ctx, names...)
}

// runningDependents follows a stop of the agent's unit as systemd does, which is
// no further than a unit that does not run.
func runningDependents(ctx context.Context, agent systemctl.Properties) ([]systemctl.Properties, error) {
	seen := map[string]bool{agent["Id"]: true}
	running := map[string]systemctl.Properties{}
	for reached := []systemctl.Properties{agent}; len(reached) > 0; {
		var next []string
		for _, u := range reached {
			for _, name := range u.Words(stopsAlong...) {
				if !seen[name] {
					seen[name], next = true, append(next, name)
				}
			}
		}
		var err error
		if reached, err = systemctl.ShowAll(ctx, next, append([]string{"ActiveState", "After", "ExecStop", "ExecStopPost"}, stopsAlong...)...); err != nil {
			return nil, err
		}
		reached = slices.DeleteFunc(reached, func(u systemctl.Properties) bool { return !u.Runs() })
		for _, u := range reached {
			running[u["Id"]] = u
		}
	}
	return inStartOrder(running), nil
}

// inStartOrder puts each unit behind those that it comes after. systemctl asks for
// one start at a time, so systemd cannot order a unit behind one that is named later.
func inStartOrder(units map[string]systemctl.Properties) (ordered []systemctl.Properties) {
	left := maps.Clone(units)
	var place func(names []string)
	place = func(names []string) {
		for _, name := range names {
			if u, ok := left[name]; ok {
				delete(left, name)
				place(u.Words("After"))
				ordered = append(ordered, u)
			}
		}
	}
	place(slices.Sorted(maps.Keys(units)))
	return ordered
}

// checkDependents is CheckStop for the units that are stopped with the agent.
func (s *Systemd) checkDependents(dependents []systemctl.Properties) (all []Obstacle) {
	for _, d := range dependents {
		name := d["Id"]
		fix := fmt.Sprintf("remove the Requires=, Requisite=, BindsTo= or PartOf= that leads from %s to %s and run `systemctl daemon-reload`, which needs no restart", name, s.unit)
		add := func(fatal bool, does string) {
			all = append(all, Obstacle{Reason: fmt.Sprintf("a stop of %s also stops %s, which %s (%s)", s.unit, name, does, fix), Fatal: fatal})
		}
		switch onStop := d["ExecStop"] + d["ExecStopPost"]; {
		case slices.Contains(s.own, name):
			add(true, "runs nodeagent, so the agent would stay down")
		case sendsUSR1.MatchString(onStop) && (strings.Contains(onStop, "mesos") || strings.Contains(onStop, strings.TrimSuffix(s.unit, ".service"))):
			add(true, "then sends SIGUSR1, "+usr1Explains)
		case slices.Contains(taskHosts, name):
			add(false, "may end the tasks")
		}
	}
	return all
}
