package discover

import (
	"os"
	"regexp"
	"slices"
	"strings"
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

// sources returns the files that make the agent's environment, so that of two
// that set a variable the later wins. A file that is absent has no text.
func (h Host) sources() []source {
	t := &trail{files: h.Files, values: map[string]string{}}
	switch h.OS {
	case "freebsd":
		if scripts := h.rcScripts(); len(scripts) == 1 {
			name := base(scripts[0])
			for _, path := range []string{"/etc/rc.conf", "/etc/rc.conf.local", "/etc/rc.conf.d/" + name, "/usr/local/etc/rc.conf.d/" + name, scripts[0]} {
				t.follow(path, shell)
			}
			t.follow(t.values[strings.ReplaceAll(name, "-", "_")+"_env_file"], shell)
		}
	case "windows":
		for _, p := range slices.Backward(h.Ancestors) {
			for _, arg := range p.Args {
				if strings.HasSuffix(strings.ToLower(arg), ".ps1") {
					t.follow(arg, powershell)
				}
			}
		}
	default:
		words := strings.Fields(h.Unit.Command)
		if i := slices.Index(words, "-c"); i > 0 {
			t.scan(strings.Join(words[i+1:], " "), shell)
			break
		}
		// The script is the program, or the first argument of a shell.
		for i, word := range words[:min(2, len(words))] {
			if text, _ := h.Files.Read(word); strings.HasPrefix(text, "#!") || i == 1 && strings.HasSuffix(words[0], "sh") {
				t.follow(word, shell)
			}
		}
	}
	return append(h.unitSources(), t.found...)
}

func (h Host) unitSources() (all []source) {
	for _, path := range h.Unit.EnvironmentFiles {
		text, _ := h.Files.Read(path)
		all = append(all, source{path, systemd, text})
	}
	return all
}

// A trail follows scripts into the files that they source, as far as their
// paths are written out or held in plain variables.
type trail struct {
	files  Files
	values map[string]string
	seen   []string
	found  []source
}

var (
	assignment   = regexp.MustCompile(`^\s*(?:export\s+|local\s+)?(\w+)=["']?([^\s"';]*)`)
	defaultValue = regexp.MustCompile(`^\s*:\s+"?\$\{(\w+):?=["']?([^\s"']*?)["']?\}"?\s*$`)
	dotCommand   = regexp.MustCompile(`(?:^|[;&|{]|\bthen)\s*(?:\.|source)\s+(?:"([^"]+)"|'([^']+)'|([^\s;]+))`)
)

func (t *trail) follow(path, dialect string) {
	if !absolute(path) || strings.Contains(path, "$") || slices.Contains(t.seen, path) {
		return
	}
	t.seen = append(t.seen, path)
	if text, err := t.files.Read(path); err == nil {
		t.found = append(t.found, source{path, dialect, text})
		t.scan(text, dialect)
	}
}

func (t *trail) scan(text, dialect string) {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(strings.TrimSpace(line), "#") {
			continue
		}
		if m := assignment.FindStringSubmatch(line); m != nil {
			t.values[m[1]] = t.expand(m[2])
		} else if m := defaultValue.FindStringSubmatch(line); m != nil && t.values[m[1]] == "" {
			t.values[m[1]] = t.expand(m[2])
		}
		for _, m := range dotCommand.FindAllStringSubmatch(line, -1) {
			t.follow(t.expand(m[1]+m[2]+m[3]), dialect)
		}
	}
}

// expand leaves a "$" where it does not know the value.
func (t *trail) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if value, ok := t.values[name]; ok && len(value) < 4096 {
			return value
		}
		return "$"
	})
}
