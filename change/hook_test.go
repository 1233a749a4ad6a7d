package change

import (
	"strings"
	"testing"
)

func TestAHooksOutputIsBoundedText(t *testing.T) {
	for printed, want := range map[string]string{
		"a\r\n\tb\n":                      "a\n\tb",
		"10%\r20%":                        "10%\n20%",
		"\x1b[2J\x00\xff":                 "\uFFFD[2J\uFFFD\uFFFD",
		strings.Repeat("é", 5000) + "end": strings.Repeat("é", MaxHookOutput/2-2) + "end",
	} {
		if got := HookOutput(printed); got != want || HookOutput(got) != got {
			t.Errorf("%.40q gives %.40q, of %d bytes", printed, got, len(got))
		}
	}
}
