package statsrelay

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/attrctl/attrctl/internal/stats/wire"
)

// sizeSender passes on the size of each batch before compression.
type sizeSender chan uint32

func (s sizeSender) Send(ctx context.Context, request []byte) error {
	for len(request) > 0 {
		h, _, rest, err := wire.Cut(request)
		if err != nil {
			return err
		}
		select {
		case s <- h.BodySize:
		case <-ctx.Done():
		}
		request = rest
	}
	return nil
}

// An iteration takes 500,000 lines from a file through the spool. It is for profiles.
func BenchmarkRelay(b *testing.B) {
	const lines, leastSize = 500000, 79
	var text []byte
	for n := range lines {
		text = fmt.Appendf(text, `{"seq": %d, "rows": %d, "bytes": %d, "latency_ms": %.1f, "stage": %q}`+"\n",
			n, n*7%1000, n*913%100003, float64(n*31%997)/10, []string{"map", "shuffle", "reduce"}[n%3])
	}
	path := filepath.Join(b.TempDir(), "s.jsonl")
	if err := os.WriteFile(path, text, 0o644); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		ctx, cancel := context.WithCancel(b.Context())
		sizes := make(sizeSender)
		go func() {
			defer cancel()
			for sent := 0; sent < lines*leastSize; {
				sent += int(<-sizes)
			}
		}()
		if err := Run(ctx, Config{Dir: b.TempDir(), Sources: []Source{{Path: path}}, Sender: sizes}); err != nil {
			b.Fatal(err)
		}
	}
}
