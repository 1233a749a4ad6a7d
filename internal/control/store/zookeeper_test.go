package store_test

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/attrctl/attrctl/internal/control/store"
	"github.com/attrctl/attrctl/internal/sys/tlsconf"
	"github.com/attrctl/attrctl/internal/testing/zktest"
)

func lead(t testing.TB, c store.ZooKeeper) (*store.Term, error) {
	e, err := store.NewEnsemble(c)
	if err != nil {
		return nil, err
	}
	term, err := e.Lead(t.Context(), "http://replica", func(store.Leader) error { return nil })
	if err == nil {
		t.Cleanup(func() { _ = term.Close() })
	}
	return term, err
}

// newPlace has a session that no loaded machine outlasts.
func newPlace(zoo zktest.Ensemble) store.ZooKeeper {
	return store.ZooKeeper{URL: zoo.URL("/test/" + rand.Text()), SessionTimeout: time.Minute}
}

// The tests share one server, which takes longer to start than most do to run.
func TestZooKeeper(t *testing.T) {
	t.Parallel()
	cert := zktest.NewCertificate(t)
	zoo := zktest.Start(t, zktest.Options{TLS: cert})
	// Most of them wait on timeouts, so they are not held to one for each core.
	var all sync.WaitGroup
	defer all.Wait()
	for name, test := range map[string]func(*testing.T, zktest.Ensemble){
		"it is a store": func(t *testing.T, zoo zktest.Ensemble) {
			anyStore(t, func(t *testing.T) func() (store.Store, error) {
				c := newPlace(zoo)
				return func() (store.Store, error) { return lead(t, c) }
			})
		},
		"TLS":                                     func(t *testing.T, zoo zktest.Ensemble) { speaksTLS(t, zoo, cert) },
		"records can be read by hand":             recordsAreReadable,
		"a credential closes the store":           credentialClosesTheStore,
		"an open store is closed by a credential": openStoreIsClosed,
		"what is not ours is refused":             foreignZnodesAreRefused,
		"a shard never outgrows its listing":      fullShardIsRefused,
		"a deposed leader writes nothing":         deposedLeaderWritesNothing,
		"being deposed is not taken for damage":   deposedWhileOpeningIsNoDamage,
		"a server that sheds load is not fatal":   throttlingIsTriedAgain,
		"a lost answer is resolved":               lostAnswersAreResolved,
		"a large commit is whole or absent":       largeCommitIsAtomic,
		"the history of writers is linearizable":  historyIsLinearizable,
	} {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, zoo) }) })
	}
}

func mustLead(t testing.TB, c store.ZooKeeper) *store.Term {
	t.Helper()
	term, err := lead(t, c)
	must(t, err)
	return term
}

// byHand is a client such as zkCli, with no credential.
func byHand(t *testing.T, zoo zktest.Ensemble) *zk.Conn {
	conn, _, err := zk.Connect([]string{zoo[0].Address}, time.Minute, zk.WithLogger(log.New(io.Discard, "", 0)))
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

func rootOf(c store.ZooKeeper) string { return "/test/" + filepath.Base(c.URL) }

func fileWith(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "credential")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func recordsAreReadable(t *testing.T, zoo zktest.Ensemble) {
	c := newPlace(zoo)
	must(t, mustLead(t, c).Commit([]store.Record{record("nodes", "node1", `{"name":"node1"}`)}))
	// printf %s node1 | sha256sum | cut -c1-2
	if data, _, err := byHand(t, zoo).Get(rootOf(c) + "/records/nodes/ca/node1"); err != nil || string(data) != `{"name":"node1"}` {
		t.Errorf("%s, %v", data, err)
	}
}

func speaksTLS(t *testing.T, zoo zktest.Ensemble, cert *zktest.Certificate) {
	c := newPlace(zoo)
	c.URL = strings.Replace(c.URL, zoo[0].Address, "not..a..name,"+zoo[0].TLSAddress, 1)
	c.Trust = tlsconf.Client{CAFile: cert.CertFile, CertFile: cert.CertFile, KeyFile: cert.KeyFile}
	term, want := mustLead(t, c), []store.Record{record("nodes", "n", strings.Repeat("x", 300_000))}
	must(t, term.Commit(want))
	holds(t, term, want)

	c.URL, c.Trust.CAFile, c.SessionTimeout = "zk://"+zoo[0].TLSAddress+rootOf(c), zktest.NewCertificate(t).CertFile, time.Second
	if _, err := lead(t, c); !errors.Is(err, store.ErrLost) {
		t.Errorf("with another authority: %v", err)
	}
}

func credentialClosesTheStore(t *testing.T, zoo zktest.Ensemble) {
	c, want := newPlace(zoo), []store.Record{record("nodes", "node1", "1")}
	c.CredentialFile = fileWith(t, "attrctl:hush:hush")
	term := mustLead(t, c)
	must(t, term.Commit(want))
	stranger := byHand(t, zoo)
	for _, path := range []string{"", "/head", "/leader", "/records", "/records/nodes", "/records/nodes/ca", "/records/nodes/ca/node1"} {
		if _, _, err := stranger.Get(rootOf(c) + path); !errors.Is(err, zk.ErrNoAuth) {
			t.Errorf("%s: %v", path, err)
		}
	}
	must(t, term.Close())
	for _, c.CredentialFile = range []string{"", fileWith(t, "attrctl:hush")} {
		_, err := lead(t, c)
		if refused(t, err, "--zk-credential-file"); strings.Contains(fmt.Sprint(err), "hush") {
			t.Error("the error has the password")
		}
	}
	c.CredentialFile = fileWith(t, "\ufeffattrctl:hush:hush\r\n\r\n")
	holds(t, mustLead(t, c), want)
}

// znodesUnder returns root and all below it.
func znodesUnder(t *testing.T, conn *zk.Conn, root string) []string {
	names, _, err := conn.Children(root)
	must(t, err)
	znodes := []string{root}
	for _, name := range names {
		znodes = append(znodes, znodesUnder(t, conn, root+"/"+name)...)
	}
	return znodes
}

func openStoreIsClosed(t *testing.T, zoo zktest.Ensemble) {
	c, stranger := newPlace(zoo), byHand(t, zoo)
	want := []store.Record{record("nodes", "node1", strings.Repeat("x", 300_000)), record("tokens", "admin", "1")}
	old := mustLead(t, c)
	must(t, old.Commit(want))
	znodes := znodesUnder(t, stranger, rootOf(c))

	// A backup that finds a leader leaves the store to it.
	c.CredentialFile = zktest.CredentialFile(t)
	e, err := store.NewEnsemble(c)
	must(t, err)
	_, err = e.Lead(t.Context(), "", func(store.Leader) error { return errors.New("it has a leader") })
	refused(t, err, "it has a leader")
	must(t, old.Commit(want))

	// An earlier start was cut short.
	_, err = stranger.SetACL(rootOf(c)+"/records", zk.DigestACL(zk.PermAll, "attrctl", "hush"), -1)
	must(t, err)

	holds(t, mustLead(t, c), want)
	if old.Commit([]store.Record{record("tokens", "mine", "1")}) == nil {
		t.Error("the leader with no credential still writes")
	}
	for _, znode := range znodes {
		if _, _, err := stranger.Get(znode); !errors.Is(err, zk.ErrNoAuth) {
			t.Errorf("%s: %v", znode, err)
		}
	}
}

func foreignZnodesAreRefused(t *testing.T, zoo zktest.Ensemble) {
	hand := byHand(t, zoo)
	create := func(path string) error {
		_, err := hand.Create(path, nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
		return err
	}
	for want, spoil := range map[string]func(root string) error{
		"a newer attrctl (format 2": func(root string) error {
			_, err := hand.Set(root+"/head", []byte(`{"version": 2}`), -1)
			return err
		},
		"journal is damaged": func(root string) error {
			_, err := hand.Set(root+"/head", []byte(`{"version": 1, "pending": true}`), -1)
			return err
		},
		"have been deleted": func(root string) error {
			return errors.Join(hand.Delete(root+"/records/nodes/ca/node1", -1), hand.Delete(root+"/records/nodes/ca", -1), hand.Delete(root+"/records/nodes", -1), hand.Delete(root+"/records", -1))
		},
		"a path of its own":            func(root string) error { return hand.Delete(root+"/head", -1) },
		`ca/stray" was not written by`: func(root string) error { return create(root + "/records/nodes/ca/stray") },
	} {
		c := newPlace(zoo)
		term := mustLead(t, c)
		must(t, errors.Join(term.Commit([]store.Record{record("nodes", "node1", "1")}), term.Close(), spoil(rootOf(c))))
		_, err := lead(t, c)
		if refused(t, err, want); errors.Is(err, store.ErrLost) {
			t.Errorf("%v would be tried again for ever", err)
		}
	}
}

func fullShardIsRefused(t *testing.T, zoo zktest.Ensemble) {
	var crowd []store.Record
	for i := 0; len(crowd) < 140; i++ {
		if name := fmt.Sprint(strings.Repeat("/", 1000), i); sha256.Sum256([]byte(name))[0] == 0 {
			crowd = append(crowd, record("nodes", name, "1"))
		}
	}
	term := mustLead(t, newPlace(zoo))
	must(t, term.Commit(crowd[:120]))
	refused(t, term.Commit(crowd[120:]), "cannot list any more nodes")
	holds(t, term, crowd[:120])
}

func TestZooKeeperFlagsAreChecked(t *testing.T) {
	const good = "zk://127.0.0.1/attrctl"
	for want, c := range map[string]store.ZooKeeper{
		"put user:password in":   {URL: "zk://me:hush@127.0.0.1/attrctl"},
		"want zk://":             {URL: "127.0.0.1:2181/attrctl"},
		"path of attrctl's own":  {URL: "zk://127.0.0.1:2181/"},
		"in letters, digits":     {URL: "zk://127.0.0.1/a/../b"},
		`"" is not a host:port`:  {URL: "zk://127.0.0.1,/attrctl"},
		"want 1s to 1m":          {URL: good, SessionTimeout: -time.Second},
		"one line":               {URL: good, CredentialFile: fileWith(t, "me:hush\nyou:hush")},
		"user:password":          {URL: good, CredentialFile: fileWith(t, "me hush")},
		"--zk-credential-file: ": {URL: good, CredentialFile: t.TempDir()},
		"no PEM certificate":     {URL: good, Trust: tlsconf.Client{CAFile: fileWith(t, "hush")}},
	} {
		_, err := store.NewEnsemble(c)
		if refused(t, err, want); strings.Contains(fmt.Sprint(err), "hush") {
			t.Errorf("the password is in: %v", err)
		}
	}
}

func BenchmarkZooKeeper(b *testing.B) {
	c := newPlace(zktest.Start(b, zktest.Options{Durable: true}))
	term := mustLead(b, c)
	value := strings.Repeat("x", 400)
	batch := func(kind string, op int) (writes []store.Record) {
		for i := range 10_000 {
			writes = append(writes, record(kind, fmt.Sprintf("op-%d/host%05d.example.com", op, i), value))
		}
		return writes
	}
	must(b, term.Commit(batch("nodes", 0)))
	for op := range 10 {
		must(b, term.Commit([]store.Record{record("archives", fmt.Sprint("op-", op), strings.Repeat(value, 10_000))}))
	}
	for name, writes := range map[string][]store.Record{"commit 2": batch("nodes", 0)[:2], "commit 10000": batch("nodes", 0)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				must(b, term.Commit(writes))
			}
		})
	}
	must(b, term.Close())
	b.Run("take over", func(b *testing.B) {
		for b.Loop() {
			term := mustLead(b, c)
			if records, err := term.Load(); err != nil || len(records) != 10_010 {
				b.Fatal(len(records), err)
			}
			must(b, term.Close())
		}
	})
}
