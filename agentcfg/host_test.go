package agentcfg_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
)

// A tree is the contents of files by path. A path that ends in "/" is an empty
// directory, and ROOT in contents stands for the directory that holds the tree.
type tree map[string]string

// tester is what testing.T and rapid.T share.
type tester interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
}

// A host is a layout over a tree on disk.
type host struct {
	agentcfg.Layout
	t    tester
	root string
}

func flagDir(root string) agentcfg.Layout { return agentcfg.FlagDir(filepath.Join(root, "agent")) }

func twoFiles(root string) agentcfg.Layout {
	return agentcfg.Files(filepath.Join(root, "agent", "attributes"), filepath.Join(root, "agent", "resources"))
}

func newHost(t *testing.T, layout func(string) agentcfg.Layout, files tree) host {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("the fixtures use Unix file names")
	}
	return plant(t, t.TempDir(), layout, files)
}

func plant(t tester, root string, layout func(string) agentcfg.Layout, files tree) host {
	t.Helper()
	must(t, os.MkdirAll(filepath.Join(root, "agent"), 0o755))
	root, err := filepath.EvalSymlinks(root)
	must(t, err)
	for name, text := range files {
		dir, base := filepath.Split(name)
		must(t, os.MkdirAll(filepath.Join(root, dir), 0o755))
		if base != "" {
			must(t, os.WriteFile(filepath.Join(root, name), []byte(strings.ReplaceAll(text, "ROOT", root)), 0o644))
		}
	}
	return host{layout(root), t, root}
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t tester, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func wantError(t tester, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got error %v, want one with %q", err, part)
		}
	}
}

func (h host) path(name string) string { return filepath.Join(h.root, name) }

func (h host) values() map[string]string {
	h.t.Helper()
	flags, err := h.Read()
	must(h.t, err)
	values := map[string]string{}
	for name, flag := range flags {
		values[name] = flag.Value
	}
	return values
}

func (h host) files() tree {
	h.t.Helper()
	files := tree{}
	must(h.t, fs.WalkDir(os.DirFS(h.root), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(h.path(name))
		files[name] = strings.ReplaceAll(string(data), h.root, "ROOT")
		return err
	}))
	return files
}

const removed = "(removed)"

// apply puts an edit in place and returns what changed. It checks that Edit
// itself wrote nothing, and that the same edit then has nothing left to do.
func (h host) apply(edit agentcfg.Edit) tree {
	h.t.Helper()
	before := h.files()
	files, err := h.Edit(edit)
	must(h.t, err)
	same(h.t, before, h.files())
	changes := tree{}
	for _, f := range files {
		name := strings.TrimPrefix(f.Path, h.root+"/")
		if f.Remove {
			changes[name] = removed
			must(h.t, atomicfile.Remove(f.Path))
		} else {
			changes[name] = strings.ReplaceAll(string(f.Data), h.root, "ROOT")
			must(h.t, atomicfile.Write(f.Path, f.Data, 0o644))
		}
	}
	again, err := h.Edit(edit)
	must(h.t, err)
	same(h.t, nil, again)
	return changes
}

// patch makes an edit of KEY=VALUE and KEY- words. A key may repeat.
func patch(words ...string) agentcfg.Edit {
	p := attributes.Patch{}
	for _, word := range words {
		if key, value, ok := strings.Cut(word, "="); ok {
			p[key] = append(p[key], value)
		} else {
			p[strings.TrimSuffix(word, "-")] = nil
		}
	}
	return agentcfg.Edit{Attributes: p}
}

// set makes an edit of name=value words. A bare name removes the flag.
func set(words ...string) agentcfg.Edit {
	flags := map[string]*string{}
	for _, word := range words {
		name, value, ok := strings.Cut(word, "=")
		if flags[name] = nil; ok {
			flags[name] = &value
		}
	}
	return agentcfg.Edit{Flags: flags}
}

// An editCase wants either exactly these changes, or an error with these parts.
type editCase struct {
	name    string
	files   tree
	edit    agentcfg.Edit
	want    tree
	refused []string
}

func runEdits(t *testing.T, layout func(string) agentcfg.Layout, cases []editCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			h := newHost(t, layout, c.files)
			if c.refused == nil {
				same(t, c.want, h.apply(c.edit))
				return
			}
			files, err := h.Edit(c.edit)
			wantError(t, err, c.refused...)
			same(t, nil, files)
		})
	}
}
