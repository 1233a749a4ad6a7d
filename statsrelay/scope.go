package statsrelay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/follow"
)

const (
	// grace is how long a sandbox is watched after its last task has ended: a
	// container may still be writing on its way out.
	grace = 10 * time.Second
	// sweepInterval is how often the offsets of deleted sandboxes are dropped.
	sweepInterval = time.Hour
)

// A scope is a directory with its share of the reader: a sandbox, or a directory on the host.
type scope struct {
	key       string
	directory follow.Directory
	tasks     []Task // none on the host

	awake     bool
	paidUntil time.Time
	ended     time.Time // zero while a task runs
}

// savedScope is a scope in the spool. Tasks are kept so that reading can go on
// while the agent is down, or has forgotten them.
type savedScope struct {
	Tasks []Task       `json:"tasks,omitempty"`
	State follow.State `json:"state"`
	Done  bool         `json:"done,omitempty"`
}

func (s *scope) saved() savedScope {
	return savedScope{Tasks: s.tasks, State: s.directory.State, Done: !s.awake}
}

func decodeScope(key string, data []byte) (saved savedScope, err error) {
	if err := json.Unmarshal(data, &saved); err != nil {
		return saved, fmt.Errorf("offsets for %q: %w", key, err)
	}
	return saved, nil
}

// restore takes up a directory that was being read. Others stay on disk until they are named again.
func (r *reader) restore(key string, data []byte) error {
	saved, err := decodeScope(key, data)
	switch s := r.scopes[key]; {
	case err != nil:
		return err
	case s != nil:
		s.directory.State = saved.State
	case len(saved.Tasks) > 0 && !saved.Done:
		r.assign(r.addSandbox(saved.Tasks[0], saved), saved.Tasks)
	}
	return nil
}

const keySeparator = "\x00"

func sandboxKey(t Task) string { return t.Sandbox + keySeparator + t.Dir }

func (r *reader) addSandbox(t Task, saved savedScope) *scope {
	s := &scope{key: sandboxKey(t), tasks: saved.Tasks}
	s.directory = follow.Directory{State: saved.State, Shared: r.shared, Root: t.Sandbox, Sub: t.Dir, Sandbox: true}
	r.scopes[s.key] = s
	return s
}

// recall makes sure of a scope for a task's sandbox, with any offsets saved for it.
// An agent lists only so many ended tasks, and after a restart it may list
// again those that it dropped days ago.
func (r *reader) recall(t Task) error {
	key := sandboxKey(t)
	if r.scopes[key] != nil {
		return nil
	}
	var saved savedScope
	data, err := r.queue.State(key)
	if data != nil {
		saved, err = decodeScope(key, data)
	}
	if err == nil {
		r.addSandbox(t, saved)
	}
	return err
}

// sweep drops the offsets of sandboxes that Mesos has deleted.
func (r *reader) sweep() error {
	if time.Since(r.swept) < sweepInterval {
		return nil
	}
	r.swept = time.Now()
	return r.queue.States(func(key string, _ []byte) error {
		if root, _, isSandbox := strings.Cut(key, keySeparator); isSandbox && r.scopes[key] == nil {
			if _, err := os.Lstat(root); errors.Is(err, fs.ErrNotExist) {
				r.dirty[key] = nil
			}
		}
		return nil
	})
}

func sameTask(a, b Task) bool {
	return a.ID == b.ID && a.Name == b.Name && a.FrameworkID == b.FrameworkID && a.Framework == b.Framework &&
		a.Sandbox == b.Sandbox && a.Dir == b.Dir && a.Ended == b.Ended && maps.Equal(a.Labels, b.Labels)
}

// setTasks takes in a new list from the agent.
func (r *reader) setTasks(listed []Task) error {
	r.tasks = append([]Task{}, listed...)
	bySandbox := map[string][]Task{}
	for _, t := range listed {
		t = t.trimmed()
		if len(r.sandboxRules)+len(t.Labels) > 0 {
			if err := r.recall(t); err != nil {
				return err
			}
			key := sandboxKey(t)
			bySandbox[key] = append(bySandbox[key], t)
		}
	}
	for key, s := range r.scopes {
		tasks := bySandbox[key]
		if !s.directory.Sandbox {
			continue
		}
		if tasks == nil {
			tasks = slices.Clone(s.tasks)
			for i := range tasks {
				tasks[i].Ended = true
			}
		}
		if tasks = byPrecedence(tasks, s.tasks); !slices.EqualFunc(tasks, s.tasks, sameTask) {
			r.assign(s, tasks)
			r.dirty[key] = s
		} else if !s.awake && bySandbox[key] == nil && r.dirty[key] == nil {
			delete(r.scopes, key)
		}
	}
	return r.sweep()
}

// byPrecedence orders the tasks that share a sandbox. Files that no label claims
// go to the first: the one that has run the longest, or else the last to have run.
func byPrecedence(tasks, before []Task) []Task {
	rank := func(t Task) int {
		i := slices.IndexFunc(before, func(b Task) bool { return b.ID == t.ID })
		switch {
		case t.Ended && i < 0:
			return len(before) + 1
		case t.Ended:
			return len(before) + 2 + i
		case i < 0:
			return len(before)
		}
		return i
	}
	slices.SortStableFunc(tasks, func(a, b Task) int { return rank(a) - rank(b) })
	return tasks
}

func (r *reader) assign(s *scope, tasks []Task) {
	var rules []follow.Rule
	add := func(rule follow.Rule, t Task) {
		rule.Source = wire.Source{FrameworkID: t.FrameworkID, Framework: t.Framework, Task: t.ID, TaskName: t.Name}
		rules = append(rules, rule)
	}
	for _, t := range tasks {
		if rule, ok := labelRule(t.Labels); ok {
			add(rule, t)
		}
	}
	for _, rule := range r.sandboxRules {
		add(rule, tasks[0])
	}
	if s.tasks, s.ended = tasks, (time.Time{}); tasks[0].Ended {
		s.ended = time.Now()
	}
	s.directory.Configure(rules, tasks[0].Ended)
	r.wake(s)
}

func (r *reader) wake(s *scope) {
	if !s.awake {
		s.awake, r.awake = true, append(r.awake, s)
	}
}

// retire stops polling the sandboxes that have nothing more to give.
func (r *reader) retire(now time.Time) {
	r.awake = slices.DeleteFunc(r.awake, func(s *scope) bool {
		if s.ended.IsZero() || now.Sub(s.ended) < grace || !s.directory.Drained() {
			return false
		}
		s.directory.Close()
		s.awake, r.dirty[s.key] = false, s
		return true
	})
}
