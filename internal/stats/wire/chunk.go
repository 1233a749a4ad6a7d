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
	Missing     Reason = "missing"      // a task wrote no file where its label said, or a file held no number
	Series      Reason = "series"       // values are in the history, but not exported to Prometheus
	RemoteWrite Reason = "remote_write" // samples did not reach the remote write receiver
)

// A Problem counts the times that one reason applied, and describes one of them.
type Problem struct {
	Reason Reason
	Count  uint64
	// Bytes is how much of a file went unread in all those times, as far as is known.
	Bytes   uint64
	Message string
}

// A Chunk is what one read of one file gave, or news of a task.
type Chunk struct {
	Source Source
	// Attributes are the agent's as of when the records were read or, if the task had ended by then,
	// as of when it ran. The sub-cluster is one of them, and only the server knows which.
	Attributes Attributes
	// Run is set in a chunk that has no file and no records.
	Run      *Run
	Records  Records
	Problems []Problem
	// Packed, if ParseRequest sets it, is Records as Compress gives them. It aliases the request.
	Packed []byte
}

// MaxName bounds the names that frameworks choose, which every chunk repeats.
const MaxName = 1024

// Append adds the chunk to the body of a batch, as a head and then the records.
// A reader ignores the end of a head, so a later release may add to it.
func (c Chunk) Append(body []byte) []byte {
	head, s := make([]byte, 0, 512), c.Source
	for _, name := range [...]string{s.FrameworkID, s.Framework, s.Task, s.TaskName, s.File} {
		head = appendText(head, name)
	}
	head = protowire.AppendVarint(head, uint64(len(c.Problems)))
	for _, p := range c.Problems {
		head = appendText(head, string(p.Reason))
		head = protowire.AppendVarint(protowire.AppendVarint(head, p.Count), p.Bytes)
		head = appendText(head, p.Message)
	}
	head = c.Run.append(protowire.AppendString(head, string(c.Attributes)))
	return protowire.AppendBytes(protowire.AppendBytes(body, head), c.Records)
}

func appendText(body []byte, s string) []byte {
	return protowire.AppendString(body, s[:min(len(s), MaxName)])
}

func (r *reader) text() string { return r.textUpTo(MaxName) }

func (r *reader) textUpTo(most int) string {
	b := r.bytes()
	if len(b) > most {
		r.fail()
		return ""
	}
	return strings.ToValidUTF8(string(b), "\uFFFD")
}

func (r *reader) source() Source {
	return Source{FrameworkID: r.text(), Framework: r.text(), Task: r.text(), TaskName: r.text(), File: r.text()}
}

func (r *reader) chunk() Chunk {
	head := reader{rest: r.bytes()}
	c := Chunk{Source: head.source(), Records: r.bytes()}
	for n := head.varint(); n > 0 && !head.damaged; n-- {
		c.Problems = append(c.Problems, Problem{Reason: Reason(head.text()), Count: head.varint(), Bytes: head.varint(), Message: head.text()})
	}
	c.Attributes, c.Run = Attributes(head.textUpTo(maxAttributes)), head.run()
	if head.damaged {
		r.fail()
	}
	return c
}

// chunkV1 reads the first format, which a spool may still hold.
func (r *reader) chunkV1() Chunk {
	c := Chunk{Source: r.source(), Records: r.bytes()}
	for n := r.varint(); n > 0 && !r.damaged; n-- {
		c.Problems = append(c.Problems, Problem{Reason: Reason(r.text()), Count: r.varint(), Message: r.text()})
	}
	return c
}

func (c Chunk) wellFormed() bool {
	return c.Records.wellFormed() && (len(c.Records)+len(c.Problems) > 0 || c.Run != nil)
}
