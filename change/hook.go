package change

import (
	"fmt"
	"strings"
	"time"
	"unicode"
)

// MaxHookOutput is how many bytes of a hook's output a result holds.
const MaxHookOutput = 4 << 10

// ReturnLimit is the longest that a host may take to come back from its hook.
const ReturnLimit = 30 * time.Minute

// A HookRun is what became of a hook on one node.
type HookRun struct {
	Name      string `json:"name" doc:"Its name in the node's nodeagent.yaml."`
	Operation string `json:"operation" doc:"The operation that it ran for."`
	Done      bool   `json:"done" doc:"It exited with status 0, or its host went through an orderly reboot while it ran."`
	Output    string `json:"output,omitempty" doc:"The end of what it printed."`
}

// HookOutput returns the end of what a hook has printed, as valid UTF-8 whose only
// control characters are line feeds and tabs.
func HookOutput(printed string) string {
	text := strings.Map(func(r rune) rune {
		switch {
		case r == '\r':
			return '\n'
		case unicode.IsControl(r) && r != '\n' && r != '\t':
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(printed, "\r\n", "\n"))
	text = strings.TrimRight(text, "\n")
	return strings.ToValidUTF8(text[max(0, len(text)-MaxHookOutput):], "")
}

// NoSuchHook is the refusal of a node that has only these hooks.
func NoSuchHook(name string, has []string) error {
	if len(has) == 0 {
		return fmt.Errorf("the node has no hook %q; add it under `hooks` in nodeagent.yaml and restart nodeagent, which may need an upgrade first", name)
	}
	return fmt.Errorf("the node has no hook %q, only %.200s; check the name, or add it under `hooks` in nodeagent.yaml", name, strings.Join(has, ", "))
}
