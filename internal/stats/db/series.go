package db

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

const (
	// staleAfter is how long a series lasts without a new value.
	staleAfter = 10 * time.Minute

	maxTaskSeries = 1000
	maxSeries     = 200000
	maxLabels     = 32
	maxLabelBytes = 2 << 10
	// metricPrefix keeps jobs' names apart from everyone else's in Prometheus.
	metricPrefix = "stats_"
)

var tooManySeries = fmt.Sprintf("values are in the history but not in Prometheus: a task may have %d series and all tasks %d, "+
	"each with %d labels of %d KiB in all; each distinct text makes a series, so leave IDs and messages out",
	maxTaskSeries, maxSeries, maxLabels, maxLabelBytes>>10)

// A Label is a Prometheus label.
type Label struct{ Name, Value string }

func byName(a, b Label) int { return cmp.Compare(a.Name, b.Name) }

// A series is one name with one set of labels, as Prometheus sees them.
type series struct {
	name   string
	labels []Label // sorted, shared and never changed
	value  float64 // the latest
	sent   int64   // the newest timestamp given to remote write, in milliseconds
	seen   time.Time
}

// A group is the series of one file that have the same labels.
type group struct {
	labels []Label
	series map[string]*series
}

// An owner is what the limit on series applies to: a task, or a file on the host.
type owner struct {
	groups map[Origin]map[string]*group
	count  int
}

// A seriesSet turns records into series, within limits. Names are made valid
// before they are looked up, so that two that come out the same are one series.
type seriesSet struct {
	owners map[Origin]*owner
	count  int

	labels, values []wire.Field
	names, key     []byte
}

func newSeriesSet() *seriesSet { return &seriesSet{owners: map[Origin]*owner{}} }

// add calls update for every value in records, and counts those past a limit.
func (set *seriesSet) add(o Origin, records wire.Records, now time.Time, update func(s *series, nanos int64, value float64)) (over uint64) {
	if len(records) == 0 {
		return 0
	}
	id := Origin{Node: o.Node, FrameworkID: o.FrameworkID, Task: o.Task}
	if o.Task == "" {
		id.File = o.File
	}
	own := set.owners[id]
	if own == nil {
		own = &owner{groups: map[Origin]map[string]*group{}}
		set.owners[id] = own
	}
	groups := own.groups[o]
	if groups == nil {
		groups = map[string]*group{}
		own.groups[o] = groups
	}
	for nanos, fields := range records.All() {
		fits := set.split(fields)
		g := groups[string(set.key)]
		for _, v := range set.values {
			set.names = appendName(set.names, v.Name)
			name := set.names[len(set.names)-len(v.Name):]
			var s *series
			if g != nil {
				s = g.series[string(name)]
			}
			if s == nil {
				if !fits || own.count >= maxTaskSeries || set.count >= maxSeries {
					over++
					continue
				}
				if g == nil {
					g = &group{labels: set.allLabels(o), series: map[string]*series{}}
					groups[string(set.key)] = g
				}
				s = &series{name: metricPrefix + string(name), labels: g.labels}
				g.series[string(name)], own.count, set.count = s, own.count+1, set.count+1
			}
			s.seen = now
			update(s, nanos, v.Value)
		}
	}
	return over
}

// split sorts a record's fields into values and labels, makes the key of the
// labels, and reports whether they are within the limits.
func (set *seriesSet) split(fields wire.Fields) bool {
	set.labels, set.values, set.names, set.key = set.labels[:0], set.values[:0], set.names[:0], set.key[:0]
	for f := range fields.All() {
		if !f.IsLabel {
			set.values = append(set.values, f)
		} else if len(f.Text) > 0 { // to Prometheus, an empty label is no label
			start := len(set.names)
			set.names = appendLabelName(set.names, f.Name)
			f.Name, f.Text = set.names[start:], validText(f.Text)
			set.labels = append(set.labels, f)
		}
	}
	if len(set.labels) > 1 {
		slices.SortStableFunc(set.labels, func(a, b wire.Field) int { return bytes.Compare(a.Name, b.Name) })
		set.labels = slices.CompactFunc(set.labels, func(a, b wire.Field) bool { return bytes.Equal(a.Name, b.Name) })
	}
	for _, l := range set.labels {
		set.key = wire.Fields(set.key).AppendLabel(l.Name, l.Text)
	}
	return len(set.labels) <= maxLabels && len(set.key) <= maxLabelBytes
}

var originLabels = [...]string{"node", "subcluster", "framework", "framework_id", "task", "task_name", "file"}

func (set *seriesSet) allLabels(o Origin) []Label {
	var all []Label
	for i, value := range o.parts() {
		if value != "" {
			all = append(all, Label{originLabels[i], strings.ToValidUTF8(value, "\uFFFD")})
		}
	}
	for _, l := range set.labels {
		all = append(all, Label{string(l.Name), string(l.Text)})
	}
	slices.SortFunc(all, byName)
	return all
}

func validText(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	return bytes.ToValidUTF8(text, []byte("\uFFFD"))
}

// appendName spells a name as every version of Prometheus accepts it, byte for byte.
func appendName(dst, name []byte) []byte {
	for _, c := range name {
		if (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') {
			c = '_'
		}
		dst = append(dst, c)
	}
	return dst
}

// appendLabelName also keeps a job from setting the labels that say whose figures they are.
func appendLabelName(dst, name []byte) []byte {
	start := len(dst)
	dst = appendName(dst, name)
	s := string(dst[start:])
	if s == "" || s[0] <= '9' || strings.HasPrefix(s, "__") || s == "job" || s == "instance" || slices.Contains(originLabels[:], s) {
		return slices.Insert(dst, start, []byte("exported_")...)
	}
	return dst
}

func (set *seriesSet) each(visit func(*series)) {
	for _, own := range set.owners {
		for _, groups := range own.groups {
			for _, g := range groups {
				for _, s := range g.series {
					visit(s)
				}
			}
		}
	}
}

// forget drops stale series, which makes room for new ones.
func (set *seriesSet) forget(now time.Time) {
	maps.DeleteFunc(set.owners, func(_ Origin, own *owner) bool {
		maps.DeleteFunc(own.groups, func(_ Origin, groups map[string]*group) bool {
			maps.DeleteFunc(groups, func(_ string, g *group) bool {
				before := len(g.series)
				maps.DeleteFunc(g.series, func(_ string, s *series) bool { return now.Sub(s.seen) > staleAfter })
				own.count, set.count = own.count-before+len(g.series), set.count-before+len(g.series)
				return len(g.series) == 0
			})
			return len(groups) == 0
		})
		return len(own.groups) == 0
	})
}
