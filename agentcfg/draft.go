package agentcfg

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/sys/atomicfile"
)

const maxFileBytes = 1 << 20

// A draft is the disk as it would be after some changes, by path. It lets an
// edit be read back, and refused, before anything is written.
type draft map[string]File

// read returns the text of a regular file, and whether the file exists.
func (d draft) read(path string) (Flag, bool, error) {
	flag, ok, err := d.readBytes(path)
	if strings.Contains(flag.Value, "\x00") {
		return Flag{}, false, fmt.Errorf("%q holds NUL bytes, as UTF-16 does; save it as UTF-8 without a byte order mark", path)
	}
	return flag, ok, err
}

// readBytes is read for a file in any encoding.
func (d draft) readBytes(path string) (Flag, bool, error) {
	target, err := atomicfile.Target(path)
	if d[path].Remove || d[target].Remove || errors.Is(err, fs.ErrNotExist) {
		return Flag{}, false, nil
	}
	if err != nil {
		return Flag{}, false, fmt.Errorf("read %q: %w", path, err)
	}
	flag := Flag{Source: path}
	if f, ok := d[target]; ok {
		flag.Value = string(f.Data)
	} else if flag, err = readFile(path); errors.Is(err, fs.ErrNotExist) {
		return Flag{}, false, nil
	} else if err != nil {
		return Flag{}, false, err
	}
	if len(flag.Value) > maxFileBytes {
		return Flag{}, false, fmt.Errorf("%q is over 1 MiB, too large for a flag; check that it is the right file", path)
	}
	return flag, true, nil
}

func readFile(path string) (Flag, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Flag{}, err
	}
	if !info.Mode().IsRegular() {
		return Flag{}, fmt.Errorf("%q is not a regular file, so the agent cannot take a value from it; move it away", path)
	}
	f, err := os.Open(path)
	if err != nil {
		return Flag{}, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	return Flag{Value: string(data), Source: path, Modified: info.ModTime()}, err
}

// list returns the paths in dir, in byte order. Some may be absent.
func (d draft) list(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	var paths []string
	for _, entry := range entries {
		paths = append(paths, filepath.Join(dir, entry.Name()))
	}
	for path := range d {
		if filepath.Dir(path) == resolved {
			paths = append(paths, filepath.Join(dir, filepath.Base(path)))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), nil
}

func (d draft) write(path, text string) error {
	target, err := atomicfile.Target(path)
	if err != nil {
		return fmt.Errorf("cannot write %q: %w", path, err)
	}
	delete(d, path)
	delete(d, target)
	if old, err := readFile(target); err != nil || old.Value != text {
		d[target] = File{Path: target, Data: []byte(text)}
	}
	return nil
}

func (d draft) remove(path string) {
	if target, err := atomicfile.Target(path); err == nil {
		delete(d, target)
	}
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		d[path] = File{Path: path, Remove: true}
	}
}

// files lists the changes with removals last, so that a flag being replaced
// never shows what it hides.
func (d draft) files() []File {
	var writes, removals []File
	for _, path := range slices.Sorted(maps.Keys(d)) {
		if f := d[path]; f.Remove {
			removals = append(removals, f)
		} else {
			writes = append(writes, f)
		}
	}
	return append(writes, removals...)
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isOther reports whether path is something other than a regular file.
func isOther(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular()
}
