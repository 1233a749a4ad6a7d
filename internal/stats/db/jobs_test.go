package db

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/internal/stats/statstest"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

func TestJobsAreGroupsOfTasksOrFilesOnHosts(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	secondFile, onHost := at(statstest.Task("etl 0", "0"), 1, "n=1"), numbered(wire.Source{File: "/var/log/x.csv"}, 1, 2)
	secondFile.Source.File, secondFile.Problems = "other.csv", []wire.Problem{{Reason: wire.Unparsable, Count: 3}}
	refused := wire.Chunk{Source: wire.Source{Framework: "web", Task: "w", TaskName: "app"}, Problems: []wire.Problem{{Reason: wire.Refused, Count: 1}}}
	send(t, db, Sender{Node: "node1", Subcluster: "x"}, numbered(statstest.Task("etl 0", "0"), 1, 2), secondFile, onHost, refused)
	send(t, db, Sender{Node: "node2"}, numbered(statstest.Task("etl 1", "1"), 1, 1), onHost)
	bothWays(t, db, func(t *testing.T) {
		active, err := db.Activity(t.Context(), Filter{Since: epoch})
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
		for _, f := range []Filter{{Since: time.Now().Add(time.Hour)}, {Until: time.Now().Add(-time.Hour)}, {Node: "node3"}} {
			if active, err := db.Activity(t.Context(), f); err != nil || len(active) > 0 {
				t.Errorf("%+v: %v, %v", f, active, err)
			}
		}
	})
}

func TestAJobWithNoNameSelectsNoOther(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	send(t, db, node1, numbered(spark, 1, 1), numbered(statstest.Task("", "t"), 2, 2), numbered(wire.Source{FrameworkID: "f2", Task: "u", TaskName: "etl"}, 3, 3))
	bothWays(t, db, func(t *testing.T) {
		active, err := db.Activity(t.Context(), Filter{})
		check(t, err)
		var got [][]int
		for _, j := range MergeJobs(active, nil) {
			got = append(got, all(t, db, Filter{Framework: j.Framework, Job: j.Name}))
		}
		if diff := cmp.Diff([][]int{{3}, {1}, {2}}, got); diff != "" {
			t.Error(diff)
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

func TestRunsSayWhenTheyReadOnlyTheNewestRecords(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	many := at(spark, 2, "n=1")
	many.Records = bytes.Repeat(many.Records, maxRecordsRead)
	send(t, db, node1, at(spark, 1, "total=9"), many)
	for until, cut := range map[time.Duration]bool{time.Second: false, time.Hour: true} {
		runs, err := db.Runs(t.Context(), RunQuery{Filter{Until: epoch.Add(until)}, 10})
		check(t, err)
		runs = MergeRuns([]Runs{runs, {}}, 10)
		if _, has := runs.Records[0].Values["total"]; runs.Cut != cut || has == cut {
			t.Errorf("after %v: %+v", until, runs)
		}
	}
}
