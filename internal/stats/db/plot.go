package db

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/stats/series"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A plot turns records into tracks.
type plot struct {
	ChartQuery
	axis axis
	set  series.Set

	labels  map[string]bool
	metrics map[Metric]bool
	// shown are the first maxCharts of metrics so far, sorted. Only they have tracks.
	shown  []Metric
	tracks map[Metric]map[string]*Track
	// bySeries has nil for a series that is left out.
	bySeries map[*series.Series]*Track
}

func newPlot(q ChartQuery) *plot {
	p := &plot{
		ChartQuery: q, axis: q.axis(),
		labels: map[string]bool{}, metrics: map[Metric]bool{}, tracks: map[Metric]map[string]*Track{}, bySeries: map[*series.Series]*Track{},
	}
	p.set = series.Set{Key: q.Label, OnSample: p.sample, OnEnd: p.end, OnRecord: p.noteLabels}
	return p
}

func (p *plot) noteLabels(_ *series.Row, _ int64, fields wire.Fields) {
	for f := range fields.All() {
		if f.IsLabel && !p.labels[string(f.Name)] && len(p.labels) < maxLabelNames {
			p.labels[string(f.Name)] = true
		}
	}
}

func (p *plot) sample(s *series.Series, nanos int64) {
	if math.IsNaN(s.Value) || math.IsInf(s.Value, 0) {
		return
	}
	t, known := p.bySeries[s]
	if !known {
		t = p.trackOf(s)
		p.bySeries[s] = t
	}
	p.record(t, Reading{Millis: millis(nanos), Value: s.Value})
}

func (p *plot) end(row, by *series.Row, nanos int64) {
	for s := range row.Series() {
		if by == nil || by.Has(s.Field) {
			p.record(p.bySeries[s], Reading{Millis: millis(nanos), Replaced: true})
		}
		delete(p.bySeries, s)
	}
}

func (p *plot) record(t *Track, r Reading) {
	if t == nil || t.Readings == nil {
		return
	}
	if n := len(t.Readings); n == 0 || p.axis.stepAt(t.Readings[n-1].Millis) != p.axis.stepAt(r.Millis) {
		t.Readings = append(t.Readings, r)
	} else if r.Millis >= t.Readings[n-1].Millis {
		t.Readings[n-1] = r
	}
}

// trackOf returns nil for a series that is left out.
func (p *plot) trackOf(s *series.Series) *Track {
	o := s.Row.Origin()
	line := LineID{cmp.Or(o.Task, o.Node), o.Writer()}
	if p.BySubcluster {
		line = LineID{Name: o.Subcluster}
	} else if p.Label != "" {
		line = LineID{Name: s.Row.Text(p.Label)}
	}
	// Spark puts the application and the executor in each file's name.
	m := Metric{s.Field, o.File}
	if o.Task != "" {
		m.File = strings.Replace(o.File, o.FrameworkID+"."+o.Task+".", "", 1)
	}
	if !strings.Contains(line.Name, p.Line) || !strings.Contains(m.Name, p.Metric) && !strings.Contains(m.File, p.Metric) || !p.show(m) {
		return nil
	}
	name := fmt.Sprintf("%q %x", o.Parts(), s.Row.Key())
	if p.tracks[m][name] == nil {
		p.tracks[m][name] = &Track{Metric: m, Line: line, Series: name, Readings: []Reading{}}
	}
	return p.tracks[m][name]
}

// show reports whether a metric is among the first, which may put the last of those out.
func (p *plot) show(m Metric) bool {
	p.metrics[m] = true
	at, there := slices.BinarySearchFunc(p.shown, m, Metric.compare)
	if there || at == maxCharts {
		return there
	}
	p.shown, p.tracks[m] = slices.Insert(p.shown, at, m), map[string]*Track{}
	if len(p.shown) > maxCharts {
		for _, t := range p.tracks[p.shown[maxCharts]] {
			t.Readings = nil // which takes no more
		}
		delete(p.tracks, p.shown[maxCharts])
		p.shown = p.shown[:maxCharts]
	}
	return true
}
