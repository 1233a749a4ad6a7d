package display

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"
	"unicode"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

// controls holds ESC, BEL, CR, LF, tab, DEL, the one-character CSI, a change of
// writing direction, and an invisible character outside the basic plane.
const controls = "a\x1b[2J\a\r\n\t\x7f\u009b\u202e\U000e0041z"

func TestTextSpellsOutWhatIsNotPrintable(t *testing.T) {
	for text, want := range map[string]string{
		controls:        `a\x1b[2J\a\r\n\t\x7f\u009b\u202e\U000e0041z`,
		`né "机架" 'x' \`: `né "机架" 'x' \`,
		"\x9b":          "\ufffd",
	} {
		if got := Text(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestControlCharactersNeverReachTheTerminal(t *testing.T) {
	c := controls
	nodeChange := api.NodeChange{Node: c, State: api.Running, Step: change.StepGate, Detail: c, Hint: c, Notes: []string{c}, Plan: &change.Change{
		Method: change.SoftRestart, Attributes: []attributes.Difference{{Name: c, New: []string{c}}},
		Resources: &change.Shift{Old: c, New: c}, Reservations: &change.Shift{Old: c, New: c},
		Flags: []string{c}, Tasks: []change.Affected{{ID: c, Framework: c, Reason: c}}, Stays: []string{c}, Warnings: []string{c},
	}}
	for name, show := range map[string]func(io.Writer){
		"error":    func(w io.Writer) { Error(w, "attrctl", errors.New(c)) },
		"refusal":  func(w io.Writer) { Plan(w, api.NodeChange{Node: c, Error: c}) },
		"progress": func(w io.Writer) { Progress(w)(nodeChange) },
		"harm": func(w io.Writer) {
			Progress(w)(api.NodeChange{State: api.Failed, Harmed: []change.Harm{{Task: c, Framework: c, Reason: c}}})
		},
		"json": func(w io.Writer) { _ = JSON(w, nodeChange) },
		"table": func(w io.Writer) {
			table := NewTable(w, c, c)
			table.Field(c, Attributes(map[string]string{c: c}))
			_ = table.Flush()
		},
	} {
		var out strings.Builder
		show(&out)
		text := out.String()
		if text == "" || strings.Contains(text, "\nz") || strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsPrint(r) }) {
			t.Errorf("%s printed %q", name, text)
		}
	}
}

func TestJSONKeepsItsValues(t *testing.T) {
	var out strings.Builder
	var got string
	if err := errors.Join(JSON(&out, controls+"<é>"), json.Unmarshal([]byte(out.String()), &got)); err != nil || got != controls+"<é>" {
		t.Errorf("%s reads as %q, %v", out.String(), got, err)
	}
}

func TestProgressSaysEachThingOnce(t *testing.T) {
	var out strings.Builder
	show := Progress(&out)
	n := api.NodeChange{Node: "node1", State: api.Running, Step: change.StepStop, Plan: &change.Change{Method: change.SoftRestart}}
	show(n)
	show(n)
	n.State, n.Outcome = api.Succeeded, change.Applied
	show(n)
	if want := "node1: soft restart, keeping the agent ID\nnode1: stop\nnode1: applied\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestHarmIsAFailureThatSaysWhetherTheChangeIsInEffect(t *testing.T) {
	for outcome, want := range map[change.Outcome]string{
		change.Applied:    "is in effect, but",
		change.RolledBack: "was rolled back and is not in effect (why), and",
		change.Cancelled:  "is not in effect (why), and",
		change.Expired:    "is not in effect (why), and",
		change.Failed:     "may be partly in effect (why), and",
	} {
		n := api.NodeChange{Node: "node1"}
		n.SetResult(change.Result{Outcome: outcome, Error: "why", Harmed: []change.Harm{{Task: "web.1", Framework: "marathon", Reason: "was killed"}}})
		var out strings.Builder
		Progress(&out)(n)
		want = "node1: failed: the change " + want + ` it harmed task "web.1" of "marathon"
  harmed: task "web.1" of "marathon" was killed
`
		if n.State != api.Failed || out.String() != want {
			t.Errorf("%s ends as %s with %q, want %q", outcome, n.State, out.String(), want)
		}
	}
}

func TestAPlanGivesTheReasonOfATaskThatIsKept(t *testing.T) {
	var out strings.Builder
	kept := change.Affected{ID: "batch.1", Framework: "spark", Action: change.Keep, Reason: "cannot have its exit held"}
	Plan(&out, api.NodeChange{Node: "node1", Plan: &change.Change{Method: change.SoftRestart, Tasks: []change.Affected{kept}}})
	if want := `keep      task "batch.1" of "spark" cannot have its exit held`; !strings.Contains(out.String(), want) {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestAPlanGivesOneReasonOnceAndNamesEveryTask(t *testing.T) {
	task := func(id, reason string) change.Affected {
		return change.Affected{ID: id, Framework: "batch", Action: change.Wait, Reason: reason}
	}
	var out strings.Builder
	Plan(&out, api.NodeChange{Node: "node1", Plan: &change.Change{Method: change.Offers, Tasks: []change.Affected{
		task("a", "is still here"), task("b", "is launching"), task("c", "is still here"), task("d", "is still here"),
	}}})
	const want = `node1: no restart
  wait      task "a" of "batch" is still here
  wait      likewise "c", "d"
  wait      task "b" of "batch" is launching
`
	if out.String() != want {
		t.Error(&out)
	}
}
