package state

import (
	"time"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/framework"
	"github.com/attrctl/attrctl/internal/plan"
)

// Advice returns what frameworks say of n's tasks, if it were changed by t. It is
// empty when the master's picture is out of date, and every task is then taken to be affected.
func (v *View) Advice(n *Node, t change.Target) change.Advice { return v.advice(n, t, nil) }

// Advice is [View.Advice], with the changes that other nodes are making taken into account.
func (tx *Tx) Advice(n *Node, t change.Target) change.Advice {
	return tx.advice(n, t, func(agentID string) (attributes.List, bool) {
		other := tx.nodes[tx.NodeOfAgent(agentID)]
		if other == nil || !other.Grant.Stands() {
			return nil, false
		}
		after, err := other.Attributes.Apply(other.Grant.target.Attributes)
		return after, err == nil
	})
}

func (v *View) advice(n *Node, t change.Target, other func(string) (attributes.List, bool)) change.Advice {
	a := v.AgentOf(n)
	if a == nil || len(a.Tasks) == 0 || len(v.frameworks.All) == 0 || !v.cluster.Known(time.Now()) {
		return change.Advice{}
	}
	after, err := n.Attributes.Apply(t.Attributes)
	if err != nil {
		return change.Advice{} // the plan says what is wrong
	}
	return v.frameworks.Advise(a, framework.Host{Hostname: a.Hostname, Attributes: after, Other: other})
}

// Estimate is the server's plan for n, which must have reported an agent.
func (n *Node) Estimate(t change.Target, p change.Policy, advice change.Advice) (change.Change, error) {
	agent := *n.WholeAgent()
	agent.Advice = advice
	return plan.Estimate(t, agent, p)
}
