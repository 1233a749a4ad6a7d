package api

import (
	"context"
	"net/http"

	"github.com/attrctl/attrctl/attributes"
)

// A NewHost is one whose agent has not started yet.
type NewHost struct {
	// Name is the one that it expects to enrol under.
	Name       string            `json:"name"`
	Attributes attributes.List   `json:"attributes,omitempty"`
	Facts      map[string]string `json:"facts,omitempty"`
}

// FirstAttributes returns the attributes of the sub-cluster that a new host is going to
// join, if that is known already. The client's token must be the join token.
func (c *Client) FirstAttributes(ctx context.Context, h NewHost) (attributes.Patch, error) {
	return Do[attributes.Patch](ctx, c, http.MethodPost, "/v1/node/first-attributes", h)
}
