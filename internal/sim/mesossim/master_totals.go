package mesossim

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	v1 "github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/mesossim/internal/daemon"
	"github.com/attrctl/attrctl/resources"
)

// viewMetrics has some of Mesos's gauges. No ACL filters them.
func (m *master) viewMetrics() *v1.Response_GetMetrics {
	gauges := map[string]float64{"elected": 1, "uptime_secs": time.Since(m.started).Seconds()}
	for _, name := range strings.Fields(`tasks_staging tasks_starting tasks_running tasks_killing slaves_active slaves_inactive
		frameworks_active frameworks_inactive cpus_total mem_total disk_total gpus_total`) {
		gauges[name] = 0
	}
	activity := map[bool]string{true: "active", false: "inactive"}
	for _, a := range m.members {
		gauges["slaves_"+activity[a.active()]]++
		for name, amount := range amounts(a.total) {
			gauges[name+"_total"] += amount
		}
		for _, t := range a.tasks {
			if !mesospb.Terminal(t.GetState()) {
				gauges["tasks_"+strings.ToLower(strings.TrimPrefix(t.GetState().String(), "TASK_"))]++
			}
		}
	}
	for _, f := range m.frameworks {
		gauges["frameworks_"+activity[f.stream != nil]]++
		for _, role := range f.roles() {
			name := fmt.Sprintf("frameworks/%s/%s/roles/%s/suppressed", url.PathEscape(f.info.Name), f.id().Value, role)
			if gauges[name] = 0; slices.Contains(f.suppressed, role) {
				gauges[name] = 1
			}
		}
	}
	view := &v1.Response_GetMetrics{}
	for name, value := range gauges {
		view.Metrics = append(view.Metrics, mesos.Metric{Name: "master/" + name, Value: &value})
	}
	return view
}

// amounts adds up the scalars by name.
func amounts(list resources.List) map[string]float64 {
	sums := map[string]float64{}
	for _, r := range byName(list) {
		if r.Value.Kind == attributes.Scalar {
			sums[r.Name] = r.Value.Scalar
		}
	}
	return sums
}

// consumed is what is reserved to a role, used or not, and what else it is allocated.
func (m *master) consumed(role string) (consumed resources.List) {
	for _, a := range m.members {
		consumed = consumed.Plus(a.total.Filter(func(r resources.Resource) bool { return reserved(r) && within(r.Role(), role) }))
		for user, list := range a.used(nil) {
			if within(user, role) {
				consumed = consumed.Plus(list.Filter(unreserved))
			}
		}
	}
	return consumed
}

// knownRoles lists those with a weight, a quota, a reservation or a framework, and their ancestors.
func (m *master) knownRoles() []string {
	roles := slices.AppendSeq(slices.Collect(maps.Keys(m.registry.Weights)), maps.Keys(m.registry.Quotas))
	for _, a := range m.members {
		for _, r := range a.total.Filter(reserved) {
			roles = append(roles, r.Role())
		}
	}
	for _, f := range m.frameworks {
		roles = append(roles, f.roles()...)
	}
	for _, role := range roles {
		for parent := path.Dir(role); parent != "."; parent = path.Dir(parent) {
			roles = append(roles, parent)
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

type roleView struct {
	Name   string                        `json:"name"`
	Weight float64                       `json:"weight"`
	Quota  map[string]map[string]float64 `json:"quota"`
}

func (m *master) serveRoles(w http.ResponseWriter, r *http.Request) {
	principal, ok := m.guard.Authenticate(w, r, "readonly")
	if !ok {
		return
	}
	plain := func(scalars map[string]mesos.Value_Scalar) map[string]float64 {
		values := map[string]float64{}
		for name, scalar := range scalars {
			values[name] = scalar.Value
		}
		return values
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	views := []roleView{}
	for _, role := range m.knownRoles() {
		if quota := m.registry.Quotas[role]; m.guard.Allows(principal, "view_roles") {
			views = append(views, roleView{role, cmp.Or(m.registry.Weights[role], 1), map[string]map[string]float64{
				"guarantee": plain(quota.Guarantees), "limit": plain(quota.Limits), "consumed": amounts(m.consumed(role)),
			}})
		}
	}
	daemon.WriteJSON(w, map[string][]roleView{"roles": views})
}

// serveStateSummary lists only the frameworks. None has a "pid", since all speak HTTP.
func (m *master) serveStateSummary(w http.ResponseWriter, r *http.Request) {
	principal, ok := m.guard.Authenticate(w, r, "readonly")
	if !ok {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	views := []map[string]string{}
	for _, f := range m.viewFrameworks(principal).Frameworks {
		views = append(views, map[string]string{"id": f.FrameworkInfo.ID.Value, "name": f.FrameworkInfo.Name})
	}
	daemon.WriteJSON(w, map[string][]map[string]string{"frameworks": views})
}
