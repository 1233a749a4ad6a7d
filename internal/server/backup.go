package server

import "github.com/danielgtaylor/huma/v2"

func (s *Server) backupRoutes(huma.API) {}
