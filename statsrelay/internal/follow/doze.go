package follow

import (
	"slices"
	"time"
)

// A folder in which nothing has happened for a while dozes, where the system
// can wake it: it is then looked at only once in that same while. Each watch
// fires once, so a busy folder costs no more than it would if it were only polled.
const dozeAfter = 10 * time.Second

// Listen wakes the folders in which something has happened. Call it before each round of polls.
func (s *Shared) Listen(now time.Time) {
	for _, w := range s.notifier.fired() {
		for _, d := range slices.Clone(s.dozing[w]) {
			d.wake(now)
		}
	}
}

// Close releases what the folders have shared.
func (s *Shared) Close() { s.notifier.close() }

// asleep reports whether this poll can be skipped.
func (d *Folder) asleep(now time.Time) bool {
	switch {
	case d.watches != nil && now.Before(d.dozeAt):
		return true
	case d.watches == nil && !now.Before(d.dozeAt) && !d.ending && d.Drained():
		d.doze()
	case d.watches == nil:
		return false
	}
	// One more look covers what happened just before the watches were set, and
	// what never fires them, such as writes to a mapped file.
	d.dozeAt, d.peekAt = now.Add(dozeAfter), now
	return false
}

func (d *Folder) doze() {
	s := d.Shared
	if s.dozing == nil {
		s.dozing = map[watch][]*Folder{}
	}
	for _, dir := range d.dirs {
		w, ok := s.notifier.add(dir.path)
		if !ok {
			d.wake(d.now)
			return
		}
		d.watches, s.dozing[w] = append(d.watches, w), append(s.dozing[w], d)
	}
}

func (d *Folder) wake(now time.Time) {
	s := d.Shared
	for _, w := range d.watches {
		if s.dozing[w] = slices.DeleteFunc(s.dozing[w], func(other *Folder) bool { return other == d }); len(s.dozing[w]) == 0 {
			delete(s.dozing, w)
			s.notifier.remove(w)
		}
	}
	d.watches, d.dozeAt, d.peekAt = nil, now.Add(dozeAfter), now
}
