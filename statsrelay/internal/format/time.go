package format

import (
	"bytes"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

var timeKeys = [][]byte{[]byte("t"), []byte("ts"), []byte("time"), []byte("timestamp"), []byte("@timestamp"), []byte("datetime")}

// wantsTime reports whether a field of this name would be the record's time.
func (p *Parser) wantsTime(name []byte) bool {
	if p.rec.timed {
		return false
	}
	if key := p.opts.TimeKey; key != "" {
		return key != "none" && key == string(name)
	}
	return namesTime(name)
}

func namesTime(name []byte) bool {
	if len(name) == 0 || name[0]|0x20 != 't' && name[0]|0x20 != 'd' && name[0] != '@' {
		return false
	}
	return slices.ContainsFunc(timeKeys, func(key []byte) bool { return len(key) == len(name) && bytes.EqualFold(key, name) })
}

// epoch reads seconds, milliseconds, microseconds or nanoseconds since 1970,
// told apart by size. Any other number, such as a duration, is not a time.
func epoch(v float64, written []byte) (int64, bool) {
	for unit := int64(time.Second); unit > 0; unit /= 1000 {
		if nanos := v * float64(unit); nanos >= 1e18 && nanos < 5e18 {
			if exact, err := strconv.ParseInt(string(written), 10, 64); err == nil {
				return exact * unit, true
			}
			return int64(math.Round(nanos/1000)) * 1000, true // a float64 holds no more
		}
	}
	return 0, false
}

// setTime takes text as the record's time, and reports whether it could.
func (p *Parser) setTime(name, text []byte) bool {
	s := string(text)
	t, err := time.Parse(time.RFC3339Nano, s)
	ok := err == nil
	if !ok {
		if v, kind := parseNumber(s, plainOnly); kind == isNumber {
			p.rec.time, p.rec.timed = epoch(v, text)
			return p.rec.timed
		}
		iso, ambiguous := p.yearFirst(s)
		if ambiguous {
			p.problem(wire.Ambiguous, "%s could have the day or the month first, so it is kept as text; set date_order to dmy or mdy", quote(text))
			return false
		}
		t, ok = p.parseLayouts(iso)
	}
	if !ok || !plausible(t) {
		p.problem(wire.Ambiguous, "%s in %s is not a time, so it is kept as text; write RFC 3339, or set time_key to another field or to none", quote(text), quote(name))
		return false
	}
	p.rec.time, p.rec.timed = t.UnixNano(), true
	return true
}

func plausible(t time.Time) bool { return t.Year() >= 1971 && t.Year() <= 2200 }

// timestamp takes the number that may end a line of Prometheus or InfluxDB as the record's time.
func (p *Parser) timestamp(text []byte) {
	if len(text) == 0 || p.opts.TimeKey == "none" {
		return
	}
	v, _ := strconv.ParseFloat(string(text), 64)
	if p.rec.time, p.rec.timed = epoch(v, text); !p.rec.timed {
		p.problem(wire.Ambiguous, "the timestamp %s is not in this century, so it is ignored; write milliseconds since 1970", quote(text))
	}
}

var numericDate = regexp.MustCompile(`^(\d{4}|\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d?)(?:[T_]|,? +|$)(.*)$`)

// yearFirst respells a numeric date as year-month-day and a space.
func (p *Parser) yearFirst(s string) (iso string, ambiguous bool) {
	m := numericDate.FindStringSubmatch(s)
	if m == nil {
		return s, false
	}
	year, month, day := m[1], m[3], m[4]
	if len(year) < 4 {
		first, _ := strconv.Atoi(m[1])
		second, _ := strconv.Atoi(m[3])
		order := p.opts.DateOrder
		switch {
		case order != "":
		case p.state.Table.Perfmon:
			order = "mdy"
		case m[2] == "." || first > 12 || first == second:
			order = "dmy"
		case second > 12:
			order = "mdy"
		default:
			return "", true
		}
		if year, day = m[4], m[1]; order == "mdy" {
			month, day = day, month
		}
		if len(year) == 2 {
			year = "20" + year
		}
	}
	return strings.TrimSpace(year + "-" + month + "-" + day + " " + m[5]), false
}

// The time package takes a fraction after any seconds field. Zones are left to
// offsets and UTC: it would read other abbreviations as UTC without a word.
var layouts = []string{
	"2006-1-2 15:04:05", "2006-1-2 15:04:05Z07:00", "2006-1-2 15:04:05Z0700", "2006-1-2 15:04:05Z07",
	"2006-1-2 15:04:05 Z07:00", "2006-1-2 15:04:05 Z0700", "2006-1-2 15:04:05 Z0700 MST",
	"2006-1-2 15:04", "2006-1-2 15:04Z07:00", "2006-1-2 3:04:05 PM", "2006-1-2 3:04 PM", "2006-1-2",
	"2 Jan 2006 15:04:05", "Jan 2, 2006 15:04:05", "20060102T150405Z0700", "20060102T150405", time.RFC1123Z, time.ANSIC, time.RubyDate,
	"Mon, 02 Jan 2006 15:04:05 Z07:00", "Mon Jan _2 15:04:05 Z07:00 2006",
}

var namedUTC = strings.NewReplacer("+0000 UTC", "Z", "UTC", "Z", "GMT", "Z")

func (p *Parser) parseLayouts(s string) (time.Time, bool) {
	zone := p.zone
	if table := p.state.Table; table.Perfmon && p.opts.Timezone == "" {
		zone = time.FixedZone("", -60*table.Bias)
	}
	s = namedUTC.Replace(s)
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout, s, zone); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
