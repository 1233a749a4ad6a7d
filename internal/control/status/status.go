// Package status finds all that needs attention, by setting attrctl's records beside
// what the master, the nodes and the frameworks show. It changes nothing.
package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/state"
)

// A kind is one thing that can be wrong.
type kind struct {
	name     string
	severity api.Severity
}

// A report collects what is found in one snapshot.
type report struct {
	view  *state.View
	now   time.Time
	items []api.StatusItem
	// onJob, if set, is told which job an item is about.
	onJob func(change.Job, api.StatusItem)
}

func (r *report) add(k kind, subject, cause, next string) {
	r.items = append(r.items, api.StatusItem{Severity: k.severity, Kind: k.name, Subject: subject, Cause: cause, Next: next})
}

// Of goes through every node and task, so v must be a snapshot of the state. subclusters are those of v.
func Of(v *state.View, subclusters []api.Subcluster) api.Status {
	r, c := &report{view: v, now: time.Now()}, v.Cluster()
	hosts := v.Hosts()
	// Within a severity, causes come before what follows from them.
	r.checkMaster()
	r.checkFreeze()
	r.checkOperations()
	r.checkJobs()
	r.checkFrameworks()
	r.checkNodes(hosts)
	r.checkSubclusters(subclusters)

	out := api.Status{
		Problems: []api.StatusItem{}, Notes: []api.StatusItem{}, MasterRead: c.Read,
		Nodes: len(hosts), Frameworks: len(c.Frameworks), Subclusters: len(subclusters), Operations: len(v.Unfinished()),
	}
	for _, a := range c.Agents {
		if out.Tasks += len(a.Tasks); a.NoOffers() == "" {
			out.InService++
		}
	}
	for _, item := range r.sorted() {
		if item.Severity == api.Note {
			out.Notes = append(out.Notes, item)
		} else {
			out.Problems = append(out.Problems, item)
		}
	}
	out.OK = len(out.Problems) == 0
	return out
}

// sorted returns the items worst first, and those of a kind together.
func (r *report) sorted() []api.StatusItem {
	rank := map[string]int{}
	for i, item := range slices.Backward(r.items) {
		rank[item.Kind] = i
	}
	severities := []api.Severity{api.Critical, api.Warning, api.Note}
	slices.SortStableFunc(r.items, func(a, b api.StatusItem) int {
		return cmp.Or(
			cmp.Compare(slices.Index(severities, a.Severity), slices.Index(severities, b.Severity)),
			cmp.Compare(rank[a.Kind], rank[b.Kind]),
			cmp.Compare(a.Subject, b.Subject),
		)
	})
	return r.items
}

// since writes how long ago t was.
func (r *report) since(t time.Time) string { return r.now.Sub(t).Round(time.Second).String() }

var (
	masterUnknown = kind{"master_unknown", api.Critical}
	viewPartial   = kind{"view_partial", api.Warning}
	frozen        = kind{"frozen", api.Warning}
	subclusterOff = kind{"subcluster", api.Warning}
)

func (r *report) checkMaster() {
	const effect = "; attrctl moves nothing by itself"
	switch why := r.view.Doubt(); {
	case !r.view.Cluster().Known(r.now):
		r.add(masterUnknown, "master", why+effect, "attrctl doctor")
	case why != "":
		r.add(viewPartial, "cluster", why+effect, "attrctl nodes")
	}
}

func (r *report) checkFreeze() {
	if f := r.view.Freeze(); f.Frozen {
		r.add(frozen, "cluster", f.String()+" ("+r.since(f.Since)+" ago)", "attrctl freeze --off")
	}
}

func (r *report) checkSubclusters(all []api.Subcluster) {
	for _, c := range all {
		next := "attrctl subcluster show " + c.Name
		if halted := r.view.Subcluster(c.Name).Halted; halted != "" {
			next = "attrctl op show " + halted
		}
		for _, problem := range c.Problems {
			r.add(subclusterOff, "sub-cluster "+c.Name, problem, next)
		}
		r.checkDeletion(c)
	}
}

// checkDeletion names the members of a deleted sub-cluster that no operation is taking out.
func (r *report) checkDeletion(c api.Subcluster) {
	var staying []string
	for _, m := range c.Members {
		if c.Deleting && m.State != "leaving" {
			staying = append(staying, m.Node)
		}
	}
	if len(staying) > 0 {
		r.add(subclusterOff, "sub-cluster "+c.Name, "is being deleted, but nothing is taking out "+api.ListSome(staying), "attrctl subcluster delete "+c.Name)
	}
}
