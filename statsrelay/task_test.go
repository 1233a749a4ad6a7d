package statsrelay

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestHugeNamesAndLabelsHoldUpNoRecordAndStayOutOfTheSpool(t *testing.T) {
	withRig(t, "stats.jsonl", func(r *rig) {
		huge := strings.Repeat("x", 5<<20)
		r.tasks[0].Name, r.tasks[0].Framework = huge, huge
		r.tasks[0].Labels = map[string]string{"stats.path": huge, "stats.note": huge, "stats." + huge: "1"}
		for n := 1; n <= 10; n++ {
			r.add("stats.jsonl", lines(n, n))
			r.run(2 * time.Second)
			r.want(upTo(n)...)
		}
		r.wantProblems(" refused x1: the task's label stats.path is longer than 64 KiB")
		spool, err := os.Stat(filepath.Join(r.cfg.Dir, "spool.db"))
		if err != nil || spool.Size() >= int64(len(huge)) {
			r.Errorf("the spool: %+v, %v", spool, err)
		}
	})
}

func TestSecretsAreLeftOutOfLabelsAndOfHowATaskEnded(t *testing.T) {
	for text, secret := range map[string]bool{
		"Failed to fetch 'https://me:x@example.com/a'": true,
		"pg://me:a/b@db/a":                        true,
		"me:x@tcp(db)/a":                          true,
		"load --db-password x":                    true,
		"Bearer x":                                true,
		"https://example.com/a?sv=1&sig=x":        true,
		"https://hooks.example.com/services/T/B":  true,
		"-----BEGIN RSA PRIVATE KEY-----":         true,
		"eyJwYXNzd29yZCI6IngifQ==":                true,
		"Command exited with status 1":            false,
		"me@example.com":                          false,
		"https://example.com:8080/runs?design=1":  false,
		"Memory limit exceeded: Requested: 160MB": false,
	} {
		got := Task{Labels: map[string]string{"note": text}, Outcome: Outcome{Message: text}}.trimmed()
		if (got.Labels["note"] != text) != secret || (got.Outcome.Message != text) != secret {
			t.Errorf("%q gave %q and %q", text, got.Labels, got.Outcome.Message)
		}
	}
}
