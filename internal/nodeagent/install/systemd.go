//go:build unix

package install

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/sys/atomicfile"
)

var (
	//go:embed nodeagent.service
	unitFile string
	//go:embed nodeagent-prestart.conf
	dropInFile string
)

const (
	// dropInName is the name of the drop-in on the Mesos agent's unit.
	dropInName = "nodeagent-prestart.conf"

	unit = Name + ".service"
	// These are the paths in the two files.
	linuxProgram = "/usr/bin/nodeagent"
	linuxConfig  = "/etc/nodeagent/nodeagent.yaml"
)

type systemd struct {
	unit script
	// packaged lists the places where a package may have put the unit.
	packaged []string
	run      runner
}

func (d systemd) Install(ctx context.Context, s Spec) (notes []string, err error) {
	if err := s.checkPaths(); err != nil {
		return nil, err
	}
	_, foreign, err := d.unit.read()
	if err != nil {
		return nil, err
	}
	text := ""
	switch packaged := d.packagedUnit(); {
	case foreign:
		notes = append(notes, d.unit.path+" is the site's own, and is left as it is")
	case packaged != "" && s.Config != linuxConfig:
		return nil, fmt.Errorf("the packaged unit %s reads %s; move the config there", packaged, linuxConfig)
	case packaged != "":
		s.Program = linuxProgram
	case strings.ContainsAny(s.Program, `"'\$`):
		return nil, fmt.Errorf("systemd cannot run a program whose path has a quote, a backslash or a dollar sign, as %q has; move it", s.Program)
	default:
		text = s.fillUnit(unitFile)
	}
	wrote, err := d.unit.put(text)
	if err != nil {
		return nil, err
	}
	note, err := d.putDropIn(ctx, s)
	if err != nil {
		return nil, err
	}
	if err := d.systemctl(ctx, "daemon-reload"); err != nil {
		return nil, err
	}
	if err := d.systemctl(ctx, "enable", unit); err != nil {
		return nil, err
	}
	verb := "start"
	if wrote {
		verb = "restart"
	}
	return append(notes, note), d.systemctl(ctx, verb, unit)
}

// putDropIn leaves the drop-in on the agent's unit, and on no other.
func (d systemd) putDropIn(ctx context.Context, s Spec) (note string, err error) {
	if s.AgentUnit == "" {
		return "agent.service names no systemd unit, so " + callPrestart, d.removeDropIns("")
	}
	out, err := d.run(ctx, "systemctl", "--version")
	if err != nil {
		return "", err
	}
	text, note := s.fillUnit(dropInFile), "`nodeagent prestart` runs before each start of "+s.AgentUnit
	var version int
	if _, err := fmt.Sscanf(out, "systemd %d", &version); err == nil && version < 231 {
		text = strings.ReplaceAll(text, "=-+", "=-")
		note += "; if that unit has User=, this old systemd also needs PermissionsStartOnly=true there"
	}
	path := filepath.Join(filepath.Dir(d.unit.path), s.AgentUnit+".d", dropInName)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	if err := atomicfile.Write(path, []byte(text), 0o644); err != nil {
		return "", err
	}
	return note, d.removeDropIns(path)
}

// removeDropIns removes every drop-in of ours but keep. It looks for them, because the
// config that named the unit may have changed or gone.
func (d systemd) removeDropIns(keep string) error {
	paths, err := filepath.Glob(filepath.Join(filepath.Dir(d.unit.path), "*.service.d", dropInName))
	for _, path := range paths {
		if path != keep {
			err = errors.Join(err, os.Remove(path))
			_ = os.Remove(filepath.Dir(path)) // it stays if it holds the site's drop-ins
		}
	}
	return err
}

func (d systemd) Start(ctx context.Context) error { return d.systemctl(ctx, "start", unit) }

func (d systemd) Stop(ctx context.Context) error {
	if !exists(d.unit.path) && d.packagedUnit() == "" {
		return nil
	}
	return d.systemctl(ctx, "stop", unit)
}

func (d systemd) Remove(ctx context.Context) error {
	if err := d.removeDropIns(""); err != nil {
		return err
	}
	if _, err := d.unit.put(""); err != nil {
		return err
	}
	if exists(d.unit.path) || d.packagedUnit() != "" {
		if err := d.systemctl(ctx, "disable", unit); err != nil {
			return err
		}
	}
	return d.systemctl(ctx, "daemon-reload")
}

func (d systemd) packagedUnit() string {
	if i := slices.IndexFunc(d.packaged, exists); i >= 0 {
		return d.packaged[i]
	}
	return ""
}

func (d systemd) systemctl(ctx context.Context, args ...string) error {
	_, err := d.run(ctx, append([]string{"systemctl", "--no-ask-password"}, args...)...)
	return err
}

func (s Spec) fillUnit(text string) string {
	return strings.NewReplacer(linuxProgram, unitWord(s.Program), linuxConfig, unitWord(s.Config)).Replace(text)
}

// unitWord makes text one word of a unit's command line. A brace is escaped for
// the sake of kardianos/service, which reads the unit as a template.
func unitWord(text string) string {
	if plain(text) {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`, `$`, `$$`, `{`, `\x7b`).Replace(text) + `"`
}
