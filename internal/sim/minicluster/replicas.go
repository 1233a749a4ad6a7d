package minicluster

import (
	"context"
	"fmt"
	"slices"
	"sync"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// Replicas are the tasks of a service. Each that ends is launched again, wherever an offer fits.
type Replicas struct {
	checked bool
	stop    func()
	running sync.WaitGroup

	mu sync.Mutex
	// tasks has the latest of each replica, or nil until its first is launched.
	tasks []*Task
}

// Keep has count tasks running until ctx ends or Stop is called. It does not wait
// for them. The options must name no ID.
func (f *Framework) Keep(ctx context.Context, count int, options TaskOptions) *Replicas {
	r := &Replicas{checked: options.Health != nil, tasks: make([]*Task, count)}
	ctx, r.stop = context.WithCancel(ctx)
	for i := range count {
		r.running.Go(func() {
			for t := (*Task)(nil); ctx.Err() == nil; backoff.Sleep(ctx, reviveInterval, nil) {
				if t == nil || t.Ended() {
					t, _ = f.Submit(ctx, options) // it is tried again
					r.mu.Lock()
					r.tasks[i] = t
					r.mu.Unlock()
				}
			}
		})
	}
	return r
}

// Stop launches no more. The tasks run on.
func (r *Replicas) Stop() {
	r.stop()
	r.running.Wait()
}

// Serving returns the tasks that run, and that are healthy if they have a check.
func (r *Replicas) Serving() []*Task {
	r.mu.Lock()
	tasks := slices.Clone(r.tasks)
	r.mu.Unlock()
	return slices.DeleteFunc(tasks, func(t *Task) bool {
		return t == nil || t.State() != mesos.TASK_RUNNING || r.checked && !t.Healthy()
	})
}

// Wait waits until every replica is serving.
func (r *Replicas) Wait(ctx context.Context) error {
	return poll(ctx, func() error {
		if serving := len(r.Serving()); serving < len(r.tasks) {
			return fmt.Errorf("%d of %d replicas are serving", serving, len(r.tasks))
		}
		return nil
	})
}
