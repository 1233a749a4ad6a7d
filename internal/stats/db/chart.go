package db

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

const (
	chartSteps = 150
	// These bound the memory and the time that charts take, and the size of the answer.
	maxChartValues = 500_000
	maxCharts      = 24
	maxLines       = 8
	maxLabelNames  = 32
)

// A ChartQuery asks for a job's latest figures.
type ChartQuery struct {
	Job    JobID
	Until  time.Time
	Window time.Duration
	// A line is for one task, unless it is for a sub-cluster or a text of Label.
	BySubcluster bool
	Label        string
	// Sum adds up the tasks of a line. Otherwise it is their mean.
	Sum bool
	// Metric and Line keep only the charts and lines whose names hold them.
	Metric, Line string
}

// Charts share one axis of time, which is in Unix milliseconds.
type Charts struct {
	Start int64 `json:"start"`
	Step  int64 `json:"step"`
	// Cut is true if the job wrote too much for the whole window to be read.
	Cut    bool    `json:"cut,omitempty"`
	Charts []Chart `json:"charts"`
	// Metrics counts the charts, those left out included.
	Metrics int      `json:"metrics"`
	Labels  []string `json:"labels"`
}

// A Chart is one value of one file.
type Chart struct {
	Metric string `json:"metric"`
	File   string `json:"file"`
	Lines  []Line `json:"lines"`
	// More counts the lines that are left out.
	More int `json:"more,omitempty"`
}

// A Line has a point for each step, which is NaN where nothing is known.
type Line struct {
	Name   string        `json:"name"`
	Points []wire.Number `json:"points"`
}

type chartID struct{ metric, file string }

// A trackID is one task's share of a line.
type trackID struct{ line, node, framework, task string }

type reading struct {
	step  int
	value float64
}

// A plot gathers the readings for a query.
type plot struct {
	ChartQuery
	start  time.Time
	step   time.Duration
	tracks map[chartID]map[trackID][]reading
	labels map[string]bool
	// values counts the records that have been read, and their values.
	values int
}

// Charts draws each of a job's values over the window, by the records' own times.
func (db *DB) Charts(ctx context.Context, q ChartQuery) (Charts, error) {
	p := plot{ChartQuery: q, step: max(q.Window/chartSteps, time.Millisecond).Truncate(time.Millisecond),
		tracks: map[chartID]map[trackID][]reading{}, labels: map[string]bool{}}
	// Steps fall on round times, so that a line keeps its shape as it moves.
	p.start = q.Until.Truncate(p.step).Add(-(chartSteps - 1) * p.step)
	filter := Filter{Framework: q.Job.Framework, TaskName: q.Job.Name, File: q.Job.File}
	reached, err := db.recent(ctx, p.start, func(c *chunk) (bool, error) {
		if !matches(&filter, c.parts) {
			return true, nil
		}
		records, err := c.records()
		if o := c.origin(); o.job() == q.Job {
			p.add(o, records)
		}
		return p.values < maxChartValues, err
	})
	out := Charts{Step: p.step.Milliseconds(), Cut: reached.After(p.start), Charts: []Chart{}, Metrics: len(p.tracks),
		Labels: slices.AppendSeq([]string{}, maps.Keys(p.labels))}
	slices.Sort(out.Labels)
	first := 0
	if out.Cut {
		first = min(int(reached.Sub(p.start)/p.step), chartSteps-1)
	}
	out.Start = p.start.Add(time.Duration(first) * p.step).UnixMilli()
	ids := slices.SortedFunc(maps.Keys(p.tracks), func(a, b chartID) int { return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.metric, b.metric)) })
	for _, id := range ids[:min(len(ids), maxCharts)] {
		out.Charts = append(out.Charts, p.chart(id, first))
	}
	return out, err
}

func (p *plot) add(o Origin, records wire.Records) {
	for nanos, fields := range records.All() {
		since := time.Unix(0, nanos).Sub(p.start)
		if p.values++; since < 0 || since/p.step >= chartSteps {
			continue
		}
		content := fields.Content()
		p.values += len(content.Values)
		track := trackID{cmp.Or(o.Task, o.Node), o.Node, o.FrameworkID, o.Task}
		if p.BySubcluster {
			track.line = o.Subcluster
		} else if p.Label != "" {
			track.line = content.Labels[p.Label]
		}
		for name := range content.Labels {
			if len(p.labels) < maxLabelNames {
				p.labels[name] = true
			}
		}
		for name, value := range content.Values {
			id, v := chartID{name, o.File}, float64(value)
			if math.IsNaN(v) || math.IsInf(v, 0) || !strings.Contains(track.line, p.Line) || !strings.Contains(name, p.Metric) && !strings.Contains(o.File, p.Metric) {
				continue
			}
			if p.tracks[id] == nil {
				p.tracks[id] = map[trackID][]reading{}
			}
			p.tracks[id][track] = append(p.tracks[id][track], reading{int(since / p.step), v})
		}
	}
}

// chart leaves out the steps before first.
func (p *plot) chart(id chartID, first int) Chart {
	byLine := map[string][][]reading{}
	for track, readings := range p.tracks[id] {
		byLine[track.line] = append(byLine[track.line], readings)
	}
	names := slices.Sorted(maps.Keys(byLine))
	c := Chart{Metric: id.metric, File: id.file, More: max(len(names)-maxLines, 0)}
	for _, name := range names[:len(names)-c.More] {
		var total means
		for _, readings := range byLine[name] {
			total.addTrack(readings)
		}
		line := Line{Name: name}
		for step := first; step < chartSteps; step++ {
			v := total.at(step)
			if p.Sum && total[step].count > 0 {
				v = total[step].sum
			}
			line.Points = append(line.Points, wire.Number(v))
		}
		c.Lines = append(c.Lines, line)
	}
	return c
}

// means gather values for each step.
type means [chartSteps]struct{ sum, count float64 }

func (m *means) add(step int, v float64) { m[step].sum, m[step].count = m[step].sum+v, m[step].count+1 }

// at is NaN for a step with no value.
func (m *means) at(step int) float64 { return m[step].sum / m[step].count }

// addTrack adds a task's mean in each step. Tasks write at their own pace, so a
// value stands for up to twice the task's usual pause, or sums would jump about.
func (m *means) addTrack(readings []reading) {
	var own means
	for _, r := range readings {
		own.add(r.step, r.value)
	}
	var written, pauses []int
	for step := range own {
		if own[step].count > 0 {
			if len(written) > 0 {
				pauses = append(pauses, step-written[len(written)-1])
			}
			written = append(written, step)
		}
	}
	stands := 2
	if slices.Sort(pauses); len(pauses) > 0 {
		stands = 2 * pauses[(len(pauses)-1)/2]
	}
	for i, from := range written {
		until := min(from+stands+1, chartSteps)
		if i+1 < len(written) {
			until = min(until, written[i+1])
		}
		for step := from; step < until; step++ {
			m.add(step, own.at(from))
		}
	}
}
