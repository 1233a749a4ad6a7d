package main

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/gate"
)

func decide(t *testing.T, args string, c change.Change, when string) gate.Answer {
	t.Helper()
	p, err := parse(strings.Fields(args), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	now, err := time.Parse("Mon 2006-01-02 15:04", when)
	if err != nil {
		t.Fatal(err)
	}
	return p.decide(c, now)
}

func TestRestartsWaitForTheWindow(t *testing.T) {
	const (
		office = "-zone UTC -days Monday,tue -from 9:00 -to 17:00"
		night  = "-zone UTC -days sat -from 22:00 -to 06:00"
		berlin = "-zone Europe/Berlin -from 09:00 -to 10:00"
	)
	for _, c := range []struct {
		args, when string
		open       bool
	}{
		{"", "Wed 2026-01-07 12:00", true},
		{office, "Mon 2026-01-05 08:59", false},
		{office, "Mon 2026-01-05 09:00", true},
		{office, "Tue 2026-01-06 17:00", false},
		{office, "Wed 2026-01-07 12:00", false},
		{night, "Sat 2026-01-10 05:00", false},
		{night, "Sat 2026-01-10 22:00", true},
		{night, "Sun 2026-01-11 05:59", true},
		{night, "Sun 2026-01-11 23:00", false},
		{berlin, "Mon 2026-01-05 08:30", true},
		{berlin, "Mon 2026-07-06 08:30", false},
		{berlin, "Mon 2026-07-06 07:30", true},
	} {
		if got := decide(t, c.args, change.Change{Method: change.SoftRestart}, c.when); (got == gate.Allow()) != c.open {
			t.Errorf("%s, at %s UTC: %v", c.args, c.when, got)
		}
	}
}

func TestOutsideTheWindow(t *testing.T) {
	task := func(framework string, a change.Action) change.Change {
		return change.Change{Method: change.Reserve, Tasks: []change.Affected{{ID: "t", Framework: framework, Action: a}}}
	}
	for want, c := range map[string]change.Change{
		"allow": task("kafka", change.Keep),
		"delay: restarts and evictions wait for Sun 00:00-00:00 (UTC time)":              task("spark", change.Evict),
		`refuse: "t" of "kafka" may not be evicted; move it first, or pass --tasks wait`: task("kafka", change.Evict),
	} {
		if got := decide(t, "-zone UTC -days sun -protect hdfs,kafka", c, "Mon 2026-01-05 12:00"); got.String() != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	for args, want := range map[string]string{
		"-days mon-fri": `"mon-fri" is not a day`,
		"-days ,":       "never open",
		"-days sat sun": `unexpected argument "sun"`,
		"-to 24:00":     `"24:00" is not a time`,
		"-zone Mars":    "Mars",
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
