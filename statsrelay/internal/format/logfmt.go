package format

import (
	"bytes"
	"strconv"

	"github.com/go-logfmt/logfmt"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// pairs reads a line of logfmt as one record. Lines that hold a single pair
// add up to one record, which ends where a key repeats.
func (p *Parser) pairs(line []byte) {
	if bytes.Count(line, []byte{'='}) == 1 || p.state.Snapshot {
		if m := isPair.FindSubmatch(line); m != nil {
			p.pair(m[1], m[2])
			return
		}
	}
	p.flush()
	if !bytes.Contains(line, []byte{'='}) {
		p.problem(wire.Unparsable, "%s has no key=value", quote(line))
		return
	}
	var words []byte
	d := logfmt.NewDecoderSize(bytes.NewReader(line), len(line)+1)
	for d.ScanRecord() {
		for d.ScanKeyval() {
			// The decoder gives a bare word and "key=" alike.
			if key := d.Key(); d.Value() != nil {
				p.cell(key, d.Value(), p.mark(plainOnly))
			} else if !bytes.Contains(line, append(key[:len(key):len(key)], '=')) {
				words = append(append(words, ' '), key...)
			}
		}
	}
	if err := d.Err(); err != nil {
		p.rec.reset()
		p.problem(wire.Unparsable, "%s is not logfmt: %v", quote(line), err)
		return
	}
	if len(words) > 0 {
		p.rec.label([]byte("text"), words[1:])
	}
	p.flush()
}

func (p *Parser) pair(key, value []byte) {
	if p.rec.count == maxFields || p.repeats(key) {
		p.flush()
	}
	if text, err := strconv.Unquote(string(value)); err == nil {
		value = []byte(text)
	} else if len(value) > 1 && value[0] == '"' {
		value = value[1 : len(value)-1] // a Windows path, say
	}
	timed := p.rec.timed
	if p.cell(key, value, p.mark(plainOnly)); p.rec.timed && !timed {
		p.rec.timeKey = key
	}
}

func (p *Parser) repeats(key []byte) bool {
	for f := range p.rec.fields.All() {
		if bytes.Equal(f.Name, key) {
			return true
		}
	}
	return bytes.Equal(p.rec.timeKey, key)
}
