package format

import (
	"hash/crc32"
	"maps"
	"slices"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A history sums up the records that a file, or a list in it, has given. It
// shows which records of a later version have been sent already.
type history struct {
	Count int    `json:"count"`
	Sum   uint32 `json:"sum"`
	First uint32 `json:"first"`
	// Recent is a ring of the last records' checksums.
	Recent [32]uint32 `json:"recent,omitzero"`
}

func (h *history) add(sum uint32) {
	if h.Count == 0 {
		h.First = sum
	}
	h.Recent[h.Count%len(h.Recent)] = sum
	h.Count, h.Sum = h.Count+1, h.Sum*16777619+sum
}

// repeated returns how many of the first records of a new version are in the
// history: all of it, or its end if the job has dropped its oldest records.
// Records with no time can be alike by chance, so those must show some variety.
func (h *history) repeated(sums []uint32, timed bool) int {
	var whole history
	for _, sum := range sums[:min(len(sums), h.Count)] {
		whole.add(sum)
	}
	if whole.Count == h.Count && whole.Sum == h.Sum && (timed || varied(sums[:min(len(sums), h.Count+1)], 2)) {
		return h.Count
	}
	for n := min(len(sums), h.Count-1); n > 0; n-- {
		if last := sums[max(0, n-len(h.Recent)):n]; h.endsWith(last) && (timed || varied(last, 3)) {
			return n
		}
	}
	return 0
}

func (h *history) endsWith(sums []uint32) bool {
	for i, sum := range slices.Backward(sums) {
		if h.Recent[(h.Count-len(sums)+i)%len(h.Recent)] != sum {
			return false
		}
	}
	return true
}

// varied reports whether sums has at least n different values.
func varied(sums []uint32, n int) bool {
	var seen []uint32
	for _, sum := range sums {
		if !slices.Contains(seen, sum) {
			if seen = append(seen, sum); len(seen) == n {
				return true
			}
		}
	}
	return false
}

func (r *record) sum() uint32 {
	return crc32.Update(uint32(r.time)^uint32(r.time>>32), castagnoli, r.fields)
}

// An earlierVersion is what a file held before it was replaced.
type earlierVersion struct {
	History history  `json:"history"`
	Header  []string `json:"header,omitempty"`
}

// Knows reports whether anything has been learned of this file, or of one before it.
func (s *State) Knows() bool { return s.Learned.HasText }

// Continued returns the state in which to start a file that follows this one, as after a rotation.
func (s *State) Continued() State {
	next := State{Learned: s.Learned}
	next.Learned.Units, next.Learned.Lists = maps.Clone(s.Learned.Units), maps.Clone(s.Learned.Lists)
	if s.IsTable() {
		next.Learned.Table = s.Table
	}
	return next
}

// Replaced returns the state in which to start a file that takes this one's
// place, and so may repeat its records. Call Compare before Parse.
func (s *State) Replaced() State {
	next := s.Continued()
	switch {
	case s.History.Count == 0:
		next.Earlier = s.Earlier
	case !s.Snapshot || s.Format == jsonDocument:
		next.Earlier = &earlierVersion{History: s.History, Header: s.Table.Header}
	}
	return next
}

// Shrink drops what is of use only if the file is rewritten without its oldest records.
func (s *State) Shrink() { clear(s.History.Recent[:]) }

// Compare reads all of a new version, so that Parse will leave out the records
// that the earlier version gave. If patient is set and the version looks half
// written, it decides nothing and returns false.
func (p *Parser) Compare(state *State, name string, raw []byte, ended, patient bool) bool {
	earlier, trial := state.Earlier, state.Continued()
	p.comparing, p.sums = earlier, nil
	defer func() { p.comparing, p.sums = nil, nil }()
	for out := (Output{}); len(raw) > 0 && len(p.sums) <= earlier.History.Count; {
		piece := raw[:min(len(raw), trial.MaxRecord())]
		n := p.Parse(&trial, name, piece, ended && len(piece) == len(raw), &out)
		if raw = raw[n:]; n == 0 && len(piece) >= min(len(raw), trial.MaxRecord()) {
			break
		}
	}
	h := &earlier.History
	n := h.repeated(p.sums, trial.Timed)
	if patient && n == 0 && len(p.sums) < h.Count && (len(p.sums) == 0 || p.sums[0] == h.First || slices.Contains(h.Recent[:], p.sums[0])) {
		return false
	}
	state.Learned.Grows = state.Learned.Grows || n > 0 && n < len(p.sums)
	// The same figures written again are a new sample, unless they bear a time or are known to be a history.
	if trial.Snapshot && !trial.Timed && !state.Learned.Grows {
		n = 0
	}
	state.Earlier, state.Repeated = nil, n
	return true
}
