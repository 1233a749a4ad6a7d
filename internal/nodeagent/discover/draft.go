package discover

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/cli/display"
	"github.com/attrctl/attrctl/internal/mesos"
	"github.com/attrctl/attrctl/internal/nodeagent"
	"github.com/attrctl/attrctl/internal/nodeagent/fix"
	"github.com/attrctl/attrctl/statsrelay"
)

// A Reply is what the agent's API said, or why it did not.
type Reply struct {
	change.AgentView
	Err error
}

// A Draft is a config, as far as it could be determined.
type Draft struct {
	// Text is nodeagent.yaml. A key that is not known appears only as a comment.
	Text string
	// Found says in a line each what was found.
	Found []string
	// Gaps say what the config lacks.
	Gaps []string
	// Fix makes the agent safe to restart. It is empty if there are Obstacles, which say why it cannot.
	Fix       fix.Fix
	Obstacles []string
	// Advice is the next step, if the agent cannot be restarted safely as it is.
	Advice string

	// Layout and Service are those in Text, or zero.
	Layout  nodeagent.LayoutConfig
	Service nodeagent.ServiceConfig
}

func (h Host) endpoint(g Given) (url string, access mesos.Access, err error) {
	if url, access = g.AgentURL, g.AgentAccess; url == "" {
		url, err = h.URL()
	}
	if strings.HasPrefix(url, "https:") {
		access.CAFile = cmp.Or(access.CAFile, h.caFile())
	}
	return url, access, err
}

// Decide drafts a config from what is known of a host.
func Decide(h Host, g Given, reply Reply) Draft {
	w := &writer{}
	w.Fix, w.Obstacles = h.Fix()
	w.comment("Written by `nodeagent init`. After an edit, run `nodeagent doctor` and restart nodeagent.")
	w.fleet(g)

	w.line("")
	w.comment("The files in each task's sandbox that are sent to attrctl as stats.")
	put(w, "stats", []statsrelay.Source{{Sandbox: "stats*.jsonl"}})

	w.line("")
	w.line("agent:")
	w.indent = "  "
	if h.Agent.PID != 0 {
		w.found("process", fmt.Sprintf("%d, %s", h.Agent.PID, h.Agent.Args[0]))
	}
	w.api(h, g, reply)
	if dir, err := h.workDir(reply.Flags["work_dir"]); err != nil {
		w.gap("agent.work_dir", err, "work_dir: /var/lib/mesos")
	} else {
		w.found("work_dir", dir)
		put(w, "work_dir", dir)
	}
	complete := w.layout(h)
	complete = w.service(h) && complete
	if h.Agent.PID != 0 && (!complete || len(w.Fix.Edits)+len(w.Obstacles) > 0) {
		w.Advice = h.Advice()
	}
	return w.Draft
}

func (w *writer) layout(h Host) (found bool) {
	c, evidence, err := h.Layout()
	if errors.As(err, new(notInFileError)) && len(w.Fix.Edits) == 0 {
		err = fmt.Errorf("%w\n%s", err, h.fileFix())
	}
	if err != nil {
		w.gap("agent.config", err, "config: {layout: files, attributes: /path/to/attributes}")
		return false
	}
	w.found("layout", strings.Join(strings.Fields(c.Layout+" "+c.Dialect), ", ")+", "+cmp.Or(c.Path, c.Attributes))
	w.comment("Where changes are written: " + evidence + ".")
	put(w, "config", c)
	w.Layout = c
	return true
}

func (w *writer) service(h Host) (found bool) {
	c, evidence, err := h.Service()
	if err != nil {
		w.gap("agent.service", err, "service: {manager: command, start: [/path/to/start], stop: [/path/to/stop]}")
		return false
	}
	w.found("service", c.Manager+", "+cmp.Or(c.Name, strings.Join(c.Start, " ")))
	w.comment("How the agent is stopped and started: " + evidence + ".")
	put(w, "service", c)
	w.Service = c
	return true
}

func (w *writer) fleet(g Given) {
	w.line("")
	switch {
	case g.configured:
	case len(g.Servers) == 1:
		put(w, "server", g.Servers[0])
	case len(g.Servers) > 1:
		put(w, "server", g.Servers)
	case g.Master != "":
		w.comment("With no server, `nodeagent apply` goes straight to the master.")
		put(w, "master", g.Master)
	default:
		w.gap("server", errors.New("attrctl's address cannot be found from here; pass --server, or for a host that is not to be enrolled, --master"), "server: https://attrctl.example.com:7070")
	}
	w.optional("server_ca_file", g.ServerCAFile)
	if g.JoinTokenFile != "" {
		w.comment("Read only while the server does not know this node.")
		put(w, "join_token_file", g.JoinTokenFile)
	} else if len(g.Servers) > 0 {
		w.comment("A host that has not enrolled yet needs a copy of the server's join.token.")
		w.comment("join_token_file: /path/to/join.token")
	}
	w.optional("name", g.Name)
}

func (w *writer) api(h Host, g Given, reply Reply) {
	url, access, err := h.endpoint(g)
	if err != nil {
		w.gap("agent.url", err, "url: http://127.0.0.1:5051")
	} else {
		put(w, "url", url)
	}
	w.optional("credential_file", access.CredentialFile)
	w.optional("ca_file", access.CAFile)
	w.optional("cert_file", access.CertFile)
	w.optional("key_file", access.KeyFile)
	switch {
	case err != nil:
	case reply.Err == nil:
		w.found("agent", fmt.Sprintf("%s, Mesos %s, at %s", reply.Hostname, reply.Version, url))
	default:
		advice := Advise(reply.Err, func(key string) string { return "--agent-" + strings.ReplaceAll(key, "_", "-") })
		w.Gaps = append(w.Gaps, fmt.Sprintf("the agent at %s could not be read: %v\n%s", url, reply.Err, advice))
	}
}

// A writer writes YAML with comments, which a struct cannot carry.
type writer struct {
	Draft
	indent string
}

func (w *writer) line(text string) { w.Text += strings.TrimRight(w.indent+text, " ") + "\n" }

func (w *writer) comment(text string) {
	for line := range strings.SplitSeq(text, "\n") {
		w.line("# " + display.Text(line))
	}
}

func (w *writer) found(what, text string) {
	w.Found = append(w.Found, fmt.Sprintf("%-9s %s", what, text))
}

func (w *writer) gap(key string, why error, example string) {
	w.Gaps = append(w.Gaps, fmt.Sprintf("%s is not set: %v", key, why))
	w.comment(fmt.Sprintf("TO DO: %v\n%s", why, example))
}

func (w *writer) optional(key, value string) {
	if value != "" {
		put(w, key, value)
	}
}

func put[T any](w *writer, key string, value T) {
	var b strings.Builder
	e := yaml.NewEncoder(&b)
	e.SetIndent(2)
	// Strings, and structs of them, always encode.
	var n yaml.Node
	_ = n.Encode(map[string]T{key: value})
	quoteUnprintable(&n)
	_ = e.Encode(&n)
	for line := range strings.Lines(b.String()) {
		w.Text += w.indent + line
	}
}

// quoteUnprintable keeps each value on one line, so that indenting cannot alter it.
func quoteUnprintable(n *yaml.Node) {
	if display.Text(n.Value) != n.Value {
		n.Style = yaml.DoubleQuotedStyle
	}
	for _, inner := range n.Content {
		quoteUnprintable(inner)
	}
}
