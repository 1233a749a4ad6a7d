package e2e

import (
	"encoding/json"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"github.com/attrctl/attrctl/internal/nodeagent"
)

func TestManualsLinksResolve(t *testing.T) {
	t.Parallel()
	link, heading, unspoken := regexp.MustCompile(`\]\(([^):]+)\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^\w -]`)
	pages, anchors := manual(t), map[string]bool{}
	for _, p := range pages {
		for _, m := range heading.FindAllStringSubmatch(p.prose, -1) {
			anchors[p.name+"#"+strings.ReplaceAll(unspoken.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-")] = true
		}
	}
	for _, p := range pages {
		if p.name != "README.md" && !strings.Contains(pages[0].prose, "]("+p.name+")") {
			t.Errorf("the README does not lead to %s", p.name)
		}
		for _, m := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose, "code"), -1) {
			file, anchor, _ := strings.Cut(m[1], "#")
			target := p.name
			if file != "" {
				target = path.Join(path.Dir(p.name), file)
			}
			if _, err := os.Stat(filepath.Join(repoRoot, target)); err != nil || anchor != "" && !anchors[target+"#"+anchor] {
				t.Errorf("%s: %s leads nowhere", p.name, m[1])
			}
		}
	}
}

// A subclusters.yaml is also applied, by the commands on its page.
func TestManualsFilesLoad(t *testing.T) {
	t.Parallel()
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			var err error
			switch b.language {
			case "yaml":
				err = yaml.Unmarshal([]byte(b.text), new(yaml.Node))
				if b.fileName() == "nodeagent.yaml" {
					err = loadConfigPart(t, b.text)
				}
			case "json":
				err = json.Unmarshal([]byte(b.text), new(json.RawMessage))
			case "go":
				_, err = parser.ParseFile(token.NewFileSet(), "", b.text, 0)
			}
			if err != nil {
				t.Errorf("%s: %v in:\n%s", p.name, err, b.text)
			}
		}
	}
}

// loadConfigPart loads a nodeagent.yaml, given any required keys that it leaves out.
func loadConfigPart(t *testing.T, text string) error {
	t.Helper()
	var part struct {
		Agent map[string]yaml.Node `yaml:"agent"`
		Rest  map[string]yaml.Node `yaml:",inline"`
	}
	const least = `{server: "http://127.0.0.1:7070", agent: {work_dir: /w, config: {layout: flagdir, path: /f}, service: {manager: command, start: [sh], stop: [sh]}}}`
	check(t, yaml.Unmarshal([]byte(least), &part))
	check(t, yaml.Unmarshal([]byte(text), &part))
	whole, err := yaml.Marshal(part)
	check(t, err)
	file := filepath.Join(t.TempDir(), "nodeagent.yaml")
	check(t, os.WriteFile(file, whole, 0o600))
	config, err := nodeagent.LoadConfig(file)
	if err == nil {
		_, err = config.Host()
	}
	return err
}

// names fails unless each of the names is among the page's code spans.
func (p page) names(t *testing.T, names []string) {
	t.Helper()
	if len(names) == 0 {
		t.Fatal("found nothing to look for")
	}
	spans := p.spans()
	for _, name := range names {
		if name != "" && !slices.Contains(spans, name) {
			t.Errorf("%s lacks `%s`", p.name, name)
		}
	}
}

func TestManualListsEveryFlagOfServeAndEveryKey(t *testing.T) {
	t.Parallel()
	p := readPage(t, "docs/configuration.md")
	// These are the CLI's, and serve makes no use of them.
	p.names(t, slices.DeleteFunc(helpTexts{}.flags(t, "attrctl", "serve"), func(flag string) bool {
		return slices.Contains([]string{"-h", "--help", "--server", "--token-file"}, flag)
	}))
	p.names(t, yamlKeys(reflect.TypeFor[nodeagent.Config]()))
}

func yamlKeys(of reflect.Type) (keys []string) {
	if of.Kind() == reflect.Slice {
		return yamlKeys(of.Elem())
	} else if of.Kind() != reflect.Struct {
		return nil
	}
	for field := range of.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		keys = append(append(keys, key), yamlKeys(field.Type)...)
	}
	return keys
}

func TestManualListsEveryRoute(t *testing.T) {
	_, reply := newSite(t).request(http.MethodGet, "/openapi.json", "")
	var routes []string
	for route, methods := range decode[struct {
		Paths map[string]map[string]json.RawMessage
	}](t, reply).Paths {
		for method := range methods {
			routes = append(routes, strings.ToUpper(method)+" "+route)
		}
	}
	readPage(t, "docs/api.md").names(t, routes)
}

// sources returns the text of each package, less its tests.
func sources(t *testing.T) map[string]string {
	t.Helper()
	all, repo := map[string]string{}, os.DirFS(repoRoot)
	check(t, fs.WalkDir(repo, ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && name != "." && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		text, err := fs.ReadFile(repo, name)
		all[path.Dir(name)] += string(text)
		return err
	}))
	return all
}

func TestManualListsEveryPackage(t *testing.T) {
	t.Parallel()
	readPage(t, "docs/architecture.md").names(t, slices.Sorted(maps.Keys(sources(t))))
}

func TestManualQuotesRealMessages(t *testing.T) {
	t.Parallel()
	code := strings.Join(slices.Collect(maps.Values(sources(t))), "")
	quotes := regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(readPage(t, "docs/troubleshooting.md").prose, -1)
	if len(quotes) == 0 {
		t.Fatal("found no messages")
	}
	for _, quote := range quotes {
		for part := range strings.SplitSeq(quote[1], "...") {
			if !strings.Contains(code, strings.TrimSpace(part)) {
				t.Errorf("no message has %q", part)
			}
		}
	}
}
