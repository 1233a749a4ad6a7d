package restart

import (
	"path/filepath"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

// A phase says what recovery has to do.
type phase string

const (
	settling   phase = "settling"   // the agent may be deactivated or draining
	restarting phase = "restarting" // the agent may be stopped, and its files half swapped
	committed  phase = "committed"  // the agent has run with the new values
	hooking    phase = "hooking"    // the hook may have begun, and the host may have rebooted
	undoing    phase = "undoing"    // the change has been given up
	closing    phase = "closing"    // only reactivation is left
	finished   phase = "finished"
)

// A journal records a change ahead of each act that would need undoing.
type journal struct {
	Phase  phase         `json:"phase"`
	Target change.Target `json:"target"`
	Result change.Result `json:"result"`
	// Began is when the deadline started to run.
	Began time.Time `json:"began,omitzero"`

	// Deactivated and Drained are true if we did that, and so may undo it.
	Deactivated bool `json:"deactivated,omitempty"`
	Drained     bool `json:"drained,omitempty"`
	// Decommissioned are the tasks that have been signalled to leave.
	Decommissioned []change.TaskKey `json:"decommissioned,omitempty"`
	// Found is the agent's total before our first reservation call, if any.
	Found resources.List `json:"found,omitempty"`

	Restart *restartRecord `json:"restart,omitempty"`
	Hook    *hookRecord    `json:"hook,omitempty"`

	// Previous holds the last few results, so that no change runs twice.
	Previous []change.Result `json:"earlier,omitempty"`
}

// A restartRecord is all that it takes to finish a restart, or to roll it back,
// with no help from the network.
type restartRecord struct {
	Old   change.State `json:"old"`
	New   change.State `json:"new"`
	Files swap.Set     `json:"files"`
	// Process is the start time of the process that is stopped.
	Process time.Time `json:"process"`
	// Since is the registration that the master had before the stop.
	Since time.Time `json:"since"`
	// At is when the stop was decided.
	At time.Time `json:"at"`
	// StopBy is how long a stop that was not seen to its end may yet take effect.
	StopBy time.Time `json:"stop_by,omitzero"`
	// Logs are the files in which the agent may say why it exited.
	Logs []string `json:"logs,omitempty"`
	// Repeated is true once the agent has been restarted for a stale master.
	Repeated bool `json:"repeated,omitempty"`
	// Revival is true if the agent was down to begin with.
	Revival bool `json:"revival,omitempty"`
	// Dependents are the services that stop with the agent.
	Dependents []string `json:"dependents,omitempty"`
	ledger
}

// reserves reports whether reservations are to move once the agent is back.
func (rec *restartRecord) reserves() bool {
	missing, surplus := plan.Outstanding(rec.Old.Total, rec.New.Total)
	return len(missing)+len(surplus) > 0
}

const resultsKept = 16

func (h *Host) journalPath() string { return filepath.Join(h.StateDir, "journal.json") }

func (h *Host) readJournal() (journal, error) { return readState[journal](h.journalPath()) }

// agentFiles returns those files of a restart that the agent itself reads.
func (h *Host) agentFiles(rec *restartRecord) swap.Set { return rec.Files.Without(h.managedPath()) }

func (j journal) unfinished() bool { return j.Phase != "" && j.Phase != finished }

// results returns the results on record, newest first.
func (j journal) results() []change.Result {
	if j.Phase != finished {
		return j.Previous
	}
	all := append([]change.Result{j.Result}, j.Previous...)
	return all[:min(len(all), resultsKept)]
}

// next returns the journal of a change that follows the finished j.
func (j journal) next(id string, t change.Target) journal {
	previous := j.results()
	return journal{Phase: settling, Target: t, Result: change.Result{ID: id}, Previous: previous}
}
