package statsrelay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/statswire"
	"github.com/attrctl/attrctl/statsrelay/internal/follow"
)

const (
	// grace is how long a sandbox is watched after its last task has ended: a
	// container may still be writing on its way out.
	grace = 10 * time.Second
	// memory is how long offsets outlive the agent's last mention of a sandbox.
	memory = time.Hour
)

// A scope is a folder with its share of the reader: a sandbox, or a folder on the host.
type scope struct {
	key    string
	folder follow.Folder
	tasks  []Task // none on the host

	awake     bool
	paidUntil time.Time
	ended     time.Time // zero while a task runs
	unlisted  time.Time
}

// savedScope is a scope in the spool. Tasks are kept so that reading can go on
// while the agent is down, or has forgotten them.
type savedScope struct {
	Tasks []Task       `json:"tasks,omitempty"`
	State follow.State `json:"state"`
	Done  bool         `json:"done,omitempty"`
}

func (s *scope) saved() savedScope {
	return savedScope{Tasks: s.tasks, State: s.folder.State, Done: !s.awake}
}

func (r *reader) restore(key string, data []byte) error {
	var saved savedScope
	if err := json.Unmarshal(data, &saved); err != nil {
		return fmt.Errorf("offsets for %q: %w", key, err)
	}
	switch s := r.scopes[key]; {
	case s != nil:
		s.folder.State = saved.State
	case len(saved.Tasks) == 0: // a folder that is no longer configured
		r.dirty[key] = nil
	default:
		s = r.sandbox(saved.Tasks[0])
		if s.folder.State, s.tasks = saved.State, saved.Tasks; !saved.Done {
			r.assign(s, saved.Tasks)
		}
	}
	return nil
}

func sandboxKey(t Task) string { return t.Sandbox + "\x00" + t.Dir }

func (r *reader) sandbox(t Task) *scope {
	key := sandboxKey(t)
	if r.scopes[key] == nil {
		r.scopes[key] = &scope{key: key, folder: follow.Folder{Shared: r.shared, Root: t.Sandbox, Sub: t.Dir, Sandbox: true}}
	}
	return r.scopes[key]
}

func sameTask(a, b Task) bool {
	return a.ID == b.ID && a.Name == b.Name && a.FrameworkID == b.FrameworkID && a.Framework == b.Framework &&
		a.Sandbox == b.Sandbox && a.Dir == b.Dir && a.Ended == b.Ended && maps.Equal(a.Labels, b.Labels)
}

// setTasks takes in the agent's list, and reports whether it was a new one.
func (r *reader) setTasks(listed []Task) bool {
	if r.tasks != nil && slices.EqualFunc(listed, r.tasks, sameTask) {
		return false
	}
	r.tasks = append([]Task{}, listed...)
	bySandbox := map[string][]Task{}
	for _, t := range listed {
		// Other labels can hold secrets, and need not reach the spool.
		t.Labels = maps.Clone(t.Labels)
		maps.DeleteFunc(t.Labels, func(key, _ string) bool { return !strings.HasPrefix(key, labelPrefix) })
		if len(r.sandboxRules)+len(t.Labels) > 0 {
			key := r.sandbox(t).key
			bySandbox[key] = append(bySandbox[key], t)
		}
	}
	now := time.Now()
	for key, s := range r.scopes {
		tasks := bySandbox[key]
		if !s.folder.Sandbox {
			continue
		}
		if tasks != nil {
			s.unlisted = time.Time{}
		} else {
			tasks = slices.Clone(s.tasks)
			for i := range tasks {
				tasks[i].Ended = true
			}
			if s.unlisted.IsZero() {
				s.unlisted = now
			}
		}
		if tasks = byPrecedence(tasks, s.tasks); !slices.EqualFunc(tasks, s.tasks, sameTask) {
			r.assign(s, tasks)
			r.dirty[key] = s
		} else if !s.awake && !s.unlisted.IsZero() && now.Sub(s.unlisted) > memory {
			delete(r.scopes, key)
			r.dirty[key] = nil
		}
	}
	return true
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
		rule.Source = statswire.Source{FrameworkID: t.FrameworkID, Framework: t.Framework, Task: t.ID, TaskName: t.Name}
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
	s.folder.Configure(rules, tasks[0].Ended)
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
		if s.ended.IsZero() || now.Sub(s.ended) < grace || !s.folder.Drained() {
			return false
		}
		s.folder.Close()
		s.awake, r.dirty[s.key] = false, s
		return true
	})
}
