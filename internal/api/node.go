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
	Name         string            `json:"name"`
	Ready        bool              `json:"ready" doc:"The node can take a change now."`
	State        NodeState         `json:"state" enum:"ready,changing,drifted,unready,offline,unmanaged"`
	Reason       string            `json:"reason,omitempty" doc:"Why the node is not ready."`
	AgentID      string            `json:"agent_id,omitempty"`
	MesosVersion string            `json:"mesos_version,omitempty"`
	Attributes   map[string]string `json:"attributes" doc:"As the agent last reported them. The values of a repeated name are joined by commas."`
	Layers       map[string]string `json:"layers,omitempty" doc:"For each managed attribute, the layer that sets it: node, subcluster or facts. The others come from the agent's files."`
	Facts        map[string]string `json:"facts,omitempty" doc:"What nodeagent has found out about the host. Selectors see a fact unless an attribute has its name."`
	FactsProblem string            `json:"facts_problem,omitempty" doc:"Why the facts may be out of date."`
	Subcluster   string            `json:"subcluster,omitempty"`
	Role         *NodeRole         `json:"role,omitempty"`
	Cordon       *Cordon           `json:"cordon,omitempty"`
	Drift        []string          `json:"drift,omitempty"`
	NoOffers     string            `json:"no_offers,omitempty" doc:"Why the master offers nothing of the node, if it does not."`
	Tasks        int               `json:"tasks"`
	Use          Use               `json:"use" doc:"What the node has, and what tasks and executors hold of it."`
	Running      []NodeTask        `json:"running,omitempty" doc:"The tasks that have not ended. A list of nodes leaves them out."`
	Resources    []ResourceRow     `json:"resources,omitempty" doc:"As the agent last reported them. A list of nodes leaves them out."`
	Executors    []ExecutorRow     `json:"executors,omitempty" doc:"Frameworks' own executors. A list of nodes leaves them out."`
	Grant        *NodeGrant        `json:"grant,omitempty"`
	Revision     int64             `json:"revision" doc:"Rises when what the node should be changes. It is the node's ETag."`
}

// A NodeTask is a task as its agent last reported it.
type NodeTask struct {
	ID         string `json:"id"`
	Name       string `json:"name,omitempty"`
	Framework  string `json:"framework" doc:"The framework's name."`
	Phase      string `json:"phase"`
	Checkpoint bool   `json:"checkpoint" doc:"The task can outlive a restart of its agent."`
}

// NodeRole is the role that a node was given, and how much of it holds.
type NodeRole struct {
	Name       string `json:"name"`
	Resources  string `json:"resources,omitempty" doc:"The part asked for, if not the whole node."`
	Static     bool   `json:"static,omitempty"`
	Reserved   string `json:"reserved,omitempty" doc:"What attrctl has reserved for the role so far."`
	Pending    string `json:"pending,omitempty" doc:"What is still to move once tasks release it."`
	Unrecorded bool   `json:"unrecorded,omitempty" doc:"The reservation is attrctl's, but its store has no record of it, as after a restore."`
}

// A Cordon keeps a node out of service until it is lifted.
type Cordon struct {
	Reason string    `json:"reason,omitempty"`
	By     string    `json:"by"`
	Since  time.Time `json:"since"`
}

// NodeGrant is a node's permission to change.
type NodeGrant struct {
	Operation string    `json:"operation"`
	Since     time.Time `json:"since"`
	Step      string    `json:"step,omitempty"`
	Detail    string    `json:"detail,omitempty"`
}

// NodeList is sorted by name.
type NodeList struct {
	Nodes   []Node        `json:"nodes"`
	Waiting []WaitingHost `json:"waiting,omitempty" doc:"The hosts that wait for approval, whatever the selector. Only all=true lists them."`
}

// A WaitingHost has asked for a name or an agent, with no evidence that it is that agent's host.
type WaitingHost struct {
	Name    string `json:"name"`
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
	Node  string    `json:"node"`
	Until time.Time `json:"until"`
}
