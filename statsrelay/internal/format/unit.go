package format

import (
	"regexp"
	"strings"
	"time"
)

// A scale is a unit as a multiple of the plainest unit of its kind.
type scale struct {
	of    string
	times float64
}

var scales = map[string]scale{
	"ns": {"s", 1e-9}, "us": {"s", 1e-6}, "µs": {"s", 1e-6}, "μs": {"s", 1e-6}, "ms": {"s", 1e-3}, "s": {"s", 1}, "sec": {"s", 1},
	"secs": {"s", 1}, "second": {"s", 1}, "seconds": {"s", 1}, "min": {"s", 60}, "minute": {"s", 60}, "minutes": {"s", 60}, "h": {"s", 3600},
	"B": {"B", 1}, "bytes": {"B", 1}, "kB": {"B", 1e3}, "KB": {"B", 1e3}, "MB": {"B", 1e6}, "GB": {"B", 1e9}, "TB": {"B", 1e12},
	"KiB": {"B", 1 << 10}, "MiB": {"B", 1 << 20}, "GiB": {"B", 1 << 30}, "TiB": {"B", 1 << 40},
	"Hz": {"Hz", 1}, "kHz": {"Hz", 1e3}, "MHz": {"Hz", 1e6}, "GHz": {"Hz", 1e9},
	"bps": {"bps", 1}, "kbps": {"bps", 1e3}, "Kbps": {"bps", 1e3}, "Mbps": {"bps", 1e6}, "Gbps": {"bps", 1e9},
	"mW": {"W", 1e-3}, "W": {"W", 1}, "kW": {"W", 1e3},
	"%": {"%", 1}, "°C": {"°C", 1}, "°F": {"°F", 1}, "$": {"$", 1}, "€": {"€", 1}, "£": {"£", 1},
}

// scaleOf reports whether a unit is a known one, or a rate such as it/s.
func scaleOf(unit string) (scale, bool) {
	name, per, isRate := strings.Cut(unit, "/")
	s, known := scales[name]
	if !known {
		s = scale{name, 1}
	}
	if isRate {
		_, perTime := scales[per]
		s.of, known = s.of+"/"+per, known || perTime
	}
	return s, known
}

var (
	unitAfter    = regexp.MustCompile(`^([-+]?[\d.,'’ ]*\d(?:[eE][-+]?\d+)?)([ \x{a0}\x{202f}]?)([\pL%°$€£][\pL/]*)$`)
	unitBefore   = regexp.MustCompile(`^([$€£]) ?([-+]?[\d.,]+)$`)
	longDuration = regexp.MustCompile(`^(\d+[hm]){1,2}[\d.]+[ms]$`)
)

// cutUnit splits text such as "68.12 W". With anyWord, any one word after a space is a unit.
func cutUnit(s string, anyWord bool) (number, unit string, ok bool) {
	if s == "" || (s[0] < '0' || s[0] > '9') && !strings.ContainsAny(s[:min(len(s), len("€"))], "+-.$€£") {
		return "", "", false
	}
	if m := unitAfter.FindStringSubmatch(s); m != nil {
		_, known := scaleOf(m[3])
		return m[1], m[3], known || anyWord && m[2] != ""
	}
	if m := unitBefore.FindStringSubmatch(s); m != nil {
		return m[2], m[1], true
	}
	return "", "", false
}

// secondsOf reads a duration of several parts, such as 1m30s.
func secondsOf(s string) (float64, bool) {
	if s[0] < '0' || s[0] > '9' || !longDuration.MatchString(s) {
		return 0, false
	}
	d, err := time.ParseDuration(s)
	return d.Seconds(), err == nil
}

// convert gives a value in another unit, if that is of the same kind.
func convert(v float64, from, to string) (float64, bool) {
	if from == to {
		return v, true
	}
	a, _ := scaleOf(from)
	b, _ := scaleOf(to)
	if a.times > b.times {
		return v * (a.times / b.times), a.of == b.of
	}
	return v / (b.times / a.times), a.of == b.of
}
