package api

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/change"
)

// A Count is a number of nodes.
type Count int

// UnmarshalYAML reads decimal digits. YAML's own rules make 8 of 010, and 2 of 2.5.
func (c *Count) UnmarshalYAML(n *yaml.Node) error {
	v, err := strconv.Atoi(n.Value)
	if err != nil {
		return fmt.Errorf("line %d: %q is not a whole number of nodes", n.Line, n.Value)
	}
	*c = Count(v)
	return nil
}

// Names is a list of nodes. An empty list is still a list; nil is none.
type Names []string

// IsZero keeps an empty list in JSON and in YAML.
func (n Names) IsZero() bool { return n == nil }

// Sizing is a sub-cluster's size, or the range of an elastic one.
type Sizing struct {
	Size *Count `json:"size,omitempty" yaml:"size,omitempty" doc:"A fixed number of members."`
	Min  *Count `json:"min,omitempty" yaml:"min,omitempty" doc:"The least number of members of an elastic sub-cluster. The default is 0."`
	Max  *Count `json:"max,omitempty" yaml:"max,omitempty" doc:"Makes the sub-cluster elastic."`
}

// A Definition is what a sub-cluster should be. It has nodes, a size, a max, or all.
type Definition struct {
	From   string `json:"from,omitempty" yaml:"from,omitempty" maxLength:"4096" example:"os=linux" doc:"A selector of the nodes that may be members."`
	Nodes  Names  `json:"nodes,omitzero" yaml:"nodes,omitempty,flow" required:"false" maxItems:"20000" doc:"The members, by name. The list may be empty."`
	Sizing `yaml:",inline"`
	All    bool   `json:"all,omitempty" yaml:"all,omitempty" doc:"Take every free node that matches from, now and later."`
	Spread string `json:"spread,omitempty" yaml:"spread,omitempty" example:"rack" doc:"An attribute to spread the members over."`

	Attributes map[string]string `json:"attributes,omitempty" yaml:"attributes,omitempty" doc:"What members get besides the sub-cluster's name."`
	Role       string            `json:"role,omitempty" yaml:"role,omitempty" doc:"The role that members are reserved for."`
	RoleOnly   bool              `json:"role_only,omitempty" yaml:"role_only,omitempty" doc:"Set no attribute, so that a move needs no restart."`
	Static     bool              `json:"static,omitempty" yaml:"static,omitempty" doc:"Set the role in the agents' flags."`
	Quota      Quota             `json:"quota,omitzero" yaml:"quota,omitempty" required:"false" doc:"The quota of its role in Mesos."`
	Weight     float64           `json:"weight,omitempty" yaml:"weight,omitempty" doc:"The share of a short pool, and the role's weight in Mesos. The default is 1."`

	Tasks          change.Action `json:"tasks,omitempty" yaml:"tasks,omitempty" enum:"wait,keep,move,evict" doc:"What becomes of the tasks on a node that leaves, or that joins from the free pool. The default is wait on leaving, and keep on joining."`
	Deadline       string        `json:"deadline,omitempty" yaml:"deadline,omitempty" example:"30m" doc:"How long to wait for a node's tasks before giving up on that node. The default is 30m."`
	EvictAfter     string        `json:"evict_after,omitempty" yaml:"evict_after,omitempty" example:"5m" doc:"With tasks evict, how long they first get to finish."`
	MaxUnavailable string        `json:"max_unavailable,omitempty" yaml:"max_unavailable,omitempty" example:"25%" doc:"How many of its nodes may be changing at once, those that join or leave included."`
	ReplaceAfter   string        `json:"replace_after,omitempty" yaml:"replace_after,omitempty" example:"10m" doc:"How long a member may be gone before another takes its place."`
	Target         string        `json:"target,omitempty" yaml:"target,omitempty" example:"80%" doc:"The allocation past which an elastic sub-cluster grows."`
	Cooldown       string        `json:"cooldown,omitempty" yaml:"cooldown,omitempty" example:"5m" doc:"How long an elastic sub-cluster keeps nodes that it does not need."`

	Labels map[string]string `json:"labels,omitempty" yaml:"labels,omitempty" doc:"Notes to list sub-clusters by. They do not reach the nodes."`
}

// HasLabels reports whether d has each of some labels, given as KEY=VALUE, or as KEY for any value.
func (d Definition) HasLabels(labels []string) bool {
	for _, label := range labels {
		key, want, exact := strings.Cut(label, "=")
		if value, has := d.Labels[key]; !has || exact && value != want {
			return false
		}
	}
	return true
}

// A Quota is a role's quota in Mesos, by the names of resources.
type Quota struct {
	Guarantees map[string]float64 `json:"guarantees,omitempty" yaml:"guarantees,omitempty,flow" doc:"What Mesos keeps available for the role, by resource."`
	Limits     map[string]float64 `json:"limits,omitempty" yaml:"limits,omitempty,flow" doc:"The most that the role may use, by resource. What is reserved for it counts, but is offered to it even beyond that."`
}

// IsZero reports whether q is Mesos's default: no guarantee and no limit.
func (q Quota) IsZero() bool { return len(q.Guarantees)+len(q.Limits) == 0 }

// Definitions are the format of subclusters.yaml.
type Definitions struct {
	Subclusters map[string]Definition `json:"subclusters" yaml:"subclusters" doc:"The definitions, by name."`
}

// Apply makes several definitions hold, in one operation. Like the other
// requests here, its options overrule the sub-clusters' own for that operation.
type Apply struct {
	Definitions
	Prune bool `json:"prune,omitempty" doc:"Delete every other sub-cluster."`
	Options
}

// Resize gives a sub-cluster a size, or makes it elastic.
type Resize struct {
	Sizing
	Options
}

// Move takes nodes to a sub-cluster. The lists and sizes concerned follow.
type Move struct {
	Nodes []string `json:"nodes" minItems:"1" maxItems:"20000" doc:"The nodes to move, by name."`
	To    string   `json:"to" doc:"Empty for the free pool."`
	Options
}

// Demand is the work that a scheduler has queued and cannot place.
type Demand struct {
	CPUs  float64 `json:"cpus,omitempty" minimum:"0" doc:"The CPUs that the queued tasks ask for, in all."`
	Mem   float64 `json:"mem,omitempty" minimum:"0" doc:"In MiB."`
	GPUs  float64 `json:"gpus,omitempty" minimum:"0" doc:"The GPUs that they ask for, in all."`
	Nodes int     `json:"nodes,omitempty" minimum:"0" maximum:"1000000" doc:"Empty nodes, for work that does not fit in the gaps."`
	TTL   string  `json:"ttl,omitempty" example:"5m" doc:"How long the demand stands, unless another replaces it."`
}

// A Subcluster is a definition, and how far it holds.
type Subcluster struct {
	Name string `json:"name" readOnly:"true" doc:"The sub-cluster's name, which is also the value of its members' attribute."`
	Definition
	Wanted    int      `json:"wanted" readOnly:"true" doc:"How many members it should have now."`
	Ready     int      `json:"ready" readOnly:"true" doc:"The members that are in service."`
	Shortfall int      `json:"shortfall" readOnly:"true" doc:"Wanted, less ready."`
	Members   []Member `json:"members" readOnly:"true" doc:"The nodes that are in it, or on their way in or out."`
	Deleting  bool     `json:"deleting,omitempty" readOnly:"true" doc:"It goes once its last member has left."`
	Problems  []string `json:"problems,omitempty" readOnly:"true" doc:"What keeps it from being as defined."`
	Decision  string   `json:"decision,omitempty" readOnly:"true" doc:"Why an elastic sub-cluster wants as many as it does."`
	Waiting   []string `json:"waiting,omitempty" readOnly:"true" doc:"The work that frameworks are seen to have waiting for it."`
	Demand    *Demand  `json:"demand,omitempty" readOnly:"true" doc:"What its scheduler has posted as queued, while that stands."`
	Revision  int64    `json:"revision" readOnly:"true" doc:"Rises when the definition changes."`
	// Detail is left out of lists.
	*Detail
}

// A Member is a node that is in a sub-cluster, or on its way in.
type Member struct {
	Node  string    `json:"node" doc:"The node's name."`
	State string    `json:"state" enum:"ready,offline,joining,leaving,changing,cordoned,no_offers,drifted,absent,gone" doc:"Only one that is ready or offline is in service. An offline one lacks its nodeagent, an absent one its agent, and one that is gone has lacked that for replace_after."`
	Since time.Time `json:"since,omitzero" required:"false" doc:"Since when Mesos has been without it, or it has been cordoned."`
	Tasks int       `json:"tasks" doc:"How many tasks it runs."`
}

// Detail is what runs in a sub-cluster, and how to run there.
type Detail struct {
	Capacity    map[string]float64 `json:"capacity,omitempty" readOnly:"true" doc:"What its members have, by resource. Lists leave it out."`
	Used        map[string]float64 `json:"used,omitempty" readOnly:"true" doc:"What is allocated of that. Lists leave it out."`
	Frameworks  []FrameworkUse     `json:"frameworks,omitempty" readOnly:"true" doc:"What each framework holds of it. Lists leave it out."`
	Foreign     []ForeignTask      `json:"foreign_tasks,omitempty" readOnly:"true" doc:"The tasks on its members that are not its work. Lists leave it out."`
	Outside     []ForeignTask      `json:"outside_tasks,omitempty" readOnly:"true" doc:"The team's tasks that run on nodes that are not its members."`
	Constraints []Constraint       `json:"aim,omitempty" readOnly:"true" doc:"The settings that have each scheduler run its tasks here. Lists leave it out."`
}

// FrameworkUse is what one framework holds of a sub-cluster.
type FrameworkUse struct {
	Name  string             `json:"name" doc:"The framework's name."`
	Tasks int                `json:"tasks" doc:"How many tasks it runs on the members."`
	Used  map[string]float64 `json:"used" doc:"What it holds there, by resource."`
}

// A ForeignTask runs on a member and is not the sub-cluster's work, or the other way round.
type ForeignTask struct {
	Node      string `json:"node" doc:"The node that the task runs on."`
	ID        string `json:"id" doc:"The task's ID in Mesos."`
	Framework string `json:"framework" doc:"The framework that runs it."`
	Why       string `json:"why" doc:"Why it is out of place."`
}

// A Constraint is a setting that has a scheduler run its tasks in a sub-cluster.
type Constraint struct {
	Scheduler string `json:"scheduler" doc:"The scheduler that the setting is for."`
	Where     string `json:"where" doc:"Where in its configuration the setting goes."`
	Line      string `json:"line" doc:"The setting, ready to paste."`
}

// SubclusterList is sorted by name.
type SubclusterList struct {
	Key         string       `json:"key" doc:"The attribute that names a node's sub-cluster."`
	Subclusters []Subcluster `json:"subclusters" doc:"Sorted by name, without their detail."`
	Free        int          `json:"free" doc:"How many nodes are in the free pool."`
}

// SubclustersPath is the route of the list.
const SubclustersPath = "/v1/subclusters"

// SubclusterPath returns the route of a sub-cluster.
func SubclusterPath(name string) string { return SubclustersPath + "/" + url.PathEscape(name) }
