package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/tlsconf"
	"github.com/attrctl/attrctl/restart"
)

// A bigSite is attrctl's real process, behind TLS, with a simulated fleet.
type bigSite struct {
	*simulatedFleet
	b      *testing.B
	server *process
	args   []string
	admin  *api.Client
}

// BenchmarkFleet takes one fleet through its life, and measures the server's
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
				s.failOver()
				b.ReportMetric(max(peak, s.server.memoryMB("VmHWM")), "peak-MB")
				b.ReportMetric(float64(s.reading.most()), "cluster-reads-at-once")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}

func newBigSite(b *testing.B, size int) *bigSite {
	s := &bigSite{simulatedFleet: newSimulatedFleet(b, size), b: b}
	dir := b.TempDir()
	cert, key := selfSigned(b, dir)
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	check(b, err)
	check(b, probe.Close())
	s.args = []string{"serve", "--master", s.masterURL, "--data-dir", dir, "--listen", probe.Addr().String(), "--tls-cert", cert, "--tls-key", key}
	s.server = start(b, nil, "attrctl", s.args...)
	s.server.says("msg=serving")
	token := func(kind string) string { return strings.TrimSpace(readProc(b, filepath.Join(dir, kind+".token"))) }
	servers, trust := []string{"https://" + probe.Addr().String()}, tlsconf.Client{CAFile: cert}
	s.admin, err = api.NewClient(servers, token("admin"), trust)
	check(b, err)
	s.run(b, servers, trust, token("join"))
	s.awaitAllReady()
	return s
}

func selfSigned(t testing.TB, dir string) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(24 * time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	certFile, keyFile = filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")
	check(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	check(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), 0o600))
	return certFile, keyFile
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

func (s *bigSite) failOver() {
	began := time.Now()
	s.server.kill()
	s.server = start(s.b, nil, "attrctl", s.args...)
	s.awaitAllReady()
	s.b.ReportMetric(time.Since(began).Seconds(), "failover-s")
}
