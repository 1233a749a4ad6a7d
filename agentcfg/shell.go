package agentcfg

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// shellDialect is a file that bash or a POSIX shell sources.
type shellDialect struct{}

// maxIncludes bounds the files that are followed through `source`, which may loop.
const maxIncludes = 32

func (shellDialect) load(d draft, env *variables, paths []string) error {
	sh, includes := newShell(env), 0
	sh.include = func(path string, certain bool) (bool, error) {
		if includes++; includes > maxIncludes || isOther(path) {
			return false, nil
		}
		file, ok, err := d.read(path)
		if err != nil || !ok {
			return !certain, err // [ -f FILE ] && . FILE
		}
		return true, sh.source(file, certain)
	}
	for _, path := range paths {
		file, _, err := d.read(path)
		if err != nil {
			return err
		}
		if strings.Contains(file.Value, "\r") && !strings.Contains(file.Value, "\n") {
			return fmt.Errorf("%q ends its lines with CR alone, so a shell reads it as one line; save it with LF line endings", path)
		}
		if err := sh.source(file, true); err != nil {
			return err
		}
	}
	return nil
}

func (shellDialect) open(d draft, path string) (document, error) { return openPlain(d, path) }

// The script that sources the file may or may not export all that it sets, and
// to a shell a carriage return is no line end.
func (shellDialect) assignment(_ document, name, quoted string) string {
	return "export " + name + "=" + quoted + "\n"
}

var (
	plainWord       = regexp.MustCompile(`^[A-Za-z0-9_.,:/@+=-]+$`)
	inDoubleQuotes  = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")
	inSingleQuotes  = strings.NewReplacer(`'`, `'\''`)
	escapeAfterText = regexp.MustCompile(`[^\x00-\x7f]\\`)
)

func (shellDialect) quote(_ document, value, old string) string {
	end := ""
	if strings.HasSuffix(old, "\r") && strings.HasSuffix(value, "\r") {
		value, end = value[:len(value)-1], "\r"
	}
	switch escaped := inDoubleQuotes.Replace(value); {
	// In a locale such as GBK, a backslash can be the second half of a character.
	case strings.HasPrefix(old, `"`) && !escapeAfterText.MatchString(escaped):
		return refold(`"`+escaped+`"`, old) + end
	case !strings.HasPrefix(old, "'") && plainWord.MatchString(value):
		return refold(value, old) + end
	}
	return "'" + inSingleQuotes.Replace(value) + "'" + end
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf })
}
