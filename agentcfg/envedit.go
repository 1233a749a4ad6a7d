package agentcfg

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/resources"
)

func (l *envFile) Edit(edit Edit) ([]File, error) {
	// An edit that already holds is how drift is looked for, and must be cheap.
	if by, err := l.starter(false); err == nil {
		if files, err := (envEdit{l, draft{}, by}).run(edit); err == nil && len(files) == 0 {
			return nil, nil
		}
	}
	by, err := l.starter(true)
	if err != nil {
		return nil, err
	}
	return envEdit{l, draft{}, by}.run(edit)
}

// An envEdit is one edit under way.
type envEdit struct {
	*envFile
	d  draft
	by starter
}

func (e envEdit) run(edit Edit) ([]File, error) {
	// In this order default_role is settled before the resources that take it.
	for _, name := range slices.Sorted(maps.Keys(edit.Flags)) {
		if err := e.editFlag(name, edit.Flags[name]); err != nil {
			return nil, err
		}
	}
	if len(edit.Attributes) > 0 {
		if err := e.editAttributes(edit.Attributes); err != nil {
			return nil, err
		}
	}
	if _, err := e.read(e.d, e.by); err != nil {
		return nil, err
	}
	return e.d.files(), nil
}

// editable returns a flag's setting, unless changing it would be in vain.
func (e envEdit) editable(name string) (*envLaunch, setting, error) {
	launch, err := e.plan(e.d, e.by)
	if err != nil {
		return nil, setting{}, err
	}
	s := launch.find(name)
	if s.doubt != "" {
		return nil, s, cannotTell(s)
	}
	return launch, s, launch.onCommandLine(s)
}

func (e envEdit) editFlag(name string, value *string) error {
	if current, ok := e.build.flagName(name); !ok || current != name {
		return fmt.Errorf("%q is not the name of a Mesos agent flag", name)
	}
	launch, s, err := e.editable(name)
	if err != nil {
		return err
	}
	role := launch.defaultRole()
	if value == nil {
		return e.remove(launch, name)
	}
	if path, err := s.target(); err != nil {
		return err
	} else if path != "" {
		return setFile(e.d, path, name, *value, role)
	}
	if s.origin != unset && sameValue(name, s.Value, *value, role) {
		return nil
	}
	if err := checkValue(name, *value); err != nil {
		return fmt.Errorf("set %s: %w", name, err)
	}
	if name == resourcesFlag {
		return e.store(launch, s, e.spellResources(s, *value, role))
	}
	return e.store(launch, s, *value)
}

// spellResources keeps valid resources in the form that their file needs.
// DC/OS reads its own as one line of JSON, and an older systemd drops a variable
// that holds a newline.
func (e envEdit) spellResources(old setting, value, role string) string {
	ownFile := e.resources != e.path
	if ownFile && isJSON(old.Value) && !isJSON(value) {
		list, _ := resources.Parse(value, role)
		zero := slices.DeleteFunc(declared(value), func(name string) bool {
			return slices.ContainsFunc(list, func(r resources.Resource) bool { return r.Name == name })
		})
		value = list.Flag(true, zero...)
	}
	var compact bytes.Buffer
	if _, bySystemd := e.dialect.(systemdDialect); (ownFile || bySystemd) && json.Compact(&compact, []byte(value)) == nil {
		return compact.String()
	}
	return value
}

func (e envEdit) editAttributes(patch attributes.Patch) error {
	launch, s, err := e.editable(attributesFlag)
	if err != nil {
		return err
	}
	if path, err := s.target(); err != nil {
		return err
	} else if path != "" {
		return patchFile(e.d, path, patch)
	}
	// The value may come from an earlier file, which ours is about to hide.
	text, err := patchAttributes(s.Flag, patch)
	if err != nil || text == s.Value {
		return err
	}
	return e.store(launch, s, text)
}

func (e envEdit) fileFor(spelling string) string {
	if spelling == resourcesFlag {
		return e.resources
	}
	return e.path
}

// store gives a setting a value, in its own line if that is in our file.
func (e envEdit) store(before *envLaunch, s setting, value string) error {
	path := e.fileFor(s.spelling)
	if err := checkAlone(before, s, path); err != nil {
		return err
	}
	if err := e.by.unit.checkText(s.name); err != nil {
		return err
	}
	if isList(s.spelling) && strings.HasPrefix(value, "file://") {
		return fmt.Errorf("the %s would start with file://, which Mesos takes for a path; use another name", s.spelling)
	}
	doc, err := e.dialect.open(e.d, path)
	if err != nil {
		return err
	}
	if s.value != (span{}) && samePath(s.Source, path) {
		doc.replace(s.value, e.dialect.quote(doc, value, doc.slice(s.value)))
	} else {
		doc.appendLine(e.dialect.assignment(doc, s.name, e.dialect.quote(doc, value, "''")))
	}
	after, err := e.save(doc, before, s.name)
	if err != nil {
		return err
	}
	switch got := after.env.vars[s.name]; {
	case got.doubt != "":
		return fmt.Errorf("cannot be sure that a new %s in %q would reach the agent: %s; "+
			"set the variable by hand above any line that ends the file or starts the agent", s.name, path, got.doubt)
	case !samePath(got.Source, path) && got.setIn(path):
		return overridden(got, path)
	case got.Value != value || !samePath(got.Source, path):
		return fmt.Errorf("a new %s in %q would not be read as it was written; check for a backslash or an open quote at the end of the file", s.name, path)
	}
	return nil
}

// checkAlone refuses a setting that overrides our file, or another spelling.
func checkAlone(launch *envLaunch, s setting, path string) error {
	if !samePath(s.Source, path) && s.setIn(path) {
		return overridden(s.variable, path)
	}
	if strings.HasPrefix(s.spelling, "no-") {
		return fmt.Errorf("%s sets %s, which takes no value; change it there", s.place(), s.name)
	}
	for _, name := range slices.Sorted(maps.Keys(launch.env.vars)) {
		if spelling, ok := spellingOf(name); ok && spelling == s.spelling && name != s.name && !launch.env.vars[name].unset {
			return fmt.Errorf("%s at %s overrides %s at %s, because Mesos ignores the case of a name; remove one",
				s.name, s.place(), name, launch.env.vars[name].place())
		}
	}
	return nil
}

// setIn reports whether a file set the variable at any time.
func (v variable) setIn(path string) bool {
	return samePath(v.Source, path) || v.under != nil && v.under.setIn(path)
}

func overridden(by variable, path string) error {
	fix := "remove it there"
	if spelling, _ := spellingOf(by.name); by.line > 0 && spelling == resourcesFlag {
		fix = "name that file as the layout's `resources`"
	} else if by.line > 0 {
		fix = "move it from there, or name that file as the layout's `path`"
	}
	return fmt.Errorf("%s in %q is overridden by %s; %s", by.name, path, by.place(), fix)
}

// remove takes out every line of our file that gives a flag.
func (e envEdit) remove(launch *envLaunch, name string) error {
	path := e.fileFor(name)
	for s := launch.find(name); s.origin != unset; s = launch.find(name) {
		if s.doubt != "" {
			return cannotTell(s)
		}
		if path != e.path && samePath(s.Source, path) && s.under == nil {
			// DC/OS needs the line, and would make a missing file anew from the free space.
			return e.store(launch, s, "[]")
		}
		doc, err := e.dialect.open(e.d, path)
		if err != nil {
			return err
		}
		if path != e.path || !samePath(s.Source, path) || !doc.removeLine(s.statement) {
			return fmt.Errorf("%s sets %s, and cannot be removed from here; remove it by hand", s.place(), s.name)
		}
		if launch, err = e.save(doc, launch, s.name); err != nil {
			return err
		}
	}
	return nil
}

// save drafts a file and reads it back. No variable but one may have changed.
func (e envEdit) save(doc document, before *envLaunch, name string) (*envLaunch, error) {
	data, err := doc.bytes()
	if err != nil {
		return nil, err
	}
	if err := e.d.write(doc.Source, data); err != nil {
		return nil, err
	}
	after, err := e.plan(e.d, e.by)
	if err != nil {
		return nil, fmt.Errorf("set %s: %w", name, err)
	}
	for _, other := range slices.Sorted(maps.Keys(after.env.vars)) {
		was, existed := before.env.vars[other]
		if now := after.env.vars[other]; other != name && (!existed || now.Value != was.Value) {
			return nil, fmt.Errorf("setting %s would change %s too, at %s; check for a backslash at the end of that line", name, other, now.place())
		}
	}
	return after, nil
}
