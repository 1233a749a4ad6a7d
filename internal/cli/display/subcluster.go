package display

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/words"
)

// Subclusters prints a line for each, and their problems below.
func Subclusters(w io.Writer, list api.SubclusterList) error {
	t := NewTable(w, "NAME", "MEMBERSHIP", "WANTED", "READY", "SHORTFALL", "ROLE", "FROM")
	for _, s := range list.Subclusters {
		t.Row(s.Name, membership(s), strconv.Itoa(s.Wanted), strconv.Itoa(s.Ready), strconv.Itoa(s.Shortfall), s.Role, s.From)
	}
	if err := t.Flush(); err != nil {
		return err
	}
	for _, s := range list.Subclusters {
		for _, p := range s.Problems {
			Line(w, "%s: %s", s.Name, p)
		}
	}
	Line(w, "%s in the free pool.", words.Counted(list.Free, "node"))
	return nil
}

func membership(s api.Subcluster) string {
	switch {
	case s.Deleting:
		return "deleting"
	case s.All:
		return "all that match"
	case s.Size != nil:
		return fmt.Sprintf("size %d", *s.Size)
	case s.Max != nil:
		return fmt.Sprintf("elastic %d-%d", *cmp.Or(s.Min, new(api.Count)), *s.Max)
	}
	return "named"
}

// Subcluster prints all that is known of one.
func Subcluster(w io.Writer, s api.Subcluster) error {
	d := cmp.Or(s.Detail, &api.Detail{})
	t := NewTable(w)
	t.Field("Name", s.Name)
	t.Field("Membership", membership(s))
	t.Field("Nodes", fmt.Sprintf("%d wanted, %d ready, shortfall %d", s.Wanted, s.Ready, s.Shortfall))
	t.Field("Because", s.Decision)
	if q := s.Demand; q != nil {
		t.Field("Queued", api.Amounts(map[string]float64{"cpus": q.CPUs, "mem": q.Mem, "gpus": q.GPUs, "nodes": float64(q.Nodes)}))
	}
	for _, work := range s.Waiting {
		t.Field("Waiting", work)
	}
	for _, p := range s.Problems {
		t.Field("Problem", p)
	}
	t.Field("Labels", Attributes(s.Labels))
	t.Field("From", s.From)
	t.Field("Spread", s.Spread)
	t.Field("Attributes", Attributes(s.Attributes))
	t.Field("Role", role(s.Definition))
	t.Field("Guarantees", api.Amounts(s.Quota.Guarantees))
	t.Field("Limits", api.Amounts(s.Quota.Limits))
	if s.Weight != 0 {
		t.Field("Weight", fmt.Sprint(s.Weight))
	}
	t.Field("Tasks", string(s.Tasks))
	t.Field("Capacity", api.Amounts(d.Capacity))
	t.Field("Used", api.Amounts(d.Used))
	return cmp.Or(t.Flush(),
		section(w, s.Members, []string{"MEMBER", "STATE", "TASKS"}, func(m api.Member) []string {
			if !m.Since.IsZero() {
				m.State += " since " + m.Since.Local().Format(time.DateTime)
			}
			return []string{m.Node, m.State, strconv.Itoa(m.Tasks)}
		}),
		section(w, d.Frameworks, []string{"FRAMEWORK", "TASKS", "USED"}, func(f api.FrameworkUse) []string {
			return []string{f.Name, strconv.Itoa(f.Tasks), api.Amounts(f.Used)}
		}),
		section(w, d.Foreign, []string{"FOREIGN TASK", "FRAMEWORK", "NODE", "WHY"}, misplaced),
		section(w, d.Outside, []string{"TASK OUTSIDE", "FRAMEWORK", "NODE", "WHY"}, misplaced),
	)
}

func misplaced(f api.ForeignTask) []string { return []string{f.ID, f.Framework, f.Node, f.Why} }

// Constraints prints the settings that have each scheduler run its tasks in a sub-cluster.
func Constraints(w io.Writer, s api.Subcluster) error {
	t := NewTable(w, "TO RUN HERE", "IN", "ADD")
	for _, c := range cmp.Or(s.Detail, &api.Detail{}).Constraints {
		t.Row(c.Scheduler, c.Where, c.Line)
	}
	return t.Flush()
}

func role(d api.Definition) string {
	text := d.Role
	if d.Static {
		text += ", static"
	}
	if d.RoleOnly {
		text += ", with no attribute"
	}
	return text
}

// section prints a table after a blank line, unless it has no rows.
func section[T any](w io.Writer, rows []T, header []string, cells func(T) []string) error {
	if len(rows) == 0 {
		return nil
	}
	fmt.Fprintln(w)
	t := NewTable(w, header...)
	for _, row := range rows {
		t.Row(cells(row)...)
	}
	return t.Flush()
}
