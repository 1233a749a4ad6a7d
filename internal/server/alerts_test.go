package server

import (
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/testing/needs"
)

const alertsFile = "../../packaging/alerts.yml"

func TestExampleAlertsUseMetricsThatAreServed(t *testing.T) {
	t.Parallel()
	s := startServer(t, Config{})
	bodyOf[api.Operation](s.send(s.admin, "PUT /v1/subclusters/web", `{"size": 2}`), http.StatusAccepted)
	metrics := s.send(s.admin, "GET /metrics", "").text()
	alerts, err := os.ReadFile(alertsFile)
	must(t, err)
	for _, want := range append(regexp.MustCompile(`attrctl_\w+`).FindAllString(string(alerts), -1),
		`attrctl_subcluster_shortfall{subcluster="web"} 2`, `attrctl_nodes{state="offline"} 1`, `attrctl_changes_total{outcome="failed"} 0`) {
		if !regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(want) + `\b`).MatchString(metrics) {
			t.Errorf("/metrics has no %s", want)
		}
	}
}

func TestPromtoolAcceptsTheExampleAlerts(t *testing.T) {
	t.Parallel()
	needs.Program(t, "promtool")
	if out, err := exec.Command("promtool", "check", "rules", alertsFile).CombinedOutput(); err != nil || !strings.Contains(string(out), "SUCCESS") {
		t.Errorf("%v\n%s", err, out)
	}
}
