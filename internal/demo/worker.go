package demo

// worker is the demo's task. It writes its figures as any job might, and names
// the file in a label, so the node needs no setting for it.
const worker = `n=0
while :; do
	n=$((n + 1))
	echo "{\"rows\": $((n * 1200)), \"latency_ms\": $((20 + n * 7 % 13)), \"stage\": \"map\"}" >> stats.jsonl
	sleep 2
done`

var workerLabels = map[string]string{"stats.path": "stats.jsonl"}
