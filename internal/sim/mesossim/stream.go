package mesossim

import (
	"net/http"
	"sync"
	"time"

	"github.com/mesos/mesos-go/api/v1/lib/recordio"
)

// A stream carries RecordIO events to a subscribed scheduler or executor. Its
// owner's lock guards it, and events are written before that lock is released,
// so whatever the owner does next cannot overtake them. A nil stream drops them.
type stream struct {
	id     string
	w      http.ResponseWriter
	media  string
	closed chan struct{}
}

func newStream(w http.ResponseWriter, media string) *stream {
	s := &stream{id: newID(), w: w, media: media, closed: make(chan struct{})}
	w.Header().Set("Content-Type", media)
	w.Header().Set("Mesos-Stream-Id", s.id)
	return s
}

func (s *stream) send(event message) {
	if s == nil || s.w == nil {
		return
	}
	control := http.NewResponseController(s.w)
	_ = control.SetWriteDeadline(time.Now().Add(5 * time.Second))
	if recordio.NewWriter(s.w).WriteFrame(encode(event, s.media)) != nil || control.Flush() != nil {
		s.close()
	}
}

func (s *stream) close() {
	if s != nil && s.w != nil {
		s.w = nil
		close(s.closed)
	}
}

// wait releases the owner's lock until either end has closed the stream.
func (s *stream) wait(r *http.Request, owner *sync.Mutex) {
	owner.Unlock()
	select {
	case <-r.Context().Done():
	case <-s.closed:
	}
	owner.Lock()
	s.close()
}
