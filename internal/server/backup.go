package server

import (
	"context"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/backup"
)

type backupReply struct {
	ContentType  string `header:"Content-Type"`
	CacheControl string `header:"Cache-Control"`
	Body         []byte
}

func (s *Server) backupRoutes(routes huma.API) {
	route(routes, huma.Operation{
		Method: http.MethodGet, Path: backup.Path, OperationID: "backup", Summary: "Download the store, for `attrctl restore`", Metadata: adminOnly,
		Responses: map[string]*huma.Response{"200": {Description: "Gzipped JSON.", Content: map[string]*huma.MediaType{"application/gzip": {}}}},
	}, func(ctx context.Context, _ *struct{}) (*backupReply, error) {
		// This is the one answer with the hashes of tokens in it, so it does not rest on the route's metadata alone.
		if caller(ctx).Kind != auth.Admin {
			return nil, api.Errorf(http.StatusForbidden, "only an admin may take a backup")
		}
		file, err := backup.Take(s.store)
		if err != nil {
			return nil, api.Errorf(http.StatusServiceUnavailable, "%v", err)
		}
		s.log.Info("backup taken", "by", caller(ctx).String(), "bytes", len(file))
		return &backupReply{"application/gzip", "no-store", file}, nil
	})
}
