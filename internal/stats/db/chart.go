package db

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

const maxLines = 8

// Charts share one axis of time. All times are in Unix milliseconds.
type Charts struct {
	Start int64 `json:"start"`
	Step  int64 `json:"step"`
	// Cut is true if the job wrote too much for the whole period to be read.
	Cut bool `json:"cut,omitempty"`
	// Partial is true if a value that is seldom written may be missing.
	Partial bool `json:"partial,omitempty"`
	// Ahead is the time of the latest record, if that is in the future and so not drawn.
	Ahead  int64   `json:"ahead,omitempty"`
	Charts []Chart `json:"charts"`
	// Metrics counts the charts, those left out included.
	Metrics int      `json:"metrics"`
	Labels  []string `json:"labels"`
}

// A Chart is one metric.
type Chart struct {
	Metric
	Lines []Line `json:"lines"`
	// More counts the lines that are left out.
	More int `json:"more,omitempty"`
}

// A Line has a point for each step, which is NaN where nothing is known.
type Line struct {
	LineID
	Points []wire.Number `json:"points"`
}

// A LineID tells a line from the others. Tasks of two frameworks of one name may have the same ID.
type LineID struct {
	Name string `json:"name"`
	// Writer is set if the line is for one.
	Writer stats.Writer `json:"writer,omitzero"`
}

// end is the number of steps up to the line's last point.
func (l Line) end() int {
	n := len(l.Points)
	for n > 0 && math.IsNaN(float64(l.Points[n-1])) {
		n--
	}
	return n
}

// compare puts the lines that go on longest first, so that tasks that have ended never hide those that run.
func (l Line) compare(other Line) int {
	return cmp.Or(cmp.Compare(other.end(), l.end()), l.Writer.Compare(other.Writer), cmp.Compare(l.Name, other.Name))
}

// lines has the readings of each series of each line.
type lines map[LineID]map[string][]Reading

// Draw makes charts of the tracks of one or more histories.
func (q ChartQuery) Draw(all []Tracks) Charts {
	a, first := q.axis(), 0
	out := Charts{Step: a.step, Charts: []Chart{}}
	metrics, labels := map[Metric]lines{}, map[string]bool{}
	for _, history := range all {
		first, out.Partial, out.Ahead = max(first, history.First), out.Partial || history.Partial, max(out.Ahead, history.Ahead)
		for _, name := range history.Labels {
			labels[name] = true
		}
		for _, m := range history.Metrics {
			if metrics[m] == nil {
				metrics[m] = lines{}
			}
		}
		for _, t := range history.Tracks {
			if metrics[t.Metric][t.Line] == nil {
				metrics[t.Metric][t.Line] = map[string][]Reading{}
			}
			line := metrics[t.Metric][t.Line]
			line[t.Series] = append(line[t.Series], t.Readings...)
		}
	}
	out.Start, out.Cut, out.Metrics, out.Labels = a.start+int64(first)*a.step, first > 0, len(metrics), sortedKeys(labels)
	for _, m := range slices.SortedFunc(maps.Keys(metrics), Metric.compare)[:min(len(metrics), maxCharts)] {
		var all []Line
		for id, series := range metrics[m] {
			all = append(all, Line{id, a.points(series, q.Sum)[first:]})
		}
		slices.SortFunc(all, Line.compare)
		if shown := min(len(all), maxLines); shown > 0 {
			out.Charts = append(out.Charts, Chart{Metric: m, Lines: all[:shown], More: len(all) - shown})
		}
	}
	return out
}

// points combines the series of a line.
func (a axis) points(all map[string][]Reading, sum bool) []wire.Number {
	var totals, counts [chartSteps]float64
	for _, readings := range all {
		for step, value := range a.values(readings) {
			if !math.IsNaN(value) {
				totals[step] += value
				counts[step]++
			}
		}
	}
	points := make([]wire.Number, chartSteps)
	for step, total := range totals {
		if !sum || counts[step] == 0 {
			total /= counts[step] // which is NaN for none
		}
		points[step] = wire.Number(total)
	}
	return points
}

// values gives a series' last value in each step, or NaN. Tasks write at their own pace, so
// a value stands for up to twice the series' usual pause, or sums would jump about.
func (a axis) values(readings []Reading) (values [chartSteps]float64) {
	slices.SortStableFunc(readings, func(a, b Reading) int { return cmp.Compare(a.Millis, b.Millis) })
	var pauses []int
	for i, r := range readings[min(1, len(readings)):] {
		if pause := a.stepAt(r.Millis) - a.stepAt(readings[i].Millis); pause > 0 && !r.Replaced {
			pauses = append(pauses, pause)
		}
	}
	stands := 2
	if slices.Sort(pauses); len(pauses) > 0 {
		stands = 2 * pauses[(len(pauses)-1)/2]
	}
	for step := range values {
		values[step] = math.NaN()
	}
	for _, r := range readings {
		if r.Replaced {
			r.Value = math.NaN()
		}
		for from, step := a.stepAt(r.Millis), 0; step <= stands && from+step < chartSteps; step++ {
			values[from+step] = r.Value
		}
	}
	return values
}
