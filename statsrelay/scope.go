package statsrelay

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/follow"
)

// grace is how long a sandbox is watched after its last task has ended: a
// container may still be writing on its way out.
const grace = 10 * time.Second

// A scope is a directory with its turn at the reader: a sandbox, a persistent
// volume, or a directory on the host. A volume is read where it lies on the
// host, so its offsets pass from one task to the next.
type scope struct {
	key       string
	directory follow.Directory
	users     []user // none on the host

	awake bool
	ended time.Time // zero while a task runs
	pace
}

const keySeparator = "\x00"

func (u *user) root() string { return cmp.Or(u.Volumes[u.Mount], u.Sandbox) }

func (u *user) key() string { return u.root() + keySeparator + u.Dir }

func (r *reader) addScope(key string, directory follow.Directory) *scope {
	s := &scope{key: key, directory: directory}
	s.directory.Shared, s.directory.Emit = r.shared, func(c wire.Chunk) { r.emit(s, c) }
	r.scopes[key] = s
	return s
}

func (r *reader) addSandbox(u user, saved savedScope) *scope {
	s := r.addScope(u.key(), follow.Directory{State: saved.State, Root: u.root(), Sub: u.Dir, Mount: u.Mount, Sandbox: u.Sandbox})
	s.users = saved.Users
	return s
}

// recall returns the scope of a sandbox or a volume, with any offsets saved for it,
// and reports whether it was known. An agent lists only so many ended tasks, and
// after a restart it may list again those that it dropped days ago.
func (r *reader) recall(u user) (s *scope, known bool, err error) {
	if s := r.scopes[u.key()]; s != nil {
		return s, true, nil
	}
	saved, known, err := r.load(u.key())
	if err != nil {
		return nil, false, err
	}
	return r.addSandbox(u, saved), known, nil
}

// setListing takes in a new listing from the agent.
func (r *reader) setListing(l listing) error {
	before := r.agent.Attributes
	r.tasks = append([]Task{}, l.Tasks...)
	r.agent, r.agentChanged = savedAgent{Listed: l.asked, Attributes: l.attributes()}, true

	listed := map[*scope][]user{}
	for i, t := range slices.Concat(l.Tasks, l.Forgotten) {
		u := user{Task: t.trimmed(), Attributes: r.agent.Attributes}
		if t.Ended && t.Outcome.Time.Before(l.Started) && before != "" {
			u.Attributes = before
		}
		if err := r.addUser(listed, u, i >= len(l.Tasks)); err != nil {
			return err
		}
	}
	for key, s := range r.scopes {
		if s.directory.Sandbox == "" {
			continue
		}
		if users := s.nextUsers(listed[s]); !slices.EqualFunc(users, s.users, sameUser) {
			r.assign(s, users)
			r.dirty[key] = s
		} else if !s.awake && listed[s] == nil && r.dirty[key] == nil {
			delete(r.scopes, key)
		}
	}
	return r.sweep()
}

// addUser lists a task under its sandbox, and under each volume that a rule reaches.
func (r *reader) addUser(listed map[*scope][]user, u user, forgotten bool) error {
	rules := r.sandboxRules
	if rule, ok := labelRule(u.Labels); ok {
		rules = append(slices.Clip(rules), rule)
	}
	if len(rules) == 0 {
		return nil
	}
	sandbox, known, err := r.recall(u)
	if err != nil || forgotten && known && listed[sandbox] == nil {
		return err
	}
	listed[sandbox] = append(listed[sandbox], u)
	for name := range u.Volumes {
		if !slices.ContainsFunc(rules, func(rule follow.Rule) bool { return follow.Reaches(rule.Glob, name) }) {
			continue
		}
		v := u
		v.Dir, v.Mount, v.unread = "", name, userOf(sandbox.users, u.FrameworkID, u.ID) == nil
		volume, _, err := r.recall(v)
		if err != nil {
			return err
		}
		if sandbox.directory.HandOver(name, &volume.directory) {
			r.dirty[sandbox.key], r.dirty[volume.key] = sandbox, volume
		}
		listed[volume] = append(listed[volume], v)
	}
	return nil
}

// nextUsers gives the scope's tasks after a listing. If that has none, they have all ended.
func (s *scope) nextUsers(listed []user) []user {
	if listed == nil {
		listed = slices.Clone(s.users)
		for i := range listed {
			listed[i].Ended = true
		}
	}
	for i := range listed {
		listed[i].follows(userOf(s.users, listed[i].FrameworkID, listed[i].ID))
	}
	users := byPrecedence(listed, s.users)
	if len(users) == 0 || users[0].Mount == "" {
		return users
	}
	// A volume outlives any number of tasks.
	latest := slices.MaxFunc(users, func(a, b user) int { return a.Outcome.Time.Compare(b.Outcome.Time) })
	idle := users[0].Ended
	stays := func(u user) bool { return !u.Ended || u.HasStats && !u.Closed || idle && u.ID == latest.ID }
	// One that came and went unseen stays for a file that no other names.
	named := map[string]bool{"": true}
	for _, u := range users {
		if stays(u) {
			named[u.Labels[labelPrefix+"path"]] = true
		}
	}
	return slices.DeleteFunc(users, func(u user) bool { return !stays(u) && (!u.unread || named[u.Labels[labelPrefix+"path"]]) })
}

// byPrecedence orders the tasks that share a directory. Files that no label claims
// go to the first: the one that has run the longest, or else the last to have run.
func byPrecedence(users, before []user) []user {
	rank := func(u user) int {
		i := slices.IndexFunc(before, func(b user) bool { return b.ID == u.ID })
		switch {
		case u.Ended && i < 0:
			return len(before) + 1
		case u.Ended:
			return len(before) + 2 + i
		case i < 0:
			return len(before)
		}
		return i
	}
	slices.SortStableFunc(users, func(a, b user) int { return rank(a) - rank(b) })
	return users
}

func (r *reader) assign(s *scope, users []user) {
	for i := range s.users {
		if u := &s.users[i]; u.HasStats && userOf(users, u.FrameworkID, u.ID) == nil {
			r.closeRun(s, u)
		}
	}
	var rules []follow.Rule
	add := func(rule follow.Rule, u user) {
		rule.Source = u.source()
		rules = append(rules, rule)
	}
	s.directory.Sandbox, s.directory.Mount, s.directory.Volumes = users[0].Sandbox, users[0].Mount, nil
	for _, u := range users {
		if rule, ok := labelRule(u.Labels); ok && (rule.Err == nil || u.Mount == "") {
			add(rule, u)
		}
		s.directory.Volumes = slices.AppendSeq(s.directory.Volumes, maps.Keys(u.Volumes))
	}
	for _, rule := range r.sandboxRules {
		add(rule, users[0])
	}
	if s.users, s.ended = users, (time.Time{}); users[0].Ended {
		s.ended = time.Now()
	}
	s.directory.Configure(rules, users[0].Ended)
	r.wake(s)
}

func (r *reader) wake(s *scope) {
	if s.due = true; !s.awake {
		s.awake, r.awake = true, append(r.awake, s)
	}
}

// retire closes the runs of tasks that have nothing more to give, and stops polling their directories.
func (r *reader) retire(now time.Time) {
	r.awake = slices.DeleteFunc(r.awake, func(s *scope) bool {
		done := !s.ended.IsZero() && now.Sub(s.ended) >= grace && s.directory.Drained()
		for i := range s.users {
			u := &s.users[i]
			if done || s.ended.IsZero() && u.Ended && !u.Closed && now.Sub(u.Outcome.Time) >= grace && !s.directory.Behind(u.ID) {
				r.closeRun(s, u)
			}
		}
		if done {
			s.directory.Close()
			s.awake, r.dirty[s.key] = false, s
		}
		return done
	})
}
