// Package format turns the bytes of a stats file into records, a piece at a
// time. It reads JSON Lines, JSON documents, CSV and TSV, Prometheus text,
// logfmt and key=value. It does no I/O.
package format

import (
	"bytes"
	"fmt"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

const (
	// MaxLine bounds a line, a CSV row or a JSON object, in bytes of the file.
	MaxLine = 1 << 20
	// maxOutput is the size of output at which Parse returns early.
	maxOutput = 256 << 10
)

// State is what a parser has learned of one file. It is saved with the file's
// offset. The zero value is the start of a file.
type State struct {
	Format   string `json:"format,omitempty"`
	BOM      []byte `json:"bom,omitempty"`   // of UTF-16 only
	Brace    bool   `json:"brace,omitempty"` // the line that will tell the format starts like JSON
	Started  bool   `json:"started,omitempty"`
	Lines    int    `json:"lines,omitempty"`
	Skipping bool   `json:"skipping,omitempty"` // inside a line or an object that was given up
	Unended  bool   `json:"unended,omitempty"`  // the last line was taken without its newline
	// Snapshot is set for a kind of file that jobs write whole.
	Snapshot bool `json:"snapshot,omitempty"`
	// Timed is set once a record has carried its own time.
	Timed bool       `json:"timed,omitempty"`
	Table tableState `json:"table,omitzero"`
}

// IsJSON reports whether records show their own end, so that a last line
// without a newline never has to be taken on trust.
func (s *State) IsJSON() bool {
	return s.Format == jsonLines || s.Format == jsonDocument || s.Format == "" && s.Brace
}

// Output collects records and problems.
type Output struct {
	// Time is given to records that have none, in Unix nanoseconds.
	Time int64
	// Deadline, if set, makes Parse pause, so that costly text holds up no other file.
	Deadline time.Time
	// Paused is set when Parse stopped for lack of room or time, not of input.
	Paused   bool
	Records  wire.Records
	Problems []wire.Problem
	// Each, if set, is told of every problem. Problems keeps only the first
	// message for each reason.
	Each func(message string)
}

// Report counts one problem.
func (o *Output) Report(reason wire.Reason, format string, args ...any) {
	if o.Each != nil {
		o.Each(fmt.Sprintf(format, args...))
	}
	for i := range o.Problems {
		if o.Problems[i].Reason == reason {
			o.Problems[i].Count++
			return
		}
	}
	o.Problems = append(o.Problems, wire.Problem{Reason: reason, Count: 1, Message: fmt.Sprintf(format, args...)})
}

func (o *Output) late() bool { return !o.Deadline.IsZero() && time.Now().After(o.Deadline) }

// Parse reads records from raw, the file's bytes from where the last call left
// off, and returns how many bytes it used. It leaves an unfinished last line
// unless ended is set. Given MaxLine bytes, it always uses some.
func (p *Parser) Parse(state *State, name string, raw []byte, ended bool, out *Output) int {
	p.state, p.out = state, out
	text, bom, ok := state.decode(raw, ended)
	if !ok {
		return 0
	}
	used := p.steps(name, text, ended)
	if used == 0 && len(raw) >= MaxLine {
		p.problem(wire.Limit, "left out: longer than %d MiB; write smaller records, one a line", MaxLine>>20)
		state.Skipping, used = true, len(text)
	}
	return min(bom+state.rawSize(text[:used]), len(raw))
}

// steps reads whole records, and returns the length of the text they took.
func (p *Parser) steps(name string, text []byte, ended bool) int {
	s, out := p.state, p.out
	defer func() { p.json.masked = nil }()
	used, usedLines := 0, s.Lines // up to the record being built
	for at, i := 0, 0; at < len(text); i++ {
		out.Paused = used > 0 && (len(out.Records) >= maxOutput || i%32 == 0 && out.late())
		n, size := 0, len(out.Records)
		if !out.Paused {
			n = p.step(name, text[at:], ended)
		}
		if len(out.Records) > size {
			used, usedLines = at, s.Lines
		}
		if n == 0 {
			p.rec.reset()
			s.Lines = usedLines
			return used
		}
		s.Lines += bytes.Count(text[at:at+n], newline)
		if at += n; p.rec.count == 0 && !p.rec.timed {
			used, usedLines = at, s.Lines
		}
	}
	p.flush()
	return len(text)
}

var newline = []byte{'\n'}

// step reads one line, row or object, and returns its length, or 0 if it is
// not all there yet.
func (p *Parser) step(name string, text []byte, ended bool) int {
	s := p.state
	if s.Format == jsonDocument {
		return p.document(text, ended)
	}
	line, _, whole := bytes.Cut(text, newline)
	n := min(len(line)+1, len(text))
	// A writer that was truncated under it, and lacks O_APPEND, leaves a hole.
	if hole := len(line) - len(bytes.TrimLeft(line, "\x00")); hole > 0 {
		return hole
	}
	line = bytes.TrimSpace(line)
	if s.Unended && len(line) > 0 && s.Format != jsonLines {
		p.problem(wire.Lost, "it was sent before it was finished, and its end %s is left out; write each line at once", quote(line))
		s.Skipping = true
	}
	s.Unended = false
	if s.Skipping {
		s.Skipping = !whole
		return n
	}
	if len(line) == 0 {
		if !whole && !ended {
			return 0
		}
		s.Table.Gap = s.Format == table
		return n
	}
	if s.Format == "" {
		if p.detect(name, line, whole || ended); s.Format == jsonDocument {
			return p.document(text, ended)
		}
	}
	if !whole && !ended && (s.Format != jsonLines || !p.isObject(line)) {
		return 0
	}
	switch {
	case s.Format == table:
		if n = p.row(text, ended); n == 0 {
			return 0
		}
	case line[0] == '#':
	case s.Format == jsonLines:
		p.jsonLine(line)
	case s.Format == prometheus:
		p.sample(line)
	case s.Format == logFmt:
		p.pairs(line)
	case bytes.IndexByte(line, 0) >= 0:
		p.problem(wire.Unparsable, "%s is not text; save the file as UTF-8, or as UTF-16 with a BOM", quote(line))
	default:
		p.problem(wire.Unparsable, "cannot tell the format of %s; set format", quote(line))
	}
	s.Unended = text[n-1] != '\n'
	return n
}

func (p *Parser) problem(reason wire.Reason, format string, args ...any) {
	p.out.Report(reason, "line %d: "+format, append([]any{p.state.Lines + 1}, args...)...)
}

// quote shows the start of a job's text, with control characters escaped.
func quote(text []byte) string {
	const most = 60
	if len(text) > most {
		return fmt.Sprintf("%q...", text[:most])
	}
	return fmt.Sprintf("%q", text)
}
