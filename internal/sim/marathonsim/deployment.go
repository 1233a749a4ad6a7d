package marathonsim

import (
	"cmp"
	"math"
	"net/http"
	"slices"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// An action is what a deployment does, by Marathon's name for it.
type action string

const (
	scale   action = "ScaleApplication"
	restart action = "RestartApplication"
	stop    action = "StopApplication"
)

// A deployment takes one service to its new definition, and locks it meanwhile.
type deployment struct {
	id      string
	version time.Time
	service *service
	action  action
	// retired are the instances that it waits to see gone, and started those that it waits to see ready.
	retired, started []*instance
}

func (m *Marathon) deploymentLocked(s *service) *deployment {
	if i := slices.IndexFunc(m.deployments, func(d *deployment) bool { return d.service == s }); i >= 0 {
		return m.deployments[i]
	}
	return nil
}

func (m *Marathon) appLocked(id string) (*service, error) {
	if s := m.services[absolute(id)]; s != nil && !s.removed {
		return s, nil
	}
	return nil, missing(id)
}

// beginLocked takes a service's lock. A deployment that force cancels leaves its instances as they are.
func (m *Marathon) beginLocked(s *service, what action, force bool) (*deployment, error) {
	other := m.deploymentLocked(s)
	switch {
	case other != nil && !force:
		return nil, &Refusal{Status: http.StatusConflict, Deployments: []reference{{other.id}},
			Message: "App is locked by one or more deployments. Override with the option '?force=true'."}
	case other == nil && len(m.deployments) >= m.options.MaxDeployments:
		return nil, &Refusal{Status: http.StatusForbidden, Message: "Max number of running deployments is achieved."}
	}
	d := &deployment{id: newUUID(), version: nextVersion(s.version), service: s, action: what}
	m.deployments = append(filter(m.deployments, func(d *deployment) bool { return d != other }), d)
	return d, nil
}

// nextVersion is the time, in the milliseconds that the API shows, but always after the last.
func nextVersion(last time.Time) time.Time {
	return time.UnixMilli(max(time.Now().UnixMilli(), last.UnixMilli()+1))
}

// deployLocked gives an app a new definition. If that lowers its count, the instance first, if any, is the first to go.
func (m *Marathon) deployLocked(app App, first *instance, force bool) (*deployment, error) {
	app = app.withDefaults(m.options.Roles[0])
	if err := app.check(m.options.Roles); err != nil {
		return nil, err
	}
	s, what := m.services[app.ID], scale
	switch {
	case s == nil:
		s = &service{}
	case s.removed || !s.sameTasks(app):
		what = restart
	case s.Instances == app.Instances:
		// A plan with no steps locks nothing, and no lock holds it up.
		return &deployment{id: newUUID(), version: nextVersion(s.version)}, nil
	}
	d, err := m.beginLocked(s, what, force)
	if err != nil {
		return nil, err
	}
	m.services[app.ID] = s
	s.App, s.version, s.removed = app, d.version, false
	if what == restart || s.configured.IsZero() {
		s.configured, s.delay, s.notBefore = d.version, 0, time.Time{}
	}
	if what == scale {
		d.scaleDown(first)
	}
	m.advanceLocked()
	return d, nil
}

func (m *Marathon) removeLocked(s *service, force bool) (*deployment, error) {
	d, err := m.beginLocked(s, stop, force)
	if err != nil {
		return nil, err
	}
	s.Instances, s.removed = 0, true
	d.scaleDown(nil)
	m.advanceLocked()
	return d, nil
}

func (d *deployment) retire(i *instance) {
	d.service.retire(i)
	d.retired = append(d.retired, i)
}

func (d *deployment) scaleDown(first *instance) {
	s := d.service
	if first != nil {
		d.retire(first)
	}
	for count(s.instances, (*instance).wanted) > s.Instances {
		d.retire(s.firstToGo(filter(s.instances, (*instance).wanted)))
	}
}

// firstToGo evens out the groups of a GROUP_BY. Otherwise it takes staging, starting and running
// instances in that order, the youngest first, whatever their health, and queued ones last.
func (s *service) firstToGo(candidates []*instance) *instance {
	crowding := func(*instance) int { return 0 }
	for _, words := range s.Constraints {
		if c := constraintOf(words); c.Operator == "GROUP_BY" {
			groups := c.groups(places(candidates))
			crowding = func(i *instance) int { return groups[i.task.place.fields[c.Field]] }
		}
	}
	placed := filter(candidates, func(i *instance) bool { return !i.queued() })
	if len(placed) == 0 {
		return candidates[0]
	}
	order := []mesos.TaskState{mesos.TASK_STAGING, mesos.TASK_STARTING, mesos.TASK_RUNNING, mesos.TASK_KILLING}
	return slices.MinFunc(placed, func(a, b *instance) int {
		return cmp.Or(
			crowding(b)-crowding(a),
			slices.Index(order, a.task.state)-slices.Index(order, b.task.state),
			b.task.staged.Compare(a.task.staged),
		)
	})
}

// advance does what d can do now, and reports whether it is over.
func (d *deployment) advance() (over bool) {
	s := d.service
	if d.action == restart {
		d.replace()
	}
	if slices.ContainsFunc(d.retired, func(i *instance) bool { return slices.Contains(s.instances, i) }) {
		return false
	}
	if d.action == restart {
		return count(s.instances, s.current) == len(s.instances) && count(d.started, ready) >= s.Instances
	}
	for count(s.instances, (*instance).wanted) < s.Instances {
		d.started = append(d.started, s.add())
	}
	return count(d.started, ready) == len(d.started)
}

func ready(i *instance) bool {
	return i.healthy() && (len(i.ReadinessChecks) == 0 || i.task.readiness.passed)
}

// replace exchanges old instances for new ones, within the upgrade strategy.
func (d *deployment) replace() {
	s := d.service
	least := int(math.Ceil(float64(s.Instances) * s.UpgradeStrategy.MinimumHealthCapacity))
	most := max(int(float64(s.Instances)*(1+s.UpgradeStrategy.MaximumOverCapacity)), least+1)
	old := filter(s.instances, func(i *instance) bool { return i.wanted() && !s.current(i) })
	for n, i := range old {
		if i.queued() || len(old)-n+count(d.started, ready) > least {
			d.retire(i)
		}
	}
	for len(d.started) < s.Instances && len(s.instances) < most {
		d.started = append(d.started, s.add())
	}
}

// advanceLocked does all that the present state calls for.
func (m *Marathon) advanceLocked() {
	m.deployments = slices.DeleteFunc(m.deployments, (*deployment).advance)
	for _, s := range m.servicesLocked() {
		if s.removed && len(s.instances) == 0 {
			delete(m.services, s.ID)
		}
		for _, i := range s.instances {
			if !i.queued() {
				m.killIfDoomedLocked(i.task)
				m.checkLocked(s, i)
			}
		}
	}
	m.askForOffersLocked()
	m.reconcileLocked()
}
