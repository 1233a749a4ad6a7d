//go:build long

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/testing/needs"
)

// A prometheus is the real one, which scrapes a site as the manual says, and takes remote write.
type prometheus struct {
	t       *testing.T
	address string
}

func startPrometheus(t *testing.T, s *site) prometheus {
	program := needs.Program(t, "prometheus")
	address, err := s.FreeAddress()
	check(t, err)
	config := filepath.Join(s.dir, "prometheus.yml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `scrape_configs:
  - job_name: attrctl
    scrape_interval: 1s
    authorization: {credentials_file: %q}
    static_configs: [{targets: [%q]}]
`, filepath.Join(s.dataDir, "viewer.token"), strings.TrimPrefix(s.url, "http://")), 0o600))
	cmd := exec.CommandContext(t.Context(), program, "--config.file", config, "--web.listen-address", address,
		"--storage.tsdb.path", filepath.Join(s.dir, "prometheus"), "--web.enable-remote-write-receiver")
	var log output
	cmd.Stderr = &log
	check(t, cmd.Start())
	t.Cleanup(func() {
		if _ = cmd.Wait(); t.Failed() { // it is killed as the test ends
			t.Log(log.String())
		}
	})
	return prometheus{t, address}
}

// query gives the values of all series in the answer, sorted, and false if there is no answer.
func (p prometheus) query(query string) (values []string, ok bool) {
	resp, err := http.Get("http://" + p.address + "/api/v1/query?query=" + url.QueryEscape(query))
	if err != nil {
		return nil, false
	}
	defer resp.Body.Close()
	var reply struct {
		Status string
		Data   struct {
			Result []struct {
				Value  [2]json.Number
				Values [][2]json.Number
			}
		}
	}
	err = json.NewDecoder(resp.Body).Decode(&reply)
	for _, series := range reply.Data.Result {
		for _, sample := range append(series.Values, series.Value) {
			if sample[1] != "" {
				values = append(values, sample[1].String())
			}
		}
	}
	slices.Sort(values)
	return values, err == nil && reply.Status == "success"
}

func (p prometheus) awaits(query string, want ...string) {
	p.t.Helper()
	eventually(p.t, fmt.Sprint(query, " is ", want), func() bool {
		got, ok := p.query(query)
		return ok && slices.Equal(got, want)
	})
}

// answersGrafana runs each query of the packaged dashboard, with the value of one metric chosen.
func (p prometheus) answersGrafana(metric string) {
	text, err := os.ReadFile("../../packaging/grafana-stats.json")
	check(p.t, err)
	chosen := strings.NewReplacer("$value", metric, "$subcluster", ".*", "$framework", "spark", "$task_name", ".*", "$__rate_interval", "1m")
	dashboard := decode[struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}](p.t, chosen.Replace(string(text)))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			eventually(p.t, target.Expr+" has an answer", func() bool {
				values, _ := p.query(target.Expr)
				return len(values) > 0
			})
		}
	}
}

func TestPrometheusHasEachFigureOnceAndOnlyWhileItHolds(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"scrape", "remote write"} {
		t.Run(way, func(t *testing.T) {
			s := newSite(t)
			p := startPrometheus(t, s) // which delays its first targets by five seconds
			if way == "remote write" {
				s.server.kill()
				s.serveArgs = append(s.serveArgs, "--stats-remote-write", "http://"+p.address+"/api/v1/write")
				s.startServer()
			}
			s.addHost(minicluster.AgentOptions{}, readsStats)
			task := s.launch(s.framework(minicluster.FrameworkOptions{Name: "spark"}), minicluster.TaskOptions{ID: "0"})
			write := func(lines ...string) {
				appendTo(t, filepath.Join(task.Sandbox(), "stats.jsonl"), []byte(strings.Join(lines, "\n")+"\n"))
			}
			for n := 1; n <= 3; n++ {
				write(fmt.Sprintf(`{"io": {"rows": %d}, "status": "running", "job": "mine", "msg": "row %[1]d"}`, n))
			}
			p.awaits(`stats_io_rows{node="node1",framework="spark",task="0",status="running",exported_job="mine",msg=""}`, "3")
			write(`{"io": {"rows": 4}, "status": "succeeded", "job": "mine"}`, `{"a.b": 5, "a-b": 6}`)
			p.awaits(`stats_io_rows`, "4")
			p.awaits(`stats_a_b`, "5", "6")
			p.awaits(`attrctl_stats_records_total`, "5")
			p.answersGrafana("stats_io_rows")
			p.awaits(`count(stats_io_rows)`, "1")
			if out := s.attrctl("stats", "--problems").succeeds(); strings.Count(out, "\n") != 2 || !strings.Contains(out, "both come out as stats_a_b") {
				t.Error(out)
			}
			if way == "remote write" {
				p.awaits(`stats_io_rows[1h]`, "1", "2", "3", "4")
				check(t, task.Kill(s.ctx))
				p.awaits(`{__name__=~"stats_.+"}`)
			}
		})
	}
}
