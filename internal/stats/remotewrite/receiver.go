package remotewrite

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"time"

	"github.com/klauspost/compress/snappy"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/internal/stats/series"
	"github.com/attrctl/attrctl/internal/sys/backoff"
)

// CheckURL finds fault with the address of a receiver.
func CheckURL(address string) error {
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		// The address is not repeated, since it may hold a password.
		return errors.New("the remote write address must be a URL such as http://prometheus:9090/api/v1/write")
	}
	return nil
}

// appendTo adds the part's series to a WriteRequest of remote write 1.0. The
// generated types for its three small messages would bring in all of Prometheus.
func (p *part) appendTo(request []byte) []byte {
	field := func(dst []byte, n protowire.Number, content []byte) []byte {
		return protowire.AppendBytes(protowire.AppendTag(dst, n, protowire.BytesType), content)
	}
	var timeSeries, message []byte
	for _, s := range p.series {
		timeSeries = timeSeries[:0]
		for _, l := range series.With(s.Labels, series.Label{Name: "__name__", Value: s.Name}) {
			message = field(field(message[:0], 1, []byte(l.Name)), 2, []byte(l.Value))
			timeSeries = field(timeSeries, 1, message)
		}
		for _, sample := range p.samples[s.ID] {
			message = protowire.AppendFixed64(protowire.AppendTag(message[:0], 1, protowire.Fixed64Type), math.Float64bits(sample.value))
			message = protowire.AppendVarint(protowire.AppendTag(message, 2, protowire.VarintType), uint64(sample.millis))
			timeSeries = field(timeSeries, 2, message)
		}
		request = field(request, 1, timeSeries)
	}
	return request
}

// A refusal is the receiver's verdict on the samples themselves, so a repeat would not help.
type refusal struct{ error }

// post sends a request until it is accepted or refused, or ctx ends.
func (w *Writer) post(ctx context.Context, request []byte) error {
	if len(request) == 0 {
		return nil
	}
	retry := backoff.Backoff{Log: w.log, What: "stats: remote write failed; will keep trying", Max: 30 * time.Second}
	body := snappy.Encode(nil, request)
	for {
		err := w.postOnce(ctx, body)
		if _, refused := errors.AsType[*refusal](err); err == nil || refused || ctx.Err() != nil {
			return err
		}
		retry.After(ctx, err)
	}
}

// A redirect would turn the POST into a GET, and its 200 would pass for success.
var receiverClient = &http.Client{
	Timeout:       30 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (w *Writer) postOnce(ctx context.Context, body []byte) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/x-protobuf")
	req.Header.Set("Content-Encoding", "snappy")
	req.Header.Set("User-Agent", "attrctl")
	req.Header.Set("X-Prometheus-Remote-Write-Version", "0.1.0")
	resp, err := receiverClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 == 2 {
		return nil
	}
	text, _ := io.ReadAll(io.LimitReader(resp.Body, 256)) // the status is enough
	err = fmt.Errorf("the receiver answered %s: %q", resp.Status, bytes.TrimSpace(text))
	switch resp.StatusCode {
	case http.StatusBadRequest, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return &refusal{err}
	}
	// A wrong password or path is put right in time, and nothing need be lost to it.
	return err
}
