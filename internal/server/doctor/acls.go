package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/mesos"
)

const (
	// maxRoles bounds the probes, of which each role takes two.
	maxRoles = 100
	// anyRole stands in for the roles of a site that uses none yet.
	anyRole = "attrctl-doctor"
)

func (x *exam) checkACLs(ctx context.Context, agents []mesos.Listing) error {
	may, err := x.master.ProbeAgentACLs(ctx)
	if err != nil {
		return err
	}
	for _, acl := range slices.Sorted(maps.Keys(may)) {
		if !may[acl] {
			x.note("acls", api.VerdictProblem, x.principal()+" is denied "+acl, x.allow(acl, "agents"))
		}
	}
	roleMay, err := x.checkRoles(ctx, agents)
	if err != nil {
		return err
	}
	maps.Copy(may, roleMay)
	if maps.DeleteFunc(may, func(_ string, ok bool) bool { return !ok }); len(may) > 0 {
		x.note("acls", api.VerdictOK, x.principal()+" has "+strings.Join(slices.Sorted(maps.Keys(may)), ", "), "")
	}
	return x.checkViews(ctx, agents)
}

func (x *exam) principal() string {
	if x.master.Principal() == "" {
		return "attrctl, which has no principal,"
	}
	return fmt.Sprintf("principal %q", x.master.Principal())
}

// allow returns the rule that is lacking. The first rule that matches decides.
func (x *exam) allow(acl, object string) string {
	subject := `{"type": "ANY"}`
	if p := x.master.Principal(); p != "" {
		subject = fmt.Sprintf(`{"values": [%q]}`, p)
	}
	return fmt.Sprintf(`in the masters' --acls, put {"principals": %s, %q: {"type": "ANY"}} first in %q, and restart them`, subject, object, acl)
}

// checkRoles returns, for each ACL that it has tried, whether every role passed.
func (x *exam) checkRoles(ctx context.Context, agents []mesos.Listing) (map[string]bool, error) {
	i := slices.IndexFunc(agents, func(a mesos.Listing) bool { return a.PID != "" })
	if i < 0 {
		x.note("acls", api.VerdictUnknown, "reserve_resources and unreserve_resources cannot be tried until an agent has registered", "start an agent, and ask again")
		return nil, nil
	}
	roles, verdict := x.roles(), api.VerdictProblem
	if len(roles) == 0 {
		roles, verdict = []string{anyRole}, api.VerdictWarning
	} else if len(roles) > maxRoles {
		x.note("acls", api.VerdictUnknown, fmt.Sprintf("only the first %d of %d roles were tried", maxRoles, len(roles)), "look the others up in the masters' --acls")
		roles = roles[:maxRoles]
	}
	var unreservable []string
	mayUnreserve := true
	for _, role := range roles {
		may, err := x.master.ProbeRoleACLs(ctx, agents[i].ID, role)
		if err != nil {
			return nil, err
		}
		if !may["reserve_resources"] {
			unreservable = append(unreservable, role)
		}
		mayUnreserve = mayUnreserve && may["unreserve_resources"]
	}
	if len(unreservable) > 0 {
		what := "roles that are in use"
		if verdict == api.VerdictWarning {
			what = "a made-up role; the ACLs may still allow those that you will use"
		}
		x.note("acls", verdict, x.principal()+" is denied reserve_resources for "+what, x.allow("reserve_resources", "roles"), unreservable...)
	}
	if !mayUnreserve {
		x.note("acls", verdict, x.principal()+" is denied unreserve_resources, and could not give a role back", x.allow("unreserve_resources", "reserver_principals"))
	}
	return map[string]bool{"reserve_resources": len(unreservable) == 0, "unreserve_resources": mayUnreserve}, nil
}

// roles returns the dynamic roles of nodes and sub-clusters, sorted.
func (x *exam) roles() []string {
	roles := map[string]bool{}
	for _, n := range x.Nodes {
		if n.Role != nil && !n.Role.Static {
			roles[n.Role.Name] = true
		}
	}
	for _, c := range x.Subclusters {
		if !c.Static {
			roles[cmp.Or(c.Role, "*")] = true
		}
	}
	delete(roles, "*")
	return slices.Sorted(maps.Keys(roles))
}

// checkViews looks for signs of the ACLs under which Mesos leaves things out
// rather than refuse.
func (x *exam) checkViews(ctx context.Context, agents []mesos.Listing) error {
	var hidden []string
	for _, a := range agents {
		if a.RolesHidden {
			hidden = append(hidden, a.Hostname)
		}
	}
	x.problemWith("acls", hidden, "agent", "with reservations that view_roles hides from "+x.principal(), x.allow("view_roles", "roles"))

	frameworks, err := x.master.Frameworks(ctx, "")
	if err != nil {
		return err
	}
	if len(frameworks) == 0 && slices.ContainsFunc(x.Nodes, func(n api.Node) bool { return n.Ready && n.Tasks > 0 }) {
		x.note("acls", api.VerdictProblem, "tasks run, but view_frameworks shows "+x.principal()+" no framework", x.allow("view_frameworks", "users"))
	}
	untried := "get_maintenance_schedules"
	if slices.ContainsFunc(x.Subclusters, func(c api.Subcluster) bool { return c.Role != "" && (!c.Quota.IsZero() || c.Weight != 0) }) {
		untried += ", get_quotas, update_quotas, update_weights"
	}
	x.note("acls", api.VerdictUnknown, "Mesos has no way to try "+untried+" without a change; view_roles and view_frameworks show only once they hide something",
		"if the masters have --acls, look these up there")
	return nil
}
