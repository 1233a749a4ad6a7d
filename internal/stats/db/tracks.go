package db

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	// A period is cut into 150 steps. One more covers it wherever it starts.
	chartSteps = 151
	// These bound the memory and the time that charts take, and the size of the answer.
	maxChartRecords = 3_000_000
	maxCharts       = 24
	maxLabelNames   = 32
)

// A ChartQuery asks for each value of the records that match, over a period.
type ChartQuery struct {
	// Filter must have both Since and Until.
	Filter Filter `json:"filter"`
	// A line is for one task, unless it is for a sub-cluster or a text of Label.
	BySubcluster bool   `json:"by_subcluster"`
	Label        string `json:"label"`
	// Sum adds up the series of a line. Otherwise it is their mean.
	Sum bool `json:"sum"`
	// Metric and Line keep only the charts and lines whose names hold them.
	Metric string `json:"metric"`
	Line   string `json:"line"`
}

// An axis is the steps of a chart, in Unix milliseconds.
type axis struct{ start, step int64 }

// axis has its steps fall on round times, so that a line keeps its shape as it moves.
func (q ChartQuery) axis() axis {
	const gaps = chartSteps - 1
	since, until := q.Filter.Since.UnixMilli(), q.Filter.Until.UnixMilli()
	step := max((until-since+gaps-1)/gaps, 1)
	last := until - (until%step+step)%step
	return axis{last - gaps*step, step}
}

func (a axis) stepAt(millis int64) int { return int(min(max(millis-a.start, 0)/a.step, chartSteps-1)) }

// Tracks are what one history has for a chart query.
type Tracks struct {
	// Metrics has every value that matches. Only the first maxCharts have tracks.
	Metrics []Metric `json:"metrics"`
	Tracks  []Track  `json:"tracks"`
	Labels  []string `json:"labels"`
	// First is the first step that was read. Partial says that not all records from there on were.
	First   int  `json:"first"`
	Partial bool `json:"partial"`
	// Ahead is the latest time of a record, in Unix milliseconds, if that is after the period and in the future.
	Ahead int64 `json:"ahead"`
}

// A Metric is one value of one file.
type Metric struct {
	Name string `json:"metric"`
	File string `json:"file"`
}

func (m Metric) compare(other Metric) int {
	return cmp.Or(cmp.Compare(m.File, other.File), cmp.Compare(m.Name, other.Name))
}

// A Track is one series, by a name that holds in any history.
type Track struct {
	Metric   Metric    `json:"metric"`
	Line     LineID    `json:"line"`
	Series   string    `json:"series"`
	Readings []Reading `json:"readings"`
}

// A Reading is a series' last value in a step, or says that another series has replaced it.
type Reading struct {
	Millis   int64   `json:"t"`
	Value    float64 `json:"v"`
	Replaced bool    `json:"replaced,omitempty"`
}

// A sampler chooses the chunks for a chart. A point is a series' last value in its step,
// so of a job that wrote a lot, the last records of each file in each step are enough.
type sampler struct {
	axis
	*selection
	files map[string]*[chartSteps]cell // by source
	first int
	share uint64
}

// A cell counts one file's records in one step that are still ahead, and those of the step's last chunk.
type cell struct{ left, last uint32 }

func (s *sampler) count(from source, rs refs) error {
	cells := s.files[string(from)]
	for r := range s.withRecords(rs) {
		if cells == nil {
			cells = new([chartSteps]cell)
			s.files[string(from)] = cells
		}
		c := &cells[s.stepAt(r.newest)]
		c.left, c.last = c.left+uint32(r.count), uint32(r.count)
	}
	return nil
}

// plan goes back from the last step for as long as one chunk of each cell can be read, and shares out the budget.
func (s *sampler) plan() {
	const chunkCost = 5 // in records
	var counts []uint64
	var least uint64
	for s.first = chartSteps; s.first > 0 && least < maxChartRecords; {
		s.first--
		for _, cells := range s.files {
			if c := cells[s.first]; c.left > 0 {
				counts, least = append(counts, uint64(c.left)), least+uint64(c.last)+chunkCost
			}
		}
	}
	s.share = fairShare(counts, maxRecordsRead)
}

// takes must be asked once about each ref that was counted, in the same order.
func (s *sampler) takes(cells *[chartSteps]cell, r ref) bool {
	step := s.stepAt(r.newest)
	cells[step].left -= uint32(r.count)
	coversSteps := s.stepAt(r.oldest) < step-1
	return step >= s.first && (uint64(cells[step].left) < s.share || coversSteps)
}

// read gives the plot the chunks that the plan takes, and reports whether it left any out.
func (s *sampler) read(ctx context.Context, tx *bolt.Tx, p *plot) (partial bool, err error) {
	err = s.spans(ctx, tx, func(from source, rs refs) error {
		cells := s.files[string(from)]
		for r := range s.withRecords(rs) {
			if !s.takes(cells, r) {
				partial = true
				continue
			}
			records, err := s.recordsAt(tx, r)
			if err != nil {
				return err
			}
			p.set.Add(from.origin(), records, time.Time{})
		}
		return nil
	})
	return partial, err
}

// ahead gives the time of the latest record, if that is after the period and in the future.
func (s *selection) ahead(ctx context.Context, tx *bolt.Tx) (int64, error) {
	future := *s
	future.millis = period{max(s.millis.to, time.Now().Add(time.Minute).UnixMilli()) + 1, always.to}
	e, err := future.extent(ctx, tx)
	return max(e.Newest, 0), err
}

// Tracks reads the records for a chart query, by their own times.
func (db *DB) Tracks(ctx context.Context, q ChartQuery) (out Tracks, err error) {
	s, p := sampler{axis: q.axis(), selection: q.Filter.selection(), files: map[string]*[chartSteps]cell{}}, newPlot(q)
	err = db.view(func(tx *bolt.Tx) (err error) {
		if err = s.spans(ctx, tx, s.count); err != nil {
			return err
		}
		s.plan()
		if out.Partial, err = s.read(ctx, tx, p); err == nil {
			out.Ahead, err = s.ahead(ctx, tx)
		}
		return err
	})
	out.Metrics, out.Labels = slices.SortedFunc(maps.Keys(p.metrics), Metric.compare), sortedKeys(p.labels)
	for _, m := range p.shown {
		for _, t := range p.tracks[m] {
			out.Tracks = append(out.Tracks, *t)
		}
	}
	out.First, out.Partial = s.first, out.Partial || p.set.Over > 0
	return out, err
}
