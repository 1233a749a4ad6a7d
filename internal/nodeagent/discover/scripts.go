package discover

import (
	"regexp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/nodeagent/discover/script"
)

// The dialects of the envfile layout.
const (
	shell      = "shell"
	systemd    = "systemd"
	powershell = "powershell"
)

// A source is a file that is read on the way to the agent's start.
type source struct{ path, dialect, text string }

// sets reports whether the file assigns a flag, which may be a pattern.
func (s source) sets(flag string) bool {
	return regexp.MustCompile(`(?m)^[ \t]*(export[ \t]+|\$(?i:env):)?MESOS_(?i:` + flag + `)[ \t]*=`).MatchString(s.text)
}

var commentLine = regexp.MustCompile(`(?m)^[ \t]*#.*$`)

// code returns the text with blanks for its lines of comment, so that offsets hold.
func (s source) code() string {
	return commentLine.ReplaceAllStringFunc(s.text, func(line string) string { return strings.Repeat(" ", len(line)) })
}

// command returns the words by which the agent's service starts it.
func (h Host) command() []string {
	switch h.manager() {
	case bySystemd:
		return strings.Fields(h.Unit.Command)
	case byRunit:
		return []string{h.RunitDir + "/run"}
	case bySupervisord:
		return strings.Fields(strings.NewReplacer(`"`, "", "'", "").Replace(h.supervisord().program["command"]))
	}
	return nil
}

// trace follows the shell scripts that start the agent.
func (h Host) trace() script.Trace {
	if len(h.command()) == 0 && h.OS != "freebsd" {
		return script.Trace{}
	}
	dir := h.Dir
	if h.manager() == byRunit {
		dir = h.RunitDir
	}
	sh := script.New(h.Files.Read, dir, h.Agent.Env)
	if h.OS != "freebsd" {
		sh.Run(h.command())
	} else if scripts := h.rcScripts(); len(scripts) == 1 {
		name := base(scripts[0])
		for _, path := range []string{"/etc/rc.conf", "/etc/rc.conf.local", "/etc/rc.conf.d/" + name, "/usr/local/etc/rc.conf.d/" + name, scripts[0]} {
			sh.Source(path)
		}
		sh.Source(sh.Value(strings.ReplaceAll(name, "-", "_") + "_env_file"))
	}
	return sh.Trace
}

// sources returns the files that make the agent's environment, so that of two
// that set a variable the later wins. A file that is absent has no text.
func (h Host) sources() []source {
	all := h.unitSources()
	for _, f := range h.trace().Files {
		if f.Path != "" {
			all = append(all, source{f.Path, shell, f.Text})
		}
	}
	if h.OS == "windows" {
		for _, p := range slices.Backward(h.Ancestors) {
			for _, arg := range p.Args {
				if strings.HasSuffix(strings.ToLower(arg), ".ps1") {
					all = h.followPowerShell(all, arg)
				}
			}
		}
	}
	return all
}

func (h Host) unitSources() []source { return h.readForUnit(h.Unit.EnvironmentFiles) }

// unitFiles returns the unit's own file and its drop-ins.
func (h Host) unitFiles() []source { return h.readForUnit(h.Unit.Paths) }

// readForUnit returns none if the unit is that of a supervisor or a container.
func (h Host) readForUnit(paths []string) (all []source) {
	if h.manager() != bySystemd {
		return nil
	}
	for _, path := range paths {
		text, _ := h.Files.Read(path)
		all = append(all, source{path, systemd, text})
	}
	return all
}

var dotCommand = regexp.MustCompile(`(?m)(?:^|[;{])\s*\.\s+(?:"([^"]+)"|'([^']+)'|([^\s;]+))`)

// followPowerShell adds a script, and those that it sources by a path that is written out.
func (h Host) followPowerShell(all []source, path string) []source {
	if !absolute(path) || slices.ContainsFunc(all, func(s source) bool { return s.path == path }) {
		return all
	}
	text, err := h.Files.Read(path)
	if err != nil {
		return all
	}
	s := source{path, powershell, text}
	all = append(all, s)
	for _, m := range dotCommand.FindAllStringSubmatch(s.code(), -1) {
		all = h.followPowerShell(all, m[1]+m[2]+m[3])
	}
	return all
}
