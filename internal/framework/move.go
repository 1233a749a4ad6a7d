package framework

import (
	"context"
	"errors"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
)

// A Move is how one task is moved. One of its fields is set.
type Move struct {
	// Decommission names the signal by which the task's node asks it to finish its work and leave.
	Decommission string
	// Scaler starts a replacement first, and then takes the task away.
	Scaler Scaler
}

// A Scaler changes how many tasks one job has. It never overrules a deployment. An error
// that is neither ErrRefused nor ErrGone leaves the outcome of a call unknown.
type Scaler interface {
	// Latest returns the job as of the adapter's last read, and Read as it is now.
	Latest() Scale
	Read(ctx context.Context) (Scale, error)
	// Needs returns the role and the size of one more task.
	Needs() (role string, size cluster.Size)
	// Fits reports whether the framework is sure to accept a as the place for one more task.
	Fits(a *cluster.Agent) bool
	// Scale sets the count, and returns the job's new version.
	Scale(ctx context.Context, count int) (version time.Time, err error)
	// Remove kills one task, and lowers the count by one. For a task that has gone, it lowers nothing.
	Remove(ctx context.Context, taskID string) error
}

var (
	// ErrRefused marks a call that has changed nothing.
	ErrRefused = errors.New("refused")
	// ErrGone marks a job that has been deleted.
	ErrGone = errors.New("the job no longer exists")
)

// A Scale is one job as its framework has it.
type Scale struct {
	// Name is the job's, as its framework's users know it.
	Name  string
	Count int
	// Version is when the job was last changed, by the framework's clock. Rescaled is
	// true if that change was to the count alone.
	Version  time.Time
	Rescaled bool
	// Deployment, if set, is the ID of one that is under way, and that locks the job.
	Deployment string
	// Replicas are the tasks that have been placed and have not ended, oldest first.
	Replicas []Replica
}

// A Replica is a task as its framework has it.
type Replica struct {
	ID string
	// Ready is true if it runs, and passes the framework's checks.
	Ready bool
}

// Advise asks about each task of a, for a change that leaves the agent as h. It says
// which tasks could be moved in principle, and not whether there is room for them.
func (r Reports) Advise(a *cluster.Agent, h Host) change.Advice {
	var tasks []change.TaskAdvice
	for _, t := range a.Tasks {
		advice := change.TaskAdvice{TaskKey: change.TaskKey{FrameworkID: t.Job.Framework, ID: t.ID}}
		answers := r.byID[t.Job.Framework]
		if answers == nil {
			if advice.Note = r.problemOf(t.Job.Framework); advice.Note != "" {
				advice.Pending = true
				tasks = append(tasks, advice)
			}
			continue
		}
		advice.Allowed = answers.Allowed(t, h) == Yes
		switch move, err := answers.Move(t); {
		case err != nil:
			advice.Note = err.Error()
		case move.Scaler != nil:
			advice.Movable, advice.Note = true, "its replacement is started first"
		default:
			advice.Movable, advice.Note, advice.Signal = true, "it is asked to finish its work and leave", move.Decommission
		}
		tasks = append(tasks, advice)
	}
	if tasks == nil {
		return change.Advice{}
	}
	return change.Advice{Attributes: h.Attributes, Tasks: tasks}
}

// problemOf says why a framework that has an adapter gave no answers, or returns "".
func (r Reports) problemOf(frameworkID string) string {
	for _, report := range r.All {
		if report.Framework == frameworkID && report.Problem != "" {
			return report.Kind + " has not answered: " + report.Problem
		}
	}
	return ""
}
