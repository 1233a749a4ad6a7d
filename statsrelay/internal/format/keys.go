package format

import (
	"hash/crc32"
	"math"
	"regexp"
	"slices"
	"strconv"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// A key is a field that tells rows apart, such as the index of a GPU. It has to
// be a label, or the rows' figures would share a series. A whole number is
// taken for one by its name and by how it changes from row to row.

// A hint is what a field's name says about its being a key.
type hint int

const (
	counter  hint = iota // it counts rows
	noHint               // only the user can say
	loadOrID             // gpu may be which GPU, or how busy it is
	position             // index may be which GPU, or which row
	part                 // worker can only be which worker
)

var hints = []struct {
	hint  hint
	names *regexp.Regexp
}{
	{part, regexp.MustCompile(`(?i)^((local_|global_)?rank|(shard|partition|worker|device|replica|executor|thread)([_.]?(id|index))?|(gpu|cpu|core|node)[_.]?(id|index))$`)},
	{position, regexp.MustCompile(`(?i)^(index|idx)$`)},
	{loadOrID, regexp.MustCompile(`(?i)^(gpu|cpu|core|node)$`)},
	{counter, regexp.MustCompile(`(?i)^([in]|id|seq|line|row|count|batch|column_1|t|ts|time|(global_)?step|epoch|iter(ation)?)$`)},
}

func hintOf(name []byte) hint {
	for _, h := range hints {
		if h.names.Match(name) {
			return h.hint
		}
	}
	return noHint
}

// A round is a run of rows in which a field rises, as a key does from the first GPU to the last.
type round struct {
	First float64 `json:"first"`
	Last  float64 `json:"last"`
	Size  int     `json:"size"`
}

// A suspect is the field that is most likely to be a key, with how it has changed lately.
type suspect struct {
	Name     string `json:"name"`
	Hint     hint   `json:"hint"`
	Round    round  `json:"round"`
	Previous round  `json:"previous"`
	// Time and Labels are those of the round's first row, and Alike says that all its rows have had them.
	Time   int64  `json:"time"`
	Labels uint32 `json:"labels"`
	Alike  bool   `json:"alike"`
}

const maxKeys = 4

func isWhole(f wire.Field) bool {
	return !f.IsLabel && f.Value >= 0 && f.Value < 1<<31 && f.Value == math.Trunc(f.Value)
}

// chooseSuspect picks among the record's whole numbers: the one with the strongest hint, or else the first.
func (p *Parser) chooseSuspect() {
	l := &p.state.Learned
	var best suspect
	values := 0
	for f := range p.rec.fields.All() {
		if f.IsLabel || slices.Contains(l.Keys, string(f.Name)) {
			continue
		}
		if values++; values <= 8 && isWhole(f) {
			if h := p.meaning(f.Name).hint; best.Name == "" || h > max(best.Hint, noHint) {
				best = suspect{Name: string(f.Name), Hint: h}
			}
		}
	}
	if values < 2 || best.Hint == counter || len(l.Keys) >= maxKeys || len(p.opts.Keys) > 0 {
		best = suspect{}
	}
	if best.Name != l.Suspect.Name {
		l.Suspect = best
	}
}

// A meaning is what a field's name suggests.
type meaning struct {
	hint       hint
	identifies bool
}

// meaning has a cache, as it may be asked for each line.
func (p *Parser) meaning(name []byte) meaning {
	m, ok := p.meanings[string(name)]
	if !ok {
		if m = (meaning{hintOf(name), identifies.Match(name)}); len(p.meanings) < 256 && len(name) <= maxName {
			p.meanings[string(name)] = m
		}
	}
	return m
}

// watchSuspect takes the suspect for a key once the rows show that it is one.
func (p *Parser) watchSuspect() {
	l, r := &p.state.Learned, &p.rec
	s := &l.Suspect
	if s.Name == "" || s.Hint == noHint && (!r.timed || l.AskedForKeys) {
		return
	}
	v, labels := -1.0, uint32(0)
	for f := range r.fields.All() {
		if f.IsLabel {
			labels = crc32.Update(labels, castagnoli, f.Text)
		} else if string(f.Name) == s.Name && isWhole(f) {
			v = f.Value
		}
	}
	if v < 0 {
		return
	}
	differs := s.Round.Size > 0 && v != s.Round.Last
	if s.Round.Size > 0 && v > s.Round.Last {
		s.Round.Last, s.Round.Size = v, s.Round.Size+1
		s.Alike = s.Alike && r.time == s.Time && labels == s.Labels
	} else {
		s.Previous, s.Round = s.Round, round{First: v, Last: v, Size: 1}
		s.Time, s.Labels, s.Alike = r.time, labels, true
	}
	counts := s.Round.Size == 2 && s.Round.First <= 1 && v == s.Round.First+1
	cycles := s.Round.Size >= 2 && s.Round == s.Previous
	atOnce := r.timed && s.Alike
	switch {
	case s.Hint == part && differs,
		s.Hint == position && cycles,
		s.Hint >= loadOrID && (counts || cycles) && r.timed && r.time == s.Time,
		s.Hint == loadOrID && cycles && s.Round.Size > 2 && s.Round.Last == float64(s.Round.Size-1):
		p.learnKey()
	case l.AskedForKeys:
	case atOnce && (counts || cycles), s.Hint >= loadOrID && !r.timed && s.Alike && counts && s.Previous.Size == 0:
		l.AskedForKeys = true
		p.problem(wire.Ambiguous, "rows that differ in %q share a series; if it tells them apart, list it in keys, and otherwise set keys to none", s.Name)
	}
}

// learnKey makes the suspect a key, also in the records that have not been handed on yet.
func (p *Parser) learnKey() {
	l := &p.state.Learned
	l.Keys = append(slices.Clip(l.Keys), l.Suspect.Name)
	l.Suspect, p.shape = suspect{}, 0
	var records wire.Records
	for time, fields := range p.out.Records.All() {
		records = records.Append(time, p.withKeys(fields))
	}
	p.out.Records = records
}

func (p *Parser) isNamedKey(name []byte) bool {
	return len(p.opts.Keys) > 0 && slices.Contains(p.opts.Keys, string(name))
}

// withKeys returns fields with the keys among them marked. The result is valid until the next call.
func (p *Parser) withKeys(fields wire.Fields) wire.Fields {
	keys := p.opts.Keys
	if len(keys) == 0 {
		keys = p.state.Learned.Keys
	}
	if len(keys) == 0 {
		return fields
	}
	keyed := p.keyed[:0]
	for f := range fields.All() {
		switch isKey := f.IsKey || slices.Contains(keys, string(f.Name)); {
		case isKey && f.IsLabel:
			keyed = keyed.AppendKey(f.Name, f.Text)
		case isKey:
			keyed = keyed.AppendKey(f.Name, strconv.AppendFloat(make([]byte, 0, 24), f.Value, 'f', -1, 64))
		case f.IsLabel:
			keyed = keyed.AppendLabel(f.Name, f.Text)
		default:
			keyed = keyed.AppendValue(f.Name, f.Value)
		}
	}
	p.keyed = keyed
	return keyed
}
