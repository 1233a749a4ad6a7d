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
	// known keeps the contents of the peers that have no more, since their batches are still to be skipped.
	known contents
	// unchecked is the cursor that the reader was given, until it is known to be from one of the histories.
	unchecked string
}

// ReadAfter starts after a cursor, or else at the oldest record.
func (h Histories) ReadAfter(f db.Filter, cursor string) (*Reader, error) {
	r := &Reader{Histories: h, filter: f, at: position{}, left: h.peersSince(f.Since), known: contents{}}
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
	r := &Reader{Histories: h, filter: f, at: position{}, known: h.inquire(ctx, f.Since).contents()}
	for _, c := range r.known {
		r.at.set(c.End)
	}
	end, err := h.Own.End()
	r.at.set(end)
	return r, err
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
	in := r.inquireOf(ctx, r.left)
	maps.Copy(r.known, in.contents())
	own, err := r.Own.End()
	if err != nil {
		return Page{}, err
	}
	after := func(p *Peer) string {
		if p == nil {
			return r.at[db.HistoryOf(own)]
		}
		return r.at[db.HistoryOf(r.known[p].End)]
	}
	begun := func(p *Peer) bool { return after(p) != "" }
	if r.unchecked != "" && in.missing == nil && !begun(nil) && !slices.ContainsFunc(in.peers, begun) {
		return Page{}, db.UnknownCursor(r.unchecked)
	}
	r.unchecked = ""
	pages := readRecords.each(in, func(p *Peer) db.Query {
		return db.Query{Filter: r.filter, After: after(p), Limit: limit, Skip: r.known.skipped(r.Peers, p)}
	})
	if in.err != nil {
		return Page{}, in.err
	}
	page := r.merge(pages, limit)
	page.Missing = in.missing
	r.left = slices.DeleteFunc(r.left, func(p *Peer) bool {
		i := slices.Index(in.peers, p)
		if i < 0 {
			r.failed = append(r.failed, p)
		}
		return i < 0 || len(pages[i].Records) == 0 && !pages[i].More
	})
	return page, nil
}

// AskAgain has the next page include the replicas that have been missing.
func (r *Reader) AskAgain() { r.left, r.failed = append(r.left, r.failed...), nil }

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
