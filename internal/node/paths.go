package node

import (
	"cmp"
	"os"
	"path/filepath"
	"runtime"
)

// DefaultConfigPath returns this system's usual place for nodeagent.yaml.
func DefaultConfigPath() string {
	switch runtime.GOOS {
	case "windows":
		return filepath.Join(os.Getenv("ProgramData"), "nodeagent", "nodeagent.yaml")
	case "freebsd":
		return "/usr/local/etc/nodeagent/nodeagent.yaml"
	}
	return "/etc/nodeagent/nodeagent.yaml"
}

func defaultStateDir() string {
	switch runtime.GOOS {
	case "windows":
		return filepath.Join(os.Getenv("ProgramData"), "nodeagent", "state")
	case "freebsd":
		return "/var/db/nodeagent"
	}
	return "/var/lib/nodeagent"
}

// StateDir returns the state folder that the config at path gives. If that file
// is gone or damaged, it returns the usual one.
func StateDir(configPath string) string {
	c, _ := LoadConfig(configPath)
	return cmp.Or(c.StateDir, defaultStateDir())
}
