package marathonsim

import (
	"maps"
	"slices"
	"strings"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
)

// The types in this file are the replies of Marathon's API, less what the stand-in does not model.

func timestamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format("2006-01-02T15:04:05.000Z")
}

type reference struct {
	ID string `json:"id"`
}

type infoView struct {
	Name        string `json:"name"`
	Version     string `json:"version"`
	Elected     bool   `json:"elected"`
	Leader      string `json:"leader"`
	FrameworkID string `json:"frameworkId"`
	Config      struct {
		Checkpoint bool   `json:"checkpoint"`
		Role       string `json:"mesos_role"`
		Master     string `json:"master"`
	} `json:"marathon_config"`
	HTTP      struct{} `json:"http_config"`
	ZooKeeper struct{} `json:"zookeeper_config"`
}

func (m *Marathon) infoLocked(request) (infoView, error) {
	v := infoView{Name: m.info.Name, Version: "1.10.17", Elected: true, FrameworkID: m.info.ID.GetValue()}
	v.Leader = strings.TrimPrefix(m.URL, "http://")
	v.Config.Checkpoint, v.Config.Role, v.Config.Master = true, m.options.Roles[0], m.options.Master
	return v, nil
}

type definitionView struct {
	App
	Version     string `json:"version"`
	VersionInfo struct {
		LastScalingAt      string `json:"lastScalingAt"`
		LastConfigChangeAt string `json:"lastConfigChangeAt"`
	} `json:"versionInfo"`
}

func (d definition) view() *definitionView {
	v := &definitionView{App: d.App, Version: timestamp(d.version)}
	v.VersionInfo.LastScalingAt, v.VersionInfo.LastConfigChangeAt = v.Version, timestamp(d.configured)
	return v
}

type appView struct {
	*definitionView
	TasksStaged    int             `json:"tasksStaged"`
	TasksRunning   int             `json:"tasksRunning"`
	TasksHealthy   int             `json:"tasksHealthy"`
	TasksUnhealthy int             `json:"tasksUnhealthy"`
	Deployments    []reference     `json:"deployments"`
	Tasks          []*taskView     `json:"tasks,omitzero"`
	Readiness      []readinessView `json:"readinessCheckResults,omitzero"`
}

func (m *Marathon) appViewLocked(s *service, r request) *appView {
	v := &appView{definitionView: s.view(), Deployments: []reference{}}
	tasks := s.taskViews()
	v.TasksStaged = count(tasks, func(t *taskView) bool { return t.State == "TASK_STAGING" })
	v.TasksRunning = count(tasks, func(t *taskView) bool { return t.State == "TASK_RUNNING" })
	v.TasksHealthy = count(tasks, func(t *taskView) bool { return len(t.Health) > 0 && t.Health[0].Alive })
	v.TasksUnhealthy = count(tasks, func(t *taskView) bool { return len(t.Health) > 0 && !t.Health[0].Alive })
	if d := m.deploymentLocked(s); d != nil {
		v.Deployments = []reference{{d.id}}
	}
	if r.embeds("tasks") || r.PathValue("path") != "" {
		v.Tasks = tasks
	}
	if r.embeds("readiness") {
		v.Readiness = s.readinessViews()
	}
	return v
}

func (m *Marathon) appsLocked(r request) (map[string][]*appView, error) {
	apps := []*appView{}
	for _, s := range m.servicesLocked() {
		if s.Pod == "" && !s.removed && strings.Contains(s.ID, r.URL.Query().Get("id")) {
			apps = append(apps, m.appViewLocked(s, r))
		}
	}
	return map[string][]*appView{"apps": apps}, nil
}

// An appReply has an app, or its tasks alone.
type appReply struct {
	App   *appView    `json:"app,omitempty"`
	Tasks []*taskView `json:"tasks,omitzero"`
}

func (m *Marathon) oneAppLocked(r request) (appReply, error) {
	id, tasksOnly := strings.CutSuffix(r.PathValue("path"), "/tasks")
	s, err := m.plainAppLocked(id)
	switch {
	case err != nil:
		return appReply{}, err
	case tasksOnly:
		return appReply{Tasks: s.taskViews()}, nil
	}
	return appReply{App: m.appViewLocked(s, r)}, nil
}

func (m *Marathon) allTasksLocked(request) (appReply, error) {
	all := appReply{Tasks: []*taskView{}}
	for _, s := range m.servicesLocked() {
		if s.Pod == "" {
			all.Tasks = append(all.Tasks, s.taskViews()...)
		}
	}
	return all, nil
}

type taskView struct {
	ID        string       `json:"id"`
	AppID     string       `json:"appId"`
	SlaveID   string       `json:"slaveId"`
	Host      string       `json:"host"`
	Ports     []uint64     `json:"ports"`
	State     string       `json:"state"`
	Role      string       `json:"role"`
	Version   string       `json:"version"`
	StagedAt  string       `json:"stagedAt"`
	StartedAt string       `json:"startedAt,omitempty"`
	Health    []healthView `json:"healthCheckResults"`
}

type healthView struct {
	Alive      bool   `json:"alive"`
	Failures   uint32 `json:"consecutiveFailures"`
	InstanceID string `json:"instanceId"`
}

func (i *instance) taskView() *taskView {
	t := i.task
	v := &taskView{
		ID: t.id, AppID: i.ID, SlaveID: t.place.agentID, Host: t.place.hostname(), Ports: []uint64{t.port},
		State: t.state.String(), Role: i.Role, Health: []healthView{},
		Version: timestamp(i.version), StagedAt: timestamp(t.staged), StartedAt: timestamp(t.started),
	}
	if t.health.known {
		v.Health = []healthView{{t.health.passed, t.health.failures, i.id}}
	}
	return v
}

func (s *service) taskViews() []*taskView {
	views := []*taskView{}
	for _, i := range s.instances {
		if !i.queued() {
			views = append(views, i.taskView())
		}
	}
	return views
}

type readinessView struct {
	Name   string `json:"name"`
	TaskID string `json:"taskId"`
	Ready  bool   `json:"ready"`
}

func (s *service) readinessViews() []readinessView {
	views := []readinessView{}
	for _, i := range s.instances {
		if !i.queued() && i.task.readiness.known {
			views = append(views, readinessView{i.ReadinessChecks[0].Name, i.task.id, i.task.readiness.passed})
		}
	}
	return views
}

type deploymentView struct {
	ID             string                    `json:"id"`
	Version        string                    `json:"version"`
	AffectedApps   []string                  `json:"affectedApps"`
	AffectedPods   []string                  `json:"affectedPods"`
	Steps          []map[string][]actionView `json:"steps"`
	CurrentActions []actionView              `json:"currentActions"`
	CurrentStep    int                       `json:"currentStep"`
	TotalSteps     int                       `json:"totalSteps"`
}

type actionView struct {
	Action    string          `json:"action"`
	App       string          `json:"app,omitempty"`
	Pod       string          `json:"pod,omitempty"`
	Readiness []readinessView `json:"readinessCheckResults,omitzero"`
}

func (m *Marathon) deploymentsLocked(request) ([]deploymentView, error) {
	views := []deploymentView{}
	for _, d := range m.deployments {
		s := d.service
		v := deploymentView{ID: d.id, Version: timestamp(d.version), CurrentStep: 1, TotalSteps: 1}
		step := actionView{Action: string(d.action), App: s.ID}
		v.AffectedApps, v.AffectedPods = []string{s.ID}, []string{}
		if s.Pod != "" {
			step = actionView{Action: strings.Replace(step.Action, "Application", "Pod", 1), Pod: s.ID}
			v.AffectedApps, v.AffectedPods = v.AffectedPods, v.AffectedApps
		}
		v.Steps = []map[string][]actionView{{"actions": {step}}}
		step.Readiness = s.readinessViews()
		v.CurrentActions = []actionView{step}
		views = append(views, v)
	}
	return views, nil
}

type queueView struct {
	App   *definitionView `json:"app,omitempty"`
	Pod   *podView        `json:"pod,omitempty"`
	Count int             `json:"count"`
	Role  string          `json:"role"`
	Since string          `json:"since"`
	Delay struct {
		TimeLeftSeconds int  `json:"timeLeftSeconds"`
		Overdue         bool `json:"overdue"`
	} `json:"delay"`
	Offers struct {
		Processed int          `json:"processedOffersCount"`
		Unused    int          `json:"unusedOffersCount"`
		Last      []rejectView `json:"rejectSummaryLastOffers"`
		All       []rejectView `json:"rejectSummaryLaunchAttempt"`
	} `json:"processedOffersSummary"`
}

type rejectView struct {
	Reason    reason `json:"reason"`
	Declined  int    `json:"declined"`
	Processed int    `json:"processed"`
}

// rejectViews is a funnel: each reason processes the offers that those before it let through.
func rejectViews(processed int, declined []reason) (views []rejectView) {
	for _, why := range reasons {
		n := count(declined, func(other reason) bool { return other == why })
		views = append(views, rejectView{why, n, processed})
		processed -= n
	}
	return views
}

func (m *Marathon) queueLocked(request) (map[string][]queueView, error) {
	queue := []queueView{}
	for _, s := range m.servicesLocked() {
		v := queueView{App: s.view(), Count: count(s.instances, (*instance).queued), Role: s.Role, Since: timestamp(s.offers.since)}
		if v.Count == 0 {
			continue
		}
		if s.Pod != "" {
			v.App, v.Pod = nil, s.podView()
		}
		left := time.Until(s.notBefore)
		v.Delay.TimeLeftSeconds, v.Delay.Overdue = int(max(left, 0).Seconds()), left <= 0
		v.Offers.Processed, v.Offers.Unused = s.offers.processed, len(s.offers.declined)
		v.Offers.Last = rejectViews(len(s.offers.last), slices.Collect(maps.Values(s.offers.last)))
		v.Offers.All = rejectViews(s.offers.processed, s.offers.declined)
		queue = append(queue, v)
	}
	return map[string][]queueView{"queue": queue}, nil
}

type podView struct {
	ID      string            `json:"id"`
	Role    string            `json:"role"`
	Version string            `json:"version"`
	Labels  map[string]string `json:"labels"`
	Scaling struct {
		Kind      string `json:"kind"`
		Instances int    `json:"instances"`
	} `json:"scaling"`
	Scheduling struct {
		Upgrade   *UpgradeStrategy `json:"upgrade"`
		Placement struct {
			Constraints           []constraint `json:"constraints,omitempty"`
			AcceptedResourceRoles []string     `json:"acceptedResourceRoles,omitempty"`
		} `json:"placement"`
	} `json:"scheduling"`
	Containers []containerView `json:"containers"`
	// ExecutorResources are none, since the container runs as a plain task.
	ExecutorResources map[string]float64 `json:"executorResources"`
}

type containerView struct {
	Name      string             `json:"name"`
	Resources map[string]float64 `json:"resources"`
}

func (d definition) podView() *podView {
	v := &podView{ID: d.ID, Role: d.Role, Version: timestamp(d.version), Labels: d.Labels}
	v.Scaling.Kind, v.Scaling.Instances = "fixed", d.Instances
	v.Scheduling.Upgrade, v.Scheduling.Placement.AcceptedResourceRoles = d.UpgradeStrategy, d.AcceptedResourceRoles
	for _, words := range d.Constraints {
		v.Scheduling.Placement.Constraints = append(v.Scheduling.Placement.Constraints, constraintOf(words))
	}
	v.Containers = []containerView{{d.Pod, map[string]float64{"cpus": d.CPUs, "mem": d.Mem, "disk": d.Disk, "gpus": d.GPUs}}}
	v.ExecutorResources = map[string]float64{"cpus": 0, "mem": 0, "disk": 0}
	return v
}

type podStatusView struct {
	ID        string             `json:"id"`
	Status    string             `json:"status"`
	Spec      *podView           `json:"spec"`
	Instances []*podInstanceView `json:"instances"`
}

type podInstanceView struct {
	ID            string                `json:"id"`
	Status        string                `json:"status"`
	AgentID       string                `json:"agentId"`
	AgentHostname string                `json:"agentHostname"`
	Role          string                `json:"role"`
	SpecReference string                `json:"specReference"`
	Containers    []containerStatusView `json:"containers"`
}

type containerStatusView struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	TaskID string `json:"containerId"`
}

func (i *instance) podInstanceView() *podInstanceView {
	t := i.task
	v := &podInstanceView{
		ID: i.id, Status: "DEGRADED", AgentID: t.place.agentID, AgentHostname: t.place.hostname(), Role: i.Role,
		SpecReference: "/v2/pods" + i.ID + "::versions/" + timestamp(i.version),
		Containers:    []containerStatusView{{i.Pod, t.state.String(), t.id}},
	}
	if i.healthy() {
		v.Status = "STABLE"
	} else if t.state == mesos.TASK_STAGING || t.state == mesos.TASK_STARTING {
		v.Status = "STAGING"
	}
	return v
}

func (m *Marathon) podsLocked(request) ([]podStatusView, error) {
	views := []podStatusView{}
	for _, s := range filter(m.servicesLocked(), func(s *service) bool { return s.Pod != "" && !s.removed }) {
		v := podStatusView{ID: s.ID, Status: "DEGRADED", Spec: s.podView(), Instances: []*podInstanceView{}}
		if count(s.instances, (*instance).healthy) == s.Instances {
			v.Status = "STABLE"
		}
		for _, i := range filter(s.instances, func(i *instance) bool { return !i.queued() }) {
			v.Instances = append(v.Instances, i.podInstanceView())
		}
		views = append(views, v)
	}
	return views, nil
}
