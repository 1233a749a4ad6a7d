package rollout

import "context"

// A signal wakes those who wait for something under the engine's lock to change.
type signal struct{ ch chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.ch == nil {
		s.ch = make(chan struct{})
	}
	return s.ch
}

func (s *signal) fire() {
	if s.ch != nil {
		close(s.ch)
		s.ch = nil
	}
}

// waitUntil gives up the lock until done is true or ctx ends.
func (e *Engine) waitUntil(ctx context.Context, s *signal, done func() bool) {
	for !done() && ctx.Err() == nil {
		changed := s.next()
		e.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		e.mu.Lock()
	}
}
