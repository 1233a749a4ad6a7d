package format

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"regexp"
	"slices"
	"strconv"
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
}

// split gives the cells of one row, trimmed, without empty ones at the end.
func (r *csvReader) split(row []byte, delimiter rune) []string {
	if r.buffered == nil {
		r.buffered = bufio.NewReader(nil)
	}
	r.row.Reset(row)
	r.buffered.Reset(&r.row)
	c := csv.NewReader(r.buffered)
	c.Comma, c.LazyQuotes, c.TrimLeadingSpace = delimiter, true, delimiter != '\t'
	cells, _ := c.Read() // with lazy quotes, the only error is an empty row
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	for len(cells) > 0 && cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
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
	cells := p.csv.split(row, t.Delimiter)
	switch {
	case row[0] == '#' && len(cells) == 1:
	case len(cells) == 1 && len(t.Header) > 1 && !bytes.ContainsRune(row, t.Delimiter):
		p.problem(wire.Unparsable, "%s has no %q, but the header has %d cells", quote(bytes.TrimSpace(row)), t.Delimiter, len(t.Header))
	case namesAll(cells, t.Header) && len(row) <= maxHeader: // a second run appended its own header
		t.setHeader(cells)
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
	for i, cell := range cells {
		p.cell([]byte(t.Header[i]), []byte(cell), p.mark(mark))
	}
	p.flush()
}

var (
	declaresDelimiter = regexp.MustCompile(`^"?sep=([^\w"\r\n\x00[:^ascii:]])"?\s*$`)
	perfmonHeader     = regexp.MustCompile(`^\(PDH-[CT]SV [\d.]+\)(?:.*\((-?\d{1,4})\))?`)
	hasDate           = regexp.MustCompile(`^\d+[-/.]\d+[-/.]\d+`)
)

// findHeader looks at a row before the first data, and reports whether it is
// that first data.
func (p *Parser) findHeader(row []byte) bool {
	t := &p.state.Table
	if m := declaresDelimiter.FindSubmatch(row); m != nil {
		t.Delimiter, t.Declared = rune(m[1][0]), true
		return false
	}
	delimiter, cells := p.bestSplit(row)
	if len(cells) == 0 || row[0] == '#' && (len(cells) == 1 || row[1] == ' ') {
		t.Gap = true
		return false
	}
	hasData := slices.ContainsFunc(cells, isData)
	if len(t.Header) > 0 {
		hasData = hasData || slices.ContainsFunc(p.csv.split(row, t.Delimiter), isData)
	}
	width := len(t.Header)
	switch {
	case len(p.opts.Columns) > 0:
		t.Header, t.Delimiter, t.Settled = p.opts.Columns, delimiter, true
	case hasData && (width == 0 || width == 1 && len(cells) > 2):
		p.problem(wire.Unparsable, "%s holds numbers, but no header row has named the columns; add one, or set columns", quote(bytes.TrimSpace(row)))
	case hasData, width > 1 && (len(cells) < width || len(cells) == width && !t.Gap):
		t.Settled = true
	case len(row) > maxHeader:
		p.problem(wire.Limit, "the header is longer than %d KiB", maxHeader>>10)
	default:
		t.Delimiter, t.Gap = delimiter, slices.Contains(cells, "") || len(slices.Compact(slices.Clone(cells))) < len(cells)
		t.setHeader(cells)
	}
	return t.Settled
}

// bestSplit splits a row by the delimiter that gives the most cells.
func (p *Parser) bestSplit(row []byte) (delimiter rune, cells []string) {
	switch t := p.state.Table; {
	case p.delimiter != 0:
		return p.delimiter, p.csv.split(row, p.delimiter)
	case t.Declared:
		return t.Delimiter, p.csv.split(row, t.Delimiter)
	case len(bytes.Trim(row, delimiters+" \"\r\n")) == 0:
		return 0, nil
	}
	most := -1
	for _, d := range delimiters {
		// A title is often padded with delimiters to the width of the table.
		if c := p.csv.split(row, d); len(c) > most || len(c) == 1 && most == 1 && len(c[0]) < len(cells[0]) {
			delimiter, cells, most = d, c, len(c)
		}
	}
	return delimiter, cells
}

func isData(cell string) bool {
	if cell == "" {
		return false
	}
	_, kind := parseNumber(cell, unknownMark)
	return kind != isText || hasDate.MatchString(cell)
}

// setHeader gives every column a name of its own.
func (t *tableState) setHeader(cells []string) {
	m := perfmonHeader.FindStringSubmatch(cells[0])
	if t.Perfmon = m != nil; t.Perfmon {
		cells[0] = "time"
		t.Bias, _ = strconv.Atoi(m[1])
	}
	taken := make(map[string]bool, len(cells))
	for i, name := range cells {
		if name == "" {
			cells[i] = "column_" + strconv.Itoa(i+1)
		} else if taken[name] {
			cells[i] += "_" + strconv.Itoa(i+1)
		}
		taken[cells[i]] = true
	}
	t.Header = cells
}
