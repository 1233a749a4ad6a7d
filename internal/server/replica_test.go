package server

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/backup"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
	"github.com/attrctl/attrctl/internal/testing/zktest"
)

func startReplica(t *testing.T, c Config) *testServer {
	t.Helper()
	server, err := Open(testConfig(t, c), slog.New(slog.DiscardHandler))
	must(t, err)
	trust, err := tlsconf.Client{CAFile: c.TLSCert}.Config()
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- server.Run(ctx) }()
	s := &testServer{Server: server, t: t, http: &http.Client{Transport: &http.Transport{TLSClientConfig: trust}}}
	s.stop = sync.OnceFunc(func() {
		s.http.CloseIdleConnections()
		cancel()
		must(t, <-done)
	})
	t.Cleanup(s.stop)
	return s
}

// awaitMode returns once the replica's mode satisfies holds.
func (s *testServer) awaitMode(holds func(*mode) bool) {
	s.t.Helper()
	for m := s.replica.mode.Load(); ; m = s.replica.mode.Load() {
		if holds(m) {
			return
		}
		select {
		case <-m.ctx.Done():
		case <-time.After(90 * time.Second):
			s.t.Fatal("the replica's mode did not change")
		}
	}
}

func leads(m *mode) bool   { return m.term != nil }
func follows(m *mode) bool { return m.term == nil && m.handler != nil }

func (a answer) says(text string) {
	a.t.Helper()
	if body, err := io.ReadAll(a.body); err != nil || a.status != http.StatusOK || !strings.Contains(string(body), text) {
		a.t.Errorf("%s: %d %.300s, %v; want 200 with %q", a.what, a.status, body, err, text)
	}
}

func TestStateMovesToReplicasAndBack(t *testing.T) {
	t.Parallel()
	cert := zktest.NewCertificate(t)
	place := backup.Place{ZooKeeper: store.ZooKeeper{URL: zktest.Start(t, zktest.Options{}).URL("/attrctl"), SessionTimeout: 20 * time.Second}}
	place.ZooKeeper.CredentialFile = zktest.CredentialFile(t)
	c := Config{TLSCert: cert.CertFile, TLSKey: cert.KeyFile, Replica: ReplicaConfig{ZooKeeper: place.ZooKeeper, CAFile: cert.CertFile}}
	download := func(s *testServer, token string) backup.Backup {
		b, err := backup.Read(s.send(token, "GET /v1/backup", "").body)
		must(t, err)
		return b
	}

	single := startServer(t, Config{})
	admin, b := single.admin, download(single, single.admin)
	viewer, err := os.ReadFile(TokenFile(single.config.DataDir, auth.Viewer))
	must(t, err)
	for _, token := range []string{strings.TrimSpace(string(viewer)), single.join, nodeToken} {
		single.send(token, "GET /v1/backup", "").isProblem(http.StatusForbidden, "may not")
	}
	single.stop()

	if _, err := place.Take(t.Context()); err == nil || !strings.Contains(err.Error(), "there is no store at") {
		t.Errorf("a backup of a path that has nothing: %v", err)
	}

	// Merely adding --zk must not start an empty fleet over the old tokens.
	hasty := c
	hasty.DataDir = single.config.DataDir
	server, err := Open(testConfig(t, hasty), slog.New(slog.DiscardHandler))
	must(t, err)
	if err := server.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "attrctl restore") {
		t.Errorf("on an embedded store's directory: %v", err)
	}

	// Nor may a ZooKeeper that has lost its data cost the tokens that go with the backup.
	must(t, os.Remove(StoreFile(hasty.DataDir)))
	server, err = Open(testConfig(t, hasty), slog.New(slog.DiscardHandler))
	must(t, err)
	if err := server.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "admin.token is from an earlier store") {
		t.Errorf("on a directory with tokens: %v", err)
	}

	_, err = place.Restore(t.Context(), b, false)
	must(t, err)
	_, err = place.Take(t.Context())
	must(t, err)
	leader := startReplica(t, c)
	leader.awaitMode(leads)
	follower := startReplica(t, c)
	follower.awaitMode(follows)
	if _, err := os.Stat(TokenFile(leader.config.DataDir, auth.Admin)); err == nil {
		t.Error("the first tokens were made a second time")
	}
	if _, err := place.Restore(t.Context(), b, true); err == nil || !strings.Contains(err.Error(), leader.URL()+" leads") {
		t.Errorf("a restore under a leader: %v", err)
	}

	proof := strings.Repeat("p", 26)
	must(t, os.WriteFile(RecoveryFile(follower.config.DataDir), []byte(api.HashToken(proof)), 0o600))
	follower.send("", "POST /v1/recovery", `{"name": "alice", "proof": "`+proof+`"}`).isProblem(http.StatusUnauthorized, "the leader, "+leader.URL())

	follower.send("", "GET /", "").says("<html")
	follower.send("", "GET /v1/nodes", "").isProblem(http.StatusUnauthorized, "no token")
	follower.send("", "GET /metrics", "").isProblem(http.StatusUnauthorized, "no token")
	follower.send(nodeToken, "GET /metrics", "").isProblem(http.StatusForbidden, "may not")
	follower.send(admin, "GET /metrics", "").says("\nattrctl_leader 0\n")
	leader.send(admin, "GET /metrics", "").says("\nattrctl_leader 1\n")
	follower.send(admin, "GET /v1/freeze", "").says("restored from a backup")
	// A follower gives its leader less time for this than a busy machine may take.
	var health answer
	for late := true; late; {
		began := time.Now()
		health = follower.send("", "GET /healthz", "")
		late = health.status == http.StatusServiceUnavailable && time.Since(began) >= healthWait
	}
	if health.says(`"ok":true`); health.header.Get(api.LeaderHeader) != leader.URL() {
		t.Errorf("the follower's headers are %v", health.header)
	}
	follower.send(admin, "GET /v1/nodes", "", forwardedHeader, "https://third").isProblem(http.StatusServiceUnavailable, "the lead is changing")

	// A report that was given up on, and is passed on late, must not undo a later one.
	leader.send(nodeToken, "POST /v1/node/report", "{}", api.TurnHeader, "run1 2").says("")
	follower.send(nodeToken, "POST /v1/node/report", "{}", api.TurnHeader, "run1 1").isProblem(http.StatusServiceUnavailable, "has since")
	follower.send(nodeToken, "POST /v1/node/report", "{}", api.TurnHeader, "run2 0").says("")

	events := bufio.NewScanner(follower.send(admin, "GET /v1/events", "").body)
	follower.send(admin, "PUT /v1/freeze", `{"frozen": true, "reason": "by way of a follower"}`).says("")
	for !strings.Contains(events.Text(), "by way of a follower") {
		if !events.Scan() {
			t.Fatalf("the stream ended: %v", events.Err())
		}
	}

	// A leader that stops hands the lead on, and what was open through the follower ends.
	leader.stop()
	follower.awaitMode(leads)
	for events.Scan() {
		t.Log(events.Text())
	}
	follower.send(admin, "GET /v1/freeze", "").says("by way of a follower")

	back := backup.Place{File: StoreFile(single.config.DataDir)}
	_, err = back.Restore(t.Context(), download(follower, admin), true)
	must(t, err)
	single = startServer(t, Config{DataDir: single.config.DataDir})
	single.send(admin, "GET /v1/freeze", "").says("by way of a follower")
	single.send(nodeToken, "GET /v1/node/work", "").says("revision")
}

func TestAReplicaWithNoLeaderSaysSo(t *testing.T) {
	s := startReplica(t, Config{Insecure: true, Replica: ReplicaConfig{ZooKeeper: store.ZooKeeper{URL: "zk://" + zktest.FreeAddress(t) + "/attrctl"}}})
	s.send("", "GET /healthz", "").isProblem(http.StatusServiceUnavailable, "no leader")
}

func TestAProbeThatIsTurnedAwayKeepsItsConnection(t *testing.T) {
	s := startReplica(t, Config{Insecure: true, Replica: ReplicaConfig{ZooKeeper: store.ZooKeeper{URL: "zk://" + zktest.FreeAddress(t) + "/attrctl"}}})
	conn, err := net.Dial("tcp", s.listener.Addr().String())
	must(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	for range 3 {
		fmt.Fprint(conn, "GET /healthz HTTP/1.1\r\nHost: h\r\n\r\n")
		resp, err := http.ReadResponse(replies, nil)
		must(t, err)
		must(t, resp.Body.Close())
		if resp.StatusCode != http.StatusServiceUnavailable || resp.Header.Get("Retry-After") == "" {
			t.Fatalf("got %+v", resp)
		}
	}
}

func TestAForwardedRequestEndsWhenTheLeadChanges(t *testing.T) {
	r := &replica{Server: &Server{log: slog.New(slog.DiscardHandler), stats: &statsService{}}, self: "http://follower", transport: &http.Transport{}}
	r.setMode(&mode{})
	paused := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_ = r.follow(store.Leader{})
		<-req.Context().Done()
	}))
	defer paused.Close()
	must(t, r.follow(store.Leader{URL: paused.URL, Term: "1"}))
	w := httptest.NewRecorder()
	r.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/operations", nil))
	if w.Code != http.StatusServiceUnavailable || !strings.Contains(w.Body.String(), "may have carried the request out") {
		t.Error(w.Code, w.Body)
	}
}

type deadlineRecorder struct {
	*httptest.ResponseRecorder
	deadline time.Time
}

func (w *deadlineRecorder) SetReadDeadline(t time.Time) error {
	w.deadline = t
	return nil
}

func TestAReplicaThatDoesNotLeadLimitsTheWaitForABody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := &replica{}, &deadlineRecorder{ResponseRecorder: httptest.NewRecorder()}
		r.setMode(&mode{})
		want := time.Now().Add(bodyTimeout)
		r.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/v1/operations", strings.NewReader("{")))
		if w.Code != http.StatusServiceUnavailable || !w.deadline.Equal(want) {
			t.Error(w.Code, w.deadline)
		}
	})
}

func TestAReplicasFlagsAreChecked(t *testing.T) {
	zoo := store.ZooKeeper{URL: "zk://" + zktest.FreeAddress(t) + "/attrctl"}
	for want, c := range map[string]Config{
		"pass --zk as well":        {Replica: ReplicaConfig{Advertise: "http://ctl1:7070"}},
		"cannot reach this one":    {Replica: ReplicaConfig{ZooKeeper: zoo, Advertise: "http://0.0.0.0:7070"}},
		"must be http://HOST:PORT": {Replica: ReplicaConfig{ZooKeeper: zoo, Advertise: "ctl1:7070"}},
		"and no more":              {Replica: ReplicaConfig{ZooKeeper: zoo, Advertise: "http://me:hush@ctl1:7070"}},
		"or --insecure":            {Replica: ReplicaConfig{ZooKeeper: zoo}},
		"sub-cluster key":          {Replica: ReplicaConfig{ZooKeeper: zoo}, SubclusterKey: "a b"},
	} {
		if _, err := Open(testConfig(t, c), slog.New(slog.DiscardHandler)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v; want %q", err, want)
		}
	}
}

type endedTerm struct{}

func (endedTerm) Fence() error             { return store.ErrLost }
func (endedTerm) Context() context.Context { return context.Background() }

// It goes by the control plane's interfaces, so that a call which is added to them cannot be forgotten.
func TestADeposedLeaderCannotChangeTheMaster(t *testing.T) {
	var calls atomic.Int32
	mock := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer mock.Close()
	m, err := mesos.NewMaster(mock.URL, mesos.Access{})
	must(t, err)
	for method := range reflect.TypeFor[control.Master]().Methods() {
		if slices.Contains([]string{"Observe", "Frameworks", "Locate", "Quota", "Weight", "Watch"}, method.Name) {
			continue
		}
		args := []reflect.Value{reflect.ValueOf(t.Context())}
		for i := 1; i < method.Type.NumIn(); i++ {
			args = append(args, reflect.Zero(method.Type.In(i)))
		}
		err, _ := reflect.ValueOf(fencedMaster{m, endedTerm{}}).MethodByName(method.Name).Call(args)[0].Interface().(error)
		if !errors.Is(err, store.ErrLost) || calls.Load() > 0 {
			t.Errorf("%s: %v, and %d calls", method.Name, err, calls.Load())
		}
	}
}
