package replicas

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/stats/db"
)

// maxCursor is far longer than a cursor in the histories of all replicas.
const maxCursor = 1 << 10

// A position has a cursor for each history that a reader has begun. To users it is one cursor.
type position map[string]string

func (p position) set(cursor string) { p[db.HistoryOf(cursor)] = cursor }

func (p position) String() string {
	if len(p) == 0 {
		return db.Start
	}
	return strings.Join(slices.Sorted(maps.Values(p)), ".")
}

// A Reader pages through the records of all histories, in the order of their arrival.
type Reader struct {
	Histories
	filter db.Filter
	at     position
	// left are the peers that may have more, and failed those that would if they answered.
	left, failed []*Peer
	// skip has the peers' batches. A node sends a batch again if the leader that stored it could not say so.
	skip map[*Peer]db.Marks
	// unchecked is the cursor that the reader was given, until it is known to be from one of the histories.
	unchecked string
}

// ReadAfter starts after a cursor, or else at the oldest record.
func (h Histories) ReadAfter(f db.Filter, cursor string) (*Reader, error) {
	r := &Reader{Histories: h, filter: f, at: position{}, left: h.peersSince(f.Since), skip: map[*Peer]db.Marks{}}
	if len(cursor) > maxCursor {
		return nil, db.UnknownCursor(cursor)
	} else if cursor == "" || cursor == db.Start {
		return r, nil
	}
	for part := range strings.SplitSeq(cursor, ".") {
		r.at.set(part)
	}
	if len(r.left) == len(h.Peers) {
		r.unchecked = cursor
	}
	return r, nil
}

// ReadFromNow starts after the newest record.
func (h Histories) ReadFromNow(ctx context.Context, f db.Filter) (*Reader, error) {
	r := &Reader{Histories: h, filter: f, at: position{}, left: h.peersSince(f.Since), skip: map[*Peer]db.Marks{}}
	ends, _ := r.meetPeers(ctx)
	end, err := h.Own.End()
	for _, end := range append(slices.Collect(maps.Values(ends)), end) {
		r.at.set(end)
	}
	r.left = nil
	return r, err
}

// meetPeers learns what each peer has, and returns the cursors at their ends.
func (r *Reader) meetPeers(ctx context.Context) (map[*Peer]string, []Missing) {
	up, contents, missing := askAll(r.left, func(p *Peer) (db.Contents, error) { return p.knownContents(ctx, r.Authorization) })
	ends := map[*Peer]string{}
	for i, p := range up {
		ends[p], r.skip[p] = contents[i].End, contents[i].Marks
	}
	return ends, missing
}

// A Page is a db.Page of all histories.
type Page struct {
	Records []db.Record
	Cursor  string
	More    bool
	Missed  uint64
	Missing []Missing
}

// Next returns up to limit records.
func (r *Reader) Next(ctx context.Context, limit int) (Page, error) {
	ends, missing := r.meetPeers(ctx)
	own, err := r.Own.End()
	if err != nil {
		return Page{}, err
	}
	query := func(end string, of *Peer) db.Query {
		return db.Query{Filter: r.filter, After: r.at[db.HistoryOf(end)], Limit: limit, Skip: r.skipped(of)}
	}
	begun := func(end string) bool { return r.at[db.HistoryOf(end)] != "" }
	if r.unchecked != "" && missing == nil && !begun(own) && !slices.ContainsFunc(slices.Collect(maps.Values(ends)), begun) {
		return Page{}, db.UnknownCursor(r.unchecked)
	}
	r.unchecked = ""
	met := slices.DeleteFunc(slices.Clone(r.left), func(p *Peer) bool { return ends[p] == "" })
	up, pages, failed := askAll(met, func(p *Peer) (db.Page, error) { return readRecords.ask(ctx, p, r.Authorization, query(ends[p], p)) })
	ownPage, err := r.Own.Query(ctx, query(own, nil))
	if err != nil {
		return Page{}, err
	}
	pages = append(pages, ownPage)
	page := r.merge(pages, limit)
	page.Missing = slices.Concat(missing, failed)
	r.left = slices.DeleteFunc(r.left, func(p *Peer) bool {
		i := slices.Index(up, p)
		if i < 0 {
			r.failed = append(r.failed, p)
		}
		return i < 0 || len(pages[i].Records) == 0 && !pages[i].More
	})
	return page, nil
}

// AskAgain has the next page include the replicas that have been missing.
func (r *Reader) AskAgain() { r.left, r.failed = append(r.left, r.failed...), nil }

// skipped returns the batches that a peer, or we for nil, leave to the peers that led earlier.
func (r *Reader) skipped(of *Peer) (all []db.Marks) {
	for _, earlier := range r.Peers {
		if earlier == of {
			break
		}
		marks := r.skip[earlier]
		if of != nil {
			marks = marks.Shared(r.skip[of]) // which keeps the question short
		}
		all = append(all, marks)
	}
	return all
}

// merge takes records off the front of pages, for as long as it can tell which arrived next.
func (r *Reader) merge(pages []db.Page, limit int) Page {
	out := Page{Records: []db.Record{}}
	for {
		var next *db.Page
		blocked := false
		for i := range pages {
			p := &pages[i]
			if len(p.Records) == 0 {
				r.at.set(p.Cursor)
				out.Missed, p.Missed, blocked = out.Missed+p.Missed, 0, blocked || p.More
			} else if next == nil || p.Arrived[0] < next.Arrived[0] {
				next = p
			}
		}
		if next == nil || blocked || len(out.Records) == limit {
			out.Cursor, out.More = r.at.String(), blocked || next != nil
			return out
		}
		record := next.Records[0]
		r.at.set(record.ID)
		record.ID = r.at.String()
		out.Records, out.Missed = append(out.Records, record), out.Missed+next.Missed
		next.Records, next.Arrived, next.Missed = next.Records[1:], next.Arrived[1:], 0
	}
}
