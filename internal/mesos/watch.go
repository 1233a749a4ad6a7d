package mesos

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	// readPause is the least time between two reads of the whole cluster.
	readPause = 3 * time.Second
	// resubscribePause is the least time from a failure until the next subscription.
	resubscribePause = time.Second
	// restFactor is how much longer than a whole read took the master is then left
	// alone, so that these reads have under a tenth of its time.
	restFactor = 10
	// readGrace is how late a whole read may be before the picture expires.
	readGrace = 10 * time.Second
)

var (
	errNewLeader = errors.New("another master has just taken the lead")
	// errMissedEnd arises because the master sends no event when a task ends
	// while its framework has yet to acknowledge the status before.
	errMissedEnd = errors.New("a task has ended without an event")
)

// Watch publishes the cluster each time that it changes, one snapshot at a time, until
// ctx ends. It follows the master's events, and reads what has none every few seconds,
// or less often if that is costly.
//
// Meanwhile, whatever m does or reads about one agent, or sets for a role, is published
// before that call returns. So publish must not make such a call, or wait for one.
func (m *Master) Watch(ctx context.Context, publish func(*cluster.Snapshot)) {
	p := newPicture()
	m.watched.Store(p)
	defer m.watched.CompareAndSwap(p, nil)
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() { p.run(ctx, p.snapshot, publish) })

	for ctx.Err() == nil {
		s := &subscription{master: m, picture: p}
		if err := s.run(ctx); ctx.Err() == nil && !errors.Is(err, errMissedEnd) {
			p.fail(err)
			backoff.Sleep(ctx, max(resubscribePause, time.Until(s.notBefore)), nil)
		}
	}
}

// run follows the stream, with whole reads beside it, and returns why it stopped.
func (s *subscription) run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	// Asked before the stream opens, so that no new leader can go unnoticed.
	leader, err := s.master.readLeader(ctx)
	if err != nil {
		return err
	}
	s.picture.expect(leader)
	stream, err := s.open(ctx, stop)
	if err != nil {
		return err
	}
	defer stream.Close()
	var reading sync.WaitGroup
	reading.Go(func() { stop(s.keepReading(ctx, leader)) })
	stop(s.follow(stream))
	reading.Wait()
	return context.Cause(ctx)
}

// keepReading reads the whole cluster until the subscription is of no more use.
func (s *subscription) keepReading(ctx context.Context, leader election) error {
	reader := clusterReader{master: s.master, picture: s.picture, leader: leader}
	for previous := time.Duration(0); ctx.Err() == nil; {
		began := time.Now()
		if reader.previous.missedEnd && began.After(s.notBefore) {
			return errMissedEnd
		}
		read, err := reader.read(ctx)
		// One slow answer, as from a master that was paused, says nothing of the cost.
		cost := time.Since(began) - reader.waited
		pause := max(readPause, restFactor*min(cost, previous))
		previous = cost
		switch {
		case ctx.Err() != nil:
		case errors.Is(err, errNewLeader):
			return err
		case err != nil:
			s.picture.fail(err)
		default:
			s.picture.takeCluster(read, time.Now().Add(pause+2*cost+readGrace))
		}
		backoff.Sleep(ctx, pause, nil)
	}
	return context.Cause(ctx)
}
