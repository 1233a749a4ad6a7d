package agentlog

import (
	"bytes"
	"slices"
)

// refusals are the reasons for which a master shuts an agent down, each with what it means.
var refusals = [][2]string{
	{"DOWN", "its machine is marked DOWN; post it to the master's /machine/up, and then start the agent"},
	{"Agent has been marked gone", "it has been marked gone; remove meta/slaves/latest from its work_dir, and start it with a new ID"},
	{"different IP / hostname", "it came back with another IP or hostname; put the old ones back"},
}

// TurnedAway says why the master shut the agent down, if that is how one of its logs ends.
func TurnedAway(logs []string) string {
	for _, path := range logs {
		tail := Tail(path, 256<<10, nil)
		at := bytes.LastIndex(tail, []byte("Agent asked to shut down by master@"))
		if at < 0 || recoveryEnd.Match(tail[at:]) {
			continue
		}
		line, _, _ := bytes.Cut(tail[at:], []byte("\n"))
		if i := slices.IndexFunc(refusals, func(r [2]string) bool { return bytes.Contains(line, []byte(r[0])) }); i >= 0 {
			return refusals[i][1]
		}
		return "see \"asked to shut down\" in its log"
	}
	return ""
}
