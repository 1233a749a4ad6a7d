package format

import (
	"bytes"
	"regexp"
	"strings"
)

// What a logger puts before a message: a time, a level, its own name.

var (
	prefixTime = regexp.MustCompile(`\d{4}[-/]\d\d[-/]\d\d[T ]\d\d:\d\d:\d\d([.,]\d+)?(Z| ?[-+]\d\d:?\d\d\b| UTC)?`)
	// A date or a time in any other form would make each line's label a new one.
	clockWord = regexp.MustCompile(`\d:\d\d|\d[-/.]\d\d?[-/.]\d`)
)

// cutTime takes the first date in prefix as the time of a record that has no other, and returns the rest.
func (p *Parser) cutTime(prefix []byte) []byte {
	at := prefixTime.FindIndex(prefix)
	if at == nil {
		return prefix
	}
	iso, _ := p.yearFirst(string(prefix[at[0]:at[1]]))
	if t, ok := p.parseLayouts(iso); ok && p.opts.TimeKey != "none" && plausible(t) {
		p.lineTime = t.UnixNano()
	}
	return append(prefix[:at[0]:at[0]], prefix[at[1]:]...)
}

// words adds text that belongs to no field as the label "text".
func (p *Parser) words(text []byte) {
	var kept [][]byte
	for word := range bytes.FieldsSeq(text) {
		if word = bytes.Trim(word, "[](){}-|:,;"); len(word) > 0 && !clockWord.Match(word) {
			kept = append(kept, word)
		}
	}
	if len(kept) > 0 {
		p.rec.label([]byte("text"), bytes.Join(kept, []byte{' '}))
	}
}

// objectAfterPrefix returns where the JSON object starts that ends the line, or else -1.
func (p *Parser) objectAfterPrefix(line []byte) int {
	at := bytes.Index(line, []byte(`{"`))
	if at < 0 || line[len(line)-1] != '}' || at > 0 && !strings.ContainsRune(" \t:]|", rune(line[at-1])) {
		return -1
	}
	if object := line[at:]; !p.isObject(object) && (!hasNaN(object) || !p.isObject(maskNaN(object))) {
		return -1
	}
	return at
}
