package format

import (
	"bytes"
	"errors"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

type promReader struct {
	parser *expfmt.TextParser
	line   bytes.Buffer
}

// sample reads one line of Prometheus text. Taking the lines one by one keeps
// their order, and lets a bad one spoil no other. Without its TYPE line, a
// histogram is just its _bucket, _sum and _count samples.
func (p *Parser) sample(line []byte) {
	r := &p.prom
	if r.parser == nil {
		parser := expfmt.NewTextParser(model.UTF8Validation)
		r.parser = &parser
	}
	r.line.Reset()
	r.line.Write(line)
	r.line.WriteByte('\n')
	families, err := r.parser.TextToMetricFamilies(&r.line)
	if err != nil || len(families) == 0 {
		r.parser = nil // it keeps state from a line that failed
		syntax, _ := errors.AsType[expfmt.ParseError](err)
		p.problem(wire.Unparsable, "%s is not a Prometheus sample: %.200q", quote(line), syntax.Msg)
		return
	}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			p.rec.value([]byte(name), m.GetUntyped().GetValue())
			for _, l := range m.GetLabel() {
				p.rec.label([]byte(l.GetName()), []byte(l.GetValue()))
			}
			if ms := m.GetTimestampMs(); m.TimestampMs != nil && p.opts.TimeKey != "none" {
				// OpenMetrics has seconds here, which epoch tells apart.
				if p.rec.time, p.rec.timed = epoch(float64(ms), nil); p.rec.timed {
					p.rec.time = time.Unix(0, p.rec.time).Round(time.Millisecond).UnixNano()
				} else {
					p.problem(wire.Ambiguous, "the timestamp %d is not in this century, so it is ignored; write milliseconds since 1970", ms)
				}
			}
			p.flush()
		}
	}
}
