package minicluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/user"
	"sync"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/recordio"
	"github.com/mesos/mesos-go/api/v1/lib/scheduler"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// FrameworkOptions describe a scheduler. The zero value will do.
type FrameworkOptions struct {
	// Name is "test" by default, and Roles is "*".
	Name  string
	Roles []string
	// NoCheckpoint makes a framework whose tasks do not survive an agent's restart.
	NoCheckpoint bool
	// FailoverTimeout is an hour by default.
	FailoverTimeout time.Duration
	// HoldOffers keeps offers until they are used or rescinded, and so keeps them
	// from other frameworks. Otherwise they are noted and declined.
	HoldOffers bool
	// GPUs gives it the capability without which it is offered no agent that has any.
	GPUs bool
}

// A Framework is a scheduler on the v1 HTTP API. It acknowledges every update,
// and subscribes again by itself after a master failover. It is safe for concurrent use.
type Framework struct {
	cluster *Cluster
	options FrameworkOptions

	mu         sync.Mutex
	info       mesos.FrameworkInfo
	streamID   string // empty unless it is subscribed
	failure    error  // the master's reason for turning it away
	disconnect func()
	held       []Offer
	latest     map[string]Offer
	rescinded  int
	requests   []*request
	tasks      []*Task
	executors  map[executorKey]*mesos.ExecutorInfo
	launches   int
}

const resubscribeInterval = 50 * time.Millisecond

// AddFramework returns once the new framework has subscribed.
func (c *Cluster) AddFramework(ctx context.Context, options FrameworkOptions) (*Framework, error) {
	name := "nobody"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	if len(options.Roles) == 0 {
		options.Roles = []string{"*"}
	}
	f := &Framework{cluster: c, options: options, latest: map[string]Offer{}, executors: map[executorKey]*mesos.ExecutorInfo{}, info: mesos.FrameworkInfo{
		User: name, Name: cmp.Or(options.Name, "test"), Roles: options.Roles, Checkpoint: new(!options.NoCheckpoint),
		FailoverTimeout: new(cmp.Or(options.FailoverTimeout, time.Hour).Seconds()),
		Capabilities: []mesos.FrameworkInfo_Capability{
			{Type: mesos.FrameworkInfo_Capability_MULTI_ROLE}, {Type: mesos.FrameworkInfo_Capability_RESERVATION_REFINEMENT},
		},
	}}
	if options.GPUs {
		f.info.Capabilities = append(f.info.Capabilities, mesos.FrameworkInfo_Capability{Type: mesos.FrameworkInfo_Capability_GPU_RESOURCES})
	}
	c.mu.Lock()
	c.frameworks = append(c.frameworks, f)
	c.mu.Unlock()
	return f, f.Reconnect(ctx)
}

// ID is the one that the master gave.
func (f *Framework) ID() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.info.ID.GetValue()
}

// Reconnect subscribes again after Disconnect, and returns once that is done.
func (f *Framework) Reconnect(ctx context.Context) error {
	f.mu.Lock()
	if f.disconnect == nil {
		life, cancel := context.WithCancel(context.Background())
		var running sync.WaitGroup
		running.Go(func() {
			for life.Err() == nil {
				f.follow(life)
				backoff.Sleep(life, resubscribeInterval, nil)
			}
		})
		f.disconnect = func() {
			cancel()
			running.Wait()
		}
	}
	f.mu.Unlock()
	return f.await(ctx, f.subscribed)
}

// Disconnect drops the connection without a teardown. Tasks run on, and nobody acknowledges their updates.
func (f *Framework) Disconnect() {
	f.mu.Lock()
	disconnect := f.disconnect
	f.disconnect = nil
	f.mu.Unlock()
	if disconnect != nil {
		disconnect()
	}
}

// Teardown removes the framework, which ends its tasks and executors.
func (f *Framework) Teardown(ctx context.Context) error {
	defer f.Disconnect()
	return f.await(ctx, func() error { return f.send(ctx, &scheduler.Call{Type: scheduler.Call_TEARDOWN}) })
}

// await polls a check that runs under the framework's lock.
func (f *Framework) await(ctx context.Context, check func() error) error {
	return poll(ctx, func() error {
		f.mu.Lock()
		defer f.mu.Unlock()
		return check()
	})
}

func (f *Framework) subscribed() error {
	switch {
	case f.failure != nil:
		return final{f.failure}
	case f.streamID == "":
		return fmt.Errorf("framework %s is not subscribed", f.info.Name)
	}
	return nil
}

func (f *Framework) url() string { return f.cluster.MasterURL + "/api/v1/scheduler" }

// send makes a call. The caller holds the lock, which keeps calls in order.
func (f *Framework) send(ctx context.Context, call *scheduler.Call) error {
	if err := f.subscribed(); err != nil {
		return err
	}
	call.FrameworkID = f.info.ID
	response, err := f.cluster.post(ctx, f.url(), call, f.streamID)
	if err != nil {
		return fmt.Errorf("%s: %w", call.Type, err)
	}
	return response.Body.Close()
}

// follow handles events until the connection ends.
func (f *Framework) follow(ctx context.Context) {
	f.mu.Lock()
	info := f.info
	f.mu.Unlock()
	call := &scheduler.Call{Type: scheduler.Call_SUBSCRIBE, FrameworkID: info.ID, Subscribe: &scheduler.Call_Subscribe{FrameworkInfo: &info}}
	response, err := f.cluster.post(ctx, f.url(), call, "")
	if err != nil {
		return
	}
	defer response.Body.Close()
	for frames := recordio.NewReader(response.Body); ; {
		var event scheduler.Event
		frame, err := frames.ReadFrame()
		if err != nil || event.Unmarshal(frame) != nil {
			break
		}
		f.mu.Lock()
		f.handle(ctx, &event, response.Header.Get("Mesos-Stream-Id"))
		f.mu.Unlock()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.streamID, f.held = "", nil
}

func (f *Framework) handle(ctx context.Context, event *scheduler.Event, streamID string) {
	switch event.Type {
	case scheduler.Event_SUBSCRIBED:
		f.info.ID, f.streamID = event.Subscribed.FrameworkID, streamID
	case scheduler.Event_ERROR:
		f.failure = errors.New(event.Error.Message)
	case scheduler.Event_OFFERS:
		f.receive(ctx, event.Offers.Offers)
	case scheduler.Event_RESCIND:
		f.rescind(event.Rescind.OfferID)
	case scheduler.Event_UPDATE:
		status := event.Update.Status
		f.record(status)
		if len(status.UUID) > 0 {
			// If this is lost, the agent sends the update again.
			_ = f.send(ctx, &scheduler.Call{Type: scheduler.Call_ACKNOWLEDGE, Acknowledge: &scheduler.Call_Acknowledge{
				AgentID: *status.AgentID, TaskID: status.TaskID, UUID: status.UUID,
			}})
		}
	}
}
