package db

import (
	"fmt"
	"math"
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
	q.Filter.Job, q.Filter.Until, q.Window = "etl", epoch.Add(10*time.Second), chartSteps*time.Second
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
			"by task":       {ChartQuery{}, []string{"1 22222.....", "10 .444444444", "11 .........9"}},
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
	want := []string{"ended .........2000", "rows .........1000", "status ......1122"}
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

func TestJobsAreGroupsOfTasksOrFilesOnHosts(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	secondFile, onHost := at(statstest.Task("etl 0", "0"), 1, "n=1"), numbered(wire.Source{File: "/var/log/x.csv"}, 1, 2)
	secondFile.Source.File, secondFile.Problems = "other.csv", []wire.Problem{{Reason: wire.Unparsable, Count: 3}}
	refused := wire.Chunk{Source: wire.Source{Framework: "web", Task: "w", TaskName: "app"}, Problems: []wire.Problem{{Reason: wire.Refused, Count: 1}}}
	send(t, db, Sender{Node: "node1", Subcluster: "x"}, numbered(statstest.Task("etl 0", "0"), 1, 2), secondFile, onHost, refused)
	send(t, db, Sender{Node: "node2"}, numbered(statstest.Task("etl 1", "1"), 1, 1), onHost)
	bothWays(t, db, func(t *testing.T) {
		active, err := db.Activity(t.Context(), epoch)
		check(t, err)
		problems, err := db.Problems(t.Context(), Filter{})
		check(t, err)
		var got []string
		for _, j := range MergeJobs(active, problems) {
			got = append(got, fmt.Sprintf("%v %d %q %d %v", j.Job, j.Writers, j.Subclusters, j.Records, j.Problems))
		}
		want := []string{`{spark etl false} 2 ["" "x"] 4 map[unparsable:3]`, `{web app false} 0 [] 0 map[refused:1]`, `{ /var/log/x.csv true} 2 ["" "x"] 4 map[]`}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
		if active, err := db.Activity(t.Context(), time.Now().Add(time.Hour)); err != nil || len(active) > 0 {
			t.Errorf("in the future: %v, %v", active, err)
		}
	})
}

func TestRunsGiveEachTasksLastValuesLabelsAndEnd(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	a, b, silent := statstest.Task("etl", "a"), statstest.Task("etl", "b"), statstest.Task("etl", "silent")
	team := map[string]string{"team": "data"}
	send(t, db, node1, statstest.News(a, wire.Run{Labels: team}), at(a, 1, "total=9 n=1 status=running msg=hello"), at(a, 2, "n=2000 status=running msg=bye"),
		statstest.News(b, wire.Run{}), at(b, 4, "busy=1 gpu:0", "busy=2 gpu:1"), at(b, 5, "busy=3 gpu:0"))
	indexAll(t, db)
	send(t, db, node1, at(a, 3, "status=done"), statstest.News(a, wire.Run{Labels: team, Ended: epoch, State: "TASK_FINISHED"}),
		statstest.News(silent, wire.Run{Ended: epoch, State: "TASK_FAILED"}), numbered(statstest.Task("other", "c"), 1, 1))
	bothWays(t, db, func(t *testing.T) {
		for _, c := range []struct {
			filter Filter
			want   []string
		}{
			{Filter{Job: "etl"}, []string{
				"a map[n:2000 total:9] map[status:done] map[team:data] TASK_FINISHED",
				"b map[busy:3] map[gpu:0] map[] ", "b map[busy:2] map[gpu:1] map[] ", "silent map[] map[] map[] TASK_FAILED",
			}},
			{Filter{Task: "a", File: a.File, Until: epoch.Add(time.Second)}, []string{"a map[n:1 total:9] map[msg:hello status:running] map[team:data] TASK_FINISHED"}},
		} {
			runs, err := db.Runs(t.Context(), RunQuery{c.filter, 10})
			check(t, err)
			var got []string
			for _, r := range MergeRuns([]Runs{runs}, 10).Records {
				got = append(got, fmt.Sprint(r.Task, " ", r.Values, r.Labels, r.Run.Labels, " ", r.Run.State))
			}
			if diff := cmp.Diff(c.want, got); diff != "" || runs.Partial {
				t.Error(runs.Partial, diff)
			}
		}
		if runs, err := db.Runs(t.Context(), RunQuery{Limit: 3}); err != nil || !runs.Partial {
			t.Errorf("four tasks fit a limit of three: %+v, %v", runs, err)
		}
	})
}
