package marathonsim_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/sim/marathonsim"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "minicluster" {
		minicluster.Main(os.Args[2:])
	}
	os.Exit(m.Run())
}

// A rig is the stand-in on a cluster of its own.
type rig struct {
	*marathonsim.Marathon
	t       *testing.T
	ctx     context.Context
	cluster *minicluster.Cluster
	agents  []*minicluster.Agent
	self    []string
}

func newRig(t *testing.T, options marathonsim.Options, agents ...minicluster.AgentOptions) *rig {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	program, err := os.Executable()
	r := &rig{t: t, ctx: ctx, self: []string{program, "minicluster"}}
	r.check(err)
	r.cluster, err = minicluster.Start(ctx, minicluster.Options{Dir: t.TempDir(), MesosBin: os.Getenv("MESOS_BIN"), Self: r.self})
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	r.check(err)
	t.Cleanup(func() { r.check(r.cluster.Close()) })
	for _, o := range agents {
		r.addAgent(o)
	}
	options.Master = r.cluster.MasterURL
	r.Marathon, err = marathonsim.Start(ctx, options)
	r.check(err)
	t.Cleanup(r.Close)
	return r
}

func (r *rig) addAgent(o minicluster.AgentOptions) {
	r.t.Helper()
	a, err := r.cluster.AddAgent(r.ctx, o)
	r.check(err)
	r.agents = append(r.agents, a)
}

func (r *rig) check(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// call makes a request that must get one status, and returns the reply.
func (r *rig) call(status int, method, path, body string) string {
	r.t.Helper()
	request, err := http.NewRequestWithContext(r.ctx, method, r.URL+path, strings.NewReader(body))
	r.check(err)
	response, err := http.DefaultClient.Do(request)
	r.check(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	r.check(err)
	if response.StatusCode != status {
		r.t.Fatalf("%s %s: %s, want %d: %s", method, path, response.Status, status, reply)
	}
	return string(reply)
}

// shows waits until a page matches a regex.
func (r *rig) shows(path, pattern string) {
	r.t.Helper()
	var reply string
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if reply = r.call(200, "GET", path, ""); regexp.MustCompile(pattern).MatchString(reply) {
			return
		}
	}
	r.t.Fatalf("%s does not show %s: %s", path, pattern, reply)
}

func sleeper(id string, instances int, constraints ...[]string) marathonsim.App {
	return marathonsim.App{ID: id, Instances: instances, Cmd: "exec sleep 1000", Constraints: constraints}
}

var onePerHost = []string{"hostname", "UNIQUE"}

func TestASurgeReplacesATaskWithNoFailedRequest(t *testing.T) {
	r := newRig(t, marathonsim.Options{}, minicluster.AgentOptions{}, minicluster.AgentOptions{})
	app := marathonsim.WebApp("/shop/web", 1, 200*time.Millisecond, r.self...)
	app.Constraints = [][]string{onePerHost}
	r.check(r.Deploy(r.ctx, app))
	old := r.Tasks(app.ID)[0]
	if !regexp.MustCompile(`^shop_web\.instance-[0-9a-f-]{36}\._app\.1$`).MatchString(old.ID) {
		t.Errorf("the task's ID is %s", old.ID)
	}
	stop := r.Load(app.ID)
	r.call(200, "PATCH", "/v2/apps/shop/web", `{"instances": 2}`)
	r.shows("/v2/deployments", `^\[\]`)
	r.call(200, "DELETE", "/v2/apps/shop/web/tasks/"+old.ID+"?scale=true", "")
	r.check(r.Settle(r.ctx, app.ID))
	if traffic := stop(); traffic.Requests == 0 || len(traffic.Failures) > 0 {
		t.Errorf("the client saw %+v", traffic)
	}
	r.call(200, "DELETE", "/v2/apps/shop/web/tasks/"+old.ID+"?scale=true", "") // it has gone, and lowers nothing
	if tasks := r.Tasks(app.ID); r.Instances(app.ID) != 1 || len(tasks) != 1 || tasks[0].Host == old.Host {
		t.Errorf("%d instances, with %+v", r.Instances(app.ID), tasks)
	}
}

func TestAKilledTaskIsRelaunchedAsTheSameInstanceAndTheClientSeesTheGap(t *testing.T) {
	r := newRig(t, marathonsim.Options{}, minicluster.AgentOptions{})
	app := marathonsim.WebApp("/web", 1, 200*time.Millisecond, r.self...)
	app.HealthChecks[0].Protocol = "HTTP"
	r.check(r.Deploy(r.ctx, app))
	old := r.Tasks("/web")[0].ID
	stop := r.Load("/web")
	r.call(200, "DELETE", "/v2/apps//web/tasks/"+old, "")
	r.check(r.Settle(r.ctx, "/web"))
	if got, want := r.Tasks("/web")[0].ID, strings.TrimSuffix(old, "1")+"2"; got != want {
		t.Errorf("the task is %s, want %s", got, want)
	}
	if traffic := stop(); len(traffic.Failures) == 0 {
		t.Errorf("the client saw %+v", traffic)
	}
}

func TestADeploymentLocksItsAppAndWithdrawingASurgeKillsTheRunningTask(t *testing.T) {
	r := newRig(t, marathonsim.Options{MaxDeployments: 1}, minicluster.AgentOptions{})
	r.check(r.Deploy(r.ctx, sleeper("/a", 1, onePerHost)))
	old := r.Tasks("/a")[0].ID
	var surge struct{ DeploymentID string }
	r.check(json.Unmarshal([]byte(r.call(200, "PATCH", "/v2/apps/a", `{"instances": 2}`)), &surge))
	r.shows("/v2/queue", `"count":1,.*"overdue":true.*"UnfulfilledConstraint","declined":1,"processed":1`)
	if reply := r.call(409, "PATCH", "/v2/apps/a", `{"instances": 1}`); !strings.Contains(reply, surge.DeploymentID) {
		t.Errorf("the refusal does not name %s: %s", surge.DeploymentID, reply)
	}
	r.call(409, "DELETE", "/v2/apps/a/tasks/"+old+"?scale=true", "")
	r.call(403, "POST", "/v2/apps", `{"id": "b", "cmd": "true"}`)
	r.call(200, "PATCH", "/v2/apps/a?force=true", `{"instances": 1}`)
	r.check(r.Settle(r.ctx, "/a"))
	if r.Tasks("/a")[0].ID == old {
		t.Error("the queued instance was withdrawn, and not the running one")
	}
}

func TestAChangeOfLabelsRestartsTheAppAndWaitsForReadiness(t *testing.T) {
	r := newRig(t, marathonsim.Options{}, minicluster.AgentOptions{})
	app := marathonsim.WebApp("/web", 1, 0, r.self...)
	app.HealthChecks = nil
	app.ReadinessChecks = []marathonsim.ReadinessCheck{{Path: "/", IntervalSeconds: 0.05}}
	r.check(r.Deploy(r.ctx, app))
	old := r.Tasks("/web")[0].ID
	r.call(200, "PATCH", "/v2/apps/web", `{"labels": {"a": "b"}}`)
	r.check(r.Settle(r.ctx, "/web"))
	second := r.Tasks("/web")[0].ID
	r.shows("/v2/apps?embed=apps.readiness", `"readinessCheckResults":\[\]`)

	app.Cmd = marathonsim.WebApp("/web", 1, time.Hour, r.self...).Cmd
	r.check(r.Put(app))
	r.shows("/v2/apps?embed=apps.readiness", `"ready":false`)
	if tasks := r.Tasks("/web"); second == old || len(tasks) != 2 || tasks[0].ID != second || !tasks[0].Serving || tasks[1].Serving {
		t.Errorf("after %s and %s, the tasks are %+v", old, second, tasks)
	}
}

func TestAnAppTakesOnlyTheResourcesOfItsRoles(t *testing.T) {
	r := newRig(t, marathonsim.Options{Roles: []string{"*", "web"}}, minicluster.AgentOptions{})
	r.call(422, "POST", "/v2/apps", `{"id": "/other/a", "cmd": "true", "role": "web"}`)
	app := sleeper("/web/a", 1)
	app.Role, app.AcceptedResourceRoles = "web", []string{"web"}
	r.check(r.Put(app))
	r.shows("/v2/queue", `"UnfulfilledRole","declined":1`)
	r.addAgent(minicluster.AgentOptions{Name: "reserved", Resources: "cpus(web):1;mem(web):64;disk:100;ports(web):[31000-32000]"})
	r.check(r.Settle(r.ctx, app.ID))
	if host := r.Tasks(app.ID)[0].Host; host != "reserved" {
		t.Errorf("it runs on %s", host)
	}
}

func TestACrashBacksOff(t *testing.T) {
	r := newRig(t, marathonsim.Options{}, minicluster.AgentOptions{})
	r.check(r.Put(marathonsim.App{ID: "/a", Instances: 1, Cmd: "exit 1", BackoffSeconds: 200}))
	r.shows("/v2/queue", `"timeLeftSeconds":1\d\d,"overdue":false`)
	r.call(200, "DELETE", "/v2/apps/a", "")
	r.call(404, "GET", "/v2/apps/a", "")
}

func TestAPodIsListedApartAndCannotBeScaledByAKill(t *testing.T) {
	r := newRig(t, marathonsim.Options{}, minicluster.AgentOptions{})
	pod := sleeper("/p", 1, onePerHost)
	pod.Pod = "main"
	r.check(r.Deploy(r.ctx, pod))
	r.shows("/v2/apps", `"apps":\[\]`)
	r.shows("/v2/pods/::status", `"status":"STABLE".*"fieldName":"hostname"`)
	instance := strings.TrimSuffix(r.Tasks("/p")[0].ID, ".main.1")
	r.call(200, "DELETE", "/v2/pods/p::instances/"+instance+"?scale=true", "")
	r.shows("/v2/pods/::status", instance+`\.main\.2`)
}

func TestItKeepsItsTasksOverAFailover(t *testing.T) {
	if os.Getenv("MESOS_BIN") != "" {
		t.Skip("the rig gives real Mesos no ZooKeeper")
	}
	r := newRig(t, marathonsim.Options{}, minicluster.AgentOptions{})
	r.check(r.Deploy(r.ctx, sleeper("/a", 1)))
	old := r.Tasks("/a")[0]
	r.check(r.cluster.KillMaster(r.ctx))
	r.check(r.cluster.StartMaster(r.ctx))
	r.check(r.Scale("/a", 2, false))
	r.check(r.Settle(r.ctx, "/a"))
	if tasks := r.Tasks("/a"); tasks[0] != old {
		t.Errorf("it had %+v, and has %+v", old, tasks)
	}
}

func TestTheCredentialIsRequired(t *testing.T) {
	r := newRig(t, marathonsim.Options{Credential: "ops:secret"})
	r.call(401, "GET", "/v2/info", "")
	r.URL = strings.Replace(r.URL, "//", "//ops:secret@", 1)
	r.shows("/v2/info", `"frameworkId":"`+r.FrameworkID())
}
