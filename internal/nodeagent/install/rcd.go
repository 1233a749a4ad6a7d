//go:build unix

package install

import (
	"context"
	_ "embed"
	"strings"
)

//go:embed nodeagent.rc
var rcFile string

// These are the paths in the script.
const (
	bsdProgram = "/usr/local/bin/nodeagent"
	bsdConfig  = "/usr/local/etc/nodeagent/nodeagent.yaml"
)

type rcd struct {
	script script
	run    runner
}

func (d rcd) Install(ctx context.Context, s Spec) (notes []string, err error) {
	if err := s.checkPaths(); err != nil {
		return nil, err
	}
	wrote, err := d.script.put(s.fillScript())
	if err != nil {
		return nil, err
	}
	if _, foreign, _ := d.script.read(); foreign {
		notes = append(notes, d.script.path+" is a package's or the site's own, and is left as it is; nodeagent_config in rc.conf gives it another config")
	}
	if _, err := d.run(ctx, "sysrc", Name+"_enable=YES"); err != nil {
		return nil, err
	}
	if wrote {
		if err := d.Stop(ctx); err != nil {
			return nil, err
		}
	}
	return append(notes, "`nodeagent prestart` runs at boot, ahead of the scripts that require DAEMON or LOGIN; for other starts, "+callPrestart), d.Start(ctx)
}

func (d rcd) running(ctx context.Context) bool {
	_, err := d.run(ctx, "service", Name, "onestatus")
	return err == nil
}

func (d rcd) Start(ctx context.Context) (err error) {
	if !d.running(ctx) {
		_, err = d.run(ctx, "service", Name, "onestart")
	}
	return err
}

func (d rcd) Stop(ctx context.Context) (err error) {
	if d.running(ctx) {
		_, err = d.run(ctx, "service", Name, "onestop")
	}
	return err
}

func (d rcd) Remove(ctx context.Context) error {
	if _, err := d.script.put(""); err != nil {
		return err
	}
	// With -i, a variable that is not set is no error.
	_, err := d.run(ctx, "sysrc", "-i", "-x", Name+"_enable")
	return err
}

func (s Spec) fillScript() string {
	return strings.NewReplacer(bsdProgram, shellWord(s.Program), bsdConfig, shellWord(s.Config)).Replace(rcFile)
}

// shellWord makes text one word of a script. Braces are kept apart for the sake
// of kardianos/service, which reads the script as a template.
func shellWord(text string) string {
	if plain(text) {
		return text
	}
	return "'" + strings.NewReplacer(`'`, `'\''`, `{`, `{''`).Replace(text) + "'"
}
