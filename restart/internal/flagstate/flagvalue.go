package flagstate

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// units are those of Mesos's durations, in seconds, and of its sizes, in bytes.
var units = map[string]float64{
	"": 1, "ns": 1e-9, "us": 1e-6, "ms": 1e-3, "secs": 1, "mins": 60, "hrs": 3600, "days": 86400, "weeks": 604800,
	"b": 1, "kb": 1 << 10, "mb": 1 << 20, "gb": 1 << 30, "tb": 1 << 40,
}

var quantityForm = regexp.MustCompile(`^([0-9.]+)([a-z]*)$`)

// quantity reads a boolean, number, duration or size. The agent reports these in
// its own spelling: 300secs as 5mins.
func quantity(value string) (float64, bool) {
	switch value {
	case "true":
		return 1, true
	case "false":
		return 0, true
	}
	m := quantityForm.FindStringSubmatch(strings.ToLower(value))
	if m == nil {
		return 0, false
	}
	n, err := strconv.ParseFloat(m[1], 64)
	unit, known := units[m[2]]
	return n * unit, err == nil && known
}

// sameFlag reports whether two values of a flag are known to mean the same.
func sameFlag(a, b string) bool {
	x, okA := quantity(a)
	y, okB := quantity(b)
	return a == b || okA && okB && math.Abs(x-y) <= 1e-9*x
}

// comparableFlag reports whether the agent's report shows if it has this value.
func comparableFlag(name, value string) bool {
	_, ok := quantity(value)
	return ok || slices.Contains(plainFixedFlags, name) && !strings.HasPrefix(value, "file://")
}
