package replicas

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/attrctl/attrctl/internal/stats/db"
)

// Path is what a follower's routes for reading its own history start with.
const Path = "/v1/replica/stats/"

const (
	// patience is how long a peer has for an answer. One that runs out of it is not asked again for as long.
	patience    = 10 * time.Second
	maxQuestion = 4 << 20
)

// A read is one thing that can be asked of a history, here or on another replica.
type read[In, Out any] struct {
	name  string
	local func(*db.DB, context.Context, In) (Out, error)
	// maxMiB bounds a peer's answer. check, if set, refuses one that could not be merged with the others.
	maxMiB int64
	check  func(Out) error
}

var (
	ownContents = func(d *db.DB, _ context.Context, _ struct{}) (db.Contents, error) { return d.Contents() }

	readContents = read[struct{}, db.Contents]{"contents", ownContents, 32, db.Contents.Check}
	readRecords  = read[db.Query, db.Page]{"records", (*db.DB).Query, 128, db.Page.Check}
	readNewest   = read[db.NewestQuery, []db.Placed]{"newest", (*db.DB).Newest, 128, nil}
	readProblems = read[db.Filter, []db.Problem]{"problems", (*db.DB).Problems, 128, nil}
	readReceipts = read[db.Marks, []db.Receipt]{"receipts", (*db.DB).Receipts, 128, nil}
	readActivity = read[db.Filter, []db.Activity]{"activity", (*db.DB).Activity, 128, nil}
	readRuns     = read[db.RunQuery, db.Runs]{"runs", (*db.DB).Runs, 128, nil}
	readExtent   = read[db.Filter, db.Extent]{"extent", (*db.DB).Extent, 1, nil}
	readTracks   = read[db.ChartQuery, db.Tracks]{"tracks", (*db.DB).Tracks, 256, db.Tracks.Check}
)

// Handler answers the leader's questions about a history. The caller must have checked that the token is a reader's.
func Handler(own *db.DB) http.Handler {
	mux := http.NewServeMux()
	for _, r := range []interface{ serve(*http.ServeMux, *db.DB) }{
		readContents, readRecords, readNewest, readProblems, readReceipts, readActivity, readRuns, readExtent, readTracks,
	} {
		r.serve(mux, own)
	}
	return mux
}

func (r read[In, Out]) serve(mux *http.ServeMux, own *db.DB) {
	mux.HandleFunc("POST "+Path+r.name, func(w http.ResponseWriter, req *http.Request) {
		var in In
		if err := json.NewDecoder(http.MaxBytesReader(w, req.Body, maxQuestion)).Decode(&in); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		out, err := r.local(own, req.Context(), in)
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(out) // the leader says that this replica is missing
	})
}

// A Peer is a replica that led before this one did. Its history gains nothing while this one leads.
type Peer struct {
	URL string
	// Until is when the next leader took over from it.
	Until     time.Time
	Transport http.RoundTripper
	// NeedsTLS keeps readers' tokens from being sent to it in the clear. If its URL is not https, it counts as missing.
	NeedsTLS bool

	// mu guards the following fields.
	mu       sync.Mutex
	contents *db.Contents // nil until it has answered, and after a failure
	silentAt time.Time
}

var errSilent = fmt.Errorf("no answer within %v", patience)

func (r read[In, Out]) ask(ctx context.Context, p *Peer, authorization string, in In) (out Out, err error) {
	p.mu.Lock()
	silent := time.Since(p.silentAt) < patience
	p.mu.Unlock()
	if silent {
		return out, errSilent
	}
	question, err := json.Marshal(in)
	if err != nil {
		return out, err
	}
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	answer, err := p.post(limited, r.name, authorization, question)
	if err == nil {
		out, err = r.decode(answer)
		_ = answer.Close() // it was only read
	}
	if err != nil && ctx.Err() == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.contents = nil // it may come back with another history
		if netErr, ok := errors.AsType[net.Error](err); ok && netErr.Timeout() {
			p.silentAt, err = time.Now(), errSilent
		}
	}
	return out, err
}

func (r read[In, Out]) decode(answer io.Reader) (out Out, _ error) {
	data, err := io.ReadAll(io.LimitReader(answer, r.maxMiB<<20+1))
	if err != nil {
		return out, err
	} else if int64(len(data)) > r.maxMiB<<20 {
		return out, fmt.Errorf("its answer is over %d MiB; ask for less", r.maxMiB)
	}
	if err = json.Unmarshal(data, &out); err == nil && r.check != nil {
		err = r.check(out)
	}
	if err != nil {
		return out, fmt.Errorf("its answer is malformed: %w", err)
	}
	return out, nil
}

func (p *Peer) post(ctx context.Context, name, authorization string, question []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL+Path+name, bytes.NewReader(question))
	if err != nil {
		return nil, err
	}
	if p.NeedsTLS && req.URL.Scheme != "https" {
		return nil, errors.New("it is not asked in the clear; give that replica --tls-cert too")
	}
	req.Header.Set("Authorization", authorization)
	req.Header["Idempotency-Key"] = nil // which has net/http try again if an idle connection has been closed
	resp, err := p.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 256)) // the status is enough
		return nil, fmt.Errorf("it answered %s: %q", resp.Status, bytes.TrimSpace(text))
	}
	return resp.Body, nil
}

func (p *Peer) knownContents(ctx context.Context, authorization string) (db.Contents, error) {
	p.mu.Lock()
	known := p.contents
	p.mu.Unlock()
	if known != nil {
		return *known, nil
	}
	contents, err := readContents.ask(ctx, p, authorization, struct{}{})
	if err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.contents = &contents
	}
	return contents, err
}
