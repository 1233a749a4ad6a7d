package marathonsim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An App is a definition as Marathon's API writes it. Zero values take Marathon's
// defaults, except that an app is small: 0.1 CPUs and 32 MB.
type App struct {
	ID string `json:"id"`
	// Cmd is for /bin/sh. Each task has one port, in $PORT0.
	Cmd       string  `json:"cmd"`
	Instances int     `json:"instances"`
	CPUs      float64 `json:"cpus"`
	Mem       float64 `json:"mem"`
	Disk      float64 `json:"disk"`
	GPUs      float64 `json:"gpus"`

	Role                  string   `json:"role"`
	AcceptedResourceRoles []string `json:"acceptedResourceRoles,omitempty"`
	// Constraints are such as {"hostname", "UNIQUE"} and {"rack", "IS", "a"}.
	Constraints [][]string `json:"constraints"`

	// Only the first check of each kind is run.
	HealthChecks    []HealthCheck     `json:"healthChecks"`
	ReadinessChecks []ReadinessCheck  `json:"readinessChecks"`
	Labels          map[string]string `json:"labels"`
	UpgradeStrategy *UpgradeStrategy  `json:"upgradeStrategy"`
	BackoffSeconds  float64           `json:"backoffSeconds"`
	BackoffFactor   float64           `json:"backoffFactor"`
	// Container is listed as it was given, volumes and all, and has no effect.
	Container json.RawMessage `json:"container,omitempty"`

	// Pod, if set, makes this a pod, and is the name of its one container.
	Pod string `json:"-"`
}

// A HealthCheck is run by Mesos if its Protocol is COMMAND or MESOS_HTTP, and by Marathon if that is HTTP.
type HealthCheck struct {
	Protocol           string   `json:"protocol"`
	Path               string   `json:"path,omitempty"`
	Command            *Command `json:"command,omitempty"`
	IntervalSeconds    float64  `json:"intervalSeconds"`
	GracePeriodSeconds float64  `json:"gracePeriodSeconds"`
	// MaxConsecutiveFailures of 0 means that an unhealthy task is never killed.
	MaxConsecutiveFailures uint32 `json:"maxConsecutiveFailures"`
}

// A Command is for /bin/sh, and runs in the task's sandbox.
type Command struct {
	Value string `json:"value"`
}

// A ReadinessCheck holds a deployment back until a GET of Path on each new task gives 200.
type ReadinessCheck struct {
	Name            string  `json:"name"`
	Path            string  `json:"path"`
	IntervalSeconds float64 `json:"intervalSeconds"`
}

// An UpgradeStrategy bounds the count of tasks while a definition changes, as fractions of Instances.
type UpgradeStrategy struct {
	MinimumHealthCapacity float64 `json:"minimumHealthCapacity"`
	MaximumOverCapacity   float64 `json:"maximumOverCapacity"`
}

// A Refusal is an error of the API.
type Refusal struct {
	Status      int         `json:"-"`
	Message     string      `json:"message"`
	Deployments []reference `json:"deployments,omitempty"`
}

func (r *Refusal) Error() string { return fmt.Sprintf("%d: %s", r.Status, r.Message) }

func invalid(format string, args ...any) error {
	return &Refusal{Status: http.StatusUnprocessableEntity, Message: "Object is not valid: " + fmt.Sprintf(format, args...)}
}

func missing(id string) error {
	return &Refusal{Status: http.StatusNotFound, Message: fmt.Sprintf("App '%s' does not exist", absolute(id))}
}

func absolute(id string) string { return "/" + strings.Trim(id, "/") }

var validID = regexp.MustCompile(`^(/[a-z0-9]([a-z0-9.-]*[a-z0-9])?)+$`)

// withDefaults returns a copy of a that shares nothing that it changes.
func (a App) withDefaults(role string) App {
	a.ID, a.Role = absolute(a.ID), cmp.Or(a.Role, role)
	a.CPUs, a.Mem = cmp.Or(a.CPUs, 0.1), cmp.Or(a.Mem, 32)
	a.BackoffSeconds, a.BackoffFactor = cmp.Or(a.BackoffSeconds, 1), cmp.Or(a.BackoffFactor, 1.15)
	a.UpgradeStrategy = cmp.Or(a.UpgradeStrategy, &UpgradeStrategy{1, 1})
	a.Constraints = append([][]string{}, a.Constraints...)
	a.HealthChecks = append([]HealthCheck{}, a.HealthChecks...)
	for i := range a.HealthChecks {
		c := &a.HealthChecks[i]
		c.Protocol = cmp.Or(c.Protocol, "HTTP")
		c.IntervalSeconds, c.GracePeriodSeconds = cmp.Or(c.IntervalSeconds, 60), cmp.Or(c.GracePeriodSeconds, 300)
	}
	a.ReadinessChecks = append([]ReadinessCheck{}, a.ReadinessChecks...)
	for i := range a.ReadinessChecks {
		c := &a.ReadinessChecks[i]
		c.Name, c.IntervalSeconds = cmp.Or(c.Name, "readinessCheck"), cmp.Or(c.IntervalSeconds, 30)
	}
	if a.Labels == nil {
		a.Labels = map[string]string{}
	}
	return a
}

// check refuses what Marathon would. roles are the framework's, with its default first.
func (a App) check(roles []string) error {
	switch {
	case !validID.MatchString(a.ID):
		return invalid("the ID %q has a character that is not allowed", a.ID)
	case a.Cmd == "":
		return invalid("it has no cmd")
	case a.Instances < 0:
		return invalid("instances must not be negative")
	case a.Role != roles[0] && (!slices.Contains(roles, a.Role) || !strings.HasPrefix(a.ID, "/"+a.Role+"/")):
		return invalid("role %s is neither %s nor that of the top-level group", a.Role, roles[0])
	case a.Labels["MARATHON_SINGLE_INSTANCE_APP"] == "true" && a.Instances > 1:
		return invalid("a single-instance app may have at most 1 instance")
	}
	for _, role := range a.AcceptedResourceRoles {
		if role != "*" && role != a.Role || strings.Contains(role, "/") {
			return invalid("acceptedResourceRoles may hold only * and %s, and no role with a slash", a.Role)
		}
	}
	for _, c := range a.HealthChecks {
		if c.Protocol != "HTTP" && c.Protocol != "MESOS_HTTP" && (c.Protocol != "COMMAND" || c.Command == nil) {
			return invalid("the stand-in has health checks by HTTP, by MESOS_HTTP, and by COMMAND with a command")
		}
	}
	for _, words := range a.Constraints {
		if !validConstraint(words) {
			return invalid("the constraint %q", words)
		}
	}
	return nil
}

func validConstraint(words []string) bool {
	if len(words) != 2 && len(words) != 3 {
		return false
	}
	c := constraintOf(words)
	_, notNumber := strconv.Atoi(c.Value)
	_, notRegex := regexp.Compile(c.Value)
	switch c.Operator {
	case "UNIQUE":
		return c.Value == ""
	case "CLUSTER":
		return true
	case "IS":
		return c.Value != ""
	case "GROUP_BY":
		return c.Value == "" || notNumber == nil
	case "MAX_PER":
		return notNumber == nil
	case "LIKE", "UNLIKE":
		return c.Value != "" && notRegex == nil
	}
	return false
}

// sameTasks reports whether two definitions differ in their counts at most.
func (a App) sameTasks(b App) bool {
	a.Instances = b.Instances
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return string(first) == string(second)
}

// taskName is Mesos's for a task of a: b.a for /a/b, and the container's name for a pod.
func (a App) taskName() string {
	parts := strings.Split(a.ID[1:], "/")
	slices.Reverse(parts)
	return cmp.Or(a.Pod, strings.Join(parts, "."))
}
