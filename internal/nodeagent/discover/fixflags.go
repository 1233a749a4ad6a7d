package discover

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/nodeagent/discover/script"
	"github.com/attrctl/attrctl/internal/nodeagent/fix"
)

// fixFlags moves attributes that no file can change into one, and literal resources
// with them. It returns the layout's error if that is of another kind.
func (f *fixer) fixFlags() error {
	layout, _, err := f.Layout()
	switch {
	case errors.As(err, new(notInFileError)):
		f.moveAttributes()
	case err != nil || layout.Layout != "files":
		return err
	}
	f.moveResources()
	return nil
}

// moveResources leaves those that are computed or detected, which are meant to follow the hardware.
func (f *fixer) moveResources() {
	const flag = "resources"
	if f.nextFlag(flag).origin != argument || f.pointedAt(flag) != "" {
		return
	}
	running := f.Agent.flag(flag)
	if path, inFile := running.file(); inFile {
		f.replaceLiteral(flag, path)
		f.replaceArgument(flag, path)
		f.require(flag, path)
	} else if path := f.fileFor(flag); f.replaceLiteral(flag, path) {
		f.create(path, running.value, "hold the resources that the agent runs with")
		f.faults = append(f.faults, "the agent has a literal --resources on its command line, so its static resources cannot be changed")
		f.require(flag, path)
	}
}

var notInName = regexp.MustCompile(`[^\w.-]`)

// fileFor names a flag's file after the service, since a host may have several agents.
func (h Host) fileFor(flag string) string {
	name := h.Unit.Name
	switch h.manager() {
	case byRunit:
		name = base(h.RunitDir)
	case bySupervisord:
		name = h.Agent.getenv(supervisorProcess)
	}
	return "/etc/mesos/" + notInName.ReplaceAllString(name, "-") + "." + flag
}

func (f *fixer) moveAttributes() {
	const flag = "attributes"
	// The agent runs on a file already if another tool has undone an earlier fix.
	running := f.Agent.flag(flag)
	path, inFile := running.file()
	if !inFile {
		path = f.fileFor(flag)
		f.create(path, running.value, "hold the attributes that the agent runs with")
	}
	switch {
	case f.nextFlag(flag).origin == argument:
		f.replaceLiteral(flag, path)
		if f.pointedAt(flag) != path {
			f.replaceArgument(flag, path)
		}
	case len(f.written(flag)) > 0: // a flag that is given twice stops the agent
	case f.unitGivesVariable():
		variable := "MESOS_ATTRIBUTES=file://" + path
		f.set("start the agent on that file", "Environment="+variable)
		f.Unit.Environment = []string{variable}
	default:
		f.addArgument(path)
	}
	f.require(flag, path)
}

// require reads the edits back, and refuses them unless the next start takes the flag from that file.
func (f *fixer) require(flag, path string) {
	if f.pointedAt(flag) != path {
		f.refuse("no place was found where the %s that the agent runs with can be replaced; its service may have been edited since it started", flag)
	}
}

// unitGivesVariable reports whether MESOS_ATTRIBUTES in the unit would reach the agent.
func (f *fixer) unitGivesVariable() bool {
	// systemd gives each unit this variable, which sudo and the like would have dropped.
	passedOn := f.startedDirectly() || f.Agent.getenv("INVOCATION_ID") != ""
	inUnit := Process{Env: f.Unit.Environment}
	// Of two spellings, Mesos keeps the one in lower case.
	usual := inUnit.flag("attributes").value == inUnit.getenv("MESOS_ATTRIBUTES")
	mentioned := slices.ContainsFunc(f.sources(), func(s source) bool { return strings.Contains(strings.ToUpper(s.code()), "MESOS_ATTRIBUTES") })
	fromUnit := f.Agent.flag("attributes") == inUnit.flag("attributes") || f.wasUndone("attributes")
	return f.manager() == bySystemd && passedOn && usual && !mentioned && fromUnit
}

var unquoted = strings.NewReplacer(`"`, "", "'", "", `\`, "").Replace

// replaceLiteral points a flag at a file wherever it is written out with the value
// that the agent runs with. In the unit's command, a plain variable will do too.
func (f *fixer) replaceLiteral(flag, path string) (found bool) {
	spelt := func(value string) *regexp.Regexp {
		return regexp.MustCompile(strings.ReplaceAll(`(--`+flag+`=(?:"V"|'V'|\\"V\\"|V))(?:[\s"']|\\\n|$)`, "V", value))
	}
	replace := func(text string, pattern *regexp.Regexp) string {
		for _, at := range slices.Backward(pattern.FindAllStringSubmatchIndex(source{text: text}.code(), -1)) {
			text = text[:at[2]] + "--" + flag + "=file://" + path + text[at[3]:]
		}
		return text
	}
	literal := regexp.QuoteMeta(strings.ToValidUTF8(f.value(flag), "?"))
	if literal == "" {
		literal = `\x00` // an empty value would match the start of any that is in quotes
	}
	inUnit := literal
	if f.wasUndone(flag) {
		inUnit = `[^\s"'\\]+`
	} else if flag == "attributes" {
		inUnit = `(?:` + literal + `|\$\{\w+\})`
	}
	command := cmp.Or(f.execStart, f.unitCommand())
	if next := replace(command, spelt(inUnit)); next != command {
		f.execStart, f.Unit.Command, found = next, unquoted(next), true
	}
	for _, s := range f.sources() {
		if text := replace(s.text, spelt(literal)); text != s.text {
			f.rewrite(s, text, "take the agent's "+flag+" from that file")
			found = true
		}
	}
	return found
}

var (
	execStartLine = regexp.MustCompile(`(?m)^[ \t]*ExecStart[ \t]*=[ \t]*(.*?)[ \t\r]*$`)
	unitComment   = regexp.MustCompile(`(?m)^[ \t]*[#;].*\n`)
)

// unitCommand returns ExecStart= as it is written, since systemctl shows it without
// its quotes. It is empty unless the unit has just one.
func (f *fixer) unitCommand() string {
	var commands []string
	for _, s := range f.unitFiles() {
		text := strings.ReplaceAll(unitComment.ReplaceAllString(strings.ReplaceAll(s.text, "\r\n", "\n"), ""), "\\\n", " ")
		for _, m := range execStartLine.FindAllStringSubmatch(text, -1) {
			if commands = append(commands, m[1]); m[1] == "" {
				commands = nil
			}
		}
	}
	if len(commands) != 1 {
		return ""
	}
	return commands[0]
}

// replaceArgument points a flag at a file in each command that starts the agent. A value
// that is written out and is not the agent's is a pending edit, unless the agent runs on a file.
func (f *fixer) replaceArgument(flag, path string) {
	running := f.Agent.flag(flag)
	_, inFile := running.file()
	f.editLaunches("take the agent's "+flag+" from that file, whatever the script would make of them", func(l script.Launch) (script.Word, string) {
		for _, w := range l.Args {
			value, ok := strings.CutPrefix(unquoted(w.Text), "--"+flag+"=")
			if ok && (inFile || value == running.value || strings.ContainsAny(value, "$`")) {
				return w, "--" + flag + "=file://" + path
			}
		}
		return script.Word{}, ""
	})
}

var namesAnAgent = regexp.MustCompile(`(?i)agent|slave`)

// addArgument gives each command that starts the agent the flag, which beats any variable.
func (f *fixer) addArgument(path string) {
	f.editLaunches("take the agent's attributes from that file", func(l script.Launch) (script.Word, string) {
		// A program that is the script's argument may also be the master.
		if !namesAnAgent.MatchString(l.Program.Text) {
			return script.Word{}, ""
		}
		return l.Program, l.Program.Text + " --attributes=file://" + path
	})
}

// editLaunches replaces one word in each command that starts the agent, or does
// nothing if edit has no text for one of them.
func (f *fixer) editLaunches(why string, edit func(script.Launch) (old script.Word, text string)) {
	launches := f.trace().Launches
	if slices.ContainsFunc(launches, func(l script.Launch) bool { _, text := edit(l); return text == "" || l.Path == "" }) {
		return
	}
	// From the end, so that offsets hold.
	slices.SortFunc(launches, func(a, b script.Launch) int { return b.Program.Start - a.Program.Start })
	for _, s := range f.sources() {
		for _, l := range launches {
			if old, text := edit(l); l.Path == s.path && s.dialect == shell && text != old.Text {
				next := s.text[:old.Start] + text + s.text[old.Start+len(old.Text):]
				f.rewrite(s, next, why)
				s.text = next
			}
		}
	}
}

// edited is the host's files with a fixer's edits so far.
type edited struct {
	Files
	scripts *[]fix.Edit
}

func (e edited) Read(path string) (string, error) {
	for _, edit := range *e.scripts {
		if edit.Path == path {
			return edit.New, nil
		}
	}
	return e.Files.Read(path)
}

// rewrite edits one of the site's files.
func (f *fixer) rewrite(s source, text, why string) {
	i := slices.IndexFunc(f.scripts, func(e fix.Edit) bool { return e.Path == s.path })
	if i < 0 {
		i, f.scripts = len(f.scripts), append(f.scripts, fix.Edit{Path: s.path, Exists: true, Old: s.text})
		if f.manager() == bySystemd && strings.Contains(f.Unit.Name, "@") {
			f.refuse("%s may also start other instances of the unit %s, which must not share a file of attributes", s.path, f.Unit.Name)
		}
	}
	e := &f.scripts[i]
	if e.New = text; !slices.Contains(e.Why, why) {
		e.Why = append(e.Why, why)
	}
}
