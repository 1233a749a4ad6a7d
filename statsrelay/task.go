package statsrelay

import (
	"strings"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// maxLabel is the most bytes in a stats label. It leaves room for a wide table's columns.
const maxLabel = 64 << 10

// trimmed returns as much of the task as the relay uses. Mesos takes names and
// labels of any size, and a task is saved with each advance in its files.
func (t Task) trimmed() Task {
	t.Name, t.Framework = clip(t.Name, wire.MaxName), clip(t.Framework, wire.MaxName)
	// Other labels can hold secrets, and need not reach the spool.
	all := t.Labels
	t.Labels = map[string]string{}
	for _, key := range labelKeys {
		if value, ok := all[labelPrefix+key]; ok {
			// The extra byte shows that it was too long.
			t.Labels[labelPrefix+key] = clip(value, maxLabel+1)
		}
	}
	return t
}

// clip returns at most n bytes of text, and does not keep the rest in memory.
func clip(text string, n int) string { return strings.Clone(text[:min(len(text), n)]) }
