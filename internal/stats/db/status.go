package db

// A Status says whether a task runs. A file on a host has none.
type Status string

// The statuses.
const (
	Running Status = "running"
	Ended   Status = "ended"
	// Unknown is for a task that is not known to run, and of whose end its node has said nothing.
	Unknown Status = "unknown"
)

// LiveTasks has the tasks that the master shows. It is nil if that cannot be told.
type LiveTasks map[LiveTask]bool

// A LiveTask is a task's ID with its framework's, since IDs repeat between frameworks.
type LiveTask struct{ FrameworkID, ID string }

// Mark gives last values their status.
func (live LiveTasks) Mark(records []Record) {
	for i, r := range records {
		records[i].Status = live.statusOf(r)
	}
}

// statusOf takes the master's word that a task does not run, since a node that is lost never reports its end.
func (live LiveTasks) statusOf(r Record) Status {
	switch {
	case r.Task == "":
		return ""
	case r.Run != nil && !r.Run.Ended.IsZero():
		return Ended
	case live[LiveTask{r.FrameworkID, r.Task}], live == nil && r.Run != nil:
		return Running
	}
	return Unknown
}
