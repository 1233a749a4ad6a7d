package statsrelay

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/attrctl/attrctl/statsrelay/internal/follow"
	"github.com/attrctl/attrctl/statsrelay/internal/format"
)

// Options settle what a file leaves open. The zero value suits most files.
type Options struct {
	// Format is jsonl, json, csv, tsv, prom, influx or logfmt (which covers key=value).
	// By default, the file's first lines and its name tell.
	Format string `yaml:"format,omitempty"`
	// Delimiter separates the cells of a table: one character, or "tab".
	Delimiter string `yaml:"delimiter,omitempty"`
	// Columns names the columns of a table that has no header row.
	Columns []string `yaml:"columns,omitempty"`
	// Decimal is point or comma.
	Decimal string `yaml:"decimal,omitempty"`
	// TimeKey is the field that holds a record's time, or "none".
	TimeKey string `yaml:"time_key,omitempty"`
	// DateOrder is dmy or mdy, for dates such as 03/04/2026.
	DateOrder string `yaml:"date_order,omitempty"`
	// Timezone is for times that name no zone: UTC by default, Local, or an IANA name.
	Timezone string `yaml:"timezone,omitempty"`
	// Keys names the fields that tell rows apart, such as a GPU's index. They are labels even
	// if they are numbers. By default they are told from the file; "none" turns that off.
	Keys []string `yaml:"keys,omitempty"`
	// Rewritten says that the job writes the file whole each time, in a format
	// that is usually appended to.
	Rewritten bool `yaml:"rewritten,omitempty"`
}

func (o Options) parser() (*format.Parser, error) { return format.New(format.Options(o)) }

// A Source selects files by a glob. Exactly one of Sandbox and Path is set.
type Source struct {
	// Sandbox is a glob inside every task's sandbox, with slashes on every platform.
	Sandbox string `yaml:"sandbox,omitempty"`
	// Path is an absolute glob on the host.
	Path    string `yaml:"path,omitempty"`
	Options `yaml:",inline"`
}

// Check says why the source cannot be used.
func (s Source) Check() error {
	_, _, err := s.rule()
	return err
}

// rule also gives the directory that a glob on the host starts from.
func (s Source) rule() (root string, rule follow.Rule, err error) {
	switch {
	case (s.Sandbox == "") == (s.Path == ""):
		return "", rule, errors.New("each entry needs either sandbox or path")
	case s.Sandbox != "":
		rule.Glob = path.Clean(s.Sandbox)
	case !filepath.IsAbs(s.Path):
		return "", rule, fmt.Errorf("path %q must be absolute; for files in a task's sandbox, use sandbox", s.Path)
	default:
		full := filepath.Clean(s.Path)
		for root = filepath.Dir(full); strings.ContainsAny(root[len(filepath.VolumeName(root)):], "*?["); {
			root = filepath.Dir(root)
		}
		rule.Glob = strings.TrimPrefix(filepath.ToSlash(full[len(root):]), "/")
	}
	if err := follow.CheckGlob(rule.Glob); err != nil {
		return "", rule, err
	}
	rule.Parser, err = s.parser()
	return root, rule, err
}

// Limits keep one job from starving the others. Zero means the default. The
// first three apply to each sandbox, and to each directory named on the host.
type Limits struct {
	// RateKB is the KiB read each second. A job that writes faster falls behind. By
	// default it is 1024 while the CPU or the spool is short, and otherwise unlimited.
	RateKB int64 `yaml:"rate_kb,omitempty"`
	// Files is the number of files followed at once: 256.
	Files int `yaml:"files,omitempty"`
	// FileMB is the MiB read from one file: 4096.
	FileMB int64 `yaml:"file_mb,omitempty"`
	// SpoolMB is the MiB of compressed batches that may wait on disk: 256. While
	// that many do, reading pauses.
	SpoolMB int64 `yaml:"spool_mb,omitempty"`
}

// Check says why the limits cannot be used.
func (l Limits) Check() error {
	all := []int64{l.RateKB, int64(l.Files), l.FileMB, l.SpoolMB}
	for i, name := range []string{"rate_kb", "files", "file_mb", "spool_mb"} {
		if all[i] < 0 || all[i] > 1e8 {
			return fmt.Errorf("%s is %d, but must be from 1 to 100000000, or 0 for the default", name, all[i])
		}
	}
	return nil
}

func (l Limits) orDefaults() Limits {
	return Limits{RateKB: l.RateKB, Files: cmp.Or(l.Files, 256), FileMB: cmp.Or(l.FileMB, 4096), SpoolMB: cmp.Or(l.SpoolMB, 256)}
}

// labelPrefix starts the labels by which a task names its own stats file:
// stats.path, and any of the options, as in stats.format.
const labelPrefix = "stats."

var labelKeys = []string{"path", "format", "delimiter", "columns", "decimal", "time_key", "date_order", "timezone", "keys", "rewritten"}

// labelRule gives the rule that a task's labels ask for, if they ask for one.
func labelRule(labels map[string]string) (follow.Rule, bool) {
	label := func(key string) string { return strings.TrimSpace(labels[labelPrefix+key]) }
	s := Source{Sandbox: label("path"), Options: Options{
		Format: label("format"), Delimiter: label("delimiter"), Decimal: label("decimal"), TimeKey: label("time_key"),
		DateOrder: label("date_order"), Timezone: label("timezone"), Rewritten: label("rewritten") == "true",
	}}
	if s.Sandbox == "" {
		return follow.Rule{}, false
	}
	for _, key := range labelKeys {
		if len(labels[labelPrefix+key]) > maxLabel {
			return follow.Rule{Err: fmt.Errorf("the task's label %s%s is longer than %d KiB", labelPrefix, key, maxLabel>>10)}, true
		}
	}
	if columns := label("columns"); columns != "" {
		s.Columns = strings.Split(columns, ",")
	}
	s.Keys = strings.FieldsFunc(label("keys"), func(r rune) bool { return r == ',' })
	for i, key := range s.Keys {
		s.Keys[i] = strings.TrimSpace(key)
	}
	_, rule, err := s.rule()
	if err != nil {
		rule.Err = fmt.Errorf("the task's stats labels: %w", err)
	}
	return rule, true
}
