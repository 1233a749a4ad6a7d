package checkpoint_test

import (
	"bytes"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/testing/proptest"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart/checkpoint"
)

var (
	anyAttributes = rapid.Map(
		rapid.StringMatching(`([a-c]:([x-z]{1,200}|[0-9]\.[0-9]{1,4}|\[[0-9]-[0-9]\]);){0,5}`),
		func(s string) attributes.List { return must(attributes.Parse(s)) })
	anyResources = rapid.Map(
		rapid.StringMatching(`(cpus(\([ab]\))?:[0-9]\.[0-9];|ports(\(a/b\))?:\[[0-4]-[4-9]\];|bugs:\{[a-c]\};){0,5}`),
		func(s string) resources.List { return must(resources.Parse(s, "*")) })

	// anyUnknown is a field, of any wire type, that Mesos 1.11 does not have.
	anyUnknown = rapid.Custom(func(t *rapid.T) []byte {
		number, n := protowire.Number(rapid.IntRange(20, 5000).Draw(t, "number")), rapid.Uint32().Draw(t, "value")
		tag := func(kind protowire.Type) []byte { return protowire.AppendTag(nil, number, kind) }
		return rapid.SampledFrom([][]byte{
			protowire.AppendVarint(tag(protowire.VarintType), uint64(n)),
			protowire.AppendFixed32(tag(protowire.Fixed32Type), n),
			protowire.AppendFixed64(tag(protowire.Fixed64Type), uint64(n)),
			entry(number, rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")),
			slices.Concat(tag(protowire.StartGroupType), hostname, tag(protowire.EndGroupType)),
		}).Draw(t, "field")
	})
)

// entries splits a checkpoint into attributes and resources, and everything else.
func entries(data []byte) (edited, others [][]byte) {
	for message := data[4:]; len(message) > 0; {
		number, _, size := protowire.ConsumeField(message)
		if number == 3 || number == 5 {
			edited = append(edited, message[:size])
		} else {
			others = append(others, message[:size])
		}
		message = message[size:]
	}
	return edited, others
}

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func checkRewrite(t failer, data []byte, attrs attributes.List, res resources.List) []byte {
	t.Helper()
	original := slices.Clone(data)
	got, err := checkpoint.Rewrite(data, attrs, res)
	if err != nil || !bytes.Equal(data, original) {
		t.Fatalf("error %v, or the input changed", err)
	}
	if info, err := checkpoint.Parse(got); err != nil || !info.Attributes.Equal(attrs) || !info.Resources.Equal(res) {
		t.Fatalf("read back %+v, %v", info, err)
	}
	_, before := entries(data)
	if _, after := entries(got); !slices.EqualFunc(before, after, bytes.Equal) {
		t.Fatalf("other fields went from %q to %q", before, after)
	}
	return got
}

func TestRewriteKeepsUnknownFields(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		edited, others := entries(sample(rapid.SampledFrom(samples).Draw(t, "sample").host))
		fields := slices.Concat(edited, others, rapid.SliceOfN(anyUnknown, 1, 4).Draw(t, "unknown"))
		data := framed(rapid.Permutation(fields).Draw(t, "order")...)
		old := must(checkpoint.Parse(data))

		changed := checkRewrite(t, data, anyAttributes.Draw(t, "attributes"), anyResources.Draw(t, "resources"))
		checkRewrite(t, changed, old.Attributes, old.Resources)
		if same := checkRewrite(t, data, old.Attributes, old.Resources); !bytes.Equal(same, data) {
			t.Fatal("rewriting with the same values changed the file")
		}
	})
}

func TestEntriesThatStillHoldKeepTheirUnknownFields(t *testing.T) {
	proptest.Check(t, func(t *rapid.T) {
		kept, others := entries(sample(rapid.SampledFrom(samples).Draw(t, "sample").host))
		for i, raw := range kept {
			number, _, tagSize := protowire.ConsumeTag(raw)
			message, _ := protowire.ConsumeBytes(raw[tagSize:])
			kept[i] = entry(number, message, anyUnknown.Draw(t, "unknown"))
		}
		data := framed(slices.Concat(kept, others)...)
		old := must(checkpoint.Parse(data))

		attrs := slices.Concat(anyAttributes.Draw(t, "added"), old.Attributes)
		got, _ := entries(checkRewrite(t, data, attrs, must(resources.Parse("gpus:1", "*")).Plus(old.Resources)))
		for _, raw := range kept {
			if !slices.ContainsFunc(got, func(g []byte) bool { return bytes.Equal(g, raw) }) {
				t.Fatalf("entry %q is gone", raw)
			}
		}
	})
}

func FuzzRewrite(f *testing.F) {
	for _, s := range samples {
		f.Add(sample(s.host)[4:])
	}
	attrs, res := must(attributes.Parse("rack:a;new:1")), must(resources.Parse("cpus:4;mem(web):1", "*"))
	f.Fuzz(func(t *testing.T, message []byte) {
		data := framed(message)
		if _, err := checkpoint.Parse(data); err == nil {
			checkRewrite(t, data, attrs, res)
		}
	})
}
