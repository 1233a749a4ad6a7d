package store_test

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/store"
	"github.com/attrctl/attrctl/internal/zktest"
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
	zoo := zktest.Start(t, zktest.Options{TLS: zktest.NewCertificate(t)})
	anyStore(t, func(t *testing.T) func() (store.Store, error) {
		c := newPlace(zoo)
		return func() (store.Store, error) { return lead(t, c) }
	})
}
