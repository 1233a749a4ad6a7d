package agentcfg

import (
	"fmt"
	"path/filepath"
	"strings"
)

// storeDirectory makes attributes/ or resources/ give a valid value of its flag,
// and changes only the files that differ.
func (how listing) storeDirectory(d draft, dir, value, defaultRole string) error {
	flag := filepath.Base(dir)
	refuse := func(what string) error {
		return fmt.Errorf("the directory %q cannot hold %s; %s", dir, what, directoryFix(dir))
	}
	if flag == resourcesFlag && isJSON(value) {
		return refuse("JSON resources")
	}
	entries, err := how.readDirectory(d, dir)
	if err != nil {
		return err
	}
	existing := map[string]Flag{}
	for i, entry := range entries {
		if i == len(entries)-1 {
			entry.Value = strings.TrimRight(entry.Value, argumentSpace) // it ends the argument
		}
		existing[entryKey(flag, filepath.Base(entry.Source), defaultRole)] = entry
	}

	kept := map[string]bool{}
	for _, text := range splitList(flag, value) {
		name, contents, _ := strings.Cut(text, ":")
		if flag == resourcesFlag {
			name = strings.TrimSpace(name)
		}
		key := entryKey(flag, name, defaultRole)
		old, ok := existing[key]
		if !ok {
			if name != filepath.Base(name) || strings.Contains(name, "/") || strings.HasPrefix(name, ".") {
				return refuse(fmt.Sprintf(`%q, as a file's name can have no "/" and no leading dot`, name))
			}
			old.Source = filepath.Join(dir, name)
			if !how.shows(old.Source) {
				return errUnlisted(old.Source)
			}
			existing[key] = old
		}
		if kept[old.Source] {
			return refuse(fmt.Sprintf("%q twice", name))
		}
		kept[old.Source] = true
		if !sameValue(flag, old.Value, text, defaultRole) {
			if err := replaceValue(d, old.Source, contents, ""); err != nil {
				return err
			}
		}
	}
	for _, entry := range entries {
		if !kept[entry.Source] {
			d.remove(entry.Source)
		}
	}

	got, err := how.joinDirectory(d, dir)
	if err == nil && !sameValue(flag, got.Value, value, defaultRole) {
		err = fmt.Errorf("the files in %q would give %q in place of %q; save each as a file of its own with one value and LF line endings", dir, got.Value, value)
	}
	return err
}

func directoryFix(dir string) string {
	return fmt.Sprintf(`replace the directory with a file named %s that holds its entries as name:value, joined by ";"`, filepath.Base(dir))
}

func splitList(flag, value string) []string {
	return strings.FieldsFunc(value, func(r rune) bool { return r == ';' || r == '\n' && flag == attributesFlag })
}

// entryKey is the same for two file names that set the same thing, such as
// cpus and cpus(*).
func entryKey(flag, name, defaultRole string) string {
	if flag == resourcesFlag && !strings.Contains(name, "(") {
		return name + "(" + defaultRole + ")"
	}
	return name
}

// blameEntry names the file at fault when a directory's value is bad.
func (how listing) blameEntry(d draft, s setting) error {
	if checkValue(s.spelling, s.Value) == nil {
		return nil
	}
	entries, err := how.readDirectory(d, s.Source)
	for _, entry := range entries {
		if err := checkValue(s.spelling, entry.Value); err != nil {
			return wouldNotStart(entry.Source, err)
		}
	}
	return err
}
