package follow

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/confine"
)

// Only so many files are watched at each poll. When others need their places, those
// that are finished rest: they keep their offsets, and only a scan sees them change.

// generations is how many files, rotated ones included, are watched for each name allowed.
const generations = 4

// places counts the files that are watched.
type places struct {
	names map[string]bool
	files int
	most  int
}

func (d *Directory) places() *places {
	p := &places{names: map[string]bool{}, most: d.Shared.MaxFiles}
	for _, f := range d.State.Files {
		if !f.Resting && f.gone.IsZero() {
			p.take(f.Name)
		}
	}
	return p
}

func (p *places) take(name string) { p.names[name], p.files = true, p.files+1 }

func (p *places) free(e entry) bool {
	return (p.names[e.name] || len(p.names) < p.most) && (e.path == e.name || p.files < generations*p.most)
}

func (f *file) finished() bool { return !f.stale && f.due.IsZero() && f.gone.IsZero() }

// makeRoom rests finished files, those that changed longest ago first. It rests
// many at once, since each time all that rest have to be saved.
func (d *Directory) makeRoom(wanted int) {
	var finished []*file
	busy := map[string]bool{}
	for _, f := range d.State.Files {
		// A name's files rest oldest first, which keeps their order when they are restored.
		if busy[f.Name] = busy[f.Name] || !f.Resting && !f.finished(); !f.Resting && !busy[f.Name] {
			finished = append(finished, f)
		}
	}
	slices.SortStableFunc(finished, func(a, b *file) int { return cmp.Compare(a.Modified, b.Modified) })
	for _, f := range finished[:min(len(finished), max(wanted, d.Shared.MaxFiles/2))] {
		d.release(f)
		f.Format.Shrink()
		f.Resting, d.State.restChanged, d.result.Changed = true, true, true
	}
}

func (d *Directory) wake(f *file) {
	if f.Resting {
		f.Resting, d.State.restChanged, d.result.Changed = false, true, true
	}
}

// admit returns the paths of the entries that have to wait for a place.
func (l *listing) admit(known map[string]*file) map[string]bool {
	var wanting []entry
	for _, e := range l.entries {
		f := known[e.path]
		if f == nil || f.Resting && f.seen != e.stat && (f.seen != confine.Stat{} || f.Size != e.stat.Size || f.Modified != e.stat.Modified) {
			wanting = append(wanting, e)
		}
	}
	// A file that cannot be read needs no place.
	wanting = slices.DeleteFunc(wanting, func(e entry) bool { return !e.stat.Mode.IsRegular() })
	slices.SortStableFunc(wanting, func(a, b entry) int { return cmp.Compare(a.stat.Modified, b.stat.Modified) })
	waiting := l.seat(wanting, known)
	if len(waiting) > 0 {
		l.makeRoom(len(waiting))
		waiting = l.seat(wanting, known)
	}
	if l.waiting == 0 || len(waiting) < l.waiting {
		l.crowded = l.now
	}
	if l.waiting = len(waiting); l.now.Sub(l.crowded) >= linger {
		e := wanting[slices.IndexFunc(wanting, func(e entry) bool { return waiting[e.path] })]
		l.problem(e.rule, e.rule.Glob, wire.Limit, fmt.Sprintf("%d files, such as %q, wait to be read, because %d others are being written; write fewer, or raise stats_limits.files",
			len(waiting), e.path, l.Shared.MaxFiles))
	}
	return waiting
}

func (l *listing) seat(wanting []entry, known map[string]*file) (waiting map[string]bool) {
	waiting, places := map[string]bool{}, l.places()
	for _, e := range wanting {
		switch f := known[e.path]; {
		case f != nil && !f.Resting:
		case !places.free(e):
			waiting[e.path] = true
		case f != nil:
			l.wake(f)
			f.stale = true
			fallthrough
		default:
			places.take(e.name)
		}
	}
	return waiting
}
