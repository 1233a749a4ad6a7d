package db

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// written makes a chunk of one of spark's tasks, with n at each of some seconds after epoch.
func written(task string, n int, stage string, seconds ...int) wire.Chunk {
	c := wire.Chunk{Source: spark}
	c.Source.Task = task
	for _, s := range seconds {
		c.Records = c.Records.Append(epoch.Add(time.Duration(s)*time.Second).UnixNano(), fields(n, "stage", stage))
	}
	return c
}

// sparkCharts asks for a step a second, up to ten seconds after epoch.
func sparkCharts(t testing.TB, db *DB, q ChartQuery) Charts {
	q.Job, q.Until, q.Window = JobID{Framework: "spark", Name: "etl"}, epoch.Add(10*time.Second), chartSteps*time.Second
	charts, err := db.Charts(t.Context(), q)
	check(t, err)
	return charts
}

func TestChartsHaveALineForEachTaskSubclusterOrLabel(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	otherJob, notANumber := written("z", 99, "map", 5), written("a", 0, "map")
	otherJob.Source.TaskName = "other"
	notANumber.Records = notANumber.Records.Append(epoch.Add(time.Second).UnixNano(), wire.Fields(nil).AppendValue([]byte("n"), math.Inf(1)))
	check(t, db.Ingest("node1", "x", frame(1, 1, written("a", 1, "map", -500, 1, 2, 3), written("a", 3, "map", 1, 2, 3, 500), notANumber, otherJob)))
	check(t, db.Ingest("node2", "x", frame(1, 1, written("b", 4, "map", 2, 5, 8))))
	check(t, db.Ingest("node3", "", frame(1, 1, written("c", 9, "sort", 10))))

	for name, c := range map[string]struct {
		query ChartQuery
		want  []string
	}{
		"by task":       {ChartQuery{}, []string{"a 22222.....", "b .444444444", "c .........9"}},
		"a mean":        {ChartQuery{BySubcluster: true}, []string{" .........9", "x 2333344444"}},
		"a sum":         {ChartQuery{BySubcluster: true, Sum: true, Line: "x"}, []string{"x 2666644444"}},
		"by label":      {ChartQuery{Label: "stage"}, []string{"map 2333344444", "sort .........9"}},
		"no such value": {ChartQuery{Metric: "rows"}, nil},
	} {
		charts := sparkCharts(t, db, c.query)
		var got []string
		for _, chart := range charts.Charts {
			for _, line := range chart.Lines {
				text := line.Name + " "
				for _, v := range line.Points[chartSteps-10:] {
					text += map[bool]string{true: ".", false: fmt.Sprint(v)}[math.IsNaN(float64(v))]
				}
				got = append(got, text)
			}
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
		if end := charts.Start + (chartSteps-1)*charts.Step; end != epoch.Add(10*time.Second).UnixMilli() || charts.Cut || charts.Labels[0] != "stage" {
			t.Errorf("%s: %+v", name, charts)
		}
	}
}

func TestChartsSayWhatTheyLeaveOut(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	var wide wire.Fields
	for i := range maxCharts + 1 {
		wide = wide.AppendValue(fmt.Append(nil, "v", i), 1)
	}
	var chunks []wire.Chunk
	for i := range maxLines + 2 {
		chunks = append(chunks, written(fmt.Sprint(i), 0, ""))
		chunks[i].Records = chunks[i].Records.Append(epoch.UnixNano(), wide)
	}
	check(t, db.Ingest("node1", "", frame(1, 1, chunks...)))
	if c := sparkCharts(t, db, ChartQuery{}); c.Metrics != maxCharts+1 || len(c.Charts) != maxCharts || len(c.Charts[0].Lines) != maxLines || c.Charts[0].More != 2 {
		t.Errorf("%d of %d charts, the first with %d lines and %d more", len(c.Charts), c.Metrics, len(c.Charts[0].Lines), c.Charts[0].More)
	}

	flood := written("0", 0, "")
	for range maxChartValues / 10 {
		flood.Records = flood.Records.Append(0, fields(1))
	}
	for seq := range uint64(10) {
		check(t, db.Ingest("node1", "", frame(1, seq+2, flood)))
	}
	if c := sparkCharts(t, db, ChartQuery{}); !c.Cut || c.Metrics != 0 {
		t.Errorf("read on past the limit, to %d values; cut is %v", c.Metrics, c.Cut)
	}
}

func TestJobsAreTasksOfOneNameOrFilesOnHosts(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	secondFile, onHost := written("a", 1, "", 1), numbered(wire.Source{File: "/var/log/x.csv"}, 1, 2)
	secondFile.Source.File, secondFile.Problems = "other.csv", []wire.Problem{{Reason: wire.Unparsable, Count: 3}}
	refused := wire.Chunk{Source: wire.Source{Framework: "web", Task: "w", TaskName: "app"}, Problems: []wire.Problem{{Reason: wire.Refused, Count: 1}}}
	check(t, db.Ingest("node1", "x", frame(1, 1, written("a", 1, "", 1, 2), secondFile, onHost, refused)))
	check(t, db.Ingest("node2", "", frame(1, 1, written("b", 1, "", 1), onHost)))

	jobs, reached, err := db.Jobs(t.Context(), epoch)
	check(t, err)
	var got []string
	for _, j := range jobs {
		got = append(got, fmt.Sprintf("%v %d %q %d %v", j.JobID, j.Writers, j.Subclusters, j.Records, j.Problems))
	}
	want := []string{`{spark etl } 2 ["" "x"] 4 map[unparsable:3]`, `{web app } 0 [] 0 map[refused:1]`, `{  /var/log/x.csv} 2 ["" "x"] 4 map[]`}
	if diff := cmp.Diff(want, got); diff != "" || !reached.Equal(epoch) {
		t.Error(reached, diff)
	}
	if jobs, _, err := db.Jobs(t.Context(), time.Now().Add(time.Hour)); err != nil || len(jobs) > 0 {
		t.Errorf("in the future: %v, %v", jobs, err)
	}
}
