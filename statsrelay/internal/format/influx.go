package format

import (
	"bytes"
	"regexp"
	"strconv"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A line of InfluxDB's line protocol is: measurement,tag=text field=1i,other="text" time
const (
	influxWord = `(?:[^\s,=\\"]|\\.)+`
	influxPair = influxWord + `=(?:"(?:[^"\\]|\\.)*"|` + influxWord + `)`
)

var (
	point         = regexp.MustCompile(`^(` + influxWord + `)((?:,` + influxPair + `)*) (` + influxPair + `(?:,` + influxPair + `)*)(?: (\d+))?$`)
	pointPair     = regexp.MustCompile(`(` + influxWord + `)=("(?:[^"\\]|\\.)*"|` + influxWord + `)`)
	pointInteger  = regexp.MustCompile(`=-?\d+[iu](,|$)`)
	pointUnescape = regexp.MustCompile(`\\([ ,="\\])`)
)

// isPoint reports whether a line is in the line protocol, and is not just a word before a pair.
func isPoint(line []byte) bool {
	m := point.FindSubmatch(line)
	return m != nil && (len(m[2]) > 0 || len(m[4]) >= 10 || pointInteger.Match(m[3]))
}

func (p *Parser) point(line []byte) {
	m := point.FindSubmatch(line)
	if m == nil {
		p.problem(wire.Unparsable, "%s is not in InfluxDB's line protocol; set format if the file is in another", quote(line))
		return
	}
	unescape := func(text []byte) []byte { return pointUnescape.ReplaceAll(text, []byte("$1")) }
	p.rec.key("measurement", unescape(m[1]))
	for _, tag := range pointPair.FindAllSubmatch(m[2], -1) {
		p.rec.key(string(unescape(tag[1])), unescape(tag[2]))
	}
	for _, field := range pointPair.FindAllSubmatch(m[3], -1) {
		name, text := unescape(field[1]), field[2]
		if text[0] == '"' {
			p.rec.label(name, unescape(text[1:len(text)-1]))
		} else if v, err := strconv.ParseFloat(string(bytes.TrimRight(text, "iu")), 64); err == nil {
			p.rec.value(name, v)
		} else if set, err := strconv.ParseBool(string(text)); err == nil {
			p.cell(name, strconv.AppendBool(nil, set), plainOnly)
		} else {
			p.rec.label(name, text)
		}
	}
	p.timestamp(m[4])
	p.flush()
}
