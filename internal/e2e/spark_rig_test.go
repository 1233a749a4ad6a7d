package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/master"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sim/proc"
)

// smallJVM trades speed for a quick start and few threads.
const smallJVM = "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:ActiveProcessorCount=2"

// newSparkSite returns a site on real Mesos, or skips a test that has not been told where Spark is.
func newSparkSite(t *testing.T) *site {
	t.Helper()
	for _, name := range []string{"MESOS_BIN", "MESOS_NATIVE_JAVA_LIBRARY", "SPARK_HOME", "JAVA_HOME"} {
		if os.Getenv(name) == "" {
			t.Skipf("needs real Spark on real Mesos: %s is not set", name)
		}
	}
	return newSiteWith(t, siteOptions{Limit: 15 * time.Minute})
}

// addSparkHost adds the nth host, with room for one executor. An executor binds to its agent's hostname, so that is an address.
func (s *site) addSparkHost(n int) *host {
	s.t.Helper()
	return s.addHost(minicluster.AgentOptions{Name: fmt.Sprint("127.0.0.", 10+n), Attributes: "rack:a", Resources: "cpus:1;mem:1024;disk:1000"})
}

// A sparkApp is one run of spark-submit.
type sparkApp struct {
	*process
	site *site
	name string
	// dir is in $APP_DIR for the driver and the executors.
	dir string
	// ui is the URL of the driver's UI.
	ui string
}

// submit starts a PySpark program, whose executors have one CPU and 896 MB. conf adds to and replaces its settings.
func (s *site) submit(program string, conf map[string]string) *sparkApp {
	s.t.Helper()
	address, err := s.FreeAddress()
	check(s.t, err)
	app := &sparkApp{site: s, dir: s.t.TempDir(), ui: "http://" + address}
	settings := map[string]string{
		"spark.master": strings.Replace(s.MasterURL, "http", "mesos", 1), "spark.app.name": "etl",
		"spark.driver.host": "127.0.0.1", "spark.ui.port": strings.TrimPrefix(address, "127.0.0.1:"),
		"spark.driver.memory": "512m", "spark.driver.extraJavaOptions": smallJVM,
		"spark.executor.memory": "512m", "spark.executor.extraJavaOptions": smallJVM, "spark.executor.cores": "1",
		"spark.mesos.executor.home": os.Getenv("SPARK_HOME"), "spark.ui.showConsoleProgress": "false",
	}
	env := []string{"APP_DIR=" + app.dir, "SPARK_LOCAL_IP=127.0.0.1", "LIBPROCESS_IP=127.0.0.1", "SPARK_LOCAL_DIRS=" + app.dir}
	for _, variable := range append(env, "JAVA_HOME="+os.Getenv("JAVA_HOME"), "PATH="+os.Getenv("PATH")) {
		name, value, _ := strings.Cut(variable, "=")
		settings["spark.executorEnv."+name] = value
	}
	maps.Copy(settings, conf)
	app.name = settings["spark.app.name"]
	var args []string
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		args = append(args, "--conf", key+"="+settings[key])
	}
	check(s.t, os.WriteFile(filepath.Join(app.dir, "job.py"), []byte(program), 0o644))
	// start runs only what is among our own programs.
	script, err := filepath.Rel(binDir, filepath.Join(os.Getenv("SPARK_HOME"), "bin", "spark-submit"))
	check(s.t, err)
	app.process = start(s.t, env, script, append(args, filepath.Join(app.dir, "job.py"))...)
	// The program's Python outlives a JVM that is killed, and keeps its output open.
	s.t.Cleanup(func() { proc.KillFamily(app.cmd.Process.Pid) })
	return app
}

// touch makes a file in the application's directory, for its program to see.
func (app *sparkApp) touch(name string) {
	app.t.Helper()
	check(app.t, os.WriteFile(filepath.Join(app.dir, name), nil, 0o644))
}

// await is eventually for what takes JVMs to start. It fails at once if the driver exits.
func (app *sparkApp) await(what string, holds func() bool) {
	app.t.Helper()
	for began := time.Now(); !holds(); time.Sleep(500 * time.Millisecond) {
		if app.exited() || time.Since(began) > 4*patience {
			app.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// awaitRegistration returns when the master took the application in, by its own account.
func (app *sparkApp) awaitRegistration() (at time.Time) {
	app.t.Helper()
	app.await("it has registered", func() bool {
		reply, err := app.site.Call(app.site.ctx, &master.Call{Type: master.Call_GET_FRAMEWORKS})
		check(app.t, err)
		for _, f := range reply.GetFrameworks.Frameworks {
			if f.FrameworkInfo.Name == app.name {
				at = time.Unix(0, f.RegisteredTime.GetNanoseconds())
			}
		}
		return !at.IsZero()
	})
	return at
}

// askDriver reads a path below the application's in the REST API. It returns the zero value until that answers.
func askDriver[T any](app *sparkApp, path string) (reply T) {
	get := func(path string, into any) {
		request, err := http.NewRequestWithContext(app.t.Context(), http.MethodGet, app.ui+"/api/v1/applications"+path, nil)
		check(app.t, err)
		if response, err := http.DefaultClient.Do(request); err == nil {
			defer response.Body.Close()
			_ = json.NewDecoder(response.Body).Decode(into) // a driver that is starting answers with text
		}
	}
	var all []struct{ ID string }
	if get("", &all); len(all) > 0 {
		get("/"+all[0].ID+path, &reply)
	}
	return reply
}

type sparkExecutor struct {
	ID, HostPort      string
	TotalShuffleWrite int64
}

// executors are those that are registered with the driver.
func (app *sparkApp) executors() []sparkExecutor {
	return slices.DeleteFunc(askDriver[[]sparkExecutor](app, "/executors"), func(e sparkExecutor) bool { return e.ID == "driver" })
}
