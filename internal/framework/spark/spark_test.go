package spark

import (
	"cmp"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/framework"
)

// appID is that of the application in testdata, which was recorded from Spark 3.5.5.
const appID = "9debd61e-0129-4b3d-b606-97a77a3be085-0000"

// recorded serves the REST API of that application, with one of its lists of stages.
func recorded(stages string) http.HandlerFunc {
	files := map[string]string{"environment": "environment", "executors": "executors-running", "stages": "stages-" + stages}
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := os.ReadFile("testdata/" + files[strings.TrimPrefix(r.URL.Path, "/api/v1/applications/"+appID+"/")] + ".json")
		if err != nil {
			http.NotFound(w, r)
			return
		}
		_, _ = w.Write(body)
	}
}

// environmentPage is in the form of the UI's.
func environmentPage(p properties) string {
	page := "<table><tbody>"
	for key, value := range p {
		page += "<tr><td>" + key + "</td><td>" + html.EscapeString(value) + "</td></tr>"
	}
	return page + "</tbody></table>"
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	return server.URL
}

// snapshot has one application, with each executor on an agent of its own.
func snapshot(webUI string, executors int) *cluster.Snapshot {
	f := &cluster.Framework{ID: appID, Name: "etl", Roles: []string{"spark"}, Active: true, WebUI: webUI, IP: "127.0.0.1"}
	c := &cluster.Snapshot{Frameworks: map[string]*cluster.Framework{appID: f}, Agents: map[string]*cluster.Agent{}}
	for i := range executors {
		id := fmt.Sprint(i)
		task := &cluster.Task{
			ID: id, Name: "etl " + id, Job: change.Job{Framework: appID, Name: "etl"}, AgentID: id,
			State: cluster.Running, Size: cluster.Size{CPUs: 1, Mem: 896},
		}
		c.Agents[id] = &cluster.Agent{ID: id, Hostname: "node" + id, IP: "127.0.0.2", Active: true, Tasks: []*cluster.Task{task}}
	}
	return c
}

// newAdapter must be called after serve, so that its watches end before the servers do.
func newAdapter(t *testing.T) *Adapter {
	a := New()
	t.Cleanup(func() { a.Read(t.Context(), &cluster.Snapshot{}) })
	return a
}

// await reads until the application's report satisfies holds.
func await(t *testing.T, a *Adapter, c *cluster.Snapshot, holds func(framework.Report) bool) framework.Report {
	t.Helper()
	var reports []framework.Report
	for deadline := time.Now().Add(2 * time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		reports = a.Read(t.Context(), c)
		for _, r := range reports {
			if r.Framework == appID && holds(r) {
				return r
			}
		}
	}
	t.Fatalf("the reports are %+v", reports)
	return framework.Report{}
}

func waiting(r framework.Report) bool { return r.Answers != nil && len(r.Answers.Waiting()) > 0 }

func host(t *testing.T, text string) framework.Host {
	list, err := attributes.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return framework.Host{Attributes: list}
}

func TestARecordedApplicationWaitsForTwoExecutors(t *testing.T) {
	c := snapshot(serve(t, recorded("waiting")), 0)
	d := await(t, newAdapter(t), c, waiting).Answers.Waiting()[0]
	if d.Count != 2 || d.Size != (cluster.Size{CPUs: 1, Mem: 896}) || d.Role != "spark" || d.Constraints != "subcluster:spark" ||
		d.Accepts(host(t, "subcluster:spark")) != framework.Yes || d.Accepts(host(t, "rack:a")) != framework.No {
		t.Errorf("the demand is %+v", d)
	}
}

func TestARecordedApplicationIsBusyAndCannotBeMoved(t *testing.T) {
	c := snapshot(serve(t, recorded("running")), 2)
	task := c.Agents["0"].Tasks[0]
	a := await(t, newAdapter(t), c, func(r framework.Report) bool { return r.Answers != nil && r.Answers.Ready(task) == framework.Yes }).Answers
	if _, err := a.Move(task); !strings.Contains(fmt.Sprint(err), "spark.decommission.enabled=true") {
		t.Errorf("Move: %v", err)
	}
	if a.Idle(task) != framework.No || a.Waiting() != nil || a.Allowed(task, host(t, "subcluster:spark;rack:b")) != framework.Yes {
		t.Errorf("the answers are %+v", a)
	}
}

func TestANewApplicationsDemandShowsBeforeItsAPIHasAnswered(t *testing.T) {
	for name, p := range map[string]properties{"static": {}, "dynamic": {"spark.dynamicAllocation.enabled": "true"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p["spark.app.id"], p["spark.mesos.constraints"] = appID, "team:r&d"
			var pages atomic.Int32
			c := snapshot(serve(t, func(w http.ResponseWriter, r *http.Request) {
				switch r.URL.Path {
				case "/environment/":
					fmt.Fprint(w, []string{"Spark is starting up. Please wait", "", environmentPage(p)}[min(pages.Add(1)-1, 2)])
				case "/metrics/json/":
					fmt.Fprint(w, `{"gauges": {"x": {"value": []}, "x.driver.ExecutorAllocationManager.executors.numberTargetExecutors": {"value": 1}}}`)
				default:
					<-r.Context().Done()
				}
			}), 0)
			c.Frameworks[appID].Since = time.Now()
			a := newAdapter(t)
			a.Read(t.Context(), c)
			<-a.Changed()
			if d := await(t, a, c, waiting).Answers.Waiting()[0]; d.Count != 1 || d.Size.Mem != 1408 || d.Constraints != "team:r&d" {
				t.Errorf("the demand is %+v", d)
			}
		})
	}
}

func TestOlderSparkHandsOverNoDataByDefault(t *testing.T) {
	page := environmentPage(properties{"spark.app.id": appID, decommissionKey: "true", migrateKey: "true", migrateCacheKey: "true"})
	for version, want := range map[string]bool{"3.3.4": false, "3.5.5": true} {
		c := snapshot(serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/environment/" {
				recorded("waiting")(w, r)
				return
			}
			fmt.Fprintf(w, `<span class="version" style="margin-right: 15px;">%s</span>%s`, version, page)
		}), 0)
		if s := await(t, newAdapter(t), c, waiting).Answers.(*answers).settings; s.migratesShuffle != want || !s.migratesCache {
			t.Errorf("%s has %+v", version, s)
		}
	}
}

func TestHundredsOfHungDriversDelayNoOther(t *testing.T) {
	const hung = 300
	var asked, givenUp atomic.Int32
	allAsked := make(chan struct{})
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		if asked.Add(1) == hung {
			close(allAsked)
		}
		<-r.Context().Done()
		givenUp.Add(1)
	})
	c := snapshot(serve(t, recorded("waiting")), 0)
	others := snapshot("", 0)
	for i := range hung {
		id := fmt.Sprint("hung", i)
		others.Frameworks[id] = &cluster.Framework{ID: id, WebUI: silent, IP: "127.0.0.1"}
		c.Frameworks[id] = others.Frameworks[id]
	}
	a := newAdapter(t)
	a.Read(t.Context(), others)
	<-allAsked
	if await(t, a, c, waiting); givenUp.Load() >= hung {
		t.Error("the answer came only once the others had timed out")
	}
}

func TestOnlyFixedPathsAreAskedForWithNoCredential(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.Header.Get("Authorization") != "" || strings.Contains(r.RequestURI, "chosen") {
			t.Errorf("%s %s with %v", r.Method, r.RequestURI, r.Header)
		}
		recorded("waiting")(w, r)
	})
	c := snapshot(strings.Replace(url, "//", "//user:password@", 1)+"/chosen?chosen#", 0)
	if r := await(t, newAdapter(t), c, waiting); r.Address != url {
		t.Errorf("the address is %s", r.Address)
	}
}

func TestADriverThatCannotBeTrustedIsAProblem(t *testing.T) {
	forbidden := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was asked for", r.URL) })
	says := func(text string) string {
		return serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
	}
	for _, c := range []struct{ webUI, ip, want string }{
		{forbidden, "127.0.0.3", "neither the host that it is connected from nor an agent"},
		{strings.Replace(forbidden, "http", "ftp", 1), "", "not an http or https URL"},
		{serve(t, http.RedirectHandler(forbidden, http.StatusFound).ServeHTTP), "", "status 302"},
		{says(strings.Repeat(" ", maxReply+1)), "", "over 16 MiB"},
		{says("secret"), "", "not Spark's"},
		{says(`{"sparkProperties": [["spark.app.id", "secret"]]}`), "", "does not show this application"},
		{says(environmentPage(properties{"spark.app.id": appID, "spark.cores.max": "secret"})), "", "cannot read its setting spark.cores.max"},
		{serve(t, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "secret\r\n\r\n")
			conn.Close()
		}), "", "not HTTP"},
	} {
		s := snapshot(c.webUI, 1)
		s.Frameworks[appID].IP = cmp.Or(c.ip, "127.0.0.1")
		r := await(t, newAdapter(t), s, func(framework.Report) bool { return true })
		if r.Answers != nil || !strings.Contains(r.Problem, c.want) || strings.Contains(r.Problem, "secret") {
			t.Errorf("want %q, got %+v", c.want, r)
		}
	}
}

func TestWhichAddressesMayBeAsked(t *testing.T) {
	c := snapshot("", 1)
	c.Agents["0"].IP = "192.0.2.1"
	for _, row := range []struct {
		from, ip string
		want     bool
	}{
		{"192.0.2.9", "192.0.2.9", true},
		{"192.0.2.9", "::ffff:192.0.2.1", true},
		{"192.0.2.9", "192.0.2.2", false},
		{"127.0.0.1", "127.0.0.1", false},
		{"0.0.0.0", "0.0.0.0", false},
		{"fe80::1", "fe80::1", false},
	} {
		app := &application{Framework: &cluster.Framework{IP: row.from}, cluster: c}
		if got := app.mayAsk(netip.MustParseAddr(row.ip)); got != row.want {
			t.Errorf("%+v: got %v", row, got)
		}
	}
}

func TestADriverOnAnAgentIsAskedAtThatAgentsAddress(t *testing.T) {
	c := snapshot(strings.Replace(serve(t, recorded("waiting")), "127.0.0.1", "Node0", 1), 1)
	c.Frameworks[appID].IP, c.Agents["0"].IP = "", "127.0.0.1"
	await(t, newAdapter(t), c, waiting)
}

func TestOtherFrameworksAreLeftOutAndAnOldReadingIsAProblem(t *testing.T) {
	c := snapshot(serve(t, recorded("waiting")), 0)
	c.Frameworks["a"] = &cluster.Framework{ID: "a", IP: "127.0.0.1", WebUI: serve(t, http.NotFound)}
	c.Frameworks["b"] = &cluster.Framework{ID: "b", IP: "127.0.0.1", Checkpoint: true, WebUI: serve(t, func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("a framework that checkpoints was asked for %s", r.URL)
	})}
	a := newAdapter(t)
	await(t, a, c, func(r framework.Report) bool { return waiting(r) && a.drivers["a"].latest.Load().problem != nil })
	if reports := a.Read(t.Context(), c); len(reports) != 1 {
		t.Errorf("the reports are %+v", reports)
	}
	stalled := &driver{}
	stalled.app.Store(a.drivers[appID].app.Load())
	stalled.latest.Store(&reading{at: time.Now().Add(-2 * maxAge), settings: &settings{}})
	if r, _ := stalled.report(); !strings.Contains(r.Problem, "silent") {
		t.Errorf("the report is %+v", r)
	}
}

// answersOf takes properties as KEY=VALUE, without "spark.", and with spaces between them.
func answersOf(t *testing.T, conf string, executors int, p progress) *answers {
	all := properties{}
	for pair := range strings.FieldsSeq(conf) {
		key, value, _ := strings.Cut(pair, "=")
		all["spark."+key] = value
	}
	s, err := parseSettings(all)
	if err != nil {
		t.Fatal(err)
	}
	c := snapshot("", executors)
	return &answers{app: &application{c.Frameworks[appID], c, c.Jobs()[change.Job{Framework: appID, Name: "etl"}]}, settings: s, progress: p}
}

func TestDemandIsInExecutorsWithinTheLimits(t *testing.T) {
	for _, c := range []struct {
		conf      string
		executors int
		progress  progress
		want      string
	}{
		{"executor.cores=4 executor.memory=8G", 0, progress{unfinished: 9}, "3 of 4 CPUs and 9011 MB"},
		{"executor.cores=4 cores.max=10", 0, progress{unfinished: 99}, "2 of 4 CPUs and 1408 MB"},
		{"executor.cores=4 task.cpus=2 mesos.executor.memoryOverhead=100", 0, progress{unfinished: 9}, "5 of 4 CPUs and 1124 MB"},
		{"executor.cores=1 mesos.extra.cores=1", 2, progress{unfinished: 8}, "2 of 1 CPUs and 896 MB"},
		{"executor.cores=1", 2, progress{unfinished: 2}, ""},
		{"executor.cores=1", 0, progress{}, ""},
		{"cores.max=2", 2, progress{unfinished: 99}, ""},
		{"executor.memoryOverheadFactor=0.5", 0, progress{unfinished: 99}, "1 of 1 CPUs and 1536 MB"},
		{"cores.max=4", 1, progress{unfinished: 99}, "3 of 1 CPUs and 896 MB"},
		{"executor.cores=1 dynamicAllocation.enabled=TRUE", 2, progress{target: 5}, "3 of 1 CPUs and 896 MB"},
		{"executor.cores=1 dynamicAllocation.enabled=true cores.max=3", 2, progress{target: 5}, "1 of 1 CPUs and 896 MB"},
		{"mesos.coarse=false", 0, progress{unfinished: 9}, ""},
	} {
		got := ""
		for _, d := range answersOf(t, c.conf, c.executors, c.progress).Waiting() {
			got += fmt.Sprintf("%d of %v CPUs and %v MB", d.Count, d.Size.CPUs, d.Size.Mem)
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAnExecutorIsMovedOnlyIfNothingIsLost(t *testing.T) {
	const on, migrates = "decommission.enabled=true ", "decommission.enabled=true storage.decommission.enabled=true "
	writer, cacher := executor{TotalShuffleWrite: 1}, executor{RDDBlocks: 1}
	for _, c := range []struct {
		conf      string
		executors []executor
		want      string
		idle      framework.Answer
	}{
		{on, []executor{{}}, "PWR", framework.Yes},
		{on + "executor.decommission.signal=USR1", []executor{{ActiveTasks: 1}}, "USR1", framework.No},
		{on + "executor.decommission.signal=TERM", []executor{{}}, "are safe", framework.Yes},
		{on + "mesos.executor.docker.image=x", []executor{{}}, "Docker containerizer", framework.Yes},
		{on, nil, "not registered", framework.Unknown},
		{on, []executor{writer, {}}, "shuffle data would be lost", framework.No},
		{on, []executor{{}, writer}, "PWR", framework.Yes},
		{on + "shuffle.service.enabled=true", []executor{writer}, "PWR", framework.Yes},
		{migrates, []executor{writer, {}}, "PWR", framework.No},
		{migrates, []executor{{}, writer}, "PWR", framework.Unknown},
		{migrates, []executor{writer}, "no executor on another node", framework.No},
		{migrates + "storage.decommission.fallbackStorage.path=x/", []executor{writer}, "PWR", framework.No},
		{migrates + "storage.decommission.rddBlocks.enabled=false", []executor{cacher, {}}, "cached data would be lost", framework.No},
	} {
		p := progress{executors: map[string]executor{}}
		for i, e := range c.executors {
			e.ID = fmt.Sprint(i)
			p.executors[e.ID] = e
		}
		a := answersOf(t, c.conf, 2, p)
		move, err := a.Move(a.app.tasks[0])
		if idle := a.Idle(a.app.tasks[0]); move.Decommission != c.want && !strings.Contains(fmt.Sprint(err), c.want) || idle != c.idle {
			t.Errorf("%+v: got %+v, %v, idle %v", c, move, err, idle)
		}
	}
	a := answersOf(t, migrates, 2, progress{executors: map[string]executor{"0": {"0", 0, 0, 1}, "1": {ID: "1"}}})
	a.app.cluster.Agents["1"].Deactivated = true
	if move, err := a.Move(a.app.tasks[0]); err == nil {
		t.Errorf("with its one peer about to leave, it is moved by %+v", move)
	}
}

func TestConstraintsAreReadAsSparkReadsThem(t *testing.T) {
	for _, c := range []struct {
		constraints, attributes string
		want                    framework.Answer
	}{
		{"", "a:x", framework.Yes},
		{"a:x,y; b:", "a:y;b:[1-2]", framework.Yes},
		{"a:x,y;b:", "a:y", framework.No},
		{"a:x, y", "a:y", framework.No},
		{"a:x", "a:x;a:y", framework.No},
		{"a:1", "a:2", framework.Yes},
		{"a:3", "a:2", framework.No},
		{"a:1,x", "a:2", framework.No},
		{"a:1", "a:[1-2]", framework.No},
	} {
		all, ok := parseConstraints(c.constraints)
		if got := all.allow(host(t, c.attributes)); !ok || got != c.want {
			t.Errorf("%+v: got %v, %v", c, got, ok)
		}
	}
	for _, text := range []string{"a", "a:x;", "a:x:y"} {
		if all, ok := parseConstraints(text); ok {
			t.Errorf("%q was read as %v", text, all)
		}
	}
}

func TestAnApplicationWithNoUIIsNotTakenToHaveNothingWaiting(t *testing.T) {
	reports := framework.NewReports(newAdapter(t).Read(t.Context(), snapshot("", 1)))
	if !reports.Answered(appID) || reports.HasQueue(appID) {
		t.Errorf("the reports are %+v", reports.All)
	}
}

func TestADemandSaysWhichAttributesItGoesBy(t *testing.T) {
	d := answersOf(t, "mesos.constraints=pool:a;rack:1", 0, progress{unfinished: 1}).Waiting()[0]
	for list, want := range map[string]string{"pool:a": "true false", "pool:b": "true true", "disk:ssd": "false false"} {
		if got := fmt.Sprint(d.Reads(host(t, list).Attributes)); got != want {
			t.Errorf("%s: got %s, want %s", list, got, want)
		}
	}
}
