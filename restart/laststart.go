package restart

import (
	"regexp"
	"strings"
)

// recoveryEnd matches the lines that end an agent's recovery, well or badly.
var recoveryEnd = regexp.MustCompile(`Finished recovery|Failed to perform recovery: (Incompatible agent info|Configuration change not permitted)`)

// lastStart reports whether the agent's latest start failed on its checkpoint,
// if the end of one of its logs tells.
func lastStart(logs []string) (failed, known bool) {
	for _, path := range logs {
		// A log of errors alone says nothing of the starts that went well.
		if strings.HasSuffix(path, ".ERROR") {
			continue
		}
		if ends := recoveryEnd.FindAllSubmatch(logTail(path, 1<<20, nil), -1); len(ends) > 0 {
			return len(ends[len(ends)-1][1]) > 0, true
		}
	}
	return false, false
}
