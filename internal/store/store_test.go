package store_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/internal/store"
)

// backends each make an empty place, and return how to open the store there.
var backends = map[string]func(*testing.T) func() (store.Store, error){
	"bolt": func(t *testing.T) func() (store.Store, error) {
		path := filepath.Join(t.TempDir(), "attrctl.db")
		return func() (store.Store, error) { return store.OpenBolt(path) }
	},
}

func record(kind, name, value string) store.Record {
	return store.Record{Kind: kind, Name: name, Value: []byte(value)}
}

func TestWhatIsCommittedIsThereAfterAReopening(t *testing.T) {
	var many []store.Record
	for i := range 2000 {
		many = append(many, record("parts", fmt.Sprint("op-1/node", i), "{}"))
	}
	odd := []store.Record{record("nodes", "a.b:c/../é", "\x00\xff"), record("nodes", "A", strings.Repeat("x", 200_000))}
	one, two := record("nodes", "n", "1"), record("nodes", "n", "2")
	for name, c := range map[string]struct {
		commits [][]store.Record
		// refused is committed last, and must fail.
		refused, want []store.Record
	}{
		"nothing":               {commits: [][]store.Record{nil}},
		"the last write counts": {commits: [][]store.Record{{two}, {one, two}}, want: []store.Record{two}},
		"kinds are apart":       {commits: [][]store.Record{{one, record("tokens", "n", "2")}, {{Kind: "tokens", Name: "n"}}}, want: []store.Record{one}},
		"deleting twice":        {commits: [][]store.Record{{one}, {{Kind: "nodes", Name: "n"}}, {{Kind: "nodes", Name: "n"}, {Kind: "none", Name: "n"}}}},
		"any name and value":    {commits: [][]store.Record{odd}, want: odd},
		"a large batch":         {commits: [][]store.Record{many}, want: many},
		"all or none":           {commits: [][]store.Record{{one}}, refused: []store.Record{two, record("", "", "3")}, want: []store.Record{one}},
	} {
		for backend, place := range backends {
			t.Run(backend+"/"+name, func(t *testing.T) {
				open := place(t)
				s := mustOpen(t, open)
				for _, writes := range c.commits {
					if err := s.Commit(writes); err != nil {
						t.Fatal(err)
					}
				}
				if c.refused != nil && s.Commit(c.refused) == nil {
					t.Error("a record with no kind was accepted")
				}
				holds(t, s, c.want)
				if err := s.Close(); err != nil {
					t.Fatal(err)
				}
				if s.Commit([]store.Record{two}) == nil {
					t.Error("a closed store took a write")
				}
				holds(t, mustOpen(t, open), c.want)
			})
		}
	}
}

func mustOpen(t *testing.T, open func() (store.Store, error)) store.Store {
	t.Helper()
	s, err := open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func holds(t *testing.T, s store.Store, want []store.Record) {
	t.Helper()
	sorted := func(records []store.Record) (lines []string) {
		for _, r := range records {
			lines = append(lines, fmt.Sprintf("%q", r))
		}
		slices.Sort(lines)
		return lines
	}
	if got, err := s.Load(); err != nil || !slices.Equal(sorted(got), sorted(want)) {
		t.Errorf("got %.300s, %v; want %.300s", fmt.Sprint(sorted(got)), err, fmt.Sprint(sorted(want)))
	}
}

func TestBoltHasOneWriter(t *testing.T) {
	t.Parallel()
	open := backends["bolt"](t)
	mustOpen(t, open)
	if _, err := open(); err == nil || !strings.Contains(err.Error(), "another `attrctl serve`") {
		t.Error(err)
	}
}

func TestBoltLeavesAForeignFileAlone(t *testing.T) {
	path, text := filepath.Join(t.TempDir(), "attrctl.db"), strings.Repeat("not a database\n", 1000)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := store.OpenBolt(path)
	if now, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path) || string(now) != text {
		t.Errorf("%v; the file has %d bytes", err, len(now))
	}
}
