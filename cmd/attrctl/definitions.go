package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/textfile"
)

// A definitionSet gathers the sub-clusters of several files. Under --prune, one that
// went missing here would be deleted, so whatever YAML would drop is an error.
type definitionSet struct {
	all map[string]api.Definition
	// places has the file and line of each name.
	places map[string]string
	// skipped are the files in directories that were not read.
	skipped []string
}

// readDefinitions reads files, directories, and for "-" standard input.
func (c *cli) readDefinitions(paths []string) (map[string]api.Definition, error) {
	set := definitionSet{all: map[string]api.Definition{}, places: map[string]string{}}
	for _, path := range paths {
		if path == "-" {
			const name = "standard input"
			text, err := textfile.ReadFrom(name, c.in)
			if err == nil {
				err = set.add(name, text)
			}
			if err != nil {
				return nil, err
			}
		} else if err := set.addPath(path); err != nil {
			return nil, err
		}
	}
	for _, path := range set.skipped {
		c.warn(path + " is not read, since it is hidden, or its name does not end in .yaml, .yml or .json")
	}
	return set.all, nil
}

func (s *definitionSet) addPath(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	files := []string{path}
	if info.IsDir() {
		if files, err = s.filesIn(path); err != nil {
			return err
		}
	}
	if len(files) == 0 {
		return fmt.Errorf("%s has no file whose name ends in .yaml, .yml or .json", path)
	}
	for _, file := range files {
		text, err := textfile.Read(file)
		if err == nil {
			err = s.add(file, text)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// filesIn follows links, which filepath.WalkDir does not. It leaves out hidden names, such as .git.
func (s *definitionSet) filesIn(dir string) (files []string, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		readable := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
		if strings.HasPrefix(entry.Name(), ".") {
			if readable {
				s.skipped = append(s.skipped, path)
			}
			continue
		}
		switch info, err := os.Stat(path); {
		case err != nil:
			return nil, err
		case info.IsDir():
			below, err := s.filesIn(path)
			if err != nil {
				return nil, err
			}
			files = append(files, below...)
		case readable:
			files = append(files, path)
		default:
			s.skipped = append(s.skipped, path)
		}
	}
	return files, nil
}

func (s *definitionSet) add(file, text string) error {
	const none = "to ask for none, write `subclusters: {}`"
	documents, err := textfile.ParseYAML[api.Definitions](file, text)
	if err != nil {
		return err
	}
	if len(documents) == 0 {
		return fmt.Errorf("%s is empty; %s", file, none)
	}
	for _, d := range documents {
		if err := checkNothingDropped(d.Node, nil); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		if d.Value.Subclusters == nil {
			return fmt.Errorf("%s has nothing under `subclusters:` at line %d; %s", file, d.Node.Line, none)
		}
		for _, e := range entriesOf(entriesOf(d.Node)[0].value) {
			name, place := e.key.Value, fmt.Sprintf("%s, line %d", file, e.key.Line)
			if first, twice := s.places[name]; twice {
				return fmt.Errorf("sub-cluster %q is defined twice: in %s, and in %s", name, first, place)
			}
			s.all[name], s.places[name] = d.Value.Subclusters[name], place
		}
	}
	return nil
}

// An entry is a key of a mapping and its value, with aliases followed. One that is merged has come by `<<`.
type entry struct {
	key, value *yaml.Node
	merged     bool
}

func followAlias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// entriesOf returns those of a mapping, or of a list of mappings to merge, with the ones that win first.
func entriesOf(n *yaml.Node) (entries []entry) {
	if n.Kind == yaml.SequenceNode {
		for _, item := range n.Content {
			entries = append(entries, entriesOf(followAlias(item))...)
		}
		return entries
	}
	var merged []entry
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := followAlias(pair[0]), followAlias(pair[1])
		if key.ShortTag() == "!!merge" {
			merged = entriesOf(value)
		} else {
			entries = append(entries, entry{key: key, value: value})
		}
	}
	for _, e := range merged {
		entries = append(entries, entry{e.key, e.value, true})
	}
	return entries
}

// checkNothingDropped refuses what the decoder passes over: null keys, null items, and keys that
// hide others. path is the keys that lead to n. A definition may overrule what it merges in.
func checkNothingDropped(n *yaml.Node, path []string) error {
	const definitionDepth = 2
	if n.Kind == yaml.SequenceNode {
		for _, item := range n.Content {
			if followAlias(item).ShortTag() == "!!null" {
				return fmt.Errorf("line %d: an item of %s is null to YAML; put it in quotes, or take it out", item.Line, strings.Join(path, "."))
			}
		}
		return nil
	}
	// A setting that is null has its default. An attribute or an amount has none, and a
	// from that a template has left empty would match every node.
	holdsSettings := len(path) == 0 || len(path) == definitionDepth || len(path) == definitionDepth+1 && path[definitionDepth] == "quota"
	lines := map[string]int{}
	for _, e := range entriesOf(n) {
		first, hidden := lines[e.key.Value]
		below := append(slices.Clone(path), e.key.Value)
		switch {
		case e.key.ShortTag() == "!!null":
			return fmt.Errorf("line %d: the name %q is null to YAML; put it in quotes", e.key.Line, e.key.Value)
		case hidden && e.merged && len(path) >= definitionDepth:
			continue
		case hidden:
			return fmt.Errorf("%s is given twice, at lines %d and %d", strings.Join(below, "."), first, e.key.Line)
		case e.value.ShortTag() == "!!null" && (!holdsSettings || len(path) == definitionDepth && e.key.Value == "from"):
			return fmt.Errorf("line %d: %s has no value; give it one, or take it out", e.key.Line, strings.Join(below, "."))
		}
		lines[e.key.Value] = e.key.Line
		if err := checkNothingDropped(e.value, below); err != nil {
			return err
		}
	}
	return nil
}
