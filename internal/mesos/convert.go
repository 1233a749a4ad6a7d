package mesos

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	"unique"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

// A converter turns the master's messages into the picture's types. Most agents and
// tasks are much alike, so it gives the same memory for the same value. It belongs
// to one goroutine.
type converter struct {
	resources  memo[*resources.Resource]
	totals     memo[resources.List]
	attributes memo[attributes.List]
	labels     memo[map[string]string]
}

// A memo holds values by what they were made from, and starts again when it is full.
type memo[T any] map[string]T

func (m *memo[T]) get(key []byte, build func() T) T {
	const most = 1 << 14
	value, known := (*m)[string(key)]
	if !known {
		if *m == nil || len(*m) >= most {
			*m = memo[T]{}
		}
		value = build()
		(*m)[string(key)] = value
	}
	return value
}

type marshaler interface{ Marshal() ([]byte, error) }

func marshal(m marshaler) []byte {
	data, _ := m.Marshal() // it fails only for a missing field, which decoding would have refused
	return data
}

func intern(s string) string { return unique.Make(s).Value() }

// holdings are the resources of a task or an executor.
type holdings []*resources.Resource

func (h holdings) list() resources.List {
	l := make(resources.List, len(h))
	for i, r := range h {
		l[i] = *r
	}
	return l
}

// holdings leaves out a resource that cannot be read, and keeps the rest.
func (c *converter) holdings(from []mesos.Resource) holdings {
	h := make(holdings, 0, len(from))
	for i := range from {
		r := c.resources.get(marshal(&from[i]), func() *resources.Resource {
			if l, err := mesospb.Resources(from[i : i+1]); err == nil && len(l) == 1 {
				return &l[0]
			}
			return nil
		})
		if r != nil {
			h = append(h, r)
		}
	}
	return h
}

func allocatedTo(held []mesos.Resource) string {
	if len(held) == 0 {
		return ""
	}
	return intern(held[0].GetAllocationInfo().GetRole())
}

// recovering converts what the registry has of an agent.
func (c *converter) recovering(info *mesos.AgentInfo) *cluster.Agent {
	return &cluster.Agent{
		ID: info.GetID().GetValue(), Hostname: info.Hostname, Recovering: true,
		Attributes: c.attributes.get(marshal(&mesos.AgentInfo{Attributes: info.Attributes}), func() attributes.List {
			l := mesospb.Attributes(info.Attributes)
			for i := range l {
				l[i].Name, l[i].Value.Text = intern(l[i].Name), intern(l[i].Value.Text)
			}
			return l
		}),
	}
}

// agent leaves out tasks and executors, and what they use.
func (c *converter) agent(from *master.Response_GetAgents_Agent) *cluster.Agent {
	a := c.recovering(&from.AgentInfo)
	a.Recovering, a.IP, a.Port, a.Version = false, ipOf(from.GetPID()), intern(portOf(from.GetPID())), intern(from.Version)
	a.Since = latest(from.RegisteredTime, from.ReregisteredTime)
	a.Active, a.Deactivated = from.Active, from.GetDeactivated()
	if from.DrainInfo != nil {
		a.Drain = change.DrainState(from.DrainInfo.State.String())
	}
	a.Total = c.totals.get(marshal(&mesos.AgentInfo{Resources: from.TotalResources}), func() resources.List {
		return c.holdings(from.TotalResources).list().Plus(nil)
	})
	return a
}

// latest is as precise as the JSON endpoints are. Mesos gives 0 for a time that has not come.
func latest(a, b *mesos.TimeInfo) time.Time {
	if ns := max(a.GetNanoseconds(), b.GetNanoseconds()); ns > 0 {
		return time.Unix(0, ns).Round(time.Microsecond).UTC()
	}
	return time.Time{}
}

// A heldTask is a task, with what the picture needs to work out its agent's Used.
type heldTask struct {
	*cluster.Task
	holds holdings
}

// liveStates lacks TASK_UNREACHABLE: the master counts such a task on no agent.
var liveStates = map[mesos.TaskState]cluster.TaskState{
	mesos.TASK_STAGING: cluster.Staging, mesos.TASK_STARTING: cluster.Starting,
	mesos.TASK_RUNNING: cluster.Running, mesos.TASK_KILLING: cluster.Killing,
}

// task reports false for one that has ended, which the master lists until its framework has heard.
func (c *converter) task(from *mesos.Task) (heldTask, bool) {
	state, live := liveStates[from.GetState()]
	if !live {
		return heldTask{}, false
	}
	holds := c.holdings(from.Resources)
	t := &cluster.Task{
		ID: from.TaskID.Value, Name: intern(clip(from.Name)), AgentID: intern(from.AgentID.Value),
		Role: allocatedTo(from.Resources), State: state, Size: cluster.SizeOf(holds.list()), Labels: c.ourLabels(from.Labels),
	}
	t.Job = change.JobOf(intern(from.FrameworkID.Value), t.ID, t.Name)
	t.Job.Name = intern(t.Job.Name)
	for _, r := range from.Resources {
		t.Volume = t.Volume || r.GetDisk().GetPersistence() != nil
	}
	if from.HealthCheck != nil {
		t.Health = cluster.Pending
	}
	for i := range from.Statuses {
		applyStatus(t, &from.Statuses[i])
	}
	return heldTask{t, holds}, true
}

// applyStatus takes the start and the health from a status. The state is not the
// status's to give: that is the oldest which the framework has yet to acknowledge.
func applyStatus(t *cluster.Task, status *mesos.TaskStatus) {
	if t.Started.IsZero() && status.GetTimestamp() > 0 {
		t.Started = seconds(status.GetTimestamp()).time()
	}
	switch {
	case status.Healthy == nil:
	case *status.Healthy:
		t.Health = cluster.Healthy
	default:
		t.Health = cluster.Unhealthy
	}
}

// noteEnd logs the end of t. The update's status may be an earlier one, which says nothing of that.
func noteEnd(log *cluster.OutcomeLog, t *cluster.Task, update *master.Event_TaskUpdated) {
	state, status, ending := update.GetState(), &update.Status, cluster.Lost
	unhealthy := t.Health == cluster.Unhealthy || status.Healthy != nil && !*status.Healthy
	switch {
	case state == mesos.TASK_FINISHED:
		ending = cluster.Finished
	case state == mesos.TASK_FAILED, state == mesos.TASK_ERROR, state == mesos.TASK_KILLED && unhealthy:
		ending = cluster.Crashed
	case state == mesos.TASK_KILLED, status.GetReason() == mesos.REASON_AGENT_DRAINING:
		ending = cluster.Stopped
	}
	why := state.String()
	if status.GetState() == state && status.GetMessage() != "" {
		why += ": " + clip(status.GetMessage())
	}
	log.Note(t, ending, time.Now(), why)
}

func (c *converter) ourLabels(from *mesos.Labels) map[string]string {
	var ours map[string]string
	var key []byte
	for _, l := range from.GetLabels() {
		if strings.HasPrefix(l.Key, "attrctl.") {
			if ours == nil {
				ours = map[string]string{}
			}
			ours[l.Key], key = l.GetValue(), fmt.Appendf(key, "%q%q", l.Key, l.GetValue())
		}
	}
	return c.labels.get(key, func() map[string]string { return ours })
}

// A heldExecutor is to an executor as a heldTask is to a task.
type heldExecutor struct {
	cluster.Executor
	holds holdings
}

func (c *converter) executor(info *mesos.ExecutorInfo) heldExecutor {
	e := cluster.Executor{Framework: intern(info.GetFrameworkID().GetValue()), Role: allocatedTo(info.Resources), ID: info.ExecutorID.Value}
	return heldExecutor{e, c.holdings(info.Resources)}
}

// frameworkOf leaves out Suppressed and IP, which come from other reads.
func frameworkOf(from *master.Response_GetFrameworks_Framework) *cluster.Framework {
	info := &from.FrameworkInfo
	f := &cluster.Framework{
		ID: info.GetID().GetValue(), Name: clip(info.Name), Roles: []string{cmp.Or(info.GetRole(), "*")},
		Connected: from.Connected, Active: from.Active, Checkpoint: info.GetCheckpoint(),
		Since: latest(from.RegisteredTime, from.ReregisteredTime), WebUI: info.GetWebUiURL(),
	}
	for _, c := range info.Capabilities {
		f.GPUs = f.GPUs || c.Type == mesos.FrameworkInfo_Capability_GPU_RESOURCES
		if c.Type == mesos.FrameworkInfo_Capability_MULTI_ROLE {
			f.Roles = info.Roles
		}
	}
	return f
}
