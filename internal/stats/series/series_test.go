package series

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/internal/testing/proptest"
)

var (
	now  = time.Date(2026, 3, 4, 10, 0, 0, 0, time.UTC)
	at   = statstest.Records
	task = stats.Origin{Task: "t"}
)

func numbered(format string, count int) (lines []string) {
	for n := range count {
		lines = append(lines, fmt.Sprintf(format, n))
	}
	return lines
}

func alive(set *Set) (lines []string) {
	for s := range set.All() {
		line := fmt.Sprint(strings.TrimPrefix(s.Name, metricPrefix), "=", s.Value)
		for _, l := range s.Labels {
			if l.Name != "task" {
				line += " " + l.Name + "=" + l.Value
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return lines
}

func TestWhichSeriesAreAlive(t *testing.T) {
	type reads = []wire.Records
	for name, c := range map[string]struct {
		reads   reads
		want    string
		problem string
	}{
		"a status changes":      {reads{at(1, "n=1 status=running"), at(2, "n=2 status=done")}, "n=2 status=done", ""},
		"in one read":           {reads{at(1, "n=1 status=running", "n=2 status=done")}, "n=2 status=done", ""},
		"after going back":      {reads{at(1, "n=1 state=a"), at(2, "n=2 state=b", "n=3 state=a"), at(3, "n=4 state=a")}, "n=4 state=a", ""},
		"with other fields":     {reads{at(1, "n=1 job.status=running"), at(2, "code=3 job.status=failed why=oom")}, "code=3 job_status=failed why=oom", ""},
		"with no number":        {reads{at(1, "n=1 status=running"), at(2, "status=done")}, "", ""},
		"in a Prometheus file":  {reads{at(1, "n=1 status:running"), at(2, "n=1 status:done")}, "n=1 status=done", ""},
		"for one key":           {reads{at(1, "n=1 gpu:0 state=busy", "n=2 gpu:1 state=busy"), at(2, "n=3 gpu:0 state=idle")}, "n=2 gpu=1 state=busy; n=3 gpu=0 state=idle", ""},
		"another text changes":  {reads{at(1, "n=1 stage=map"), at(2, "n=2 stage=sort")}, "n=2 stage=sort", ""},
		"rows of a table":       {reads{at(1, "n=1 host=a status=ok", "n=2 host=b status=bad")}, "n=1 host=a status=ok; n=2 host=b status=bad", ""},
		"counts by status":      {reads{at(1, "n=1 status:ok", "n=2 status:bad")}, "n=1 status=ok; n=2 status=bad", ""},
		"counts by code":        {reads{at(1, "n=1 status:200"), at(2, "n=2 status:404")}, "n=1 status=200; n=2 status=404", ""},
		"a status named as key": {reads{at(1, "n=1 m=1 status:ok"), at(2, "n=2 m=2 status:bad")}, "m=1 status=ok; m=2 status=bad; n=1 status=ok; n=2 status=bad", ""},
		"rows that take turns":  {reads{at(1, "n=1 w=a"), at(2, "n=2 w=b"), at(3, "n=3 w=a")}, "n=2 w=b; n=3 w=a", ""},
		"a total and a part":    {reads{at(1, "n=1"), at(2, "n=2 w=a")}, "n=1; n=2 w=a", ""},
		"records of two kinds":  {reads{at(1, "n=1 kind=a"), at(2, "m=2 kind=b")}, "m=2 kind=b; n=1 kind=a", ""},
		"messages":              {reads{at(1, "n=1 msg=hello"), at(2, "n=2 msg=bye", "n=3 msg=hello")}, "n=3", ""},
		"sentences":             {reads{at(1, "n=1 x=it+read+part+1+of+9", "n=2 x=it+read+part+2+of+9")}, "n=2", `"x" looks like free text`},
		"IDs":                   {reads{at(1, numbered("n=%d id=x%[1]d", 500)...)}, "n=499", `"id" looks like free text`},
		"names that clash":      {reads{at(1, "a.b=1 a_b=2"), at(2, "a_b=4", "a-b=5", "a.b=3")}, "a_b=3; a_b=4 stats_field=a_b; a_b=5 stats_field=a-b", "both come out as stats_a_b"},
		"labels that clash":     {reads{at(1, "n=1 a.b=x a_b=y")}, "n=1 a_b=x a_b_2=y", ""},
		"rows that clash":       {reads{at(1, "n=1 a.b=x", "n=2 a_b=x", "n=3 a-b=x")}, "n=1 a_b=x; n=2 a_b=x stats_field=n; n=3 a_b=x stats_field=n (2)", "both come out"},
	} {
		var set Set
		var said string
		for _, records := range c.reads {
			for _, p := range set.Add(task, records, now) {
				said += p.Message
			}
		}
		if got := strings.Join(alive(&set), "; "); got != c.want || !strings.Contains(said, c.problem) || c.problem == "" && said != "" {
			t.Errorf("%s: got %q and %q; want %q and %q", name, got, said, c.want, c.problem)
		}
	}
}

func TestALargeTableIsToldFromIDsOnceItsRowsComeBack(t *testing.T) {
	var set Set
	for version := range 2 {
		set.Add(task, at(int64(version), numbered("n=1 part=p%d", 200)...), now)
	}
	if got := alive(&set); len(got) != 200 {
		t.Errorf("%d series, from %s", len(got), got[0])
	}
}

func TestSeriesEndWithTheirSubclusterAndTheirTask(t *testing.T) {
	var ended []int64
	set := Set{OnEnd: func(_, _ *Row, nanos int64) { ended = append(ended, nanos) }}
	set.Add(stats.Origin{Task: "t", Subcluster: "a"}, at(1, "n=1"), now)
	set.Add(stats.Origin{Task: "t", Subcluster: "b"}, at(2, "n=2"), now)
	if diff := cmp.Diff([]string{"n=2 subcluster=b"}, alive(&set)); diff != "" {
		t.Error(diff)
	}
	if set.End(task.Writer(), 3); alive(&set) != nil || !slices.Equal(ended, []int64{2, 3}) {
		t.Errorf("%q are left, after ends at %v", alive(&set), ended)
	}
}

func TestTheLargestJobGivesWay(t *testing.T) {
	var set Set
	wide := at(1, strings.Join(numbered("v%d=1", maxWriterSeries+5), " "))
	for n := range 210 {
		if problems := set.Add(stats.Origin{Task: fmt.Sprint("noisy", n), TaskName: "noisy"}, wide, now); len(problems) != 1 || n == 0 && problems[0].Count != 5 {
			t.Fatalf("task %d: %+v", n, problems)
		}
	}
	if problems := set.Add(stats.Origin{Task: "q", TaskName: "quiet"}, at(1, strings.Join(numbered("q%d=1", 100), " ")), now); problems != nil {
		t.Errorf("the quiet job has %+v", problems)
	}
	set.Add(stats.Origin{Task: "again", TaskName: "noisy"}, wide, now)
	var all, quiet int
	for s := range set.All() {
		if all++; s.Field[0] == 'q' {
			quiet++
		}
	}
	if quiet != 100 || all > 200_325 || all < 190_000 {
		t.Errorf("%d series, of which %d are the quiet job's", all, quiet)
	}
}

func TestNoTwoSeriesAreAlikeAndAllRoomComesBack(t *testing.T) {
	word := rapid.SampledFrom([]string{"a.b=1", "a_b=2", "n=3", "x.y=p", "x_y=p", "x_y=q", "status=up", "status=down", "msg=a", "msg=b", "gpu:0", "gpu:1"})
	proptest.Check(t, func(t *rapid.T) {
		var set Set
		for _, words := range rapid.SliceOf(rapid.SliceOfN(word, 1, 4)).Draw(t, "records") {
			set.Add(task, at(rapid.Int64Range(1, 3).Draw(t, "time"), strings.Join(words, " ")), now)
		}
		names := map[string]bool{}
		for s := range set.All() {
			name := fmt.Sprint(s.Name, s.Labels)
			if names[name] {
				t.Fatalf("%s is there twice", name)
			}
			names[name] = true
		}
		if set.Forget(now.Add(time.Hour)); set.budget.cost != 0 || len(set.writers)+len(set.budget.jobs) > 0 {
			t.Fatalf("%+v is left", set.budget)
		}
	})
}
