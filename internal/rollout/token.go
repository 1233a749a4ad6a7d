package rollout

import (
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
)

const maxTokens = 1000

// Recoverer is who makes an admin token for a site that has lost its own.
var Recoverer = Identity{Kind: Admin, Name: "(recovery)"}

func (e *Engine) putToken(rec tokenRecord) write {
	return put(kindToken, rec.Name, rec, func() { e.setToken(rec) })
}

func (e *Engine) setToken(rec tokenRecord) {
	e.credentials.drop(e.named[rec.Name].Hash)
	if e.named[rec.Name] = rec; !rec.revoked() {
		e.credentials.add(rec.Hash, rec.Identity)
	}
}

func (t tokenRecord) revoked() bool { return t.Hash == "" }

func (t tokenRecord) view() api.Token {
	return api.Token{TokenRequest: api.TokenRequest{Name: t.Name, Kind: string(t.Kind), Scope: t.Scope}, By: t.By, Created: t.Created}
}

// EnsureToken makes the first token of a kind, unless there has ever been one. It
// is handed to save before it is stored, so a crash cannot leave one that nobody has.
func (e *Engine) EnsureToken(kind Kind, save func(token string) error) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if _, made := e.named[string(kind)]; made {
		return nil
	}
	token := rand.Text()
	if err := save(token); err != nil {
		return err
	}
	return e.commit(e.putToken(tokenRecord{Identity: Identity{Kind: kind, Name: string(kind)}, Hash: api.HashToken(token), Created: time.Now()}))
}

func checkTokenRequest(r api.TokenRequest) error {
	invalid := func(format string, args ...any) error {
		return api.Errorf(http.StatusUnprocessableEntity, format, args...)
	}
	kinds := []Kind{Admin, Viewer, Automation, Joiner}
	switch kind := Kind(r.Kind); {
	case !slices.Contains(kinds, kind):
		return invalid("the kind is %q; want admin, viewer, automation or join", r.Kind)
	case !word.MatchString(r.Name):
		return invalid("a token's name is up to 63 letters, digits and . _ -, and starts with a letter or a digit")
	case r.Name == byAttrctl, r.Name != r.Kind && slices.Contains(kinds, Kind(r.Name)):
		return invalid("a token of kind %s called %q would mislead readers of the history; choose another name", r.Kind, r.Name)
	case kind != Automation && r.Scope != api.Scope{}:
		return invalid("only an automation token has a prefix and a number of nodes")
	case kind == Automation && !word.MatchString(r.Prefix):
		return invalid("an automation token needs a prefix of letters, digits and . _ -, such as team-a")
	case kind == Automation && (r.MaxNodes < 1 || r.MaxNodes > maxNodes):
		return invalid("an automation token needs a number of nodes, from 1 to %d", maxNodes)
	}
	return nil
}

// CreateToken returns a new token with its secret, which is not kept.
func (e *Engine) CreateToken(by Identity, r api.TokenRequest) (api.Token, error) {
	if err := checkTokenRequest(r); err != nil {
		return api.Token{}, err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	switch {
	case !e.named[r.Name].revoked() && by == Recoverer:
		return api.Token{}, api.Errorf(http.StatusConflict, "there is a token called %s; recover under another name, and then run `attrctl token revoke %[1]s`", r.Name)
	case !e.named[r.Name].revoked():
		return api.Token{}, api.Errorf(http.StatusConflict, "there is a token called %s; choose another name, or run `attrctl token revoke %[1]s` first", r.Name)
	case len(e.liveTokens()) >= maxTokens && by != Recoverer:
		return api.Token{}, api.Errorf(http.StatusConflict, "there are %d tokens, which is the limit; revoke one first", maxTokens)
	}
	secret := rand.Text()
	rec := tokenRecord{Identity: Identity{Kind: Kind(r.Kind), Name: r.Name, Scope: r.Scope}, Hash: api.HashToken(secret), By: by.String(), Created: time.Now()}
	if err := e.commit(e.putToken(rec)); err != nil {
		return api.Token{}, err
	}
	e.Log.Info("token created", "name", r.Name, "kind", r.Kind, "by", by.String())
	token := rec.view()
	token.Secret = secret
	return token, nil
}

// Tokens returns those in force, sorted by name.
func (e *Engine) Tokens() []api.Token {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.liveTokens()
}

func (e *Engine) liveTokens() (list []api.Token) {
	for _, name := range slices.Sorted(maps.Keys(e.named)) {
		if t := e.named[name]; !t.revoked() {
			list = append(list, t.view())
		}
	}
	return list
}

// RevokeToken ends a token, and the requests that it has open. The operations
// that it started go on.
func (e *Engine) RevokeToken(by Identity, name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	rec := e.named[name]
	if rec.revoked() {
		// What was given for a name may be the secret, so it is not repeated.
		return api.Errorf(http.StatusNotFound, "no token has that name; `attrctl token list` lists them")
	}
	if rec.Kind == Admin && !slices.ContainsFunc(e.liveTokens(), func(t api.Token) bool { return Kind(t.Kind) == Admin && t.Name != name }) {
		return api.Errorf(http.StatusConflict, "%s is the last admin token; make another first, with `attrctl token create NAME --kind admin`", name)
	}
	w := remove(kindToken, name, func() {
		e.credentials.drop(rec.Hash)
		delete(e.named, name)
	})
	if name == string(rec.Kind) {
		// A record with no hash keeps the next start from making a first token again.
		w = e.putToken(tokenRecord{Identity: rec.Identity})
	}
	if err := e.commit(w); err != nil {
		return err
	}
	e.Log.Info("token revoked", "name", name, "by", by.String())
	return nil
}
