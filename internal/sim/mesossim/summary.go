package mesossim

import (
	"encoding/json"
	"strings"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/resources"
)

// A summary is how the older endpoints show resources and attributes: a number
// for each scalar and text for the rest.
type summary map[string]any

func (s summary) set(name string, v attributes.Value) {
	s[name] = strings.ReplaceAll(v.String(), ",", ", ")
	switch v.Kind {
	case attributes.Scalar:
		s[name] = v.Scalar
	case attributes.Text:
		s[name] = v.Text
	}
}

func summarize(list resources.List) summary {
	s := summary{"cpus": 0, "gpus": 0, "mem": 0, "disk": 0}
	for _, r := range byName(list) {
		s.set(r.Name, r.Value)
	}
	return s
}

// An agentSummary is what /master/slaves and the agent's /state have in common.
type agentSummary struct {
	ID             string                      `json:"id"`
	PID            string                      `json:"pid"`
	Hostname       string                      `json:"hostname"`
	Version        string                      `json:"version"`
	Capabilities   []string                    `json:"capabilities"`
	Attributes     json.RawMessage             `json:"attributes"`
	Resources      summary                     `json:"resources"`
	Reserved       map[string]summary          `json:"reserved_resources"`
	Unreserved     summary                     `json:"unreserved_resources"`
	ReservedFull   map[string][]mesos.Resource `json:"reserved_resources_full"`
	UnreservedFull []mesos.Resource            `json:"unreserved_resources_full"`
}

var agentCapabilities = []string{
	"MULTI_ROLE", "HIERARCHICAL_ROLE", "RESERVATION_REFINEMENT", "RESOURCE_PROVIDER",
	"RESIZE_VOLUME", "AGENT_OPERATION_FEEDBACK", "AGENT_DRAINING", "TASK_RESOURCE_LIMITS",
}

// summarizeAttributes writes the object by hand, because Mesos gives a repeated
// name a key each time.
func summarizeAttributes(pb []mesos.Attribute) json.RawMessage {
	var members []string
	for _, attribute := range mesospb.Attributes(pb) {
		s := summary{}
		s.set(attribute.Name, attribute.Value)
		object, _ := json.Marshal(s) // it holds text or a finite number
		members = append(members, string(object[1:len(object)-1]))
	}
	return json.RawMessage("{" + strings.Join(members, ",") + "}")
}

func summarizeAgent(info mesos.AgentInfo, pid string, total resources.List) agentSummary {
	s := agentSummary{
		ID: info.ID.GetValue(), PID: pid, Hostname: info.Hostname, Version: version, Capabilities: agentCapabilities,
		Attributes: summarizeAttributes(info.Attributes), Resources: summarize(total),
		Reserved: map[string]summary{}, ReservedFull: map[string][]mesos.Resource{},
		Unreserved: summarize(total.Filter(unreserved)), UnreservedFull: endpointFormat(total.Filter(unreserved)),
	}
	byRole := allocation{}
	for _, r := range total.Filter(reserved) {
		byRole.add(allocation{r.Role(): {r}})
	}
	for role, list := range byRole {
		s.Reserved[role], s.ReservedFull[role] = summarize(list), endpointFormat(list)
	}
	return s
}
