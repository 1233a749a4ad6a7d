package nodeagent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/version"
)

func (c Config) checkMetrics() error {
	if c.MetricsListen == "" {
		return nil
	}
	if at, err := netip.ParseAddrPort(c.MetricsListen); err != nil || !at.Addr().IsLoopback() {
		return fmt.Errorf("metrics_listen is %q; want a loopback address and a port, such as 127.0.0.1:7071", c.MetricsListen)
	}
	return nil
}

// metricsLoop serves /metrics. A port that is taken does not stop the other loops.
func (n *Node) metricsLoop(ctx context.Context) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /metrics", n.serveMetrics)
	web := &http.Server{
		Addr: n.config.MetricsListen, Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	defer context.AfterFunc(ctx, func() { _ = web.Close() })()
	retry := backoff.Backoff{Log: n.log, What: "serve metrics"}
	for ctx.Err() == nil {
		if err := web.ListenAndServe(); !errors.Is(err, http.ErrServerClosed) {
			retry.After(ctx, err)
		}
	}
}

// serveMetrics writes the format itself: Prometheus's client would add megabytes
// to every host, for a few numbers whose labels are all our own words.
func (n *Node) serveMetrics(w http.ResponseWriter, _ *http.Request) {
	n.mu.Lock()
	outcomes := maps.Clone(n.outcomes)
	n.mu.Unlock()
	latest := n.uplink.Latest()
	st := cmp.Or(latest.Status, &change.Status{})
	w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
	describe := func(name, kind, help string) {
		fmt.Fprintf(w, "# HELP nodeagent_%s %s\n# TYPE nodeagent_%[1]s %[3]s\n", name, help, kind)
	}
	flag := func(name, help string, set bool) {
		describe(name, "gauge", help)
		fmt.Fprintf(w, "nodeagent_%s %d\n", name, map[bool]int{true: 1}[set])
	}
	describe("build_info", "gauge", "The version that is running.")
	fmt.Fprintf(w, "nodeagent_build_info{version=%q} 1\n", version.String())
	if n.client != nil {
		flag("server_connected", "Whether attrctl answered the latest poll.", n.uplink.Connected())
	}
	flag("agent_up", "Whether the Mesos agent answers.", st.Agent != nil)
	flag("drift", "Whether the agent or its files differ from what they should be.", len(st.Drift) > 0)
	flag("change_unfinished", "Whether a change is running or was interrupted.", st.Unfinished != "")
	flag("facts_faulty", "Whether a file of facts cannot be read.", latest.Facts.Problem != "")
	describe("changes_total", "counter", "Changes that this process has ended.")
	for _, outcome := range slices.Sorted(maps.Keys(outcomes)) {
		fmt.Fprintf(w, "nodeagent_changes_total{outcome=%q} %d\n", outcome, outcomes[outcome])
	}
}
