package gate

import (
	"strings"
	"sync"
)

// brief returns the first line of a program's text, cut to suit a message.
func brief(text string) string {
	const most = 500
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if len(line) > most {
		line = line[:most] + "..."
	}
	return strings.ToValidUTF8(strings.TrimSpace(line), "")
}

// lastWords keeps the end of a program's output.
type lastWords struct {
	mu   sync.Mutex
	tail []byte
}

func (w *lastWords) Write(p []byte) (int, error) {
	const most = 64 << 10
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tail = append(w.tail, p...)
	w.tail = w.tail[max(0, len(w.tail)-most):]
	return len(p), nil
}

// String returns the line most likely to say why the program failed: the head
// of a Go panic, or else the last one.
func (w *lastWords) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	last := ""
	for line := range strings.Lines(string(w.tail)) {
		if strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return brief(line)
		}
		if strings.TrimSpace(line) != "" {
			last = line
		}
	}
	return brief(last)
}
