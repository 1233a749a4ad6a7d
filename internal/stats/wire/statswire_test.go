package wire

import (
	"bytes"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func sampleChunk() Chunk {
	fields := Fields(nil).AppendValue([]byte("rows"), 7.5).AppendLabel([]byte("stage"), []byte("map"))
	return Chunk{
		Source:   Source{FrameworkID: "f1", Framework: "spark", Task: "0", TaskName: "etl", File: "stats.jsonl"},
		Records:  Records(nil).Append(42, fields),
		Problems: []Problem{{Reason: Unparsable, Count: 2, Message: "line 3"}},
	}
}

func TestRequestRoundTrips(t *testing.T) {
	c := sampleChunk()
	got, err := ParseRequest(append(Frame(9, 1, c.Append(nil)), Frame(9, 2, c.Append(c.Append(nil)))...))
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]Batch{{9, 1, []Chunk{c}}, {9, 2, []Chunk{c, c}}}, got); diff != "" {
		t.Fatal(diff)
	}
	for time, fields := range got[0].Chunks[0].Records.All() {
		want := Content{Values: map[string]Number{"rows": 7.5}, Labels: map[string]string{"stage": "map"}}
		if diff := cmp.Diff(want, fields.Content()); diff != "" || time != 42 {
			t.Errorf("at %d: %s", time, diff)
		}
	}
}

func TestAnyDamageIsNoticed(t *testing.T) {
	frame := Frame(9, 1, sampleChunk().Append(nil))
	for i := range frame {
		flipped := bytes.Clone(frame)
		flipped[i] ^= 0x10
		if _, err := ParseRequest(flipped); err == nil {
			t.Errorf("a flipped bit in byte %d went unnoticed", i)
		}
		if _, err := ParseRequest(frame[:i]); i > 0 && !errors.Is(err, ErrDamaged) {
			t.Errorf("cut at byte %d: %v", i, err)
		}
	}
}

func TestNewerVersionIsRefused(t *testing.T) {
	if _, err := ParseRequest([]byte{'A', 'S', 'T', Version + 1}); !errors.Is(err, ErrNewer) {
		t.Fatal(err)
	}
}

func TestDecompressionIsBounded(t *testing.T) {
	big := Chunk{Records: Records(nil).Append(1, Fields(nil).AppendLabel([]byte("a"), make([]byte, MaxRequest/2)))}.Append(nil)
	if _, err := ParseRequest(append(Frame(1, 1, big), Frame(1, 2, big)...)); !errors.Is(err, ErrDamaged) {
		t.Fatal(err)
	}
}

func FuzzBody(f *testing.F) {
	f.Add(sampleChunk().Append(nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		chunks, _ := parseChunks(body)
		for _, c := range chunks {
			if again, err := parseChunks(c.Append(nil)); err != nil || !bytes.Equal(again[0].Records, c.Records) {
				t.Fatalf("%+v does not survive encoding: %v", c, err)
			}
		}
	})
}
