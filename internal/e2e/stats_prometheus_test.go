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

// promValues gives the values of a range query's one series.
func promValues(address, query string) (values []string) {
	resp, err := http.Get("http://" + address + "/api/v1/query?query=" + url.QueryEscape(query))
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	var reply struct {
		Data struct {
			Result []struct{ Values [][2]json.Number }
		}
	}
	if json.NewDecoder(resp.Body).Decode(&reply) != nil || len(reply.Data.Result) != 1 {
		return nil
	}
	for _, sample := range reply.Data.Result[0].Values {
		values = append(values, sample[1].String())
	}
	return values
}

func TestPrometheusScrapesStatsAndAcceptsRemoteWrite(t *testing.T) {
	program := needs.Program(t, "prometheus")
	s := newSite(t)
	address, err := s.FreeAddress()
	check(t, err)
	s.server.kill()
	s.serveArgs = append(s.serveArgs, "--stats-remote-write", "http://"+address+"/api/v1/write")
	s.startServer()

	// Prometheus delays its first targets by five seconds, so it starts first.
	config := filepath.Join(s.dir, "prometheus.yml")
	check(t, os.WriteFile(config, fmt.Appendf(nil, `scrape_configs:
  - job_name: attrctl
    scrape_interval: 1s
    authorization: {credentials_file: %q}
    static_configs: [{targets: [%q]}]
`, filepath.Join(s.dataDir, "viewer.token"), strings.TrimPrefix(s.url, "http://")), 0o600))
	prometheus := exec.CommandContext(t.Context(), program, "--config.file", config, "--web.listen-address", address,
		"--storage.tsdb.path", filepath.Join(s.dir, "prometheus"), "--web.enable-remote-write-receiver")
	var log output
	prometheus.Stderr = &log
	check(t, prometheus.Start())
	t.Cleanup(func() {
		if _ = prometheus.Wait(); t.Failed() { // it is killed as the test ends
			t.Log(log.String())
		}
	})

	s.addHost(minicluster.AgentOptions{}, readsStats)
	s.launch(s.framework(minicluster.FrameworkOptions{Name: "spark"}), minicluster.TaskOptions{ID: "0", Command: `
		for n in 1 2 3; do echo '{"io":{"rows":'$n'},"Stage":"map","job":"mine"}'; done >> stats.jsonl; exec sleep 1000`})
	const series = `stats_io_rows{node="node1",framework="spark",task="0",Stage="map",exported_job="mine",job="%s"}[1h]`
	eventually(t, "every value has been written", func() bool {
		return slices.Equal(promValues(address, fmt.Sprintf(series, "")), []string{"1", "2", "3"})
	})
	eventually(t, "the last value has been scraped", func() bool {
		return slices.Contains(promValues(address, fmt.Sprintf(series, "attrctl")), "3")
	})
	if out := s.attrctl("stats", "--problems").succeeds(); out != "" {
		t.Error(out)
	}
}
