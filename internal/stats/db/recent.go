package db

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

// maxRecentChunks bounds a look at the latest records, however busy the fleet.
const maxRecentChunks = 1_000_000

// recent visits the chunks that have arrived since a time, newest first, for as
// long as visit returns true. It returns how far back it got.
func (db *DB) recent(ctx context.Context, since time.Time, visit func(*chunk) (bool, error)) (reached time.Time, err error) {
	reached = since
	err = db.bolt.View(func(tx *bolt.Tx) (err error) {
		var c chunk
		cursor, left := tx.Bucket(chunkBucket).Cursor(), maxRecentChunks
		for k, data := cursor.Last(); k != nil; k, data = cursor.Prev() {
			c, err = decodeChunk(data)
			if err = errors.Join(err, ctx.Err()); err != nil || c.arrived < since.UnixNano() {
				return err
			}
			more, err := visit(&c)
			if left--; err != nil || !more || left == 0 {
				reached = time.Unix(0, c.arrived)
				return err
			}
		}
		return nil
	})
	return reached, err
}

// A JobID names the tasks of one name in one framework, or else a file on hosts.
type JobID struct {
	Framework string `json:"framework,omitempty"`
	Name      string `json:"name,omitempty"`
	File      string `json:"file,omitempty"`
}

func (o Origin) job() JobID {
	if o.Task == "" {
		return JobID{File: o.File}
	}
	return JobID{Framework: o.Framework, Name: o.TaskName}
}

// A Job is what has arrived lately from one job.
type Job struct {
	JobID
	// Writers counts its tasks, or the nodes that have its file.
	Writers     int       `json:"writers"`
	Subclusters []string  `json:"subclusters"`
	Records     uint64    `json:"records"`
	Last        time.Time `json:"last,omitzero"`
	// Problems are whole counts by reason, of those that have occurred lately.
	Problems map[string]uint64 `json:"problems"`
}

// Jobs returns the jobs that have sent records or had problems since a time,
// sorted. If there was too much to read, reached is later than since.
func (db *DB) Jobs(ctx context.Context, since time.Time) (jobs []Job, reached time.Time, err error) {
	all := map[JobID]*Job{}
	jobOf := func(o Origin) *Job {
		if all[o.job()] == nil {
			all[o.job()] = &Job{JobID: o.job(), Subclusters: []string{}, Problems: map[string]uint64{}}
		}
		return all[o.job()]
	}
	files, writers := map[string]*Job{}, map[Origin]bool{}
	reached, err = db.recent(ctx, since, func(c *chunk) (bool, error) {
		var buffer [256]byte
		key := buffer[:0]
		for _, part := range c.parts {
			key = append(append(key, part...), 0)
		}
		job := files[string(key)]
		if job == nil {
			o := c.origin()
			if job = jobOf(o); job.Last.IsZero() {
				job.Last = time.Unix(0, c.arrived).UTC()
			}
			if i, found := slices.BinarySearch(job.Subclusters, o.Subcluster); !found {
				job.Subclusters = slices.Insert(job.Subclusters, i, o.Subcluster)
			}
			if o.Subcluster = ""; o.Task != "" {
				o.File = ""
			}
			if !writers[o] {
				job.Writers++
			}
			files[string(key)], writers[o] = job, true
		}
		job.Records += c.count
		return true, nil
	})
	problems, problemsErr := db.Problems(Filter{Since: since})
	for _, p := range problems {
		jobOf(p.Origin).Problems[p.Reason] += p.Count
	}
	for _, id := range slices.SortedFunc(maps.Keys(all), func(a, b JobID) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Framework, b.Framework), cmp.Compare(a.Name, b.Name))
	}) {
		jobs = append(jobs, *all[id])
	}
	return jobs, reached, errors.Join(err, problemsErr)
}
