// Package statstest makes stats records and batches for tests.
package statstest

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// Epoch is the time that Numbered and At count from.
var Epoch = time.Date(2026, 3, 4, 10, 0, 0, 0, time.UTC)

// Task returns the source of a file of one of a job's tasks.
func Task(job, id string) wire.Source {
	return wire.Source{FrameworkID: "f1", Framework: "spark", Task: id, TaskName: job, File: "s.jsonl"}
}

// Records makes records of one time from lines such as "n=1 stage=map gpu:0", where gpu is a key. A + is a space.
func Records(nanos int64, lines ...string) (records wire.Records) {
	for _, line := range lines {
		var fields wire.Fields
		for word := range strings.FieldsSeq(line) {
			name, text, isPair := strings.Cut(strings.ReplaceAll(word, "+", " "), "=")
			if value, err := strconv.ParseFloat(text, 64); err == nil {
				fields = fields.AppendValue([]byte(name), value)
			} else if isPair {
				fields = fields.AppendLabel([]byte(name), []byte(text))
			} else {
				name, text, _ = strings.Cut(word, ":")
				fields = fields.AppendKey([]byte(name), []byte(text))
			}
		}
		records = records.Append(nanos, fields)
	}
	return records
}

// At makes a chunk of lines, as Records takes them, some seconds after Epoch.
func At(source wire.Source, seconds int, lines ...string) wire.Chunk {
	return wire.Chunk{Source: source, Records: Records(Epoch.Add(time.Duration(seconds)*time.Second).UnixNano(), lines...)}
}

// Numbered makes a chunk of records whose n goes from first to last, each n seconds after Epoch.
func Numbered(source wire.Source, first, last int) wire.Chunk {
	c := wire.Chunk{Source: source}
	for n := first; n <= last; n++ {
		c.Records = append(c.Records, At(source, n, fmt.Sprint("n=", n)).Records...)
	}
	return c
}

// News makes the chunk that describes a source's task.
func News(source wire.Source, run wire.Run) wire.Chunk {
	source.File = ""
	return wire.Chunk{Source: source, Run: &run}
}

// Frame makes a batch.
func Frame(epoch, seq uint64, chunks ...wire.Chunk) []byte {
	var body []byte
	for _, c := range chunks {
		body = c.Append(body)
	}
	return wire.Frame(epoch, seq, body)
}
