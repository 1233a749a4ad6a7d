package minicluster

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// wrapperFile is where a package has the wrapper, seen from the flag directory.
const wrapperFile = "../../usr/bin/mesos-init-wrapper"

// wrapperFlags reads a flag directory as the host's mesos-init-wrapper does, which
// is Apache's unless the host has another.
func wrapperFlags(dir string) ([]string, error) {
	if own := filepath.Join(dir, wrapperFile); exists(own) {
		out, err := exec.Command("/bin/sh", own, dir).Output()
		return strings.Split(strings.TrimSuffix(string(out), "\x00"), "\x00"), err
	}
	var flags []string
	err := eachFlagFile(dir, func(name, value string) {
		if boolean, ok := strings.CutPrefix(name, "?"); ok {
			flags = append(flags, "--"+boolean)
		} else {
			flags = append(flags, "--"+name+"="+value)
		}
	})
	for _, flag := range []string{"attributes", "resources"} {
		if info, statErr := os.Stat(filepath.Join(dir, flag)); statErr != nil || !info.IsDir() {
			continue
		}
		var entries []string
		err = errors.Join(err, eachFlagFile(filepath.Join(dir, flag), func(name, value string) {
			if value != "" {
				entries = append(entries, name+":"+value)
			}
		}))
		if entries != nil {
			flags = append(flags, "--"+flag+"="+strings.Join(entries, ";"))
		}
	}
	return flags, err
}

func eachFlagFile(dir string, visit func(name, value string)) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		data, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		visit(entry.Name(), strings.TrimRight(string(data), "\n"))
	}
	return nil
}
