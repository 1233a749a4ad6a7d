package e2e

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/testing/helptest"
)

// With -v, this lists the commands that no test of the manual runs, and what each lacks.
func TestManualNamesOnlyCommandsAndFlagsThatExist(t *testing.T) {
	t.Parallel()
	help := helpTexts{}
	for _, p := range manual(t) {
		t.Run(p.name, func(t *testing.T) {
			for _, span := range p.spans() {
				checkCall(t, help, strings.Fields(strings.NewReplacer("'", "", "[", "", "]", "").Replace(span)))
			}
			for _, b := range p.blocks {
				if b.language == "" {
					t.Errorf("a block has no language, so nothing checks it:\n%s", b.text)
				}
				if b.language != "sh" {
					continue
				}
				if p.name == "docs/figures.md" {
					b.mark = cmp.Or(b.mark, "needs=time")
				}
				need, unrun := strings.CutPrefix(b.mark, "needs=")
				if !unrun && !slices.Contains(slices.Concat(onDemo, onHost), b.mark) {
					t.Errorf("unknown mark %q", b.mark)
				}
				calls, err := helptest.Calls(b.text)
				check(t, err)
				for _, words := range calls {
					checkCall(t, help, words)
					if unrun {
						t.Logf("not run, needs %s: %s", need, strings.Join(words, " "))
					}
				}
			}
		})
	}
}

func checkCall(t *testing.T, help helpTexts, words []string) {
	t.Helper()
	for len(words) > 0 && (words[0] == "sudo" || strings.Contains(words[0], "=")) {
		words = words[1:]
	}
	switch {
	case len(words) < 2:
	case words[0] == "attrctl" || words[0] == "nodeagent":
		help.check(t, words)
	case len(words) > 3 && words[0] == "go" && words[1] == "run" && strings.HasPrefix(words[2], "./cmd/"):
		help.check(t, append([]string{path.Base(words[2])}, words[3:]...))
	case words[0] == "go":
		checkGoCall(t, words)
	}
}

// helpTexts holds the --help of each command that has been asked for it.
type helpTexts map[string]string

func (h helpTexts) of(t *testing.T, command ...string) string {
	t.Helper()
	key := strings.Join(command, " ")
	if h[key] == "" {
		h[key] = start(t, nil, command[0], slices.Concat(command[1:], []string{"--help"})...).succeeds()
	}
	return h[key]
}

var takesArguments = regexp.MustCompile(`Usage:\n.* \[[A-Z]+\]`)

var helpFlag = regexp.MustCompile(`(?m)^ +(?:(-\w), )?(--[\w-]+)`)

func (h helpTexts) flags(t *testing.T, command ...string) (flags []string) {
	t.Helper()
	_, text, _ := strings.Cut(h.of(t, command...), "\nFlags:\n")
	for _, m := range helpFlag.FindAllStringSubmatch(text, -1) {
		flags = append(flags, m[1], m[2])
	}
	return flags
}

func (h helpTexts) check(t *testing.T, words []string) {
	t.Helper()
	n := 1
	for ; n < len(words) && !strings.HasPrefix(words[n], "-"); n++ {
		_, verbs, isGroup := strings.Cut(h.of(t, words[:n]...), "Available Commands:")
		if !isGroup {
			break
		}
		// The help lists nodes, and not its alias.
		own := h.of(t, words[:n]...)
		if strings.Contains(verbs, "\n  "+words[n]+" ") || strings.Contains(verbs, "\n  "+words[n]+"s ") && h.of(t, words[:n+1]...) != own {
			continue
		}
		if !takesArguments.MatchString(own) {
			t.Errorf("%q: there is no command %q", words, words[n])
			return
		}
		break
	}
	for _, word := range words[n:] {
		if flag, _, _ := strings.Cut(word, "="); strings.HasPrefix(flag, "-") && !slices.Contains(h.flags(t, words[:n]...), flag) {
			t.Errorf("%q: there is no flag %s", words, flag)
		}
	}
}

// checkGoCall fails unless the packages exist, and -run and -bench match something in them.
func checkGoCall(t *testing.T, words []string) {
	t.Helper()
	var functions []string
	for _, word := range words {
		if !strings.HasPrefix(word, "./") {
			continue
		}
		dir := filepath.Join(repoRoot, strings.TrimSuffix(word, "..."))
		if _, err := os.Stat(dir); err != nil {
			t.Errorf("%q: %v", words, err)
		}
		files, err := filepath.Glob(filepath.Join(dir, "*_test.go"))
		check(t, err)
		for _, file := range files {
			text, err := os.ReadFile(file)
			check(t, err)
			for line := range strings.Lines(string(text)) {
				if name, ok := strings.CutPrefix(line, "func "); ok {
					functions = append(functions, strings.Split(name, "(")[0])
				}
			}
		}
	}
	for i, word := range words[1:] {
		if flag := words[i]; (flag == "-run" || flag == "-bench") && word != "^$" && word != "none" {
			pattern, err := regexp.Compile(strings.Split(word, "/")[0])
			check(t, err)
			if !slices.ContainsFunc(functions, pattern.MatchString) {
				t.Errorf("%q: nothing matches %s", words, word)
			}
		}
	}
}
