package api

import (
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/restart"
)

// maxHarms is how many tasks one result may name.
const maxHarms = 100

// NewHarms returns those of a result's harms that c does not list yet.
func (c NodeChange) NewHarms(r restart.Result) []restart.Harm {
	harms := slices.Clone(r.Harmed[:min(len(r.Harmed), maxHarms)])
	return slices.DeleteFunc(harms, func(h restart.Harm) bool { return slices.Contains(c.Harmed, h) })
}

// NameHarmed names the first few tasks of harms, as in `2 tasks: "a" of "web", "b" of "web"`.
func NameHarmed(harms []restart.Harm) string {
	const most = 5
	var names []string
	for _, h := range harms[:min(len(harms), most)] {
		names = append(names, fmt.Sprintf("%.255q of %.255q", h.Task, h.Framework))
	}
	list := strings.Join(names, ", ")
	switch {
	case len(harms) == 1:
		return "task " + list
	case len(harms) > most:
		list += fmt.Sprintf(" and %d more", len(harms)-most)
	}
	return fmt.Sprintf("%d tasks: %s", len(harms), list)
}

// harmError says whether the change is in effect, and which tasks it cost.
func harmError(r restart.Result) string {
	standing := "the change may be partly in effect"
	switch r.Outcome {
	case restart.Applied, restart.Unchanged:
		return "the change is in effect, but it harmed " + NameHarmed(r.Harmed)
	case restart.RolledBack:
		standing = "the change was rolled back and is not in effect"
	case restart.Refused, restart.Expired, restart.Cancelled:
		standing = "the change is not in effect"
	}
	if r.Error != "" {
		standing += " (" + r.Error + ")"
	}
	return standing + ", and it harmed " + NameHarmed(r.Harmed)
}
