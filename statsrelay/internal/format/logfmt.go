package format

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-logfmt/logfmt"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// pairs reads a line of logfmt as one record. Lines that hold a single pair
// add up to one record, which ends where a key repeats.
func (p *Parser) pairs(line []byte) {
	if bytes.Count(line, []byte{'='}) == 1 || p.state.Snapshot {
		if m := isPair.FindSubmatch(bytes.TrimRight(line, ",;")); m != nil {
			p.pair(m[1], m[2])
			return
		}
	}
	p.flush()
	if p.objectAfterPrefix(line) >= 0 {
		p.jsonLine(line)
		return
	}
	if !bytes.Contains(line, []byte{'='}) {
		p.problem(wire.Unparsable, "%s has no key=value", quote(line))
		return
	}
	var words []byte
	if end := bytes.LastIndexAny(line[:bytes.IndexByte(line, '=')], " \t|]"); end >= 0 {
		words, line = slices.Clone(p.cutTime(line[:end+1])), line[end+1:]
	} else if end := len(pythonPrefix.Find(line)); end > 0 {
		words, line = slices.Clone(line[:end]), line[end:]
	}
	line = withoutPunctuation(line)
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
		p.words(words)
	}
	p.flush()
}

var (
	pythonPrefix = regexp.MustCompile(`^[A-Z]+:[\w.]+:`)
	punctuation  = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[,;|](?:\s|$|[\[({]?[^\s=",;|]+=)`)
	bracketed    = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|(?:^|\s)[\[({]+[^\s="]+=(?:"(?:[^"\\]|\\.)*"|[^\])}"])*[\])}]+`)
)

// withoutPunctuation turns pairs that are set off as in "a=1, b=2;c=3 [d=4]" into logfmt.
func withoutPunctuation(line []byte) []byte {
	if bytes.ContainsAny(line, ",;|") {
		line = punctuation.ReplaceAllFunc(line, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return append([]byte{' '}, match[1:]...)
		})
	}
	if bytes.ContainsAny(line, "[({") {
		line = bracketed.ReplaceAllFunc(line, func(match []byte) []byte {
			if match[0] == '"' {
				return match
			}
			return slices.Concat([]byte{' '}, bytes.Trim(match, " \t[({})]"), []byte{' '})
		})
	}
	return line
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
