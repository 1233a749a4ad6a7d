package statsrelay

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A Task is a Mesos task whose sandbox may hold stats.
type Task struct {
	ID          string            `json:"id"`
	Name        string            `json:"name"`
	FrameworkID string            `json:"framework_id"`
	Framework   string            `json:"framework"`
	Labels      map[string]string `json:"labels,omitempty"`
	// Sandbox is the executor's sandbox. The directories above it must not be writable by tasks.
	Sandbox string `json:"sandbox"`
	// Dir is the task's own sandbox within that, if it is in a task group. It has slashes.
	Dir string `json:"dir,omitempty"`
	// Volumes has the host's path of each persistent volume, by its name in the task's sandbox.
	Volumes map[string]string `json:"volumes,omitempty"`
	Started time.Time         `json:"started,omitzero"`
	Ended   bool              `json:"ended,omitempty"`
	Outcome Outcome           `json:"outcome,omitzero"`
}

// An Outcome says when and how a task ended, as far as is known.
type Outcome struct {
	Time    time.Time `json:"time,omitzero"`
	State   string    `json:"state,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
}

// A Listing is what an agent runs, and has lately run.
type Listing struct {
	Tasks []Task
	// Forgotten has tasks that the agent no longer lists, but whose sandboxes are on disk. Less may be known of them.
	Forgotten []Task
	// Attributes are the agent's, and it has had them since Started. Nil means that they are not known.
	Attributes map[string]string
	Started    time.Time
}

// A TaskLister lists the tasks on a node. After an error, the previous listing stands.
type TaskLister interface {
	// Tasks is given the time of the previous listing, and leaves out no task that has run since.
	Tasks(ctx context.Context, since time.Time) (Listing, error)
}

func sameTask(a, b Task) bool {
	return a.ID == b.ID && a.Name == b.Name && a.FrameworkID == b.FrameworkID && a.Framework == b.Framework &&
		a.Sandbox == b.Sandbox && a.Dir == b.Dir && a.Ended == b.Ended && a.Started.Equal(b.Started) &&
		a.Outcome.State == b.Outcome.State && maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Volumes, b.Volumes)
}

const (
	// maxLabel is the most bytes in a stats label. It leaves room for a wide table's columns.
	maxLabel = 64 << 10
	// maxOtherLabels is the most bytes in all of a task's other labels that are passed on.
	maxOtherLabels = 4 << 10
)

var (
	namesSecret = regexp.MustCompile(`(?i)pass|pwd|secret|token|credential|auth|cert|key|private|webhook|cookie`)
	holdsSecret = regexp.MustCompile(`(?i)` + strings.Join([]string{
		`://[^/\s]*@|\S:\S+@`, // an address with a user or a password
		`(pass\w*|pwd|secret|token|key|\bsig|signature)["']?\s*[=:]`,
		`(^|\s)--?[\w-]*(pass\w*|secret|token|key)\s`, // a command's flag
		`\bbearer\s|authorization:|private key|://hooks\.|/webhooks?/`,
		`(?-i:\beyJ)[\w+/-]{12}`, // JSON in base 64: a web token, or a package's options
	}, "|"))
)

// trimmed returns as much of the task as the relay uses. Mesos takes names and
// labels of any size, and a task is saved with each advance in its files.
func (t Task) trimmed() Task {
	t.Name, t.Framework = clip(t.Name, wire.MaxName), clip(t.Framework, wire.MaxName)
	if holdsSecret.MatchString(t.Outcome.Message) { // it may repeat a command, or a URL that could not be fetched
		t.Outcome.Message = "left out, since it may hold a secret; Mesos has it"
	}
	t.Outcome.Message = clip(t.Outcome.Message, wire.MaxName)
	all, room := t.Labels, maxOtherLabels
	t.Labels = map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		value := all[key]
		switch setting, isStats := strings.CutPrefix(key, labelPrefix); {
		case isStats && slices.Contains(labelKeys, setting):
			// The extra byte shows that it was too long.
			t.Labels[key] = clip(value, maxLabel+1)
		case len(key)+len(value) <= min(room, wire.MaxName) && !namesSecret.MatchString(key) && !holdsSecret.MatchString(value):
			t.Labels[key], room = value, room-len(key)-len(value)
		}
	}
	return t
}

// clip returns at most n bytes of text, and does not keep the rest in memory.
func clip(text string, n int) string { return strings.Clone(text[:min(len(text), n)]) }
