package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func sampleChunk() Chunk {
	fields := Fields(nil).AppendValue([]byte("rows"), 7.5).AppendLabel([]byte("stage"), []byte("map")).AppendKey([]byte("gpu"), []byte("0"))
	return Chunk{
		Source:   Source{FrameworkID: "f1", Framework: "spark", Task: "0", TaskName: "etl", File: "stats.jsonl"},
		Records:  Records(nil).Append(42, fields),
		Problems: []Problem{{Reason: Unparsable, Count: 2, Bytes: 80, Message: "line 3"}},

		Attributes: NewAttributes(map[string]string{"subcluster": "etl"}),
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
		want := Content{Values: map[string]Number{"rows": 7.5}, Labels: map[string]string{"stage": "map", "gpu": "0"}}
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

func parseBody(body []byte) ([]Chunk, error) {
	batches, err := ParseRequest(Frame(1, 1, body))
	if err != nil {
		return nil, err
	}
	return batches[0].Chunks, nil
}

func TestRunRoundTrips(t *testing.T) {
	want := []Chunk{
		{Run: &Run{}},
		{Run: &Run{
			Labels: map[string]string{"team": "data", "try": "2"}, Started: time.Unix(7, 0), Ended: time.Unix(9, 0),
			State: "TASK_FAILED", Reason: "REASON_COMMAND_EXECUTOR_FAILED", Message: "Command exited with status 3",
		}},
	}
	got, err := parseBody(want[1].Append(want[0].Append(nil)))
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestAttributesTellUnsetFromUnknown(t *testing.T) {
	for _, c := range []struct {
		attributes Attributes
		value      string
		known      bool
	}{
		{NewAttributes(map[string]string{"old_pool": "a", "pool": "b", "pool2": "c"}), "b", true},
		{NewAttributes(nil), "", true},
		{"", "", false},
	} {
		if value, known := c.attributes.Get("pool"); value != c.value || known != c.known {
			t.Errorf("%q gives %q, %v", c.attributes, value, known)
		}
	}
}

func TestLongRecordsArriveReadyToStore(t *testing.T) {
	short, long := sampleChunk(), sampleChunk()
	long.Records = slices.Repeat(long.Records, 1000)
	got, err := parseBody(long.Append(short.Append(long.Append(nil))))
	if err != nil {
		t.Fatal(err)
	}
	long.Packed = Compress(nil, long.Records)
	if diff := cmp.Diff([]Chunk{long, short, long}, got); diff != "" {
		t.Error(diff)
	}
}

func TestFirstFormatIsStillRead(t *testing.T) {
	const body = "\x02f1\x05spark\x010\x03etl\x05s.csv" + "\x0e*\x00\x00\x00\x00\x00\x00\x00\x05\x01\x01a\x01b" + "\x01\x04lost\x02\x04gone"
	packed := Compress(nil, []byte(body))
	frame, _ := binary.Append([]byte("AST\x01"), binary.LittleEndian, []uint32{9, 0, 1, 0, uint32(len(body)), uint32(len(packed))})
	frame = append(frame, packed...)
	got, err := ParseRequest(binary.LittleEndian.AppendUint32(frame, crc32.ChecksumIEEE(frame)))
	want := []Batch{{9, 1, []Chunk{{
		Source:   Source{FrameworkID: "f1", Framework: "spark", Task: "0", TaskName: "etl", File: "s.csv"},
		Records:  Records(nil).Append(42, Fields(nil).AppendLabel([]byte("a"), []byte("b"))),
		Problems: []Problem{{Reason: Lost, Count: 2, Message: "gone"}},
	}}}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func FuzzBody(f *testing.F) {
	f.Add(sampleChunk().Append(nil))
	f.Fuzz(func(t *testing.T, body []byte) {
		chunks, _ := parseBody(body)
		for _, c := range chunks {
			if again, err := parseBody(c.Append(nil)); err != nil || !bytes.Equal(again[0].Records, c.Records) {
				t.Fatalf("%+v does not survive encoding: %v", c, err)
			}
		}
	})
}
