package flagstate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
)

// hooked names the attributes and resources that the agent's hook modules have
// added, altered or removed. Hooks run at each start, on what the flags give, and
// it is their result that Mesos holds against the checkpoint.
type hooked struct {
	Attributes []string `json:"attributes,omitempty"`
	Resources  []string `json:"resources,omitempty"`
}

func (k hooked) equal(l hooked) bool {
	return slices.Equal(k.Attributes, l.Attributes) && slices.Equal(k.Resources, l.Resources)
}

// CheckRestart refuses to restart an agent whose hooks have a say. If they answer
// otherwise than last time, it starts on neither the new checkpoint nor the old.
func (k hooked) CheckRestart() error {
	var parts []string
	if len(k.Attributes) > 0 {
		parts = append(parts, fmt.Sprintf("attributes %q", k.Attributes))
	}
	if len(k.Resources) > 0 {
		parts = append(parts, fmt.Sprintf("resources %q", k.Resources))
	}
	if len(parts) == 0 {
		return nil
	}
	return fmt.Errorf("a hook module (--hooks) sets the agent's %s. What it will set at the next start cannot be known, and a wrong guess "+
		"would leave the agent down. Move those values into the agent's flags, remove the hook, and restart the agent while it has no tasks",
		strings.Join(parts, " and "))
}

// beforeHooks returns what the running agent made of its flags. It runs on that
// text, so it parses.
func (s *Snapshot) beforeHooks() (attributes.List, resources.List) {
	detected := s.Detected().Filter(func(r resources.Resource) bool { return r.Name == "gpus" || slices.Contains(Detectable, r.Name) })
	attrs, _ := attributes.Parse(s.Agent.Flags[Attributes])
	static, _ := StaticResources(s.Agent.Flags[Resources], s.Agent.DefaultRole, detected)
	return attrs, static
}

func (s *Snapshot) findHooked() (k hooked) {
	if s.Agent.Flags["hooks"] == "" {
		return k
	}
	attrs, static := s.beforeHooks()
	for _, d := range attributes.Diff(attrs, s.Current.Attributes) {
		k.Attributes = append(k.Attributes, d.Name)
	}
	for _, r := range static.Plus(s.Current.Resources) {
		if !static.Named(r.Name).Equal(s.Current.Resources.Named(r.Name)) && !slices.Contains(k.Resources, r.Name) {
			k.Resources = append(k.Resources, r.Name)
		}
	}
	return k
}

// withHooks gives next what the hooks made of the same values last time, so that
// their work is not taken for someone's edit.
func (s *Snapshot) withHooks(next change.State) change.State {
	attrs, static := s.beforeHooks()
	edited := PatchBetween(attrs, next.Attributes)
	for _, name := range s.Base.Hooked.Attributes {
		if _, ok := edited[name]; !ok {
			others := slices.DeleteFunc(slices.Clone(next.Attributes), func(a attributes.Attribute) bool { return a.Name == name })
			theirs := slices.DeleteFunc(slices.Clone(s.Current.Attributes), func(a attributes.Attribute) bool { return a.Name != name })
			next.Attributes = slices.Concat(others, theirs)
		}
	}
	// A name that the flag leaves out has been taken for one that is detected.
	declared, _ := resources.Names(s.Next(Resources))
	for _, name := range s.Base.Hooked.Resources {
		given := next.Resources.Named(name)
		if given.Equal(static.Named(name)) || len(static.Named(name)) == 0 && !slices.Contains(declared, name) {
			next.Resources = next.Resources.Filter(func(r resources.Resource) bool { return r.Name != name }).Plus(s.Current.Resources.Named(name))
		}
	}
	return next
}
