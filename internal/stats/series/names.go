package series

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/stats"
)

const (
	// metricPrefix keeps jobs' names apart from everyone else's in Prometheus.
	metricPrefix = "stats_"
	// fieldLabel tells apart two figures that would otherwise be one series.
	fieldLabel = "stats_field"
)

// Help is the help text of every series.
const Help = "The latest value that a job wrote."

// A Label is a Prometheus label.
type Label struct{ Name, Value string }

// With returns a copy of sorted labels that has one more.
func With(labels []Label, l Label) []Label {
	at, _ := slices.BinarySearchFunc(labels, l, byName)
	return slices.Concat(labels[:at], []Label{l}, labels[at:])
}

func byName(a, b Label) int { return cmp.Compare(a.Name, b.Name) }

var originLabels = [...]string{"node", "subcluster", "framework", "framework_id", "task", "task_name", "file"}

func labelsOf(o stats.Origin, texts []text) []Label {
	var all []Label
	for i, value := range o.Parts() {
		if value != "" {
			all = append(all, Label{originLabels[i], validText(value)})
		}
	}
	for _, t := range texts {
		name := labelName(t.name)
		for n := 2; slices.ContainsFunc(all, func(l Label) bool { return l.Name == name }); n++ {
			name = fmt.Sprint(labelName(t.name), "_", n)
		}
		all = append(all, Label{name, validText(t.value)})
	}
	slices.SortFunc(all, byName)
	return all
}

// withField labels a series with the name that the job gave its value, and with a number if that is not enough.
func withField(labels []Label, field string, try int) []Label {
	if try > 1 {
		field = fmt.Sprintf("%s (%d)", field, try)
	}
	return With(labels, Label{fieldLabel, validText(field)})
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// spell writes a name as every version of Prometheus accepts it, byte for byte.
func spell(name string) string {
	spelt := []byte(name)
	for i, c := range spelt {
		if (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') {
			spelt[i] = '_'
		}
	}
	return string(spelt)
}

// labelName also keeps a job from setting the labels that say whose figures they are.
func labelName(name string) string {
	s := spell(name)
	if s == "" || s[0] <= '9' || strings.HasPrefix(s, "__") || s == "job" || s == "instance" || s == fieldLabel || slices.Contains(originLabels[:], s) {
		return "exported_" + s
	}
	return s
}

func (s *Series) hash() uint64 {
	var h maphash.Hash
	h.SetSeed(seed)
	maphash.WriteComparable(&h, s.Name)
	for _, l := range s.Labels {
		maphash.WriteComparable(&h, l)
	}
	return h.Sum64()
}

// scrapeBytes is the most that the series adds to a scrape: its line, and the two that introduce its name.
func (s *Series) scrapeBytes() int {
	n := 3*len(s.Name) + len("# HELP  \n# TYPE  untyped\n{} -1.2345678901234567e-308\n") + len(Help)
	for _, l := range s.Labels {
		escapes := strings.Count(l.Value, `\`) + strings.Count(l.Value, `"`) + strings.Count(l.Value, "\n")
		n += len(l.Name) + len(`="",`) + len(l.Value) + escapes
	}
	return n
}
