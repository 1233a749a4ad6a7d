package restart

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
)

// Run makes the change called id, or takes it up where a crash left it. For an
// id that has finished it returns the result on record and does nothing.
//
// An error means that there is no result yet: the host is busy, or ctx ended.
// Between the stop and the start, the end of ctx is not heeded.
func (h *Host) Run(ctx context.Context, id string, t change.Target, link Link) (change.Result, error) {
	unlock, err := h.lock(ctx)
	if err != nil {
		return change.Result{}, err
	}
	defer unlock()
	j, err := h.readJournal()
	if err != nil {
		return change.Result{}, err
	}
	if i := slices.IndexFunc(j.results(), func(r change.Result) bool { return r.ID == id }); i >= 0 {
		return j.results()[i], nil
	}
	switch {
	case !j.unfinished():
		j = j.next(id, t)
	case j.Result.ID != id:
		return change.Result{}, fmt.Errorf("change %s was interrupted, and must be run to its end first", j.Result.ID)
	case j.Restart != nil && h.CheckSetUp() != nil:
		return change.Result{}, fmt.Errorf("change %s was interrupted in its restart, and %w", id, h.CheckSetUp())
	case h.partlyApplied(j):
		// Prestart leaves this to whoever has the lock, and at boot the agent is
		// about to start. What fails here is tried again below.
		_ = h.repair(j)
	}
	return (&run{Host: h, journal: j, link: link, unheld: map[change.TaskRef]error{}}).drive(ctx)
}

// Unfinished returns the ID of the change that is running or was interrupted,
// or "" if there is none. Passing that ID to Run takes the change up again.
func (h *Host) Unfinished() (string, error) {
	j, err := h.readJournal()
	if !j.unfinished() {
		return "", err
	}
	return j.Result.ID, nil
}

// A run is one process's work on one change.
type run struct {
	*Host
	journal
	link Link

	last         change.Progress
	probe        probe
	allowed      time.Time                // when the gates last allowed the change
	reviewed     []review                 // the tasks whose moves the gates have allowed
	signalled    map[string]time.Time     // when each idle executor first got SIGTERM
	emptied      time.Time                // when a drain was first seen to wait only for acknowledgements
	held         time.Time                // when the hold was last renewed
	unheld       map[change.TaskRef]error // holds that failed, though nothing foretold it
	harmRecorded bool                     // harm.json has been written
	cleared      bool                     // this process has seen the node empty, just ahead of its hook
}

// An abort is an error that gives a change up.
type abort struct {
	outcome change.Outcome
	error
}

func (a abort) Unwrap() error { return a.error }

func (r *run) drive(ctx context.Context) (change.Result, error) {
	phases := map[phase]func(context.Context) error{
		settling:   r.settle,
		restarting: r.resumeRestart,
		committed:  r.complete,
		hooking:    r.maintain,
		undoing:    r.undo,
		closing:    r.close,
	}
	for r.Phase != finished {
		step, ok := phases[r.Phase]
		if !ok {
			return change.Result{}, fmt.Errorf("%s: unknown phase %q", r.journalPath(), r.Phase)
		}
		if err := r.giveUpOn(step(ctx)); err != nil {
			// Nobody may be left to end the hold for a while.
			if r.Agent.Health(context.WithoutCancel(ctx)) == Up {
				r.release(ctx)
			}
			return change.Result{}, err
		}
	}
	return r.Result, nil
}

// giveUpOn turns an abort into the phase of undoing. It returns any other error.
func (r *run) giveUpOn(err error) error {
	var aborted abort
	if !errors.As(err, &aborted) {
		return err
	}
	r.Result.Outcome, r.Result.Error = aborted.outcome, aborted.Error()
	r.enter(undoing)
	return nil
}

// record writes the journal ahead of an act, which must not go on if it fails.
func (r *run) record() error {
	if err := writeState(r.journalPath(), r.journal); err != nil {
		return abort{change.Refused, fmt.Errorf("write journal: %w", err)}
	}
	return nil
}

// enter moves to a phase that needs no record to be safe: recovery from the
// phase before comes to an end as sound. So a full disk cannot stop a rollback.
func (r *run) enter(p phase) {
	r.Phase = p
	_ = r.record() // finish reports a failure that lasts
}

func (r *run) note(text string) {
	if !slices.Contains(r.Result.Notes, text) {
		r.Result.Notes = append(r.Result.Notes, text)
	}
}

func (r *run) report(step change.Step, detail string) {
	r.reportProgress(change.Progress{Step: step, Detail: detail, Change: r.Result.Change})
}

func (r *run) reportProgress(p change.Progress) {
	if p.Step != r.last.Step || p.Detail != r.last.Detail || !slices.Equal(p.Moving, r.last.Moving) {
		r.last = p
		r.link.Report(p)
	}
}

var errCancelled = errors.New("cancelled")

// checkDeadline ends a change that is past its deadline and waiting for
// something. One that is still getting on is left to.
func (r *run) checkDeadline(control change.Control) error {
	if limit := control.Policy.Limit(); r.last.Detail != "" && time.Since(r.Began) > limit {
		return abort{change.Expired, fmt.Errorf("the deadline of %s passed: %s", limit, r.last.Detail)}
	}
	return nil
}

// await reports what a poll is waiting for, and returns the poll's "not yet".
func (r *run) await(step change.Step, detail string) (bool, error) {
	r.report(step, detail)
	return false, nil
}

// afterCall is what a poll returns once it has asked something of the master.
// It looks again unless the refusal is for good.
func (r *run) afterCall(step change.Step, err error) (bool, error) {
	switch {
	case err == nil:
		return false, nil
	case errors.Is(err, change.ErrRevoked):
		return false, abort{change.Cancelled, err}
	case errors.Is(err, change.ErrDenied):
		return false, abort{change.Refused, err}
	}
	return r.await(step, err.Error())
}
