package mesossim

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	v1 "github.com/mesos/mesos-go/api/v1/lib/master"
	"github.com/mesos/mesos-go/api/v1/lib/quota"

	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
)

// view answers a call that only reads, and returns nil for any other.
func (m *master) view(call v1.Call_Type, principal string) *v1.Response {
	r := &v1.Response{Type: v1.Response_Type(v1.Response_Type_value[call.String()])}
	switch call {
	case v1.Call_GET_HEALTH:
		r.GetHealth = &v1.Response_GetHealth{Healthy: true}
	case v1.Call_GET_VERSION:
		r.GetVersion = &v1.Response_GetVersion{VersionInfo: mesos.VersionInfo{Version: version}}
	case v1.Call_GET_MASTER:
		r.GetMaster = &v1.Response_GetMaster{
			MasterInfo: &mesos.MasterInfo{ID: m.id, Port: new(uint32(m.flags.Number("port"))), Version: new(version)},
			StartTime:  new(daemon.Seconds(m.started)), ElectedTime: new(daemon.Seconds(m.leading)),
		}
	case v1.Call_GET_METRICS:
		r.GetMetrics = m.viewMetrics()
	case v1.Call_GET_MAINTENANCE_STATUS:
		r.GetMaintenanceStatus = &v1.Response_GetMaintenanceStatus{Status: m.viewMaintenance()}
	case v1.Call_GET_AGENTS:
		r.GetAgents = m.viewAgents(principal)
	case v1.Call_GET_FRAMEWORKS:
		r.GetFrameworks = m.viewFrameworks(principal)
	case v1.Call_GET_EXECUTORS:
		r.GetExecutors = m.viewExecutors()
	case v1.Call_GET_TASKS:
		r.GetTasks = m.viewTasks(principal)
	case v1.Call_GET_STATE:
		r.GetState = &v1.Response_GetState{
			GetAgents: m.viewAgents(principal), GetFrameworks: m.viewFrameworks(principal),
			GetExecutors: m.viewExecutors(), GetTasks: m.viewTasks(principal),
		}
	case v1.Call_GET_MAINTENANCE_SCHEDULE:
		r.GetMaintenanceSchedule = &v1.Response_GetMaintenanceSchedule{Schedule: m.registry.Schedule}
	case v1.Call_GET_QUOTA:
		r.GetQuota = &v1.Response_GetQuota{}
		for _, role := range slices.Sorted(maps.Keys(m.registry.Quotas)) {
			status := &r.GetQuota.Status
			status.Infos = append(status.Infos, quota.QuotaInfo{Role: &role})
			status.Configs = append(status.Configs, m.registry.Quotas[role])
		}
	case v1.Call_GET_WEIGHTS:
		r.GetWeights = &v1.Response_GetWeights{}
		for _, role := range slices.Sorted(maps.Keys(m.registry.Weights)) {
			r.GetWeights.WeightInfos = append(r.GetWeights.WeightInfos, mesos.WeightInfo{Role: &role, Weight: m.registry.Weights[role]})
		}
	default:
		return nil
	}
	return r
}

func (m *master) viewAgents(principal string) *v1.Response_GetAgents {
	view := &v1.Response_GetAgents{RecoveredAgents: m.recovered()}
	for _, a := range m.members {
		view.Agents = append(view.Agents, m.viewAgent(a, principal))
	}
	return view
}

func (m *master) viewAgent(a *member, principal string) v1.Response_GetAgents_Agent {
	var capabilities []mesos.AgentInfo_Capability
	for _, name := range agentCapabilities {
		capabilities = append(capabilities, mesos.AgentInfo_Capability{Type: mesos.AgentInfo_Capability_Type(mesos.AgentInfo_Capability_Type_value[name])})
	}
	total := a.total
	if !m.guard.Allows(principal, "view_roles") {
		total = total.Filter(unreserved)
	}
	return v1.Response_GetAgents_Agent{
		AgentInfo: a.Info, Active: a.active(), Deactivated: &a.Deactivated, Version: version, PID: &a.pid, Capabilities: capabilities,
		RegisteredTime: timeInfo(a.registered), ReregisteredTime: timeInfo(a.reregistered),
		DrainInfo: a.Drain, EstimatedDrainStartTime: timeInfo(a.drainStarted),
		TotalResources:     endpointFormat(total),
		AllocatedResources: a.used(nil).endpointFormat(),
		OfferedResources:   m.offered(func(o *offer) bool { return o.agent == a }).endpointFormat(),
	}
}

func (m *master) viewFrameworks(principal string) *v1.Response_GetFrameworks {
	view := &v1.Response_GetFrameworks{}
	if !m.guard.Allows(principal, "view_frameworks") {
		return view
	}
	for _, f := range m.frameworks {
		view.Frameworks = append(view.Frameworks, m.viewFramework(f))
	}
	for _, f := range m.removed {
		view.CompletedFrameworks = append(view.CompletedFrameworks, m.viewFramework(f))
	}
	return view
}

func (m *master) viewFramework(f *framework) v1.Response_GetFrameworks_Framework {
	used := allocation{}
	for _, a := range m.members {
		used.add(a.used(f))
	}
	var offers []mesos.Offer
	for _, o := range m.offers {
		if o.framework == f {
			offers = append(offers, o.message())
		}
	}
	return v1.Response_GetFrameworks_Framework{
		FrameworkInfo: f.info, Offers: offers, Active: f.stream != nil, Connected: f.stream != nil, Recovered: f.registered.IsZero(),
		RegisteredTime: timeInfo(f.registered), ReregisteredTime: timeInfo(f.reregistered),
		AllocatedResources: used.endpointFormat(),
		OfferedResources:   m.offered(func(o *offer) bool { return o.framework == f }).endpointFormat(),
	}
}

func (m *master) viewExecutors() *v1.Response_GetExecutors {
	view := &v1.Response_GetExecutors{}
	for _, a := range m.members {
		for _, e := range a.executors {
			view.Executors = append(view.Executors, v1.Response_GetExecutors_Executor{ExecutorInfo: e.info, AgentID: a.id()})
		}
	}
	return view
}

// viewTasks hides, and does not refuse, what the principal may not see.
func (m *master) viewTasks(principal string) *v1.Response_GetTasks {
	if !m.guard.Allows(principal, "view_tasks") || !m.guard.Allows(principal, "view_frameworks") {
		return &v1.Response_GetTasks{}
	}
	view := &v1.Response_GetTasks{CompletedTasks: m.completed, UnreachableTasks: m.lost}
	for _, a := range m.members {
		for _, t := range a.tasks {
			view.Tasks = append(view.Tasks, t.Task)
		}
	}
	return view
}

type slaveView struct {
	agentSummary
	Port         int32            `json:"port"`
	Registered   float64          `json:"registered_time"`
	Reregistered float64          `json:"reregistered_time,omitempty"`
	Active       bool             `json:"active"`
	Deactivated  bool             `json:"deactivated"`
	Drain        *mesos.DrainInfo `json:"drain_info"`
	DrainStarted float64          `json:"estimated_drain_start_time_seconds,omitempty"`
	Used         summary          `json:"used_resources"`
	Offered      summary          `json:"offered_resources"`
	UsedFull     []mesos.Resource `json:"used_resources_full"`
	OfferedFull  []mesos.Resource `json:"offered_resources_full"`
}

type recoveredSlaveView struct {
	ID         string          `json:"id"`
	Hostname   string          `json:"hostname"`
	Port       int32           `json:"port"`
	Attributes json.RawMessage `json:"attributes"`
}

func (m *master) serveSlaves(w http.ResponseWriter, r *http.Request) {
	if _, ok := m.guard.Authenticate(w, r, "readonly"); !ok {
		return
	}
	wanted := func(id *mesos.AgentID) bool {
		return !r.URL.Query().Has("slave_id") || r.URL.Query().Get("slave_id") == id.Value
	}
	view := struct {
		Slaves    []slaveView          `json:"slaves"`
		Recovered []recoveredSlaveView `json:"recovered_slaves"`
	}{[]slaveView{}, []recoveredSlaveView{}}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.members {
		if !wanted(a.Info.ID) {
			continue
		}
		used, offered := a.used(nil), m.offered(func(o *offer) bool { return o.agent == a })
		view.Slaves = append(view.Slaves, slaveView{
			agentSummary: summarizeAgent(a.Info, a.pid, a.total), Port: a.Info.GetPort(),
			Registered: daemon.Seconds(a.registered), Reregistered: daemon.Seconds(a.reregistered),
			Active: a.active(), Deactivated: a.Deactivated, Drain: a.Drain, DrainStarted: daemon.Seconds(a.drainStarted),
			Used: summarize(used.total()), UsedFull: used.endpointFormat(),
			Offered: summarize(offered.total()), OfferedFull: offered.endpointFormat(),
		})
	}
	for _, info := range m.recovered() {
		if wanted(info.ID) {
			view.Recovered = append(view.Recovered, recoveredSlaveView{info.ID.Value, info.Hostname, info.GetPort(), summarizeAttributes(info.Attributes)})
		}
	}
	daemon.WriteJSON(w, view)
}
