// Package format turns the bytes of a stats file into records, a piece at a
// time. It reads JSON Lines, JSON documents, CSV and TSV, Prometheus and
// OpenMetrics text, InfluxDB's line protocol, logfmt and key=value. It does no I/O.
package format

import (
	"bytes"
	"fmt"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

const (
	// MaxLine bounds a line or a CSV row, in bytes of the file.
	MaxLine = 1 << 20
	// MaxDocument bounds a JSON document.
	MaxDocument = 8 << 20
	// maxOutput is the size of output at which Parse returns early. To go on in
	// the middle of a document it has to read the document again, so that has more room.
	maxOutput     = 256 << 10
	maxListOutput = 1 << 20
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
	// Comment is the latest comment line, which may turn out to be a table's header.
	Comment string `json:"comment,omitempty"`

	History history `json:"history,omitzero"`
	// Earlier is set until Compare has turned it into Repeated, the number of records still to be left out.
	Earlier  *earlierVersion `json:"earlier,omitempty"`
	Repeated int             `json:"repeated,omitempty"`
	// InLists is set while a document's own fields have been sent, but of its lists only so much.
	InLists     bool `json:"in_lists,omitempty"`
	ListsSent   int  `json:"lists_sent,omitempty"`
	EntriesSent int  `json:"entries_sent,omitempty"`

	Learned learned `json:"learned,omitzero"`
}

// learned is the part of a State that passes to a file's next version or generation.
type learned struct {
	// Table is that of the file before, whose rows may go on here with no header.
	Table tableState `json:"table,omitzero"`
	// Units has the fields that have been numbers, each with the first unit that it had, if any.
	Units map[string]string `json:"units,omitempty"`
	// Texts has those that have been text.
	Texts   []string           `json:"texts,omitempty"`
	Keys    []string           `json:"keys,omitempty"`
	Suspect suspect            `json:"suspect,omitzero"`
	Lists   map[string]history `json:"lists,omitempty"`
	// Grows says that a version has held the records of the one before, and more.
	Grows bool `json:"grows,omitempty"`

	HasText   bool `json:"has_text,omitempty"`
	HasRecord bool `json:"has_record,omitempty"`
	HasNumber bool `json:"has_number,omitempty"`
	// These are set once a problem has been reported: any at all, and one that asks for keys.
	Faulted      bool `json:"faulted,omitempty"`
	AskedForKeys bool `json:"asked_for_keys,omitempty"`
}

// MaxRecord is the most bytes that Parse may need at once.
func (s *State) MaxRecord() int {
	if s.Format == jsonDocument {
		return MaxDocument
	}
	return MaxLine
}

// IsJSON reports whether records show their own end, so that a last line
// without a newline never has to be taken on trust.
func (s *State) IsJSON() bool {
	return s.Format == jsonLines || s.Format == jsonDocument || s.Format == "" && s.Brace
}

// IsTable reports whether the file has a header that a later generation could go on under.
func (s *State) IsTable() bool { return s.Table.Settled || len(s.Table.Header) > 1 }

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
// unless ended is set. Given MaxRecord bytes, it always uses some or pauses.
func (p *Parser) Parse(state *State, name string, raw []byte, ended bool, out *Output) int {
	p.state, p.out, p.name, p.shape, p.csv.names = state, out, name, 0, nil
	text, bom, ok := state.decode(raw, ended)
	if !ok {
		return 0
	}
	used := p.steps(text, ended)
	// A large document may be written on one line.
	if used == 0 && len(raw) >= MaxLine && state.IsJSON() && extension(name) == ".json" && p.opts.Format == "" {
		state.Format = jsonDocument
	}
	if used == 0 && len(raw) >= state.MaxRecord() && !out.Paused {
		p.problem(wire.Limit, "left out: longer than %d MiB; write smaller records, one a line", state.MaxRecord()>>20)
		state.Skipping, used = true, len(text)
	}
	return min(bom+state.rawSize(text[:used]), len(raw))
}

// steps reads whole records, and returns the length of the text they took.
func (p *Parser) steps(text []byte, ended bool) int {
	s, out := p.state, p.out
	defer func() { p.json.masked = nil }()
	used, usedLines := 0, s.Lines // up to the record being built
	for at, i := 0, 0; at < len(text); i++ {
		out.Paused = used > 0 && (len(out.Records) >= maxOutput || i%32 == 0 && out.late())
		n, before := 0, s.History.Count
		if !out.Paused {
			n = p.step(text[at:], ended)
			p.lineTime = 0
		}
		if s.History.Count > before {
			used, usedLines = at, s.Lines
		}
		if n == 0 || s.InLists {
			out.Paused = out.Paused || s.InLists && n > 0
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
func (p *Parser) step(text []byte, ended bool) int {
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
	s.Learned.HasText = true
	if p.undecided(p.name) {
		if p.detect(p.name, line, whole || ended); s.Format == jsonDocument {
			return p.document(text, ended)
		}
	}
	if !whole && !ended && (s.Format != jsonLines || !p.isObject(line)) {
		return 0
	}
	switch {
	case s.Format != jsonLines && bytes.IndexByte(line, 0) >= 0:
		p.problem(wire.Unparsable, "%s holds NUL bytes; write all of the file as UTF-8, or all as UTF-16 with a BOM", quote(line))
	case s.Format == table:
		if n = p.row(text, ended); n == 0 {
			return 0
		}
	case line[0] == '#':
		if s.Format == "" {
			s.noteComment(line)
		}
	case s.Format == jsonLines:
		p.jsonLine(line)
	case s.Format == prometheus:
		p.sample(line)
	case s.Format == influx:
		p.point(line)
	case s.Format == logFmt:
		p.pairs(line)
	default:
		p.problem(wire.Unparsable, "cannot tell the format of %s, so it is left out; set format if it holds figures", quote(line))
	}
	s.Unended = text[n-1] != '\n'
	return n
}

func (p *Parser) problem(reason wire.Reason, format string, args ...any) {
	if p.state.Repeated > 0 || p.comparing != nil {
		return // the earlier version had this line too
	}
	p.state.Learned.Faulted = true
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
