package floor

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/internal/cluster"
)

// The labels by which a task raises its job's floor.
const (
	minHealthyLabel   = "attrctl.min_healthy"
	doNotDisturbLabel = "attrctl.do_not_disturb"
)

// readFloor takes the highest floor that any replica asks for.
func (j *job) readFloor() {
	size := max(len(j.live), j.wanted())
	if j.known {
		size = j.replicas
	}
	j.floor = 1
	for _, t := range j.live {
		floor, err := minHealthy(t, size)
		if err != nil {
			j.badLabel = err
		}
		j.floor, j.labelled = max(j.floor, floor), j.labelled || floor > 0
	}
}

// minHealthy returns 0 for a task with no such label. A percentage is of size, and is rounded up.
func minHealthy(t *cluster.Task, size int) (int, error) {
	text, ok := t.Labels[minHealthyLabel]
	if !ok {
		return 0, nil
	}
	digits, percent := strings.CutSuffix(strings.TrimSpace(text), "%")
	n, err := strconv.ParseUint(digits, 10, 31)
	switch {
	case err != nil || percent && n > 100:
		return 0, badLabel(t, minHealthyLabel, "a count such as 2, or a percentage such as 50%")
	case percent:
		return (int(n)*size + 99) / 100, nil
	}
	return int(n), nil
}

// Protection says why t may be neither evicted nor moved, or returns "". A value
// that cannot be read protects the task, since its owner meant something by it.
func Protection(t *cluster.Task) string {
	text, ok := t.Labels[doNotDisturbLabel]
	if !ok {
		return ""
	}
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "false":
		return ""
	case "true", "":
		return fmt.Sprintf("task %q has the label %s", t.ID, doNotDisturbLabel)
	}
	return badLabel(t, doNotDisturbLabel, "true or false").Error()
}

func badLabel(t *cluster.Task, key, want string) error {
	return fmt.Errorf("task %q has the label %s=%.40q; want %s", t.ID, key, t.Labels[key], want)
}
