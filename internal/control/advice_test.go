package control

import (
	"context"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/ops"
	"github.com/attrctl/attrctl/internal/control/state"
	"github.com/attrctl/attrctl/resources"
)

var viewer = auth.Identity{Kind: auth.Viewer, Name: "review"}

// review returns a viewer's dry run of definitions that are written in YAML.
func (r *rig) review(text string) api.Operation {
	r.t.Helper()
	var a api.Apply
	r.must(yaml.Unmarshal([]byte("{"+text+"}"), &a.Subclusters))
	op, err := r.plane.Ops.Apply(context.Background(), ops.Submission{By: viewer, DryRun: true}, a)
	r.must(err)
	return op
}

func TestAPlanWarnsOfWhatADefinitionDoesNotDo(t *testing.T) {
	rigged(t, 3, "100%", func(t *testing.T, r *rig) {
		labelled, err := attributes.Parse("rack:a;subcluster:old")
		r.must(err)
		r.locked(func() { r.hosts[2].attributes = labelled })
		r.until("node3 has its label", func() bool { return r.node("node3").Profile.Label == "old" })
		cpus, err := resources.Parse("cpus:4", "*")
		r.must(err)
		// A fake host has no resources or facts, and its next report takes these away again.
		equip := func(tx *state.Tx) {
			agent := r.hosts[0].view()
			agent.Resources, agent.Total = cpus, cpus
			tx.ReportStatus("node1", &change.Status{Agent: &agent})
			tx.ReportFacts("node1", map[string]string{"os": "linux"}, "")
			tx.ReportFacts("node2", map[string]string{"os": "windows"}, "")
		}
		for text, want := range map[string]string{
			"a: {size: 1, from: os=linux, role: a}":                     "",
			"a: {size: 1, from: os=linux}":                              "a has no role, so it keeps nobody out",
			"a: {nodes: [node1, node2], role: a}":                       "a mixes operating systems (linux, windows)",
			"a: {max: 2, role: a}":                                      "a may get nodes of several operating systems",
			"old: {nodes: [node1], role: a}":                            "free nodes advertise subcluster:old",
			"old: {nodes: [node3], role: a}":                            "",
			"a: {nodes: [node1], role: a, quota: {limits: {cpus: 1}}}":  "its limit of 1 only keeps it from taking more on other nodes",
			"a: {nodes: [node1], role: a, quota: {limits: {cpus: 99}}}": "",
		} {
			r.write(equip)
			got := r.review(text).Warnings
			if want == "" && len(got) > 0 || want != "" && (len(got) != 1 || !strings.Contains(got[0], want)) {
				t.Errorf("%s: the warnings are %q, want %q", text, got, want)
			}
		}
	})
}

func TestAPlanShowsEachFieldThatChanges(t *testing.T) {
	rigged(t, 1, "100%", func(t *testing.T, r *rig) {
		r.apply("web: {size: 0, role: web, labels: {owner: a}}")
		got := r.review(`web: {size: 0, role: web, tasks: evict, quota: {limits: {cpus: 1}}, labels: {owner: "a&b", note: ""}}`).Definitions
		want := `web: labels.note none -> ""; labels.owner a -> a&b; quota.limits.cpus none -> 1; tasks none -> evict`
		if !slices.Equal(got, []string{want}) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestAViewersDryRunLeavesNoTrace(t *testing.T) {
	rigged(t, 1, "100%", func(t *testing.T, r *rig) {
		before := r.plane.state.Snapshot().Revision()
		if op := r.review("a: {size: 1}"); op.State != api.Succeeded || op.Nodes[0].Plan == nil {
			t.Errorf("the plan is %+v", op)
		}
		_, err := r.applyAs(viewer, "a: {size: 1}", false)
		refusal(t, err, fault.Forbidden, "only a dry run")
		if after := r.plane.state.Snapshot().Revision(); after != before || len(r.seen("")) > 0 {
			t.Errorf("the revision went from %d to %d, after %q", before, after, r.seen(""))
		}
	})
}
