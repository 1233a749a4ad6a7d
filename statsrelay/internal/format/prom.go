package format

import (
	"bytes"
	"errors"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

type promReader struct {
	parser *expfmt.TextParser
	line   bytes.Buffer
}

// sample reads one line of Prometheus or OpenMetrics text. Taking the lines one by
// one keeps their order, and lets a bad one spoil no other. Without its TYPE line,
// a histogram is just its _bucket, _sum and _count samples.
func (p *Parser) sample(line []byte) {
	r := &p.prom
	if r.parser == nil {
		parser := expfmt.NewTextParser(model.UTF8Validation)
		r.parser = &parser
	}
	sample, timestamp := cutSample(line)
	r.line.Reset()
	r.line.Write(sample)
	r.line.WriteByte('\n')
	families, err := r.parser.TextToMetricFamilies(&r.line)
	if err != nil || len(families) == 0 {
		r.parser = nil // it keeps state from a line that failed
		syntax, _ := errors.AsType[expfmt.ParseError](err)
		p.problem(wire.Unparsable, "%s is not a Prometheus sample: %.200q; set format if the file is in another", quote(line), syntax.Msg)
		return
	}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			p.rec.value([]byte(name), m.GetUntyped().GetValue())
			for _, l := range m.GetLabel() {
				p.rec.key(l.GetName(), []byte(l.GetValue()))
			}
			p.timestamp(timestamp)
			p.flush()
		}
	}
}

// cutSample takes off what expfmt cannot read of OpenMetrics: an exemplar, and a timestamp in seconds.
func cutSample(line []byte) (sample, timestamp []byte) {
	labels, quoted := 0, false // where the labels end
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && c == '}':
			labels = i
		case !quoted && c == '#':
			line = bytes.TrimSpace(line[:i])
		}
	}
	if words := bytes.Fields(line[labels:]); len(words) == 3 && plain(string(words[2])) {
		return bytes.TrimSpace(line[:len(line)-len(words[2])]), words[2]
	}
	return line, nil
}
