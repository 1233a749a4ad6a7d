package api

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// ListSome lists the first few of words.
func ListSome(words []string) string {
	const most = 8
	if len(words) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(words[:most], ", "), len(words)-most)
	}
	return strings.Join(words, ", ")
}

// Amounts writes amounts of resources as Mesos's flags do.
func Amounts(byName map[string]float64) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		words = append(words, fmt.Sprintf("%s:%.12g", name, byName[name]))
	}
	return strings.Join(words, ";")
}

// ShellWord quotes a user's text, if need be, for a command that is offered to be pasted.
func ShellWord(text string) string {
	word, err := syntax.Quote(text, syntax.LangBash)
	if err != nil {
		return "''" // it holds a NUL, which no argument can
	}
	return word
}
