package ops

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/fault"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/control/state"
)

const maxTokens = 1000

// EnsureToken makes the first token of a kind, unless there has ever been one. It
// is handed to save before it is stored, so a crash cannot leave one that nobody has.
func (s *Service) EnsureToken(kind auth.Kind, save func(token string) error) error {
	return s.state.Update(func(tx *state.Tx) error {
		if tx.Token(string(kind)).Name != "" {
			return nil
		}
		secret := rand.Text()
		tx.AddToken(auth.Token{Identity: auth.Identity{Kind: kind, Name: string(kind)}, Hash: api.HashToken(secret), Created: time.Now()})
		return save(secret)
	})
}

// CreateToken returns a new token with its secret, which is not kept.
func (s *Service) CreateToken(by auth.Identity, r api.TokenRequest) (api.Token, error) {
	holder := auth.Identity{Kind: auth.Kind(r.Kind), Name: r.Name, Prefix: r.Prefix, MaxNodes: r.MaxNodes}
	holder.MaxQuota, holder.MaxWeight, holder.Maintain = auth.Quota(r.MaxQuota), r.MaxWeight, r.Maintain
	if err := holder.Check(); err != nil {
		return api.Token{}, err
	}
	secret := rand.Text()
	token := auth.Token{Identity: holder, Hash: api.HashToken(secret), By: by.String(), Created: time.Now()}
	err := s.state.Update(func(tx *state.Tx) error {
		switch taken := tx.Token(r.Name).InForce(); {
		case taken && by == auth.Recoverer:
			return fault.Conflict.Errorf("there is a token called %s; recover under another name, and then run `attrctl token revoke %[1]s`", r.Name)
		case taken:
			return fault.Conflict.Errorf("there is a token called %s; choose another name, or run `attrctl token revoke %[1]s` first", r.Name)
		case len(tx.Tokens()) >= maxTokens && by != auth.Recoverer:
			return fault.Conflict.Errorf("there are %d tokens, which is the limit; revoke one first", maxTokens)
		}
		tx.AddToken(token)
		tx.Log("token created", "name", r.Name, "kind", r.Kind, "by", by.String())
		return nil
	})
	if err != nil {
		return api.Token{}, err
	}
	out := query.DescribeToken(token)
	out.Secret = secret
	return out, nil
}

// RevokeToken ends a token, and the requests that it has open. The operations that it started go on.
func (s *Service) RevokeToken(by auth.Identity, name string) error {
	return s.state.Update(func(tx *state.Tx) error {
		otherAdmin := func(t auth.Token) bool { return t.Kind == auth.Admin && t.Name != name }
		switch t := tx.Token(name); {
		case !t.InForce():
			// What was given for a name may be the secret, so it is not repeated.
			return fault.NotFound.Errorf("no token has that name; `attrctl token list` lists them")
		case t.Kind == auth.Admin && !slices.ContainsFunc(tx.Tokens(), otherAdmin):
			return fault.Conflict.Errorf("%s is the last admin token; make another first, with `attrctl token create NAME --kind admin`", name)
		}
		tx.RevokeToken(name)
		tx.Log("token revoked", "name", name, "by", by.String())
		return nil
	})
}
