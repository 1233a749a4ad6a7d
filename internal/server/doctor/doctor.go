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

// problemWith notes a problem with some subjects, if there are any.
func (x *exam) problemWith(check string, subjects []string, message, fix string) {
	if len(subjects) > 0 {
		x.note(check, api.VerdictProblem, fmt.Sprint(len(subjects), " ", message), fix, subjects...)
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
		x.note("agents", api.VerdictWarning, fmt.Sprint(len(bare), " agent(s) have no nodeagent"), fix, bare...)
	}
	x.problemWith("agents", misplaced, "node(s) claim an agent that the master has on another host", "if the node is not yours, run `attrctl node readmit NODE --revoke`, forget it, and replace the join token")
	if len(x.findings) == before {
		x.note("agents", api.VerdictOK, fmt.Sprintf("all %d agent(s) have a nodeagent", len(agents)), "")
	}
}

func (x *exam) checkNodes() {
	var old []string
	for _, n := range x.Nodes {
		if n.MesosVersion != "" && checkpoint.CheckVersion(n.MesosVersion) != nil {
			old = append(old, n.Name+" ("+n.MesosVersion+")")
		}
	}
	x.problemWith("version", old, "node(s) run a Mesos that nodeagent cannot change safely", versionFix)

	var nodes, others []string
	for _, p := range x.Status.Problems {
		if strings.HasPrefix(p.Kind, "node_") {
			nodes = append(nodes, p.Subject+": "+p.Cause)
		} else {
			others = append(others, p.Subject+": "+p.Cause)
		}
	}
	const fix = "`attrctl status` gives the next command for each"
	x.problemWith("nodes", nodes, "problem(s) with nodes", fix)
	x.problemWith("status", others, "other problem(s)", fix)
	if x.Status.OK {
		x.note("nodes", api.VerdictOK, fmt.Sprintf("none of %d node(s) is in trouble", len(x.Nodes)), "")
	}
}
