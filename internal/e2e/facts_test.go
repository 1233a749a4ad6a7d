//go:build long

package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
)

func TestFactsSelectNodesAndBecomeAttributesWhenAsked(t *testing.T) {
	s := newSite(t)
	metrics, err := s.FreeAddress()
	check(t, err)
	h := s.addIdleHost(minicluster.AgentOptions{Attributes: "rack:a"}, func(c *nodeagent.Config) { c.MetricsListen = metrics })
	file := filepath.Join(h.Dir, "facts.d", "site")
	check(t, os.Mkdir(filepath.Dir(file), 0o755))
	check(t, os.WriteFile(file, []byte("gpu=a100\r\n"), 0o644))
	h.startDaemon()
	h.awaitReady()

	selector := "gpu=a100,os=" + runtime.GOOS
	if list := decode[api.NodeList](t, s.attrctl("nodes", "-l", selector, "-o", "json").succeeds()); len(list.Nodes) != 1 {
		t.Fatalf("%s selects %v", selector, list.Nodes)
	}
	h.serves("rack:a")
	op := s.operation("set", "-l", selector, "--publish", "os,gpu")
	h.serves("rack:a;gpu:a100;os:" + runtime.GOOS)
	h.awaitReady()
	s.operation("op", "undo", op.ID)
	h.serves("rack:a")

	check(t, os.WriteFile(file, []byte("gpu a100\n"), 0o644))
	n := h.awaitNode("tells of its faulty file", func(n api.Node) bool { return strings.Contains(n.FactsProblem, "line 1 is not key=value") })
	if n.Facts["gpu"] != "a100" {
		t.Errorf("a faulty file left the facts %v", n.Facts)
	}

	req, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+metrics+"/metrics", nil)
	check(t, err)
	resp, err := http.DefaultClient.Do(req)
	check(t, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	check(t, err)
	parser := expfmt.NewTextParser(model.LegacyValidation)
	_, err = parser.TextToMetricFamilies(strings.NewReader(string(text)))
	check(t, err)
	for _, line := range []string{"nodeagent_server_connected 1", "nodeagent_facts_faulty 1", "nodeagent_drift 0", `nodeagent_changes_total{outcome="applied"} 2`} {
		if !strings.Contains(string(text), "\n"+line+"\n") {
			t.Errorf("the node's metrics lack %q:\n%s", line, text)
		}
	}
}
