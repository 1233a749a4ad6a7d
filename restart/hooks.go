package restart

import (
	"fmt"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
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

// checkRestart refuses to restart an agent whose hooks have a say. If they answer
// otherwise than last time, it starts on neither the new checkpoint nor the old.
func (k hooked) checkRestart() error {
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
func (s *survey) beforeHooks() (attributes.List, resources.List) {
	detected := s.detected().Filter(func(r resources.Resource) bool { return r.Name == "gpus" || slices.Contains(detectable, r.Name) })
	attrs, _ := attributes.Parse(s.agent.Flags[flagAttributes])
	static, _ := staticResources(s.agent.Flags[flagResources], s.agent.DefaultRole, detected)
	return attrs, static
}

func (s *survey) findHooked() (k hooked) {
	if s.agent.Flags["hooks"] == "" {
		return k
	}
	attrs, static := s.beforeHooks()
	for _, d := range attributes.Diff(attrs, s.current.Attributes) {
		k.Attributes = append(k.Attributes, d.Name)
	}
	for _, r := range static.Plus(s.current.Resources) {
		if !static.Named(r.Name).Equal(s.current.Resources.Named(r.Name)) && !slices.Contains(k.Resources, r.Name) {
			k.Resources = append(k.Resources, r.Name)
		}
	}
	return k
}

// withHooks gives next what the hooks made of the same values last time, so that
// their work is not taken for someone's edit.
func (s *survey) withHooks(next State) State {
	attrs, static := s.beforeHooks()
	edited := patchBetween(attrs, next.Attributes)
	for _, name := range s.base.Hooked.Attributes {
		if _, ok := edited[name]; !ok {
			others := slices.DeleteFunc(slices.Clone(next.Attributes), func(a attributes.Attribute) bool { return a.Name == name })
			theirs := slices.DeleteFunc(slices.Clone(s.current.Attributes), func(a attributes.Attribute) bool { return a.Name != name })
			next.Attributes = append(others, theirs...)
		}
	}
	// A name that the flag leaves out has been taken for one that is detected.
	declared, _ := resources.Names(s.next(flagResources))
	for _, name := range s.base.Hooked.Resources {
		given := next.Resources.Named(name)
		if given.Equal(static.Named(name)) || len(static.Named(name)) == 0 && !slices.Contains(declared, name) {
			next.Resources = next.Resources.Filter(func(r resources.Resource) bool { return r.Name != name }).Plus(s.current.Resources.Named(name))
		}
	}
	return next
}
