package uplink

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"net/http"
	"slices"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

// maxText is for each text in a report that has been shortened, and maxPiece for each
// attribute or plan.
const (
	maxText  = 2 << 10
	maxPiece = 64 << 10
)

// A cut leaves the bulk out of one part of a report. why is the refusal.
type cut func(r api.Report, why string) api.Report

// deliver sends r. A report that is refused for what it holds would be refused for
// ever, and keep a result from the server, so it is sent again without its bulk: the
// largest part first.
func (l *Link) deliver(ctx context.Context, client *api.Client, r api.Report) error {
	cuts := []cut{cutStatus, cutChange, cutPreviews}
	for {
		err := client.Report(ctx, r)
		if status := api.StatusOf(err); len(cuts) == 0 || status != http.StatusRequestEntityTooLarge && status != http.StatusBadRequest {
			return err
		}
		l.log.Warn("shortening a report that attrctl cannot take", "error", err)
		why := api.Clip(err.Error(), maxText)
		slices.SortStableFunc(cuts, func(a, b cut) int { return cmp.Compare(size(a(r, why)), size(b(r, why))) })
		r, cuts = cuts[0](r, why), cuts[1:]
	}
}

func size[T any](v T) int {
	data, err := json.Marshal(v)
	if err != nil {
		return math.MaxInt
	}
	return len(data)
}

// cutStatus leaves out the whole agent, since one with only some of its tasks would look safer to change than it is.
func cutStatus(r api.Report, why string) api.Report {
	if r.Status != nil {
		r.Status = &change.Status{
			Problem:    "its status cannot be sent (" + why + "); run `nodeagent status` on the host",
			Unfinished: r.Status.Unfinished,
		}
		r.Facts = nil
	}
	return r
}

func cutPreviews(r api.Report, why string) api.Report {
	r.Previews = slices.Clone(r.Previews)
	for i, p := range r.Previews {
		r.Previews[i] = change.Result{ID: p.ID, Error: "its plan cannot be sent (" + why + ")"}
	}
	return r
}

func cutChange(r api.Report, why string) api.Report {
	r.Result = cutResult(r.Result, why)
	if p := r.Progress; p != nil {
		r.Progress = &change.Progress{Step: p.Step, Detail: api.Clip(p.Detail, maxText), Verdict: cutResult(p.Verdict, why)}
	}
	return r
}

// cutResult keeps what the server decides by: the outcome, the harm, and what the node had and has.
func cutResult(whole *change.Result, why string) *change.Result {
	if whole == nil {
		return nil
	}
	r := *whole
	r.Error, r.Notes = api.Clip(r.Error, maxText), []string{"the result was shortened (" + why + ")"}
	r.Before = slices.DeleteFunc(slices.Clone(r.Before), func(a attributes.Attribute) bool { return size(a) > maxPiece })
	if c := r.Change; c != nil {
		r.Change = &change.Change{Method: c.Method, Hook: c.Hook, Attributes: c.Attributes, Resources: c.Resources, Reservations: c.Reservations}
		if size(r.Change) > maxPiece {
			r.Change = &change.Change{Method: c.Method}
		}
	}
	r.Harmed = slices.Clone(r.Harmed)
	for i, h := range r.Harmed {
		r.Harmed[i] = change.Harm{Task: api.Clip(h.Task, maxText), Framework: api.Clip(h.Framework, maxText), Reason: api.Clip(h.Reason, maxText)}
	}
	return &r
}
