package db

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// written makes a chunk of one of etl's tasks, with a line at each of some seconds after epoch.
func written(task, line string, seconds ...int) wire.Chunk {
	c := wire.Chunk{Source: statstest.Task("etl", task)}
	for _, s := range seconds {
		c.Records = append(c.Records, at(c.Source, s, line).Records...)
	}
	return c
}

// etlCharts asks for a step a second, up to ten seconds after epoch.
func etlCharts(t testing.TB, db *DB, q ChartQuery) Charts {
	q.Filter.Job, q.Filter.Since, q.Filter.Until = "etl", epoch.Add(-140*time.Second), epoch.Add(10*time.Second)
	tracks, err := db.Tracks(t.Context(), q)
	check(t, err)
	return q.Draw([]Tracks{tracks})
}

// lastTen spells the last ten points of each line.
func lastTen(charts Charts) (all []string) {
	for _, chart := range charts.Charts {
		for _, line := range chart.Lines {
			text := line.Name + " "
			for _, v := range line.Points[chartSteps-10:] {
				text += map[bool]string{true: ".", false: fmt.Sprint(v)}[math.IsNaN(float64(v))]
			}
			all = append(all, text)
		}
	}
	return all
}

func TestChartsHaveALineForEachTaskSubclusterOrLabel(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	send(t, db, Sender{Node: "node1", Subcluster: "x"}, written("1", "n=1 stage=map", -500, 1, 2, 3), written("1", "n=2 stage=map", 1, 2, 3, 500),
		written("1", "n=Inf stage=map", 1), at(statstest.Task("other", "z"), 5, "n=99"))
	send(t, db, Sender{Node: "node2", Subcluster: "x"}, written("10", "n=4 stage=map", 2, 5, 8))
	send(t, db, Sender{Node: "node3"}, written("11", "n=9 stage=sort", 10))
	bothWays(t, db, func(t *testing.T) {
		for name, c := range map[string]struct {
			query ChartQuery
			want  []string
		}{
			"by task":       {ChartQuery{}, []string{"10 .444444444", "11 .........9", "1 22222....."}},
			"one task":      {ChartQuery{Filter: Filter{Task: "1"}}, []string{"1 22222....."}},
			"a mean":        {ChartQuery{BySubcluster: true}, []string{" .........9", "x 2333344444"}},
			"a sum":         {ChartQuery{BySubcluster: true, Sum: true, Line: "x"}, []string{"x 2666644444"}},
			"by label":      {ChartQuery{Label: "stage"}, []string{"map 2333344444", "sort .........9"}},
			"no such value": {ChartQuery{Metric: "rows"}, nil},
		} {
			charts := etlCharts(t, db, c.query)
			if diff := cmp.Diff(c.want, lastTen(charts)); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
			if end := charts.Start + (chartSteps-1)*charts.Step; end != epoch.Add(10*time.Second).UnixMilli() || charts.Cut || charts.Partial || charts.Labels[0] != "stage" {
				t.Errorf("%s: %+v", name, charts)
			}
		}
	})
}

func TestASumCountsEachSeriesOnceAndAPointIsItsLastValue(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	send(t, db, node1, at(statstest.Task("etl", "rows"), 10, "n=900 part=a", "n=100 part=b"),
		at(statstest.Task("etl", "ended"), 10, "n=100", "n=2000"),
		written("status", "n=1 status=running", 7, 8), written("status", "n=2 status=done", 9), written("status", "status=gone", 10))
	want := []string{"rows .........1000", "ended .........2000", "status ......1122"}
	if diff := cmp.Diff(want, lastTen(etlCharts(t, db, ChartQuery{Sum: true}))); diff != "" {
		t.Error(diff)
	}
}

func TestSparksExecutorsShareAChart(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	for _, id := range []string{"0", "1"} {
		source := statstest.Task("etl "+id, id)
		source.File = "metrics/f1." + id + ".jvm.heap.used.csv"
		send(t, db, node1, at(source, 10, "jvm.heap.used=1"))
	}
	if c := etlCharts(t, db, ChartQuery{}).Charts; len(c) != 1 || len(c[0].Lines) != 2 || c[0].File != "metrics/jvm.heap.used.csv" {
		t.Errorf("got %+v", c)
	}
}

func TestChartsSayWhatTheyLeaveOut(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	var wide strings.Builder
	for i := range maxCharts + 1 {
		fmt.Fprintf(&wide, "v%d=1 ", 99-i)
	}
	for i := range maxLines + 2 {
		send(t, db, node1, written(fmt.Sprint(i), wide.String(), 0))
	}
	future := time.Now().Add(time.Hour)
	send(t, db, node1, wire.Chunk{Source: spark, Records: statstest.Records(future.UnixNano(), "n=1")})
	c := etlCharts(t, db, ChartQuery{})
	if c.Metrics != maxCharts+1 || len(c.Charts) != maxCharts || len(c.Charts[0].Lines) != maxLines || c.Charts[0].More != 2 || c.Ahead != future.UnixMilli() {
		t.Errorf("%d of %d charts, the first with %d lines and %d more; ahead %d", len(c.Charts), c.Metrics, len(c.Charts[0].Lines), c.Charts[0].More, c.Ahead)
	}
}

func TestTasksThatHaveEndedHideNoneThatRuns(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	for i := range maxLines {
		send(t, db, node1, written(fmt.Sprint(i), "n=1", 1))
	}
	send(t, db, node1, written("9", "n=2", 10))
	if got := lastTen(etlCharts(t, db, ChartQuery{})); len(got) != maxLines || got[0] != "9 .........2" {
		t.Errorf("got %q", got)
	}
}

func TestTasksWithOneIDInTwoFrameworksHaveALineEach(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	again := written("0", "n=3", 10)
	again.Source.FrameworkID = "f2"
	send(t, db, node1, written("0", "n=1", 10), again)
	if diff := cmp.Diff([]string{"0 .........1", "0 .........3"}, lastTen(etlCharts(t, db, ChartQuery{}))); diff != "" {
		t.Error(diff)
	}
}

func TestAChartHasTheRecordsAtBothEndsOfItsPeriodAndNoOthers(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	send(t, db, node1, written("before", "n=1", 6), written("first", "n=1", 7), written("last", "n=1", 1006), written("after", "n=1", 1007))
	extent, err := db.Extent(t.Context(), Filter{Job: "etl"})
	check(t, err)
	since, until := Cover([]Extent{noExtent, extent})
	for want, f := range map[string]Filter{
		"first last":              {Since: epoch.Add(7 * time.Second), Until: epoch.Add(1006 * time.Second)},
		"after before first last": {Since: since, Until: until},
	} {
		q := ChartQuery{Filter: f}
		tracks, err := db.Tracks(t.Context(), q)
		check(t, err)
		var names []string
		for _, line := range q.Draw([]Tracks{tracks}).Charts[0].Lines {
			names = append(names, line.Name)
		}
		if slices.Sort(names); strings.Join(names, " ") != want {
			t.Errorf("got %q, want %s", names, want)
		}
	}
}

func TestAChartOfTooManyRecordsHasTheSamePoints(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	const chunks = 4
	for second := 1; second <= 10; second++ {
		early, last := written("0", "n=0", second), written("0", fmt.Sprint("n=", second-1), second)
		early.Records = wire.Records(strings.Repeat(string(early.Records), maxRecordsRead/10/(chunks-1)))
		send(t, db, node1, early, early, early, early, last)
	}
	c := etlCharts(t, db, ChartQuery{})
	if diff := cmp.Diff([]string{"0 0123456789"}, lastTen(c)); diff != "" || !c.Partial || c.Cut {
		t.Error(c.Partial, c.Cut, diff)
	}
}
