package agentcfg

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/attributes"
)

func (l flagDir) Edit(edit Edit) ([]File, error) {
	d := draft{}
	// In this order default_role is settled before the resources that take it.
	for _, name := range slices.Sorted(maps.Keys(edit.Flags)) {
		if err := l.editFlag(d, name, edit.Flags[name]); err != nil {
			return nil, err
		}
	}
	if len(edit.Attributes) > 0 {
		if err := l.editAttributes(d, edit.Attributes); err != nil {
			return nil, err
		}
	}
	if _, err := l.read(d); err != nil {
		return nil, err
	}
	return d.files(), nil
}

func (l flagDir) editFlag(d draft, name string, value *string) error {
	if current, ok := l.build.flagName(name); !ok || current != name {
		return fmt.Errorf("%q is not the name of a Mesos agent flag", name)
	}
	launch, err := l.planLaunch(d)
	if err != nil {
		return err
	}
	if value == nil {
		return removeFlag(d, launch, name)
	}
	s := launch.lookup(name)
	role := launch.defaultRole()
	if path, err := s.target(); err != nil {
		return err
	} else if path != "" {
		return setFile(d, path, name, *value, role)
	}
	if s.origin != unset && s.doubt == "" && sameValue(name, s.Value, *value, role) {
		return nil
	}
	if s.origin == wrapperVar {
		return fmt.Errorf("%s is set in %q, which a flag file cannot override; change it there", name, s.Source)
	}
	if err := checkValue(name, *value); err != nil {
		return fmt.Errorf("set %s: %w", name, err)
	}
	return l.store(d, launch, name, *value, "")
}

func removeFlag(d draft, launch *launch, name string) error {
	s := launch.lookup(name)
	if under, ok := launch.hidden[name]; ok {
		s = under
	}
	switch s.origin {
	case wrapperVar, environment:
		return fmt.Errorf("%s is set in %q, which a flag file cannot undo; remove it there", name, s.Source)
	case directory:
		return launch.listing.storeDirectory(d, s.Source, "", "*")
	case valueFile, switchFile:
		d.remove(s.Source)
	}
	return nil
}

func (l flagDir) editAttributes(d draft, patch attributes.Patch) error {
	launch, err := l.planLaunch(d)
	if err != nil {
		return err
	}
	s := launch.lookup(attributesFlag)
	if s.doubt != "" {
		return l.cannotTell(s)
	}
	if path, err := s.target(); err != nil {
		return err
	} else if path != "" {
		return patchFile(d, path, patch)
	}
	text, err := patchAttributes(s.Flag, patch)
	if err != nil || text == s.Value {
		return err
	}
	if text == "" && s.origin == valueFile && launch.beneath(attributesFlag) == "" {
		d.remove(s.Source)
		return nil
	}
	// Mesos trims the end of the file. Unless it follows a value that is being
	// replaced, a carriage return there stays at the end, where it does no harm.
	ending := ""
	last, _, _ := strings.Cut(s.Value[strings.LastIndexAny(s.Value, ";\n")+1:], ":")
	if _, managed := patch[last]; !managed && s.origin == valueFile {
		file, _, err := d.read(s.Source)
		if err != nil {
			return err
		}
		ending = suffix(file.Value, argumentSpace)
	}
	return l.store(d, launch, attributesFlag, text, ending)
}

// store makes the flag directory give the flag a value, in the form that it
// already uses. The ending is as for replaceValue.
func (l flagDir) store(d draft, launch *launch, name, value, ending string) error {
	s, path := launch.lookup(name), l.path(name)
	switch s.origin {
	case valueFile:
		path = s.Source
	case environment:
		path = l.path(s.spelling) // only the same spelling overrides it
	case switchFile:
		d.remove(s.Source)
	}
	if isList(name) && isDir(path) {
		if source := launch.beneath(name); source != "" && strings.Trim(value, ";\n") == "" {
			return fmt.Errorf("emptying %q would expose MESOS_%s from %q; remove that variable, or %s",
				path, strings.ToUpper(name), source, directoryFix(path))
		}
		return launch.listing.storeDirectory(d, path, value, launch.defaultRole())
	}
	if !launch.listing.shows(path) {
		return errUnlisted(path)
	}

	value = strings.TrimRight(value, "\n")
	if name == attributesFlag && strings.ContainsAny(suffix(value, argumentSpace), "\t\r") {
		value += ";" // or Mesos would trim the last attribute into another
	}
	return replaceValue(d, path, value, ending)
}

// replaceValue writes a file for the wrapper to read. If ending is empty, the
// file ends in the newlines that it had, or in one if it is new.
func replaceValue(d draft, path, value, ending string) error {
	old, _, err := d.read(path)
	if err != nil {
		return err
	}
	if old.Value == "" {
		old.Value = "\n"
	}
	return d.write(path, value+cmp.Or(ending, suffix(old.Value, "\n")))
}
