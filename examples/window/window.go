package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

const clock = "15:04"

// A window goes by the wall clock, so it follows daylight saving time.
type window struct {
	days     []string // as time formats "Mon"
	from, to string   // as time formats clock, which sorts as text
	zone     *time.Location
}

func parseWindow(days []string, from, to, zone string) (w window, err error) {
	if len(days) == 0 {
		return w, errors.New("-days is empty, so the window would never open")
	}
	for _, text := range days {
		day, err := parseDay(text)
		if err != nil {
			return w, err
		}
		w.days = append(w.days, day)
	}
	if w.from, err = parseClock(from); err != nil {
		return w, err
	}
	if w.to, err = parseClock(to); err != nil {
		return w, err
	}
	w.zone, err = time.LoadLocation(zone)
	return w, err
}

func parseDay(text string) (string, error) {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if name := d.String(); strings.EqualFold(text, name) || strings.EqualFold(text, name[:3]) {
			return name[:3], nil
		}
	}
	return "", fmt.Errorf("%q is not a day; want a list such as mon,tue", text)
}

func parseClock(text string) (string, error) {
	t, err := time.Parse(clock, text)
	if err != nil {
		return "", fmt.Errorf("%q is not a time; want 00:00 to 23:59", text)
	}
	return t.Format(clock), nil
}

func (w window) holds(t time.Time) bool {
	t = t.In(w.zone)
	now := t.Format(clock)
	today := slices.Contains(w.days, t.Weekday().String()[:3])
	if w.from < w.to {
		return today && w.from <= now && now < w.to
	}
	yesterday := slices.Contains(w.days, ((t.Weekday() + 6) % 7).String()[:3])
	return today && w.from <= now || yesterday && now < w.to
}

func (w window) String() string {
	return fmt.Sprintf("%s %s-%s (%s time)", strings.Join(w.days, ","), w.from, w.to, w.zone)
}
