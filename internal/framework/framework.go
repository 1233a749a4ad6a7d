// Package framework is what attrctl asks of the schedulers whose tasks it disturbs.
// The adapters that do the asking are in the packages below it.
package framework

import (
	"context"
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cluster"
)

// An Adapter speaks to one kind of framework.
type Adapter interface {
	// Read asks those of the cluster's frameworks that are of its kind, within a bounded
	// time. It changes nothing. Calls do not overlap.
	Read(ctx context.Context, c *cluster.Snapshot) []Report
}

// A Report is what one framework said, or why it said nothing.
type Report struct {
	// Framework is its ID. It is empty for a configured address that has never answered.
	Framework string
	// Kind is "Marathon" or "Spark", and Address where it was asked.
	Kind, Address string
	// Either Answers or Problem is set.
	Answers Answers
	Problem string
	// NoQueue is true if Answers cannot tell what is waiting.
	NoQueue bool
}

// Answers are a framework's, as of one read. They do no I/O, and never change.
type Answers interface {
	// Replicas returns how many tasks of a job the framework means to run.
	Replicas(job change.Job) (count int, known bool)
	// Ready says whether the framework counts t as able to serve, by checks that Mesos does not run.
	Ready(t *cluster.Task) Answer
	// Idle says whether t could end now with no work or data lost.
	Idle(t *cluster.Task) Answer
	// Allowed says whether t's constraints would still hold if its node were h.
	Allowed(t *cluster.Task, h Host) Answer
	// Accepts says whether the framework would put the replacement of t on h, given room, once t had ended.
	Accepts(t *cluster.Task, h Host) Answer
	// Waiting returns the work that the framework has yet to place.
	Waiting() []Demand
	// Move says how t can be moved with no loss of capacity or work. The error says why it cannot.
	Move(t *cluster.Task) (Move, error)
	// Scaler returns the one for a job, whether or not the job has tasks or still exists, or nil.
	Scaler(job change.Job) Scaler
	// Kill returns the call that has the framework kill t alone, and start another
	// wherever there is room. The error says why it cannot.
	Kill(t *cluster.Task) (func(context.Context) error, error)
}

// An Answer is yes or no, if the framework can tell.
type Answer int

// The answers.
const (
	Unknown Answer = iota
	Yes
	No
)

// A Host is an agent as constraints see it: as it is, or as a change would leave it.
type Host struct {
	Hostname   string
	Attributes attributes.List
	// Other, if set, returns the attributes that another agent is about to get. They matter
	// to a constraint that compares hosts. It may be called only until the question is answered.
	Other func(agentID string) (_ attributes.List, changing bool)
}

// A Demand is a number of like tasks that wait for a place.
type Demand struct {
	Job   change.Job
	Role  string
	Count int
	Size  cluster.Size
	// Ports are the fixed ones that each task needs.
	Ports Ports
	// OnlyUnreserved is true if the tasks use nothing that is reserved, even for their role.
	OnlyUnreserved bool
	// Accepts says whether the tasks' constraints allow a host.
	Accepts func(Host) Answer
	// Reads, if set, says whether those go by any of some attributes, and whether they
	// refuse every host that has them. It saves trying Accepts on each host.
	Reads func(attributes.List) (read, refused bool)
	// PerHost is how many of them one host may take, or 0 for any number.
	PerHost int
	// Constraints are written for people.
	Constraints string
	// Ignored, if set, is why more nodes would not help, as in a crash back-off.
	Ignored string
	// Since is from when Count has not been seen to fall. Adapters leave it zero.
	Since time.Time
}

// Reports are the latest of every adapter.
type Reports struct {
	All []Report
	// Pending is true until every adapter has been read once.
	Pending bool
	// byID holds the answers of those that gave any.
	byID map[string]Answers
	// queues has those of them that tell what is waiting.
	queues map[string]bool
}

// NewReports indexes reports. Where two addresses lead to one framework, only the first answers are kept.
func NewReports(all []Report) Reports {
	r := Reports{byID: map[string]Answers{}, queues: map[string]bool{}}
	for _, report := range all {
		if report.Answers != nil && r.byID[report.Framework] != nil {
			continue
		}
		if r.All = append(r.All, report); report.Answers != nil {
			r.byID[report.Framework], r.queues[report.Framework] = report.Answers, !report.NoQueue
		}
	}
	return r
}

// Of returns a framework's answers. If it has no adapter, or has not answered, they are all "unknown".
func (r Reports) Of(frameworkID string) Answers {
	if a := r.byID[frameworkID]; a != nil {
		return a
	}
	return Silent{}
}

// Answered reports whether an adapter speaks for a framework.
func (r Reports) Answered(frameworkID string) bool { return r.byID[frameworkID] != nil }

// HasQueue reports whether an adapter tells what a framework has waiting.
func (r Reports) HasQueue(frameworkID string) bool { return r.queues[frameworkID] }
