package attributes

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Kind is the type that Mesos gives a value, judging by its looks alone.
type Kind int

// The kinds of value. An attribute is never a Set, and a resource never Text.
const (
	Text Kind = iota
	Scalar
	Ranges
	Set
)

// A Range holds the integers from Begin to End, both included.
type Range struct{ Begin, End uint64 }

// A Value belongs to an attribute or a resource. Only the field that Kind
// names has a meaning.
type Value struct {
	Kind   Kind
	Text   string
	Scalar float64
	Ranges []Range
	Set    []string
}

// What boost::lexical_cast reads as a double. Unlike strconv, it takes no
// hexadecimal and no underscores, and lets NaN have a sign and a payload.
var (
	decimal   = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)
	notFinite = regexp.MustCompile(`(?is)^[+-]?(inf|infinity|nan|nan\(.*\))$`)
)

const smallestNormal = 0x1p-1022

// ParseValue reads s as Mesos does: spaces vanish, [1-5,9-12] is ranges,
// {a,b} is a set, what reads as a number is a scalar, and the rest is text.
func ParseValue(s string) (Value, error) {
	s = strings.ReplaceAll(s, " ", "")
	switch {
	case s == "":
		return Value{}, errors.New("the value is empty")
	case !balanced(s, '{', '}') || !balanced(s, '[', ']') || !balanced(s, '(', ')'):
		return Value{}, fmt.Errorf("%q has a bracket without its partner", s)
	case s[0] == '[':
		return parseRanges(s)
	case strings.Contains(s, "["):
		return Value{}, fmt.Errorf("%q has a '[', which Mesos allows only around ranges such as [1-5]", s)
	case s[0] == '{':
		return Value{Kind: Set, Set: tokenize(s, "{},\n")}, nil
	case strings.Contains(s, "{"):
		return Value{}, fmt.Errorf("%q has a '{', which Mesos allows only around a set", s)
	case notFinite.MatchString(s):
		return Value{}, fmt.Errorf("%q reads as a number that is not finite, which Mesos rejects", s)
	case !decimal.MatchString(s):
		return Value{Kind: Text, Text: s}, nil
	}
	f, _ := strconv.ParseFloat(s, 64) // fails only by overflow, to infinity
	switch {
	case math.IsInf(f, 0):
		return Value{Kind: Text, Text: s}, nil
	case f < 0:
		return Value{}, fmt.Errorf("%q reads as a negative number, which Mesos rejects", s)
	case f != 0 && f < smallestNormal:
		return Value{}, fmt.Errorf("%q reads as a number too close to zero, which Mesos rejects", s)
	}
	return Value{Kind: Scalar, Scalar: f}, nil
}

func balanced(s string, opening, closing rune) bool {
	depth := 0
	for _, c := range s {
		switch c {
		case opening:
			depth++
		case closing:
			depth--
		}
		if depth < 0 {
			return false
		}
	}
	return depth == 0
}

// tokenize splits s at any of the separators and drops empty pieces.
func tokenize(s, separators string) []string {
	return strings.FieldsFunc(s, func(c rune) bool { return strings.ContainsRune(separators, c) })
}

// parseRanges pairs up the numbers in s. Mesos does not mind which separator
// comes where, so [1,5] is [1-5].
func parseRanges(s string) (Value, error) {
	bounds := tokenize(s, "[]-,\n")
	if len(bounds)%2 != 0 {
		return Value{}, fmt.Errorf("%q has a range without an end; write ranges as [1-5,9-9]", s)
	}
	var ranges []Range
	for pair := range slices.Chunk(bounds, 2) {
		begin, beginErr := parseBound(pair[0])
		end, endErr := parseBound(pair[1])
		if beginErr != nil || endErr != nil {
			return Value{}, fmt.Errorf("%q is not a range of whole numbers; write ranges as [1-5,9-9]", pair[0]+"-"+pair[1])
		}
		ranges = append(ranges, Range{begin, end})
	}
	return Value{Kind: Ranges, Ranges: coalesce(ranges)}, nil
}

func parseBound(s string) (uint64, error) {
	if strings.HasPrefix(s, "0x") || strings.HasPrefix(s, "0X") {
		return strconv.ParseUint(s[2:], 16, 64)
	}
	return strconv.ParseUint(strings.TrimPrefix(s, "+"), 10, 64)
}

// coalesce sorts ranges and joins those that touch. An attribute's range may
// run backwards or end where End+1 wraps, and both must come out as they do in
// Mesos, or the agent would not recognize its checkpoint.
func coalesce(ranges []Range) []Range {
	var joined []Range
	for _, r := range slices.SortedFunc(slices.Values(ranges), func(a, b Range) int {
		return cmp.Or(cmp.Compare(a.Begin, b.Begin), cmp.Compare(a.End, b.End))
	}) {
		if i := len(joined) - 1; i >= 0 && (r.Begin == joined[i].Begin || r.Begin <= joined[i].End+1) {
			joined[i].End = max(joined[i].End, r.End)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// String returns text that [ParseValue] reads back as the same value.
func (v Value) String() string {
	switch v.Kind {
	case Scalar:
		return formatScalar(v.Scalar)
	case Ranges:
		parts := make([]string, len(v.Ranges))
		for i, r := range v.Ranges {
			parts[i] = fmt.Sprintf("%d-%d", r.Begin, r.End)
		}
		return "[" + strings.Join(parts, ",") + "]"
	case Set:
		return "{" + strings.Join(v.Set, ",") + "}"
	default:
		return v.Text
	}
}

func formatScalar(f float64) string {
	switch {
	case f == 0:
		return "0" // -0 too
	case f < 1e-6 || f >= 1e21:
		return strconv.FormatFloat(f, 'g', -1, 64)
	default:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
}

// Equal compares as Mesos does: scalars to three decimals, ranges and sets by
// what they hold. Scalars above 9.2e15 overflow Mesos's comparison and all look
// alike to it; Equal tells them apart.
func (v Value) Equal(w Value) bool { return v.identity() == w.identity() }

// An identity is the same for all values that are Equal, and for no others.
type identity struct {
	kind Kind
	text string
}

func (v Value) identity() identity {
	switch v.Kind {
	case Scalar:
		v.Scalar = rounded(v.Scalar)
	case Ranges:
		v.Ranges = coalesce(v.Ranges)
	case Set:
		return identity{Set, fmt.Sprintf("%q", slices.Sorted(slices.Values(v.Set)))}
	}
	return identity{v.Kind, v.String()}
}

func rounded(f float64) float64 {
	if f >= 1<<53 {
		return f // has no fraction, and might overflow below
	}
	return math.Round(f*1000) / 1000
}
