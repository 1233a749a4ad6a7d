package rollout

import (
	"context"
	"sync"

	"github.com/attrctl/attrctl/internal/api"
)

// credentials are the tokens in force, nodes' too, by hash. They change under the
// engine's lock, but are read without it: every request begins here.
type credentials struct {
	mu     sync.RWMutex
	byHash map[string]credential
}

type credential struct {
	Identity
	// valid ends when the credential is revoked.
	valid  context.Context
	revoke context.CancelFunc
}

// Identify looks a token up, and returns a context that ends if it is revoked.
// Only hashes are kept, so the time that the look-up takes tells nothing of a token.
func (e *Engine) Identify(token string) (_ Identity, valid context.Context, ok bool) {
	c, ok := e.credentials.find(api.HashToken(token))
	return c.Identity, c.valid, ok
}

func (cs *credentials) find(hash string) (credential, bool) {
	cs.mu.RLock()
	defer cs.mu.RUnlock()
	c, ok := cs.byHash[hash]
	return c, ok
}

// add takes a hash that is not in force.
func (cs *credentials) add(hash string, id Identity) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := credential{Identity: id}
	c.valid, c.revoke = context.WithCancel(context.Background())
	cs.byHash[hash] = c
}

// drop refuses a credential from now on, and ends its open requests.
func (cs *credentials) drop(hash string) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c, ok := cs.byHash[hash]; ok {
		c.revoke()
		delete(cs.byHash, hash)
	}
}
