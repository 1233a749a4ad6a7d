package agentcfg

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// PowerShell takes any quote of a kind for any other.
	psSingleQuotes = "'‘’‚‛"
	psDoubleQuotes = `"“”„`

	// A backtick before one of psEscapes stands for that byte of psEscaped.
	psEscapes = "abfnrtv"
	psEscaped = "\a\b\f\n\r\t\v"

	psMaxDepth = 100
)

// A psScanner finds the ends of strings, comments and brackets. Its methods
// report false if what they pass over is not closed.
type psScanner struct {
	text     string
	i, depth int
}

func (s *psScanner) rest() string { return s.text[s.i:] }

func (s *psScanner) next() rune {
	r, size := utf8.DecodeRuneInString(s.rest())
	s.i += size
	return r
}

// take passes over the next character if it is in set.
func (s *psScanner) take(set string) bool {
	r, size := utf8.DecodeRuneInString(s.rest())
	if size == 0 || !strings.ContainsRune(set, r) {
		return false
	}
	s.i += size
	return true
}

func (s *psScanner) past(end string) bool {
	n := strings.Index(s.rest(), end)
	if n >= 0 {
		s.i += n + len(end)
	}
	return n >= 0
}

// splitPowerShell returns the top-level statements without the comments around
// them, and the offset of one that never ends, or -1.
func splitPowerShell(text string) (statements []span, unclosed int) {
	s := psScanner{text: text}
	s.take("\ufeff")
	open := false // whether the last statement may go on
	for s.i < len(text) {
		start := s.i
		if s.take(";") {
			open = false
			continue
		}
		if s.take(lineEnds) {
			open = open && strings.IndexByte("|&,=+", text[statements[len(statements)-1].end-1]) >= 0
			continue
		}
		code, ok := s.token()
		switch {
		case !ok:
			return nil, start
		case code && open:
			statements[len(statements)-1].end = s.i
		case code:
			statements, open = append(statements, span{start, s.i}), true
		}
	}
	return statements, -1
}

var (
	psHereStart = regexp.MustCompile(`^@([` + psSingleQuotes + psDoubleQuotes + `])[ \t]*(\r\n|\r|\n)`)
	psHereEnds  = map[bool]*regexp.Regexp{ // by whether the quotes are single
		true:  regexp.MustCompile(`[\r\n][` + psSingleQuotes + `]@`),
		false: regexp.MustCompile(`[\r\n][` + psDoubleQuotes + `]@`),
	}
	// psWord is a bare word. A # inside one starts no comment, unlike one after a
	// variable or an operator.
	psWord = regexp.MustCompile(`^(?:\$[\w:]+|[\w\\/][\w#.:\\/=?+-]*)`)
)

// token passes over one piece of text, and reports whether that is code.
func (s *psScanner) token() (code, ok bool) {
	rest := s.rest()
	if m := psHereStart.FindStringSubmatch(rest); m != nil {
		s.i += len(m[0]) - 1
		end := psHereEnds[strings.Contains(psSingleQuotes, m[1])].FindStringIndex(s.rest())
		if end != nil {
			s.i += end[1]
		}
		return true, end != nil
	}
	if word := psWord.FindString(rest); word != "" {
		s.i += len(word)
		return true, true
	}
	switch r := s.next(); {
	case strings.HasPrefix(rest, "<#"):
		s.next()
		return false, s.past("#>")
	case strings.HasPrefix(rest, "${"):
		return true, s.past("}")
	case r == '#':
		s.i = seek(s.text, s.i, lineEnds)
		return false, true
	case r == '`':
		escaped := s.next()
		if escaped == '\r' {
			s.take("\n")
		}
		return !unicode.IsSpace(escaped), true
	case strings.ContainsRune(psSingleQuotes, r):
		return true, s.quoted(psSingleQuotes)
	case strings.ContainsRune(psDoubleQuotes, r):
		return true, s.quoted(psDoubleQuotes)
	case r == '(':
		return true, s.bracket(")")
	case r == '{':
		return true, s.bracket("}")
	default:
		return !unicode.IsSpace(r), r != ')' && r != '}'
	}
}

func (s *psScanner) bracket(closer string) bool {
	s.depth++
	defer func() { s.depth-- }()
	for s.i < len(s.text) && s.depth < psMaxDepth {
		if s.take(closer) {
			return true
		}
		if _, ok := s.token(); !ok {
			break
		}
	}
	return false
}

func (s *psScanner) quoted(quotes string) bool {
	for s.i < len(s.text) {
		if s.take(quotes) {
			if !s.take(quotes) {
				return true
			}
			continue
		}
		switch r := s.next(); {
		case quotes == psSingleQuotes:
		case r == '`':
			s.next()
		case r == '$' && s.take("(") && !s.bracket(")"):
			return false
		}
	}
	return false
}

var (
	psHereString = regexp.MustCompile(`^(?s)@(['"])[ \t]*(?:\r\n|\r|\n)(.*?)(?:\r\n|\r|\n)(['"])@`)
	psCharCode   = regexp.MustCompile(`^\(\[char\]0x([0-9A-F]{4})\)`)
	psExpands    = regexp.MustCompile(`^[\pL\p{Nd}_:?^$({]`)
)

// psLiteral returns the value of an expression that is one constant.
func psLiteral(code string) (value string, ok bool) {
	if m := psHereString.FindStringSubmatch(code); m != nil {
		return m[2], m[0] == code && m[1] == m[3] && (m[1] == "'" || !strings.ContainsAny(m[2], "`$"))
	}
	s, quotes := psScanner{text: code}, psDoubleQuotes
	switch {
	case strings.EqualFold(code, "$null"):
		return "", true
	case s.take(psSingleQuotes):
		quotes = psSingleQuotes
	case !s.take(psDoubleQuotes):
		return code, psNumber.MatchString(code)
	}
	var units []uint16
	for s.i < len(code) {
		r := s.next()
		switch {
		case strings.ContainsRune(quotes, r):
			if s.i == len(code) {
				return string(utf16.Decode(units)), utf8.ValidString(code)
			}
			if r = s.next(); !strings.ContainsRune(quotes, r) {
				return "", false
			}
		case quotes == psSingleQuotes:
		case r == '`':
			// `e and `u mean one thing to Windows PowerShell and another since.
			if r = s.next(); strings.ContainsRune("0eu", r) {
				return "", false
			} else if i := strings.IndexRune(psEscapes, r); i >= 0 {
				r = rune(psEscaped[i])
			}
		case r == '$' && psExpands.MatchString(s.rest()):
			m := psCharCode.FindStringSubmatch(s.rest())
			if m == nil || m[1] == "0000" {
				return "", false
			}
			unit, _ := strconv.ParseUint(m[1], 16, 16)
			s.i, units = s.i+len(m[0]), append(units, uint16(unit))
			continue
		}
		units = utf16.AppendRune(units, r)
	}
	return "", false
}
