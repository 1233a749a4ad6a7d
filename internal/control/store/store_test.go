package store_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/attrctl/attrctl/internal/control/store"
)

// A backend makes an empty place, and returns how to open the store there.
type backend func(*testing.T) func() (store.Store, error)

func embedded(t *testing.T) func() (store.Store, error) {
	path := filepath.Join(t.TempDir(), "attrctl.db")
	return func() (store.Store, error) { return store.OpenBolt(path) }
}

func TestBolt(t *testing.T) {
	t.Parallel()
	anyStore(t, embedded)
}

// anyStore is what both stores must do.
func anyStore(t *testing.T, place backend) {
	t.Run("what is committed is there after a reopening", func(t *testing.T) { keepsCommits(t, place) })
	t.Run("a load shows no half of a commit", func(t *testing.T) { loadsWholeCommits(t, place) })
}

func record(kind, name, value string) store.Record {
	return store.Record{Kind: kind, Name: name, Value: []byte(value)}
}

func keepsCommits(t *testing.T, place backend) {
	var many, none []store.Record
	for i := range 10_001 {
		many = append(many, record("parts", fmt.Sprint("op-1/node", i), "{}"))
		none = append(none, store.Record{Kind: "parts", Name: many[i].Name})
	}
	huge, shorter := record("operations", "op-1", strings.Repeat("0123456", 500_000)), record("operations", "op-1", strings.Repeat("abc", 100_000))
	odd := []store.Record{record("nodes", "a.b:c/../é", "\x00\xff"), record("nodes", "A", strings.Repeat("x", 200_000))}
	for _, name := range []string{".", "..", "/", "a", "%41", " ", "\x00\n\xff\uf000", "zookeeper", strings.Repeat("é", 512)} {
		odd = append(odd, record("nodes", name, name), record(name, "empty", ""))
	}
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
		"a large deletion":      {commits: [][]store.Record{many[:1500], none[1:]}, want: many[:1]},
		"a value of megabytes":  {commits: [][]store.Record{{shorter}, {huge}}, want: []store.Record{huge}},
		"a value that shrinks":  {commits: [][]store.Record{{huge}, {shorter}}, want: []store.Record{shorter}},
		"a huge value deleted":  {commits: [][]store.Record{{huge}, {{Kind: huge.Kind, Name: huge.Name}}}},
		"a name too long":       {refused: []store.Record{two, record("nodes", strings.Repeat("n", 1025), "3")}},
		"all or none":           {commits: [][]store.Record{{one}}, refused: []store.Record{two, record("", "", "3")}, want: []store.Record{one}},
	} {
		t.Run(name, func(t *testing.T) {
			open := place(t)
			s := mustOpen(t, open)
			for _, writes := range c.commits {
				if err := s.Commit(writes); err != nil {
					t.Fatal(err)
				}
			}
			if c.refused != nil && s.Commit(c.refused) == nil {
				t.Error("a record with a bad name was accepted")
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

func loadsWholeCommits(t *testing.T, place backend) {
	s := mustOpen(t, place(t))
	// Each generation replaces the records of the one before.
	generation := func(n int) (writes []store.Record) {
		for i := range 20 {
			writes = append(writes, record("nodes", fmt.Sprint(n, "/", i), fmt.Sprint(n)), store.Record{Kind: "nodes", Name: fmt.Sprint(n-1, "/", i)})
		}
		return writes
	}
	must(t, s.Commit(generation(0)))
	var writer sync.WaitGroup
	defer writer.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	writer.Go(func() {
		for n := 1; ctx.Err() == nil; n++ {
			if err := s.Commit(generation(n)); err != nil {
				t.Error(err)
				return
			}
		}
	})
	for seen := map[string]bool{}; len(seen) < 5 && !t.Failed(); {
		got, err := s.Load()
		if err != nil || len(got) != 20 || slices.ContainsFunc(got, func(r store.Record) bool { return !bytes.Equal(r.Value, got[0].Value) }) {
			t.Fatalf("%q, %v", got, err)
		}
		seen[string(got[0].Value)] = true
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused fails unless err says text.
func refused(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want an error with %q", err, text)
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
	got, err := s.Load()
	must(t, err)
	same(t, got, want)
}

func same(t *testing.T, got, want []store.Record) {
	t.Helper()
	sorted := func(records []store.Record) (lines []string) {
		for _, r := range records {
			lines = append(lines, fmt.Sprintf("%q %q %v ", r.Kind, r.Name, r.Value == nil)+string(r.Value))
		}
		slices.Sort(lines)
		return lines
	}
	if !slices.Equal(sorted(got), sorted(want)) {
		t.Errorf("got %.300s; want %.300s", fmt.Sprint(sorted(got)), fmt.Sprint(sorted(want)))
	}
}

func TestBoltHasOneWriter(t *testing.T) {
	t.Parallel()
	open := embedded(t)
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
	// On Windows bbolt pads a file with zeros before it looks at it.
	if now, _ := os.ReadFile(path); err == nil || !strings.Contains(err.Error(), path) || strings.TrimRight(string(now), "\x00") != text {
		t.Errorf("%v; the file has %d bytes", err, len(now))
	}
}

func TestDamagedBoltIsRefusedAndLeftAlone(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("on Windows bbolt pads a damaged file with zeros, and may keep it open")
	}
	path := filepath.Join(t.TempDir(), "attrctl.db")
	s := mustOpen(t, func() (store.Store, error) { return store.OpenBolt(path) })
	must(t, s.Commit([]store.Record{record("nodes", "n", "a marker"+strings.Repeat("x", 100_000))}))
	must(t, s.Close())
	whole, err := os.ReadFile(path)
	must(t, err)
	page := os.Getpagesize()
	leaf := bytes.Index(whole, []byte("a marker")) / page * page
	for name, data := range map[string][]byte{
		"cut short":    whole[:leaf+page],
		"a page wiped": slices.Concat(whole[:leaf], make([]byte, page), whole[leaf+page:]),
		"overwritten":  slices.Concat(whole[:2*page], bytes.Repeat([]byte{0xa5}, len(whole)-2*page)),
	} {
		path := filepath.Join(t.TempDir(), "attrctl.db")
		must(t, os.WriteFile(path, data, 0o600))
		s, err := store.OpenBolt(path)
		if err == nil {
			_, err = s.Load()
			must(t, s.Close())
		}
		refused(t, err, "attrctl restore")
		if now, _ := os.ReadFile(path); !bytes.Equal(now, data) {
			t.Errorf("%s: the file was changed", name)
		}
	}
}
