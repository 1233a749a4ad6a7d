package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
)

const fluentConfig = `[SERVICE]
    flush 0.1
    log_level warn
    parsers_file parsers.conf
[INPUT]
    name tail
    path %s
    parser json
    read_from_head on
    buffer_chunk_size 1M
    buffer_max_size 1M
[OUTPUT]
    name http
    match *
    host %s
    port %s
    format msgpack
`

// startFluentBit has a Fluent Bit tail a file, and send its lines to a server that only counts them.
func startFluentBit(b *testing.B, program string) *forwarder {
	var received atomic.Int64
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			received.Add(int64(bytes.Count(body, []byte("\xaalatency_ms")))) // that key, in MessagePack
		}
	}))
	b.Cleanup(sink.Close)
	address, err := url.Parse(sink.URL)
	check(b, err)

	dir := b.TempDir()
	path, config := filepath.Join(dir, "stats.jsonl"), filepath.Join(dir, "fluent-bit.conf")
	appendTo(b, path, nil)
	appendTo(b, config, fmt.Appendf(nil, fluentConfig, path, address.Hostname(), address.Port()))
	appendTo(b, filepath.Join(dir, "parsers.conf"), []byte("[PARSER]\n    name json\n    format json\n"))
	link := filepath.Join(binDir, "fluent-bit")
	check(b, os.Symlink(program, link))
	b.Cleanup(func() { check(b, os.Remove(link)) })
	return &forwarder{
		process: start(b, nil, "fluent-bit", "--config", config), path: path,
		delivered: func() int { return int(received.Load()) },
	}
}
