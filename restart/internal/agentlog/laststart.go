package agentlog

import (
	"io"
	"os"
	"regexp"
	"strings"
)

// recoveryEnd matches the lines that end an agent's recovery, well or badly.
var recoveryEnd = regexp.MustCompile(`Finished recovery|Failed to perform recovery: (Incompatible agent info|Configuration change not permitted)`)

// LastStart reports whether the agent's latest start failed on its checkpoint,
// if the end of one of its logs tells.
func LastStart(logs []string) (failed, known bool) {
	for _, path := range logs {
		// A log of errors alone says nothing of the starts that went well.
		if strings.HasSuffix(path, ".ERROR") {
			continue
		}
		if ends := recoveryEnd.FindAllSubmatch(Tail(path, 1<<20, nil), -1); len(ends) > 0 {
			return len(ends[len(ends)-1][1]) > 0, true
		}
	}
	return false, false
}

// Tail returns the last bytes of a log, most of them at most, or nil if it
// cannot be read. What the file held when it stood as seen is left out.
func Tail(path string, most int64, seen os.FileInfo) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	now, err := f.Stat()
	if err != nil {
		return nil
	}
	from := max(0, now.Size()-most)
	if seen != nil && os.SameFile(seen, now) && seen.Size() <= now.Size() {
		from = max(from, seen.Size())
	}
	text, _ := io.ReadAll(io.NewSectionReader(f, from, most))
	return text
}
