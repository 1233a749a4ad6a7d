package db

import (
	"math"
	"slices"
	"time"
)

// A tally counts a problem between two times, in Unix milliseconds.
type tally struct {
	from, to     int64
	count, bytes uint64
}

// tallies are a problem's counts over time, encoded, oldest first. Past maxTallies, neighbours are
// merged so that each covers about the same share of its own age.
type tallies []byte

const maxTallies = 100

func (ts tallies) list() (list []tally) {
	var t tally
	for r := (reader{rest: ts}); len(r.rest) > 0; list = append(list, t) {
		t.from = t.to + r.signed()
		t.to = t.from + r.signed()
		t.count, t.bytes = uint64(r.signed()), uint64(r.signed())
	}
	return list
}

func (ts tallies) add(now time.Time, count, bytes uint64) (out tallies) {
	list := append(ts.list(), tally{now.UnixMilli(), now.UnixMilli(), count, bytes})
	if len(list) > maxTallies {
		best, least := 0, math.Inf(1)
		for i, t := range list[:len(list)-1] {
			if share := float64(list[i+1].to-t.from) / float64(now.UnixMilli()-t.from+1); share < least {
				best, least = i, share
			}
		}
		a, b := list[best], list[best+1]
		list = slices.Replace(list, best, best+2, tally{a.from, max(a.to, b.to), a.count + b.count, a.bytes + b.bytes})
	}
	var before tally
	for _, t := range list {
		out, before = appendSigned(out, t.from-before.to, t.to-t.from, int64(t.count), int64(t.bytes)), t
	}
	return out
}

// within adds up the tallies in a period. One that is partly in it counts in proportion.
func (ts tallies) within(p period) (sum tally, occurred bool) {
	for _, t := range ts.list() {
		if !p.overlaps(t.from, t.to) {
			continue
		}
		sum.to, occurred = min(t.to, p.to), true
		share := float64(sum.to-max(t.from, p.from)+1) / float64(t.to-t.from+1)
		sum.count += uint64(math.Ceil(share * float64(t.count)))
		sum.bytes += uint64(math.Ceil(share * float64(t.bytes)))
	}
	return sum, occurred
}
