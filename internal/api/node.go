// Package api holds the types of attrctl's REST API and of the protocol that
// nodes speak to it, and a client for both.
package api

import "time"

// A NodeState sums up a node in a word.
type NodeState string

// The states of a node.
const (
	NodeReady    NodeState = "ready"
	NodeChanging NodeState = "changing"
	NodeDrifted  NodeState = "drifted"
	NodeUnready  NodeState = "unready"
	NodeOffline  NodeState = "offline"
	// NodeUnmanaged is an agent with no nodeagent.
	NodeUnmanaged NodeState = "unmanaged"
)

// A Node is one Mesos agent, and its nodeagent unless it is unmanaged.
type Node struct {
	Name         string            `json:"name" doc:"The name that it enrolled under, which by default is its agent's hostname."`
	Ready        bool              `json:"ready" doc:"The node can take a change now."`
	State        NodeState         `json:"state" enum:"ready,changing,drifted,unready,offline,unmanaged" doc:"Whether it can take a change now, or what is in the way."`
	Reason       string            `json:"reason,omitempty" doc:"Why the node is not ready."`
	AgentID      string            `json:"agent_id,omitempty" doc:"Its agent's ID in Mesos."`
	MesosVersion string            `json:"mesos_version,omitempty" doc:"The version that its agent runs."`
	Attributes   map[string]string `json:"attributes" doc:"As the agent last reported them. The values of a repeated name are joined by commas."`
	Layers       map[string]string `json:"layers,omitempty" doc:"For each managed attribute, the layer that sets it: node, subcluster or facts. The others come from the agent's files."`
	Facts        map[string]string `json:"facts,omitempty" doc:"What nodeagent has found out about the host. Selectors see a fact unless an attribute has its name."`
	FactsProblem string            `json:"facts_problem,omitempty" doc:"Why the facts may be out of date."`
	Subcluster   string            `json:"subcluster,omitempty" doc:"The sub-cluster that it is in. Left out for the free pool."`
	Role         *NodeRole         `json:"role,omitempty" doc:"The role that attrctl has reserved it for."`
	Cordon       *Cordon           `json:"cordon,omitempty" doc:"Set while it is kept from getting new tasks."`
	Drift        []string          `json:"drift,omitempty" doc:"How it differs from what it should be."`
	NoOffers     string            `json:"no_offers,omitempty" doc:"Why the master offers nothing of the node, if it does not."`
	Tasks        int               `json:"tasks" doc:"How many tasks it runs."`
	Use          Use               `json:"use" doc:"What the node has, and what tasks and executors hold of it."`
	Running      []NodeTask        `json:"running,omitempty" doc:"The tasks that have not ended. A list of nodes leaves them out."`
	Resources    []ResourceRow     `json:"resources,omitempty" doc:"As the agent last reported them. A list of nodes leaves them out."`
	Executors    []ExecutorRow     `json:"executors,omitempty" doc:"Frameworks' own executors. A list of nodes leaves them out."`
	Grant        *NodeGrant        `json:"grant,omitempty" doc:"The change that it has permission to make now."`
	Revision     int64             `json:"revision" doc:"Rises when what the node should be changes. It is the node's ETag."`
}

// A NodeTask is a task as its agent last reported it.
type NodeTask struct {
	ID         string `json:"id" doc:"The task's ID in Mesos."`
	Name       string `json:"name,omitempty" doc:"The name that its framework gave it."`
	Framework  string `json:"framework" doc:"The framework's name."`
	Phase      string `json:"phase" doc:"How far it has come, such as launching or running."`
	Checkpoint bool   `json:"checkpoint" doc:"The task can outlive a restart of its agent."`
}

// NodeRole is the role that a node was given, and how much of it holds.
type NodeRole struct {
	Name       string `json:"name" doc:"The role's name in Mesos."`
	Resources  string `json:"resources,omitempty" doc:"The part asked for, if not the whole node."`
	Static     bool   `json:"static,omitempty" doc:"It is set in the agent's flags, and not by a dynamic reservation."`
	Reserved   string `json:"reserved,omitempty" doc:"What attrctl has reserved for the role so far."`
	Pending    string `json:"pending,omitempty" doc:"What is still to move once tasks release it."`
	Unrecorded bool   `json:"unrecorded,omitempty" doc:"The reservation is attrctl's, but its store has no record of it, as after a restore."`
}

// A Cordon keeps a node out of service until it is lifted.
type Cordon struct {
	Reason    string    `json:"reason,omitempty" doc:"Why the node is out of service."`
	By        string    `json:"by" doc:"The name of the token that cordoned it."`
	Since     time.Time `json:"since" doc:"When it was cordoned."`
	Operation string    `json:"operation,omitempty" doc:"The maintenance that has put it on, and lifts it once the node is back."`
}

// NodeGrant is a node's permission to change.
type NodeGrant struct {
	Operation string    `json:"operation" doc:"The ID of the operation that the change is part of."`
	Since     time.Time `json:"since" doc:"When the node got the permission."`
	Step      string    `json:"step,omitempty" doc:"The step that the change is at."`
	Detail    string    `json:"detail,omitempty" doc:"What it is doing or waiting for in that step."`
}

// NodeList is sorted by name.
type NodeList struct {
	Nodes   []Node        `json:"nodes" doc:"Those that match the selector, or all."`
	Waiting []WaitingHost `json:"waiting,omitempty" doc:"The hosts that wait for approval, whatever the selector. Only all=true lists them."`
}

// A WaitingHost has asked for a name or an agent, with no evidence that it is that agent's host.
type WaitingHost struct {
	Name    string `json:"name" doc:"The name that it asks to enrol under."`
	Code    string `json:"code" doc:"The host's nodeagent logs the same."`
	Address string `json:"address,omitempty" doc:"Where it connects from, if that is known."`
	AgentID string `json:"agent_id,omitempty" doc:"The new agent that it asks for, if it has the name already."`
	Reason  string `json:"reason" doc:"What evidence is missing."`
	Next    string `json:"next" doc:"The command that approves it."`
}

// Approve picks one of the hosts that wait under a name.
type Approve struct {
	Code string `json:"code,omitempty" maxLength:"64" doc:"Approve only the host with this code. It is needed if several wait under the name."`
}

// Readmit lets a host take an enrolled name again. The options are for the
// operation that restores it.
type Readmit struct {
	For    string `json:"for,omitempty" example:"1h" doc:"How long the host has to enrol: 1h by default, 168h at most."`
	Revoke bool   `json:"revoke,omitempty" doc:"End the node's present credential now, even if it is connected."`
	Options
}

// A Readmission says until when a host may take a name.
type Readmission struct {
	Node  string    `json:"node" doc:"The node's name."`
	Until time.Time `json:"until" doc:"Until when a host may enrol under that name."`
}
