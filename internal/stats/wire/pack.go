package wire

import (
	"iter"

	"google.golang.org/protobuf/encoding/protowire"
)

// packAlone is the size from which a chunk's records are compressed by
// themselves, so that the server can store them as they came. Smaller ones
// gain more from being compressed with their neighbours.
const packAlone = 4 << 10

// pack compresses a body as a run of pieces, each of which has its length before it.
func pack(dst, body []byte) []byte {
	packed := make([]byte, 0, min(len(body), 64<<10))
	piece := func(data []byte) {
		packed = Compress(packed[:0], data)
		dst = protowire.AppendBytes(dst, packed)
	}
	done := 0
	for r := (reader{rest: body}); len(r.rest) > 0; {
		r.bytes()
		if records := r.bytes(); len(records) >= packAlone {
			end := len(body) - len(r.rest)
			piece(body[done : end-len(records)])
			piece(records)
			done = end
		}
	}
	if done < len(body) {
		piece(body[done:])
	}
	return dst
}

// unpack undoes pack, and checks the chunks.
func unpack(h Header, packed []byte) ([]Chunk, error) {
	next := (*reader).chunk
	if h.Version == 1 {
		next, packed = (*reader).chunkV1, protowire.AppendBytes(nil, packed)
	}
	type span struct{ from, to int }
	pieces := map[span][]byte{}
	body := make([]byte, 0, h.BodySize)
	for r := (reader{rest: packed}); len(r.rest) > 0; {
		piece, from := r.bytes(), len(body)
		var err error
		if body, err = Decompress(body, piece); err != nil {
			return nil, err
		}
		if len(body) == from || len(body) > int(h.BodySize) {
			return nil, ErrDamaged
		}
		if len(body)-from >= packAlone {
			pieces[span{from, len(body)}] = piece
		}
	}
	if len(body) != int(h.BodySize) {
		return nil, ErrDamaged
	}
	var chunks []Chunk
	for r := (reader{rest: body}); len(r.rest) > 0; {
		c := next(&r)
		if r.damaged || !c.wellFormed() {
			return nil, ErrDamaged
		}
		end := len(body) - len(r.rest)
		c.Packed = pieces[span{end - len(c.Records), end}]
		chunks = append(chunks, c)
	}
	return chunks, nil
}

// Split yields a body in parts, each of which ends with the chunk that brings it to size.
func Split(body []byte, size int) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for r := (reader{rest: body}); len(r.rest) > 0; {
			from := r.rest
			for len(r.rest) > 0 && len(from)-len(r.rest) < size {
				r.bytes()
				r.bytes()
			}
			if !yield(from[:len(from)-len(r.rest)]) {
				return
			}
		}
	}
}
