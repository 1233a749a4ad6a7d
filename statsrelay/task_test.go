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
