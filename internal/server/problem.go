package server

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/control/fault"
)

// statuses has the HTTP status of each kind of fault.
var statuses = map[fault.Kind]int{
	fault.Invalid:           http.StatusUnprocessableEntity,
	fault.NotFound:          http.StatusNotFound,
	fault.Forbidden:         http.StatusForbidden,
	fault.TokenLimit:        http.StatusForbidden,
	fault.Conflict:          http.StatusConflict,
	fault.Stale:             http.StatusPreconditionFailed,
	fault.Exists:            http.StatusPreconditionFailed,
	fault.OverLimit:         http.StatusTooManyRequests,
	fault.NoGrant:           api.StatusRevoked,
	fault.StoreUnavailable:  http.StatusServiceUnavailable,
	fault.MasterUnavailable: http.StatusBadGateway,
	fault.MasterDenied:      api.StatusDenied,
}

// kinds names the problems that are not the control plane's, by their status.
var kinds = map[int]fault.Kind{
	http.StatusUnauthorized:          "unauthenticated",
	http.StatusForbidden:             fault.Forbidden,
	http.StatusNotFound:              fault.NotFound,
	http.StatusRequestTimeout:        "too slow",
	http.StatusConflict:              fault.Conflict,
	http.StatusRequestEntityTooLarge: "too large",
	http.StatusTooManyRequests:       "rate limit",
	http.StatusServiceUnavailable:    "unavailable",
}

// statusOf returns 0 for an error that is neither a fault nor one of the server's own problems.
func statusOf(err error) int { return cmp.Or(statuses[fault.KindOf(err)], api.StatusOf(err)) }

// problemType returns the type of a problem. kind may be empty.
func problemType(status int, kind fault.Kind) string {
	other := fault.Invalid
	if status >= http.StatusInternalServerError {
		other = "internal"
	}
	return api.ProblemTypePrefix + strings.ReplaceAll(string(cmp.Or(kind, kinds[status], other)), " ", "-")
}

// problemOf returns err as it is sent.
func problemOf(err error) *huma.ErrorModel {
	return newProblem(cmp.Or(statusOf(err), http.StatusServiceUnavailable), fault.KindOf(err), err.Error())
}

func newProblem(status int, kind fault.Kind, detail string) *huma.ErrorModel {
	return &huma.ErrorModel{Type: problemType(status, kind), Title: http.StatusText(status), Status: status, Detail: api.Clip(detail, maxDetail)}
}

// writeProblem is for the routes that huma does not serve.
func writeProblem(w http.ResponseWriter, err error) {
	p := problemOf(err)
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // the client has gone
}
