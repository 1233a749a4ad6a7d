package mover

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/internal/framework"
)

const (
	// callLimit runs from before the write that precedes a call. A leader that is paused
	// after that write, and replaced, therefore does not make the call when it wakes.
	callLimit = 10 * time.Second
	// orphanLimit is how long a surge outlasts its framework.
	orphanLimit = time.Hour
)

// dueCall reports whether it is for attrctl to make the first call for a task now. The node's advice says why not.
func (c *Controller) dueCall(s snapshot, r request) (_ way, due bool) {
	w, obstacle := s.wayOf(r.task, r.policy)
	return w, obstacle == nil && (w.kill != nil || w.Scaler != nil) && c.whyResting(r.task.Job) == ""
}

// begin makes the first call for a task, if that is still due.
func (c *Controller) begin(ctx context.Context, r request) error {
	way, due := c.dueCall(c.snapshot(r.policy.Kill), r)
	if !due {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	if way.kill != nil {
		return c.kill(ctx, r, way)
	}
	return c.surge(ctx, r, way)
}

// open stores a new record ahead of its first call, unless its node has stopped asking.
func (c *Controller) open(r request, surge *state.Surge) (stored bool, err error) {
	surge.Job, surge.Task, surge.Node, surge.Since, surge.Sent = r.task.Job, r.task.ID, r.node, time.Now(), time.Now()
	err = c.state.Write(func(tx *state.Tx) {
		if n := tx.Node(r.node); asksForMoves(tx.View, n) {
			surge.Operation, stored = n.Grant.Operation(), true
			tx.SaveSurge(*surge)
			tx.Log("moving a task", "task", surge.Task, "node", r.node, "job", surge.Name, "phase", surge.Phase, "count", surge.Count)
		}
	})
	return stored && err == nil, err
}

// kill has a framework kill a task. The record keeps anyone from counting on that task meanwhile.
func (c *Controller) kill(ctx context.Context, r request, w way) error {
	record := state.Surge{Name: r.task.Job.Name, Phase: state.Killing, Count: w.count, Waiting: "it is being killed"}
	if stored, err := c.open(r, &record); !stored {
		return err
	}
	switch err := w.kill(ctx); {
	case errors.Is(err, framework.ErrRefused):
		c.rest(record.Job, err.Error())
		return c.state.Write(func(tx *state.Tx) { tx.EndSurge(record) })
	case err != nil:
		c.log.Warn("a request to kill a task got no answer", "task", record.Task, "error", err)
		return nil
	}
	record.Sent = time.Time{}
	return c.state.Write(func(tx *state.Tx) { tx.SaveSurge(record) })
}

// surge raises the count of a task's job.
func (c *Controller) surge(ctx context.Context, r request, w way) error {
	job, err := w.Scaler.Read(ctx)
	if err != nil {
		c.rest(r.task.Job, err.Error())
		return nil
	}
	// The proof of the fit holds only for the job that it was made for.
	proved := w.Scaler.Latest()
	if !job.Version.Equal(proved.Version) || job.Deployment != "" || !slices.Equal(job.Replicas, proved.Replicas) {
		return nil
	}
	surge := state.Surge{
		Name: job.Name, Phase: state.Raising, Count: job.Count, Places: w.places, Version: job.Version,
		Waiting: "its replacement is being asked for",
	}
	if stored, err := c.open(r, &surge); !stored {
		return err
	}
	version, err := w.Scaler.Scale(ctx, surge.Count+1)
	switch {
	case errors.Is(err, framework.ErrRefused):
		c.rest(surge.Job, err.Error())
		return c.state.Write(func(tx *state.Tx) { tx.EndSurge(surge) })
	case err != nil || version.IsZero():
		c.log.Warn("a request to raise a count got no answer", "job", surge.Name, "error", err)
		return nil // the job's version will show what happened
	}
	surge.Phase, surge.Version, surge.Sent = state.Raised, version, time.Time{}
	return c.state.Write(func(tx *state.Tx) { tx.SaveSurge(surge) })
}

// advance takes one step of a surge.
func (c *Controller) advance(ctx context.Context, surge state.Surge) error {
	var scaler framework.Scaler
	c.state.Read(func(v *state.View) { scaler = v.Frameworks().Of(surge.Job.Framework).Scaler(surge.Job) })
	ctx, cancel := context.WithTimeout(ctx, callLimit)
	defer cancel()
	job, failure := framework.Scale{}, errors.New("its framework is not answering; check it, and --marathon")
	if scaler != nil && surge.HoldsCount() {
		job, failure = scaler.Read(ctx)
	}

	var d decision
	err := c.state.Write(func(tx *state.Tx) {
		n := tx.Node(surge.Node)
		wanted := mayMove(tx.View, n)
		switch s := snapshotOf(tx, false); {
		case !surge.HoldsCount():
			d = s.awaitEnd(surge)
		case errors.Is(failure, framework.ErrGone), s.isOrphan(surge):
			d = decision{surge: surge, act: end}
		case failure != nil:
			d = waitFor(surge, failure.Error())
		default:
			d = s.decide(surge, job, wanted)
		}
		record(tx, surge, d)
		tellOperation(tx, d, wanted)
	})
	if d.warning != "" {
		c.rest(surge.Job, d.warning)
	}
	if err != nil || d.act != remove {
		return err
	}
	return c.lower(ctx, d.surge, scaler)
}

// lower makes the last call of a surge. Whether that has lowered the count shows at the next read.
func (c *Controller) lower(ctx context.Context, surge state.Surge, scaler framework.Scaler) error {
	err := scaler.Remove(ctx, surge.Task)
	switch {
	case errors.Is(err, framework.ErrRefused):
		surge.Phase, surge.Waiting = state.Raised, err.Error()
	case err != nil:
		c.log.Warn("a request to lower a count got no answer", "job", surge.Name, "error", err)
		return nil
	}
	surge.Sent = time.Time{}
	return c.state.Write(func(tx *state.Tx) { tx.SaveSurge(surge) })
}

// isOrphan reports whether a surge's framework has been torn down. A new master lists none at first.
func (s snapshot) isOrphan(surge state.Surge) bool {
	return s.cluster.Doubt(s.now) == "" && s.cluster.Frameworks[surge.Job.Framework] == nil &&
		s.now.Sub(surge.Since) > orphanLimit && s.now.Sub(s.cluster.Elected) > orphanLimit
}

// record stores a decision, unless only its words are new.
func record(tx *state.Tx, old state.Surge, d decision) {
	old.Waiting = d.surge.Waiting
	switch {
	case d.act == end:
		tx.EndSurge(d.surge)
		tx.Log("a surge has ended", "job", old.Name, "phase", d.surge.Phase, "warning", d.warning)
	case d.surge != old:
		tx.SaveSurge(d.surge)
	default:
		tx.NoteSurge(d.surge)
	}
}

// tellOperation keeps a warning on the operation for as long as a surge outlasts its
// grant, and leaves one for good if the count is not what it was.
func tellOperation(tx *state.Tx, d decision, wanted bool) {
	op := tx.Operation(d.surge.Operation)
	if op == nil {
		return
	}
	warnings := slices.DeleteFunc(slices.Clone(op.Warnings), func(w string) bool { return strings.HasPrefix(w, d.surge.Subject()) })
	switch {
	case d.warning != "" && !slices.Contains(warnings, d.warning):
		warnings = append(warnings, d.warning)
	case d.act == wait && !wanted && d.surge.Phase == state.Raised:
		warnings = append(warnings, d.surge.String())
	}
	if !slices.Equal(slices.Sorted(slices.Values(warnings)), slices.Sorted(slices.Values(op.Warnings))) {
		rec := op.OperationRecord
		rec.Warnings = warnings
		tx.SaveOperation(rec)
	}
}
