package doctor

import (
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/mesos"
)

func TestEachTroubleNamesItsNodeAndItsFix(t *testing.T) {
	x := &exam{Site: Site{
		Nodes: []api.Node{
			{Name: "well", AgentID: "S1", Ready: true, MesosVersion: "1.11.0"},
			{Name: "liar", AgentID: "S2", Ready: true},
			{Name: "old", MesosVersion: "1.4.0"},
		},
		Status: api.Status{Problems: []api.StatusItem{
			{Kind: "node_offline", Subject: "away", Cause: "offline"}, {Kind: "frozen", Subject: "cluster", Cause: "frozen"},
		}},
		Hostnames: map[string]string{"well": "h1", "liar": "h1"},
	}}
	x.checkAgents([]mesos.Listing{{ID: "S1", Hostname: "h1"}, {ID: "S2", Hostname: "h2"}, {ID: "S3", Hostname: "h3"}})
	x.checkNodes()
	fixes := map[string]string{
		"h3 (S3)": "nodeagent install", "liar (says h1, is h2)": "--revoke",
		"away: offline": "attrctl status", "cluster: frozen": "attrctl status", "old (1.4.0)": "1.10 or 1.11",
	}
	for subject, fix := range fixes {
		verdict := api.VerdictProblem
		if subject == "h3 (S3)" {
			verdict = api.VerdictWarning
		}
		if !slices.ContainsFunc(x.findings, func(f api.Finding) bool {
			return f.Verdict == verdict && slices.Equal(f.Subjects, []string{subject}) && strings.Contains(f.Fix, fix)
		}) {
			t.Errorf("no %s names %q with the fix %q", verdict, subject, fix)
		}
	}
	if len(x.findings) != len(fixes) || api.Diagnose(x.findings).OK {
		t.Errorf("the findings are %+v", x.findings)
	}
}
