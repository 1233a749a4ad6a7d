package api

import (
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/operation"
)

// An Action takes a node out of service, or returns it.
type Action string

// The actions.
const (
	ActionCordon   Action = "cordon"
	ActionDrain    Action = "drain"
	ActionUncordon Action = "uncordon"
	ActionMaintain Action = "maintain"
)

// Options say how a change is to be made.
type Options struct {
	Tasks          change.Action `json:"tasks,omitempty" enum:"wait,keep,move,evict" doc:"What becomes of the tasks that the change affects. The default is wait."`
	Deadline       string        `json:"deadline,omitempty" example:"30m" doc:"How long each node waits for its tasks."`
	EvictAfter     string        `json:"evict_after,omitempty" example:"5m" doc:"How long tasks get to finish before they are evicted."`
	MaxUnavailable string        `json:"max_unavailable,omitempty" example:"10%" doc:"How many nodes may be changing, across all operations, when this one starts another. The default is the server's."`
	EvictTogether  bool          `json:"evict_together,omitempty" doc:"Let nodes evict tasks of the same job at once."`
	Reason         string        `json:"reason,omitempty" maxLength:"1024" doc:"Why, for the operation's record."`
}

// Policy parses and checks the task policy.
func (o Options) Policy() (change.Policy, error) { return operation.Options(o).Policy() }

// A Patch is a change to a node. Whatever it leaves out stays as it is.
type Patch struct {
	Attributes  map[string]*string  `json:"attributes,omitempty" doc:"Values to set. Null removes an attribute."`
	Publish     []string            `json:"publish,omitempty" maxItems:"64" doc:"Facts to make into attributes, each with the value that its node has now."`
	Unpublish   []string            `json:"unpublish,omitempty" maxItems:"64" doc:"Facts to withdraw from the attributes."`
	Role        string              `json:"role,omitempty" doc:"The role to reserve the node for. \"*\" gives it back."`
	Resources   string              `json:"resources,omitempty" maxLength:"65536" doc:"With role, the part of the node to reserve. Without, the node's new sizes."`
	Static      bool                `json:"static,omitempty" doc:"Set the role in the agent's flags, by soft restart."`
	Disks       []change.DiskChange `json:"disks,omitempty" maxItems:"256" doc:"MOUNT and PATH disks to add, open or remove."`
	NewID       bool                `json:"new_id,omitempty" doc:"Give the agent, which must be empty, a new ID."`
	AcceptFiles bool                `json:"accept_files,omitempty" doc:"Make the edits pending in the agent's files take effect."`
	Repair      bool                `json:"repair,omitempty" doc:"Make the node all that attrctl has on record for it. Cannot be combined with the fields above."`
	Action      Action              `json:"action,omitempty" enum:"cordon,drain,uncordon,maintain" doc:"Cannot be combined with the fields above."`
	Hook        string              `json:"hook,omitempty" maxLength:"63" doc:"For maintain: the name of a hook in each node's nodeagent.yaml."`
	Options
}

// Maintenance asks for a hook to be run on a node once that is clear of tasks.
type Maintenance struct {
	Hook string `json:"hook" maxLength:"63" doc:"The name of a hook in the node's nodeagent.yaml."`
	Options
}

// SetAttributes fills in Attributes from KEY=VALUE and KEY- arguments.
func (p *Patch) SetAttributes(args []string) error {
	patch, err := attributes.ParsePatch(args)
	p.Attributes = map[string]*string{}
	for name, values := range patch {
		p.Attributes[name] = nil
		if len(values) > 0 {
			p.Attributes[name] = &values[0]
		}
	}
	return err
}

// AttributePatch returns Attributes in the form that the rules work with.
func (p Patch) AttributePatch() attributes.Patch {
	patch := attributes.Patch{}
	for name, value := range p.Attributes {
		patch[name] = nil
		if value != nil {
			patch[name] = []string{*value}
		}
	}
	return patch
}

// A Request is a patch for the nodes that it names or selects.
type Request struct {
	Nodes    []string `json:"nodes,omitempty" maxItems:"20000" doc:"The nodes to change, by name."`
	Selector string   `json:"selector,omitempty" maxLength:"4096" example:"os=linux,rack in (a,b)" doc:"With nodes, only those of them that match."`
	Patch
}
