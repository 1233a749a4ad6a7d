package marathon

import (
	"regexp"
	"strings"
)

// sharedSyntax matches the patterns that mean the same to Java and to Go, if both accept them.
// It leaves out nested and POSIX classes, intersections, most flags and most escapes of a letter or digit.
var sharedSyntax = regexp.MustCompile(`^(?:` + strings.Join([]string{
	sharedEscape,
	`\[(?:\^` + classItem + `|` + sharedEscape + `|[^\\\[\]&^])` + classItem + `*\]`,
	`\{\d+(?:,\d*)?\}`,
	`[^\\\[{]`,
}, "|") + `)*$`)

const (
	sharedEscape = `\\(?:[dDwWsS]|[^0-9A-Za-z])`
	classItem    = `(?:` + sharedEscape + `|[^\\\[\]&])`
)

// otherGroup matches the opening of any group with a "?" but (?: and (?i).
var otherGroup = regexp.MustCompile(`\(\?(?:[^:i]|i[^)])`)

// compileJava returns a pattern that matches whole values as Java's would, or nil if the two could differ.
func compileJava(pattern string) *regexp.Regexp {
	if !isPlainASCII(pattern) || !sharedSyntax.MatchString(pattern) || otherGroup.MatchString(pattern) {
		return nil
	}
	// Alone first, or the group around it could balance its brackets.
	if _, err := regexp.Compile(pattern); err != nil {
		return nil
	}
	whole, _ := regexp.Compile(`\A(?:` + pattern + `)\z`) // nil if it is too large
	return whole
}

// isPlainASCII is false for the characters that Java and Go class differently.
func isPlainASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' })
}
