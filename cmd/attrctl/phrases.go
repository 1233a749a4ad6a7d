package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

// tally says how many of an operation's nodes are in each state.
func tally(op api.Operation) string {
	var counts []string
	for _, state := range []api.State{api.Succeeded, api.Failed, api.Skipped, api.Cancelled, api.Running, api.Pending} {
		if n := op.Counts[state]; n > 0 {
			counts = append(counts, fmt.Sprint(n, " ", strings.Replace(string(state), string(api.Succeeded), "done", 1)))
		}
	}
	return strings.Join(counts, ", ")
}

// byAt says who did something, when and why.
func byAt(who string, when time.Time, why string) string {
	text := fmt.Sprintf("by %s at %s", who, stamp(when))
	if why != "" {
		text += ": " + why
	}
	return text
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}
