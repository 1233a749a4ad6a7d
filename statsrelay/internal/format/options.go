package format

import (
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// Options settle what a file leaves open. They mirror statsrelay.Options,
// which documents them.
type Options struct {
	Format    string
	Delimiter string
	Columns   []string
	Decimal   string
	TimeKey   string
	DateOrder string
	Timezone  string
	Keys      []string
	Rewritten bool
}

// The formats. A JSON file is read as either lines or documents.
const (
	jsonLines    = "jsonl"
	jsonDocument = "json"
	table        = "csv"
	prometheus   = "prom"
	logFmt       = "logfmt"
	influx       = "influx"
)

// A Parser reads files under one set of options. It holds scratch space, so it
// is not safe for concurrent use; all that belongs to one file is in its State.
type Parser struct {
	opts      Options
	delimiter rune
	zone      *time.Location

	// For the length of a call.
	state     *State
	out       *Output
	name      string
	shape     uint64 // of the last record
	lineTime  int64  // from the prefix of this line
	comparing *earlierVersion
	sums      []uint32 // of the records, while comparing

	rec      record
	keyed    wire.Fields
	meanings map[string]meaning
	json     jsonReader
	csv      csvReader
	prom     promReader
}

// New checks the options and returns a parser for them.
func New(opts Options) (*Parser, error) {
	for _, o := range []struct {
		name, value string
		allowed     []string
	}{
		{"format", opts.Format, []string{jsonLines, jsonDocument, table, "tsv", prometheus, logFmt, influx}},
		{"decimal", opts.Decimal, []string{"point", "comma"}},
		{"date_order", opts.DateOrder, []string{"dmy", "mdy"}},
	} {
		if o.value != "" && !slices.Contains(o.allowed, o.value) {
			return nil, fmt.Errorf("%s %q is not one of %s", o.name, o.value, strings.Join(o.allowed, ", "))
		}
	}
	p := &Parser{opts: opts, meanings: map[string]meaning{}}
	if opts.Format == "tsv" {
		p.opts.Format, p.delimiter = table, '\t'
	}
	if d := opts.Delimiter; d == "tab" {
		p.delimiter = '\t'
	} else if d != "" {
		if len(d) > 1 || d[0] >= utf8.RuneSelf || strings.ContainsAny(d, "\"\r\n\x00") {
			return nil, fmt.Errorf(`delimiter %q must be "tab" or one ASCII character other than a quote`, d)
		}
		p.delimiter = rune(d[0])
	}
	if p.opts.Format == "" && (p.delimiter != 0 || len(opts.Columns) > 0) {
		p.opts.Format = table
	}
	var err error
	if p.zone, err = time.LoadLocation(opts.Timezone); err != nil {
		return nil, fmt.Errorf("timezone %q is not UTC, Local or a name like Europe/Berlin: %w", opts.Timezone, err)
	}
	return p, nil
}
