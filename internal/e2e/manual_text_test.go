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

func TestManualListsEveryKeyOfTheConfig(t *testing.T) {
	t.Parallel()
	var words []string
	for _, p := range manual(t) {
		words = append(words, regexp.MustCompile(`\w+`).FindAllString(strings.Join(p.spans(), " "), -1)...)
	}
	keys := yamlKeys(reflect.TypeFor[nodeagent.Config]())
	if len(keys) == 0 {
		t.Fatal("found no keys")
	}
	for _, key := range keys {
		if key != "" && !slices.Contains(words, key) {
			t.Errorf("the manual lacks `%s`", key)
		}
	}
}

func yamlKeys(of reflect.Type) (keys []string) {
	if kind := of.Kind(); kind == reflect.Slice || kind == reflect.Map || kind == reflect.Pointer {
		return yamlKeys(of.Elem())
	} else if kind != reflect.Struct {
		return nil
	}
	for field := range of.Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		keys = append(append(keys, key), yamlKeys(field.Type)...)
	}
	return keys
}

// The manual leaves the list of routes to the OpenAPI file, so that must explain each, and have those that the manual shows.
func TestManualNamesOnlyRoutesThatOpenAPIDescribes(t *testing.T) {
	_, reply := newSite(t).request(http.MethodGet, "/openapi.json", "")
	parameter := regexp.MustCompile(`\{\w+\}`)
	var routes []string
	for route, methods := range decode[struct {
		Paths map[string]map[string]struct{ Summary string }
	}](t, reply).Paths {
		for method, described := range methods {
			if described.Summary == "" {
				t.Errorf("%s %s has no summary", method, route)
			}
			routes = append(routes, strings.ToUpper(method)+" "+parameter.ReplaceAllString(route, "[^/]+"))
		}
	}
	known, call := regexp.MustCompile("^("+strings.Join(routes, "|")+")$"), regexp.MustCompile(`^[A-Z]+ /v1/[^? ]+`)
	for _, p := range manual(t) {
		for _, span := range p.spans() {
			if shown := call.FindString(span); shown != "" && !known.MatchString(shown) {
				t.Errorf("%s: there is no route %s", p.name, shown)
			}
		}
	}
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

// The page names directories, and leaves the rest to the packages' own comments.
func TestManualLeadsToEveryPackage(t *testing.T) {
	t.Parallel()
	named := readPage(t, "docs/architecture.md").spans()
	comment := regexp.MustCompile(`(?m)^//.*\npackage \w+$`)
	for dir, text := range sources(t) {
		if !slices.ContainsFunc(named, func(root string) bool { return strings.HasPrefix(dir+"/", root+"/") }) {
			t.Errorf("docs/architecture.md names neither %s nor a directory above it", dir)
		}
		if !comment.MatchString(text) {
			t.Errorf("%s has no package comment", dir)
		}
	}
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
