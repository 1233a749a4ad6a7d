package flagstate

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
)

// The flags that go into the checkpoint. They are compared by meaning.
const (
	Attributes  = "attributes"
	Resources   = "resources"
	DefaultRole = "default_role"
)

func checkpointed(flag string) bool {
	return flag == Attributes || flag == Resources || flag == DefaultRole
}

// plainFixedFlags and otherFixedFlags can never change in a soft restart. The
// agent reports the plain ones exactly as they were given.
var (
	plainFixedFlags = []string{
		// The master shuts down an agent that returns from another address.
		"ip", "advertise_ip", "hostname", "port", "advertise_port",
		// The agent looks for its containers, and for their volumes, only where these point.
		"work_dir", "runtime_dir", "containerizers", "launcher", "recover",
		"cgroups_root", "cgroups_hierarchy", "docker_socket", "docker_volume_checkpoint_dir",
	}
	otherFixedFlags = []string{
		"ip_discovery_command", "hostname_lookup", "domain", "network_cni_root_dir_persist",
		// An executor reconnects with the socket and the token that it was launched with.
		"http_executor_domain_sockets", "domain_socket_location", "authenticate_http_executors", "jwt_secret_key",
	}
)

func fixed(flag string) bool {
	return slices.Contains(plainFixedFlags, flag) || slices.Contains(otherFixedFlags, flag)
}

// A Baseline is the flags that the layout gave to one run of the agent. The
// agent's own report cannot stand in for it: that respells values, and does not
// tell a default from a flag whose file has since been removed.
type Baseline struct {
	Process time.Time         `json:"process"`
	Flags   map[string]string `json:"flags"`
	// Scripts are the files that set several flags, such as the wrapper's
	// defaults, as the agent read them.
	Scripts map[string]Script `json:"scripts,omitempty"`
	// Hooked is kept for when the agent is down and cannot be asked.
	Hooked hooked `json:"hooked,omitzero"`
}

// A Script is the text of a file that sets several flags.
type Script struct {
	// Path has its symlinks resolved.
	Path string `json:"path"`
	Data []byte `json:"data"`
}

func readScript(source string) (s Script, err error) {
	if s.Path, err = filepath.EvalSymlinks(source); err == nil {
		s.Data, err = os.ReadFile(s.Path)
	}
	return s, err
}

// newBaseline works out that of a process which has none yet.
func newBaseline(agent change.AgentView, layout agentcfg.Layout, files agentcfg.Flags, previous Baseline) Baseline {
	b := Baseline{Process: agent.Started, Flags: map[string]string{}, Scripts: map[string]Script{}}
	for name, f := range files {
		running, ok := agent.Flags[name]
		older := f.Modified.Before(agent.Started)
		// Packages and `cp -p` set old times on new content, so a file's age
		// is trusted only where values cannot be compared.
		// A flag with a default goes unreported only if this build lacks it.
		ignored := !ok && (!fixed(name) || vitalDefaults[name] != "")
		if !checkpointed(name) && (ok && sameFlag(running, f.Value) || older && (ignored || !comparableFlag(name, f.Value))) {
			b.Flags[name] = f.Value
		} else if ok {
			b.Flags[name] = running
		}
		if older && !strings.HasSuffix(f.Source, name) {
			if s, err := readScript(f.Source); err == nil {
				b.Scripts[f.Source] = s
			}
		}
	}
	for name, running := range agent.Flags {
		if _, shown := files[name]; !shown && wasInLayout(name, running, previous, files) && layout.RemovedBy(name).After(agent.Started) {
			b.Flags[name] = running
		}
	}
	return b
}

// wasInLayout guesses whether a flag that the agent runs with, and the layout
// does not show, came from the layout.
func wasInLayout(name, running string, previous Baseline, files agentcfg.Flags) bool {
	if !previous.Process.IsZero() {
		was, ok := previous.Flags[name]
		return ok && sameFlag(was, running)
	}
	// With no history, guess only where a wrong "no" would strand the agent, and
	// only on a host that keeps such flags in its layout.
	sibling := "work_dir"
	if name == sibling {
		sibling = "master"
	}
	usual, vital := vitalDefaults[name]
	return vital && running != usual && files[sibling].Source != ""
}

// vitalDefaults holds what Mesos reports for fixed flags that nobody has set.
var vitalDefaults = map[string]string{
	"ip": "", "advertise_ip": "", "hostname": "", "port": "5051", "advertise_port": "", "work_dir": "", "containerizers": "mesos",
	"cgroups_root": "mesos", "cgroups_hierarchy": "/sys/fs/cgroup", "docker_socket": "/var/run/docker.sock",
	"docker_volume_checkpoint_dir": "/var/run/mesos/isolators/docker/volume",
}

// StartsOn reports whether an agent whose checkpoint holds old accepts the flags
// of next.
func StartsOn(old, next change.State, policy string) bool {
	if policy != "additive" {
		return old.Attributes.Equal(next.Attributes) && old.Resources.Equal(next.Resources)
	}
	changed := slices.ContainsFunc(attributes.Diff(old.Attributes, next.Attributes), func(d attributes.Difference) bool { return len(d.Old) > 0 })
	return !changed && next.Resources.Contains(old.Resources)
}

// CheckAddress refuses files with which the agent would return as another.
func CheckAddress(files agentcfg.Flags, base Baseline, hostname string, port int) error {
	was := map[string]string{"hostname": hostname}
	if _, advertised := files["advertise_port"]; !advertised {
		was["port"] = strconv.Itoa(port)
	}
	for name, value := range base.Flags {
		if fixed(name) {
			was[name] = value
		}
	}
	for name, value := range was {
		f, ok := files[name]
		if _, had := base.Flags[name]; ok && f.Value != value || !ok && had {
			return errFixed(name, cmp.Or(f.Source, "its file is gone"))
		}
	}
	return nil
}
