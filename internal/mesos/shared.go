package mesos

import (
	"context"

	"golang.org/x/sync/singleflight"
)

// A sharedRead is a costly read of which one runs at a time, for all who wait.
type sharedRead[T any] struct{ flight singleflight.Group }

// do joins the read that is running, or starts one. It runs on if its callers
// give up, since hanging up would not stop the work at the other end.
func (s *sharedRead[T]) do(ctx context.Context, read func(context.Context) (T, error)) (value T, err error) {
	select {
	case result := <-s.flight.DoChan("", func() (any, error) { return read(context.WithoutCancel(ctx)) }):
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}
