package wire

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Source says where records were read. A file on the host has only File.
type Source struct {
	FrameworkID string `json:"framework_id,omitempty"`
	Framework   string `json:"framework,omitempty"`
	Task        string `json:"task,omitempty"`
	TaskName    string `json:"task_name,omitempty"`
	File        string `json:"file,omitempty"`
}

// A Reason is a kind of problem.
type Reason string

// The reasons for which data is left out or needs attention.
const (
	Unparsable  Reason = "unparsable"   // a line was left out
	Ambiguous   Reason = "ambiguous"    // a value was kept as text
	Limit       Reason = "limit"        // something was past a stated limit
	Refused     Reason = "refused"      // a file was not opened
	Lost        Reason = "lost"         // data went away before it was read
	Series      Reason = "series"       // values are in the history, but not exported to Prometheus
	RemoteWrite Reason = "remote_write" // samples did not reach the remote write receiver
)

// A Problem counts the times that one reason applied, and describes one of them.
type Problem struct {
	Reason  Reason
	Count   uint64
	Message string
}

// A Chunk is what one read of one file gave.
type Chunk struct {
	Source   Source
	Records  Records
	Problems []Problem
}

// MaxName bounds the names that frameworks choose, which every chunk repeats.
const MaxName = 1024

// Append adds the chunk to the body of a batch.
func (c Chunk) Append(body []byte) []byte {
	s := c.Source
	for _, name := range [...]string{s.FrameworkID, s.Framework, s.Task, s.TaskName, s.File} {
		body = appendText(body, name)
	}
	body = protowire.AppendBytes(body, c.Records)
	body = protowire.AppendVarint(body, uint64(len(c.Problems)))
	for _, p := range c.Problems {
		body = appendText(body, string(p.Reason))
		body = protowire.AppendVarint(body, p.Count)
		body = appendText(body, p.Message)
	}
	return body
}

func appendText(body []byte, s string) []byte {
	return protowire.AppendString(body, s[:min(len(s), MaxName)])
}

func (r *reader) text() string {
	b := r.bytes()
	if len(b) > MaxName {
		r.fail()
		return ""
	}
	return strings.ToValidUTF8(string(b), "\uFFFD")
}

func parseChunks(body []byte) ([]Chunk, error) {
	var chunks []Chunk
	for r := (reader{rest: body}); len(r.rest) > 0; {
		c := Chunk{
			Source:  Source{FrameworkID: r.text(), Framework: r.text(), Task: r.text(), TaskName: r.text(), File: r.text()},
			Records: r.bytes(),
		}
		for n := r.varint(); n > 0 && !r.damaged; n-- {
			c.Problems = append(c.Problems, Problem{Reason: Reason(r.text()), Count: r.varint(), Message: r.text()})
		}
		if r.damaged || !c.Records.wellFormed() || len(c.Records)+len(c.Problems) == 0 {
			return nil, ErrDamaged
		}
		chunks = append(chunks, c)
	}
	return chunks, nil
}
