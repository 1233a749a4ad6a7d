//go:build unix

package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kardianos/service"
)

// mark ends each service file that Install writes. One without it is a package's
// or the site's, and is never touched.
const mark = "\n# Written by `nodeagent install`. To keep an edit, remove this line.\n"

// A script is the file that defines the service: a unit, or an rc.d script.
type script struct {
	path string
	// option is the name under which kardianos/service takes its template.
	option    string
	registrar func(service.Config) (registrar, error)
}

// read returns the file's text, and whether it is someone else's.
func (s script) read() (text string, foreign bool, err error) {
	data, err := os.ReadFile(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", false, nil
	}
	return string(data), !strings.Contains(string(data), mark), err
}

// put makes the file hold text, unless it is someone else's, and reports whether
// it wrote. With no text it removes the file.
func (s script) put(text string) (wrote bool, err error) {
	if text != "" {
		text += mark
	}
	old, foreign, err := s.read()
	if err != nil || foreign || old == text {
		return false, err
	}
	r, err := s.registrar(service.Config{Option: service.KeyValue{s.option: text}})
	if err == nil && old != "" {
		err = r.Uninstall()
	}
	if err == nil && text != "" {
		err = r.Install()
	}
	if err != nil {
		return false, fmt.Errorf("write %s: %w", s.path, err)
	}
	return true, nil
}

// checkPaths refuses what no line of a unit or a script can hold.
func (s Spec) checkPaths() error {
	for _, path := range []string{s.Program, s.Config} {
		if !utf8.ValidString(path) || strings.ContainsFunc(path, unicode.IsControl) {
			return fmt.Errorf("the path %q is not plain text; move the file", path)
		}
	}
	return nil
}

// plain reports whether text needs no quotes, in a unit or in a script.
func plain(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("/._-", r)
	})
}

// A runner runs one of the system's tools, and returns what it prints.
type runner func(ctx context.Context, argv ...string) (string, error)

func runTool(ctx context.Context, argv ...string) (string, error) {
	out, err := exec.CommandContext(ctx, argv[0], argv[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(argv, " "), err, strings.TrimSpace(string(out)))
	}
	return string(out), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
