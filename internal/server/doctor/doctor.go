// Package doctor checks that a site is fit for attrctl: the master, its ACLs, and
// how its agents and the enrolled nodes match up. It changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/words"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

// A Site is what attrctl knows without asking the master.
type Site struct {
	Nodes       []api.Node
	Subclusters []api.Subcluster
	Status      api.Status
	// Hostnames are where the nodes say that their agents are, by node.
	Hostnames map[string]string
}

type exam struct {
	Site
	master   *mesos.Master
	findings []api.Finding
}

func (x *exam) note(check string, verdict api.Verdict, message, fix string, subjects ...string) {
	x.findings = append(x.findings, api.Finding{Check: check, Verdict: verdict, Message: message, Fix: fix, Subjects: slices.Sorted(slices.Values(subjects))})
}

// problemWith notes a problem with some subjects, if there are any. The message is their number, noun and rest.
func (x *exam) problemWith(check string, subjects []string, noun, rest, fix string) {
	if len(subjects) > 0 {
		x.note(check, api.VerdictProblem, words.Counted(len(subjects), noun)+" "+rest, fix, subjects...)
	}
}

// Examine makes every check that it can.
func Examine(ctx context.Context, master *mesos.Master, site Site) api.Diagnosis {
	x := &exam{Site: site, master: master}
	if err := x.checkMaster(ctx); errors.Is(err, change.ErrDenied) {
		x.note("master", api.VerdictProblem, err.Error(), "give `attrctl serve` a --master-credential-file with a principal and secret that the master accepts")
	} else if err != nil {
		x.note("master", api.VerdictProblem, err.Error(), "check that a master leads, and the --master of `attrctl serve`")
	}
	x.checkNodes()
	return api.Diagnose(x.findings)
}

func (x *exam) checkMaster(ctx context.Context) error {
	version, err := x.master.Version(ctx)
	if err != nil {
		return err
	}
	if checkpoint.CheckVersion(version) != nil {
		x.note("version", api.VerdictProblem, fmt.Sprintf("the master runs Mesos %q", version), versionFix)
	} else {
		x.note("version", api.VerdictOK, "the master runs Mesos "+version, "")
	}
	agents, err := x.master.Agents(ctx)
	if err != nil {
		return err
	}
	err = x.checkACLs(ctx, agents)
	x.checkAgents(agents)
	return err
}

const versionFix = "run version 1.10 or 1.11"

func (x *exam) checkAgents(agents []mesos.Listing) {
	before := len(x.findings)
	nodes := map[string]api.Node{}
	for _, n := range x.Nodes {
		if n.AgentID != "" {
			nodes[n.AgentID] = n
		}
	}
	var bare, misplaced []string
	for _, a := range agents {
		n, enrolled := nodes[a.ID]
		if !enrolled {
			bare = append(bare, fmt.Sprintf("%s (%s)", a.Hostname, a.ID))
		} else if said := x.Hostnames[n.Name]; said != "" && said != a.Hostname {
			misplaced = append(misplaced, fmt.Sprintf("%s (says %s, is %s)", n.Name, said, a.Hostname))
		}
	}
	if len(bare) > 0 {
		// A site starts with no nodeagent anywhere, and may leave some hosts so.
		const fix = "on each host, run `nodeagent init` and `nodeagent install`; if it runs already, `nodeagent doctor`"
		x.note("agents", api.VerdictWarning, words.Counted(len(bare), "agent")+" with no nodeagent", fix, bare...)
	}
	x.problemWith("agents", misplaced, "node", "whose agent the master has on another host",
		"if the node is not yours, run `attrctl node readmit NODE --revoke`, forget it, and replace the join token")
	if len(x.findings) == before {
		x.note("agents", api.VerdictOK, words.Counted(len(agents), "agent")+", and none without a nodeagent", "")
	}
}

func (x *exam) checkNodes() {
	var old []string
	for _, n := range x.Nodes {
		if n.MesosVersion != "" && checkpoint.CheckVersion(n.MesosVersion) != nil {
			old = append(old, n.Name+" ("+n.MesosVersion+")")
		}
	}
	x.problemWith("version", old, "node", "with a Mesos that nodeagent cannot change safely", versionFix)

	var nodes, others []string
	for _, p := range x.Status.Problems {
		if strings.HasPrefix(p.Kind, "node_") {
			nodes = append(nodes, p.Subject+": "+p.Cause)
		} else {
			others = append(others, p.Subject+": "+p.Cause)
		}
	}
	const fix = "`attrctl status` gives the next command for each"
	x.problemWith("nodes", nodes, "problem", "with nodes", fix)
	x.problemWith("status", others, "problem", "elsewhere", fix)
	if x.Status.OK {
		x.note("nodes", api.VerdictOK, words.Counted(len(x.Nodes), "node")+", and none in trouble", "")
	}
}
