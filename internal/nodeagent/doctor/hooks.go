package doctor

import (
	"context"
	"fmt"
	"maps"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// checkHooks looks at each hook's program, and runs none.
func (e *exam) checkHooks(context.Context) {
	var sound []string
	for _, name := range slices.Sorted(maps.Keys(e.config.Hooks)) {
		hook := e.config.Hooks[name]
		if len(hook.Command) == 0 {
			continue // the config's check has named it
		}
		program := hook.Command[0]
		switch _, err := exec.LookPath(program); {
		case err != nil:
			e.fail(fmt.Errorf("hook %s cannot be run: %s", name, err.Error()), "Install "+program+" and make it executable, or correct hooks in "+e.path+".")
		case runtime.GOOS != "windows" && mode(program)&0o022 != 0:
			e.warn(fmt.Sprintf("hook %s runs %s, which others can write", name, program), "chmod go-w "+program)
		default:
			sound = append(sound, fmt.Sprintf("%s (at most %s)", name, hook.Limit()))
		}
	}
	if len(sound) > 0 {
		e.ok("can run %s", strings.Join(sound, ", "))
	}
}
