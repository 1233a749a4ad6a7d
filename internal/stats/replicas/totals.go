package replicas

import (
	"context"
	"slices"

	"github.com/attrctl/attrctl/internal/stats/db"
)

// Problems returns those that match, the most recent first.
func (h Histories) Problems(ctx context.Context, f db.Filter) ([]db.Problem, []Missing, error) {
	in := h.inquire(ctx, f.Since)
	problems, repeats := slices.Concat(readProblems.everywhere(in, f)...), in.repeats()
	return repeats.FromProblems(db.MergeProblems(problems), f), in.missing, in.err
}

// Jobs returns those from which records or problems arrived in the filter's period, sorted.
func (h Histories) Jobs(ctx context.Context, f db.Filter) ([]db.Job, []Missing, error) {
	in := h.inquire(ctx, f.Since)
	active := slices.Concat(readActivity.everywhere(in, f)...)
	problems, repeats := slices.Concat(readProblems.everywhere(in, f)...), in.repeats()
	jobs := db.MergeJobs(active, repeats.FromProblems(db.MergeProblems(problems), f))
	return repeats.FromRecords(jobs, f), in.missing, in.err
}

// repeats finds what the histories would count more than once.
func (in *inquiry) repeats() db.Repeats {
	if len(in.peers) == 0 {
		return nil
	}
	known := in.contents()
	own, err := in.own.Contents()
	in.note(err)
	histories, shared := []db.Marks{own.Marks}, db.Marks{}
	for _, contents := range known {
		for _, other := range histories {
			for node, marks := range contents.Marks.Shared(other) {
				shared[node] = append(shared[node], marks...)
			}
		}
		histories = append(histories, contents.Marks)
	}
	if len(shared) == 0 {
		return nil
	}
	return db.FindRepeats(slices.Concat(readReceipts.everywhere(in, shared)...), histories)
}
