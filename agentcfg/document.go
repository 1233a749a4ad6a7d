package agentcfg

import (
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
)

// A document is the text of an environment file, which may not exist yet.
type document struct {
	Flag
	encoding encoding.Encoding // nil if the text is the file's own bytes
}

func openPlain(d draft, path string) (document, error) {
	file, _, err := d.read(path)
	file.Source = path
	return document{Flag: file}, err
}

func (doc document) bytes() (string, error) {
	if doc.encoding == nil {
		return doc.Value, nil
	}
	return doc.encoding.NewEncoder().String(doc.Value)
}

func (doc document) slice(s span) string { return doc.Value[s.start:s.end] }

// lineEnd returns the file's last line end, or usual if it has none.
func (doc document) lineEnd(usual string) string {
	switch i := strings.LastIndexAny(doc.Value, "\r\n"); {
	case i < 0:
		return usual
	case strings.HasSuffix(doc.Value[:i+1], "\r\n"):
		return "\r\n"
	default:
		return doc.Value[i : i+1]
	}
}

func (doc *document) replace(s span, text string) {
	doc.Value = doc.Value[:s.start] + text + doc.Value[s.end:]
}

// appendLine adds a line, ending the one before it in the same way if need be.
func (doc *document) appendLine(line string) {
	end := suffix(line, "\r\n")
	if text := strings.TrimPrefix(doc.Value, "\ufeff"); text != "" && !strings.HasSuffix(text, end[len(end)-1:]) {
		doc.Value += end
	}
	doc.Value += line
}

var restOfLine = regexp.MustCompile(`^[ \t]*(?:\r\n|\r|\n|$|(#))`)

// removeLine removes a statement that shares its line with a comment at most.
// The comment stays.
func (doc *document) removeLine(s span) bool {
	before := strings.TrimRight(doc.Value[:s.start], " \t")
	first := before == "" || before == "\ufeff" || suffix(before, "\r\n") != ""
	rest := restOfLine.FindStringSubmatch(doc.Value[s.end:])
	if s == (span{}) || !first || rest == nil {
		return false
	}
	if rest[1] == "" {
		s.start = len(before)
	}
	doc.replace(span{s.start, s.end + len(rest[0]) - len(rest[1])}, "")
	return true
}

// continuation matches a backslash at the end of a line, the character before
// it, and the name after it.
var continuation = regexp.MustCompile(`([^\\])\\\n([^\\\n:]*:?)`)

// refold breaks a quoted value's lines where the old one's were broken, as far
// as those places remain.
func refold(quoted, old string) string {
	var folded strings.Builder
	for _, m := range continuation.FindAllStringSubmatch(old, -1) {
		if i := strings.Index(quoted, m[1]+m[2]); i >= 0 {
			i += len(m[1])
			folded.WriteString(quoted[:i] + "\\\n")
			quoted = quoted[i:]
		}
	}
	return folded.String() + quoted
}
