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
	fields  wire.Fields
	count   int
	time    int64
	timed   bool
	timeKey []byte // kept only where lines add up to a record
	tooBig  bool
	notUTF8 bool
}

func (r *record) reset() { *r = record{fields: r.fields[:0]} }

// admit counts a field and returns its name, or false past a limit.
func (r *record) admit(name []byte, size int) ([]byte, bool) {
	r.count++
	r.tooBig = r.tooBig || r.count > maxFields || len(name) > maxName || len(r.fields)+size > maxRecord
	return r.valid(name), !r.tooBig
}

func (r *record) valid(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	r.notUTF8 = true
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

func (r *record) value(name []byte, v float64) {
	if name, ok := r.admit(name, 0); ok {
		r.fields = r.fields.AppendValue(name, v)
	}
}

func (r *record) label(name, text []byte) {
	if name, ok := r.admit(name, len(text)); ok {
		r.fields = r.fields.AppendLabel(name, r.valid(text))
	}
}

// number adds a number, which may turn out to be the record's time.
func (p *Parser) number(name []byte, v float64, written []byte) {
	if p.wantsTime(name) {
		if t, ok := epoch(v, written); ok {
			p.rec.time, p.rec.timed = t, true
			return
		}
	}
	p.rec.value(name, v)
}

// text adds a piece of text, which may turn out to be the record's time.
func (p *Parser) text(name, text []byte) {
	if !p.wantsTime(name) || !p.setTime(name, text) {
		p.rec.label(name, text)
	}
}

// cell adds a value from a format that does not tell numbers from text.
func (p *Parser) cell(name, text []byte, decimal byte) {
	switch s := string(text); s {
	case "", "-", "null", "NULL", "n/a", "N/A", "#N/A":
	case "true", "True", "TRUE":
		p.rec.value(name, 1)
	case "false", "False", "FALSE":
		p.rec.value(name, 0)
	default:
		v, kind := parseNumber(s, decimal)
		if kind == isText && decimal != plainOnly && p.opts.Decimal == "" && decimalMark(s) != unknownMark {
			v, kind = parseNumber(s, decimalMark(s)) // a table with both marks in it
		}
		switch kind {
		case isNumber:
			p.number(name, v, text)
		case isAmbiguous:
			p.problem(wire.Ambiguous, "%s in %s could be a fraction or thousands, so it is kept as text; set decimal to point or comma", quote(text), quote(name))
			p.rec.label(name, text)
		default:
			p.text(name, text)
		}
	}
}

// flush ends the record. One with nothing but a time is not a record.
func (p *Parser) flush() {
	r := &p.rec
	switch {
	case r.tooBig:
		p.problem(wire.Limit, "left out: a record may have %d fields, with names of %d bytes and %d KiB in all", maxFields, maxName, maxRecord>>10)
	case r.timed && r.count > 0:
		p.state.Timed = true
		p.out.Records = p.out.Records.Append(r.time, r.fields)
	case r.count > 0:
		p.out.Records = p.out.Records.Append(p.out.Time, r.fields)
	}
	if r.notUTF8 {
		p.problem(wire.Ambiguous, "text that is not UTF-8 is shown as U+FFFD; save the file as UTF-8, or as UTF-16 with a BOM")
	}
	r.reset()
}
