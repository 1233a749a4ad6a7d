// Package words writes lists and counts for people. It does no I/O.
package words

import (
	"fmt"
	"strings"
)

// FirstFew joins the first items, up to most, and counts the rest, as in "a, b and 3 more".
func FirstFew(items []string, most int, separator string) string {
	if len(items) <= most {
		return strings.Join(items, separator)
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:most], separator), len(items)-most)
}

// Counted returns "1 node", "2 nodes" and so on.
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
