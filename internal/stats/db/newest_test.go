package db

import (
	"slices"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/stats/statstest"
)

func TestNewestPagesBackByEachRecordsOwnTime(t *testing.T) {
	db := open(t, t.TempDir(), Options{})
	send(t, db, node1, numbered(spark, 8, 9), at(spark, 3, "n=3", "n=4", "n=5"), numbered(statstest.Task("etl", "01"), 1, 20))
	send(t, db, node1, at(spark, 3, "n=6", "n=7"), numbered(spark, 1, 2))
	bothWays(t, db, func(t *testing.T) {
		for _, c := range []struct {
			filter Filter
			want   []int
		}{
			{Filter{Task: "0"}, []int{9, 8, 7, 6, 5, 4, 3, 2, 1}},
			{Filter{Task: "0", Since: epoch.Add(2 * time.Second), Until: epoch.Add(8 * time.Second)}, []int{8, 7, 6, 5, 4, 3, 2}},
		} {
			for _, limit := range []int{1, 2, 100} {
				if got := newestFirst(t, db, c.filter, limit); !slices.Equal(got, c.want) {
					t.Errorf("%+v, %d at a time: %v", c.filter, limit, got)
				}
			}
		}
	})
}

func newestFirst(t *testing.T, db *DB, f Filter, limit int) (ns []int) {
	for older := ""; ; {
		before, err := ParsePlace(older)
		check(t, err)
		found, err := db.Newest(t.Context(), NewestQuery{Filter: f, Before: before, Limit: limit})
		check(t, err)
		var records []Record
		records, older = MergeNewest(found, limit)
		for _, r := range records {
			ns = append(ns, int(r.Values["n"]))
		}
		if older == "" {
			return ns
		}
	}
}
