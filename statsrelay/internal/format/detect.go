package format

import (
	"bytes"
	"path"
	"regexp"
	"strings"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

var (
	startsDocument = regexp.MustCompile(`^(\{$|\[\s*(\{|\]|$))`)
	startsSample   = regexp.MustCompile(`^[a-zA-Z_:]([\w:]*\w)?(\s*\{.*\}\s*|\s+)([-+.\d]\S*|NaN)(\s+-?[\d.]+(e\+?\d+)?)?(\s+# \{.*)?$`)
	// The first pair starts the line, or follows what a logger put there.
	startsPair = regexp.MustCompile(`^([^\s=,;|"]+ *|[^=,;\t|"]*[^\s=,;|"<>!]|[^="]*[ :][\[({]?[\pL_][\w.]*)=`)
	isPair     = regexp.MustCompile(`^([^\s="]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^="]*)$`)
)

// undecided reports whether the next line may still change the format. A file
// can start with a notice that looks like a header, a pair or a sample.
func (p *Parser) undecided(name string) bool {
	switch s := p.state; {
	case s.Format == "":
		return true
	case p.opts.Format != "":
		return false
	case s.Format == table:
		return !s.Table.Settled
	default:
		return s.Lines < 10 && s.History.Count+p.rec.count <= 1 && (s.Format != jsonLines || namesTable(name))
	}
}

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

func namesTable(name string) bool { return extension(name) == ".csv" || extension(name) == ".tsv" }

// detect sets the format from the setting or, once they tell, from a line and the file's name.
func (p *Parser) detect(name string, line []byte, whole bool) {
	s := p.state
	if bytes.IndexByte(line, 0) >= 0 {
		return
	}
	s.Brace = line[0] == '{' || line[0] == '['
	format := p.opts.Format
	if format == "" {
		format = p.formatOf(name, line, whole)
	}
	if format == "" || format == s.Format {
		return
	}
	if p.flush(); s.Format == table && len(s.Table.Header) > 0 {
		p.out.Report(wire.Unparsable, "line %d: %s is not %s, as the next lines are, so it is left out",
			s.Table.Line, quote([]byte(strings.Join(s.Table.Header, string(s.Table.Delimiter)))), format)
	}
	s.Format, s.Table = format, tableState{}
	s.Snapshot = p.opts.Rewritten || format == prometheus || format == logFmt && isPair.Match(line)
}

// formatOf trusts what a line holds before it trusts the name.
func (p *Parser) formatOf(name string, line []byte, whole bool) string {
	ext := extension(name)
	switch {
	case line[0] == '{' && p.isObject(line):
		return jsonLines
	case line[0] == '[' && len(line) > 1 && startsDocument.Match(line):
		return jsonDocument
	case !whole, line[0] == '#' && !namesTable(name):
		return ""
	case startsDocument.Match(line), ext == ".json" && line[0] == '{':
		return jsonDocument
	case ext == ".prom":
		return prometheus
	case bytes.HasPrefix(line, []byte("sep=")), line[0] == '#', p.fitsHeader(line) && (namesTable(name) || !startsPair.Match(line)):
		return table
	case namesTable(name):
		if bytes.Count(line, []byte{'='}) > 1 && startsPair.Match(line) {
			return logFmt
		}
		return table
	case line[0] == '{', p.objectAfterPrefix(line) > 0:
		return jsonLines
	case startsSample.Match(line):
		return prometheus
	case isPoint(line):
		return influx
	case startsPair.Match(line):
		return logFmt
	case ext == ".jsonl", ext == ".ndjson":
		return jsonLines
	case bytes.ContainsAny(line, delimiters), len(p.state.Learned.Table.Header) == 1:
		return table
	}
	return ""
}
