package statsrelay

import (
	"os"
	"path/filepath"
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
		"app-0001.driver.jvm.heap.used.csv": first + `"values":{"value":1048576},"labels":{}}
` + second + `"values":{"value":2097152},"labels":{}}`,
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
			file, err := os.Open(filepath.Join("..", "..", "shared", "stats", name))
			if err != nil {
				t.Skip("the samples are not here:", err)
			}
			defer file.Close()
			var out strings.Builder
			if err := Parse(&out, file, name, Options{}, func(message string) { t.Error(message) }); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(want+"\n", strings.ReplaceAll(out.String(), `"file":"`+name+`",`, "")); diff != "" {
				t.Error(diff)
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
