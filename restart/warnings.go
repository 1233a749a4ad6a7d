package restart

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/internal/words"
	"github.com/attrctl/attrctl/resources"
)

func (d *draft) warn(format string, args ...any) {
	d.plan.Warnings = append(d.plan.Warnings, fmt.Sprintf(format, args...))
}

// addWarnings says where the resources will not end up as one might expect. It
// may ask the master, so it is for the plan that users see, not for each look.
func (d *draft) addWarnings(ctx context.Context, t change.Target, m change.Master) {
	for _, r := range d.desired.Resources.Minus(d.Current.Resources) {
		if !r.Movable() {
			d.warn("%s has fields that attrctl does not know, %s; it is written as given, and attrctl cannot change it afterwards", r, r.Unknown)
		} else if len(d.Current.Resources.Named(r.Name)) == 0 {
			d.warn("the agent has had no resource called %q so far", r.Name)
		}
	}
	if t.Role != nil && !t.Role.Static && t.Role.Resources == "" && !readsFiles(t) {
		if static := d.desired.Resources.Filter(func(r resources.Resource) bool { return r.Role() != "*" && r.Role() != t.Role.Name }); len(static) > 0 {
			d.warn("the agent's flags reserve %s, which only --static changes", static)
		}
	}
	for _, c := range t.Disks {
		for _, r := range d.desired.Total.Filter(c.Covers).Filter(plan.Parked) {
			if c.Action == change.OpenDisk {
				d.warn("%s is not opened; once it is gone, open the disk again", plan.DescribeReserved(r))
			}
		}
	}
	if exposed := openMounts(d.desired.Total).Minus(openMounts(d.Current.Total)); len(exposed) > 0 {
		d.warn("%s will be unreserved, and offered to %s; one that takes a MOUNT disk for sandbox space will fail its launches",
			exposed, audience(ctx, m, d.Agent.AgentID))
	}
}

func openMounts(total resources.List) resources.List {
	return total.Filter(func(r resources.Resource) bool {
		return r.Disk != nil && r.Disk.Kind == change.MountDisk && r.Role() == "*"
	})
}

// audience names those who are offered unreserved resources, whatever their role.
func audience(ctx context.Context, m change.Master, agentID string) string {
	frameworks, err := m.Frameworks(ctx, agentID)
	if err != nil {
		return fmt.Sprintf("every framework (the master did not list them: %v)", err)
	}
	if len(frameworks) == 0 {
		return "every framework (the master lists none now)"
	}
	var names []string
	for _, f := range frameworks {
		names = append(names, strconv.Quote(f.Name))
	}
	slices.Sort(names)
	return "every framework: " + words.FirstFew(slices.Compact(names), 50, ", ")
}
