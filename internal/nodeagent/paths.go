package nodeagent

import (
	"cmp"
	"path/filepath"
)

// DefaultConfigPath returns this system's usual place for nodeagent.yaml.
func DefaultConfigPath() string {
	dir, _ := usualDirs()
	return filepath.Join(dir, "nodeagent.yaml")
}

func defaultStateDir() string {
	_, dir := usualDirs()
	return dir
}

// StateDir returns the state directory that the config at path gives. If that file
// is gone or damaged, it returns the usual one.
func StateDir(configPath string) string {
	c, _ := LoadConfig(configPath)
	return cmp.Or(c.StateDir, defaultStateDir())
}
