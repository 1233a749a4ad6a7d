package change

import "github.com/attrctl/attrctl/attributes"

// Status is a host at one moment.
type Status struct {
	// Agent is nil if the agent did not answer.
	Agent *AgentView `json:"agent,omitempty"`
	// NoCheckpoint is true if the work directory has no checkpoint of that agent, which
	// may then be another host's.
	NoCheckpoint bool `json:"unproven,omitempty"`
	// Problem says why the host cannot take a change.
	Problem string `json:"problem,omitempty"`
	// NoRestart says why it can take none that restarts its agent.
	NoRestart string `json:"no_restart,omitempty"`
	// Drift lists where the files, or the agent, differ from what they should be.
	Drift   []string         `json:"drift,omitempty"`
	Managed attributes.Patch `json:"managed,omitempty"`
	// Hooks are the names of the commands that the server may ask for.
	Hooks []string `json:"hooks,omitempty"`
	// Unfinished is the ID of a change that is running or was interrupted.
	Unfinished string `json:"unfinished,omitempty"`
}
