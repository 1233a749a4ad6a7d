package service

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/attrctl/attrctl/internal/sys/systemctl"
	"github.com/attrctl/attrctl/restart"
)

// scriptBytes is as much of a script as is taken to define it.
const scriptBytes = 1 << 20

// Describe gives the two commands, and the text of the scripts that they name.
func (c *commands) Describe(context.Context) (restart.Description, error) {
	definition := fmt.Appendf(nil, "%q %q", c.start, c.stop)
	for _, word := range slices.Concat(c.start, c.stop) {
		definition = append(definition, scriptText(word)...)
	}
	return restart.Description{Definition: string(definition)}, nil
}

// scriptText returns nil unless word is the path of a script. A program's upgrade is
// no change to how the agent is run.
func scriptText(word string) []byte {
	if info, err := os.Stat(word); err != nil || !filepath.IsAbs(word) || !info.Mode().IsRegular() {
		return nil
	}
	f, err := os.Open(word)
	if err != nil {
		return nil
	}
	defer f.Close()
	text, _ := io.ReadAll(io.LimitReader(f, scriptBytes))
	if !bytes.HasPrefix(text, []byte("#!")) {
		return nil
	}
	return text
}

// Describe gives the settings that systemd has loaded for starting and stopping the unit.
func (s *Systemd) Describe(ctx context.Context) (restart.Description, error) {
	commands := []string{"ExecStartPre", "ExecStart", "ExecStop", "ExecStopPost"}
	values := []string{"KillMode", "KillSignal", "SendSIGHUP", "Delegate", "RuntimeDirectory", "RuntimeDirectoryPreserve"}
	u, err := systemctl.Show(ctx, s.unit, slices.Concat(commands, values)...)
	if err != nil {
		return restart.Description{}, err
	}
	definition := []byte(s.unit)
	for _, setting := range values {
		definition = fmt.Appendf(definition, " %q", u[setting])
	}
	// As they are shown, the commands also tell of their latest run.
	for _, setting := range commands {
		definition = fmt.Appendf(definition, " %v", u.Commands(setting))
	}
	described := restart.Description{Definition: string(definition)}
	if u["KillMode"] == "control-group" {
		described.SignalsChildren = fmt.Sprintf("%s has KillMode=control-group (set KillMode=process with `systemctl edit %[1]s`, which needs no restart)", s.unit)
	}
	return described, nil
}
