package db

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/series"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// maxRecordsRead is about how many records a chart or a list of runs is made from.
const maxRecordsRead = 100_000

// fairShare returns the most that may be taken of each count for their sum to stay within a budget.
func fairShare(counts []uint64, budget uint64) uint64 {
	slices.Sort(counts)
	for i, n := range counts {
		if share := budget / uint64(len(counts)-i); n > share {
			return max(share, 1)
		}
		budget -= n
	}
	return math.MaxUint64
}

// A RunQuery asks for the Limit tasks that were heard from last.
type RunQuery struct {
	Filter Filter `json:"filter"`
	Limit  int    `json:"limit"`
}

// Runs are the last values of tasks, and of files on hosts.
type Runs struct {
	// Records has one for each row that had not been replaced. A task that wrote none has one with no file.
	Records []Record `json:"records"`
	// Partial says that there were more tasks, or more series in a task, than the limits allow.
	Partial bool `json:"partial"`
	// Cut says that only the newest records were read, so a value that was written only before them is missing.
	Cut bool `json:"cut"`
}

// A runReader gathers the last values of one task.
type runReader struct {
	origin stats.Origin
	heard  int64 // when its newest chunk arrived, in Unix milliseconds
	// news is the chunk that has the latest news of it, if the index does not.
	news uint64
	set  series.Set
	rows map[*series.Row]*Record
	// loose has, by file, the values of rows that ended because the file is now read with other labels.
	loose map[string]map[string]wire.Number
}

// A runFile counts the records of a file that are still ahead.
type runFile struct {
	run  *runReader
	left uint64
}

// Runs returns the last values in the filter's period, from as many of each file's newest records as the budget allows.
func (db *DB) Runs(ctx context.Context, q RunQuery) (out Runs, err error) {
	s := q.Filter.selection()
	err = db.view(func(tx *bolt.Tx) error {
		runs, files, err := findRuns(ctx, tx, s)
		if err != nil {
			return err
		}
		slices.SortFunc(runs, func(a, b *runReader) int { return cmp.Compare(b.heard, a.heard) })
		runs, out.Partial = runs[:min(len(runs), max(q.Limit, 0))], len(runs) > q.Limit
		for _, run := range runs {
			run.start()
		}
		maps.DeleteFunc(files, func(_ string, f *runFile) bool { return f.run.rows == nil })
		if out.Cut, err = readRuns(ctx, tx, s, files); err != nil {
			return err
		}
		for _, run := range runs {
			records, err := run.records(tx)
			if err != nil {
				return err
			}
			out.Records, out.Partial = append(out.Records, records...), out.Partial || run.set.Over > 0
		}
		return nil
	})
	return out, err
}

func findRuns(ctx context.Context, tx *bolt.Tx, s *selection) ([]*runReader, map[string]*runFile, error) {
	runs, files := map[stats.Writer]*runReader{}, map[string]*runFile{}
	err := s.spans(ctx, tx, func(from source, rs refs) error {
		f := files[string(from)]
		for r := range rs.all() {
			if !s.millis.overlaps(r.oldest, r.newest) {
				continue
			}
			if f == nil {
				o := from.origin()
				if runs[o.Writer()] == nil {
					runs[o.Writer()] = &runReader{origin: o}
				}
				f = &runFile{run: runs[o.Writer()]}
				files[string(from)] = f
			}
			f.left, f.run.heard = f.left+r.count, max(f.run.heard, r.arrived)
		}
		return nil
	})
	// A task's news is wanted whatever the file and the period.
	ofTasks := Filter{Node: s.Node, Framework: s.Framework, Task: s.Task, TaskName: s.TaskName}.selection()
	for c, damaged := range chunksAfter(tx, indexed(tx)) {
		if damaged == nil && c.kind == runNews && ofTasks.matches(c.source) {
			if run := runs[c.source.origin().Writer()]; run != nil {
				run.news = c.last
			}
		}
	}
	return slices.Collect(maps.Values(runs)), files, err
}

// readRuns reports whether it left records unread.
func readRuns(ctx context.Context, tx *bolt.Tx, s *selection, files map[string]*runFile) (cut bool, err error) {
	var counts []uint64
	for _, f := range files {
		counts = append(counts, f.left)
	}
	share := fairShare(counts, maxRecordsRead)
	err = s.spans(ctx, tx, func(from source, rs refs) error {
		f := files[string(from)]
		if f == nil {
			return nil
		}
		for r := range s.withRecords(rs) {
			if f.left -= r.count; f.left >= share {
				cut = true
				continue
			}
			records, err := s.recordsAt(tx, r)
			if err != nil {
				return err
			}
			f.run.set.Add(from.origin(), records, time.Time{})
		}
		return nil
	})
	return cut, err
}

// recordsAt returns those of a chunk that are in the period.
func (s *selection) recordsAt(tx *bolt.Tx, r ref) (in wire.Records, _ error) {
	c, err := chunkAt(tx, r.last)
	if err != nil {
		return nil, err
	}
	records, err := c.records()
	if err != nil || s.nanos.has(c.oldest) && s.nanos.has(c.newest) {
		return records, err
	}
	for nanos, fields := range records.All() {
		if s.nanos.has(nanos) {
			in = in.Append(nanos, fields)
		}
	}
	return in, nil
}

func (run *runReader) start() {
	run.rows, run.loose = map[*series.Row]*Record{}, map[string]map[string]wire.Number{}
	run.set.OnRecord = func(row *series.Row, nanos int64, fields wire.Fields) {
		if run.rows[row] == nil {
			run.rows[row] = &Record{Content: wire.Fields(nil).Content()}
			maps.Copy(run.rows[row].Values, run.loose[row.Origin().File])
			delete(run.loose, row.Origin().File)
		}
		r := run.rows[row]
		r.Origin, r.Time = row.Origin(), time.Unix(0, nanos).UTC()
		clear(r.Labels)
		for f := range fields.All() {
			if f.IsLabel {
				r.Labels[string(f.Name)] = string(f.Text)
			} else {
				r.Values[string(f.Name)] = wire.Number(f.Value)
			}
		}
	}
	run.set.OnEnd = func(row, by *series.Row, _ int64) {
		if by == nil {
			run.loose[row.Origin().File] = run.rows[row].Values
		} else { // a last record often has only a status
			maps.Copy(run.rows[row].Values, run.rows[by].Values)
			run.rows[by].Values = run.rows[row].Values
		}
		delete(run.rows, row)
	}
}

func (run *runReader) records(tx *bolt.Tx) (records []Record, _ error) {
	job := run.origin.Job()
	_, data := splitRun(tx.Bucket(runBucket).Get(runKey(run.origin, jobHash(job))))
	if run.news != 0 {
		c, err := chunkAt(tx, run.news)
		if err != nil {
			return nil, err
		}
		data = c.content
	}
	news, err := decodeRun(data)
	for _, row := range slices.SortedFunc(maps.Keys(run.rows), func(a, b *series.Row) int { return cmp.Compare(a.Key(), b.Key()) }) {
		records = append(records, *run.rows[row])
	}
	if len(records) == 0 && run.origin.File == "" {
		records = []Record{{Origin: run.origin, Time: time.UnixMilli(run.heard).UTC(), Content: wire.Fields(nil).Content()}}
	}
	for i := range records {
		records[i].JobName, records[i].Run = job.Name, news
	}
	return records, err
}
