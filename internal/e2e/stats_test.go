package e2e

import (
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/httpapi"
	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay"
)

func readsStats(c *nodeagent.Config) { c.Stats = []statsrelay.Source{{Sandbox: "stats*.jsonl"}} }

func unlimitedRate(c *nodeagent.Config) { c.StatsLimits.RateKB = 1 << 22 }

func (s *site) statsPage(query string) httpapi.StatsPage {
	s.t.Helper()
	page, err := api.Get[httpapi.StatsPage](s.ctx, s.client, "/v1/stats?"+query)
	check(s.t, err)
	return page
}

// awaitStats returns the records that match a query once there are n, and fails if there are more.
func (s *site) awaitStats(query string, n int) (records []db.Record) {
	s.t.Helper()
	eventually(s.t, "there are stats for "+query, func() bool {
		records = s.statsPage(query).Records
		return len(records) >= n
	})
	if len(records) > n {
		s.t.Fatalf("%s: want %d records, got %+v", query, n, records)
	}
	return records
}

func appendTo(t testing.TB, path string, text []byte) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	check(t, err)
	_, err = file.Write(text)
	check(t, errors.Join(err, file.Close()))
}

func TestStatsShowUpUnderTheirTask(t *testing.T) {
	s := newSite(t)
	s.addHost(minicluster.AgentOptions{}, readsStats)
	spark, flink := s.framework(minicluster.FrameworkOptions{Name: "spark"}), s.framework(minicluster.FrameworkOptions{Name: "flink"})
	s.launch(spark, minicluster.TaskOptions{ID: "0", Name: "etl", Command: `echo '{"rows":7,"stage":"map"}' >> stats.jsonl; echo oops >> stats.jsonl; exec sleep 1000`})
	// This one ends at once, and names its own file.
	_, err := flink.Submit(s.ctx, minicluster.TaskOptions{
		ID: "0", Name: "sink", Labels: map[string]string{"stats.path": "out/*.csv"}, Command: `mkdir out; printf 'rows;seconds\r\n9;3,5\r\n' > out/job.csv`,
	})
	check(t, err)

	s.awaitStats("task=0", 2)
	r := s.awaitStats("task=0&framework=spark", 1)[0]
	if want := (stats.Origin{Node: "node1", Framework: "spark", FrameworkID: spark.ID(), Task: "0", TaskName: "etl", File: "stats.jsonl"}); r.Origin != want {
		t.Errorf("got %+v", r.Origin)
	}
	contains(t, s.attrctl("stats", "0", "--framework", "spark", "--node", "node1", "--since", "1h").succeeds(), "rows=7", "stage=map")
	contains(t, s.attrctl("stats", "--name", "sink", "-o", "csv").succeeds(), ",node1,,flink,0,sink,out/job.csv,seconds,3.5,\n")
	if out := s.attrctl("stats", "--subcluster", "none", "-o", "json").succeeds(); out != "" {
		t.Errorf("got %s", out)
	}
	eventually(t, "the bad line is counted", func() bool {
		return strings.Contains(s.attrctl("stats", "--problems").succeeds(), `stats.jsonl  unparsable  1      line 2: "oops"`)
	})
	s.attrctl("stats", "--since", "yesterday").fails("such as 15m")
	if status, reply := s.request(http.MethodPost, wire.Path, "x"); status != http.StatusForbidden {
		t.Errorf("an admin sent stats: %d %s", status, reply)
	}
}

func TestAJobsRunsSayHowEachTaskEnded(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{}, readsStats)
	f := s.framework(minicluster.FrameworkOptions{Name: "nightly"})
	for id, rest := range map[string]string{"1": "exit 3", "10": "exec sleep 1000"} {
		_, err := f.Submit(s.ctx, minicluster.TaskOptions{
			ID: id, Name: "etl " + id, Labels: map[string]string{"team": "data"}, Command: `printf '{"rows":100}\n{"rows":200` + id + `}\n' > stats.jsonl; ` + rest,
		})
		check(t, err)
	}
	s.awaitStats("job=etl", 4)
	last := func(args ...string) string { return s.attrctl(append(args, "--last", "--since", "1d")...).succeeds() }
	eventually(t, "the end is known", func() bool { return strings.Contains(last("stats", "1"), "TASK_FAILED") })
	eventually(t, "the other is seen to run", func() bool { return strings.Contains(last("stats", "10"), "running") })
	contains(t, last("stats", "--job", "etl"), "1     TASK_FAILED  stats.jsonl  rows=2001 ", "10    running      stats.jsonl  rows=20010 ", "team=data")
	contains(t, last("stats", "10", "-o", "csv"), ",rows,20010,,etl,running,")
	if r := decode[db.Record](t, last("stats", "1", "-o", "json")); r.Values["rows"] != 2001 || r.Run.Ended.IsZero() {
		t.Errorf("got %+v", r)
	}
	if out := s.attrctl("stats", "--until", "2001-01-01").succeeds(); out != "" {
		t.Error(out)
	}

	// A node that is lost never reports how its tasks ended.
	h.daemon.kill()
	check(t, f.Teardown(s.ctx))
	eventually(t, "the task is no longer said to run", func() bool { return strings.Contains(last("stats", "10"), "unknown") })
}

func TestStatsAreFollowedThroughRestarts(t *testing.T) {
	s := newSite(t)
	h := s.addHost(minicluster.AgentOptions{}, readsStats)
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{})
	follower := s.attrctl("stats", task.ID, "--follow")
	write := func(n string) {
		appendTo(t, filepath.Join(task.Sandbox(), "stats.jsonl"), []byte(`{"n":`+n+"}\n"))
		follower.says("n=" + n)
	}
	write("1")
	check(t, h.Stop())
	write("2")
	check(t, h.Start())
	s.server.kill()
	s.startServer()
	write("3")
	if text := follower.text(); strings.Count(text, "n=") != 3 {
		t.Error(text)
	}
}

func TestStatsOfATaskGroup(t *testing.T) {
	if mesosBin == "" {
		t.Skip("task groups need real Mesos; set MESOS_BIN")
	}
	s := newSite(t)
	s.addHost(minicluster.AgentOptions{}, readsStats)
	check(t, s.framework(minicluster.FrameworkOptions{}).SubmitGroup(s.ctx, map[string]string{
		"main": `echo '{"n":1}' >> stats.jsonl; exec sleep 1000`, "init": `echo '{"n":2}' >> stats.jsonl`,
	}))
	for task, n := range map[string]wire.Number{"main": 1, "init": 2} {
		if r := s.awaitStats("task="+task, 1)[0]; r.Values["n"] != n || r.File != "stats.jsonl" {
			t.Errorf("got %+v", r)
		}
	}
}

func TestStatsParseSaysWhatSettlesAFile(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "job.csv")
	appendTo(t, path, []byte("stage;rows\nmap;1.200\n"))
	start(t, nil, "nodeagent", "stats", "parse", path).fails(`line 2: "1.200"`, "set decimal")
	contains(t, start(t, nil, "nodeagent", "stats", "parse", path, "--decimal", "comma").succeeds(),
		`{"file":"job.csv","values":{"rows":1200},"labels":{"stage":"map"}}`)
}
