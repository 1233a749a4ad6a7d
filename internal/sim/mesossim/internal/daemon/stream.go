package daemon

import (
	"net/http"
	"sync"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/recordio"
)

// A Stream carries RecordIO events to a subscribed scheduler or executor. Its
// owner's lock guards it, and events are written before that lock is released,
// so whatever the owner does next cannot overtake them. A nil stream drops them.
type Stream struct {
	ID     string
	w      http.ResponseWriter
	media  string
	closed chan struct{}
}

// NewStream makes a stream of the answer to a SUBSCRIBE.
func NewStream(w http.ResponseWriter, media string) *Stream {
	s := &Stream{ID: NewID(), w: w, media: media, closed: make(chan struct{})}
	w.Header().Set("Content-Type", media)
	w.Header().Set("Mesos-Stream-Id", s.ID)
	return s
}

// Send closes the stream if the event cannot be written.
func (s *Stream) Send(event message) {
	if s == nil || s.w == nil {
		return
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(5 * time.Second))
	if recordio.NewWriter(s.w).WriteFrame(encode(event, s.media)) != nil || control.Flush() != nil {
		s.Close()
	}
}

// Close may be repeated.
func (s *Stream) Close() {
	if s != nil && s.w != nil {
		s.w = nil
		close(s.closed)
	}
}

// Wait releases the owner's lock until either end has closed the stream.
func (s *Stream) Wait(r *http.Request, owner *sync.Mutex) {
	owner.Unlock()
	select {
	case <-r.Context().Done():
	case <-s.closed:
	}
	owner.Lock()
	s.Close()
}
