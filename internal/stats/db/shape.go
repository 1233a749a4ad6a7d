package db

import (
	"errors"
	"fmt"
	"slices"
)

// The checks in this file are for answers that come from another replica. Each covers what merging takes for granted.

// Check says why the contents cannot be a history's.
func (c Contents) Check() error {
	if HistoryOf(c.End) == "" {
		return errors.New("it has no cursor")
	}
	return nil
}

// Check says why the page cannot be a history's.
func (p Page) Check() error {
	foreign := func(r Record) bool { return HistoryOf(r.ID) != HistoryOf(p.Cursor) }
	switch {
	case HistoryOf(p.Cursor) == "" || slices.ContainsFunc(p.Records, foreign):
		return errors.New("its cursors are not of one history")
	case len(p.Arrived) != len(p.Records):
		return fmt.Errorf("it has %d records and %d times of arrival", len(p.Records), len(p.Arrived))
	case p.More && len(p.Records) == 0:
		return errors.New("it promises more records, and has none")
	}
	return nil
}

// Check says why the tracks cannot be a history's.
func (t Tracks) Check() error {
	if t.First < 0 || t.First >= chartSteps {
		return fmt.Errorf("it starts at step %d of %d", t.First, chartSteps)
	}
	shown := t.Metrics[:min(len(t.Metrics), maxCharts)]
	if slices.ContainsFunc(t.Tracks, func(track Track) bool { return !slices.Contains(shown, track.Metric) }) {
		return errors.New("it has a series of a value that it does not list")
	}
	return nil
}
