package format

import (
	"math"
	"regexp"
	"strconv"
	"strings"
)

type numberKind int

const (
	isText numberKind = iota
	isNumber
	isAmbiguous
)

// What is known of a file's decimal mark, besides '.' and ','.
const (
	unknownMark = 0   // "1.200" and "1,200" are both ambiguous
	likelyPoint = 'l' // "1.200" is a fraction, "1,200" is ambiguous
	plainOnly   = 'p' // "1,2" is a list, so text
)

// Thousands are grouped by the other mark, an apostrophe or a kind of space.
var (
	pointNumber = regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([,'’ \x{a0}\x{202f}]\d{3})+(\.\d+)?|((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][-+]?\d+)?)$`)
	commaNumber = regexp.MustCompile(`^[-+]?([1-9]\d{0,2}([.'’ \x{a0}\x{202f}]\d{3})+(,\d+)?|((0|[1-9]\d*)(,\d+)?|,\d+)([eE][-+]?\d+)?)$`)
	fromPoint   = strings.NewReplacer(",", "", "'", "", "’", "", " ", "", "\u00a0", "", "\u202f", "")
	fromComma   = strings.NewReplacer(".", "", "'", "", "’", "", " ", "", "\u00a0", "", "\u202f", "", ",", ".")
)

// parseNumber reads a number as people write it. Leading zeros mark an
// identifier, which stays text.
func parseNumber(s string, decimal byte) (float64, numberKind) {
	switch s {
	case "NaN", "nan", "Inf", "inf", "+Inf", "-Inf", "-inf", "Infinity", "-Infinity":
		return parseFloat(s)
	}
	if plain(s) && (decimal != ',' && decimal != unknownMark || !strings.Contains(s, ".")) {
		return parseFloat(s)
	}
	if decimal == plainOnly || !strings.ContainsAny(s[:1], "+-.,0123456789") {
		return 0, isText
	}
	point, comma := decimal != ',' && pointNumber.MatchString(s), decimal != '.' && commaNumber.MatchString(s)
	switch {
	case point && comma && strings.ContainsAny(s, ".,"):
		return 0, isAmbiguous
	case point:
		return parseFloat(fromPoint.Replace(s))
	case comma && (decimal != likelyPoint || strings.Contains(s, ",")):
		return parseFloat(fromComma.Replace(s))
	}
	return 0, isText
}

// shortDecimal is leadingDecimal for all of text.
func shortDecimal(text []byte) (float64, bool) {
	v, size := leadingDecimal(text)
	return v, size > 0 && size == len(text)
}

// leadingDecimal reads the commonest kind of number, such as -12.5, and returns its size, or 0 if text starts with
// none. It is several times as fast as ParseFloat, and as exact: up to 15 digits and their power of ten are both floats.
func leadingDecimal(text []byte) (v float64, size int) {
	first := 0
	if len(text) > 0 && text[0] == '-' {
		first = 1
	}
	i, digits := first, int64(0)
	for ; i < len(text) && text[i]-'0' < 10; i++ {
		digits = digits*10 + int64(text[i]-'0')
	}
	if i == first || i > first+1 && text[first] == '0' {
		return 0, 0
	}
	if v = float64(digits); i+1 < len(text) && text[i] == '.' && text[i+1]-'0' < 10 {
		point := i + 1
		for i = point; i < len(text) && text[i]-'0' < 10; i++ {
			digits = digits*10 + int64(text[i]-'0')
		}
		v = float64(digits) / math.Pow10(i-point)
	}
	if i-first > 15 {
		return 0, 0
	}
	if first == 1 {
		v = -v
	}
	return v, i
}

// decimalMark gives the mark that s can only have been written with, if any.
func decimalMark(s string) byte {
	if !strings.ContainsAny(s, ".,") {
		return unknownMark
	}
	switch point, comma := pointNumber.MatchString(s), commaNumber.MatchString(s); {
	case point && !comma:
		return '.'
	case comma && !point && strings.Contains(s, ","): // 10.100.200.250 is an address
		return ','
	}
	return unknownMark
}

// plain reports whether s has only the characters of a number as programs
// print it. ParseFloat alone would also take hexadecimal and underscores.
func plain(s string) bool {
	digits := strings.TrimLeft(s, "+-")
	if len(digits) > 1 && digits[0] == '0' && digits[1] >= '0' && digits[1] <= '9' {
		return false
	}
	for _, c := range []byte(digits) {
		if (c < '0' || c > '9') && c != '.' && c != 'e' && c != 'E' && c != '-' && c != '+' {
			return false
		}
	}
	return true
}

func parseFloat(s string) (float64, numberKind) {
	v, err := strconv.ParseFloat(s, 64)
	if err != nil {
		return 0, isText
	}
	return v, isNumber
}

// mark is the decimal mark that the options name, or else the given one.
func (p *Parser) mark(otherwise byte) byte {
	switch p.opts.Decimal {
	case "point":
		return '.'
	case "comma":
		return ','
	}
	return otherwise
}
