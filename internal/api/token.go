package api

import (
	"crypto/sha256"
	"encoding/hex"
	"time"
)

// TokensPath is the route of the list of tokens.
const TokensPath = "/v1/tokens"

// A Scope is what an automation token may change.
type Scope struct {
	Prefix    string   `json:"prefix,omitempty" example:"team-a" doc:"For automation: what the names of its sub-clusters, roles and attributes start with."`
	MaxNodes  int      `json:"max_nodes,omitempty" doc:"For automation: how many nodes those may hold at once."`
	MaxQuota  MaxQuota `json:"max_quota,omitzero" required:"false" doc:"For automation: the most that its roles' guarantees may add up to, and the highest limit that it may set."`
	MaxWeight float64  `json:"max_weight,omitempty" doc:"For automation: the highest weight that it may set."`
	Maintain  bool     `json:"maintain,omitempty" doc:"For automation: it may cordon, drain and maintain the nodes of its sub-clusters and roles."`
}

// A MaxQuota bounds the quotas that automation sets. It may set none of a resource that is left out.
type MaxQuota struct {
	CPUs float64 `json:"cpus,omitempty" doc:"In CPUs."`
	Mem  float64 `json:"mem,omitempty" doc:"In MiB."`
	Disk float64 `json:"disk,omitempty" doc:"In MiB."`
	GPUs float64 `json:"gpus,omitempty" doc:"In GPUs."`
}

// A Caller is whoever holds a token.
type Caller struct {
	Name string `json:"name" doc:"The token's name."`
	Kind string `json:"kind" enum:"admin,viewer,automation" doc:"What the token allows."`
	Scope
}

// A TokenRequest asks for a new token.
type TokenRequest struct {
	Name string `json:"name" maxLength:"63" doc:"What operations record as their author."`
	Kind string `json:"kind" enum:"admin,viewer,automation,join" doc:"What the token allows."`
	Scope
}

// A Token is a named credential. Nodes' own credentials are not among them.
type Token struct {
	TokenRequest
	By      string    `json:"by,omitempty" doc:"Who made it. The first start's tokens have nobody."`
	Created time.Time `json:"created,omitzero" required:"false" doc:"When it was made."`
	Secret  string    `json:"token,omitempty" doc:"Only in the answer that creates it."`
}

// TokenList is sorted by name.
type TokenList struct {
	Tokens []Token `json:"tokens" doc:"Those in force, sorted by name."`
}

// A Recovery asks for an admin token on the strength of access to the data directory.
type Recovery struct {
	Name  string `json:"name" maxLength:"63" doc:"The name of the admin token to make."`
	Proof string `json:"proof" minLength:"26" maxLength:"256" doc:"A secret whose SHA-256, in hex, is in the file recovery.hash in the server's data directory."`
}

// HashToken returns the form in which the server keeps a token or a node's
// secret. They are long and random, so a fast hash is enough.
func HashToken(token string) string {
	sum := sha256.Sum256([]byte(token))
	return hex.EncodeToString(sum[:])
}
