package statsrelay

import (
	"context"
	"time"

	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// send empties the spool, oldest first and one request at a time, which keeps
// records in order.
func (r *reader) send(ctx context.Context) {
	trouble := backoff.Backoff{Log: r.cfg.Log, What: "stats: cannot send to the server; will keep trying"}
	for ctx.Err() == nil {
		if sent, err := r.sendNext(ctx); trouble.After(ctx, err) && !sent {
			backoff.Sleep(ctx, time.Hour, r.queued)
		}
	}
}

func (r *reader) sendNext(ctx context.Context) (sent bool, err error) {
	request, err := r.queue.Next()
	if err != nil || request.Empty() {
		return false, err
	}
	if len(request.Data) > 0 {
		ctx, cancel := context.WithTimeout(ctx, sendTimeout)
		defer cancel()
		if err := r.cfg.Sender.Send(ctx, request.Data); err != nil {
			return false, err
		}
	}
	if err := r.queue.Ack(request); err != nil {
		return false, err
	}
	r.damaged.Add(uint64(request.Damaged))
	return true, nil
}
