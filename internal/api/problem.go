package api

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// ProblemTypePrefix begins the type of each problem that the server sends.
const ProblemTypePrefix = "urn:attrctl:problem:"

// A Problem is an error in the form of RFC 9457.
type Problem struct {
	Type   string         `json:"type,omitempty"`
	Title  string         `json:"title"`
	Status int            `json:"status"`
	Detail string         `json:"detail,omitempty"`
	Errors []FieldProblem `json:"errors,omitempty"`
}

// A FieldProblem is what is wrong with one part of a request.
type FieldProblem struct {
	Location string `json:"location,omitempty"`
	Message  string `json:"message"`
}

// Errorf returns a problem with an HTTP status.
func Errorf(status int, format string, args ...any) error {
	return &Problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

// Clip returns text, or if that is longer than limit bytes, its two ends. A message
// that quotes a long value gives its cause at one end or the other.
func Clip(text string, limit int) string {
	const gap = "..."
	if len(text) <= limit {
		return text
	}
	end := (limit - len(gap)) / 2
	return strings.ToValidUTF8(text[:end]+gap+text[len(text)-end:], "")
}

func (p *Problem) Error() string {
	parts := []string{p.Detail}
	if p.Detail == "" {
		parts[0] = p.Title
	}
	for _, e := range p.Errors {
		parts = append(parts, fmt.Sprintf("%s: %s", strings.TrimPrefix(e.Location, "body."), e.Message))
	}
	return strings.Join(parts, "; ")
}

// StatusOf returns the status of the problem in err, or 0 if there is none.
func StatusOf(err error) int {
	var p *Problem
	if errors.As(err, &p) {
		return p.Status
	}
	return 0
}

// unavailable reports whether err is the answer of a replica that does not serve,
// or of a proxy in its place. attrctl's own problems all have a detail.
func unavailable(err error) bool {
	p, ok := errors.AsType[*Problem](err)
	return ok && (p.Status == http.StatusServiceUnavailable || p.Status/100 == 5 && p.Detail == "")
}
