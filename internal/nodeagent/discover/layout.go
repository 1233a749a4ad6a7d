package discover

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/nodeagent"
)

const (
	wrapperPath    = "/usr/bin/mesos-init-wrapper"
	dcosAttributes = "/var/lib/dcos/mesos-slave-common"
	dcosResources  = "/var/lib/dcos/mesos-resources"
)

// Layout returns where the agent's attributes are kept, and how that is known.
func (h Host) Layout() (_ nodeagent.LayoutConfig, evidence string, _ error) {
	var none nodeagent.LayoutConfig
	if h.Agent.PID == 0 {
		return none, "", ErrNoAgent
	}
	attrs := h.nextFlag("attributes")
	_, inFile := attrs.file()
	if h.manager() == byContainer && !inFile {
		return none, "", errors.New("the agent's flags are among its container's settings, which cannot change while that container exists; " +
			"mount a directory of the host there, and give --attributes=file:// a path in it")
	}
	wrapper, dir, err := h.wrapper()
	switch {
	case err != nil:
		return none, "", err
	case wrapper != "":
		return h.wrapperLayout(wrapper, dir)
	case inFile:
		return h.filesLayout()
	case attrs.origin == argument:
		return none, "", errLiteral
	case h.OS == "linux" && strings.HasPrefix(h.Unit.Name, "dcos-mesos-slave"):
		return h.dcosLayout()
	}
	c, evidence, err := h.envLayout(h.sources())
	if err == nil && h.TryLayout != nil && c.Dialect == shell {
		if err := h.TryLayout(nodeagent.AgentConfig{WorkDir: h.value("work_dir"), Config: c}); err != nil {
			return none, "", notInFileError("MESOS_ATTRIBUTES cannot be changed in " + c.Path + ": " + err.Error())
		}
	}
	return c, evidence, err
}

// A notInFileError says why no file holds the attributes in a form that can be
// edited. The cure is to point the flag at a file of its own.
type notInFileError string

func (e notInFileError) Error() string { return string(e) }

const errLiteral notInFileError = "the agent has a literal --attributes on its command line, which no file can change"

var flagDirectory = regexp.MustCompile(`(?m)^\s*(?:local\s+)?etc_(slave|agent)=["']?(/[^\s"'$]+)["']?\s*$`)

// wrapper returns the mesos-init-wrapper that started the agent, if one did,
// and the directory that it reads. A package may install other directories beside it.
func (h Host) wrapper() (program, dir string, err error) {
	words := h.command()
	i := slices.IndexFunc(words, func(w string) bool { return base(w) == base(wrapperPath) })
	if program = wrapperPath; i >= 0 {
		program = words[i]
	}
	text, err := h.Files.Read(program)
	for _, m := range flagDirectory.FindAllStringSubmatch(text, -1) {
		if dir == "" || slices.Contains(words, m[1]) {
			dir = m[2]
		}
	}
	switch {
	case i >= 0 && err != nil:
		return "", "", fmt.Errorf("read the agent's wrapper: %w", err)
	case dir == "": // a script of the site's own may have that name
		return "", "", nil
	case i < 0 && !h.trace().Reads(program) && (h.startedDirectly() || !h.startedFrom(dir)):
		return "", "", nil
	}
	return program, dir, nil
}

// startedDirectly reports whether the unit's command is the agent's own program.
func (h Host) startedDirectly() bool {
	words := h.command()
	return len(words) > 0 && slices.Index(h.Agent.Args, words[0]) == 0
}

// startedFrom reports whether the agent's arguments are those of a flag directory.
// The wrapper ends in exec, so where no unit names it, that is its only trace.
func (h Host) startedFrom(dir string) (matched bool) {
	for _, name := range h.Files.List(dir) {
		text, err := h.Files.Read(dir + "/" + name)
		if err != nil || strings.ContainsAny(name[:1], ".?") {
			continue
		}
		if h.Agent.flag(name) != (setting{strings.TrimSpace(text), argument}) {
			return false
		}
		matched = true
	}
	return matched
}

func (h Host) wrapperLayout(wrapper, dir string) (nodeagent.LayoutConfig, string, error) {
	if h.Agent.flag("attributes").origin == variable {
		all := h.unitSources()
		fromUnit := len(all)
		for _, name := range []string{"mesos", path.Base(dir)} {
			text, _ := h.Files.Read("/etc/default/" + name)
			all = append(all, source{"/etc/default/" + name, shell, text})
		}
		// The directory's layout sees the defaults files too, but not the unit's. It
		// alone sees an edit in the directory, which a restart would take up unchecked.
		isFlag := func(name string) bool { return !strings.HasPrefix(name, ".") }
		if lastToSet(all, "attributes") < fromUnit || !slices.ContainsFunc(h.Files.List(dir), isFlag) {
			return h.envLayout(all)
		}
	}
	return nodeagent.LayoutConfig{Layout: "flagdir", Path: dir}, wrapper + " reads this directory", h.checkShared(dir)
}

func (h Host) filesLayout() (nodeagent.LayoutConfig, string, error) {
	c, evidence := nodeagent.LayoutConfig{Layout: "files"}, "the agent is started with file:// flags"
	c.Attributes = h.pointedAt("attributes")
	if c.Resources = h.pointedAt("resources"); c.Resources == "" {
		evidence = "the agent's attributes flag is a file://; its resources flag is not, so static resources cannot be changed"
	}
	if !absolute(c.Attributes) || c.Resources != "" && !absolute(c.Resources) {
		return c, "", errors.New("a file:// flag of the agent is relative to where it was started; write file:// and an absolute path")
	}
	for _, s := range append(h.unitFiles(), h.sources()...) {
		if strings.Contains(s.code(), "file://"+c.Attributes) && s.path != "" {
			c.Sources = append(c.Sources, s.path)
		}
	}
	return c, evidence, h.checkShared(c.Attributes, c.Resources)
}

// pointedAt returns the file of a file:// flag, and nothing for any other.
func (h Host) pointedAt(flag string) string {
	if file, ok := h.nextFlag(flag).file(); ok {
		return file
	}
	return ""
}

func (h Host) dcosLayout() (nodeagent.LayoutConfig, string, error) {
	c := nodeagent.LayoutConfig{Layout: "envfile", Dialect: systemd, Path: dcosAttributes, Sources: h.Unit.EnvironmentFiles}
	if !slices.Contains(c.Sources, dcosAttributes) {
		return c, "", fmt.Errorf("the unit %s does not read %s, where DC/OS keeps a site's attributes", h.Unit.Name, dcosAttributes)
	}
	if slices.Contains(c.Sources, dcosResources) {
		c.Resources = dcosResources
	}
	return c, "DC/OS keeps a site's settings in these files, and the unit reads its sources in this order", nil
}

func lastToSet(all []source, flag string) int {
	for i, s := range slices.Backward(all) {
		if s.sets(flag) {
			return i
		}
	}
	return -1
}

func (h Host) envLayout(all []source) (nodeagent.LayoutConfig, string, error) {
	var none nodeagent.LayoutConfig
	i, evidence := lastToSet(all, "attributes"), "this is the last file to set MESOS_ATTRIBUTES before the agent starts"
	if i < 0 && h.nextFlag("attributes").origin == variable {
		return none, "", notInFileError("the agent has MESOS_ATTRIBUTES, but from no file that could be found")
	}
	if i < 0 {
		i, evidence = lastToSet(all, `\w+`), "no file sets MESOS_ATTRIBUTES yet, and this is the last to set the agent's other flags"
	}
	// A line that is added to the script that starts the agent would come too late.
	if i < 0 || !all[i].sets("attributes") && h.trace().LaunchesIn(all[i].path) {
		return none, "", notInFileError("no file was found that gives the agent its flags")
	}
	c := nodeagent.LayoutConfig{Layout: "envfile", Dialect: all[i].dialect, Path: all[i].path}
	if j := lastToSet(all, "resources"); j >= 0 && j != i && all[j].dialect == c.Dialect {
		c.Resources = all[j].path
	}
	for _, s := range all {
		// Any of a unit's files may gain a setting. Scripts that set no flag are
		// left out, since they hold code that cannot be read without running it.
		if s.dialect == c.Dialect && (s.dialect == systemd || s.sets(`\w+`)) {
			c.Sources = append(c.Sources, s.path)
		}
	}
	if len(c.Sources) == 1 {
		c.Sources = nil
	}
	return c, evidence, h.checkShared(c.Path, c.Resources)
}

// fileFix shows how to move the attributes into a file, with no change to them.
func (h Host) fileFix() string {
	value := h.Agent.flag("attributes").value
	file := cmp.Or(map[string]string{"freebsd": "/usr/local/etc/mesos/attributes", "windows": `C:\ProgramData\mesos\attributes`}[h.OS], "/etc/mesos/attributes")
	write := fmt.Sprintf("mkdir -p %s && printf %%s '%s' > %s", path.Dir(file), strings.ReplaceAll(value, "'", `'\''`), file)
	if h.OS == "windows" {
		// PowerShell ends a string at a curly quote too.
		write = fmt.Sprintf("New-Item -Force %s -Value '%s'", file, regexp.MustCompile("['\u2018-\u201b]").ReplaceAllString(value, "$0$0"))
	}
	return fmt.Sprintf("Keep the attributes in a file:\n    %s\nand have the agent started with\n    --attributes=file://%s\n"+
		"That takes effect at its next start, and the same attributes keep its ID. Then run `nodeagent init --force`.", write, file)
}

// Overridden says why the agent would not take its attributes from c. It
// returns nil if that cannot be shown.
func (h Host) Overridden(c nodeagent.LayoutConfig) error {
	found, evidence, err := h.Layout()
	attrs := h.nextFlag("attributes")
	_, inFile := attrs.file()
	same := func(a, b string) bool {
		return path.Clean(a) == path.Clean(b) || h.OS == "windows" && strings.EqualFold(strings.ReplaceAll(a, `\`, "/"), strings.ReplaceAll(b, `\`, "/"))
	}
	switch {
	case c.Layout == "flagdir" && h.startedDirectly():
		return fmt.Errorf("the unit %s starts the agent with no wrapper, so nothing reads %s", h.Unit.Name, c.Path)
	case c.Layout == "flagdir":
		if err == nil && found.Layout == "flagdir" && !same(found.Path, c.Path) {
			return fmt.Errorf("the agent's flags come from %s, not %s: %s", found.Path, c.Path, evidence)
		}
	case attrs.origin == argument && !inFile && err != nil:
		return errLiteral
	case c.Layout == "files":
		for _, f := range [][2]string{{"attributes", cmp.Or(c.Attributes, c.Path+"/attributes")}, {"resources", c.Resources}} {
			flag, want := f[0], f[1]
			// On Windows the flag may be in the environment, which cannot be read.
			unseen := h.OS == "windows" && h.Agent.flag(flag).origin == unset
			if want != "" && !unseen && !same(h.pointedAt(flag), want) {
				return fmt.Errorf("the agent was not started with --%s=file://%s", flag, want)
			}
		}
	case attrs.origin == argument:
		return fmt.Errorf("the agent has --attributes on its command line, which beats MESOS_ATTRIBUTES in %s", c.Path)
	case err == nil && found.Layout == "envfile" && !same(found.Path, c.Path):
		all := h.sources()
		if ours := slices.IndexFunc(all, func(s source) bool { return same(s.path, c.Path) }); ours >= 0 && lastToSet(all, "attributes") > ours {
			return fmt.Errorf("%s is read after %s, and sets MESOS_ATTRIBUTES too", found.Path, c.Path)
		}
	}
	return nil
}
