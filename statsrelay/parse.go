package statsrelay

import (
	"bufio"
	"errors"
	"io"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/format"
)

// Parse writes the records that a finished file called name would give to w,
// as JSON, one a line. It calls problem for each line that is left out or in doubt.
func Parse(w io.Writer, file io.Reader, name string, opts Options, problem func(message string)) error {
	parser, err := opts.parser()
	if err != nil {
		return err
	}
	in, buffered := bufio.NewReaderSize(file, format.MaxDocument), bufio.NewWriter(w)
	var state format.State
	for {
		room := state.MaxRecord()
		data, err := in.Peek(room)
		ended := errors.Is(err, io.EOF)
		if err != nil && !ended {
			return err
		}
		out := format.Output{Each: problem}
		n := parser.Parse(&state, name, data, ended, &out)
		for nanos, fields := range out.Records.All() {
			record := struct {
				Time time.Time `json:"time,omitzero"`
				File string    `json:"file"`
				wire.Content
			}{File: name, Content: fields.Content()}
			if nanos != 0 {
				record.Time = time.Unix(0, nanos).UTC()
			}
			line, err := wire.JSONLine(record)
			if err == nil {
				_, err = buffered.Write(line)
			}
			if err != nil {
				return err
			}
		}
		if n == 0 && !out.Paused && (ended || room == state.MaxRecord()) {
			state.CheckNumbers(true, &out)
			return buffered.Flush()
		}
		if _, err := in.Discard(n); err != nil {
			return err
		}
	}
}
