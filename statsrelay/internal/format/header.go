package format

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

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
	if len(cells) == 0 || isComment(row, cells) {
		p.state.noteComment(row)
		t.Gap = true
		return false
	}
	hasData := slices.ContainsFunc(cells, isData)
	if len(t.Header) > 0 {
		hasData = hasData || slices.ContainsFunc(p.csv.split(row, t.Delimiter), isData)
	}
	// Names such as 95% and 5min look like data too, so units count only where a header is known.
	if len(t.Header) == len(cells) || len(p.state.Learned.Table.Header) == len(cells) && !slices.Equal(cells, p.state.Learned.Table.Header) {
		hasData = hasData || !t.Gap && slices.ContainsFunc(cells, isMeasure)
	}
	width := len(t.Header)
	switch {
	case len(p.opts.Columns) > 0:
		t.Header, t.Delimiter, t.Settled = p.opts.Columns, delimiter, true
	case hasData && (width == 0 || width == 1 && len(cells) > 1) && (p.takeComment(row) || p.takeEarlierHeader(row)):
	case hasData && (width == 0 || width == 1 && len(cells) > 2):
		p.problem(wire.Unparsable, "%s holds numbers, but no header row has named the columns; add one, or set columns", quote(bytes.TrimSpace(row)))
	case hasData, width > 1 && extension(p.name) != ".log" && (len(cells) < width || len(cells) == width && !t.Gap):
		t.Settled = true
	case len(row) > maxHeader:
		p.problem(wire.Limit, "the header is longer than %d KiB", maxHeader>>10)
	default:
		if len(t.Header) > 0 && extension(p.name) == ".log" {
			p.out.Report(wire.Unparsable, "line %d: it is neither a header nor a row of numbers, so it is left out", t.Line)
		}
		t.Line = p.state.Lines + 1
		t.Delimiter, t.Gap = delimiter, slices.Contains(cells, "") || len(slices.Compact(slices.Clone(cells))) < len(cells)
		p.setHeader(cells)
	}
	return t.Settled
}

// fitsHeader reports whether a row has as many cells as the candidate for the header.
func (p *Parser) fitsHeader(row []byte) bool {
	t := &p.state.Table
	return len(t.Header) > 1 && row[0] != '{' && len(p.csv.split(row, t.Delimiter)) == len(t.Header)
}

func isComment(row []byte, cells []string) bool {
	return row[0] == '#' && (len(cells) == 1 || bytes.HasPrefix(row, []byte("# ")))
}

// noteComment keeps a comment that could be a header.
func (s *State) noteComment(line []byte) {
	if len(line) > 0 && line[0] == '#' && len(line) <= maxHeader && bytes.ContainsAny(line, delimiters) {
		s.Comment = strings.ToValidUTF8(string(bytes.TrimLeft(line, "# ")), "\uFFFD")
	}
}

// takeComment makes the latest comment the header, if it has a name for each cell of the row.
func (p *Parser) takeComment(row []byte) bool {
	t := &p.state.Table
	delimiter, names := p.bestSplit([]byte(p.state.Comment))
	p.state.Comment = ""
	if len(names) < 2 || len(p.csv.split(row, delimiter)) != len(names) || slices.ContainsFunc(names, isData) {
		return false
	}
	t.Delimiter, t.Commented, t.Settled = delimiter, true, true
	p.setHeader(names)
	return true
}

// takeEarlierHeader goes on with the table of the file before, if the row fits it.
// A job whose file is rotated under it does not write its header again.
func (p *Parser) takeEarlierHeader(row []byte) bool {
	earlier := p.state.Learned.Table
	if len(earlier.Header) == 0 || len(p.csv.split(row, earlier.Delimiter)) > len(earlier.Header) {
		return false
	}
	earlier.Settled = true
	p.state.Table, p.csv.names = earlier, nil
	return true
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

func isMeasure(cell string) bool {
	_, _, ok := cutUnit(cell, false)
	return ok
}

// setHeader gives every column a name of its own.
func (p *Parser) setHeader(cells []string) {
	t := &p.state.Table
	p.csv.names = nil
	if name := strings.TrimPrefix(cells[0], "#"); namesTime([]byte(name)) {
		cells[0] = name
	}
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
