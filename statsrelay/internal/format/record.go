package format

import (
	"bytes"
	"unicode/utf8"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// Limits on one record.
const (
	maxFields = 2000
	maxName   = 256
	maxRecord = 256 << 10
)

// A record is being built.
type record struct {
	fields wire.Fields
	count  int
	// shape is a cheap checksum of the fields' names and kinds.
	shape   uint64
	time    int64
	timed   bool
	timeKey []byte // kept only where lines add up to a record
	tooBig  bool
	notUTF8 bool
	doubted bool // a value has been reported as ambiguous
	isASCII bool // so no field needs checking
}

func (r *record) reset() { *r = record{fields: r.fields[:0]} }

// admit counts a field and returns its name, or false past a limit.
func (r *record) admit(name []byte, kind uint64, size int) ([]byte, bool) {
	r.count++
	if r.shape = r.shape*131 + kind + uint64(len(name))<<2; len(name) > 0 {
		r.shape += uint64(name[0])<<11 + uint64(name[len(name)-1])<<19
	}
	r.tooBig = r.tooBig || r.count > maxFields || len(name) > maxName || len(r.fields)+size > maxRecord
	return r.valid(name), !r.tooBig
}

func (r *record) valid(text []byte) []byte {
	if r.isASCII {
		return text
	}
	return r.repaired(text)
}

func (r *record) repaired(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	r.notUTF8 = true
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

func (r *record) value(name []byte, v float64) {
	if name, ok := r.admit(name, 1, 0); ok {
		r.fields = r.fields.AppendValue(name, v)
	}
}

func (r *record) label(name, text []byte) {
	if name, ok := r.admit(name, 2, len(text)); ok {
		r.fields = r.fields.AppendLabel(name, r.valid(text))
	}
}

func (r *record) key(name string, text []byte) {
	if name, ok := r.admit([]byte(name), 3, len(text)); ok {
		r.fields = r.fields.AppendKey(name, r.valid(text))
	}
}

// flush ends a record of the file, and sends it unless an earlier version gave it.
// One with nothing but a time is not a record.
func (p *Parser) flush() {
	s, r := p.state, &p.rec
	if r.count > 0 && !r.tooBig {
		if !r.timed && p.lineTime != 0 {
			r.time, r.timed = p.lineTime, true
		}
		sum := r.sum()
		s.History.add(sum)
		s.Timed = s.Timed || r.timed
		if p.comparing != nil {
			p.sums, r.count = append(p.sums, sum), 0
		} else if s.Repeated > 0 {
			s.Repeated, r.count = s.Repeated-1, 0
		}
	}
	p.send()
}

// send ends a record.
func (p *Parser) send() {
	r, time := &p.rec, p.out.Time
	if r.timed {
		time = r.time
	}
	if r.tooBig {
		p.problem(wire.Limit, "left out: a record may have %d fields, with names of %d bytes and %d KiB in all", maxFields, maxName, maxRecord>>10)
	} else if r.count > 0 {
		if r.shape != p.shape {
			p.shape, p.state.Learned.HasRecord = r.shape, true
			p.checkKinds()
			p.chooseSuspect()
		}
		p.watchSuspect()
		p.out.Records = p.out.Records.Append(time, p.withKeys(r.fields))
	}
	if r.notUTF8 {
		p.problem(wire.Ambiguous, "text that is not UTF-8 is shown as U+FFFD; save the file as UTF-8, or as UTF-16 with a BOM")
	}
	r.reset()
}
