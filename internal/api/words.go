package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/attrctl/attrctl/internal/words"
)

// ListSome lists the first few of names.
func ListSome(names []string) string { return words.FirstFew(names, 8, ", ") }

// Amounts writes amounts of resources as Mesos's flags do.
func Amounts(byName map[string]float64) string {
	var amounts []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		amounts = append(amounts, fmt.Sprintf("%s:%.12g", name, byName[name]))
	}
	return strings.Join(amounts, ";")
}

// ShellWord quotes a user's text, if need be, for a command that is offered to be pasted.
func ShellWord(text string) string {
	word, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		return "''" // it holds a NUL, which no argument can
	}
	return word
}
