package mesossim

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	v1 "github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/quota"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/resources"
)

// aclActions names the ACL that covers each call that changes the master.
var aclActions = map[v1.Call_Type]string{
	v1.Call_DEACTIVATE_AGENT: "deactivate_agents", v1.Call_DRAIN_AGENT: "drain_agents", v1.Call_REACTIVATE_AGENT: "reactivate_agents",
	v1.Call_RESERVE_RESOURCES: "reserve_resources", v1.Call_UNRESERVE_RESOURCES: "unreserve_resources",
	v1.Call_CREATE_VOLUMES: "create_volumes", v1.Call_UPDATE_QUOTA: "update_quotas", v1.Call_UPDATE_WEIGHTS: "update_weights",
}

func (m *master) serveOperator(w http.ResponseWriter, r *http.Request) {
	principal, ok := m.guard.Authenticate(w, r, "readwrite")
	if !ok {
		return
	}
	var call v1.Call
	media, ok := daemon.ReadCall(w, r, &call)
	if !ok {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if call.Type == v1.Call_SUBSCRIBE {
		m.addSubscriber(subscriber{daemon.NewStream(w, media), principal}, r)
		return
	}
	if response := m.view(call.Type, principal); response != nil {
		daemon.Answer(response).Write(w, media)
		return
	}
	m.change(&call, principal).Write(w, media)
}

func (m *master) change(call *v1.Call, principal string) daemon.Reply {
	if action, covered := aclActions[call.Type]; covered && !m.guard.Allows(principal, action) {
		return daemon.ReplyForbidden
	}
	switch t := call.Type; {
	case t == v1.Call_DEACTIVATE_AGENT && call.DeactivateAgent != nil:
		return m.deactivate(call.DeactivateAgent.AgentID)
	case t == v1.Call_DRAIN_AGENT && call.DrainAgent != nil:
		return m.drain(call.DrainAgent)
	case t == v1.Call_REACTIVATE_AGENT && call.ReactivateAgent != nil:
		return m.reactivate(call.ReactivateAgent.AgentID)
	case t == v1.Call_RESERVE_RESOURCES && call.ReserveResources != nil:
		return m.convert(call.ReserveResources.AgentID, func(a *member) (conversion, error) {
			c, err := reservation(call.ReserveResources.Source, call.ReserveResources.Resources, principal)
			if slices.ContainsFunc(call.ReserveResources.Resources, func(r mesos.Resource) bool { return r.AllocationInfo != nil }) {
				err = daemon.Complaint("A reserve operation was attempted with an allocated resource, but the operator API only allows reservations to be made to unallocated resources")
			}
			return c, invalid("RESERVE operation on agent "+a.String(), err)
		})
	case t == v1.Call_UNRESERVE_RESOURCES && call.UnreserveResources != nil:
		return m.convert(call.UnreserveResources.AgentID, func(*member) (conversion, error) {
			c, err := unreservation(call.UnreserveResources.Resources)
			return c, invalid("UNRESERVE operation", err)
		})
	case t == v1.Call_CREATE_VOLUMES && call.CreateVolumes != nil:
		return m.convert(call.CreateVolumes.AgentID, func(a *member) (conversion, error) {
			c, err := creation(call.CreateVolumes.Volumes, a.total)
			return c, invalid("CREATE operation on agent "+a.String(), err)
		})
	case t == v1.Call_TEARDOWN && call.Teardown != nil:
		f := m.framework(call.Teardown.FrameworkID)
		if f == nil {
			return daemon.BadRequest("No framework found with specified ID")
		}
		m.teardown(f)
		return daemon.ReplyOK
	case t == v1.Call_UPDATE_QUOTA && call.UpdateQuota != nil:
		return m.updateQuota(call.UpdateQuota)
	case t == v1.Call_UPDATE_WEIGHTS && call.UpdateWeights != nil:
		return m.updateWeights(call.UpdateWeights.WeightInfos)
	case t == v1.Call_UPDATE_MAINTENANCE_SCHEDULE && call.UpdateMaintenanceSchedule != nil:
		m.registry.Schedule = call.UpdateMaintenanceSchedule.Schedule
		m.saveRegistry()
		return daemon.ReplyOK
	case t == v1.Call_START_MAINTENANCE && call.StartMaintenance != nil:
		return m.startMaintenance(call.StartMaintenance.Machines)
	case t == v1.Call_STOP_MAINTENANCE && call.StopMaintenance != nil:
		return m.stopMaintenance(call.StopMaintenance.Machines)
	case aclActions[t] != "":
		return daemon.Missing(strings.ToLower(t.String()))
	}
	return daemon.NotModelled(call.Type)
}

func invalid(what string, err error) error {
	if err != nil {
		return daemon.Complaint("Invalid %s: %w", what, err)
	}
	return nil
}

func (m *master) deactivate(id mesos.AgentID) daemon.Reply {
	known := m.registry.Agents[id.Value]
	if known == nil {
		return daemon.BadRequest("Unknown agent")
	}
	known.Deactivated = true
	m.saveRegistry()
	m.rescind(func(o *offer) bool { return o.agent.admission == known })
	return daemon.ReplyOK
}

func (m *master) drain(call *v1.Call_DrainAgent) daemon.Reply {
	known, a := m.registry.Agents[call.AgentID.Value], m.member(call.AgentID)
	if known == nil {
		return daemon.BadRequest("Unknown agent")
	}
	if call.GetMarkGone() {
		return daemon.Reply{Status: http.StatusNotImplemented, Text: "The Mesos stand-in does not model mark_gone"}
	}
	if a != nil && among(m.scheduled(), machineOf(a.Info, a.pid)) {
		return daemon.BadRequest("Agent %s is part of a maintenance schedule under Machine %s (%s)", a.id().Value, a.Info.Hostname, a.ip())
	}
	known.Drain = &mesos.DrainInfo{State: mesos.DrainState_DRAINING, Config: mesos.DrainConfig{MarkGone: new(false)}}
	if limit := call.MaxGracePeriod; limit != nil {
		known.Drain.Config.MaxGracePeriod = &mesos.DurationInfo{Nanoseconds: limit.Seconds*1e9 + int64(limit.Nanos)}
	}
	if a != nil {
		a.drainStarted = time.Now().Truncate(time.Second)
		a.link.send(toAgent{Drain: &known.Drain.Config})
		m.checkDrained(a)
	}
	return m.deactivate(call.AgentID)
}

func (m *master) reactivate(id mesos.AgentID) daemon.Reply {
	known := m.registry.Agents[id.Value]
	switch {
	case known == nil || !known.Deactivated:
		return daemon.BadRequest("Agent is not deactivated")
	case known.Drain.GetState() == mesos.DrainState_DRAINING:
		return daemon.BadRequest("Agent is still in the DRAINING state")
	}
	known.Deactivated, known.Drain = false, nil
	m.saveRegistry()
	a := m.member(id)
	if a == nil {
		// The call has taken effect all the same.
		return daemon.Reply{Status: http.StatusConflict, Text: "Agent removed while processing the call"}
	}
	a.drainStarted = time.Time{}
	m.allocateSoon()
	return daemon.ReplyOK
}

func (m *master) updateQuota(call *v1.Call_UpdateQuota) daemon.Reply {
	quotas := maps.Clone(m.registry.Quotas)
	for _, config := range call.QuotaConfigs {
		if err := m.checkQuota(config, call.GetForce()); err != nil {
			return daemon.BadRequest("Invalid QuotaConfig: %v", err)
		}
		quotas[config.Role] = config
	}
	guaranteed := map[string]float64{}
	for role, config := range quotas {
		for name, amount := range config.Guarantees {
			if !strings.Contains(role, "/") {
				guaranteed[name] += amount.Value
			}
		}
	}
	for name, amount := range guaranteed {
		for _, a := range m.members {
			amount -= a.total.Scalar(name)
		}
		if amount > 0 && !call.GetForce() {
			return daemon.BadRequest("Invalid QuotaConfig: Total quota guarantees exceed cluster capacity (use 'force' flag to bypass this check)")
		}
	}
	m.registry.Quotas = quotas
	m.saveRegistry()
	return daemon.ReplyOK
}

func (m *master) checkQuota(config quota.QuotaConfig, force bool) error {
	if err := resources.CheckRole(config.Role); err != nil || config.Role == "*" {
		return daemon.Complaint("Invalid 'QuotaConfig.role': '%s'", config.Role)
	}
	consumed := m.consumed(config.Role)
	var limits, amounts []string
	exceeded := false
	for _, name := range slices.Sorted(maps.Keys(config.Limits)) {
		limit := config.Limits[name].Value
		if config.Guarantees[name].Value > limit {
			return daemon.Complaint("'QuotaConfig.guarantees' is not contained within the 'QuotaConfig.limits' for '%s'", name)
		}
		exceeded = exceeded || consumed.Scalar(name) > limit
		limits = append(limits, fmt.Sprintf("%s:%v", name, limit))
		amounts = append(amounts, fmt.Sprintf("%s:%v", name, consumed.Scalar(name)))
	}
	if exceeded && !force {
		return daemon.Complaint("Role '%s' is already consuming '%s'; this is more than the requested limits '%s' (use 'force' flag to bypass this check)",
			config.Role, strings.Join(amounts, "; "), strings.Join(limits, "; "))
	}
	return nil
}

func (m *master) updateWeights(weights []mesos.WeightInfo) daemon.Reply {
	for _, w := range weights {
		if err := resources.CheckRole(w.GetRole()); err != nil {
			return daemon.BadRequest("Failed to validate update weights request JSON: Invalid role '%s': %v", w.GetRole(), err)
		}
		if w.Weight <= 0 {
			return daemon.BadRequest("Failed to validate update weights request JSON for role '%s': Invalid weight '%v': Weights must be positive", w.GetRole(), w.Weight)
		}
	}
	for _, w := range weights {
		m.registry.Weights[w.GetRole()] = w.Weight
	}
	m.saveRegistry()
	return daemon.ReplyOK
}
