package format

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

const (
	delimiters = "\t;,|"
	// maxRowLines is how far an open quote may reach before it is taken for a mistake.
	maxRowLines = 100
	// maxHeader bounds a header, which is saved with every offset.
	maxHeader = 64 << 10
)

type tableState struct {
	// Header is a candidate until a row of data settles it: it may be a title.
	Header    []string `json:"header,omitempty"`
	Line      int      `json:"line,omitempty"`      // of the candidate
	Commented bool     `json:"commented,omitempty"` // the header was on a comment line
	Settled   bool     `json:"settled,omitempty"`
	Gap       bool     `json:"gap,omitempty"` // in the candidate, or an empty row after it
	Delimiter rune     `json:"delimiter,omitempty"`
	Declared  bool     `json:"declared,omitempty"` // by Excel's "sep=" line
	Decimal   byte     `json:"decimal,omitempty"`
	// Windows performance logs have the month first in every locale, and name
	// their zone in the header, in minutes behind UTC.
	Perfmon bool `json:"perfmon,omitempty"`
	Bias    int  `json:"bias,omitempty"`
}

type csvReader struct {
	row      bytes.Reader
	buffered *bufio.Reader
	// names are those of the fields, by column. Nil means that they have to be worked out.
	names    [][]byte
	columns  []int // those that are read, in order
	executor []byte
}

// split gives the cells of one row, trimmed, without empty ones at the end.
func (r *csvReader) split(row []byte, delimiter rune) []string {
	var cells []string
	if bytes.IndexByte(row, '"') < 0 {
		cells = strings.Split(string(row), string(delimiter))
	} else {
		cells = r.splitQuoted(row, delimiter)
	}
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func (r *csvReader) splitQuoted(row []byte, delimiter rune) []string {
	if r.buffered == nil {
		r.buffered = bufio.NewReader(nil)
	}
	r.row.Reset(row)
	r.buffered.Reset(&r.row)
	c := csv.NewReader(r.buffered)
	c.Comma, c.LazyQuotes, c.TrimLeadingSpace = delimiter, true, delimiter != '\t'
	cells, _ := c.Read() // with lazy quotes, the only error is an empty row
	return cells
}

// rowLength finds the newline that is not inside a quoted cell. It returns 0
// if more must be written first, and -1 if a quote is never closed.
func rowLength(text []byte, ended bool) int {
	quoted, lines := false, 0
	atCell := true // only a quote that opens a cell, or doubles one, counts
	for i, c := range text {
		switch {
		case c == '"' && (quoted || atCell):
			quoted, atCell = !quoted, true
		case c == '\n' && !quoted:
			return i + 1
		case c == '\n':
			if lines++; lines == maxRowLines {
				return -1
			}
		case c != ' ':
			atCell = strings.IndexByte(delimiters, c) >= 0
		}
	}
	switch {
	case !ended:
		return 0
	case quoted:
		return -1
	}
	return len(text)
}

// row reads the next row of a table and returns its length.
func (p *Parser) row(text []byte, ended bool) int {
	n := rowLength(text, ended)
	if n < 0 {
		line, _, _ := bytes.Cut(text, newline)
		p.problem(wire.Unparsable, "%s opens a quote that is never closed", quote(line))
		return min(len(line)+1, len(text))
	}
	t, row := &p.state.Table, text[:n]
	if n == 0 || !t.Settled && !p.findHeader(row) {
		return n
	}
	p.state.Learned.Table = tableState{} // no longer needed, and it would be saved with every offset
	cells := p.csv.split(row, t.Delimiter)
	if isComment(row, cells) {
		p.state.noteComment(row)
		return n
	}
	if t.Commented && p.state.Comment != "" { // a new section may have other columns
		p.takeComment(row)
	}
	switch {
	case len(cells) == 1 && len(t.Header) > 1 && !bytes.ContainsRune(row, t.Delimiter):
		p.problem(wire.Unparsable, "%s has no %q, but the header has %d cells", quote(bytes.TrimSpace(row)), t.Delimiter, len(t.Header))
	case namesAll(cells, t.Header) && len(row) <= maxHeader: // a second run appended its own header
		p.setHeader(cells)
	case len(cells) > len(t.Header):
		p.problem(wire.Unparsable, "%s has %d cells, but the header has %d; quote cells that hold %q, or set delimiter",
			quote(bytes.TrimSpace(row)), len(cells), len(t.Header), t.Delimiter)
	default:
		p.cells(cells)
	}
	return n
}

// namesAll reports whether cells have every name in header, in whatever order.
func namesAll(cells, header []string) bool {
	return !slices.ContainsFunc(header, func(name string) bool { return !slices.Contains(cells, name) })
}

func (p *Parser) cells(cells []string) {
	t := &p.state.Table
	for i := 0; i < len(cells) && t.Decimal == unknownMark; i++ {
		t.Decimal = decimalMark(cells[i])
	}
	mark := t.Decimal
	if mark == unknownMark && t.Delimiter != ';' {
		mark = likelyPoint
	}
	r := &p.csv
	if r.names == nil {
		r.names, r.executor = fieldNames(p.name, t.Header)
		r.columns = p.columns()
	}
	for _, i := range r.columns {
		if i < len(cells) {
			p.cell(r.names[i], []byte(cells[i]), p.mark(mark))
		}
	}
	if r.executor != nil && p.rec.count > 0 {
		p.rec.key("executor", r.executor)
	}
	p.flush()
}

// columns gives all of the table's. To compare it with an earlier version, it
// gives those that that had, in their order, so that a new column changes no old row.
func (p *Parser) columns() (columns []int) {
	header := p.state.Table.Header
	if p.comparing == nil || len(p.comparing.Header) == 0 {
		for i := range header {
			columns = append(columns, i)
		}
		return columns
	}
	for _, name := range p.comparing.Header {
		if i := slices.Index(header, name); i >= 0 {
			columns = append(columns, i)
		}
	}
	return columns
}

// Spark's CsvSink writes a file for each metric, called APPLICATION.EXECUTOR.METRIC.csv.
var sparkFile = regexp.MustCompile(`^[^.]+\.(driver|\d+)\.(.+)\.csv$`)

// fieldNames gives the names of a table's fields, and the executor if the table is Spark's.
func fieldNames(file string, header []string) (names [][]byte, executor []byte) {
	for _, name := range header {
		names = append(names, []byte(name))
	}
	m := sparkFile.FindStringSubmatch(path.Base(file))
	if m == nil || len(header) < 2 || header[0] != "t" || header[1] != "value" && header[1] != "count" {
		return names, nil
	}
	for i, name := range header {
		switch {
		case i == 0, strings.HasSuffix(name, "_unit"):
		case len(header) == 2:
			names[i] = []byte(m[2])
		default:
			names[i] = []byte(m[2] + "." + name)
		}
	}
	return names, []byte(m[1])
}
