package demo

import "github.com/attrctl/attrctl/internal/sim/minicluster"

// The demo's tasks write their figures as any job might, and name the file in a
// label, so the node needs no setting for it. Each starts its random walk from
// its process ID, so that no two draw the same line.
const (
	worker = `r=$$ rows=0 latency=$((20 + $$ % 25))
while :; do
	r=$(((r * 75 + 74) % 65537))
	latency=$((latency + r % 9 - 4 + (30 - latency) / 12))
	rows=$((rows + 40000 / (latency + 20)))
	echo "{\"rows\": $rows, \"latency_ms\": $latency, \"stage\": \"map\"}" >> stats.jsonl
	sleep 2
done`
	// Now and then the loader writes a line that is not a record, to show how that is reported.
	loader = `r=$$ n=0 queue=$((200 + $$ % 300))
while :; do
	r=$(((r * 75 + 74) % 65537)) n=$((n + 1))
	queue=$((queue + r % 61 - 30 + (300 - queue) / 20))
	echo "{\"queue\": $queue, \"read_mb\": $((40 + r % 17))}" >> stats.jsonl
	[ $((n % 30)) = 2 ] && echo "retrying the connection" >> stats.jsonl
	sleep 2
done`
)

func job(name, command, agent string, cpus, mem float64) minicluster.TaskOptions {
	return minicluster.TaskOptions{Name: name, Command: command, Agent: agent, CPUs: cpus, Mem: mem, Labels: map[string]string{"stats.path": "stats.jsonl"}}
}
