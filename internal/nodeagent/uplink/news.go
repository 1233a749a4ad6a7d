package uplink

import (
	"cmp"
	"context"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// post adds to the next report.
func (l *Link) post(add func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	add()
	backoff.Notify(l.newNews)
}

// Status posts a status, a result, or both, which the server then shows together.
func (l *Link) Status(st *change.Status, result *change.Result) {
	l.post(func() {
		if st != nil {
			l.outbox.Status, l.latest.Status = st, st
		}
		if result != nil {
			l.outbox.Result, l.outbox.Progress, l.latest.Progress = result, nil, nil
		}
	})
}

// Facts posts the host's facts. They go with this status and every later one.
func (l *Link) Facts(f api.Facts) {
	l.post(func() { l.outbox.Status, l.latest.Facts = l.latest.Status, &f })
}

// progressDelay is how long progress waits to be overtaken. Most steps are over by
// then, and a report of each would cost the server more than the change does.
const progressDelay = 100 * time.Millisecond

// Progress posts how far the change under a grant is.
func (l *Link) Progress(grantID string, p change.Progress) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if urgent(&p) || urgent(l.latest.Progress) {
		backoff.Notify(l.newNews)
	} else if l.outbox.Progress == nil {
		time.AfterFunc(progressDelay, func() { backoff.Notify(l.newNews) })
	}
	l.outbox.GrantID, l.outbox.Progress = grantID, &p
	l.latest.GrantID, l.latest.Progress = grantID, &p
}

// urgent reports whether the server decides anything by p, and so must learn at
// once when it begins and ends.
func urgent(p *change.Progress) bool {
	return p != nil && (p.Step == change.StepWait || p.Step == change.StepHold || p.Verdict != nil)
}

// Answer posts the answer to a preview.
func (l *Link) Answer(plan change.Result) {
	l.post(func() { l.outbox.Previews = append(l.outbox.Previews, plan) })
}

// Latest returns the status, facts and progress that were last posted.
func (l *Link) Latest() api.Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.latest
}

func (l *Link) reportLoop(ctx context.Context, client *api.Client) {
	retry := backoff.Backoff{Log: l.log, What: "report to attrctl"}
	for ; ctx.Err() == nil; backoff.Sleep(ctx, time.Hour, l.newNews) {
		// The next poll that is answered wakes the loop.
		if l.Connected() {
			retry.After(ctx, l.send(ctx, client))
		}
	}
}

// send makes a report of the outbox, unless that is empty. What is not
// acknowledged is posted again.
func (l *Link) send(ctx context.Context, client *api.Client) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	l.mu.Lock()
	r := l.outbox
	if l.outbox = (api.Report{}); r.Status != nil {
		r.Facts = l.latest.Facts
	}
	l.mu.Unlock()
	if r.Status == nil && r.Progress == nil && r.Result == nil && len(r.Previews) == 0 {
		return nil
	}
	err := l.deliver(ctx, client, r)
	if err != nil {
		// What has come in since is newer. Previews are not worth keeping.
		l.post(func() {
			next := &l.outbox
			next.Status, next.Result = cmp.Or(next.Status, r.Status), cmp.Or(next.Result, r.Result)
			if next.Progress == nil {
				next.GrantID, next.Progress = r.GrantID, r.Progress
			}
		})
	}
	return err
}
