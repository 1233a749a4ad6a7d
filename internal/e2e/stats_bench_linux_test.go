package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/stats/db"
)

// cpuTime adds up the time that the process's threads have run.
func (p *process) cpuTime() (total time.Duration) {
	paths, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", p.cmd.Process.Pid))
	for _, path := range paths {
		total += time.Duration(figureAfter(p.t, readProc(p.t, path), ""))
	}
	return total
}

// memoryMB is VmRSS for the resident set now, VmHWM for its peak, or RssFile for
// the part that is mapped from files, which is mostly the program itself.
func (p *process) memoryMB(field string) float64 {
	return figureAfter(p.t, readProc(p.t, fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid)), field+":") * 1024 / 1e6
}

func readProc(t testing.TB, path string) string {
	data, err := os.ReadFile(path)
	check(t, err)
	return string(data)
}

func figureAfter(t testing.TB, text, marker string) (n float64) {
	_, text, _ = strings.Cut(text, marker)
	_, err := fmt.Sscan(text, &n)
	check(t, err)
	return n
}

// stored is the number of records that the server has on its disk.
func (s *site) stored() int {
	_, metrics := s.request(http.MethodGet, "/metrics", "")
	return int(figureAfter(s.t, metrics, "\nattrctl_stats_records_total"))
}

func (s *site) awaitStored(n int) {
	eventually(s.t, fmt.Sprint(n, " records are stored"), func() bool { return s.stored() >= n })
}

// A forwarder is a program that sends on the lines of a file, with what those have cost it.
type forwarder struct {
	*process
	path      string
	delivered func() int

	lines     int
	time, cpu time.Duration
}

// forward appends text to the file, and waits until it has been delivered.
func (f *forwarder) forward(text []byte) {
	lines := bytes.Count(text, []byte("\n"))
	want, began, cpu := f.delivered()+lines, time.Now(), f.cpuTime()
	appendTo(f.t, f.path, text)
	eventually(f.t, fmt.Sprint(want, " lines are delivered"), func() bool { return f.delivered() >= want })
	f.lines, f.time, f.cpu = f.lines+lines, f.time+time.Since(began), f.cpu+f.cpuTime()-cpu
}

func (f *forwarder) per(d time.Duration) float64 { return float64(f.lines) / d.Seconds() }

// An iteration runs from the start of one append of 500,000 lines until the server has them on disk.
// If FLUENT_BIT is the full path of that program, it is then given the same lines.
func BenchmarkStatsThroughput(b *testing.B) {
	s := newSiteWith(b, siteOptions{Limit: 20 * time.Minute})
	h := s.addHost(minicluster.AgentOptions{}, readsStats, unlimitedRate)
	path := filepath.Join(s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{}).Sandbox(), "stats.jsonl")
	node := &forwarder{process: h.daemon, path: path, delivered: s.stored}
	forwarders := []*forwarder{node}
	if program := os.Getenv("FLUENT_BIT"); program != "" {
		forwarders = append(forwarders, startFluentBit(b, program))
	}
	var text []byte
	for n := range 500000 {
		text = fmt.Appendf(text, `{"seq": %d, "rows": %d, "bytes": %d, "latency_ms": %.1f, "stage": %q}`+"\n",
			n, n*7%1000, n*913%100003, float64(n*31%997)/10, []string{"map", "shuffle", "reduce"}[n%3])
	}
	for _, f := range forwarders {
		f.forward(text[:bytes.IndexByte(text, '\n')+1])
		f.lines, f.time, f.cpu = 0, 0, 0
	}

	idle, serverCPU := node.memoryMB("VmRSS"), s.server.cpuTime()
	for b.Loop() {
		for _, f := range forwarders {
			f.forward(text)
		}
	}
	b.ReportMetric(node.per(node.time), "lines/s")
	b.ReportMetric(node.per(node.cpu), "lines/node-cpu-s")
	b.ReportMetric(node.per(s.server.cpuTime()-serverCPU), "lines/server-cpu-s")
	b.ReportMetric(idle, "idle-MB")
	b.ReportMetric(node.memoryMB("RssFile"), "mapped-MB")
	b.ReportMetric(node.memoryMB("VmHWM"), "peak-MB")
	for _, fluent := range forwarders[1:] {
		b.ReportMetric(fluent.per(fluent.time), "fluent-lines/s")
		b.ReportMetric(fluent.per(fluent.cpu), "fluent-lines/cpu-s")
		b.ReportMetric(fluent.memoryMB("VmHWM"), "fluent-peak-MB")
		b.ReportMetric(node.per(node.time)/fluent.per(fluent.time), "x-fluent-by-time")
		b.ReportMetric(node.per(node.cpu)/fluent.per(fluent.cpu), "x-fluent-by-cpu")
	}
}

// An iteration is one second of all of nodeagent, watching a file in each of 200 running tasks.
func BenchmarkStatsIdle(b *testing.B) {
	const tasks = 200
	s := newSiteWith(b, siteOptions{Limit: 20 * time.Minute})
	h := s.addHost(minicluster.AgentOptions{Resources: "cpus:64;mem:65536;disk:10000"}, readsStats)
	f := s.framework(minicluster.FrameworkOptions{})
	for range tasks {
		s.launch(f, minicluster.TaskOptions{Command: `echo '{"n":1}' > stats.jsonl; exec sleep 100000`})
	}
	s.awaitStored(tasks)
	<-time.After(15 * time.Second) // directories that have just changed are watched more closely
	before := h.daemon.cpuTime()
	for b.Loop() {
		<-time.After(time.Second)
	}
	b.ReportMetric(100*(h.daemon.cpuTime()-before).Seconds()/b.Elapsed().Seconds(), "%-of-a-core")
	b.ReportMetric(h.daemon.memoryMB("VmRSS"), "MB")
}

// An iteration is one line, from a shell task's echo to a client of the event stream.
func BenchmarkStatsLatency(b *testing.B) {
	s := newSiteWith(b, siteOptions{})
	s.addHost(minicluster.AgentOptions{}, readsStats)
	task := s.launch(s.framework(minicluster.FrameworkOptions{}), minicluster.TaskOptions{
		Command: `while :; do echo "{\"time\": $(date +%s%N), \"rows\": 7}" >> stats.jsonl; sleep 0.03; done`,
	})
	s.awaitStored(1)
	stream, err := s.client.Open(s.ctx, http.MethodGet, "/v1/stats/stream?task="+task.ID, nil, nil)
	check(b, err)
	defer stream.Close()
	var delays []time.Duration
	for events := bufio.NewScanner(stream); b.Loop(); {
		for events.Scan() && !strings.HasPrefix(events.Text(), "data: ") {
			continue
		}
		delays = append(delays, time.Since(decode[db.Record](b, strings.TrimPrefix(events.Text(), "data: ")).Time))
	}
	slices.Sort(delays)
	for unit, share := range map[string]float64{"p50-ms": 0.5, "p99-ms": 0.99, "max-ms": 1} {
		b.ReportMetric(delays[int(share*float64(len(delays)-1))].Seconds()*1000, unit)
	}
}
