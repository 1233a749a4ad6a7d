package server

import (
	"context"
	"net/http"
	"os"
	"path/filepath"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/auth"
	"github.com/attrctl/attrctl/internal/control/backup"
	"github.com/attrctl/attrctl/internal/control/query"
	"github.com/attrctl/attrctl/internal/server/doctor"
)

// RecoveryFile returns where one who may write to the data directory proves it.
func RecoveryFile(dataDir string) string { return filepath.Join(dataDir, "recovery.hash") }

type secretReply struct {
	CacheControl string `header:"Cache-Control" doc:"Always no-store, since the answer holds secrets."`
	Body         api.Token
}

func shownOnce(token api.Token, err error) (*secretReply, error) {
	return &secretReply{"no-store", token}, err
}

func (s *Server) tokenRoutes(routes huma.API) {
	route(routes, endpoint(http.MethodGet, "/v1/whoami", "whoami", "Say whose token this is", forReaders),
		func(ctx context.Context, _ *struct{}) (*reply[api.Caller], error) {
			id := caller(ctx)
			return replyWith(api.Caller{Name: id.Name, Kind: string(id.Kind), Scope: query.DescribeScope(id)}, nil)
		})

	route(routes, endpoint(http.MethodGet, api.TokensPath, "list-tokens", "List tokens, without their secrets", adminOnly),
		func(context.Context, *struct{}) (*reply[api.TokenList], error) {
			return replyWith(api.TokenList{Tokens: s.plane.Query.Tokens()}, nil)
		})

	route(routes, huma.Operation{Method: http.MethodPost, Path: api.TokensPath, OperationID: "create-token", Summary: "Make a token, and show it this once", DefaultStatus: http.StatusCreated},
		func(ctx context.Context, in *reply[api.TokenRequest]) (*secretReply, error) {
			return shownOnce(s.plane.Ops.CreateToken(caller(ctx), in.Body))
		})

	route(routes, endpoint(http.MethodDelete, api.TokensPath+"/{name}", "revoke-token", "Revoke a token, and end its open requests", adminOnly),
		func(ctx context.Context, in *named) (*struct{}, error) {
			return nil, s.plane.Ops.RevokeToken(caller(ctx), in.Name)
		})

	route(routes, huma.Operation{
		Method: http.MethodPost, Path: "/v1/recovery", OperationID: "recover", Summary: "Make an admin token for one who can write to the data directory",
		DefaultStatus: http.StatusCreated, Security: []map[string][]string{{}}, Metadata: public, MaxBodyBytes: 4 << 10,
	}, func(ctx context.Context, in *reply[api.Recovery]) (*secretReply, error) {
		path := RecoveryFile(s.config.DataDir)
		// Removing the file spends the proof.
		if hash, err := os.ReadFile(path); err != nil || string(hash) != api.HashToken(in.Body.Proof) || os.Remove(path) != nil {
			return nil, limitsOf(ctx).failure(s.noProof())
		}
		return shownOnce(s.plane.Ops.CreateToken(auth.Recoverer, api.TokenRequest{Name: in.Body.Name, Kind: string(auth.Admin)}))
	})
}

// noProof names the leader, since a follower passes the request on without a look at its own directory.
func (s *Server) noProof() string {
	whose := "this server's data directory"
	if s.replica != nil {
		whose = "the data directory of the leader, " + s.replica.self
	}
	return "the proof is not in " + whose + "; run `attrctl token recover` on its host, with its --data-dir"
}

type backupReply struct {
	ContentType  string `header:"Content-Type" doc:"Always application/gzip."`
	CacheControl string `header:"Cache-Control" doc:"Always no-store, since the answer holds secrets."`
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

// doctorRoute is for admins, since it costs the master a read of the whole cluster.
func (s *Server) doctorRoute(routes huma.API) {
	route(routes, endpoint(http.MethodGet, "/v1/doctor", "doctor", "Check the master, its ACLs, the agents and the nodes", adminOnly),
		func(ctx context.Context, _ *struct{}) (*reply[api.Diagnosis], error) {
			nodes, err := s.plane.Query.Nodes("")
			if err != nil {
				return nil, err
			}
			q := s.plane.Query
			site := doctor.Site{Nodes: nodes, Subclusters: q.Subclusters().Subclusters, Status: q.Status(), Hostnames: q.Hostnames()}
			return replyWith(doctor.Examine(ctx, s.master, site), nil)
		})
}
