package format

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"

	"github.com/go-faster/jx"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

type jsonReader struct {
	d    jx.Decoder
	name []byte // the keys that lead to the current value, joined by dots
	// quotedNaN is set while NaN and Infinity stand in quotes that we added.
	quotedNaN bool
	// masked is the rest of a document with digits for them, to find where objects end.
	masked []byte
}

var (
	errTrailing = errors.New("text after the object")
	errTooDeep  = errors.New("nested too deeply")
)

// isObject reports whether line is one complete JSON object.
func (p *Parser) isObject(line []byte) bool {
	p.json.d.ResetBytes(line)
	return line[0] == '{' && line[len(line)-1] == '}' && p.json.d.Validate() == nil
}

// Python writes NaN and Infinity bare, which JSON does not allow.
var stringOrNaN = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|NaN|-?Infinity`)

func hasNaN(text []byte) bool {
	return bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity"))
}

// replaceNaN respells each bare NaN and Infinity.
func replaceNaN(text []byte, with func(token []byte) []byte) []byte {
	return stringOrNaN.ReplaceAllFunc(text, func(token []byte) []byte {
		if token[0] == '"' {
			return token
		}
		return with(token)
	})
}

func (p *Parser) jsonLine(line []byte) {
	if line[0] != '{' {
		p.problem(wire.Unparsable, "%s is not a JSON object", quote(line))
		return
	}
	err := p.object(line)
	if err != nil && hasNaN(line) {
		p.json.quotedNaN = true
		err = p.object(replaceNaN(line, func(token []byte) []byte { return strconv.AppendQuote(nil, string(token)) }))
		p.json.quotedNaN = false
	}
	if err != nil {
		p.problem(wire.Unparsable, "%s is not valid JSON: %.200v", quote(line), err)
	}
}

// object makes a record of text, which must be one JSON object.
func (p *Parser) object(text []byte) error {
	j := &p.json
	j.d.ResetBytes(text)
	j.name = j.name[:0]
	err := p.jsonValue(0)
	if err == nil && !errors.Is(j.d.Skip(), io.EOF) {
		err = errTrailing
	}
	if err != nil {
		p.rec.reset()
		return err
	}
	p.flush()
	return nil
}

func (p *Parser) jsonValue(depth int) error {
	j := &p.json
	parent := len(j.name)
	member := func(key []byte) error {
		if depth > maxName/2 {
			return errTooDeep
		}
		if j.name = j.name[:parent]; depth > 0 {
			j.name = append(j.name, '.')
		}
		j.name = append(j.name, key...)
		return p.jsonValue(depth + 1)
	}
	switch j.d.Next() {
	case jx.Object:
		return j.d.ObjBytes(func(_ *jx.Decoder, key []byte) error { return member(key) })
	case jx.Array:
		i := int64(-1)
		return j.d.Arr(func(*jx.Decoder) error {
			i++
			return member(strconv.AppendInt(nil, i, 10))
		})
	case jx.Number:
		written, err := j.d.Num()
		if err != nil {
			return err
		}
		v, _ := strconv.ParseFloat(string(written), 64) // its syntax is checked; too large is Inf
		p.number(j.name, v, written)
	case jx.String:
		text, err := j.d.StrBytes()
		if err != nil {
			return err
		}
		if j.quotedNaN && hasNaN(text) {
			p.cell(j.name, text, plainOnly)
		} else {
			p.text(j.name, text)
		}
	case jx.Bool:
		set, err := j.d.Bool()
		if set {
			p.rec.value(j.name, 1)
		} else {
			p.rec.value(j.name, 0)
		}
		return err
	default:
		return j.d.Null()
	}
	return nil
}

// document reads the next object of a file whose objects may span lines. They
// may follow one another, or stand in an array of any length.
func (p *Parser) document(text []byte, ended bool) int {
	p.state.Snapshot = true
	if p.state.Skipping {
		// Only an object at the start of a line is sure not to be a nested one.
		if i := bytes.Index(text, []byte("\n{")); i >= 0 {
			p.state.Skipping = false
			return i + 1
		}
		return len(bytes.TrimSuffix(text, newline))
	}
	if n := len(text) - len(bytes.TrimLeft(text, " \t\r\n[],\x00")); n > 0 {
		return n
	}
	object, err := p.firstValue(text)
	if j := &p.json; err != nil && hasNaN(text) {
		if j.masked == nil {
			j.masked = replaceNaN(text, func(token []byte) []byte { return bytes.Repeat([]byte{'1'}, len(token)) })
		}
		object, err = p.firstValue(j.masked[len(j.masked)-len(text):])
	}
	switch {
	case err == nil:
		p.jsonLine(text[:len(object)])
		return len(object)
	case !ended && (errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || !bytes.Contains(text, []byte("\n}"))):
		return 0
	}
	p.problem(wire.Unparsable, "%s is not valid JSON, and is left out up to the next line that starts with {: %.200v", quote(text), err)
	p.state.Skipping = true
	return 1
}

func (p *Parser) firstValue(text []byte) ([]byte, error) {
	p.json.d.ResetBytes(text)
	return p.json.d.Raw()
}
