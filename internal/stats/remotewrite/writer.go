// Package remotewrite sends the stats history on to a receiver of Prometheus remote write 1.0.
package remotewrite

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/series"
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
	// staleBits are the NaN by which Prometheus knows that a series has ended.
	staleBits = 0x7ff0000000000002
)

// A Writer follows the history and sends it on. Its position is saved, so
// neither an outage nor a restart leaves a gap.
type Writer struct {
	db      *db.DB
	url     string
	log     *slog.Logger
	written atomic.Uint64

	feed   *db.Feed // nil until it has been opened
	series series.Set
	// sent has the time of each series' newest sample, in milliseconds. It outlasts a series, which may come back.
	sent     map[uint64]int64
	forgotAt time.Time
}

// New returns a writer to a URL that CheckURL has passed.
func New(history *db.DB, url string, log *slog.Logger) *Writer {
	return &Writer{db: history, url: url, log: log, sent: map[uint64]int64{}}
}

// Written counts the samples that the receiver has accepted.
func (w *Writer) Written() uint64 { return w.written.Load() }

// Run sends until ctx ends.
func (w *Writer) Run(ctx context.Context) {
	failures := backoff.Backoff{Log: w.log, What: "stats: remote write cannot use the history"}
	for ctx.Err() == nil {
		arrived := w.db.Arrived()
		more, err := w.step(ctx, time.Now())
		if failures.After(ctx, err) && !more {
			backoff.Sleep(ctx, time.Hour, arrived)
		}
	}
}

// step sends the next stretch of the history, and reports whether there was one.
func (w *Writer) step(ctx context.Context, now time.Time) (bool, error) {
	if w.feed == nil {
		// What was sent before a restart says which series there are to end.
		feed, err := w.db.OpenFeed(func(e db.Entry) { w.add(newRound(now), e) })
		if err != nil {
			return false, err
		}
		w.feed = feed
	}
	w.forget(now)
	r := newRound(now)
	missed, err := w.feed.Next(roundRecords, func(e db.Entry) { w.add(r, e) })
	r.note(stats.Origin{}, missed, "retention removed records before the receiver took them")
	if len(r.parts)+len(r.found) == 0 {
		return false, err
	}
	return true, errors.Join(err, w.deliver(ctx, r))
}

func (w *Writer) forget(now time.Time) {
	if now.Sub(w.forgotAt) < time.Minute {
		return
	}
	w.forgotAt = now
	w.series.Forget(now)
	alive, recent := map[uint64]bool{}, now.Add(-time.Minute).UnixMilli()
	for s := range w.series.All() {
		alive[s.ID] = true
	}
	maps.DeleteFunc(w.sent, func(id uint64, millis int64) bool { return !alive[id] && millis < recent })
}

// A round is the next stretch of the history, ready to be sent.
type round struct {
	now   time.Time
	parts map[stats.Origin]*part
	found []db.Finding
}

func newRound(now time.Time) *round { return &round{now: now, parts: map[stats.Origin]*part{}} }

func (r *round) note(o stats.Origin, count uint64, message string) {
	if count > 0 {
		r.found = append(r.found, db.Findings(o, wire.Problem{Reason: wire.RemoteWrite, Count: count, Message: message})...)
	}
}

// A part is the samples of one file in one round.
type part struct {
	series  []*series.Series
	samples map[uint64][]sample // by series
	count   uint64
}

func (r *round) partOf(o stats.Origin) *part {
	if r.parts[o] == nil {
		r.parts[o] = &part{samples: map[uint64][]sample{}}
	}
	return r.parts[o]
}

type sample struct {
	millis int64
	value  float64
}

func (w *Writer) put(p *part, s *series.Series, next sample) {
	if p.samples[s.ID] == nil {
		p.series = append(p.series, s)
	}
	p.samples[s.ID], w.sent[s.ID] = append(p.samples[s.ID], next), next.millis
	p.count++
}

func (w *Writer) add(r *round, e db.Entry) {
	p := r.partOf(e.Origin)
	var crowded, early uint64
	horizon := r.now.Add(maxAhead).UnixMilli()
	w.series.OnSample = func(s *series.Series, nanos int64) {
		millis, sent := nanos/1e6, w.sent[s.ID]
		switch at := max(millis, sent+1); {
		case millis > horizon:
			early++
		case at-millis <= maxNudge.Milliseconds():
			w.put(p, s, sample{at, s.Value})
		default:
			crowded++
			if earlier := p.samples[s.ID]; earlier != nil && sent-millis <= maxNudge.Milliseconds() {
				earlier[len(earlier)-1].value = s.Value // so that a burst ends on its last value
			}
		}
	}
	w.series.OnEnd = func(row, _ *series.Row, nanos int64) {
		for s := range row.Series() {
			if sent, ok := w.sent[s.ID]; ok {
				w.put(r.partOf(row.Origin()), s, sample{max(min(nanos/1e6, r.now.UnixMilli()), sent+1), math.Float64frombits(staleBits)})
			}
		}
	}
	r.found = append(r.found, db.Findings(e.Origin, w.series.Add(e.Origin, e.Records, r.now)...)...)
	if e.EndsTask() {
		w.series.End(e.Origin.Writer(), e.Run.Ended.UnixNano())
	}
	r.note(e.Origin, crowded, "Prometheus takes one sample a millisecond for each series, in order of time; write less often, and with rising times")
	r.note(e.Origin, early, fmt.Sprintf("times more than %v ahead are not sent; check the job's clock, or set timezone", maxAhead))
}

// deliver sends a round, and saves the position after it.
func (w *Writer) deliver(ctx context.Context, r *round) error {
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
	w.written.Add(written)
	return w.feed.Save(r.found)
}
