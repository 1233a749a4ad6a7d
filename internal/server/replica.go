package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/control"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// ReplicaConfig makes a server one of several. The zero value means the embedded store.
type ReplicaConfig struct {
	ZooKeeper store.ZooKeeper
	// Advertise is the URL at which the other replicas reach this one.
	Advertise string
	// CAFile holds the authorities that sign their certificates, if not the system's.
	CAFile string
}

// A replica leads or follows, by turns.
type replica struct {
	*Server
	ensemble  *store.Ensemble
	self      string
	transport *http.Transport
	metrics   http.Handler
	mode      atomic.Pointer[mode]
}

// A mode is what a replica does with requests until the lead next changes.
type mode struct {
	// handler is nil while there is no leader to serve them.
	handler http.Handler
	// term is set on the leader, and leader on a follower.
	term   *store.Term
	leader store.Leader
	ctx    context.Context
	end    func()
}

func newReplica(s *Server) (r *replica, err error) {
	c := s.config.Replica
	if c.ZooKeeper.URL == "" {
		return nil, errors.New("--advertise and the --zk-* flags are for replicas; pass --zk as well")
	}
	r = &replica{Server: s, metrics: s.metricsHandler()}
	if r.ensemble, err = store.NewEnsemble(c.ZooKeeper); err != nil {
		return nil, err
	}
	if r.self, err = s.advertised(); err != nil {
		return nil, err
	}
	if r.transport, err = peerTransport(c.CAFile); err != nil {
		return nil, err
	}
	// The control plane would find fault with this only once it leads, which may be months away.
	if err := (control.Config{SubclusterKey: s.config.SubclusterKey}).Check(); err != nil {
		return nil, err
	}
	if err := c.ZooKeeper.CheckPrivate(s.config.Insecure); err != nil {
		return nil, err
	}
	if c.ZooKeeper.CredentialFile == "" {
		s.log.Warn("the store is open to every client of ZooKeeper; --zk-credential-file closes it")
	}
	r.setMode(&mode{})
	return r, nil
}

func (s *Server) advertised() (string, error) {
	given := s.config.Replica.Advertise
	own, _, _ := strings.Cut(s.URL(), ":")
	u, err := url.Parse(strings.TrimSuffix(cmp.Or(given, s.URL()), "/"))
	switch {
	case err != nil || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host || u.Scheme != own && u.Scheme != "https":
		return "", fmt.Errorf("--advertise must be %s://HOST:PORT and no more", own)
	case net.ParseIP(u.Hostname()).IsUnspecified():
		return "", fmt.Errorf("other replicas cannot reach this one at %s; pass --advertise %s://HOST:%s", u, own, u.Port())
	}
	return u.String(), nil
}

// setMode moves to a new mode, and ends every request of the one before.
func (r *replica) setMode(m *mode) {
	m.ctx, m.end = context.WithCancel(context.Background())
	if old := r.mode.Swap(m); old != nil {
		old.end()
	}
}

// run rejoins whenever a session or a term is lost. Any other error is for an operator to put right.
func (r *replica) run(ctx context.Context) error {
	defer r.transport.CloseIdleConnections()
	for {
		term, err := r.ensemble.Lead(ctx, r.self, r.follow)
		if err == nil {
			err = r.lead(term)
		}
		r.setMode(&mode{})
		if ctx.Err() != nil {
			return nil
		} else if !errors.Is(err, store.ErrLost) {
			return err
		}
		r.availability.errors.Inc()
		r.log.Warn("rejoining the replicas", "error", err)
		// This also lets a replica that is in better health lead first.
		if backoff.Sleep(ctx, time.Second, nil); ctx.Err() != nil {
			return nil
		}
	}
}

func (r *replica) follow(leader store.Leader) error {
	if leader == r.mode.Load().leader {
		return nil
	}
	m := &mode{leader: leader}
	switch target, err := url.Parse(leader.URL); {
	case leader.Term == "":
		r.log.Info("no replica leads")
	case leader.URL == r.self:
		r.log.Warn("the leader has our address: an earlier run whose session has yet to expire, or a replica with the same --advertise")
	case err != nil || target.Host == "":
		r.log.Info("a backup or a restore holds the store")
	case target.Scheme != "https" && r.config.TLSCert != "":
		r.log.Error("not forwarding tokens in the clear; give the leader --tls-cert too", "leader", leader.URL)
	default:
		r.log.Info("following", "leader", leader.URL)
		m.handler = r.forwarder(target, leader.Term)
	}
	r.setMode(m)
	r.transport.CloseIdleConnections()
	return nil
}

// checkFirstStart refuses to begin an empty fleet from a data directory that has
// served another. New tokens would overwrite those that a backup goes with.
func (r *replica) checkFirstStart() error {
	embedded, token := StoreFile(r.config.DataDir), TokenFile(r.config.DataDir, auth.Admin)
	if _, err := os.Stat(embedded); err == nil {
		return fmt.Errorf("%s is empty, but %s is there; move its state over with `attrctl backup` and `attrctl restore`, or start afresh in a new data directory", r.ensemble, embedded)
	}
	if _, err := os.Stat(token); err == nil {
		return fmt.Errorf("%s is empty, but %s is from an earlier store; check --zk, and if ZooKeeper has lost its data run `attrctl restore`, or move the file away to start afresh", r.ensemble, token)
	}
	return nil
}

// lead serves from a control plane of its own until the term ends, and returns why it did.
func (r *replica) lead(term *store.Term) error {
	defer term.Close()
	if term.Empty() {
		if err := r.checkFirstStart(); err != nil {
			return err
		}
	}
	leader := *r.Server
	leader.stats, leader.addresses.key = r.statsWithPeers(term), term.Leader().Term
	if err := leader.load(term, fencedMaster{r.master, term}); err != nil {
		return cmp.Or(term.Err(), err)
	}
	r.availability.terms.Inc()
	r.availability.leader.Set(1)
	r.setMode(&mode{handler: leader.inOrder(leader.handler()), term: term})
	r.log.Info("leading", "url", r.self, "loaded_in", time.Since(term.Began()).Round(time.Millisecond))

	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		leader.plane.Run(term.Context())
	}()
	<-term.Context().Done()
	r.setMode(&mode{})
	r.availability.leader.Set(0)
	r.log.Info("stepped down", "reason", term.Err())
	<-stopped
	return term.Err()
}

// A fencedMaster makes a fenced write ahead of each call that changes the
// master. The control plane does so only for a node's verbs, and not for cordons,
// released grants, top-ups, quotas or weights.
type fencedMaster struct {
	*mesos.Master
	term interface {
		Fence() error
		Context() context.Context
	}
}

// verbKey marks the context of a node's verb, which needs no second write.
type verbKey struct{}

func (m fencedMaster) fenced(ctx context.Context, call func(context.Context) error) error {
	if ctx.Value(verbKey{}) == nil {
		if err := m.term.Fence(); err != nil {
			return err
		}
	}
	// A call that is still looking for the master must not outlast the term.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.term.Context(), cancel)()
	return call(ctx)
}

func (m fencedMaster) Deactivate(ctx context.Context, agentID string) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.Deactivate(ctx, agentID) })
}

func (m fencedMaster) Drain(ctx context.Context, agentID string) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.Drain(ctx, agentID) })
}

func (m fencedMaster) Reserve(ctx context.Context, agentID string, move change.ReserveCall) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.Reserve(ctx, agentID, move) })
}

func (m fencedMaster) Reactivate(ctx context.Context, agentID string) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.Reactivate(ctx, agentID) })
}

func (m fencedMaster) SetQuota(ctx context.Context, role string, guarantees, limits map[string]float64, force bool) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.SetQuota(ctx, role, guarantees, limits, force) })
}

func (m fencedMaster) SetWeight(ctx context.Context, role string, weight float64) error {
	return m.fenced(ctx, func(ctx context.Context) error { return m.Master.SetWeight(ctx, role, weight) })
}
