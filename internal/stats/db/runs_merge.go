package db

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A mergedRun is what all histories have of one task.
type mergedRun struct {
	writer stats.Writer
	// files has each file's records, the newest first, from the history that has the newest.
	files  map[string][]Record
	news   *wire.Run
	newest time.Time
}

// add takes the task's records from one history, the newest first.
func (m *mergedRun) add(records []Record) {
	files := map[string][]Record{}
	for _, r := range records {
		files[r.File] = append(files[r.File], r)
	}
	for name, records := range files {
		if had := m.files[name]; had == nil || !records[0].Time.Before(had[0].Time) {
			m.files[name] = records
		}
	}
	if news := records[0].Run; news != nil && (m.news == nil || m.news.Ended.IsZero()) {
		m.news = news
	}
	if records[0].Time.After(m.newest) {
		m.newest = records[0].Time
	}
}

func (m *mergedRun) records() (all []Record) {
	if len(m.files) > 1 {
		delete(m.files, "") // it stood in for records that another history has
	}
	for _, name := range slices.Sorted(maps.Keys(m.files)) {
		all = append(all, m.files[name]...)
	}
	for i := range all {
		all[i].Run = m.news
	}
	return all
}

// MergeRuns joins the answers of several histories. Tasks come in the order of their last records.
func MergeRuns(all []Runs, limit int) Runs {
	out, merged := Runs{Records: []Record{}}, map[stats.Writer]*mergedRun{}
	for _, runs := range all {
		out.Partial, out.Cut = out.Partial || runs.Partial, out.Cut || runs.Cut
		byTask := map[stats.Writer][]Record{}
		for _, r := range slices.SortedStableFunc(slices.Values(runs.Records), func(a, b Record) int { return b.Time.Compare(a.Time) }) {
			byTask[r.Writer()] = append(byTask[r.Writer()], r)
		}
		for task, records := range byTask {
			if merged[task] == nil {
				merged[task] = &mergedRun{writer: task, files: map[string][]Record{}}
			}
			merged[task].add(records)
		}
	}
	sorted := slices.SortedFunc(maps.Values(merged), func(a, b *mergedRun) int {
		return cmp.Or(a.newest.Compare(b.newest), a.writer.Compare(b.writer))
	})
	out.Partial = out.Partial || len(sorted) > limit
	for _, run := range sorted[max(len(sorted)-limit, 0):] {
		out.Records = append(out.Records, run.records()...)
	}
	return out
}
