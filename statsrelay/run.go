package statsrelay

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/follow"
)

// A user is a task as one directory knows it: the owner of a sandbox, or the user of a volume.
type user struct {
	Task
	// Mount says which of the task's Volumes the directory is, if it is one.
	Mount string `json:"mount,omitempty"`
	// Attributes are the agent's as of when the task last ran.
	Attributes wire.Attributes `json:"attributes,omitempty"`
	// HasStats is set once the server has been told of the task, and Closed once it has been told all.
	HasStats bool `json:"has_stats,omitempty"`
	Closed   bool `json:"closed,omitempty"`

	// unread says that a volume has yet to be read for this task.
	unread bool
}

func sameUser(a, b user) bool {
	return sameTask(a.Task, b.Task) && a.Mount == b.Mount && a.Attributes == b.Attributes
}

func (u *user) source() wire.Source {
	return wire.Source{FrameworkID: u.FrameworkID, Framework: u.Framework, Task: u.ID, TaskName: u.Name}
}

// userOf finds a task among those of a directory.
func userOf(users []user, framework, task string) *user {
	if i := slices.IndexFunc(users, func(u user) bool { return u.ID == task && u.FrameworkID == framework }); i >= 0 {
		return &users[i]
	}
	return nil
}

// follows carries over what was known of a task before the latest listing.
func (u *user) follows(before *user) {
	if before == nil {
		return
	}
	u.HasStats, u.unread = before.HasStats, !before.Closed
	if u.Ended {
		u.Attributes, u.Closed = before.Attributes, before.Closed
	}
}

// emit adds a chunk to the batch, after news of its task if it is the task's first.
func (r *reader) emit(s *scope, c wire.Chunk) {
	c.Attributes = r.agent.Attributes
	if u := userOf(s.users, c.Source.FrameworkID, c.Source.Task); u != nil {
		if c.Attributes = u.Attributes; !u.HasStats {
			u.HasStats = true
			r.tell(u, false)
		}
	}
	r.body = c.Append(r.body)
}

func (r *reader) tell(u *user, ended bool) {
	run := wire.Run{Labels: maps.Clone(u.Labels), Started: u.Started}
	maps.DeleteFunc(run.Labels, func(key, _ string) bool { return strings.HasPrefix(key, labelPrefix) })
	if o := u.Outcome; ended {
		run.Ended, run.State, run.Reason, run.Message = o.Time, o.State, o.Reason, o.Message
		if run.Ended.IsZero() {
			run.Ended = time.Now()
		}
	}
	r.body = wire.Chunk{Source: u.source(), Attributes: u.Attributes, Run: &run}.Append(r.body)
}

// closeRun tells the server that a task has ended, and has no more records in this directory.
func (r *reader) closeRun(s *scope, u *user) {
	if u.Closed {
		return
	}
	if rule, ok := labelRule(u.Labels); ok && rule.Err == nil && u.answersFor(rule.Glob) && s.directory.Unmatched(rule.Glob) {
		c := wire.Chunk{Source: u.source(), Problems: []wire.Problem{{Reason: wire.Missing, Count: 1, Message: fmt.Sprintf(
			"the task ended, and its label %spath matched no file; check where the task writes, relative to its sandbox", labelPrefix)}}}
		c.Source.File = rule.Glob
		r.emit(s, c)
	}
	if u.HasStats {
		r.tell(u, true)
	}
	u.Closed, r.dirty[s.key] = true, s
}

// answersFor reports whether this directory is the only one of the task's in which a glob can match.
func (u *user) answersFor(glob string) bool {
	if u.Mount != "" {
		return strings.HasPrefix(glob, u.Mount+"/")
	}
	return !slices.ContainsFunc(slices.Collect(maps.Keys(u.Volumes)), func(name string) bool { return follow.Reaches(glob, name) })
}
