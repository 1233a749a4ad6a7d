// Package flagstate sets the flags that an agent runs with beside those that its
// files give, and so tells what a restart would change.
package flagstate

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/plan"
	"github.com/attrctl/attrctl/resources"
)

// A Snapshot sets the running agent beside its files.
type Snapshot struct {
	Agent   change.AgentView
	Files   agentcfg.Flags
	Base    Baseline
	Stored  bool // base is on disk
	Managed attributes.Patch
	// Current is the agent as it runs. Its Flags are those that the layout gave.
	Current change.State
}

// Take reads the files. previous is the latest baseline on disk, if there is one.
func Take(agent change.AgentView, layout agentcfg.Layout, managed attributes.Patch, previous Baseline) (*Snapshot, error) {
	s := &Snapshot{Agent: agent, Current: agent.State, Managed: managed}
	var err error
	if s.Files, err = agentcfg.ForAgent(layout, agent.Flags).Read(); err != nil {
		return nil, err
	}
	if s.Base, s.Stored = previous, previous.Process.Equal(agent.Started); !s.Stored {
		s.Base = newBaseline(agent, agentcfg.ForAnyAgent(layout), s.Files, previous)
	}

	// The flag's text may hold fields that the agent drops and we must keep.
	if declared, err := StaticResources(agent.Flags[Resources], agent.DefaultRole, agent.Resources); err == nil &&
		slices.ContainsFunc(declared, plan.Opaque) {
		s.Current.Resources = declared
	}
	if now := s.findHooked(); !now.equal(s.Base.Hooked) {
		s.Base.Hooked, s.Stored = now, false
	}
	s.Current.Flags = map[string]string{}
	for name, value := range s.Base.Flags {
		if !checkpointed(name) {
			s.Current.Flags[name] = value
		}
	}
	for name, f := range s.Files {
		if running, ok := agent.Flags[name]; ok && sameFlag(running, f.Value) && !checkpointed(name) {
			s.Current.Flags[name] = f.Value
		}
	}
	return s, nil
}

// Next returns the value that a flag will have at the agent's next start. One
// that the layout has never shown is taken to be set elsewhere, and to stay.
func (s *Snapshot) Next(flag string) string {
	if f, ok := s.Files[flag]; ok {
		return f.Value
	}
	if _, removed := s.Base.Flags[flag]; removed {
		return ""
	}
	return s.Agent.Flags[flag]
}

// Source names the file behind a flag, for messages.
func (s *Snapshot) Source(flag string) string {
	return cmp.Or(s.Files[flag].Source, "the agent's files")
}

// FileAttributes returns the attributes exactly as the files give them.
func (s *Snapshot) FileAttributes() (attributes.List, error) {
	list, err := attributes.Parse(s.Files[Attributes].Value)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.Source(Attributes), err)
	}
	return list, nil
}

// OnDisk returns what the agent would be after a restart on its present files.
// Total is left as it is now.
func (s *Snapshot) OnDisk() (change.State, error) {
	next := s.Current
	var err error
	if next.Attributes, err = s.FileAttributes(); err != nil {
		return next, err
	}
	next.DefaultRole = cmp.Or(s.Next(DefaultRole), "*")
	if next.Resources, err = StaticResources(s.Next(Resources), next.DefaultRole, s.Detected()); err != nil {
		return next, fmt.Errorf("%s: %w", s.Source(Resources), err)
	}
	next = s.withHooks(next)
	next.Flags = map[string]string{}
	for name, f := range s.Files {
		if !checkpointed(name) {
			next.Flags[name] = f.Value
		}
	}
	return next, nil
}

// Detected returns the resources that the running agent found for itself.
func (s *Snapshot) Detected() resources.List {
	// The agent runs on this text, so it parses.
	declared, _ := resources.Names(s.Agent.Flags[Resources])
	return s.Agent.Resources.Filter(func(r resources.Resource) bool { return !slices.Contains(declared, r.Name) })
}

// StaticResources returns what an agent makes of its flags, given what it
// detects for the names that they leave out.
func StaticResources(text, defaultRole string, detected resources.List) (resources.List, error) {
	declared, err := resources.Parse(text, defaultRole)
	if err != nil {
		return nil, err
	}
	names, err := resources.Names(text)
	if err != nil {
		return nil, err
	}
	rest := detected.Filter(func(r resources.Resource) bool { return !slices.Contains(names, r.Name) })
	if defaultRole == "*" {
		return declared.Plus(rest.Reserved()), nil
	}
	return declared.Plus(rest.Reserved(resources.Reservation{Role: defaultRole})), nil
}

// Detectable are the resources that an agent finds for itself if no flag gives them.
var Detectable = []string{"cpus", "mem", "disk", "ports"}

// checkDetectable refuses files that leave a resource to be detected for the
// first time: the checkpoint must hold the very size that the agent will find.
func checkDetectable(text string, static resources.List) error {
	names, err := resources.Names(text)
	if err != nil {
		return err
	}
	for _, name := range Detectable {
		if !slices.Contains(names, name) && len(static.Named(name)) == 0 {
			return fmt.Errorf("the agent's files no longer give %s, and what the agent would detect cannot be known beforehand; give its size in the resources flag", name)
		}
	}
	return nil
}

// Pending describes the edits in the files that the agent does not run with,
// leaving out the attributes in ignore. Values of other flags may be secret and
// are not shown.
func (s *Snapshot) Pending(next change.State, ignore attributes.Patch) []string {
	var edits []string
	for _, d := range attributes.Diff(s.Current.Attributes, next.Attributes) {
		if _, ok := ignore[d.Name]; !ok {
			edits = append(edits, fmt.Sprintf("attribute %s (%s)", d, s.Source(Attributes)))
		}
	}
	if !next.Resources.Equal(s.Current.Resources) {
		edits = append(edits, fmt.Sprintf("resources %s -> %s (%s)", s.Current.Resources, next.Resources, s.Source(Resources)))
	}
	for _, name := range plan.DifferingKeys(s.Current.Flags, next.Flags) {
		edits = append(edits, fmt.Sprintf("flag %s (%s)", name, s.Source(name)))
	}
	return edits
}

// CheckFixed refuses a pending edit that no soft restart can make.
func (s *Snapshot) CheckFixed(next change.State) error {
	for _, name := range plan.DifferingKeys(s.Current.Flags, next.Flags) {
		if fixed(name) {
			return errFixed(name, s.Source(name))
		}
	}
	return nil
}

func errFixed(flag, source string) error {
	return fmt.Errorf("flag %s was edited (%s), and a restart with that would cost the agent its ID or its tasks; put it back", flag, source)
}

// Accepted returns the state that the files ask for, managed attributes apart.
func (s *Snapshot) Accepted() (change.State, error) {
	next, err := s.OnDisk()
	if err != nil {
		return next, err
	}
	if next.Attributes, err = next.Attributes.Apply(s.Managed); err != nil {
		return next, err
	}
	static := next.Resources
	if err := checkDetectable(s.Next(Resources), static); err != nil {
		return next, err
	}
	next.Resources = s.Current.Resources
	return plan.WithResources(next, static)
}

// PendingAdvice says what to do about a pending edit.
func (s *Snapshot) PendingAdvice() string {
	const advice = "Undo that, or accept it by running `nodeagent apply` on the host"
	if f, ok := s.Files[Attributes]; s.Agent.Flags[Attributes] == f.Value || ok && f.Modified.After(s.Agent.Started) {
		return advice
	}
	return advice + ". If nobody edited them, the agent gets its attributes elsewhere. " +
		"A literal --attributes= on its command line cannot be changed from a file: make it --attributes=file:///PATH and use the files layout"
}

// EditedFlags names the flags, attributes apart, in which next differs from the
// running agent.
func (s *Snapshot) EditedFlags(next change.State) []string {
	names := plan.DifferingKeys(s.Current.Flags, next.Flags)
	if !next.Resources.Equal(s.Current.Resources) || next.DefaultRole != s.Current.DefaultRole {
		for _, name := range []string{Resources, DefaultRole} {
			if s.Next(name) != s.Agent.Flags[name] {
				names = append(names, name)
			}
		}
	}
	return names
}

// PatchBetween returns the patch that turns from into to.
func PatchBetween(from, to attributes.List) attributes.Patch {
	p := attributes.Patch{}
	for _, d := range attributes.Diff(from, to) {
		p[d.Name] = d.New
	}
	return p
}
