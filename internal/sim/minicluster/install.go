package minicluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/attrctl/attrctl/internal/sys/hold"
)

// A Layout says where an agent's attributes and resources are kept.
type Layout int

const (
	// AttributeDirectory has a file for each attribute in FlagDir/attributes.
	AttributeDirectory Layout = iota
	// AttributeFile has them all in the file FlagDir/attributes.
	AttributeFile
	// Files has them outside FlagDir, behind file:// flags.
	Files
)

func (a *Agent) install(options AgentOptions, address string) error {
	c := a.cluster
	flags := map[string]string{
		"master": c.masterFlag(), "ip": loopback, "port": portOf(address), "hostname": a.Name,
		"work_dir": a.WorkDir, "runtime_dir": a.service.path("run"), "fetcher_cache_dir": a.service.path("fetch"),
		"launcher": "posix", "launcher_dir": c.options.MesosBin, "switch_user": "false", "systemd_enable_support": "false",
		"registration_backoff_factor": "10ms",
		"attributes":                  options.Attributes, "resources": cmp.Or(options.Resources, DefaultResources),
	}
	if !c.real() {
		flags["executor_reregistration_timeout"] = "250ms"
	}
	if !hold.Permitted() {
		// Every restart would otherwise wait for the tasks, or put their results at risk.
		flags["http_command_executor"] = "true"
	}
	flags = merged(flags, options.Flags)
	a.AttributesPath, a.ResourcesPath = filepath.Join(a.FlagDir, "attributes"), filepath.Join(a.FlagDir, "resources")
	files := map[string]string{}
	directory := a.FlagDir
	switch options.Layout {
	case AttributeDirectory:
		directory = a.AttributesPath
		for attribute := range strings.FieldsFuncSeq(flags["attributes"], func(r rune) bool { return r == ';' }) {
			name, value, _ := strings.Cut(attribute, ":")
			path := filepath.Join(directory, name)
			if files[path] != "" || strings.Contains(name, "/") {
				return fmt.Errorf("a directory cannot hold the attribute %q; use the AttributeFile layout", name)
			}
			files[path] = value + "\n"
		}
		delete(flags, "attributes")
	case Files:
		a.AttributesPath, a.ResourcesPath = a.service.path("etc/attributes"), a.service.path("etc/resources")
		// Mesos does not trim these.
		files[a.AttributesPath], files[a.ResourcesPath] = flags["attributes"], flags["resources"]
		maps.Copy(flags, map[string]string{"attributes": "file://" + a.AttributesPath, "resources": "file://" + a.ResourcesPath})
	}
	for name, value := range flags {
		files[filepath.Join(a.FlagDir, name)] = value + "\n"
	}
	err := os.MkdirAll(directory, 0o755)
	for path, text := range files {
		err = errors.Join(err, os.WriteFile(path, []byte(text), 0o644))
	}
	return errors.Join(err, a.service.writeArgv(programFile, c.program("agent")), a.service.writeArgv(selfFile, c.options.Self))
}
