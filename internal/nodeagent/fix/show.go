package fix

import (
	"io"
	"strings"

	"github.com/attrctl/attrctl/internal/cli/display"
)

// Show prints each file, what its edit is for, and the lines that go and come.
func (f Fix) Show(w io.Writer) {
	for _, e := range f.Edits {
		verb := "Create"
		if e.Exists {
			verb = "Edit"
		}
		display.Line(w, "%s %s, to %s:", verb, e.Path, strings.Join(e.Why, ", and to "))
		for _, line := range difference(lines(e.Old), lines(e.New)) {
			display.Line(w, "  %s", strings.ReplaceAll(line, "\t", "    "))
		}
		display.Line(w, "")
	}
	if f.Reload {
		display.Line(w, "After these edits, nodeagent runs `systemctl daemon-reload`. The agent is not restarted.")
	}
}

func lines(text string) []string {
	if text == "" {
		return nil
	}
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// difference suits edits that add lines in one place, or change lines where they stand.
func difference(old, next []string) (shown []string) {
	for len(old) > 0 && len(next) > 0 && old[len(old)-1] == next[len(next)-1] {
		old, next = old[:len(old)-1], next[:len(next)-1]
	}
	for i := range max(len(old), len(next)) {
		if i < len(old) && i < len(next) && old[i] == next[i] {
			continue
		}
		if i < len(old) {
			shown = append(shown, "- "+old[i])
		}
		if i < len(next) {
			shown = append(shown, "+ "+next[i])
		}
	}
	return shown
}
