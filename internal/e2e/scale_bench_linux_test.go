package e2e

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/tlsconf"
	"github.com/attrctl/attrctl/internal/zktest"
	"github.com/attrctl/attrctl/restart"
)

// A bigSite is attrctl's real processes, behind TLS, with a simulated fleet.
type bigSite struct {
	*simulatedFleet
	b *testing.B
	// server is the leader, which all of the nodes speak to.
	server   *process
	replicas []*process
	admin    *api.Client
}

// BenchmarkFleet takes one fleet through its life, and measures the leader's
// process alone. Run it with -benchtime 1x.
func BenchmarkFleet(b *testing.B) {
	for _, size := range []int{1000, 10_000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			for b.Loop() {
				s := newBigSite(b, size)
				s.regroup()
				s.idle()
				s.churnAndRead()
				peak := s.server.memoryMB("VmHWM")
				s.failOver("killed", syscall.SIGKILL)
				peak = max(peak, s.server.memoryMB("VmHWM"))
				s.failOver("paused", syscall.SIGSTOP)
				b.ReportMetric(max(peak, s.server.memoryMB("VmHWM")), "peak-MB")
				b.ReportMetric(float64(s.reading.most()), "cluster-reads-at-once")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func newBigSite(b *testing.B, size int) *bigSite {
	s := &bigSite{simulatedFleet: newSimulatedFleet(b, size), b: b}
	dir, cert, zk := b.TempDir(), zktest.NewCertificate(b), zktest.Start(b, zktest.Options{Durable: true})
	var servers []string
	for i := range 3 {
		address := zktest.FreeAddress(b)
		replica := start(b, nil, "attrctl", "serve", "--master", s.masterURL, "--data-dir", filepath.Join(dir, fmt.Sprint(i)), "--listen", address,
			"--zk", zk.URL("/attrctl"), "--tls-cert", cert.CertFile, "--tls-key", cert.KeyFile, "--ca-file", cert.CertFile)
		replica.says(map[bool]string{true: "msg=leading", false: "msg=following"}[i == 0])
		servers, s.replicas = append(servers, "https://"+address), append(s.replicas, replica)
	}
	s.server = s.replicas[0]
	token := func(kind string) string {
		return strings.TrimSpace(readProc(b, filepath.Join(dir, "0", kind+".token")))
	}
	trust := tlsconf.Client{CAFile: cert.CertFile}
	var err error
	s.admin, err = api.NewClient(servers, token("admin"), trust)
	check(b, err)
	s.run(b, servers, trust, token("join"))
	s.awaitAllReady()
	return s
}

func (s *bigSite) get(path string) ([]byte, error) {
	body, err := s.admin.Open(s.b.Context(), http.MethodGet, path, nil, nil)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (s *bigSite) awaitAllReady() {
	want := fmt.Sprintf("\nattrctl_nodes{state=\"ready\"} %d\n", len(s.nodes))
	eventually(s.b, "every node is ready", func() bool {
		metrics, err := s.get("/metrics")
		return err == nil && strings.Contains(string(metrics), want)
	})
}

// regroup moves 1,000 nodes into 100 new sub-clusters, 100 nodes at a time.
func (s *bigSite) regroup() {
	const moved, groups, budget = 1000, 100, 100
	apply := api.Apply{Terms: api.Terms{Tasks: restart.Keep, MaxUnavailable: fmt.Sprint(budget)}}
	apply.Subclusters = map[string]api.Definition{}
	for i := range groups {
		apply.Subclusters[fmt.Sprint("team", i)] = api.Definition{From: "os=linux", Spread: "rack", Sizing: api.Sizing{Size: new(api.Count(moved / groups))}}
	}
	began := time.Now()
	op, err := api.Change(s.b.Context(), s.admin, http.MethodPost, api.SubclustersPath, apply, false)
	check(s.b, err)
	op, err = s.admin.Follow(s.b.Context(), op, func(api.NodeChange) {})
	took := time.Since(began)
	if err != nil || op.Counts[api.Succeeded] != moved || s.changing.most() > budget {
		s.b.Fatalf("the regrouping ended %v with %d nodes changing at once: %s, %v", op.Counts, s.changing.most(), op.Message, err)
	}
	s.b.ReportMetric(took.Seconds()/(moved/budget*simulatedRestart).Seconds(), "regroup/ideal")
}

// idle covers three polls of every node.
func (s *bigSite) idle() {
	before, began := s.server.cpuTime(), time.Now()
	time.Sleep(3 * api.PollPeriod)
	s.b.ReportMetric(100*(s.server.cpuTime()-before).Seconds()/time.Since(began).Seconds(), "idle-%core")
	s.b.ReportMetric(s.server.memoryMB("VmRSS"), "idle-MB")
}

// churnAndRead times reads for a minute, in which every node replaces one task.
func (s *bigSite) churnAndRead() {
	const reads, lasting = 1000, time.Minute
	before, began := s.server.cpuTime(), time.Now()
	churned := make(chan struct{})
	go func() {
		defer close(churned)
		for i, n := range s.nodes {
			time.Sleep(time.Until(began.Add(lasting * time.Duration(i) / time.Duration(len(s.nodes)))))
			n.replaceTask(len(s.nodes)*simulatedTasks + i)
		}
	}()
	var one, some []time.Duration
	timed := func(took *[]time.Duration, path string) {
		began := time.Now()
		_, err := s.get(path)
		check(s.b, err)
		*took = append(*took, time.Since(began))
	}
	for i := range reads {
		time.Sleep(time.Until(began.Add(lasting * time.Duration(i) / reads)))
		timed(&one, "/v1/nodes/"+s.nodes[i*7919%len(s.nodes)].name)
		if i%5 == 0 {
			timed(&some, fmt.Sprint("/v1/nodes?selector=os=linux,slice=s", i/5%10)) // a tenth of the fleet
		}
	}
	<-churned
	s.b.ReportMetric(100*(s.server.cpuTime()-before).Seconds()/time.Since(began).Seconds(), "busy-%core")
	for unit, took := range map[string][]time.Duration{"node-p99-ms": one, "selector-p99-ms": some} {
		slices.Sort(took)
		s.b.ReportMetric(took[len(took)*99/100].Seconds()*1000, unit)
	}
}

// failOver times the fleet's return from the moment that its leader stops.
func (s *bigSite) failOver(how string, signal syscall.Signal) {
	began := time.Now()
	check(s.b, s.server.cmd.Process.Signal(signal))
	s.replicas = slices.DeleteFunc(s.replicas, func(p *process) bool { return p == s.server })
	eventually(s.b, "another replica leads", func() bool {
		i := slices.IndexFunc(s.replicas, func(p *process) bool { return strings.Contains(p.text(), "msg=leading") })
		if i >= 0 {
			s.server = s.replicas[i]
		}
		return i >= 0
	})
	s.b.Log("leads after", time.Since(began))
	s.awaitAllReady()
	s.b.ReportMetric(time.Since(began).Seconds(), how+"-failover-s")
}
