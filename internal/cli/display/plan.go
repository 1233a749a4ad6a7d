package display

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

var methods = map[change.Method]string{
	change.None:        "nothing to do",
	change.Offers:      "no restart",
	change.Reserve:     "reservations only, no restart",
	change.SoftRestart: "soft restart, keeping the agent ID",
	change.NewID:       "restart with a new agent ID",
	change.RunHook:     "clear the node and run a hook",
}

// Overview prints what an operation does beyond each node's plan: to definitions, to
// membership, and by way of the moves that attrctl will then make by itself.
func Overview(w io.Writer, op api.Operation) {
	moves := slices.DeleteFunc(slices.Clone(op.Nodes), func(n api.NodeChange) bool { return n.Move == "" })
	if len(op.Definitions)+len(moves)+len(op.FollowUps) == 0 && len(op.Nodes) > 0 {
		return
	}
	Line(w, "Plan for %s", op.Summary)
	for _, d := range op.Definitions {
		Line(w, "  sub-cluster %s", d)
	}
	for _, n := range moves {
		Line(w, "  %s %s (%s)", n.Node, n.Move, policy(n))
	}
	if len(op.Nodes) == 0 {
		Line(w, "  no node moves")
	}
	for _, f := range op.FollowUps {
		Line(w, "  afterwards, %s", f)
	}
}

func policy(n api.NodeChange) string {
	text := "tasks: " + string(n.TaskPolicy)
	if n.EvictAfter != "" {
		text += " after " + n.EvictAfter
	}
	if n.Deadline != "" {
		text += ", deadline: " + n.Deadline
	}
	return text
}

// Plan prints what will happen on one node, or why nothing can.
func Plan(w io.Writer, n api.NodeChange) {
	c := n.Plan
	switch {
	case n.State == api.Skipped:
		Line(w, "%s: would be skipped: %s", n.Node, n.Error)
		return
	case n.Error != "" || c == nil:
		Line(w, "%s: refused: %s", n.Node, n.Error)
		return
	}
	Line(w, "%s: %s", n.Node, methods[c.Method])
	if c.Hook != "" {
		Line(w, "  hook      %s", c.Hook)
	}
	for _, d := range c.Attributes {
		Line(w, "  attribute %s", d)
	}
	if s := c.Resources; s != nil {
		Line(w, "  resources %s", s.Old)
		Line(w, "         -> %s", s.New)
	}
	if s := c.Reservations; s != nil {
		Line(w, "  reserved  %s", cmp.Or(s.Old, "nothing"))
		Line(w, "         -> %s", cmp.Or(s.New, "nothing"))
	}
	if len(c.Flags) > 0 {
		Line(w, "  flags     %s", strings.Join(c.Flags, ", "))
	}
	affected(w, c.Tasks)
	for _, s := range c.Stays {
		Line(w, "  stays     %s", s)
	}
	for _, warning := range c.Warnings {
		Line(w, "  warning   %s", warning)
	}
}

// affected gives a reason once, however many tasks it holds for.
func affected(w io.Writer, tasks []change.Affected) {
	var firsts []change.Affected
	others := map[change.Affected][]string{} // by all but their IDs
	for _, t := range tasks {
		if ids, seen := others[withoutID(t)]; seen {
			others[withoutID(t)] = append(ids, strconv.Quote(t.ID))
		} else {
			firsts, others[withoutID(t)] = append(firsts, t), nil
		}
	}
	for _, t := range firsts {
		Line(w, "  %-9s %s", t.Action, t)
		if ids := others[withoutID(t)]; len(ids) > 0 {
			Line(w, "  %-9s likewise %s", t.Action, strings.Join(ids, ", "))
		}
	}
}

func withoutID(t change.Affected) change.Affected {
	t.ID = ""
	return t
}
