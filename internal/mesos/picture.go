package mesos

import (
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attrctl/attrctl/internal/cluster"
)

// A moment orders reads, events and calls. A clock could give two of them the same time.
type moment uint64

var moments atomic.Uint64

func now() moment { return moment(moments.Add(1)) }

// A picture is what has been learned of the cluster, from which snapshots are made.
// Events, whole reads and reads of one agent overlap, so it takes a fact only from
// a read that began after the one that gave the fact before.
type picture struct {
	publisher
	index cluster.JobIndex

	// mu guards the following fields.
	mu      sync.Mutex
	agents  map[string]*agentEntry
	counted census
	// changed holds the IDs of the agents that differ from listed, which is in the latest snapshot.
	changed map[string]bool
	listed  map[string]*cluster.Agent

	outcomes cluster.OutcomeLog

	frameworks table[string, *cluster.Framework]
	roles      table[string, cluster.Role]
	windows    table[cluster.Machine, bool]
	down       []cluster.Machine

	// read is when the latest whole read began.
	read            moment
	readAt, expires time.Time
	trust
}

func newPicture() *picture {
	p := &picture{agents: map[string]*agentEntry{}, changed: map[string]bool{}}
	p.init()
	return p
}

// edit runs a change under the lock, and has it published.
func (p *picture) edit(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.notify()
}

// A table is a map that whole reads fill, and that events and calls edit in between.
type table[K comparable, V any] struct {
	// rows is replaced and never changed, so snapshots may share it.
	rows   map[K]V
	edited map[K]moment
}

// confirm notes that a key's row is right as of now.
func (t *table[K, V]) confirm(key K) {
	if t.edited == nil {
		t.edited = map[K]moment{}
	}
	t.edited[key] = now()
}

// edit notes that a key is about to change, and returns the rows to change it in.
func (t *table[K, V]) edit(key K) map[K]V {
	t.confirm(key)
	rows := make(map[K]V, len(t.rows)+1)
	maps.Copy(rows, t.rows)
	t.rows = rows
	return rows
}

// fill takes the rows of a whole read, except those that have been edited since it began.
func (t *table[K, V]) fill(began moment, rows map[K]V) {
	maps.DeleteFunc(t.edited, func(_ K, at moment) bool { return at < began })
	for key := range t.edited {
		delete(rows, key)
		if row, present := t.rows[key]; present {
			rows[key] = row
		}
	}
	t.rows = sameOr(t.rows, rows)
}

// sameOr returns the old value if the new one is equal to it, so that memory stays shared.
func sameOr[T any](old, value T) T {
	if reflect.DeepEqual(old, value) {
		return old
	}
	return value
}

// takeCluster takes a whole read, which makes the picture good until expires.
func (p *picture) takeCluster(read *clusterRead, expires time.Time) {
	p.edit(func() {
		p.update(read, p.listed)
		p.takeAgentsLocked(read)
		p.outcomes.Expire(read.at)
		p.frameworks.fill(read.began, read.frameworks)
		p.roles.fill(read.began, read.roles)
		windows := p.windows.rows
		if p.windows.fill(read.began, read.windows); !maps.Equal(windows, p.windows.rows) {
			p.changeAllLocked()
		}
		p.down, p.read, p.readAt, p.expires = read.down, read.began, read.at, expires
	})
}

// fail makes the picture stale, until a whole read that begins later has succeeded.
func (p *picture) fail(err error) { p.edit(func() { p.failure, p.failed = err, now() }) }

// expect makes the picture stale if it is of another leader than this one.
func (p *picture) expect(leader election) {
	p.edit(func() {
		if !p.leading.IsZero() && p.election != leader {
			p.failure, p.failed = errNewLeader, now()
		}
	})
}

func (p *picture) census() census {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.counted
}

func (p *picture) putFramework(f *cluster.Framework) {
	p.edit(func() {
		if old := p.frameworks.rows[f.ID]; old != nil && old.Since.Equal(f.Since) {
			f.IP = old.IP
			f.Suppressed = slices.DeleteFunc(slices.Clone(old.Suppressed), func(role string) bool { return !slices.Contains(f.Roles, role) })
		}
		p.frameworks.edit(f.ID)[f.ID] = f
		p.counted.frameworkEvents++
	})
}

func (p *picture) removeFramework(id string) { p.edit(func() { delete(p.frameworks.edit(id), id) }) }

func (p *picture) editRole(name string, change func(*cluster.Role)) {
	p.edit(func() {
		role, known := p.roles.rows[name]
		if !known {
			role.Weight = 1
		}
		change(&role)
		p.roles.edit(name)[name] = role
	})
}

// takeWindow takes whether one machine has a maintenance window.
func (p *picture) takeWindow(m cluster.Machine, scheduled bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.windows.confirm(m)
	if p.windows.rows[m] != scheduled {
		p.windows.edit(m)[m] = scheduled
		p.changeAllLocked()
		p.notify()
	}
}

// snapshot returns the picture as it is. Agents that have not changed are those of the snapshot before.
func (p *picture) snapshot() *cluster.Snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.relistLocked()
	return &cluster.Snapshot{
		Leader: p.leader, Elected: p.elected, Read: p.readAt, Expires: p.expires, Stale: p.stale(), Partial: p.partial(p.listed),
		Agents: p.listed, Frameworks: p.frameworks.rows, Roles: p.roles.rows, Down: p.down, Outcomes: p.outcomes.Outcomes(), Index: &p.index,
	}
}
