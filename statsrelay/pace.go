package statsrelay

import "time"

const (
	pollInterval = 500 * time.Millisecond
	// A busy directory is polled more often for a while, so that no generation comes and goes unseen.
	busyInterval = 25 * time.Millisecond
	busyFor      = time.Second

	// Reading may take this part of a core on average, and save up for cpuBurst.
	cpuShare = 0.5
	cpuBurst = 30 * time.Second

	// defaultRateKB holds a directory back only while the CPU or the spool is short.
	defaultRateKB = 1024
	rateBurst     = 4 * time.Second
	// Time spent on a directory counts against its rate too, at this many bytes a
	// second, so that neither costly text nor huge directories can take a whole core.
	bytesPerBusySecond = 10 << 20
)

// An allowance is the time up to which something's use has been paid for.
type allowance struct{ paidUntil time.Time }

func (a allowance) spent(now time.Time) bool { return now.Before(a.paidUntil) }

// charge takes so many seconds of the allowance, of which up to burst can have been saved.
func (a *allowance) charge(now time.Time, seconds float64, burst time.Duration) {
	if earliest := now.Add(-burst); a.paidUntil.Before(earliest) {
		a.paidUntil = earliest
	}
	a.paidUntil = a.paidUntil.Add(time.Duration(seconds * float64(time.Second)))
}

// pace says when a directory has its next turn.
type pace struct {
	due       bool // it has not had one in this round
	busyUntil time.Time
	rate      allowance
	lookAfter time.Time // for as long as it may not read
}

// rateKB gives each directory's rate for now, or 0 for no limit.
func (r *reader) rateKB(now time.Time) int64 {
	limits := r.cfg.Limits
	if limits.RateKB == 0 && (r.cpu.spent(now) || r.queue.Size() >= limits.SpoolMB<<20/2) {
		return defaultRateKB
	}
	return limits.RateKB
}

func (r *reader) mayRead(s *scope, now time.Time) bool {
	return r.paused == "" && (!s.rate.spent(now) || r.rateKB(now) == 0)
}

// charge makes a directory pay for the bytes and the time that it has taken since start.
func (r *reader) charge(s *scope, start time.Time, bytes int64) {
	busy := time.Since(start).Seconds()
	if rate := r.rateKB(start); rate == 0 {
		s.rate = allowance{}
	} else {
		s.rate.charge(start, max(float64(bytes), busy*bytesPerBusySecond)/float64(rate<<10), rateBurst)
	}
	if !r.cpu.spent(start.Add(rateBurst)) {
		r.cpu.charge(start, busy/cpuShare, cpuBurst)
	}
}
