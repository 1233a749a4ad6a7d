package agentcfg

import (
	"fmt"
	"path/filepath"
	"time"
)

// FlagDir is the layout of mesos-init-wrapper: one file for each flag in dir,
// over the variables in ../default/mesos and ../default/<name of dir>. Those
// two are parsed, and never run or written. So is ../../usr/bin/mesos-init-wrapper,
// which tells whether dot files and symlinks count.
func FlagDir(dir string) Layout {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return flagDir{dir: dir}
}

type flagDir struct {
	dir   string
	build build
}

func (l flagDir) path(name string) string { return filepath.Join(l.dir, name) }

func (l flagDir) Read() (Flags, error) { return l.read(draft{}) }

func (l flagDir) read(d draft) (Flags, error) {
	launch, err := l.planLaunch(d)
	if err != nil {
		return nil, err
	}
	for _, name := range []string{attributesFlag, resourcesFlag, defaultRoleFlag} {
		if s := launch.lookup(name); s.doubt != "" {
			return nil, l.cannotTell(s)
		}
	}
	return launch.flags(d)
}

// flags returns the flags whose values are known.
func (l *launch) flags(d draft) (Flags, error) {
	var err error
	flags := Flags{}
	for name, s := range l.given {
		if s.doubt != "" {
			continue
		}
		if flags[name], err = l.resolve(d, s); err != nil {
			return nil, err
		}
	}
	if err := flags.check(); err != nil {
		return nil, err
	}
	return flags, nil
}

func (l flagDir) RemovedBy(name string) time.Time {
	if launch, err := l.planLaunch(draft{}); err != nil || launch.lookup(name).doubt != "" {
		return time.Time{}
	}
	return lastModified(append(defaultsFiles(l.dir), l.dir))
}

func (l flagDir) cannotTell(s setting) error {
	return fmt.Errorf("cannot tell the agent's %s: %s; write the value out there, or put it in %q, which overrides it",
		s.spelling, s.doubt, l.path(s.spelling))
}

// resolve returns the value that a setting stands for.
func (l *launch) resolve(d draft, s setting) (Flag, error) {
	if s.origin == directory {
		return s.Flag, l.listing.blameEntry(d, s)
	}
	path, err := s.target()
	if path == "" {
		return s.Flag, err
	}
	file, ok, err := d.read(path)
	if err == nil && !ok {
		err = wouldNotStart(s.Source, fmt.Errorf("it points at %q, which is missing; put that file back", path))
	}
	file.touch(s.Flag)
	return file, err
}
