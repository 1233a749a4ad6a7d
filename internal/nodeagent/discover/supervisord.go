package discover

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/internal/nodeagent"
)

// supervisord gives these to each process that it starts.
const (
	supervisorProcess = "SUPERVISOR_PROCESS_NAME"
	supervisorGroup   = "SUPERVISOR_GROUP_NAME"
)

// A supervisor is the supervisord above the agent, with what its config says.
type supervisor struct {
	Process
	config   string
	sections map[string]map[string]string
	// program is the agent's section, or nil if that was not found.
	program map[string]string
}

var configOption = regexp.MustCompile(`(?:^|\x00)(?:-c\x00?|--configuration[=\x00])([^\x00]+)`)

func (h Host) supervisord() supervisor {
	s := supervisor{sections: map[string]map[string]string{}}
	s.Process, _ = h.above("supervisord")
	candidates := []string{"/etc/supervisord.conf", "/etc/supervisor/supervisord.conf"}
	if m := configOption.FindStringSubmatch(strings.Join(s.Args, "\x00")); m != nil {
		candidates = m[1:]
	}
	for _, file := range candidates {
		if text, err := h.Files.Read(file); err == nil && absolute(file) {
			s.config = file
			s.parse(text)
			break
		}
	}
	for pattern := range strings.FieldsSeq(s.sections["include"]["files"]) {
		if pattern = strings.TrimPrefix(pattern, "%(here)s/"); !absolute(pattern) {
			pattern = path.Join(path.Dir(s.config), pattern)
		}
		for _, name := range h.Files.List(path.Dir(pattern)) {
			if ok, _ := path.Match(path.Base(pattern), name); ok {
				text, _ := h.Files.Read(path.Join(path.Dir(pattern), name))
				s.parse(text)
			}
		}
	}
	if s.program = s.sections["program:"+h.Agent.getenv(supervisorProcess)]; s.program == nil {
		s.program = s.sections["program:"+h.Agent.getenv(supervisorGroup)]
	}
	return s
}

var (
	iniComment = regexp.MustCompile(`^\s*[#;].*|\s[#;].*`)
	iniSetting = regexp.MustCompile(`^([^=:]+?)\s*[=:]\s*(.*)`)
)

// parse reads a file of Python's configparser, in which an indented line goes on with a value.
func (s supervisor) parse(text string) {
	section, key := map[string]string{}, ""
	for line := range strings.Lines(text) {
		line = strings.TrimRight(iniComment.ReplaceAllString(line, ""), " \t\r\n")
		switch m := iniSetting.FindStringSubmatch(strings.TrimSpace(line)); {
		case line == "":
		case line[0] == '[':
			name := strings.Trim(line, "[]")
			if s.sections[name] == nil {
				s.sections[name] = map[string]string{}
			}
			section, key = s.sections[name], ""
		case key != "" && (line[0] == ' ' || line[0] == '\t'):
			section[key] += line
		case m != nil:
			key = strings.ToLower(m[1])
			section[key] = m[2]
		}
	}
}

// supervisordService gives supervisorctl's commands.
func (h Host) supervisordService() (nodeagent.ServiceConfig, string, error) {
	s, name := h.supervisord(), h.Agent.getenv(supervisorProcess)
	if s.program == nil {
		return nodeagent.ServiceConfig{}, "", fmt.Errorf("supervisord runs the agent as %s, but [program:%[1]s] was not found in its config; use the command manager with supervisorctl", name)
	}
	ctl := "supervisorctl"
	if i := slices.IndexFunc(s.Args, func(arg string) bool { return absolute(arg) && base(arg) == "supervisord" }); i >= 0 {
		ctl = path.Join(path.Dir(s.Args[i]), ctl)
	}
	target := cmp.Or(h.Agent.getenv(supervisorGroup), name) + ":" + name
	c := nodeagent.ServiceConfig{Manager: "command", Start: []string{ctl, "-c", s.config, "start", target}, Stop: []string{ctl, "-c", s.config, "stop", target}}
	return c, "supervisord runs the agent as this program", s.check(name, h.Agent.Parent)
}

func (s supervisor) check(name string, agentsParent int) error {
	var errs []error
	refuse := func(what, fix string) {
		errs = append(errs, fmt.Errorf("supervisord's program %s %s; %s, which takes a restart of the agent", name, what, fix))
	}
	if s.PID != agentsParent {
		refuse("does not exec the agent, so a stop would leave it running", "add exec")
	}
	signal := strings.TrimPrefix(strings.ToUpper(cmp.Or(s.program["stopsignal"], "TERM")), "SIG")
	if !slices.Contains([]string{"TERM", "INT", "KILL", "15", "2", "9"}, signal) {
		refuse("is stopped with "+signal+", which may end the tasks", "set stopsignal=TERM")
	}
	if slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(s.program["stopasgroup"])) {
		refuse("has stopasgroup, which also signals the `docker run` of an executor", "turn it off")
	}
	// supervisorctl returns only once these have passed, and a start has 20 seconds.
	if seconds, _ := strconv.Atoi(s.program["startsecs"]); seconds > 15 {
		refuse("has a startsecs that outlasts agent.start_timeout", "lower it")
	}
	if s.sections["supervisorctl"] == nil || s.sections["rpcinterface:supervisor"] == nil {
		refuse("cannot be reached by supervisorctl", "add [supervisorctl] and [rpcinterface:supervisor] to "+s.config)
	}
	return errors.Join(errs...)
}
