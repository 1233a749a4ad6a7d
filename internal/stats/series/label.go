package series

import (
	"bytes"
	"hash/maphash"
	"slices"
	"strings"
)

var (
	statusNames  = []string{"status", "state", "phase", "result", "outcome", "health"}
	messageNames = []string{"msg", "message", "text", "log", "error", "err", "exception", "note", "comment"}
)

// manyTexts is how many different texts make a label free text, unless they come back.
const manyTexts = 64

var seed = maphash.MakeSeed()

// A label is what a file has shown of one field that holds text.
type label struct {
	name string
	// status and message go by its name, and sentence by its texts.
	status, message, sentence bool
	// free is the verdict as of the latest records.
	free bool

	last uint64 // a hash of the latest text
	// texts has the first manyTexts, and whether each has come back after another. returned counts those that have.
	texts    map[uint64]bool
	returned int
}

func newLabel(name string) *label {
	word := strings.ToLower(name[strings.LastIndexAny(name, "._- ")+1:])
	return &label{name: name, status: slices.Contains(statusNames, word), message: slices.Contains(messageNames, word), texts: map[uint64]bool{}}
}

func (l *label) note(text []byte) {
	hash := maphash.Bytes(seed, text)
	if hash == l.last {
		return
	}
	l.last = hash
	switch returned, known := l.texts[hash]; {
	case known && !returned:
		l.texts[hash] = true
		l.returned++
	case !known && len(l.texts) < manyTexts:
		l.texts[hash] = false
		l.sentence = l.sentence || len(text) > 200 || bytes.Count(text, []byte(" ")) >= 4
	}
}

// looksFree reports whether the label holds messages or IDs, which would make a series of each record.
func (l *label) looksFree() bool {
	varies, seldomReturn := len(l.texts) > 1, 2*l.returned < len(l.texts)
	return l.message && varies || seldomReturn && (len(l.texts) == manyTexts || l.sentence && varies)
}
