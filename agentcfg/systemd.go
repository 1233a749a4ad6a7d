package agentcfg

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// systemdDialect is a file that a unit names in EnvironmentFile=. Nothing in it
// is expanded: not $, not %, and a ; or # after the = is part of the value.
type systemdDialect struct{}

const (
	blanks   = " \t"
	lineEnds = "\r\n" // to systemd each is one
)

func (systemdDialect) load(d draft, env *variables, paths []string) error {
	for _, path := range paths {
		file, _, err := d.read(path)
		if err != nil {
			return err
		}
		if err := parseSystemd(env, file); err != nil {
			return err
		}
	}
	return nil
}

var (
	variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	shellHabit   = regexp.MustCompile(`^(\x{feff}|export[ \t]+)+(\w+)$`)
)

func parseSystemd(env *variables, file Flag) error {
	text := file.Value
	lines := lineCounter{text: text}
	continued := -1 // the line after a comment that ends in a backslash
	for i := skip(text, 0, blanks+lineEnds); i < len(text); i = skip(text, i, blanks+lineEnds) {
		v, start := at(file, lines.lineAt(i)), i
		if i = seek(text, i, lineEnds); text[start] == '#' || text[start] == ';' {
			if len(suffix(text[start:i], `\`))%2 == 1 && strings.HasPrefix(text[i:], "\n") {
				continued = v.line + 1
			}
			continue
		}
		equals := strings.IndexByte(text[start+1:i], '=')
		if equals < 0 {
			continue
		}
		equals += start + 1
		name := strings.TrimRight(text[start:equals], blanks)
		var err error
		if v.Value, v.value, err = systemdValue(text, equals+1); err == nil && !validForSystemd(name+"="+v.Value) {
			err = errors.New("systemd refuses a file with text that is not UTF-8; save it as UTF-8")
		}
		if err != nil {
			return fmt.Errorf("%s: %w", v.place(), err)
		}
		i, v.statement = v.value.end, span{start, v.value.end}

		switch habit := shellHabit.FindStringSubmatch(name); {
		case habit != nil && habit[1] == "\ufeff":
			env.doubtBecause(habit[2], at(file, v.line), "starts with a byte order mark, for which systemd ignores it")
		case habit != nil:
			env.doubtBecause(habit[2], at(file, v.line), "starts with `export`, for which systemd ignores it (is the dialect shell?)")
		case !variableName.MatchString(name):
		case v.line == continued:
			env.doubtBecause(name, at(file, v.line), "follows a comment that ends in a backslash, and is part of that comment before systemd 254")
		default:
			env.set(name, v)
		}
	}
	return nil
}

// systemdValue reads the value that starts at or after i: any number of quoted
// parts, and then at most one bare part, in which quotes are ordinary.
func systemdValue(text string, i int) (string, span, error) {
	var value []byte
	i = skip(text, i, blanks)
	where := span{i, i}
	for i < len(text) && (text[i] == '\'' || text[i] == '"') {
		quote := text[i]
		for i++; i < len(text) && text[i] != quote; i++ {
			if quote == '"' && text[i] == '\\' && i+1 < len(text) && strings.IndexByte("\"\\`$\n", text[i+1]) >= 0 {
				if i++; text[i] == '\n' {
					continue
				}
			}
			value = append(value, text[i])
		}
		if i == len(text) {
			return "", where, errors.New("a quote is never closed, so the value takes in the rest of the file; close it")
		}
		where.end = i + 1
		i = skip(text, i+1, blanks)
	}
	kept := len(value) // blanks at the end are dropped
	for ; i < len(text) && text[i] != '\n' && text[i] != '\r'; i++ {
		escaped := text[i] == '\\'
		if escaped {
			i++
		}
		if i < len(text) && text[i] != '\n' && text[i] != '\r' {
			value = append(value, text[i])
		}
		if escaped || text[i] != ' ' && text[i] != '\t' {
			kept, where.end = len(value), min(i+1, len(text))
		}
	}
	return string(value[:kept]), where, nil
}

func validForSystemd(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return unicode.Is(unicode.Noncharacter_Code_Point, r) })
}

// skip returns the first offset from i on whose byte is not in set.
func skip(text string, i int, set string) int {
	return len(text) - len(strings.TrimLeft(text[i:], set))
}

// seek returns the first offset from i on whose byte is in set, or the end.
func seek(text string, i int, set string) int {
	if n := strings.IndexAny(text[i:], set); n >= 0 {
		return i + n
	}
	return len(text)
}

func (systemdDialect) open(d draft, path string) (document, error) { return openPlain(d, path) }

func (systemdDialect) assignment(doc document, name, quoted string) string {
	return name + "=" + quoted + doc.lineEnd("\n")
}

// Older versions of systemd take a backslash in single quotes for an escape.
var inSystemdQuotes = strings.NewReplacer(`'`, `'"'"'`, `\`, `'"\\"'`)

// quote writes what a shell would read in the same way, since scripts often
// source these files too. A bare value gains no special character that it lacked.
func (systemdDialect) quote(_ document, value, old string) string {
	needsQuotes := func(r rune) bool {
		return !plainWord.MatchString(string(r)) && (!strings.ContainsRune(";[]", r) || !strings.ContainsRune(old, r))
	}
	switch {
	case strings.HasPrefix(old, `"`):
		return refold(`"`+inDoubleQuotes.Replace(value)+`"`, old)
	case !strings.HasPrefix(old, "'") && !strings.ContainsFunc(value, needsQuotes):
		return refold(value, old)
	}
	return "'" + inSystemdQuotes.Replace(value) + "'"
}
