package series

import "github.com/attrctl/attrctl/internal/stats"

// A series costs the bytes that it adds to a scrape, but no less than minCost, which bounds their number too.
const (
	maxCost         = 64 << 20
	minCost         = maxCost / 200_000
	maxWriterCost   = 1 << 20
	maxWriterSeries = 1000
	maxLabels       = 32
	maxLabelBytes   = 2 << 10
)

// A budget shares the room for series between jobs.
type budget struct {
	cost int
	jobs map[stats.Job]*job
	// largest is nil when it has to be looked for.
	largest *job
}

type job struct {
	id      stats.Job
	cost    int
	writers map[*writer]bool
}

func (b *budget) join(id stats.Job, w *writer) {
	if b.jobs == nil {
		b.jobs = map[stats.Job]*job{}
	}
	if b.jobs[id] == nil {
		b.jobs[id] = &job{id: id, writers: map[*writer]bool{}}
	}
	w.job = b.jobs[id]
	w.job.writers[w] = true
}

func (b *budget) leave(w *writer) {
	if delete(w.job.writers, w); len(w.job.writers) == 0 {
		delete(b.jobs, w.job.id)
	}
}

// take reports whether there is room for w, once the largest job has given way.
func (b *budget) take(w *writer, cost int) bool {
	if w.cost+cost > maxWriterCost {
		return false
	}
	for b.cost+cost > maxCost {
		// The margin keeps two jobs of one size from taking each other's series by turns.
		largest := b.largestJob()
		if largest.cost <= w.job.cost+4*cost {
			return false
		}
		largest.dropOne()
	}
	b.add(w, cost)
	return true
}

// add takes a negative cost for what is given back.
func (b *budget) add(w *writer, cost int) {
	b.cost, w.job.cost, w.cost = b.cost+cost, w.job.cost+cost, w.cost+cost
	switch {
	case b.largest == w.job && cost < 0:
		b.largest = nil
	case b.largest != nil && w.job.cost > b.largest.cost:
		b.largest = w.job
	}
}

func (b *budget) largestJob() *job {
	if b.largest == nil {
		for _, j := range b.jobs {
			if b.largest == nil || j.cost > b.largest.cost {
				b.largest = j
			}
		}
	}
	return b.largest
}

// dropOne drops any one series, or a row that has none.
func (j *job) dropOne() {
	for w := range j.writers {
		for r := range w.rows() {
			for s := range r.Series() {
				r.file.dropSeries(s)
				return
			}
			r.file.dropRow(r)
			return
		}
	}
}
