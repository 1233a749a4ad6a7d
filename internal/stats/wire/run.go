package wire

import (
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Run describes a task that has stats. It is sent before the task's first
// records, and again after its last ones, once the task has ended. Each replaces
// the one before. The server may get the second without the first.
type Run struct {
	// Labels are the task's labels in Mesos, less those that may hold a secret. There are at most MaxLabels.
	Labels map[string]string `json:"labels,omitempty" doc:"The task's labels in Mesos, less those that may hold a secret."`
	// Started is zero if it is not known.
	Started time.Time `json:"started,omitzero" doc:"When the task started, if that is known."`
	// Ended is zero while the task runs.
	Ended time.Time `json:"ended,omitzero" doc:"When it ended. Left out until its node reports that."`
	// State is how the task ended, such as TASK_FINISHED. It is empty while the task runs, and if the agent
	// forgot the task first. Reason and Message are those of its last status, if that had any.
	State   string `json:"state,omitempty" doc:"How it ended, such as TASK_FINISHED. Left out while it runs, and if the agent forgot it first."`
	Reason  string `json:"reason,omitempty" doc:"The reason in its last status."`
	Message string `json:"message,omitempty" doc:"The message in its last status."`
}

// MaxLabels bounds the labels of a Run.
const MaxLabels = 64

func (run *Run) append(head []byte) []byte {
	if run == nil {
		return append(head, 0)
	}
	keys := slices.Sorted(maps.Keys(run.Labels))
	keys = keys[:min(len(keys), MaxLabels)]
	head = protowire.AppendVarint(append(head, 1), uint64(len(keys)))
	for _, key := range keys {
		head = appendText(appendText(head, key), run.Labels[key])
	}
	head = appendTime(appendTime(head, run.Started), run.Ended)
	return appendText(appendText(appendText(head, run.State), run.Reason), run.Message)
}

func (r *reader) run() *Run {
	if r.varint() == 0 {
		return nil
	}
	n := r.varint()
	if n > MaxLabels {
		r.fail()
		return nil
	}
	labels := make(map[string]string, n)
	for range n {
		key := r.text()
		labels[key] = r.text()
	}
	return &Run{Labels: labels, Started: r.time(), Ended: r.time(), State: r.text(), Reason: r.text(), Message: r.text()}
}

func appendTime(head []byte, t time.Time) []byte {
	if t.IsZero() {
		return protowire.AppendFixed64(head, 0)
	}
	return protowire.AppendFixed64(head, uint64(t.UnixNano()))
}

func (r *reader) time() time.Time {
	if nanos := int64(r.fixed()); nanos != 0 {
		return time.Unix(0, nanos).UTC()
	}
	return time.Time{}
}

// Attributes are an agent's attributes, spelled as ";rack:r1;subcluster:etl;".
// The zero value says that they are not known.
type Attributes string

const maxAttributes = 16 << 10

// NewAttributes spells attributes by their names. Too many to repeat in every chunk count as not known.
func NewAttributes(values map[string]string) Attributes {
	text := []byte{';'}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		text = append(text, name+":"+values[name]+";"...)
	}
	if len(text) > maxAttributes {
		return ""
	}
	return Attributes(text)
}

// Get returns an attribute's value, which is empty if the agent had no such
// attribute. It reports whether the attributes are known.
func (a Attributes) Get(name string) (value string, known bool) {
	_, rest, _ := strings.Cut(string(a), ";"+name+":")
	value, _, _ = strings.Cut(rest, ";")
	return value, a != ""
}
