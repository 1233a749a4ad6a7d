package db

import (
	"context"
	"errors"
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

const (
	// roundRecords is about how many records are sent in one request.
	roundRecords = 2000
	// A sample that is not newer than its series' last is moved forward, by up
	// to this much. Prometheus holds one sample a millisecond, in order.
	maxNudge = time.Second
	// Prometheus refuses all samples an hour older than its newest, so one from
	// the future would shut out every other job.
	maxAhead = 10 * time.Minute
)

// A remoteWriter follows the history and sends it on. Its position is saved, so
// neither an outage nor a restart leaves a gap.
type remoteWriter struct {
	db       *DB
	series   *seriesSet
	forgotAt time.Time
}

func newRemoteWriter(db *DB) *remoteWriter { return &remoteWriter{db: db, series: newSeriesSet()} }

// A part is the samples of one file in one round.
type part struct {
	series  []*series
	samples map[*series][]sample
	count   uint64
}

type sample struct {
	millis int64
	value  float64
}

// A round is the next stretch of the history, ready to be sent.
type round struct {
	last  uint64 // zero if there was nothing new
	parts map[Origin]*part
	found []finding
}

func (w *remoteWriter) run(ctx context.Context) {
	for ctx.Err() == nil {
		arrived := w.db.Arrived()
		r, err := w.next(time.Now())
		if err == nil && r.last != 0 {
			if err = w.deliver(ctx, r); err == nil {
				continue
			}
		}
		if err != nil && ctx.Err() == nil {
			w.db.opts.Log.Error("stats: remote write cannot use the history", "error", err)
		}
		backoff.Sleep(ctx, time.Hour, arrived)
	}
}

func (w *remoteWriter) next(now time.Time) (*round, error) {
	if now.Sub(w.forgotAt) > time.Minute {
		w.series.forget(now)
		w.forgotAt = now
	}
	r := &round{parts: map[Origin]*part{}}
	return r, w.db.bolt.View(func(tx *bolt.Tx) error {
		meta := tx.Bucket(metaBucket)
		written, expired := number(meta.Get(writtenKey)), number(meta.Get(expiredKey))
		if written > 0 && written < expired {
			r.last = expired
			r.note(Origin{}, expired-written, "retention removed records before the receiver took them")
		}
		var count uint64
		for last, data := range chunksAfter(tx, "", written) {
			c, err := decodeChunk(data)
			if err != nil {
				return err
			}
			records, err := c.records()
			if err != nil {
				return err
			}
			w.add(r, c.origin(), records, now)
			if r.last, count = last, count+c.count; count >= roundRecords {
				break
			}
		}
		return nil
	})
}

func (r *round) note(o Origin, count uint64, message string) {
	if count > 0 {
		r.found = append(r.found, finding{o, wire.Problem{Reason: wire.RemoteWrite, Count: count, Message: message}})
	}
}

func (w *remoteWriter) add(r *round, o Origin, records wire.Records, now time.Time) {
	p := r.parts[o]
	if p == nil {
		p = &part{samples: map[*series][]sample{}}
		r.parts[o] = p
	}
	var crowded, early uint64
	horizon := now.Add(maxAhead).UnixMilli()
	over := w.series.add(o, records, now, func(s *series, nanos int64, value float64) {
		millis := nanos / 1e6
		switch at, earlier := max(millis, s.sent+1), p.samples[s]; {
		case millis > horizon:
			early++
		case at-millis <= maxNudge.Milliseconds():
			if earlier == nil {
				p.series = append(p.series, s)
			}
			p.samples[s], s.sent, p.count = append(earlier, sample{at, value}), at, p.count+1
		default:
			if crowded++; earlier != nil && s.sent-millis <= maxNudge.Milliseconds() {
				earlier[len(earlier)-1].value = value // so that a burst ends on its last value
			}
		}
	})
	r.note(o, over, tooManySeries)
	r.note(o, crowded, "Prometheus takes one sample a millisecond for each series, in order of time; write less often, and with rising times")
	r.note(o, early, fmt.Sprintf("times more than %v ahead are not sent; check the job's clock, or set timezone", maxAhead))
}

// deliver sends a round, and saves the position after it.
func (w *remoteWriter) deliver(ctx context.Context, r *round) error {
	var all []byte
	var written uint64
	for _, p := range r.parts {
		all, written = p.appendTo(all), written+p.count
	}
	err := w.post(ctx, all)
	if refusal, ok := errors.AsType[*refusal](err); ok {
		// Prometheus refuses a whole request for one sample that it dislikes.
		for o, p := range r.parts {
			if err = refusal; len(r.parts) > 1 {
				err = w.post(ctx, p.appendTo(nil))
			}
			if err != nil {
				r.note(o, p.count, err.Error())
				written -= p.count
			}
		}
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return w.db.bolt.Batch(func(tx *bolt.Tx) error {
		w.db.count(tx, func(t *Totals) { t.SamplesWritten += written })
		return errors.Join(w.db.putFindings(tx, r.found, time.Now()), tx.Bucket(metaBucket).Put(writtenKey, key(r.last)))
	})
}
