package main

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/api"
)

// inFiles makes a directory of these files the working one.
func inFiles(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, text := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestDefinitionsComeFromFilesDirectoriesAndStandardInput(t *testing.T) {
	inFiles(t, map[string]string{
		"one":               "---\nsubclusters: {a: &a {size: 1, role: x, spread: null}, 'null': {<<: *a, size: 2}}\n---\nsubclusters: {b: {size: 1}}\n---\n",
		"teams/c.YML":       "subclusters: {c: {size: 1}}",
		"teams/more/d.json": `{"subclusters": {"d": {"size": 1}}}`,
		"teams/e.yaml.off":  "subclusters: {e: {size: 1}}",
		"teams/.h.yaml":     "subclusters: {h: {size: 1}}",
		"teams/.git/f.yaml": "not ours",
	})
	var warnings strings.Builder
	c := cli{in: strings.NewReader("\ufeffsubclusters: {g: {size: 1}}"), err: &warnings}
	all, err := c.readDefinitions([]string{"one", "teams", "-"})
	if names := slices.Sorted(maps.Keys(all)); err != nil || strings.Join(names, " ") != "a b c d g null" {
		t.Fatalf("got %q, %v", names, err)
	}
	if d := all["null"]; *d.Size != 2 || d.Role != "x" {
		t.Errorf("the merged definition is %+v", d)
	}
	if !strings.Contains(warnings.String(), "e.yaml.off is not read") || !strings.Contains(warnings.String(), ".h.yaml is not read") {
		t.Errorf("the warnings are %q", warnings.String())
	}
}

func TestNothingInAFileIsDroppedInSilence(t *testing.T) {
	for text, want := range map[string]string{
		"# nothing\n":                           "b.yaml is empty",
		"subclusters:\n":                        "nothing under `subclusters:`",
		"subclusters: {a: {size: 2}}":           `"a" is defined twice: in a.yaml, line 1, and in b.yaml, line 1`,
		"subclusters: {null: {size: 1}}":        `the name "null" is null`,
		"subclusters: {b: {all: true, from: }}": "subclusters.b.from has no value",
		"subclusters: {b: }":                    "subclusters.b has no value",
		"subclusters: {b: {size: 1}}\n---\nsubclusters: {b: {size: 2}}":    "b.yaml, line 3",
		"subclusters: {}\n---\nsubcluster: {b: {size: 2}}":                 `unknown key "subcluster"`,
		"subclusters: {b: {size: 1}, b: {size: 2}}":                        "already defined",
		"subclusters: {&n b: {size: 1}, *n : {size: 2}}":                   "subclusters.b is given twice",
		"subclusters: {<<: {b: {size: 1}}, b: {size: 2}}":                  "subclusters.b is given twice",
		"{<<: {subclusters: {b: {size: 1}}}, subclusters: {}}":             "subclusters is given twice",
		"subclusters: {b: {<<: {sise: 1}}}":                                `unknown key "sise"`,
		"subclusters: {b: {size: 1, ~: 2}}":                                `the name "~" is null`,
		"subclusters: {b: {nodes: [node1, null]}}":                         "an item of subclusters.b.nodes is null",
		"subclusters: {b: {size: 1, attributes: {tier: }}}":                "subclusters.b.attributes.tier has no value",
		"subclusters: {b: {size: 1, <<: {quota: {limits: {cpus: null}}}}}": "subclusters.b.quota.limits.cpus has no value",
	} {
		inFiles(t, map[string]string{"a.yaml": "subclusters: {a: {size: 1}}", "b.yaml": text})
		if _, err := new(cli).readDefinitions([]string{"."}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
	if _, err := new(cli).readDefinitions([]string{t.TempDir()}); err == nil || !strings.Contains(err.Error(), "has no file") {
		t.Errorf("an empty directory: %v", err)
	}
}

func TestADetailedExitCodeTellsOfChanges(t *testing.T) {
	inFiles(t, map[string]string{"a.yaml": "subclusters: {a: {size: 1}}"})
	args := []string{"apply", "-f", "a.yaml", "--dry-run", "--detailed-exitcode"}
	plan := api.Operation{DryRun: true, State: api.Succeeded}
	printed(t, plan, args...)
	plan.Definitions = []string{"a: size 0 -> 1"}
	if _, err := answered(t, plan, args...); !errors.Is(err, errWouldChange) {
		t.Errorf("with a change: %v", err)
	}
	plan.State = api.Failed
	if _, err := answered(t, plan, args...); err == nil || errors.Is(err, errWouldChange) {
		t.Errorf("with a plan that fails: %v", err)
	}
}
