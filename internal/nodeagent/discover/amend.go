package discover

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/sys/textfile"
)

// Within reports whether a config says all that g does. If so, it returns g with
// what that config knows of the agent.
func (g Given) Within(c nodeagent.Config) (Given, bool) {
	for _, pair := range [][2]string{
		{strings.Join(g.Servers, ","), strings.Join(c.Server, ",")}, {g.Master, c.Master}, {g.Name, c.Name},
		{g.ServerCAFile, c.ServerCAFile}, {g.JoinTokenFile, c.JoinTokenFile}, {g.AgentURL, c.Agent.URL},
	} {
		if pair[0] != "" && pair[0] != pair[1] {
			return g, false
		}
	}
	if g.AgentAccess != (mesos.Access{}) && g.AgentAccess != c.Agent.Access || len(c.Faults()) > 0 {
		return g, false
	}
	return Given{PID: g.PID, AgentURL: c.Agent.URL, AgentAccess: c.Agent.Access, configured: true}, true
}

// Amend makes the draft's text that of a config, with the draft's layout and service
// where it has none. It replaces the layout too if a fix has changed that since before.
// Every other line stays as it is.
func (d *Draft) Amend(path string, before Draft) error {
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	var want, got nodeagent.Config
	if err := yaml.Unmarshal([]byte(text), &want); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	a := &want.Agent
	if !reflect.DeepEqual(a.Config, d.Layout) && d.Layout.Layout != "" && (a.Config.Layout == "" || !reflect.DeepEqual(before.Layout, d.Layout)) {
		a.Config, text = d.Layout, setAgentKey(text, "config", d.Layout)
	}
	if a.Service.Manager == "" && d.Service.Manager != "" {
		a.Service, text = d.Service, setAgentKey(text, "service", d.Service)
	}
	if yaml.Unmarshal([]byte(text), &got) != nil || !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s is laid out in a way that cannot be edited; copy agent.config and agent.service into it from `nodeagent init --print`", path)
	}
	d.Text = text
	if a.Service.Manager != "" { // the site may know a way that cannot be found
		d.Gaps = slices.DeleteFunc(slices.Clone(d.Gaps), func(gap string) bool { return strings.HasPrefix(gap, "agent.service ") })
	}
	return nil
}

// gapNote matches the comment that init leaves for a key, which ends in an example of it.
var gapNote = regexp.MustCompile(`(?m)^ *# TO DO: .*\n(?: *#.*\n)*? *# (url|work_dir|config|service): .*\n`)

// setAgentKey replaces a key under agent, or adds it at the end, and removes init's note on it.
func setAgentKey[T any](text, key string, value T) string {
	text = gapNote.ReplaceAllStringFunc(text, func(note string) string {
		if gapNote.FindStringSubmatch(note)[1] == key {
			return ""
		}
		return note
	})
	var doc yaml.Node
	if yaml.Unmarshal([]byte(text), &doc) != nil || len(doc.Content) == 0 {
		return text
	}
	_, agent := entry(doc.Content[0], "agent")
	if agent == nil || len(agent.Content) == 0 {
		return text
	}
	w := &writer{indent: strings.Repeat(" ", agent.Content[0].Column-1)}
	put(w, key, value)
	lines := slices.Collect(strings.Lines(strings.TrimSuffix(text, "\n") + "\n"))
	from := min(lastLine(agent), len(lines))
	to := from
	if name, old := entry(agent, key); name != nil {
		from, to = min(name.Line-1, len(lines)), min(lastLine(old), len(lines))
	}
	return strings.Join(slices.Replace(lines, from, to, w.Text), "")
}

func entry(mapping *yaml.Node, key string) (name, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if len(pair) == 2 && pair[0].Value == key {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}

func lastLine(n *yaml.Node) int {
	if len(n.Content) == 0 {
		return n.Line
	}
	return lastLine(n.Content[len(n.Content)-1])
}
