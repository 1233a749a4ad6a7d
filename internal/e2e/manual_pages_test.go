package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const repoRoot = "../.."

// A page is one Markdown file of the manual.
type page struct {
	// name is its path from the root of the repository.
	name string
	// prose is all but the fenced blocks.
	prose  string
	blocks []block
}

// A block is fenced. Its first line gives a language, and perhaps a mark, which
// Markdown does not show. CONTRIBUTING.md explains the marks.
type block struct {
	language, mark, text string
	// shown is the text block that follows directly, as the output of this one.
	shown string
}

// The marks of shell blocks that are run.
var (
	onDemo = []string{"", "fails", "repeat"}
	onHost = []string{"on=host"}
)

var (
	fenced   = regexp.MustCompile("(?ms)^```(\\w*) ?([^\n]*)\n(.*?)^```$")
	codeSpan = regexp.MustCompile("`([^`]+)`")
	// A block may say in a first comment which file it is.
	namedFile = regexp.MustCompile(`^# ([\w.]+\.ya?ml)\n`)
)

func manual(t *testing.T) []page {
	t.Helper()
	docs, err := filepath.Glob(repoRoot + "/docs/*.md")
	check(t, err)
	guides, err := filepath.Glob(repoRoot + "/docs/guides/*.md")
	check(t, err)
	pages := []page{readPage(t, "README.md"), readPage(t, "CONTRIBUTING.md")}
	for _, path := range append(guides, docs...) {
		name, err := filepath.Rel(repoRoot, path)
		check(t, err)
		pages = append(pages, readPage(t, filepath.ToSlash(name)))
	}
	return pages
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repoRoot, name))
	check(t, err)
	p := page{name: name, prose: fenced.ReplaceAllString(string(text), "")}
	before := fenced.Split(string(text), -1)
	for i, m := range fenced.FindAllStringSubmatch(string(text), -1) {
		if i > 0 && m[1] == "text" && strings.TrimSpace(before[i]) == "" {
			p.blocks[i-1].shown = m[3]
		}
		p.blocks = append(p.blocks, block{language: m[1], mark: m[2], text: m[3]})
	}
	return p
}

// spans returns the code in the page's running text.
func (p page) spans() (all []string) {
	for _, m := range codeSpan.FindAllStringSubmatch(p.prose, -1) {
		all = append(all, strings.ReplaceAll(m[1], "\n", " "))
	}
	return all
}

func (b block) fileName() string {
	if m := namedFile.FindStringSubmatch(b.text); m != nil {
		return m[1]
	}
	return ""
}

// missing returns the lines that the page shows and that the real output lacks, in any order.
// A word with a digit in it stands for any word, and "..." for any text.
func (b block) missing(output string) (lines []string) {
	for line := range strings.Lines(b.shown) {
		words := strings.Fields(line)
		for i, word := range words {
			if strings.ContainsAny(word, "0123456789") {
				words[i] = `\S+`
			} else {
				words[i] = regexp.QuoteMeta(word)
			}
		}
		pattern := elision.ReplaceAllString(strings.Join(words, " +"), ".*")
		if !regexp.MustCompile(pattern).MatchString(output) {
			lines = append(lines, line)
		}
	}
	return lines
}

var elision = regexp.MustCompile(`( \+)?(\\\.){3}( \+)?`)

func TestManualsShownOutputMayDifferOnlyInNumbersAndElisions(t *testing.T) {
	const output = "NODE   STATE\nnode3  ready (2 tasks), in web\nDone in 1.5s.\n"
	for shown, stale := range map[string]bool{
		"Done in 20ms.\n\nNODE STATE\n...\n": false,
		"node1 ready ... in web\n":           false,
		"node1 cordoned ... in web\n":        true,
		"NODE ... ready\n":                   true,
	} {
		if got := (block{shown: shown}).missing(output); len(got) > 0 != stale {
			t.Errorf("of %q, missing %q", shown, got)
		}
	}
}
