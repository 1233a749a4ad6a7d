package marathonsim_test

import (
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/sim/marathonsim"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

// shapeOf notes the type of the value at each path of a JSON document.
func shapeOf(path string, value any, shape map[string]reflect.Type) {
	if value != nil {
		shape[path] = reflect.TypeOf(value)
	}
	switch value := value.(type) {
	case map[string]any:
		for key, v := range value {
			shapeOf(path+"."+key, v, shape)
		}
	case []any:
		for _, v := range value {
			shapeOf(path+"[]", v, shape)
		}
	}
}

func TestRepliesHaveTheShapeOfMarathonsOwnExamples(t *testing.T) {
	dir := "../../../../shared/frameworks/marathon"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("needs the API examples of mesosphere/marathon:", err)
	}
	r := newRig(t, marathonsim.Options{}, minicluster.AgentOptions{})
	app := marathonsim.WebApp("/web", 1, time.Hour, r.self...)
	app.Constraints, app.AcceptedResourceRoles = [][]string{onePerHost}, []string{"*"}
	app.ReadinessChecks = []marathonsim.ReadinessCheck{{Path: "/"}}
	r.check(r.Put(app))
	result := r.call(200, "PATCH", "/v2/apps/web?force=true", `{"instances": 2, "labels": {"owner": "us"}, "upgradeStrategy": {"minimumHealthCapacity": 0}}`)
	pod := sleeper("/p", 2, onePerHost)
	pod.Pod = "main"
	r.check(r.Put(pod))
	r.shows("/v2/deployments", `"ready":false`)
	get := func(path string) string { return r.call(200, "GET", path, "") }

	// The examples were written by hand, and leave out fields that Marathon's schema has.
	for _, c := range []struct {
		example, reply, under string
		inSchemaOnly          []string
	}{
		{"info.json", get("/v2/info"), "", nil},
		{"deployments_result.json", result, "", nil},
		{"deployments.json", get("/v2/deployments"), "", []string{"pod"}},
		{"app_tasks.json", get("/v2/apps/web/tasks"), "", []string{"healthCheckResults"}},
		{"tasks.json", get("/v2/tasks"), "", []string{"healthCheckResults"}},
		{"app_list.json", get("/v2/apps"), "", []string{"gpus", "role", "readinessChecks", "healthChecks", "labels", "acceptedResourceRoles"}},
		{"app.json", get("/v2/queue"), ".queue[].app", []string{"gpus", "role", "version", "versionInfo"}},
		{"queue.json", get("/v2/queue"), "", []string{"app", "pod"}},
		{"pod.json", get("/v2/pods/::status"), "[].spec", []string{"role", "version", "constraints"}},
	} {
		text, err := os.ReadFile(filepath.Join(dir, c.example))
		r.check(err)
		var example, reply any
		r.check(json.Unmarshal(text, &example))
		r.check(json.Unmarshal([]byte(c.reply), &reply))
		want, got := map[string]reflect.Type{}, map[string]reflect.Type{}
		shapeOf(c.under, example, want)
		shapeOf("", reply, got)
		compared := 0
		for _, path := range slices.Sorted(maps.Keys(got)) {
			fields := strings.FieldsFunc(strings.TrimPrefix(path, c.under), func(r rune) bool { return strings.ContainsRune(".[]", r) })
			excused := slices.ContainsFunc(fields, func(f string) bool { return slices.Contains(c.inSchemaOnly, f) })
			if !strings.HasPrefix(path, c.under) || want[path] == nil && excused {
				continue
			}
			if compared++; want[path] != got[path] {
				t.Errorf("%s: %s is a %v, and in the example a %v", c.example, path, got[path], want[path])
			}
		}
		if compared < 3 {
			t.Errorf("%s: only %d fields were compared", c.example, compared)
		}
	}
}

const pythonClient = `
import sys, time
from marathon import MarathonApp, MarathonClient, MarathonConstraint, MarathonHttpError

c = MarathonClient(sys.argv[1], username="ops", password="secret")
def settled():
    while c.list_deployments(): time.sleep(0.05)
    return c.get_app("/a/b")

assert c.get_info().framework_id == sys.argv[2]
c.create_app("/a/b", MarathonApp(cmd="exec sleep 1000", instances=1, constraints=[MarathonConstraint("hostname", "UNIQUE")]))
old = settled().tasks[0]
c.scale_app("/a/b", delta=1)
assert settled().tasks_running == 2
c.kill_task("/a/b", old.id, scale=True)
app = settled()
assert app.instances == 1 and app.tasks[0].host != old.host
c.scale_app("/a/b", instances=3)
# list_queue is left out, because this client refuses the role that Marathon has put in the queue since 1.9.
while len(c.list_tasks()) < 2: time.sleep(0.05)
try:
    c.scale_app("/a/b", instances=1)
    sys.exit("the app was not locked")
except MarathonHttpError as e:
    assert e.status_code == 409
assert len(c.list_apps(embed_tasks=True)[0].tasks) == 2
c.delete_app("/a/b", force=True)
assert c.list_apps() == []
`

func TestAnIndependentClientCanDriveIt(t *testing.T) {
	const python = "/usr/bin/python3"
	if err := exec.CommandContext(t.Context(), python, "-c", "import marathon").Run(); err != nil {
		t.Skip("needs Debian's python3-marathon:", err)
	}
	r := newRig(t, marathonsim.Options{Credential: "ops:secret"}, minicluster.AgentOptions{}, minicluster.AgentOptions{})
	if out, err := exec.CommandContext(r.ctx, python, "-c", pythonClient, r.URL, r.FrameworkID()).CombinedOutput(); err != nil {
		t.Fatalf("%v:\n%s", err, out)
	}
}
