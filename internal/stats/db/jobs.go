package db

import (
	"context"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attrctl/attrctl/internal/stats"
)

// An Activity is what has arrived lately from one job.
type Activity struct {
	Job stats.Job `json:"job"`
	// Writers has a hash for each of its tasks, or each node that has its file.
	Writers     map[uint64]bool `json:"writers"`
	Subclusters map[string]bool `json:"subclusters"`
	Records     uint64          `json:"records"`
	// Last is in Unix milliseconds.
	Last int64 `json:"last"`
}

type activities map[stats.Job]*Activity

func (all activities) of(job stats.Job) *Activity {
	if all[job] == nil {
		all[job] = &Activity{Job: job, Writers: map[uint64]bool{}, Subclusters: map[string]bool{}}
	}
	return all[job]
}

// An activityReader adds up what has arrived in a period of Unix milliseconds.
type activityReader struct {
	period   period
	all      activities
	bySource map[string]*Activity
}

func (sums activityReader) add(s source, rs refs) error {
	a := sums.bySource[string(s)]
	for r := range rs.all() {
		if !sums.period.has(r.arrived) || r.count == 0 {
			continue
		}
		if a == nil {
			o := s.origin()
			a = sums.all.of(o.Job())
			writer := hashOf(o.Node, o.FrameworkID, o.Task)
			sums.bySource[string(s)], a.Writers[number(writer[:])], a.Subclusters[o.Subcluster] = a, true, true
		}
		a.Records, a.Last = a.Records+r.count, max(a.Last, r.arrived)
	}
	return nil
}

// Activity returns that of each job whose records arrived in the filter's period.
func (db *DB) Activity(ctx context.Context, f Filter) (all []Activity, err error) {
	s := f.selection()
	sums := activityReader{s.millis, activities{}, map[string]*Activity{}}
	err = db.view(func(tx *bolt.Tx) error {
		for _, j := range s.jobs(tx) {
			if j.arrived < s.millis.from {
				continue
			}
			for b := range blocksAfter(tx, j.hash, 0) {
				if b.arrived < s.millis.from {
					continue
				}
				if err := s.spansIn(ctx, b, sums.add); err != nil {
					return err
				}
			}
		}
		return s.unindexed(ctx, tx, sums.add)
	})
	for _, a := range sums.all {
		all = append(all, *a)
	}
	return all, err
}

// A Job sums up a job's activity and problems.
type Job struct {
	stats.Job
	// Writers counts its tasks, or the nodes that have its file.
	Writers     int       `json:"writers"`
	Subclusters []string  `json:"subclusters"`
	Records     uint64    `json:"records"`
	Last        time.Time `json:"last,omitzero"`
	// Problems are counts by reason.
	Problems map[string]uint64 `json:"problems"`
}

// MergeJobs lists the jobs that have activity or problems in any history, sorted.
func MergeJobs(active []Activity, problems []Problem) (jobs []Job) {
	all, counts := activities{}, map[stats.Job]map[string]uint64{}
	for _, a := range active {
		sum := all.of(a.Job)
		maps.Copy(sum.Writers, a.Writers)
		maps.Copy(sum.Subclusters, a.Subclusters)
		sum.Records, sum.Last = sum.Records+a.Records, max(sum.Last, a.Last)
	}
	for _, p := range problems {
		job := all.of(p.Job()).Job
		if counts[job] == nil {
			counts[job] = map[string]uint64{}
		}
		counts[job][p.Reason] += p.Count
	}
	for _, id := range slices.SortedFunc(maps.Keys(all), stats.Job.Compare) {
		a := all[id]
		job := Job{Job: id, Writers: len(a.Writers), Subclusters: sortedKeys(a.Subclusters), Records: a.Records, Problems: map[string]uint64{}}
		if maps.Copy(job.Problems, counts[id]); a.Records > 0 {
			job.Last = time.UnixMilli(a.Last).UTC()
		}
		jobs = append(jobs, job)
	}
	return jobs
}

// sortedKeys is never nil, so that it is a list in JSON.
func sortedKeys(set map[string]bool) []string {
	return append([]string{}, slices.Sorted(maps.Keys(set))...)
}
