package marathon

import (
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// A service is an app or a pod.
type service struct {
	id  string
	pod bool
	// jobs are the names that change.JobOf gives to its tasks.
	jobs []string
	// role is empty for Marathon's own, and acceptedRoles for the default.
	role          string
	acceptedRoles []string
	// size and ports are those of one instance.
	size        cluster.Size
	ports       framework.Ports
	constraints []constraint
	resident    bool
	// checked is true if Marathon runs health or readiness checks of its own.
	checked bool
	// noSurge, if set, is why it must not get one more instance.
	noSurge string

	scale     framework.Scale
	instances []*instance
}

// An instance is an app's task, or a pod's group of tasks, that has a place and has not ended.
type instance struct {
	id, agentID string
	site
	// current is false if it runs a configuration that has since been changed.
	current bool
	ready   framework.Answer
	// located is true if its agent's attributes are known, as they are now and as they were at its launch.
	located      bool
	launchedWith attributes.List
}

// without returns s as it would be once one instance had ended.
func (s *service) without(gone *instance) *service {
	rest := *s
	rest.instances = slices.DeleteFunc(slices.Clone(s.instances), func(in *instance) bool { return in == gone })
	return &rest
}

func (a app) service() *service {
	s := &service{
		id: a.ID, jobs: []string{TaskName(a.ID)}, role: a.Role, acceptedRoles: a.AcceptedResourceRoles,
		size: cluster.Size(a.amounts).Plus(sizeOfVolumes(a.Container.Volumes)), ports: a.hostPorts(),
		resident: hasPersistent(a.Container.Volumes), noSurge: a.noSurge(),
		checked: a.ownHealthChecks() > 0 || len(a.ReadinessChecks) > 0,
		scale: framework.Scale{
			Name: a.ID, Count: a.Instances, Version: a.Version.Truncate(time.Millisecond),
			Rescaled: a.VersionInfo.LastScalingAt.After(a.VersionInfo.LastConfigChangeAt),
		},
	}
	for _, words := range a.Constraints {
		words = append(words, "", "", "")
		s.constraints = append(s.constraints, constraint{Field: words[0], Operator: words[1], Value: words[2]}.compiled())
	}
	if len(a.Deployments) > 0 {
		s.scale.Deployment = a.Deployments[0].ID
	}
	slices.SortStableFunc(a.Tasks, func(x, y task) int { return x.StagedAt.Compare(y.StagedAt) })
	for _, t := range a.Tasks {
		if !slices.Contains([]string{"TASK_STAGING", "TASK_STARTING", "TASK_RUNNING", "TASK_KILLING"}, t.State) {
			continue
		}
		in := &instance{
			id: t.ID, agentID: t.SlaveID, site: site{hostname: t.Host, region: t.Region, zone: t.Zone},
			current: !t.Version.Before(a.VersionInfo.LastConfigChangeAt), ready: a.ready(t),
		}
		s.instances = append(s.instances, in)
		if t.State != "TASK_KILLING" {
			s.scale.Replicas = append(s.scale.Replicas, framework.Replica{ID: t.ID, Ready: t.State == "TASK_RUNNING" && in.ready != framework.No})
		}
	}
	return s
}

// TaskName returns the name that Mesos has for the tasks of an app: /a/b runs as b.a.
func TaskName(appID string) string {
	path := strings.Split(strings.Trim(appID, "/"), "/")
	slices.Reverse(path)
	return strings.Join(path, ".")
}

// appID undoes TaskName, for an ID with no dots.
func appID(taskName string) string {
	path := strings.Split(taskName, ".")
	slices.Reverse(path)
	return "/" + strings.Join(path, "/")
}

func hasPersistent(volumes []volume) bool {
	return slices.ContainsFunc(volumes, func(v volume) bool { return v.Persistent != nil })
}

// sizeOfVolumes adds up the persistent volumes that go on an agent's root disk.
func sizeOfVolumes(volumes []volume) (size cluster.Size) {
	for _, v := range volumes {
		if p := v.Persistent; p != nil && (p.Type == "root" || p.Type == "" && p.ProfileName == "") {
			size.Disk += p.Size
		}
	}
	return size
}

func (a app) noSurge() string {
	switch over := a.UpgradeStrategy.MaximumOverCapacity; {
	case hasPersistent(a.Container.Volumes):
		return "has a persistent volume on its agent"
	case slices.ContainsFunc(a.Container.Volumes, func(v volume) bool { return v.External != nil && !v.External.Shared }):
		return "has an external volume that only one task may use"
	case a.Labels.SingleInstance == "true":
		return "is labelled MARATHON_SINGLE_INSTANCE_APP"
	case over != nil && *over == 0:
		return "allows no extra task: its maximumOverCapacity is 0"
	}
	return ""
}

func (a app) hostPorts() []uint64 {
	if mappings := slices.Concat(a.Container.PortMappings, a.Container.Docker.PortMappings); len(mappings) > 0 {
		return mappedPorts(mappings)
	}
	ports := make([]uint64, max(len(a.PortDefinitions), len(a.Ports)))
	if a.RequirePorts {
		copy(ports, a.Ports)
		for i, d := range a.PortDefinitions {
			ports[i] = d.Port
		}
	}
	return ports
}

func mappedPorts(mappings []portMapping) (ports []uint64) {
	for _, m := range mappings {
		if m.HostPort != nil {
			ports = append(ports, *m.HostPort)
		}
	}
	return ports
}

// ownHealthChecks counts those that Marathon runs, and Mesos does not.
func (a app) ownHealthChecks() (own int) {
	for _, check := range a.HealthChecks {
		if check.Protocol != "COMMAND" && !strings.HasPrefix(check.Protocol, "MESOS_") {
			own++
		}
	}
	return own
}

// ready gives the verdict of the checks that Marathon runs itself, or Unknown if there are none.
func (a app) ready(t task) framework.Answer {
	own := a.ownHealthChecks()
	failing := slices.ContainsFunc(t.HealthCheckResults, func(r struct{ Alive bool }) bool { return !r.Alive })
	if own > 0 && (failing || len(t.HealthCheckResults) < own) {
		return framework.No
	}
	for _, r := range a.ReadinessCheckResults {
		if r.TaskID == t.ID {
			return answer(r.Ready)
		}
	}
	switch {
	case len(a.ReadinessChecks) > 0 && len(a.Deployments) > 0 && t.Version.Equal(a.Version):
		return framework.No // the deployment that started it has yet to ask
	case own > 0:
		return framework.Yes
	}
	return framework.Unknown
}

func (p pod) service() *service {
	s := &service{
		id: p.ID, pod: true, role: p.Role, acceptedRoles: p.Scheduling.Placement.AcceptedResourceRoles,
		size: cluster.Size(p.ExecutorResources).Plus(sizeOfVolumes(p.Volumes)), resident: hasPersistent(p.Volumes),
		noSurge: "is a pod, and Marathon cannot scale a pod down by a chosen instance",
		scale:   framework.Scale{Name: p.ID, Count: 1},
	}
	if n := p.Scaling.Instances; n != nil {
		s.scale.Count = *n
	}
	for _, c := range p.Scheduling.Placement.Constraints {
		s.constraints = append(s.constraints, c.compiled())
	}
	for _, c := range p.Containers {
		s.jobs = append(s.jobs, p.ID+":"+c.Name)
		s.size = s.size.Plus(cluster.Size(c.Resources))
		s.ports = append(s.ports, mappedPorts(c.Endpoints)...)
	}
	return s
}

func (p podStatus) service() *service {
	s := p.Spec.service()
	for _, in := range p.Instances {
		if in.AgentID == "" || in.Status == "TERMINAL" {
			continue
		}
		// A pod's version also changes with its count, so an older one matters only until the pod is stable.
		version, _ := time.Parse(time.RFC3339, in.SpecReference[strings.LastIndex(in.SpecReference, "/")+1:])
		s.instances = append(s.instances, &instance{
			id: in.ID, agentID: in.AgentID, site: site{hostname: in.AgentHostname, region: in.AgentRegion, zone: in.AgentZone},
			current: p.Status == "STABLE" || version.Equal(p.Spec.Version),
		})
	}
	return s
}

func answer(yes bool) framework.Answer {
	if yes {
		return framework.Yes
	}
	return framework.No
}
