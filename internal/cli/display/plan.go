package display

import (
	"cmp"
	"io"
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
	for _, t := range c.Tasks {
		Line(w, "  %-9s %s", t.Action, t)
	}
	for _, s := range c.Stays {
		Line(w, "  stays     %s", s)
	}
	for _, warning := range c.Warnings {
		Line(w, "  warning   %s", warning)
	}
}
