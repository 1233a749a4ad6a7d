// Package systemctl reads what systemd has loaded for a unit.
package systemctl

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

const showLimit = 10 * time.Second

// Properties are what `systemctl show` says of a unit. One that it prints
// several times has a line for each.
type Properties map[string]string

// Show asks for the named properties. Those that this systemd lacks are empty.
func Show(ctx context.Context, unit string, names ...string) (Properties, error) {
	shown, err := show(ctx, []string{unit}, names)
	return Parse(shown), err
}

// ShowAll is Show for any number of units, in one call. Each answer also has the
// unit's Id.
func ShowAll(ctx context.Context, units []string, names ...string) (all []Properties, err error) {
	if len(units) == 0 {
		return nil, nil
	}
	shown, err := show(ctx, units, append([]string{"Id"}, names...))
	if err != nil {
		return nil, err
	}
	for block := range strings.SplitSeq(shown, "\n\n") {
		all = append(all, Parse(block))
	}
	return all, nil
}

func show(ctx context.Context, units, names []string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, showLimit)
	defer cancel()
	var complaint strings.Builder
	args := append([]string{"show", "--property=" + strings.Join(names, ","), "--"}, units...)
	cmd := exec.CommandContext(ctx, "systemctl", args...)
	cmd.Env, cmd.Stderr, cmd.WaitDelay = ChildEnv(), &complaint, time.Second
	out, err := cmd.Output()
	if err == nil {
		return string(out), nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return "", fmt.Errorf("systemctl show %s: %w: %.1024q", strings.Join(units, " "), err, strings.TrimSpace(complaint.String()))
}

// ChildEnv is our environment, less what would let a child speak for our unit.
func ChildEnv() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool {
		name, _, _ := strings.Cut(v, "=")
		return name == "NOTIFY_SOCKET" || name == "WATCHDOG_USEC" || name == "WATCHDOG_PID"
	})
}

// Parse reads the output of `systemctl show`.
func Parse(shown string) Properties {
	p := Properties{}
	for line := range strings.Lines(shown) {
		name, value, _ := strings.Cut(line, "=")
		if name == "EnvironmentFile" { // as older releases print it
			name = "EnvironmentFiles"
		}
		p[name] = strings.TrimSpace(p[name] + "\n" + value)
	}
	return p
}

// Runs reports whether ActiveState shows a unit that is up, or on its way up.
func (p Properties) Runs() bool {
	return slices.Contains([]string{"active", "activating", "reloading", "refreshing"}, p["ActiveState"])
}

// A Command is one line of an Exec setting.
type Command struct {
	// Line has its words joined by spaces, and its variables unexpanded.
	Line    string
	MayFail bool
}

var shownCommand = regexp.MustCompile(`argv\[\]=(.*) ; ignore_errors=(yes|no)`)

// Commands returns those of a setting such as ExecStop. One that is shown in an
// unknown form is returned as it is, so that it cannot pass for none.
func (p Properties) Commands(setting string) (all []Command) {
	for line := range strings.Lines(p[setting]) {
		c := Command{Line: strings.TrimSpace(line)}
		if m := shownCommand.FindStringSubmatch(line); m != nil {
			c = Command{m[1], m[2] == "yes"}
		}
		all = append(all, c)
	}
	return all
}

// A File is one EnvironmentFile= line.
type File struct {
	// Pattern is a path, which may have wildcards.
	Pattern  string
	Optional bool
}

// Matches reports whether the line names path. As in glob(3), a wildcard leaves
// out hidden files, and a bad pattern matches nothing.
func (f File) Matches(path string) bool {
	hidden := func(path string) bool { return strings.HasPrefix(filepath.Base(path), ".") }
	ok, _ := filepath.Match(f.Pattern, path)
	return ok && (hidden(f.Pattern) || !hidden(path))
}

// Paths returns the files that it names and that exist, in order.
func (f File) Paths() []string {
	paths, _ := filepath.Glob(f.Pattern)
	return slices.DeleteFunc(paths, func(path string) bool { return !f.Matches(path) })
}

var shownFile = regexp.MustCompile(`(?m)^(.*) \(ignore_errors=(yes|no)\)$`)

// EnvironmentFiles returns them in the order in which systemd reads them.
func (p Properties) EnvironmentFiles() (all []File) {
	for _, m := range shownFile.FindAllStringSubmatch(p["EnvironmentFiles"], -1) {
		all = append(all, File{m[1], m[2] == "yes"})
	}
	return all
}

var (
	shownWord    = regexp.MustCompile(`"((?:[^"\\]|\\.)*)"|(\S+)`)
	shownEscapes = strings.NewReplacer(`\\`, `\`, `\"`, `"`, `\$`, `$`, "\\`", "`", `\n`, "\n", `\t`, "\t", `\r`, "\r")
)

// Words returns the entries of lists such as Environment.
func (p Properties) Words(names ...string) (all []string) {
	for _, name := range names {
		for _, m := range shownWord.FindAllStringSubmatch(p[name], -1) {
			all = append(all, shownEscapes.Replace(m[1])+m[2])
		}
	}
	return all
}
