package agentcfg

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A listing is how a wrapper picks the files of a directory. The zero value is
// the DIR/* of Apache's and Mesosphere's.
type listing struct {
	dotFiles bool
	// byFind is clusterd's `find -type f`, whose output the shell splits into words.
	byFind bool
}

var callsFind = regexp.MustCompile(`(?m)^[^#\n]*\bfind\s+["$/]`)

// clusterdFlag is one that every clusterd agent reports, and no other.
const clusterdFlag = "cleanup_log_files"

// listing reads the wrapper where packages put it. Failing that it goes by the
// agent, since a dot file that is overlooked stops the agent from starting.
func (l flagDir) listing() listing {
	if wrapper, err := readFile(filepath.Join(l.dir, "../../usr/bin/mesos-init-wrapper")); err == nil {
		byFind := callsFind.MatchString(wrapper.Value)
		return listing{dotFiles: byFind, byFind: byFind}
	}
	fromDotFile := func(attribute string) bool {
		name, _, _ := strings.Cut(attribute, ":")
		_, err := os.Stat(filepath.Join(l.path(attributesFlag), name))
		return strings.HasPrefix(name, ".") && err == nil
	}
	running := splitList(attributesFlag, l.build.reported[attributesFlag])
	return listing{dotFiles: l.build.reports(clusterdFlag) || slices.ContainsFunc(running, fromDotFile)}
}

// shows reports whether the wrapper would use a file at path, which may be absent.
func (how listing) shows(path string) bool {
	name := filepath.Base(path)
	info, err := os.Lstat(path)
	regular := err != nil || info.Mode().IsRegular()
	if how.byFind {
		packaged := strings.HasSuffix(name, ".rpmnew") || strings.HasSuffix(name, ".dpkg-dist")
		return regular && !packaged && !strings.ContainsAny(name, " \t\n")
	}
	return !strings.HasPrefix(name, ".") || how.dotFiles && regular
}

func errUnlisted(path string) error {
	return fmt.Errorf("the agent's wrapper would not read %q; it skips links, directories, and names that hold a space or end in .rpmnew or .dpkg-dist", path)
}
