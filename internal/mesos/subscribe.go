package mesos

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/master"
)

// silenceLimit allows for one missed heartbeat. The master sends one every 15 s.
const silenceLimit = 35 * time.Second

var (
	errSilent = fmt.Errorf("its event stream has been silent for %s; check the master, and any proxy in front of it", silenceLimit)
	errClosed = errors.New("it closed its event stream; if it is running, check its --max_operator_event_stream_subscribers")
)

// A subscription is one connection to the master's event stream.
type subscription struct {
	master  *Master
	picture *picture
	convert converter
	// notBefore is when the master has had its rest from listing every task.
	notBefore time.Time
}

// An eventStream is the reply to SUBSCRIBE. Each read puts off its alarm.
type eventStream struct {
	body   io.ReadCloser
	alarm  *time.Timer
	frames *wireReader
}

func (e *eventStream) Read(p []byte) (int, error) {
	e.alarm.Reset(silenceLimit)
	return e.body.Read(p)
}

func (e *eventStream) Close() {
	e.alarm.Stop()
	if e.body != nil {
		e.body.Close()
	}
}

// open subscribes, and takes the tasks from the first event. The rest of that event
// is in every whole read. It calls stop if the master falls silent, now or later.
func (s *subscription) open(ctx context.Context, stop context.CancelCauseFunc) (*eventStream, error) {
	stream := &eventStream{alarm: time.AfterFunc(silenceLimit, func() { stop(errSilent) })}
	stream.frames = newWireReader(stream)
	var began time.Time
	err := s.master.try(ctx, true, func(base string) (err error) {
		began = time.Now()
		stream.body, err = s.master.withTimeout(0).open(ctx, base+"/api/v1", marshal(&master.Call{Type: master.Call_SUBSCRIBE}))
		return err
	})
	var tasks []heldTask
	if err == nil {
		list := parts{2: each(func(from *mesos.Task) {
			if t, live := s.convert.task(from); live {
				tasks = append(tasks, t)
			}
		})}
		// The path is Event.subscribed, get_state, get_tasks, tasks.
		err = stream.frames.frame(parts{2: {inside: parts{1: {inside: parts{1: {inside: list}}}}}})
		s.notBefore = time.Now().Add(min(restFactor*time.Since(began), time.Minute))
	}
	if err != nil {
		stream.Close()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		return nil, classify("SUBSCRIBE", err)
	}
	s.picture.takeTasks(tasks)
	return stream, nil
}

// follow applies events until the stream ends. The numbers are those of Event in master.proto.
func (s *subscription) follow(stream *eventStream) error {
	p := s.picture
	events := parts{
		3: each(func(e *master.Event_TaskAdded) {
			if t, live := s.convert.task(&e.Task); live {
				p.addTask(t)
			}
		}),
		4: each(p.updateTask),
		5: each(func(e *master.Event_AgentAdded) { p.addAgent(s.convert.agent(&e.Agent)) }),
		6: each(func(e *master.Event_AgentRemoved) { p.removeAgent(e.AgentID.Value) }),
		7: each(func(e *master.Event_FrameworkAdded) { p.putFramework(frameworkOf(&e.Framework)) }),
		8: each(func(e *master.Event_FrameworkUpdated) { p.putFramework(frameworkOf(&e.Framework)) }),
		9: each(func(e *master.Event_FrameworkRemoved) { p.removeFramework(e.FrameworkInfo.GetID().GetValue()) }),
	}
	for {
		switch err := stream.frames.frame(events); {
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return errClosed
		case err != nil:
			return fmt.Errorf("its event stream broke: %w", err)
		}
	}
}
