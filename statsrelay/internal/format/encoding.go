package format

import (
	"bytes"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decode gives raw as UTF-8, with the size of the BOM that it began with.
func (s *State) decode(raw []byte, ended bool) (text []byte, bom int, ok bool) {
	if !s.Started {
		const bom8, bomLE, bomBE = "\xef\xbb\xbf", "\xff\xfe", "\xfe\xff"
		switch head := string(raw[:min(len(raw), len(bom8))]); {
		case head == "", len(head) < len(bom8) && head[0] >= utf8.RuneSelf && !ended:
			return nil, 0, false
		case head == bom8:
			bom = len(bom8)
		case strings.HasPrefix(head, bomLE), strings.HasPrefix(head, bomBE):
			bom = len(bomLE)
			s.BOM = []byte(head[:bom])
		}
		s.Started = true
	}
	text = raw[bom:]
	if s.BOM != nil {
		// The decoder replaces what it cannot read, so it has no error to give.
		text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), slices.Concat(s.BOM, text[:len(text)&^1]))
	}
	// A carriage return alone ends a line too.
	if bytes.IndexByte(text, '\r') >= 0 {
		text = bytes.Clone(text)
		for i := range len(text) - 1 {
			if text[i] == '\r' && text[i+1] != '\n' && text[i+1] != '\r' {
				text[i] = '\n'
			}
		}
	}
	return text, bom, true
}

// rawSize is the number of bytes in the file that text was decoded from.
func (s *State) rawSize(text []byte) int {
	if s.BOM == nil {
		return len(text)
	}
	n := 0
	for _, r := range string(text) {
		n += 2 * utf16.RuneLen(r)
	}
	return n
}
