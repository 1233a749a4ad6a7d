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
// Markdown does not show: "on=host" or "needs=WHAT". CONTRIBUTING.md explains them.
type block struct{ language, mark, text string }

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
	pages := []page{readPage(t, "README.md"), readPage(t, "CONTRIBUTING.md")}
	for _, path := range docs {
		pages = append(pages, readPage(t, "docs/"+filepath.Base(path)))
	}
	return pages
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repoRoot, name))
	check(t, err)
	p := page{name: name, prose: fenced.ReplaceAllString(string(text), "")}
	for _, m := range fenced.FindAllStringSubmatch(string(text), -1) {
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
