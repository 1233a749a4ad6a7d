package format

import (
	"bytes"
	"hash/crc32"
	"regexp"
	"strconv"

	"github.com/go-faster/jx"
)

const (
	// longList is the length past which a list's entries are records, whatever they hold.
	longList = 100
	// maxLists bounds the lists of one file whose history is kept.
	maxLists = 64
)

var namesStep = regexp.MustCompile(`(?i)^((global_)?step|epoch|iter(ation)?|t|ts|@?timestamp|(date)?time)$`)

// A list is an array in a document whose entries are records of their own.
type list struct {
	name    string
	entries []jx.Raw
	// steps says that the entries follow one another. Others are told apart by their index.
	steps bool
}

// takeList moves past the next array if it is a list.
func (p *Parser) takeList() (taken bool, err error) {
	j := &p.json
	var array jx.Raw
	if err := j.d.Capture(func(d *jx.Decoder) (err error) {
		array, err = d.Raw()
		return err
	}); err != nil {
		return false, err
	}
	l, ok := listOf(j.name, array)
	if !ok {
		return false, nil
	}
	j.lists = append(j.lists, l)
	return true, j.d.Skip()
}

// listOf returns an array as a list, if it is a history or is too long to be fields.
func listOf(name []byte, array jx.Raw) (list, bool) {
	l := list{name: string(name)}
	// The array has been checked, so none of this can fail.
	_ = jx.DecodeBytes(array).Arr(func(d *jx.Decoder) error {
		entry, err := d.Raw()
		l.entries = append(l.entries, bytes.TrimSpace(entry))
		return err
	})
	if len(l.entries) > 0 && l.entries[0].Type() == jx.Object {
		_ = jx.DecodeBytes(l.entries[0]).ObjBytes(func(d *jx.Decoder, key []byte) error {
			l.steps = l.steps || namesStep.Match(key)
			return d.Skip()
		})
	}
	return l, l.steps || len(l.entries) > longList
}

// sendLists sends the entries that earlier versions of the document did not
// have. It returns false if the output is full, and then goes on at the next call.
func (p *Parser) sendLists(lists []list) bool {
	learned := &p.state.Learned
	if learned.Lists == nil {
		learned.Lists = map[string]history{}
	}
	for i := p.state.ListsSent; i < len(lists); i++ {
		l := lists[i]
		sums := make([]uint32, len(l.entries))
		for n, entry := range l.entries {
			sums[n] = crc32.Checksum(entry, castagnoli)
		}
		sent, known := learned.Lists[l.name]
		from := p.state.EntriesSent
		if from == 0 {
			from = sent.repeated(sums, l.steps)
		}
		for n := from; n < len(l.entries); n++ {
			if len(p.out.Records) >= maxListOutput {
				p.state.ListsSent, p.state.EntriesSent = i, n
				return false
			}
			p.entry(l, n)
		}
		sent, p.state.EntriesSent = history{}, 0
		for _, sum := range sums {
			sent.add(sum)
		}
		if known || len(learned.Lists) < maxLists {
			learned.Lists[l.name] = sent
		}
	}
	p.state.ListsSent = 0
	return true
}

func (p *Parser) entry(l list, n int) {
	j := &p.json
	j.d.ResetBytes(l.entries[n])
	j.name, j.findLists = j.name[:0], false
	depth := 0
	if l.entries[n].Type() == jx.Object {
		p.rec.key("list", []byte(l.name))
	} else {
		j.name, depth = append(j.name, l.name...), 1
	}
	if !l.steps {
		p.rec.key("entry", strconv.AppendInt(nil, int64(n), 10))
	}
	// Only its depth can be at fault.
	p.rec.tooBig = p.jsonValue(depth) != nil || p.rec.tooBig
	p.send()
}
