package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/resources"
)

// resourceRows returns a row for each resource in total, with a sum ahead of
// the rows of a name or a disk that has several.
func resourceRows(total resources.List, load change.Load) []api.ResourceRow {
	var executors, idle resources.List
	for _, e := range load.Executors {
		if executors = append(executors, e.Resources...); e.Idle {
			idle = append(idle, e.Resources...)
		}
	}
	tasks, executors, idle := change.Load{Tasks: load.Tasks}.Used(), executors.Plus(nil), idle.Plus(nil)
	row := func(l resources.List) api.ResourceRow {
		return api.ResourceRow{
			Name: l[0].Name, DiskKind: diskOf(l[0]).Kind, DiskRoot: diskOf(l[0]).Root,
			Total: amount(l), Reserved: amount(l.Filter(func(r resources.Resource) bool { return r.Role() != "*" })),
			Tasks: amount(l.Intersect(tasks)), Executors: amount(l.Intersect(executors)), IdleExecutors: amount(l.Intersect(idle)),
			Free: amount(l.Minus(tasks).Minus(executors)),
		}
	}

	left := slices.SortedStableFunc(slices.Values(total), func(a, b resources.Resource) int {
		return cmp.Or(compareKinds(a, b), cmp.Compare(a.Role(), b.Role()), cmp.Compare(a.Volume, b.Volume))
	})
	var rows []api.ResourceRow
	for len(left) > 0 {
		kind := resources.List(left).Filter(func(r resources.Resource) bool { return compareKinds(r, left[0]) == 0 })
		if left = left[len(kind):]; len(kind) > 1 {
			rows = append(rows, row(kind))
		}
		for _, r := range kind {
			part := row(resources.List{r})
			part.Role, part.ReservedBy, part.Volume = r.Role(), reserver(r), r.Volume
			rows = append(rows, part)
		}
	}
	return rows
}

// compareKinds is zero for resources that may be added up. A disk never adds up
// with another, nor does a resource with fields that we do not know.
func compareKinds(a, b resources.Resource) int {
	unknown := func(r resources.Resource) string {
		if r.Volume != "" {
			return "" // it says how the volume is mounted
		}
		return r.Unknown
	}
	return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(diskOf(a).Root, diskOf(b).Root), cmp.Compare(diskOf(a).Kind, diskOf(b).Kind),
		cmp.Compare(unknown(a), unknown(b)))
}

func diskOf(r resources.Resource) resources.Disk {
	if r.Disk == nil {
		return resources.Disk{}
	}
	return *r.Disk
}

// amount adds up resources of one kind, whatever their roles.
func amount(l resources.List) string {
	var sum resources.List
	for _, r := range l {
		sum = sum.Plus(resources.List{{Value: r.Value}})
	}
	if len(sum) == 0 {
		return ""
	}
	return sum[0].Value.String()
}

func reserver(r resources.Resource) string {
	if len(r.Reservations) == 0 {
		return ""
	}
	top := r.Reservations[len(r.Reservations)-1]
	if !top.Dynamic {
		return "agent's flags"
	}
	words := []string{top.Principal}
	for _, l := range top.Labels {
		words = append(words, l.Key+"="+l.Value)
	}
	return cmp.Or(strings.TrimSpace(strings.Join(words, " ")), "dynamic reservation")
}
