package rollout

import "github.com/attrctl/attrctl/internal/api"

// A Kind is what a token allows.
type Kind string

// The kinds of token.
const (
	Admin Kind = "admin"
	// Viewer may read what an admin may, and change nothing.
	Viewer Kind = "viewer"
	// Automation may read, and change the sub-clusters within its scope.
	Automation Kind = "automation"
	// Joiner may only enrol nodes.
	Joiner Kind = "join"
	// Node may act only as the node that it names.
	Node Kind = "node"
)

// An Identity is whoever holds a token.
type Identity struct {
	Kind Kind   `json:"kind"`
	Name string `json:"name"`
	api.Scope
}

// An operation is by a token's name, by a node's after nodePrefix, or by attrctl itself.
const (
	nodePrefix = "node:"
	byAttrctl  = "attrctl"
)

func (i Identity) String() string {
	if i.Kind == Node {
		return nodePrefix + i.Name
	}
	return i.Name
}
