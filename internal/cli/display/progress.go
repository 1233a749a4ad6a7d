package display

import (
	"cmp"
	"io"
	"strings"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

// Progress returns a function that prints a line for each piece of news. It
// prints a node's plan once, when that is first known.
func Progress(w io.Writer) func(api.NodeChange) {
	said, planned := map[string]string{}, map[string]bool{}
	return func(n api.NodeChange) {
		if n.Plan != nil && n.Plan.Method != change.None && !planned[n.Node] {
			planned[n.Node] = true
			Plan(w, api.NodeChange{Node: n.Node, Plan: n.Plan})
		}
		line := Standing(n)
		if line == said[n.Node] || Quiet(n) {
			return
		}
		said[n.Node] = line
		Line(w, "%s: %s", n.Node, line)
		if n.State.Ended() {
			for _, h := range n.Harmed {
				Line(w, "  harmed: %s", h)
			}
		}
		if n.Hint != "" {
			Line(w, "  try: %s", n.Hint)
		}
		for _, note := range n.Notes {
			Line(w, "  note: %s", note)
		}
		if n.Hook != nil {
			for printed := range strings.Lines(n.Hook.Output) {
				Line(w, "  | %s", strings.ReplaceAll(strings.TrimSuffix(printed, "\n"), "\t", "    "))
			}
		}
	}
}

// Quiet reports whether a node's change has yet to do, or to wait for, anything worth a line of progress.
func Quiet(n api.NodeChange) bool {
	return !n.State.Ended() && n.Detail == "" && (n.Step == "" || n.Step == change.StepPlan)
}

// Standing says in a line where one node's change stands.
func Standing(n api.NodeChange) string {
	switch {
	case n.State == api.Pending:
		return cmp.Or(n.Detail, "pending")
	case n.State == api.Running && n.Step == "":
		return join("running", n.Detail)
	case n.State == api.Running:
		return join(string(n.Step), n.Detail)
	case n.State == api.Failed && len(n.Harmed) > 0:
		return join("failed", n.Error)
	case n.Outcome == change.Unchanged:
		return "unchanged"
	case n.Outcome == change.Applied:
		line := "applied"
		if !n.Started.IsZero() {
			line += " in " + n.Finished.Sub(n.Started).Round(10*time.Millisecond).String()
		}
		if n.OldAgentID != "" {
			line += "; the agent ID was " + n.OldAgentID + " and is now " + n.AgentID
		}
		return line
	case n.Outcome == change.RolledBack:
		return join("rolled back", n.Error)
	case n.Outcome == change.Refused:
		return join("refused", n.Error)
	case n.Outcome == change.Expired:
		return join("given up", n.Error)
	case n.State == api.Cancelled:
		return "cancelled"
	}
	return join(string(n.State), n.Error)
}

func join(head, tail string) string {
	if tail == "" {
		return head
	}
	return head + ": " + tail
}
