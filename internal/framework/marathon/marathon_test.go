package marathon

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/resources"
)

// A rig is an adapter on a server with fixed replies, beside agents a, b and c in the racks of those names.
type rig struct {
	*Adapter
	t       *testing.T
	cluster *cluster.Snapshot
	// replies are by method and path. One that begins with a status has that.
	replies  map[string]string
	requests []string
}

func newRig(t *testing.T, apps ...string) *rig {
	r := &rig{t: t, cluster: &cluster.Snapshot{Agents: map[string]*cluster.Agent{}}, replies: map[string]string{
		"GET /v2/info":          `{"frameworkId": "f", "version": "1.10.17", "marathon_config": {"mesos_role": "web"}}`,
		"GET /v2/apps":          `{"apps": [` + strings.Join(apps, ",") + `]}`,
		"GET /v2/pods/::status": `[]`,
		"GET /v2/queue":         `{"queue": []}`,
	}}
	for _, name := range []string{"a", "b", "c"} {
		r.cluster.Agents[name] = &cluster.Agent{ID: name, Hostname: name, Attributes: attrs(t, "rack:"+name)}
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		r.requests = append(r.requests, strings.TrimSpace(fmt.Sprint(req.Method, " ", req.URL, " ", string(body), req.Header.Get("Authorization"))))
		reply, status := r.replies[req.Method+" "+req.URL.Path], http.StatusOK
		if n, _ := fmt.Sscanf(reply, "%d", &status); n == 1 {
			reply = reply[3:]
		}
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, reply)
	}))
	t.Cleanup(server.Close)
	var err error
	if r.Adapter, err = New(server.URL+"/", ""); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) report() framework.Report {
	r.nextList = time.Time{}
	return r.Read(r.t.Context(), r.cluster)[0]
}

func (r *rig) answers() framework.Answers {
	r.t.Helper()
	report := r.report()
	if report.Answers == nil {
		r.t.Fatal(report.Problem)
	}
	return report.Answers
}

// webApp is /shop/web with more fields, and a task called after each of the agents that it is on.
func webApp(fields string, agents ...string) string {
	var tasks []string
	for _, a := range agents {
		tasks = append(tasks, fmt.Sprintf(`{"id": %q, "slaveId": %[1]q, "host": %[1]q, "state": "TASK_RUNNING", "version": "2020-01-01T00:00:00.000Z"}`, a))
	}
	return fmt.Sprintf(`{"id": "/shop/web", "instances": %d, "cpus": 1, "version": "2020-01-01T00:00:00.000Z", "tasks": [%s] %s}`,
		len(agents), strings.Join(tasks, ","), fields)
}

var taskOnA = &cluster.Task{ID: "a", Job: change.Job{Framework: "f", Name: "web.shop"}}

func TestATaskIsAllowedWhileItsConstraintsHold(t *testing.T) {
	for _, c := range []struct {
		fields, after, peerAfter string
		want                     framework.Answer
	}{
		{``, "rack:z", "", yes},
		{`, "constraints": [["hostname", "UNIQUE"], ["@zone", "GROUP_BY"]]`, "rack:b", "", yes},
		{`, "constraints": [["rack", "LIKE", "a|b"]]`, "rack:b", "", yes},
		{`, "constraints": [["rack", "LIKE", "a|b"]]`, "rack:z", "", no},
		{`, "constraints": [["rack", "LIKE", "a|b"]]`, "", "", no},
		{`, "constraints": [["rack", "LIKE", "(?=a)a"]]`, "rack:a;ssd:true", "", yes},
		{`, "constraints": [["rack", "LIKE", "(?=a)a"]]`, "rack:b", "", unknown},
		{`, "constraints": [["team", "IS", "web"]]`, "rack:z", "", no},
		{`, "constraints": [["rack", "UNIQUE"]]`, "rack:z", "", yes},
		{`, "constraints": [["rack", "UNIQUE"]]`, "rack:b", "", no},
		{`, "constraints": [["rack", "UNIQUE"]]`, "rack:z", "rack:z", no},
		{`, "versionInfo": {"lastConfigChangeAt": "2021-01-01T00:00:00.000Z"}`, "rack:z", "", unknown},
	} {
		host := framework.Host{Hostname: "a", Attributes: attrs(t, c.after)}
		if c.peerAfter != "" {
			host.Other = func(agentID string) (attributes.List, bool) { return attrs(t, c.peerAfter), agentID == "b" }
		}
		if got := newRig(t, webApp(c.fields, "a", "b")).answers().Allowed(taskOnA, host); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if got := newRig(t).answers().Allowed(taskOnA, framework.Host{}); got != unknown {
		t.Errorf("a task that is not listed: got %v", got)
	}
}

func TestAnAppThatMustNotSurgeIsNotMoved(t *testing.T) {
	for fields, want := range map[string]string{
		`"container": {"volumes": [{"persistent": {"size": 1}}]}`:              "persistent volume",
		`"container": {"volumes": [{"external": {"name": "v"}}]}`:              "external volume",
		`"labels": {"MARATHON_SINGLE_INSTANCE_APP": "true"}`:                   "SINGLE_INSTANCE",
		`"upgradeStrategy": {"maximumOverCapacity": 0}`:                        "maximumOverCapacity",
		`"container": {"volumes": [{"external": {"shared": true}}, {"x": 1}]}`: "<nil>",
	} {
		if _, err := newRig(t, webApp(","+fields, "a")).answers().Move(taskOnA); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", fields, err)
		}
	}
	if _, err := newRig(t, webApp("", "a"), `{"id": "/web.shop"}`).answers().Move(taskOnA); err == nil {
		t.Error("a task is moved though another app's have its name")
	}
}

func TestAReplacementFitsOnlyWhereMarathonWouldPutIt(t *testing.T) {
	for _, c := range []struct {
		fields, free string
		want         bool
	}{
		{``, "cpus:0.5;cpus(web):0.5", true},
		{``, "cpus:0.5;cpus(db):4", false},
		{`, "acceptedResourceRoles": ["*"]`, "cpus:0.5;cpus(web):4", false},
		{`, "acceptedResourceRoles": ["db"], "role": "db"`, "cpus(db):1", true},
		{`, "portDefinitions": [{"port": 80}, {"port": 81}]`, "cpus:1;ports:[1-2]", true},
		{`, "portDefinitions": [{"port": 80}, {"port": 81}]`, "cpus:1;ports:[1-1]", false},
		{`, "portDefinitions": [{"port": 80}], "requirePorts": true`, "cpus:1;ports:[81-90]", false},
		{`, "container": {"portMappings": [{"hostPort": 80}, {"containerPort": 1}]}`, "cpus:1;ports:[80-80]", true},
		{`, "constraints": [["rack", "UNIQUE"]]`, "cpus:1", true},
		{`, "constraints": [["rack", "CLUSTER"]]`, "cpus:1", false},
		{`, "constraints": [["@zone", "UNLIKE", "east"]]`, "cpus:1", false},
	} {
		r := newRig(t, webApp(c.fields, "a"))
		agent := *r.cluster.Agents["b"]
		var err error
		if agent.Total, err = resources.Parse(c.free, "*"); err != nil {
			t.Fatal(err)
		}
		if got := r.answers().Scaler(taskOnA.Job).Fits(&agent); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestAnInstanceCountsByTheAttributesThatItWasLaunchedWith(t *testing.T) {
	r := newRig(t, webApp(`, "constraints": [["rack", "UNIQUE"]]`, "a", "b"))
	r.answers()
	r.cluster.Agents["b"] = &cluster.Agent{ID: "b", Hostname: "b", Attributes: attrs(t, "rack:z")}
	for rack, want := range map[string]framework.Answer{"a": yes, "b": no, "z": yes} {
		if got := r.answers().Accepts(taskOnA, framework.Host{Hostname: "c", Attributes: attrs(t, "rack:"+rack)}); got != want {
			t.Errorf("rack %s: got %v", rack, got)
		}
	}
}

func TestReadyGoesByTheChecksThatMarathonRuns(t *testing.T) {
	const alive = `"host": "a", "healthCheckResults": [{"alive": true}]`
	for app, want := range map[string]framework.Answer{
		webApp(`, "healthChecks": [{"protocol": "MESOS_HTTP"}]`, "a"):                                    unknown,
		webApp(`, "healthChecks": [{"protocol": "HTTP"}]`, "a"):                                          no,
		webApp(`, "healthChecks": [{"protocol": "HTTP"}]`):                                               no,
		strings.Replace(webApp(`, "healthChecks": [{"protocol": "TCP"}]`, "a"), `"host": "a"`, alive, 1): yes,
		webApp(`, "readinessChecks": [{}]`, "a"):                                                         unknown,
		webApp(`, "readinessChecks": [{}], "deployments": [{"id": "d"}]`, "a"):                           no,
		webApp(`, "readinessCheckResults": [{"taskId": "a", "ready": true}]`, "a"):                       yes,
	} {
		if got := newRig(t, app).answers().Ready(taskOnA); got != want {
			t.Errorf("%s: got %v", app, got)
		}
	}
}

func TestAPodIsAskedAboutAndKilledButNotSurged(t *testing.T) {
	const instance = "shop_cart.instance-6f1b1e0c-58a5-11ea-9c2f-0242ac110002"
	r := newRig(t)
	r.replies["GET /v2/pods/::status"] = `[{"status": "STABLE", "instances": [{"id": "` + instance + `", "status": "STABLE", "agentId": "a"}],
		"spec": {"id": "/shop/cart", "scaling": {"instances": 3}, "containers": [{"name": "proxy"}],
		"scheduling": {"placement": {"constraints": [{"fieldName": "rack", "operator": "UNLIKE", "value": "z"}]}}}}]`
	r.replies["DELETE /v2/pods/shop/cart::instances/"+instance] = `{}`
	task, a := &cluster.Task{ID: instance + ".proxy.2"}, r.answers()
	task.Job = change.JobOf("f", task.ID, "proxy")
	allowed := func(rack string) framework.Answer { return a.Allowed(task, framework.Host{Attributes: attrs(t, rack)}) }
	if count, _ := a.Replicas(task.Job); count != 3 || allowed("rack:b") != yes || allowed("rack:z") != no {
		t.Errorf("%d replicas; in racks b and z: %v, %v", count, allowed("rack:b"), allowed("rack:z"))
	}
	if _, err := a.Move(task); err == nil {
		t.Error("a pod is surged")
	}
	kill, err := a.Kill(task)
	if err == nil {
		err = kill(t.Context())
	}
	if err != nil {
		t.Error(err)
	}
}

func TestTheQueueIsDemandUnlessMoreNodesWouldNotHelp(t *testing.T) {
	spread := webApp(`, "constraints": [["rack", "MAX_PER", "3"], ["hostname", "UNIQUE"]], "acceptedResourceRoles": ["*"]`, "a")
	r := newRig(t, spread)
	r.replies["GET /v2/queue"] = `{"queue": [{"count": 2, "delay": {"overdue": true}, "app": ` + spread + `},
		{"count": 1, "role": "batch", "delay": {"overdue": false}, "app": {"id": "/crashes"}}, {"count": 0, "app": {"id": "/placed"}}]}`
	waiting := r.answers().Waiting()
	if len(waiting) != 2 {
		t.Fatalf("%+v", waiting)
	}
	d := waiting[0]
	on := func(name string) framework.Answer {
		return d.Accepts(framework.Host{Hostname: name, Attributes: r.cluster.Agents[name].Attributes})
	}
	if d.Job != taskOnA.Job || d.Role != "web" || d.Count != 2 || d.Size.CPUs != 1 || d.PerHost != 1 || !d.OnlyUnreserved || d.Ignored != "" ||
		d.Constraints != "rack:MAX_PER:3, hostname:UNIQUE" || on("a") != no || on("b") != yes {
		t.Errorf("%+v", d)
	}
	if d = waiting[1]; d.Role != "batch" || d.Ignored == "" {
		t.Errorf("%+v", d)
	}
}

func TestADemandHasTheDiskOfItsVolumesAndItsFixedPorts(t *testing.T) {
	app := webApp(`, "disk": 1, "container": {"portMappings": [{"hostPort": 80}, {"hostPort": 0}], "volumes": [
		{"persistent": {"size": 10}}, {"persistent": {"size": 100, "type": "mount"}}, {"persistent": {"size": 1000, "profileName": "fast"}}]}`)
	r := newRig(t, app)
	r.replies["GET /v2/queue"] = `{"queue": [{"count": 2, "app": ` + app + `}]}`
	if d := r.answers().Waiting()[0]; d.Size.Disk != 11 || fmt.Sprint(d.Ports) != "[80]" || d.PerHost != 1 {
		t.Errorf("%+v", d)
	}
}

func TestCallsCarryOnlyTheCountAndSayWhetherTheyMayHaveTakenEffect(t *testing.T) {
	r := newRig(t, webApp("", "a"))
	s := r.answers().Scaler(taskOnA.Job)
	for reply, refused := range map[string]bool{`409{"message": "locked"}`: true, "403": true, "307": true, "502": false, "503": false, "{": false} {
		r.requests, r.replies["PATCH /v2/apps/shop/web"], r.replies["DELETE /v2/apps/shop/web/tasks/a b"] = nil, reply, reply
		_, scaled := s.Scale(t.Context(), 2)
		for _, err := range []error{scaled, s.Remove(t.Context(), "a b")} {
			if err == nil || errors.Is(err, framework.ErrRefused) != refused {
				t.Errorf("after %s: %v", reply, err)
			}
		}
		if got := strings.Join(r.requests, "; "); got != `PATCH /v2/apps/shop/web {"instances":2}; DELETE /v2/apps/shop/web/tasks/a%20b?scale=true` {
			t.Errorf("the requests were %s", got)
		}
	}
	for reply, gone := range map[string]bool{`404{"message": "App '/shop/web' does not exist"}`: true, "404 a proxy's page": false, "{}": false} {
		r.replies["GET /v2/apps/shop/web"] = reply
		if _, err := s.Read(t.Context()); err == nil || errors.Is(err, framework.ErrGone) != gone {
			t.Errorf("after %s: %v", reply, err)
		}
	}
}

func TestAMarathonThatFailsGivesNoAnswers(t *testing.T) {
	for _, c := range [][3]string{
		{"GET /v2/info", "401", "--marathon-credential-file"},
		{"GET /v2/info", "302", "no redirect"},
		{"GET /v2/info", "{}", "names no framework"},
		{"GET /v2/apps", "<html>", "GET /v2/apps: read the reply"},
		{"GET /v2/queue", `502{"message": "no leader"}`, "no leader"},
	} {
		r := newRig(t)
		r.answers()
		r.replies[c[0]] = c[1]
		if report := r.report(); report.Answers != nil || report.Framework != "f" || !strings.Contains(report.Problem, c[2]) {
			t.Errorf("%q: %+v", c, report)
		}
	}
	r := newRig(t)
	r.cluster.Read, r.cluster.Expires = time.Now(), time.Now().Add(time.Hour)
	if report := r.report(); !strings.Contains(report.Problem, "belongs to this cluster") {
		t.Errorf("another cluster's Marathon: %+v", report)
	}
}

func TestTheCredentialIsReadInEachOfItsForms(t *testing.T) {
	const basic = "Basic YW5uOnM6MQ==" // ann and s:1
	r, path := newRig(t), filepath.Join(t.TempDir(), "credential")
	r.client.credentialFile = path
	for text, want := range map[string]string{
		"ann:s:1": basic, "\ufeffann:s:1\r\n": basic, "ann s:1\n": basic, `{"principal": "ann", "secret": "s:1"}`: basic, "token=a.b\n": "token=a.b",
		"": "", "s3cret": "", "ann:s3cret\nbob:b": "", "ann:": "", "token=": "",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		r.requests = []string{""}
		problem := r.report().Problem
		if last := r.requests[len(r.requests)-1]; !strings.HasSuffix(last, want) || (problem == "") != (want != "") || strings.Contains(problem, "s3cret") {
			t.Errorf("%q: sent %q, with the problem %q", text, last, problem)
		}
	}
}

func TestAnAddressMustBeOneURLWithNoCredential(t *testing.T) {
	for _, address := range []string{"", "localhost:8080", "zk://localhost", "http://ann:s3cret@localhost", "http://localhost?x", "http://localhost,http://localhost"} {
		if _, err := New(address, ""); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: %v", address, err)
		}
	}
}

func TestMarathonsOwnExamplesAreRead(t *testing.T) {
	example := func(name string) string {
		data, err := os.ReadFile(filepath.Join("..", "..", "..", "..", "shared", "frameworks", "marathon", name))
		if err != nil {
			t.Skipf("needs the examples of Marathon's API: %v", err)
		}
		return string(data)
	}
	r := newRig(t)
	r.replies["GET /v2/info"], r.replies["GET /v2/queue"] = example("info.json"), example("queue.json")
	r.replies["GET /v2/pods/::status"] = `[{"spec": ` + example("pod.json") + `}]`
	withTasks := `{"id": "/minecraft/survival-world",` + strings.TrimPrefix(strings.TrimSpace(example("app_tasks.json")), "{")
	r.replies["GET /v2/apps"] = strings.Replace(example("app_list.json"), "[", "["+example("app.json")+","+withTasks+",", 1)
	r.replies["PATCH /v2/apps/myapp"] = example("deployments_result.json")
	a := r.answers()

	s := a.Scaler(change.Job{Name: "myapp"})
	role, size := s.Needs()
	if job := s.Latest(); job.Count != 3 || job.Deployment == "" || job.Rescaled || role != "slave_public" || size != (cluster.Size{CPUs: 0.1, Mem: 5}) {
		t.Errorf("/myapp is %+v, and needs %v in role %s", job, size, role)
	}
	if version, err := s.Scale(t.Context(), 4); err != nil || version.Year() != 2015 {
		t.Errorf("its new version is %v: %v", version, err)
	}
	if tasks := a.Scaler(change.Job{Name: "survival-world.minecraft"}).Latest().Replicas; len(tasks) != 1 || tasks[0].Ready {
		t.Errorf("the staging task is %+v", tasks)
	}
	if count, _ := a.Replicas(change.Job{Name: "/foo:container1"}); count != 1 {
		t.Errorf("the pod has %d replicas", count)
	}
	if w := a.Waiting(); len(w) != 2 || w[1].Job.Name != "foo" || w[1].Count != 2 || w[1].Size.Mem != 128 || w[1].PerHost != 1 || w[1].Ignored != "" {
		t.Errorf("the queue is %+v", w)
	}
}

func TestADemandSaysWhichAttributesItGoesBy(t *testing.T) {
	app := webApp(`, "constraints": [["pool", "CLUSTER", "a"], ["rack", "UNIQUE"], ["hostname", "LIKE", "x"]]`)
	r := newRig(t, app)
	r.replies["GET /v2/queue"] = `{"queue": [{"count": 1, "app": ` + app + `}]}`
	d := r.answers().Waiting()[0]
	for list, want := range map[string]string{"pool:a": "true false", "pool:b": "true true", "rack:1": "true false", "disk:ssd": "false false"} {
		if got := fmt.Sprint(d.Reads(attrs(t, list))); got != want {
			t.Errorf("%s: got %s, want %s", list, got, want)
		}
	}
}
