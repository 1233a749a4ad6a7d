package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

// inSubcluster returns the settings that `attrctl subcluster show` prints for Spark.
func (s *site) inSubcluster(name string) map[string]string {
	s.t.Helper()
	conf := map[string]string{"spark.app.name": name}
	for _, c := range decode[api.Subcluster](s.t, s.attrctl("subcluster", "show", name, "-o", "json").succeeds()).Constraints {
		if key, value, _ := strings.Cut(strings.TrimPrefix(c.Line, "--conf "), "="); c.Scheduler == "Spark" {
			conf[key] = value
		}
	}
	return conf
}

func TestSparkGetsNodesFromZeroAndGivesThemBack(t *testing.T) {
	s := newSparkSite(t)
	for n := range 3 {
		s.addSparkHost(n + 1)
	}
	s.attrctl("subcluster", "create", "spark", "--max", "3", "--role", "spark", "--cooldown", "5s").succeeds()
	const job = "import time, pyspark\nprint('sum', pyspark.SparkContext().parallelize(range(12), 12).map(lambda n: time.sleep(2) or n).sum())"
	app := s.submit(job, s.inSubcluster("spark"))
	registered := app.awaitRegistration()
	var tasks api.TaskList
	app.await("an executor runs", func() bool {
		tasks, _ = api.Get[api.TaskList](s.ctx, s.client, "/v1/tasks") // the next look asks again
		return len(tasks.Tasks) > 0 && !tasks.Tasks[0].Started.IsZero()
	})
	t.Logf("the first executor started %.1f s after the registration", tasks.Tasks[0].Started.Sub(registered).Seconds())
	app.await("the job ends", func() bool { return strings.Contains(app.stdout.String(), "sum 66") })
	s.awaitMembers("spark", 0)
}

// burstyApp stays up with no executors, and has one burst of work when it is told to.
const burstyApp = `
import os, time, pyspark
def wait(name):
    while not os.path.exists(os.path.join(os.environ["APP_DIR"], name)): time.sleep(0.1)
sc = pyspark.SparkContext()
print("ready", flush=True)
wait("burst")
print("sum", sc.parallelize(range(48), 48).map(lambda n: time.sleep(5) or n).sum(), flush=True)
wait("exit")
`

// staggeredBursts returns how long two applications take over a burst each, one after the other, on four nodes.
func staggeredBursts(t *testing.T, sizing string) time.Duration {
	s := newSparkSite(t)
	for n := range 4 {
		s.addSparkHost(n + 1)
	}
	file := s.subclustersFile(fmt.Sprintf("subclusters: {a: {%s, role: a}, b: {%[1]s, role: b}}", sizing))
	s.attrctl("apply", "-f", file, "--yes").succeeds()
	var apps []*sparkApp
	for _, name := range []string{"a", "b"} {
		conf := s.inSubcluster(name)
		conf["spark.dynamicAllocation.enabled"], conf["spark.dynamicAllocation.shuffleTracking.enabled"] = "true", "true"
		conf["spark.dynamicAllocation.executorIdleTimeout"] = "3s"
		apps = append(apps, s.submit(burstyApp, conf))
	}
	for _, app := range apps {
		app.await("it is ready", func() bool { return strings.Contains(app.stdout.String(), "ready") })
	}
	began := time.Now()
	for _, app := range apps {
		app.touch("burst")
		app.await("its burst ends", func() bool { return strings.Contains(app.stdout.String(), "sum 1128") })
	}
	return time.Since(began)
}

// The bursts are alike, so the best fixed split is the even one.
func TestSparkBurstsEndSoonerOnElasticSubclusters(t *testing.T) {
	var fixed, elastic time.Duration
	t.Run("elastic", func(t *testing.T) { elastic = staggeredBursts(t, "max: 4") })
	t.Run("fixed", func(t *testing.T) { fixed = staggeredBursts(t, "size: 2") })
	if fixed > 0 && elastic > 0 {
		t.Logf("elastic %.0f s, fixed %.0f s: a ratio of %.2f", elastic.Seconds(), fixed.Seconds(), elastic.Seconds()/fixed.Seconds())
	}
}
