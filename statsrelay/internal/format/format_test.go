package format

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/internal/testing/proptest"
)

// read parses a file that is written in pieces. It gives a line for each
// record, and the problems.
func read(opts Options, name string, pieces ...string) (records, problems []string) {
	p, err := New(opts)
	if err != nil {
		return nil, []string{err.Error()}
	}
	var state State
	var pending []byte
	for i, piece := range pieces {
		pending = append(pending, piece...)
		for n, more := 0, true; more; pending = pending[n:] {
			out := Output{Each: func(message string) { problems = append(problems, message) }}
			most := state.MaxRecord()
			ended := i == len(pieces)-1 && len(pending) <= most
			n = p.Parse(&state, name, pending[:min(len(pending), most)], ended, &out)
			if more = n > 0 || out.Paused || state.MaxRecord() > most; ended && !more {
				state.CheckNumbers(true, &out)
			}
			for nanos, fields := range out.Records.All() {
				var words []string
				if nanos != 0 {
					words = append(words, time.Unix(0, nanos).UTC().Format(time.RFC3339Nano))
				}
				for f := range fields.All() {
					switch {
					case f.IsKey:
						words = append(words, fmt.Sprintf("%s:%s", f.Name, f.Text))
					case f.IsLabel:
						words = append(words, fmt.Sprintf("%s=%q", f.Name, f.Text))
					default:
						words = append(words, fmt.Sprintf("%s=%v", f.Name, f.Value))
					}
				}
				records = append(records, strings.Join(words, " "))
			}
		}
	}
	return records, problems
}

func utf16LE(s string) string {
	s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
	return s
}

const ten = "2026-03-04T10:00:00Z"

var cases = []struct {
	about, name, text string
	opts              Options
	want              string // records, joined by " | "
	problem           string
	lookahead         bool // the first record depends on the second
}{
	{about: "nested JSON", text: `{"a":{"b":1,"c":[2,"x"]},"ok":false,"gone":null,"version":"1.10"}` + "\n", want: `a.b=1 a.c.0=2 a.c.1="x" ok=0 version="1.10"`},
	{about: "escapes", text: `{"k\u00e9y":"a\n\"b\""}`, want: `kéy="a\n\"b\""`, problem: "no number"},
	{about: "Python's NaN", text: `{"loss": NaN, "top": -Infinity, "note": "NaN here"}` + "\n", want: `loss=NaN top=-Inf note="NaN here"`},
	{about: "a bad line spoils no other", text: "{\"a\":1}\n{\"a\":\n{\"a\":3}\n", want: "a=1 | a=3", problem: "line 2:"},
	{about: "text after an object", name: "s.jsonl", text: "{\"a\":1} x\n{\"a\":2}\n", want: "a=2", problem: "text after"},
	{about: "documents in a row", text: "{\n \"a\": 1\n}\n{\n \"a\": NaN\n}\n", want: "a=1 | a=NaN"},
	{about: "an array", text: `[{"a":1},{"a":2}]`, want: "a=1 | a=2"},
	{about: "a broken document", text: "{\n \"a\": 1,,\n}\n{\n \"a\": 2\n}\n", want: "a=2", problem: "not valid JSON"},
	{about: "a cut document", text: "{\n \"a\": 1,\n", problem: "not valid JSON"},
	{about: "epoch units", text: "{\"t\":1772618400,\"a\":1}\n{\"ts\":1772618400123,\"a\":1}\n{\"time\":1772618400.25,\"a\":1}\n{\"Timestamp\":1772618400000000001,\"a\":1}\n",
		want: ten + " a=1 | 2026-03-04T10:00:00.123Z a=1 | 2026-03-04T10:00:00.25Z a=1 | 2026-03-04T10:00:00.000000001Z a=1"},
	{about: "a duration called time", text: `{"time":3.5}`, want: "time=3.5"},
	{about: "time_key", opts: Options{TimeKey: "at"}, text: `{"time":1772618401,"at":"` + ten + `"}`, want: ten + " time=1.772618401e+09"},
	{about: "timezone", opts: Options{Timezone: "Europe/Berlin"}, text: "time,a\n2026-03-04 11:00:00,1\n", want: ten + " a=1"},
	{about: "the date command", text: `{"time":"Wed Mar  4 10:00:00 UTC 2026","a":1}`, want: ten + " a=1"},
	{about: "an ambiguous date", text: "time,a\n03/04/2026 10:00,1\n", want: `time="03/04/2026 10:00" a=1`, problem: "date_order"},
	{about: "date_order", opts: Options{DateOrder: "mdy"}, text: "time,a\n3/4/2026 10:00:00 AM,1\n", want: ten + " a=1"},
	{about: "a German date", text: "time;a\n04.03.2026 10:00;1\n", want: ten + " a=1"},
	{about: "quoted cells", text: "a,b\r\n\"x,\r\n\"\"y\"\"\",2\r\n5\" disk,3\r\n", want: `a="x,\n\"y\"" b=2 | a="5\" disk" b=3`},
	{about: "a quote never closed", text: "a,b\n1,2\n\"x,3\n4,5\n", want: "a=1 b=2 | a=4 b=5", problem: "line 3:"},
	{about: "TSV with a gap", text: "a\tb\tc\n1\t2\t3\n\t5\t6\n", want: "a=1 b=2 c=3 | b=5 c=6"},
	{about: "titles", name: "s.csv", text: "Report;;\nMarch, all stages;;\n;;\na;b;c\n\n1;2,5;x\n", want: `a=1 b=2.5 c="x"`},
	{about: "two rows of header", text: "Job,Job\na,b\nx,1\n", want: `a="x" b=1`},
	{about: "a footer", text: "a,b\n1,n/a\ndone\n", want: "a=1", problem: "line 3:"},
	{about: "both decimal marks", text: "a;b;c\n1200.0;3,5;1.200e3\n", want: "a=1200 b=3.5 c=1200"},
	{about: "sep=", text: "sep=|\na,b|c\n1|2\n", want: "a,b=1 c=2"},
	{about: "one column", name: "s.csv", text: "rows\n12\n13\n", want: "rows=12 | rows=13"},
	{about: "a repeated header", text: "a,b\n1,2\na,b\n3,4\n", want: "a=1 b=2 | a=3 b=4"},
	{about: "a header repeated in another order", text: "a,b\n1,2\nb,a\n3,4\n", want: "a=1 b=2 | b=3 a=4"},
	{about: "a header repeated with a new column", text: "a,b\n1,2\na,c,b\n3,4,5\n", want: "a=1 b=2 | a=3 c=4 b=5"},
	{about: "YAML is not Prometheus text", text: "rows: 12\n", problem: "set format"},
	{about: "unnamed and repeated columns", text: ",a,a\n0,1,2\n", want: "column_1=0 a=1 a_3=2"},
	{about: "no header", text: "map,12\n", problem: "set columns"},
	{about: "columns", opts: Options{Columns: []string{"s", "n"}}, text: "map,12\n", want: `s="map" n=12`},
	{about: "too many cells", text: "a,b\n1,2\n1,2,3\n", want: "a=1 b=2", problem: "3 cells"},
	{about: "ambiguous thousands", text: "a;b\n1.200;5\n", want: `a="1.200" b=5`, problem: "set decimal"},
	{about: "thousands told by a neighbour", text: "a;b\n1.200;3,5\n", want: "a=1200 b=3.5"},
	{about: "decimal", opts: Options{Decimal: "point"}, text: "a,b\n\"1,200\",1.200\n", want: "a=1200 b=1.2"},
	{about: "what only looks like a number", text: "a,b,c,d,e\n007,0x10,1_0,10.100.200.250,1\n", want: `a="007" b="0x10" c="1_0" d="10.100.200.250" e=1`},
	{about: "perfmon's zone", name: "s.csv", text: "\"(PDH-CSV 4.0) (Pacific Standard Time)(480)\",\"cpu\"\n\"03/04/2026 02:00:00.000\",\"1\"\n", want: ten + " cpu=1"},
	{about: "Prometheus", text: "# TYPE h histogram\nh_bucket{le=\"+Inf\"} 3 1772618400000\nbad{ 1\nh_sum NaN\n", want: ten + ` h_bucket=3 le:+Inf | h_sum=NaN`, problem: "line 3:"},
	{about: "logfmt", text: "a=1 s=\"x y\" gpus=0,1,2 e=\nINFO done a=2 b=3\nhello\n", want: `a=1 s="x y" gpus="0,1,2" | a=2 b=3 text="INFO done"`, problem: "no key=value"},
	{about: "key=value", text: "time=" + ten + "\na = 1\nnote=first pass\ntime=" + ten + "\na=2\n", want: ten + ` a=1 note="first pass" | ` + ten + " a=2"},
	{about: "UTF-16", text: utf16LE("a,b\r\n\u0a0a😀,1\r\nx,2\r\n"), want: `a="ਊ😀" b=1 | a="x" b=2`},
	{about: "UTF-16 without a BOM", text: utf16LE("a=1\n")[2:], problem: "with a BOM"},
	{about: "carriage returns alone", text: "a,b\r1,2\r3,4\r", want: "a=1 b=2 | a=3 b=4"},
	{about: "Latin-1", text: "a,b\nr\xe9d,1\n", want: "a=\"r\uFFFDd\" b=1", problem: "not UTF-8"},
	{about: "a hole", text: "\x00\x00\x00{\"a\":1}\n", want: "a=1"},
	{about: "units", name: "s.csv", text: "a [%], b, c, d, e, f\n88 %, 18420 MiB, 68.12W, [N/A], $1.50, 12 rows\n", want: "a [%]=88 b=18420 c=68.12 e=1.5 f=12"},
	{about: "units in pairs and strings", text: "a=12ms b=1m30s c=35.5it/s d=3rd\n" + `{"e":"1.5 GiB","f":"3 failed"}` + "\n", want: `a=12 b=90 c=35.5 d="3rd" | e=1.5 f="3 failed"`},
	{about: "a unit that changes", name: "s.csv", text: "a,b\n900ms,1GiB\n1.2s,512MiB\n", want: "a=900 b=1 | a=1200 b=0.5"},
	{about: "a unit of another kind", name: "s.csv", text: "a,b\n9 W,1\n5 ms,2\n", want: `a=9 b=1 | a="5 ms" b=2`, problem: `line 3: "5 ms" in "a"`},
	{about: "units with a decimal comma", name: "s.csv", text: "a;b\n3,5 %;1.200,50 €\n", want: "a=3.5 b=1200.5"},
	{about: "names that look like measures", name: "s.csv", text: "name,50%,95%\nget,3,9\n", want: `name="get" 50%=3 95%=9`},
	{about: "numbers in quotes", text: `{"a":"913","b":"-0.50","c":"0042","job_id":"7","d":"12e345","e":"12345678901234567890"}`,
		want: `a=913 b=-0.5 c="0042" job_id="7" d="12e345" e="12345678901234567890"`},
	{about: "numbers that become text", text: "a,b\n1,2\noops,NA\n", want: `a=1 b=2 | a="oops"`, problem: "list the field in keys"},
	{about: "numbers that become text in JSON", text: "{\"a\":1}\n{\"a\":\"1,5\"}\n", want: `a=1 | a="1,5"`, problem: "set decimal"},
	{about: "text before numbers", text: "a,b\n#DIV/0!,1\n2,3\n", want: `a="#DIV/0!" b=1 | a=2 b=3`, problem: "an earlier value was kept as text"},
	{about: "a number that is never read as one", text: "a=1,200 b=1\n", want: `a="1,200" b=1`, problem: "set decimal"},
	{about: "the setting that settles it", opts: Options{Decimal: "point"}, text: "a=1,200 b=1\n", want: "a=1200 b=1"},
	{about: "no number", name: "s.csv", text: "a b\nx y\n", problem: "no number"},
	{about: "only a comment", text: "# nothing yet\n", problem: "no number"},
	{about: "pairs and commas", text: "type=TIMER, name=query, count=4, on=0,1,2, max=9.5\n", want: `type="TIMER" name="query" count=4 on="0,1,2" max=9.5`},
	{about: "pairs and other marks", text: "a=1;b=2|c=3,d=\"x, y=z\" | [e=4] (f=5, g=6);\n", want: `a=1 b=2 c=3 d="x, y=z" e=4 f=5 g=6`},
	{about: "a prefix before pairs", text: "2026-03-04 10:00:00,000 - INFO - train: a=1, b=2\n26/03/04 10:00:01 INFO a=3\nINFO:root:a=4 b=5\n",
		want: ten + ` a=1 b=2 text="INFO train" | a=3 text="INFO" | a=4 b=5 text="INFO:root"`},
	{about: "a prefix before JSON", name: "s.log", text: "[2026-03-04T11:00:00+01:00] INFO {\"a\":1,\"b\":2}\nINFO:root:{\"a\":NaN}\n", want: ten + ` a=1 b=2 text="INFO" | a=NaN text="INFO:root"`},
	{about: "a table called a log", name: "s.log", text: "epoch,loss\r\n0,1.25\r\n1,0.5\r\n", want: "epoch=0 loss=1.25 | epoch=1 loss=0.5"},
	{about: "JSON called a table", name: "s.csv", text: "{\"a\":1,\"b\":2}\n{\"a\":3,\"b\":4}\n", want: "a=1 b=2 | a=3 b=4"},
	{about: "pairs called a table", name: "s.csv", text: "a=1,b=2\na=3,b=4\n", want: "a=1 b=2 | a=3 b=4"},
	{about: "a notice that looks like a pair", name: "s.json", text: "note: depth >= 1 has no effect\n{\n \"a\": 1.5\n}\n", want: "a=1.5", problem: "line 1:"},
	{about: "a notice that looks like a header", name: "s.log", text: "Starting, please wait\nStill, no data\na=1, b=2\n", want: "a=1 b=2", problem: "line 2:"},
	{about: "a notice above a table", name: "s.txt", text: "seed=7\nepoch,loss\n1,0.5\n", want: "seed=7 | epoch=1 loss=0.5"},
	{about: "a header in a comment", name: "s.csv", text: "# by sar, v12\n# host;timestamp;%user\nh;2026-03-04 10:00:00 UTC;12.50\n# host;kb\nh;7\n",
		want: ten + ` host="h" %user=12.5 | host="h" kb=7`},
	{about: "a header in a comment, and no telling name", text: "#a,b\n1,2\n", want: "a=1 b=2"},
	{about: "a comment among rows", name: "s.csv", text: "a,b\n1,2\n# paused, for now\n3,4\n", want: "a=1 b=2 | a=3 b=4"},
	{about: "UTF-16 under a UTF-8 header", name: "s.csv", text: "a,b\r\n" + utf16LE("1,10\r\n")[2:], problem: "NUL bytes"},
	{about: "InfluxDB", text: `job,stage=a\ b rows=1200i,secs=3.5,ok=t,note="x, y" 1772618400000000000` + "\n", want: ten + ` measurement:job stage:a b rows=1200 secs=3.5 ok=1 note="x, y"`},
	{about: "OpenMetrics", text: "# TYPE a counter\n# UNIT a seconds\na_total{p=\"x # }\"} 17 1772618400.25 # {trace=\"k\"} 0.6 1772618399.1\nb 2 # {} 1\n# EOF\n",
		want: "2026-03-04T10:00:00.25Z a_total=17 p:x # } | b=2"},
	{about: "a history in a document", name: "s.json", text: `{"at":2,"log":[{"step":1,"loss":0.5},{"step":2,"loss":NaN}],"jobs":[{"n":7}]}`,
		want: "at=2 jobs.0.n=7 | list:log step=1 loss=0.5 | list:log step=2 loss=NaN"},
	{about: "a Spark gauge", name: "m/5e0c-0001.driver.jvm.heap.used.csv", text: "t,value\n1772618400,64\n", want: ten + " jvm.heap.used=64 executor:driver"},
	{about: "a Spark meter", name: "app-1.0.executor.reads.csv", text: "t,count,m1_rate,rate_unit\n1772618400,3,0.5,events/second\n",
		want: ten + ` executor.reads.count=3 executor.reads.m1_rate=0.5 rate_unit="events/second" executor:0`},
	{about: "an index at one time", text: "t,index,busy\n1772618400,0,97\n1772618400,1,98\n", want: ten + " index:0 busy=97 | " + ten + " index:1 busy=98", lookahead: true},
	{about: "an index that comes round", text: "index,busy\n2,9\n5,8\n2,7\n5,6\n", want: "index:2 busy=9 | index:5 busy=8 | index:2 busy=7 | index:5 busy=6", lookahead: true},
	{about: "an index of rows", text: "t,index,busy\n1772618400,0,97\n1772618401,1,98\n", want: ten + " index=0 busy=97 | 2026-03-04T10:00:01Z index=1 busy=98"},
	{about: "a worker", text: "{\"rows\":5,\"worker\":7}\n{\"rows\":6,\"worker\":3}\n", want: "rows=5 worker:7 | rows=6 worker:3", lookahead: true},
	{about: "a key that only the user knows", text: "t,slot,busy\n1772618400,0,97\n1772618400,1,98\n", want: ten + " slot=0 busy=97 | " + ten + " slot=1 busy=98", problem: "list it in keys"},
	{about: "steps within a second", text: "t,step,a\n1772618400,0,9\n1772618400,1,8\n", want: ten + " step=0 a=9 | " + ten + " step=1 a=8"},
	{about: "keys", opts: Options{Keys: []string{"slot", "v"}}, text: `{"slot":0,"v":"1.10","a":1}`, want: "slot:0 v:1.10 a=1"},
	{about: "no keys", opts: Options{Keys: []string{"none"}}, text: "worker,a\n1,2\n3,4\n", want: "worker=1 a=2 | worker=3 a=4"},
	{about: "no format", text: "hello world\n", problem: "set format"},
	{about: "a bad option", opts: Options{Format: "xml"}, problem: "not one of"},
}

func TestFormats(t *testing.T) {
	for _, c := range cases {
		t.Run(c.about, func(t *testing.T) {
			records, problems := read(c.opts, c.name, c.text)
			if got := strings.Join(records, " | "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if all := strings.Join(problems, "\n"); !strings.Contains(all, c.problem) || (all == "") != (c.problem == "") {
				t.Errorf("problems: %s\nwant: %s", all, c.problem)
			}
		})
	}
}

func TestWhereWritesAreCutMakesNoDifference(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		for _, c := range cases {
			if c.about == "key=value" || c.about == "text after an object" || c.lookahead { // a part of these looks whole
				continue
			}
			a := rapid.IntRange(0, len(c.text)).Draw(t, "first cut")
			b := rapid.IntRange(a, len(c.text)).Draw(t, "second cut")
			records, _ := read(c.opts, c.name, c.text[:a], c.text[a:b], c.text[b:])
			if got := strings.Join(records, " | "); got != c.want {
				t.Fatalf("%s: got %s, want %s", c.about, got, c.want)
			}
		}
	})
}

func TestPastALimitOnlyThatRecordIsLost(t *testing.T) {
	for about, line := range map[string]string{
		"a long line":  `{"a":"` + strings.Repeat("x", 3*MaxLine) + `"}`,
		"many fields":  `{` + strings.Repeat(`"a":1,`, maxFields) + `"a":1}`,
		"a long name":  `{"` + strings.Repeat("x", maxName+1) + `":1}`,
		"deep nesting": strings.Repeat(`{"":`, 5000) + "1" + strings.Repeat("}", 5000),
	} {
		records, problems := read(Options{}, "", "{\"a\":1}\n"+line+"\n{\"a\":2}\n")
		if diff := cmp.Diff([]string{"a=1", "a=2"}, records); diff != "" || len(problems) != 1 || !strings.HasPrefix(problems[0], "line 2:") {
			t.Errorf("%s: %s%.300q", about, diff, problems)
		}
	}
}

func TestEachEntryOfALongListIsARecord(t *testing.T) {
	const entries = 60000 // more than a line may hold, and than one call may give
	var steps []string
	for n := range entries {
		steps = append(steps, fmt.Sprintf(`{"step":%d,"loss":0.25}`, n))
	}
	text := `{"a":1,"log":[` + strings.Join(steps, ",") + `],"load":[` + strings.Repeat("5,", longList) + "6]}"
	records, problems := read(Options{}, "s.json", text)
	want := []string{"a=1"}
	for n := range entries {
		want = append(want, fmt.Sprintf("list:log step=%d loss=0.25", n))
	}
	for n := range longList + 1 {
		want = append(want, fmt.Sprintf("entry:%d load=%d", n, 5+n/longList))
	}
	if !slices.Equal(records, want) || problems != nil {
		t.Errorf("got %d records, want %d; problems: %q", len(records), len(want), problems)
	}
}

func TestShortDecimalsAreExact(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-?[0-9]{0,9}\.?[0-9]{0,9}`).Draw(t, "text")
		want, err := strconv.ParseFloat(text, 64)
		if got, ok := shortDecimal([]byte(text)); ok && (err != nil || math.Float64bits(got) != math.Float64bits(want)) {
			t.Fatalf("got %v, want %v, %v", got, want, err)
		}
	})
}

func TestFlatObjectsAreReadAsTheLibraryReadsThem(t *testing.T) {
	member := rapid.StringMatching(` ?"[at\\é ]{0,2}" ?: ?(-?[0-9]{0,10}\.?[0-9]{0,7}(e1)?|"[a0\\"é}\t]{0,3}"|true|\{\}) ?`)
	proptest.Check(t, func(t *rapid.T) {
		for range 20 {
			inside := strings.Join(rapid.SliceOfN(member, 0, 2).Draw(t, "members"), ",")
			opts := Options{Format: jsonLines}
			got, problems := read(opts, "", "{"+inside+"}\n")
			want, wantProblems := read(opts, "", "{\t"+inside+"}\n") // a tab is left to the library
			if !slices.Equal(got, want) || len(problems) != len(wantProblems) {
				t.Fatalf("got %q and %q, want %q and %q", got, problems, want, wantProblems)
			}
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text, uint8(7))
	}
	f.Add(`{"a.b",c="d"} 1`, uint8(0))
	f.Fuzz(func(t *testing.T, text string, cut uint8) {
		at := min(int(cut), len(text))
		for _, format := range []string{"", jsonLines, jsonDocument, table, prometheus, logFmt, influx} {
			_, problems := read(Options{Format: format}, "", text[:at], text[at:])
			if all := strings.Join(problems, " "); strings.ContainsAny(all, "\x1b\n\r\x00") {
				t.Errorf("a control character reached a message: %q", all)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, c := range []struct{ name, header, line string }{
		{"jsonl", "", `{"seq": 123456, "rows": 7, "bytes": 913, "latency_ms": 0.1, "stage": "map"}`},
		{"csv", "seq,rows,bytes,latency_ms,stage", "123456,7,913,0.1,map"},
		{"logfmt", "", "seq=123456 rows=7 bytes=913 latency_ms=0.1 stage=map"},
		{"prom", "", `rows_total{stage="map"} 1200`},
	} {
		b.Run(c.name, func(b *testing.B) {
			const lines = 1000
			text := []byte(c.header + "\n" + strings.Repeat(c.line+"\n", lines))
			p, _ := New(Options{})
			var out Output
			for b.Loop() {
				out.Records = out.Records[:0]
				if n := p.Parse(&State{}, "", text, true, &out); n != len(text) || out.Problems != nil {
					b.Fatal(n, out.Problems)
				}
			}
			b.ReportMetric(float64(b.N)*lines/b.Elapsed().Seconds(), "lines/s")
		})
	}
}
