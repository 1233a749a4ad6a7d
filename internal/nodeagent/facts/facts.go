// Package facts finds out what a host is: its system, and whatever its
// administrators have written in a drop-in directory.
package facts

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/sys/textfile"
)

// leftover matches what editors and package managers leave beside a file.
var leftover = regexp.MustCompile(`(?i)^[.#]|(~|\.(bak|old|orig|swp|tmp|save|rpm(new|save|orig)|pac(new|save)|(dpkg|ucf)-\w+))$`)

// Gather returns the system's facts under those of the files in dir, which need
// not exist. With an error, it returns those that do not depend on a faulty file.
func Gather(dir string) (map[string]string, error) {
	found := map[string]string{"os": runtime.GOOS, "arch": runtime.GOARCH}
	system := map[string]string{"kernel": kernel()}
	maps.Copy(system, distribution())
	for name, value := range system {
		if attributes.CheckFact(name, value) == nil {
			found[name] = value
		}
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return found, nil
	}
	errs := []error{err}
	for _, entry := range entries {
		if !leftover.MatchString(entry.Name()) {
			errs = append(errs, addFile(found, filepath.Join(dir, entry.Name())))
		}
	}
	return found, errors.Join(errs...)
}

// addFile adds all of a file's facts, or none.
func addFile(found map[string]string, path string) error {
	// Opening a FIFO would hang.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err
	}
	text, err := textfile.Read(path)
	if err != nil {
		return err
	}
	own, err := parse(text, attributes.CheckFact)
	if err == nil {
		all := maps.Clone(found)
		maps.Copy(all, own)
		err = attributes.CheckFacts(all)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	maps.Copy(found, own)
	return nil
}

// parse reads lines of key=value. A value may be in quotes.
func parse(text string, check func(name, value string) error) (map[string]string, error) {
	values := map[string]string{}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, ok := strings.Cut(line, "=")
		if !ok {
			return nil, fmt.Errorf("line %d is not key=value", i+1)
		}
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if n := len(value); n >= 2 && value[0] == value[n-1] && (value[0] == '"' || value[0] == '\'') {
			value = value[1 : n-1]
		} else if strings.Contains(value, " #") {
			return nil, fmt.Errorf("line %d: put the comment on a line of its own, or the value in quotes", i+1)
		}
		if old, repeated := values[name]; repeated && old != value {
			return nil, fmt.Errorf("line %d gives %q a second value", i+1, name)
		}
		if err := check(name, value); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		values[name] = value
	}
	return values, nil
}
