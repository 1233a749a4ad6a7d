package format

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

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
	switch string(text) {
	case "", "-", "null", "NULL", "n/a", "N/A", "#N/A", "[N/A]", "[Not Supported]":
	case "true", "True", "TRUE":
		p.rec.value(name, 1)
	case "false", "False", "FALSE":
		p.rec.value(name, 0)
	default:
		p.numberOrText(name, text, decimal)
	}
}

// identifies matches the names of fields whose digits are not a quantity.
var identifies = regexp.MustCompile(`(?i:(^|[^a-z])(id|version|ver|release|build|commit|sha|hash|tag|name|code|status|zip|port))$|[a-z](I[dD]|Version|Code)$`)

// quoted adds a JSON string. Shell scripts put numbers in quotes, but so does everyone with an ID or a version.
func (p *Parser) quoted(name, text []byte) {
	const exactDigits = 15
	if len(text) == 0 || text[0] > '9' || text[0] < '$' || p.isDate(name, text) {
		p.text(name, text)
		return
	}
	s := string(text)
	isHash := plain(s) && !strings.ContainsAny(s, ".+-") && (len(s) > exactDigits || strings.ContainsAny(s, "eE"))
	if isHash || p.meaning(name).identifies {
		p.text(name, text)
		return
	}
	p.numberOrText(name, text, p.mark(plainOnly))
}

// isDate spares the commonest times the tests for a number.
func (p *Parser) isDate(name, text []byte) bool {
	return len(text) >= len(time.DateOnly) && text[4] == '-' && text[7] == '-' && p.wantsTime(name)
}

func (p *Parser) numberOrText(name, text []byte, decimal byte) {
	if p.isNamedKey(name) {
		p.rec.label(name, text)
		return
	}
	if p.isDate(name, text) {
		p.text(name, text)
		return
	}
	if v, ok := shortDecimal(text); ok && (decimal != ',' && decimal != unknownMark || !slices.Contains(text, '.')) {
		p.number(name, v, text)
		return
	}
	s, unit := string(text), ""
	if number, after, ok := cutUnit(s, p.state.Format == table); ok && !p.meaning(name).identifies {
		s, unit = number, after
	}
	v, kind := parseNumber(s, decimal)
	if kind == isText && decimal != plainOnly && p.opts.Decimal == "" && decimalMark(s) != unknownMark {
		v, kind = parseNumber(s, decimalMark(s)) // a table with both marks in it
	}
	if seconds, ok := secondsOf(s); ok {
		v, kind, unit = seconds, isNumber, "s"
	}
	switch {
	case kind == isNumber && unit != "":
		p.measure(name, text, v, unit)
	case kind == isNumber:
		p.number(name, v, text)
	case kind == isAmbiguous:
		p.problem(wire.Ambiguous, "%s in %s could be a fraction or thousands, so it is kept as text; set decimal to point or comma", quote(text), quote(name))
		p.rec.label(name, text)
		p.rec.doubted = true
	case (s == "NA" || s == "None") && p.wasNumber(name): // R and Python write these for a missing number
	default:
		p.text(name, text)
	}
}

// measure adds a number in the unit that its field had first, so that 900ms and 1.2s can share a chart.
func (p *Parser) measure(name, text []byte, v float64, unit string) {
	first := p.state.Learned.Units[string(name)]
	if first == "" && len(name)+len(unit) <= maxName {
		first = unit
		p.learnUnit(name, unit, maxFields)
	}
	if v, ok := convert(v, unit, first); ok {
		p.rec.value(name, v)
	} else {
		p.rec.label(name, text)
	}
}

func (p *Parser) learnUnit(name []byte, unit string, most int) {
	l := &p.state.Learned
	if l.Units == nil {
		l.Units = map[string]string{}
	}
	if len(l.Units) < most {
		l.Units[string(p.rec.valid(name))] = unit
	}
}

func (p *Parser) wasNumber(name []byte) bool {
	_, ok := p.state.Learned.Units[string(name)]
	return ok
}

// Such text is a number that was not read as one: 1,200 outside a table, or 1.2k.
var nearlyNumber = regexp.MustCompile(`^[-+]?(\d+([.,]\d{3})*,\d+(\.\d+)?( ?[\pL%]+)?|\d+(\.\d+)? ?[kKMGT]i?)$`)

// checkKinds notes which fields of the record are numbers and which are text, and reports those that are both.
func (p *Parser) checkKinds() {
	// Their names are saved with every offset.
	const mostWatched = 200
	const advice = "leave it empty if it is missing, set decimal if it is a number, or list the field in keys if it is a name"
	l := &p.state.Learned
	for f := range p.rec.fields.All() {
		l.HasNumber = l.HasNumber || !f.IsLabel
		if f.IsKey || p.state.Format == prometheus || p.isNamedKey(f.Name) {
			continue
		}
		wasText := slices.Index(l.Texts, string(f.Name))
		switch wasNumber := p.wasNumber(f.Name); {
		case !f.IsLabel && wasText >= 0:
			p.problem(wire.Ambiguous, "%s is a number here, but an earlier value was kept as text; "+advice, quote(f.Name))
			l.Texts = slices.Delete(slices.Clone(l.Texts), wasText, wasText+1)
			fallthrough
		case !f.IsLabel && !wasNumber:
			p.learnUnit(f.Name, l.Units[string(f.Name)], mostWatched)
		case !f.IsLabel, wasText >= 0, p.rec.doubted, slices.Contains([]string{"", "NA", "None"}, string(f.Text)):
		case wasNumber:
			p.problem(wire.Ambiguous, "%s in %s is kept as text, but earlier values were numbers; "+advice, quote(f.Text), quote(f.Name))
		case len(l.Texts) < mostWatched:
			if l.Texts = append(slices.Clip(l.Texts), string(f.Name)); nearlyNumber.Match(f.Text) && !p.meaning(f.Name).identifies {
				p.problem(wire.Ambiguous, "%s in %s looks like a number, but is kept as text; write it plainly, set decimal, or list the field in keys if it is a name",
					quote(f.Text), quote(f.Name))
			}
		}
	}
}

// LacksNumber reports whether the file has given records, but no number and no problem.
func (s *State) LacksNumber() bool {
	return s.Learned.HasRecord && !s.Learned.HasNumber && !s.Learned.Faulted
}

// CheckNumbers reports, once, that a file has given no number. While the file
// may still grow, that takes some record without one.
func (s *State) CheckNumbers(final bool, out *Output) {
	l := &s.Learned
	if l.HasNumber || l.Faulted || !l.HasRecord && (!final || !l.HasText) {
		return
	}
	l.Faulted = true
	out.Report(wire.Missing, "the file has given no number, read as %s; if it holds any, set format, delimiter, columns or decimal",
		cmp.Or(s.Format, "comments"))
}
