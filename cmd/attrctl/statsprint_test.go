package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/attrctl/attrctl/internal/stats"
	"github.com/attrctl/attrctl/internal/stats/db"
	"github.com/attrctl/attrctl/internal/stats/wire"
)

func TestAJobsTextStaysText(t *testing.T) {
	records := []db.Record{{
		ID: "1", Time: time.Date(2026, 3, 4, 10, 0, 0, 0, time.UTC),
		Origin: stats.Origin{Node: "node1", Framework: "=1+1", Task: "\x1b[2J", File: " @s"},
		Content: wire.Content{
			Values: map[string]wire.Number{"-n": -1.5, "rows": 2500000},
			Labels: map[string]string{"+note": "a b\n\u009b"},
		},
	}}
	for format, want := range map[string]string{
		"table": `TIME                  NODE   FRAMEWORK  TASK     FILE  VALUES                LABELS
2026-03-04T10:00:00Z  node1  =1+1       \x1b[2J   @s   -n=-1.5 rows=2500000  +note="a b\n\u009b"
`,
		"csv": `time,node,subcluster,framework,task,task_name,file,name,value,labels
2026-03-04T10:00:00Z,node1,,'=1+1,\x1b[2J,,' @s,'-n,-1.5,"'+note=""a b\n\u009b"""
2026-03-04T10:00:00Z,node1,,'=1+1,\x1b[2J,,' @s,rows,2500000,"'+note=""a b\n\u009b"""
`,
		"json": `{"id":"1","time":"2026-03-04T10:00:00Z","node":"node1","subcluster":"","framework":"=1+1","framework_id":"",` +
			`"task":"\u001b[2J","task_name":"","file":" @s","values":{"-n":-1.5,"rows":2500000},"labels":{"+note":"a b\n\u009b"}}` + "\n",
	} {
		var out strings.Builder
		p, err := newStatsPrinter(&out, format)
		if err == nil {
			err = p.records(records)
		}
		if diff := cmp.Diff(want, out.String()); err != nil || diff != "" {
			t.Errorf("%s: %v%s", format, err, diff)
		}
	}
}
