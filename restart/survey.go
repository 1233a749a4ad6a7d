package restart

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

// A survey sets the running agent beside its files.
type survey struct {
	agent   AgentView
	files   agentcfg.Flags
	base    baseline
	stored  bool // base is on disk
	managed attributes.Patch
	// current is the agent as it runs. Its Flags are those that the layout gave.
	current State
}

// compare reads the files. earlier is the latest baseline on disk, if there is one.
func compare(agent AgentView, layout agentcfg.Layout, managed attributes.Patch, earlier baseline) (*survey, error) {
	s := &survey{agent: agent, current: agent.State, managed: managed}
	var err error
	if s.files, err = agentcfg.ForAgent(layout, agent.Flags).Read(); err != nil {
		return nil, err
	}
	if s.base, s.stored = earlier, earlier.Process.Equal(agent.Started); !s.stored {
		s.base = newBaseline(agent, agentcfg.ForAnyAgent(layout), s.files, earlier)
	}

	// The flag's text may hold fields that the agent drops and we must keep.
	if declared, err := staticResources(agent.Flags[flagResources], agent.DefaultRole, agent.Resources); err == nil &&
		slices.ContainsFunc(declared, opaque) {
		s.current.Resources = declared
	}
	if now := s.findHooked(); !now.equal(s.base.Hooked) {
		s.base.Hooked, s.stored = now, false
	}
	s.current.Flags = map[string]string{}
	for name, value := range s.base.Flags {
		if !checkpointed(name) {
			s.current.Flags[name] = value
		}
	}
	for name, f := range s.files {
		if running, ok := agent.Flags[name]; ok && sameFlag(running, f.Value) && !checkpointed(name) {
			s.current.Flags[name] = f.Value
		}
	}
	return s, nil
}

// next returns the value that a flag will have at the agent's next start. One
// that the layout has never shown is taken to be set elsewhere, and to stay.
func (s *survey) next(flag string) string {
	if f, ok := s.files[flag]; ok {
		return f.Value
	}
	if _, removed := s.base.Flags[flag]; removed {
		return ""
	}
	return s.agent.Flags[flag]
}

// source names the file behind a flag, for messages.
func (s *survey) source(flag string) string { return cmp.Or(s.files[flag].Source, "the agent's files") }

// fileAttributes returns the attributes exactly as the files give them.
func (s *survey) fileAttributes() (attributes.List, error) {
	list, err := attributes.Parse(s.files[flagAttributes].Value)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.source(flagAttributes), err)
	}
	return list, nil
}

// onDisk returns what the agent would be after a restart on its present files.
// Total is left as it is now.
func (s *survey) onDisk() (State, error) {
	next := s.current
	var err error
	if next.Attributes, err = s.fileAttributes(); err != nil {
		return next, err
	}
	next.DefaultRole = cmp.Or(s.next(flagDefaultRole), "*")
	if next.Resources, err = staticResources(s.next(flagResources), next.DefaultRole, s.detected()); err != nil {
		return next, fmt.Errorf("%s: %w", s.source(flagResources), err)
	}
	next = s.withHooks(next)
	next.Flags = map[string]string{}
	for name, f := range s.files {
		if !checkpointed(name) {
			next.Flags[name] = f.Value
		}
	}
	return next, nil
}

// detected returns the resources that the running agent found for itself.
func (s *survey) detected() resources.List {
	// The agent runs on this text, so it parses.
	declared, _ := resources.Names(s.agent.Flags[flagResources])
	return s.agent.Resources.Filter(func(r resources.Resource) bool { return !slices.Contains(declared, r.Name) })
}

// staticResources returns what an agent makes of its flags, given what it
// detects for the names that they leave out.
func staticResources(text, defaultRole string, detected resources.List) (resources.List, error) {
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

// detectable are the resources that an agent finds for itself if no flag gives them.
var detectable = []string{"cpus", "mem", "disk", "ports"}

// checkDetectable refuses files that leave a resource to be detected for the
// first time: the checkpoint must hold the very size that the agent will find.
func checkDetectable(text string, static resources.List) error {
	names, err := resources.Names(text)
	if err != nil {
		return err
	}
	for _, name := range detectable {
		if !slices.Contains(names, name) && len(static.Named(name)) == 0 {
			return fmt.Errorf("the agent's files no longer give %s, and what the agent would detect cannot be known beforehand; give its size in the resources flag", name)
		}
	}
	return nil
}

// pending describes the edits in the files that the agent does not run with,
// leaving out the attributes in ignore. Values of other flags may be secret and
// are not shown.
func (s *survey) pending(next State, ignore attributes.Patch) []string {
	var edits []string
	for _, d := range attributes.Diff(s.current.Attributes, next.Attributes) {
		if _, ok := ignore[d.Name]; !ok {
			edits = append(edits, fmt.Sprintf("attribute %s (%s)", d, s.source(flagAttributes)))
		}
	}
	if !next.Resources.Equal(s.current.Resources) {
		edits = append(edits, fmt.Sprintf("resources %s -> %s (%s)", s.current.Resources, next.Resources, s.source(flagResources)))
	}
	for _, name := range differingKeys(s.current.Flags, next.Flags) {
		edits = append(edits, fmt.Sprintf("flag %s (%s)", name, s.source(name)))
	}
	return edits
}

// checkFixed refuses a pending edit that no soft restart can make.
func (s *survey) checkFixed(next State) error {
	for _, name := range differingKeys(s.current.Flags, next.Flags) {
		if fixed(name) {
			return errFixed(name, s.source(name))
		}
	}
	return nil
}

func errFixed(flag, source string) error {
	return fmt.Errorf("flag %s was edited (%s), and a restart with that would cost the agent its ID or its tasks; put it back", flag, source)
}

// accepted returns the state that the files ask for, managed attributes apart.
func (s *survey) accepted() (State, error) {
	next, err := s.onDisk()
	if err != nil {
		return next, err
	}
	if next.Attributes, err = next.Attributes.Apply(s.managed); err != nil {
		return next, err
	}
	static := next.Resources
	if err := checkDetectable(s.next(flagResources), static); err != nil {
		return next, err
	}
	next.Resources = s.current.Resources
	return next.withResources(static)
}

func (s *survey) pendingAdvice() string {
	const advice = "Undo that, or accept it by running `nodeagent apply` on the host"
	if f, ok := s.files[flagAttributes]; s.agent.Flags[flagAttributes] == f.Value || ok && f.Modified.After(s.agent.Started) {
		return advice
	}
	return advice + ". If nobody edited them, the agent gets its attributes elsewhere. " +
		"A literal --attributes= on its command line cannot be changed from a file: make it --attributes=file:///PATH and use the files layout"
}

// editedFlags names the flags, attributes apart, in which next differs from the
// running agent.
func (s *survey) editedFlags(next State) []string {
	names := differingKeys(s.current.Flags, next.Flags)
	if !next.Resources.Equal(s.current.Resources) || next.DefaultRole != s.current.DefaultRole {
		for _, name := range []string{flagResources, flagDefaultRole} {
			if s.next(name) != s.agent.Flags[name] {
				names = append(names, name)
			}
		}
	}
	return names
}

// patchBetween returns the patch that turns from into to.
func patchBetween(from, to attributes.List) attributes.Patch {
	p := attributes.Patch{}
	for _, d := range attributes.Diff(from, to) {
		p[d.Name] = d.New
	}
	return p
}
