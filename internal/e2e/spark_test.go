package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// A shuffleRun says how large the job is, and how many of the three nodes are taken during its reduce stage.
type shuffleRun struct{ mapTasks, reduceTasks, takenInReduce int }

var shuffleRuns = map[string]shuffleRun{"map": {120, 2, 0}, "reduce": {100, 40, 1}}

// shuffleJob is one job of two stages. Its tasks note each start, and take five seconds each until their stage is told to hurry.
const shuffleJob = `
import os, time
from pyspark import SparkContext

def path(name): return os.path.join(os.environ["APP_DIR"], name)
def wait(name, seconds):
    end = time.time() + seconds
    while time.time() < end and not os.path.exists(path(name)): time.sleep(0.1)
def work(stage, rows):
    rows = list(rows)
    with open(path(stage), "a") as f: f.write("x")
    wait("hurry-" + stage, 5)
    return rows

sc = SparkContext()
numbers = sc.parallelize(range(%d), %[1]d).mapPartitions(lambda rows: work("map", rows))
sums = numbers.map(lambda n: (n %% %d, n)).reduceByKey(lambda a, b: a + b, %[2]d, lambda key: key)
print("sums", [total for key, total in sums.mapPartitions(lambda rows: work("reduce", rows)).collect()], flush=True)
wait("exit", 600)
`

// A sparkCost counts the tasks that failed, and those of each stage that were started again.
type sparkCost struct{ failed, maps, reduces int }

// takeEveryNode restarts three agents in turn, each while it has a busy executor with shuffle data.
func takeEveryNode(t *testing.T, run shuffleRun, flags ...string) (cost sparkCost) {
	mapTasks, reduceTasks := run.mapTasks, run.reduceTasks
	s := newSparkSite(t)
	var left []*host
	for n := range 3 {
		left = append(left, s.addSparkHost(n+1))
	}
	app := s.submit(fmt.Sprintf(shuffleJob, mapTasks, reduceTasks), map[string]string{
		"spark.cores.max": "2", "spark.decommission.enabled": "true", "spark.storage.decommission.enabled": "true",
		"spark.storage.decommission.replicationReattemptInterval": "1s",
	})
	starts := func(stage string) int {
		marks, _ := os.ReadFile(filepath.Join(app.dir, stage)) // there is none until the stage begins
		return len(marks)
	}
	for len(left) > 0 {
		next := -1
		app.await("two executors are at work", func() bool {
			working := slices.DeleteFunc(app.executors(), func(e sparkExecutor) bool { return e.TotalShuffleWrite == 0 })
			next = slices.IndexFunc(left, func(h *host) bool {
				return slices.ContainsFunc(working, func(e sparkExecutor) bool { return strings.HasPrefix(e.HostPort, h.Name+":") })
			})
			return len(working) == 2 && next >= 0
		})
		if len(left) == run.takenInReduce {
			app.touch("hurry-map")
			app.await("the reduce stage is under way", func() bool { return starts("reduce") > 2 })
		}
		h := left[next]
		left = slices.Delete(left, next, next+1)
		set := s.attrctl(append([]string{"set", h.Name, "rack=b", "--yes"}, flags...)...)
		app.await(h.Name+" has changed", set.exited)
		set.succeeds()
		h.serves("rack:b")
	}
	if strings.Contains(app.stdout.String(), "sums") {
		t.Fatal("the job ended before the last node was taken")
	}
	app.touch("hurry-map")
	app.touch("hurry-reduce")
	app.await("the job ends", func() bool { return strings.Contains(app.stdout.String(), "sums") })
	sums := make([]int, reduceTasks)
	for n := range mapTasks {
		sums[n%reduceTasks] += n
	}
	contains(t, strings.ReplaceAll(app.stdout.String(), ",", ""), fmt.Sprint("sums ", sums))

	app.await("its UI shows the end", func() bool {
		jobs := askDriver[[]struct {
			Status         string
			NumFailedTasks int
		}](app, "/jobs")
		if len(jobs) == 1 {
			cost.failed = jobs[0].NumFailedTasks
		}
		return len(jobs) == 1 && jobs[0].Status == "SUCCEEDED"
	})
	app.touch("exit")
	cost.maps, cost.reduces = starts("map")-mapTasks, starts("reduce")-reduceTasks
	t.Logf("%s: %d of Spark's tasks failed, and %d were run again", strings.Join(flags, " "), cost.failed, cost.maps+cost.reduces)
	return cost
}

func TestSparkLosesNoWorkWhenEveryNodeIsMoved(t *testing.T) {
	for name, run := range shuffleRuns {
		t.Run(name, func(t *testing.T) {
			cost := takeEveryNode(t, run, "--tasks", "move")
			// A reduce task may look for data on the executor that has left. Spark fails it before it has done any
			// work, and submits the stage again, with the task that the other executor is running.
			if cost.maps > 0 || cost.reduces > cost.failed || cost.failed > 0 && run.takenInReduce == 0 {
				t.Errorf("work was lost: %+v", cost)
			}
		})
	}
}

func TestSparkRepeatsWorkWhenEveryNodeIsEvicted(t *testing.T) {
	for name, run := range shuffleRuns {
		t.Run(name, func(t *testing.T) {
			if cost := takeEveryNode(t, run, "--tasks", "evict", "--evict-after", "0s"); cost.maps == 0 {
				t.Error("no work was lost, so the job shows nothing about moves")
			}
		})
	}
}

func TestSparksDemandShowsBeforeItHasAJob(t *testing.T) {
	s := newSparkSite(t)
	h := s.addSparkHost(1)
	app := s.submit("import time, pyspark\nsc = pyspark.SparkContext()\ntime.sleep(600)", map[string]string{"spark.mesos.constraints": "rack:b"})
	registered := app.awaitRegistration()
	eventually(t, "its demand shows", func() bool {
		_, reply := s.request("GET", "/v1/why?framework=etl", "")
		return strings.Contains(reply, "cpus:1;mem:896") && strings.Contains(reply, "rack:b")
	})
	t.Logf("the demand showed %s after the registration", time.Since(registered).Round(10*time.Millisecond))
	s.attrctl("set", h.Name, "rack=b").succeeds()
	app.await("it has an executor", func() bool { return len(app.executors()) == 1 })
	eventually(t, "the plan names the setting", func() bool {
		return strings.Contains(s.attrctl("set", h.Name, "rack=c", "--tasks", "move", "--dry-run").succeeds(), "spark.decommission.enabled=true")
	})
}
