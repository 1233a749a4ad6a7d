package format

// Most lines are a flat JSON object with short numbers and plain strings. Reading those here
// is much faster than with the JSON library. All else, errors included, is left to it.

// A member is a key and its value, by their places in the line.
type member struct {
	name, nameEnd, text, textEnd int
	value                        float64
	quoted                       bool
}

// plainByte marks the bytes that stand for themselves in a JSON string, and are ASCII.
var plainByte = func() (table [256]bool) {
	for c := ' '; c <= '~'; c++ {
		table[c] = c != '"' && c != '\\'
	}
	return table
}()

// flatObject builds a record of a line, and reports whether the line was of that simple kind.
func (p *Parser) flatObject(line []byte) bool {
	members, ok := flatMembers(p.json.members[:0], line)
	if p.json.members = members; !ok {
		return false
	}
	p.rec.isASCII = true
	for i := range members {
		m := &members[i]
		if name, text := line[m.name:m.nameEnd], line[m.text:m.textEnd]; m.quoted {
			p.quoted(name, text)
		} else {
			p.number(name, m.value, text)
		}
	}
	p.rec.isASCII = false
	return true
}

func flatMembers(members []member, line []byte) ([]member, bool) {
	end := len(line) - 1
	if end < 1 || line[0] != '{' || line[end] != '}' {
		return members, false
	}
	// The last byte is a brace, so each loop that passes over anything else stops within the line.
	for i := 0; len(members) < maxFields; {
		var m member
		var ok bool
		if m.name, m.nameEnd, ok = plainString(line, afterSpace(line, i+1)); !ok || line[m.nameEnd+1] != ':' {
			break
		}
		if i = afterSpace(line, m.nameEnd+2); line[i] == '"' {
			m.text, m.textEnd, ok = plainString(line, i)
			m.quoted, i = true, m.textEnd+1
		} else {
			var size int
			m.value, size = leadingDecimal(line[i:])
			m.text, m.textEnd, ok, i = i, i+size, size > 0, i+size
		}
		if !ok || i != end && line[i] != ',' {
			break
		}
		if members = append(members, m); i == end {
			return members, true
		}
	}
	return members, false
}

func afterSpace(line []byte, i int) int {
	for line[i] == ' ' {
		i++
	}
	return i
}

// plainString finds the text between the quote at i and the next.
func plainString(line []byte, i int) (from, to int, ok bool) {
	if line[i] != '"' {
		return 0, 0, false
	}
	for n, c := range line[i+1:] {
		if !plainByte[c] {
			return i + 1, i + 1 + n, c == '"'
		}
	}
	return 0, 0, false
}
