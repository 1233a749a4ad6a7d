package agentcfg

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/attrctl/attrctl/attributes"
)

// Files is the layout of an agent started with --attributes=file://... and
// --resources=file://.... Either path may be empty, which puts that flag out of
// reach. A missing file is left out of Flags, and an edit of its flag recreates it.
//
// sources are the scripts or units that hold those flags. It is an error if one no
// longer does, as when another tool has put its own text back.
func Files(attributesPath, resourcesPath string, sources ...string) Layout {
	return files{map[string]string{attributesFlag: attributesPath, resourcesFlag: resourcesPath}, sources}
}

type files struct {
	paths   map[string]string // by flag
	sources []string
}

func (l files) Read() (Flags, error) { return l.read(draft{}) }

func (files) RemovedBy(string) time.Time { return time.Time{} }

func (l files) read(d draft) (Flags, error) {
	if err := l.checkSources(d); err != nil {
		return nil, err
	}
	flags := Flags{}
	for name, path := range l.paths {
		if path == "" {
			continue
		}
		flag, ok, err := d.read(path)
		if err != nil {
			return nil, err
		}
		if ok {
			flags[name] = flag
		}
	}
	if err := flags.check(); err != nil {
		return nil, err
	}
	return flags, nil
}

func (l files) checkSources(d draft) error {
	want := "file://" + cmp.Or(l.paths[attributesFlag], l.paths[resourcesFlag])
	for _, path := range l.sources {
		source, _, err := d.read(path)
		if err != nil {
			return err
		}
		if !regexp.MustCompile(`(?m)^\s*([^#\s].*)?` + regexp.QuoteMeta(want)).MatchString(source.Value) {
			return fmt.Errorf("%q no longer starts the agent with %s; put that back, also in any tool that writes the file, or run `nodeagent init --fix`", path, want)
		}
	}
	return nil
}

func (l files) Edit(edit Edit) ([]File, error) {
	d := draft{}
	for _, name := range slices.Sorted(maps.Keys(edit.Flags)) {
		value := "" // the flag still points at the file, so that must stay
		if v := edit.Flags[name]; v != nil {
			value = *v
		}
		if l.paths[name] == "" {
			return nil, unreachable(name)
		}
		if err := setFile(d, l.paths[name], name, value, unknownRole); err != nil {
			return nil, err
		}
	}
	if len(edit.Attributes) > 0 {
		if l.paths[attributesFlag] == "" {
			return nil, unreachable(attributesFlag)
		}
		if err := patchFile(d, l.paths[attributesFlag], edit.Attributes); err != nil {
			return nil, err
		}
	}
	if _, err := l.read(d); err != nil {
		return nil, err
	}
	return d.files(), nil
}

func unreachable(name string) error {
	if !isList(name) {
		return fmt.Errorf("the files layout reaches only attributes and resources; change %q where the agent's command line is set", name)
	}
	return fmt.Errorf("no %[1]s file is configured, and a literal --%[1]s= on a command line cannot be changed from a file; "+
		"move its value into a file, start the agent with --%[1]s=file:///path/to/%[1]s, "+
		"and set config: {layout: files, %[1]s: /path/to/%[1]s}", name)
}

// setFile sets the whole value in a file that a file:// flag points at.
func setFile(d draft, path, name, value, defaultRole string) error {
	if name == resourcesFlag {
		value = strings.TrimRight(value, "\r\n") // Mesos would take it as part of the last size
	}
	if err := checkValue(name, value); err != nil {
		return fmt.Errorf("set %s: %w", name, err)
	}
	old, ok, err := d.read(path)
	if err != nil || ok && sameValue(name, old.Value, value, defaultRole) {
		return err
	}
	return d.write(path, value)
}

// patchFile changes attributes in a file that a file:// flag points at.
func patchFile(d draft, path string, patch attributes.Patch) error {
	old, _, err := d.read(path)
	if err != nil {
		return err
	}
	text, err := patchAttributes(old, patch)
	if err != nil {
		return err
	}
	return d.write(path, text)
}
