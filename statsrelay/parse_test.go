package statsrelay

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSamples(t *testing.T) {
	const (
		first, second = `{"time":"2026-03-04T10:00:00Z",`, `{"time":"2026-03-04T10:00:10Z",`
		jobCSV        = first + `"values":{"rows":1200,"seconds":3.5},"labels":{"stage":"map"}}
` + second + `"values":{"rows":2500,"seconds":7.25},"labels":{"stage":"reduce"}}`
	)
	for name, want := range map[string]string{
		"job.jsonl": first + `"values":{"io.read_mb":3.5,"rows":1200},"labels":{"stage":"map"}}
` + second + `"values":{"io.read_mb":7.25,"rows":2500},"labels":{"stage":"réduire"}}`,
		"summary.json": `{"values":{"ok":1,"rows":2500},"labels":{"stage":"done"}}`,
		"job.csv":      jobCSV,
		"excel-de.csv": jobCSV,
		"app-0001.driver.jvm.heap.used.csv": first + `"values":{"jvm.heap.used":1048576},"labels":{"executor":"driver"}}
` + second + `"values":{"jvm.heap.used":2097152},"labels":{"executor":"driver"}}`,
		"export-csv.csv": `{"values":{"rows":1200},"labels":{"stage":"map"}}
{"values":{"rows":2500},"labels":{"stage":"reduce"}}`,
		"out-file.txt": `{"values":{"rows":1200},"labels":{"stage":"map"}}`,
		"typeperf.csv": `{"time":"2026-03-04T10:00:01Z","values":{"\\\\WIN1\\Processor(_Total)\\% Processor Time":12.5},"labels":{}}`,
		"job.prom": `{"values":{"rows_total":1200},"labels":{"stage":"map"}}
{"values":{"rows_total":2500},"labels":{"stage":"reduce"}}`,
		"job.log": first + `"values":{"rows":1200},"labels":{"note":"first pass","stage":"map"}}
` + second + `"values":{"rows":2500},"labels":{"stage":"reduce"}}`,
	} {
		t.Run(name, func(t *testing.T) {
			got, problems := parseSample(t, name)
			if problems != "" {
				t.Error(problems)
			}
			if diff := cmp.Diff(want+"\n", got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func parseSample(t *testing.T, name string) (records, problems string) {
	file, err := os.Open(filepath.Join("..", "..", "shared", "stats", name))
	if err != nil {
		t.Skip("the samples are not here:", err)
	}
	defer file.Close()
	var out strings.Builder
	if err := Parse(&out, file, name, Options{}, func(message string) { problems += message + "\n" }); err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(out.String(), `"file":"`+name+`",`, ""), problems
}

func TestSamplesFromReports(t *testing.T) {
	for name, c := range map[string]struct {
		records int
		has     []string
		problem string
	}{
		"gpu.csv": {records: 2, has: []string{
			`{"memory.used [MiB]":18420,"power.draw [W]":68.12,"utilization.gpu [%]":88},"labels":{"name":"Card"}`,
			`{"memory.used [MiB]":18424,"power.draw [W]":70,"utilization.gpu [%]":94},"labels":{"name":"Card"}`,
		}},
		"gpus.csv":           {records: 4, has: []string{`{"busy":97},"labels":{"index":"0"}`, `{"busy":0},"labels":{"index":"3"}`}},
		"metrics.log":        {records: 1, has: []string{`{"count":4,"max":9.5,"mean":3.25}`, `"name":"query"`}},
		"training.log":       {records: 2, has: []string{`"loss":1.25`, `"loss":0.5`}},
		"result.json":        {records: 1, has: []string{`{"read.iops":1500.5}`}, problem: "line 1:"},
		"trainer_state.json": {records: 402, has: []string{`{"global_step":4010}`, `"step":10}`, `"step":4010}`}},
		"sar.csv":            {records: 2, has: []string{`"%user":12.5`, `"%user":14`}},
		"quoted.json":        {records: 1, has: []string{`{"bytes":913},"labels":{"build":"0042",`}},
		"influx.txt":         {records: 2, has: []string{`"rows":1200`, `"rows":2500`}},
		"mixed.csv":          {problem: "NUL bytes"},
	} {
		t.Run(name, func(t *testing.T) {
			got, problems := parseSample(t, "reported/"+name)
			if strings.Count(got, "\n") != c.records || slices.ContainsFunc(c.has, func(part string) bool { return !strings.Contains(got, part) }) {
				t.Errorf("got %.1000s", got)
			}
			if !strings.Contains(problems, c.problem) || (problems == "") != (c.problem == "") {
				t.Errorf("problems: %s", problems)
			}
		})
	}
}

func TestSourcesAreChecked(t *testing.T) {
	for want, source := range map[string]Source{
		"either sandbox or path": {},
		"must be absolute":       {Path: "stats.csv"},
		"without ..":             {Sandbox: "../stats.csv"},
		"not a valid glob":       {Sandbox: "stats[.csv"},
		"** is not supported":    {Sandbox: "**/stats.csv"},
		"timezone":               {Sandbox: "stats.csv", Options: Options{Timezone: "Mars/Olympus"}},
	} {
		if err := source.Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", source, err, want)
		}
	}
}

func TestTableThatEndsInItsDelimiterAloneIsRead(t *testing.T) {
	var out strings.Builder
	err := Parse(&out, strings.NewReader("a#b\n1#2\n#"), "s.csv", Options{Delimiter: "#"}, func(message string) { t.Error(message) })
	if err != nil || strings.Count(out.String(), "\n") != 1 {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
