package format

import (
	"bytes"
	"path"
	"regexp"
	"strings"
)

var (
	startsDocument = regexp.MustCompile(`^(\{$|\[\s*(\{|\]|$))`)
	startsSample   = regexp.MustCompile(`^[a-zA-Z_:]([\w:]*\w)?(\s*\{.*\}\s*|\s+)([-+.\d]\S*|NaN)(\s+-?\d+)?$`)
	startsPair     = regexp.MustCompile(`^[^=,;\t|"]+=`)
	isPair         = regexp.MustCompile(`^([^\s="]+)\s*=\s*("(?:[^"\\]|\\.)*"|[^="]*)$`)
)

// detect sets the format from the setting, the file's name or its first line,
// once they tell.
func (p *Parser) detect(name string, line []byte, whole bool) {
	if bytes.IndexByte(line, 0) >= 0 {
		return
	}
	format, ext := p.opts.Format, strings.ToLower(path.Ext(name))
	switch {
	case format != "":
	case ext == ".csv", ext == ".tsv", bytes.HasPrefix(line, []byte("sep=")):
		format = table
	case ext == ".prom":
		format = prometheus
	case line[0] == '{' && p.isObject(line):
		format = jsonLines
	case line[0] == '[' && len(line) > 1 && startsDocument.Match(line):
		format = jsonDocument
	case !whole, line[0] == '#':
	case startsDocument.Match(line), ext == ".json" && line[0] == '{':
		format = jsonDocument
	case line[0] == '{', ext == ".jsonl", ext == ".ndjson":
		format = jsonLines
	case startsSample.Match(line):
		format = prometheus
	case startsPair.Match(line):
		format = logFmt
	case bytes.ContainsAny(line, delimiters) && ext != ".log":
		format = table
	}
	p.state.Format, p.state.Brace = format, line[0] == '{' || line[0] == '['
	p.state.Snapshot = p.opts.Rewritten || format == prometheus || format == logFmt && isPair.Match(line)
}
