package agentcfg

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"

	"golang.org/x/text/encoding/unicode"
)

// powerShellDialect is a script of $env:NAME = "value" lines.
type powerShellDialect struct{}

func (powerShellDialect) open(d draft, path string) (document, error) {
	file, _, err := d.readBytes(path)
	if err != nil {
		return document{}, err
	}
	doc := document{Flag: file}
	doc.Source = path
	switch {
	case strings.HasPrefix(file.Value, "\xff\xfe"):
		doc.encoding = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case strings.HasPrefix(file.Value, "\xfe\xff"):
		doc.encoding = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	if doc.encoding != nil {
		doc.Value, err = doc.encoding.NewDecoder().String(file.Value)
	}
	if again, _ := doc.bytes(); err != nil || again != file.Value || strings.Contains(doc.Value, "\x00") {
		return document{}, fmt.Errorf("%q is neither UTF-8 nor whole UTF-16 with a byte order mark; save it as one of those", path)
	}
	if strings.Contains(doc.Value, "# SIG # Begin signature block") {
		return document{}, fmt.Errorf("%q is signed, and an edit would break the signature; keep the agent's variables in a file that is not", path)
	}
	return doc, nil
}

// isUnicode is false if Windows PowerShell would read the file in the system's
// code page, where a byte of a UTF-8 letter can be a quote.
func isUnicode(doc document) bool { return strings.HasPrefix(doc.Value, "\ufeff") }

func (p powerShellDialect) load(d draft, env *variables, paths []string) error {
	script := powerShell{variables: env, names: map[string]string{}, functions: map[string][]string{}}
	for _, path := range paths {
		doc, err := p.open(d, path)
		if err != nil {
			return err
		}
		if err := script.source(doc); err != nil {
			return err
		}
	}
	return nil
}

// A powerShell follows what running some scripts would do to the variables.
type powerShell struct {
	*variables
	names     map[string]string   // by upper case: Windows keeps a name as it was first spelt
	functions map[string][]string // what each might set, by lower-case name
}

var (
	psAssignment = regexp.MustCompile(`^(?i)\$(?:env:(\w+)|\{env:([\w-]+)\})(?:[ \t]|` + "`\r?\n" + `)*=(?:\s|` + "`\r?\n" + `)*`)
	psName       = regexp.MustCompile(`[\w-]+`)
	psNumber     = regexp.MustCompile(`^(0|[1-9][0-9]{0,8})$`)
	psFunction   = regexp.MustCompile(`^(?i)(?:(?:function|filter)\s+(?:\w+:)?([\w-]+)|\$(\w+)\s*=\s*\{)`)
	psEnds       = regexp.MustCompile(`(?im)(^|[;{])\s*(return|exit)\b|^\s*(&|start-process\b|[\w.:\\/-]*mesos-).*?(agent|slave)\.exe`)

	// psSets matches the other ways to set a variable. It captures the name if
	// that is written out.
	psSets = regexp.MustCompile(`(?i)\$\{?env:([\w-]*\w)\}?[\s)` + "`" + `]*(?:[-+*/%?]*=|\+\+|--|,[^\n]*=|in\b)` +
		`|(?:^|[^${\w])env:[\\/]?(?:(\w+)(?:[\s'")};]|$))?` +
		`|SetEnvironmentVariable\s*\(\s*(?:['"](\w+)['"]\s*,)?`)
	psRunsCode = regexp.MustCompile(`(?im)(^|[;{(|=])\s*(\.\s|\.['"$(]|&\s*[$(])|\.psm?1\b|\b(iex|invoke-expression|invoke-command|import-module)\b`)
)

func (ps powerShell) source(doc document) error {
	lines := lineCounter{text: doc.Value}
	statements, unclosed := splitPowerShell(doc.Value)
	if unclosed >= 0 {
		return wouldNotStart(doc.Source, fmt.Errorf("line %d: a quote, bracket or comment is not closed as it was opened; correct it", lines.lineAt(unclosed)))
	}
	unsure := false // the rest of the file may not run, or not before the agent does
	for _, s := range statements {
		where, code := at(doc.Flag, lines.lineAt(s.start)), doc.slice(s)
		if !isUnicode(doc) && !isASCII(code) {
			ps.doubtAll(where, "is not ASCII, and without a byte order mark each PowerShell reads it differently (save the file as UTF-8 with one)")
			continue
		}
		if m := psAssignment.FindStringSubmatch(code); m != nil && !unsure {
			v, literal, known := where, code[len(m[0]):], false
			if v.Value, known = psLiteral(literal); known {
				v.statement, v.value = s, span{s.end - len(literal), s.end}
				v.unset = v.Value == "" // Windows has no empty variables
				ps.set(ps.name(m[1]+m[2]), v)
				continue
			}
		}
		suspects := ps.suspects(code)
		for _, name := range suspects {
			if name == anyVariable {
				ps.doubtAll(where, runsCode)
			} else {
				ps.doubt(name, where)
			}
		}
		if m := psFunction.FindStringSubmatch(code); m != nil {
			ps.functions[strings.ToLower(m[1]+m[2])] = suspects
		} else if psEnds.MatchString(code) {
			unsure = true
		}
	}
	return nil
}

func (ps powerShell) name(spelling string) string {
	upper := strings.ToUpper(spelling)
	if _, ok := ps.names[upper]; !ok {
		ps.names[upper] = spelling
	}
	return ps.names[upper]
}

const anyVariable = ""

// suspects returns the agent's variables that some code might set.
func (ps powerShell) suspects(code string) (names []string) {
	if psRunsCode.MatchString(code) {
		names = append(names, anyVariable)
	}
	for _, m := range psSets.FindAllStringSubmatch(code, -1) {
		name := ps.name(m[1] + m[2] + m[3])
		if _, ok := spellingOf(name); ok || name == anyVariable {
			names = append(names, name)
		}
	}
	for _, word := range psName.FindAllString(strings.ToLower(code), -1) {
		names = append(names, ps.functions[word]...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (powerShellDialect) assignment(doc document, name, quoted string) string {
	return "$env:" + name + "=" + quoted + doc.lineEnd("\r\n")
}

func (powerShellDialect) quote(doc document, value, old string) string {
	spelledOut := func(r rune) bool { return r < ' ' || r > '~' && !isUnicode(doc) }
	var text strings.Builder
	if first := []rune(strings.TrimPrefix(old, "@"))[0]; strings.ContainsRune(psSingleQuotes, first) && !strings.ContainsFunc(value, spelledOut) {
		for _, r := range value {
			if text.WriteRune(r); strings.ContainsRune(psSingleQuotes, r) {
				text.WriteRune(r)
			}
		}
		return "'" + text.String() + "'"
	}
	for _, r := range value {
		switch i := strings.IndexRune(psEscaped, r); {
		case i >= 0:
			text.WriteString("`" + psEscapes[i:i+1])
		case spelledOut(r):
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&text, "$([char]0x%04X)", unit)
			}
		case strings.ContainsRune("`$"+psDoubleQuotes, r):
			text.WriteString("`" + string(r))
		default:
			text.WriteRune(r)
		}
	}
	return `"` + text.String() + `"`
}
