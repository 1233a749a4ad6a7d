package server

import "net/http"

func (s *Server) dashboardRoutes(*http.ServeMux) {}
