package format

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"github.com/go-faster/jx"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

type jsonReader struct {
	d       jx.Decoder
	name    []byte // the keys that lead to the current value, joined by dots
	members []member
	// quotedNaN is set while NaN and Infinity stand in quotes that we added.
	quotedNaN bool
	// masked is the rest of a document with digits for them, to find where objects end.
	masked []byte
	// While findLists is set, arrays that are lists go to lists, and not to the record.
	findLists bool
	lists     []list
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

// maskNaN puts digits in their places, which keeps the length of the text.
func maskNaN(text []byte) []byte {
	return replaceNaN(text, func(token []byte) []byte { return bytes.Repeat([]byte{'1'}, len(token)) })
}

func (p *Parser) jsonLine(line []byte) {
	var words []byte
	if line[0] != '{' {
		at := p.objectAfterPrefix(line)
		if at < 0 {
			p.problem(wire.Unparsable, "%s is not a JSON object", quote(line))
			return
		}
		words, line = p.cutTime(line[:at]), line[at:]
	}
	j := &p.json
	isDocument := p.state.Format == jsonDocument || strings.HasSuffix(p.name, ".json")
	err := p.object(line, isDocument)
	if j.quotedNaN = err != nil && hasNaN(line); j.quotedNaN {
		line = replaceNaN(line, func(token []byte) []byte { return strconv.AppendQuote(nil, string(token)) })
		err = p.object(line, isDocument)
	}
	if err == nil && p.rec.tooBig && !isDocument {
		err = p.object(line, true)
	}
	if err != nil {
		p.problem(wire.Unparsable, "%s is not valid JSON: %.200v", quote(line), err)
	}
	if err != nil || p.state.InLists {
		p.rec.reset()
	} else {
		if len(words) > 0 {
			p.words(words)
		}
		p.flush()
	}
	p.state.InLists = err == nil && len(j.lists) > 0 && p.comparing == nil && !p.sendLists(j.lists)
	j.quotedNaN, j.lists = false, nil
}

// object builds a record of text, which must be one JSON object.
func (p *Parser) object(text []byte, findLists bool) error {
	j := &p.json
	p.rec.reset()
	if j.lists = nil; !j.quotedNaN && p.flatObject(text) {
		return nil
	}
	j.d.ResetBytes(text)
	j.name, j.findLists = j.name[:0], findLists
	err := p.jsonValue(0)
	if err == nil && !errors.Is(j.d.Skip(), io.EOF) {
		err = errTrailing
	}
	return err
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
		if j.findLists {
			if taken, err := p.takeList(); taken || err != nil {
				return err
			}
		}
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
		v, ok := shortDecimal(written)
		if !ok {
			v, _ = strconv.ParseFloat(string(written), 64) // its syntax is checked; too large is Inf
		}
		p.number(j.name, v, written)
	case jx.String:
		text, err := j.d.StrBytes()
		if err != nil {
			return err
		}
		if j.quotedNaN && hasNaN(text) {
			p.cell(j.name, text, plainOnly)
		} else {
			p.quoted(j.name, text)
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
			j.masked = maskNaN(text)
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
