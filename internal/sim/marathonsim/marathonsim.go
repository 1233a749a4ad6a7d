// Package marathonsim is a stand-in for Marathon 1.10: a real scheduler, on Mesos's v1 HTTP API, behind the part of
// Marathon's REST API that deploys, scales and lists apps. It runs on real Mesos and on the stand-in for that.
//
// It follows Marathon's source, and has not been compared with a running Marathon. It keeps nothing on disk, makes
// no volumes, reads regexes as Go does, and runs a pod's one container as a plain task.
package marathonsim

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// tick is how often time-driven work is looked at: back-offs, checks, and calls that were lost.
const tick = 25 * time.Millisecond

// Options say how a stand-in runs. Only Master is needed.
type Options struct {
	// Master is the leading master's URL.
	Master string
	// Roles are those that it subscribes in: "*" by default. The first is Marathon's
	// --mesos_role. Any other is for the apps in the top-level group of that name.
	Roles []string
	// Credential, as USER:PASSWORD, is required by the API if it is set.
	Credential string
	// MaxDeployments is how many may run at once: 100 by default.
	MaxDeployments int
	// Wrap, if set, stands between clients and the API, to watch requests or to fail them.
	Wrap func(api http.Handler) http.Handler
}

// A Marathon is a running stand-in. It is safe for concurrent use.
type Marathon struct {
	// URL is that of its API, and its webui_url.
	URL string

	options Options
	client  *http.Client
	server  *http.Server
	life    context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	// mu guards the following fields, and all that they point to.
	mu          sync.Mutex
	info        mesos.FrameworkInfo
	streamID    string          // empty unless it is subscribed
	refusal     string          // the master's reason for turning it away
	suppressed  map[string]bool // by role; absent while that is not known
	reconciled  time.Time
	services    map[string]*service
	deployments []*deployment
}

// Start returns once the stand-in has subscribed. The context bounds only the start.
func Start(ctx context.Context, options Options) (*Marathon, error) {
	if len(options.Roles) == 0 {
		options.Roles = []string{"*"}
	}
	options.MaxDeployments = cmp.Or(options.MaxDeployments, 100)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &Marathon{
		URL: "http://" + listener.Addr().String(), options: options,
		client: &http.Client{Transport: &http.Transport{}}, services: map[string]*service{},
	}
	m.info = m.frameworkInfo()
	m.server = &http.Server{Handler: m.handler(), ReadHeaderTimeout: time.Minute}
	m.life, m.stop = context.WithCancel(context.Background())
	m.running.Go(func() { _ = m.server.Serve(listener) }) // until Close
	m.repeat(m.follow)
	m.repeat(func() { m.locked(m.advanceLocked) })
	err = m.await(ctx, func() error {
		if m.streamID == "" {
			return fmt.Errorf("the stand-in for Marathon has not subscribed at %s (%q)", options.Master, m.refusal)
		}
		return nil
	})
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// Close stops the scheduler and its API. Its tasks run on.
func (m *Marathon) Close() {
	m.stop()
	_ = m.server.Close()
	m.running.Wait()
	m.client.CloseIdleConnections()
}

func (m *Marathon) repeat(work func()) {
	m.running.Go(func() {
		for m.life.Err() == nil {
			work()
			backoff.Sleep(m.life, tick, nil)
		}
	})
}

func (m *Marathon) locked(work func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	work()
}

// await runs check under the lock until it passes. At the deadline it returns the last complaint.
func (m *Marathon) await(ctx context.Context, check func() error) (err error) {
	for {
		if m.locked(func() { err = check() }); err == nil {
			return nil
		}
		if backoff.Sleep(ctx, tick, nil); ctx.Err() != nil {
			return fmt.Errorf("%w: %w", err, ctx.Err())
		}
	}
}

// FrameworkID is the one that the master gave.
func (m *Marathon) FrameworkID() (id string) {
	m.locked(func() { id = m.info.ID.GetValue() })
	return id
}

// Put creates or replaces an app, as a user would without force, and does not wait for the deployment.
func (m *Marathon) Put(app App) (err error) {
	m.locked(func() { _, err = m.deployLocked(app, nil, false) })
	return err
}

// Deploy is Put, and then Settle.
func (m *Marathon) Deploy(ctx context.Context, app App) error {
	if err := m.Put(app); err != nil {
		return err
	}
	return m.Settle(ctx, app.ID)
}

// Scale sets an app's count, as a user would, and does not wait. With force it cancels a deployment that is in the way.
func (m *Marathon) Scale(id string, count int, force bool) (err error) {
	m.locked(func() {
		var s *service
		if s, err = m.appLocked(id); err == nil {
			app := s.App
			app.Instances = count
			_, err = m.deployLocked(app, nil, force)
		}
	})
	return err
}

// Settle waits until an app has no deployment, and has as many tasks as it should, all of them serving.
func (m *Marathon) Settle(ctx context.Context, id string) error {
	return m.await(ctx, func() error {
		s := m.services[absolute(id)]
		switch {
		case s == nil:
			return missing(id)
		case m.deploymentLocked(s) != nil || len(s.instances) != s.Instances || count(s.instances, (*instance).serving) != s.Instances:
			return fmt.Errorf("%s has not settled at %d: it has %+v, and %d queued; offers were declined for %v",
				id, s.Instances, s.tasks(), count(s.instances, (*instance).queued), s.offers.last)
		}
		return nil
	})
}

// Instances returns the count in an app's definition, or 0 if there is no such app.
func (m *Marathon) Instances(id string) (count int) {
	m.locked(func() {
		if s := m.services[absolute(id)]; s != nil {
			count = s.Instances
		}
	})
	return count
}

// A Task is one that has been launched and has not ended.
type Task struct {
	ID, Host, AgentID string
	// Address is its IP and port.
	Address string
	// Serving is true if it runs, has passed its checks, and has not been told to stop.
	Serving bool
}

// Tasks returns an app's, in the order in which their instances were made.
func (m *Marathon) Tasks(id string) (tasks []Task) {
	m.locked(func() {
		if s := m.services[absolute(id)]; s != nil {
			tasks = s.tasks()
		}
	})
	return tasks
}

func (m *Marathon) servicesLocked() []*service {
	return slices.SortedFunc(maps.Values(m.services), func(a, b *service) int { return cmp.Compare(a.ID, b.ID) })
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(v T) bool { return !keep(v) })
}

func count[T any](all []T, match func(T) bool) int { return len(filter(all, match)) }
