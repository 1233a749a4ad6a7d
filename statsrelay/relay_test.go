package statsrelay

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/internal/stats/wire"
	"github.com/attrctl/attrctl/statsrelay/internal/spool"
)

func TestRecordsAreTaggedWithTheirTask(t *testing.T) {
	withRig(t, "out/*/stats*.jsonl", func(r *rig) {
		r.run(while)
		r.write("out/a/stats.jsonl", lines(1, 1))
		r.write("out/a/other.jsonl", lines(2, 2))
		r.run(time.Second)
		r.want(1)
		want := wire.Source{FrameworkID: "f1", Framework: "spark", Task: "t1", TaskName: "etl", File: "out/a/stats.jsonl"}
		if got := r.records[0].Source; got != want {
			t.Errorf("got %+v", got)
		}
	})
}

func TestIdleFileIsReadAsPromptlyAsABusyOne(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		for n := 1; n <= 3; n++ {
			r.run(time.Minute + 3*time.Second)
			r.add("s.jsonl", lines(n, n))
			if r.run(tick); n == 1 { // a new file takes up to two polls
				r.run(tick)
			}
			r.want(upTo(n)...)
		}
	})
}

func TestHostFilesHaveNoTask(t *testing.T) {
	withRig(t, "", func(r *rig) {
		dir := r.tasks[0].Sandbox
		r.cfg.Sources, r.cfg.Tasks = []Source{{Path: filepath.Join(dir, "jobs", "*", "*.csv")}}, nil
		r.run(while)
		r.write("jobs/a/s.csv", "n\n1\n")
		r.run(time.Second)
		r.stop()
		r.run(while)
		r.wantOrigins(" " + filepath.Join(dir, "jobs", "a", "s.csv") + " 1")
	})
}

func TestShortTaskIsReadOnce(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		short := r.tasks[0]
		r.tasks, short.Ended = nil, true
		r.run(while)
		r.write("s.jsonl", lines(1, 2))
		r.set(func() { r.tasks = []Task{short} })
		r.run(time.Second)
		r.want(1, 2)
		r.run(time.Minute)
		r.stop()
		r.run(time.Minute)
		r.want(1, 2)
	})
}

func TestReadingGoesOnWithoutTheAgent(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		r.write("s.jsonl", lines(1, 1))
		r.run(tick)
		r.set(func() { r.agentDown = true })
		r.run(time.Minute)
		r.stop()
		r.add("s.jsonl", lines(2, 2))
		r.run(tick)
		r.want(1, 2)

		// It comes back with no memory of the task, and later recalls it.
		tasks := r.tasks
		r.set(func() { r.agentDown, r.tasks = false, nil })
		r.run(time.Minute)
		r.add("s.jsonl", lines(3, 3))
		r.set(func() { r.tasks = tasks })
		r.run(2 * time.Second)
		r.want(1, 2, 3)
	})
}

// An agent lists only so many ended tasks, and after a restart, not the same ones.
func TestTaskThatTheAgentRecallsMuchLaterIsNotReadAgain(t *testing.T) {
	for _, how := range []string{"running", "restarted", "sandbox removed"} {
		t.Run(how, func(t *testing.T) {
			withRig(t, "s.jsonl", func(r *rig) {
				old, other := r.tasks[0], r.tasks[0]
				old.Sandbox, old.Ended, other.Sandbox = filepath.Join(old.Sandbox, "old"), true, r.TempDir()
				list := func(tasks ...Task) {
					r.set(func() { r.tasks = tasks })
					r.run(while)
				}
				r.write("old/s.jsonl", lines(1, 2))
				list(old)
				list()
				if how == "sandbox removed" {
					r.check(os.RemoveAll("old"))
				}
				r.run(time.Hour)
				list(other)
				if how == "sandbox removed" {
					if keys := r.savedKeys(); !slices.Equal(keys, []string{agentKey, other.Sandbox + keySeparator}) {
						t.Errorf("the spool has offsets for %q", keys)
					}
					return
				}
				if how == "restarted" {
					r.stop()
				}
				list(old)
				r.want(1, 2)
			})
		})
	}
}

// savedKeys stops the relay, and lists the directories whose offsets are in its spool.
func (r *rig) savedKeys() (keys []string) {
	r.stop()
	queue, err := spool.Open(r.cfg.Dir)
	if err != nil {
		r.Fatal(err)
	}
	r.check(errors.Join(queue.States(func(key string, _ []byte) error {
		keys = append(keys, key)
		return nil
	}), queue.Close()))
	return keys
}

func TestHostDirectoryThatIsConfiguredAgainIsNotReadAgain(t *testing.T) {
	withRig(t, "", func(r *rig) {
		sources := []Source{{Path: filepath.Join(r.tasks[0].Sandbox, "*.jsonl")}}
		for n, sources := range [][]Source{sources, nil, sources} {
			r.cfg.Sources = sources
			r.add("s.jsonl", lines(n, n))
			r.run(while)
			r.stop()
		}
		r.want(0, 1, 2)
	})
}

func TestDamagedSpoolIsAnErrorAndNotACrash(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("bbolt leaves the damaged file mapped, so Windows could not delete it")
	}
	withRig(t, "s.jsonl", func(r *rig) {
		r.write("s.jsonl", lines(1, 1))
		r.run(while)
		r.stop()
		path := filepath.Join(r.cfg.Dir, "spool.db")
		data, err := os.ReadFile(path)
		r.check(err)
		clear(data[2*os.Getpagesize():]) // all but the two pages that have checksums
		r.check(os.WriteFile(path, data, 0o600))
		if err := Run(r.Context(), r.cfg); err == nil || !strings.Contains(err.Error(), "move it away") {
			t.Errorf("got %v", err)
		}
	})
}

type panickingSender struct{}

func (panickingSender) Send(context.Context, []byte) error { panic("oops") }

func TestPanicEndsOnlyTheRelay(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		r.write("s.jsonl", lines(1, 1))
		broken := r.cfg
		broken.Sender = panickingSender{}
		if err := Run(r.Context(), broken); err == nil || !strings.Contains(err.Error(), "oops") {
			t.Errorf("got %v", err)
		}
		r.run(while)
		r.want(1)
	})
}

func TestTasksOfAGroupHaveTheirOwnFiles(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		r.tasks = append(r.tasks, r.tasks[0])
		r.tasks[0].Dir, r.tasks[1].Dir, r.tasks[1].ID = "containers/a", "containers/b", "t2"
		r.run(tick)
		r.write("containers/a/s.jsonl", lines(1, 1))
		r.write("containers/b/s.jsonl", lines(2, 2))
		r.run(time.Second)
		r.wantOrigins("t1 s.jsonl 1", "t2 s.jsonl 2")
	})
}

func TestTasksThatShareASandbox(t *testing.T) {
	withRig(t, "*.jsonl", func(r *rig) {
		second := r.tasks[0]
		second.ID, second.Labels = "t2", map[string]string{"stats.path": "./mine.jsonl"}
		r.write("s.jsonl", lines(1, 1))
		r.run(tick)
		r.set(func() { r.tasks = []Task{second, r.tasks[0]} })
		r.run(time.Second)
		r.write("mine.jsonl", lines(2, 2))
		r.add("s.jsonl", lines(3, 3))
		r.run(time.Second)
		r.set(func() { r.tasks[1].Ended = true })
		r.run(time.Second)
		r.add("s.jsonl", lines(4, 4))
		r.run(tick)
		r.wantOrigins("t1 s.jsonl 1", "t2 mine.jsonl 2", "t1 s.jsonl 3", "t2 s.jsonl 4")
	})
}

func TestLabelsSetOptionsAndOthersStayOffTheDisk(t *testing.T) {
	withRig(t, "", func(r *rig) {
		r.cfg.Sources = nil
		r.tasks[0].Labels = map[string]string{"stats.path": "out", "stats.columns": "n,m", "stats.decimal": "comma", "password": "hunter2"}
		r.write("out", "1.200;5\n")
		r.run(tick)
		r.want(1200)
		r.stop()
		if data, err := os.ReadFile(filepath.Join(r.cfg.Dir, "spool.db")); err != nil || strings.Contains(string(data), "hunter2") {
			t.Errorf("the spool holds another label, or is unreadable: %v", err)
		}
	})
}

func TestLabelCannotLeaveTheSandbox(t *testing.T) {
	withRig(t, "none", func(r *rig) {
		r.write("secret.jsonl", lines(1, 1))
		r.write("sandbox/stdout", "")
		outside := r.tasks[0].Sandbox
		r.tasks[0].Sandbox = filepath.Join(outside, "sandbox")
		r.tasks = append(r.tasks, r.tasks[0])
		r.tasks[0].Labels = map[string]string{"stats.path": "a/../../secret.jsonl"}
		r.tasks[1].ID, r.tasks[1].Labels = "t2", map[string]string{"stats.path": "/" + filepath.ToSlash(outside) + "/secret.jsonl"}
		r.run(time.Minute)
		r.want()
		r.wantProblems("../secret.jsonl refused x1", "/")
	})
}

func TestProblemsAreCountedByFile(t *testing.T) {
	withRig(t, "*", func(r *rig) {
		r.cfg.Limits = Limits{FileMB: 3}
		r.write("a.jsonl", lines(1, 1)+"oops\n{\n"+strings.Repeat("x", 2<<20)+"\n"+lines(2, 2))
		r.write("b.jsonl", strings.Repeat(strings.Repeat(" ", 1023)+"\n", 3<<10)+lines(8, 8))
		r.run(time.Minute)
		r.stop()
		r.run(while)
		r.want(1, 2)
		r.wantProblems("a.jsonl unparsable x2: line 2", "a.jsonl limit x1: line 4", "b.jsonl limit x1: only the first 3 MiB")
	})
}

func TestNoisyTaskFallsBehindAlone(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		const many = 50000
		r.cfg.Limits.RateKB = 64
		r.tasks = append(r.tasks, r.tasks[0])
		r.tasks[1].ID, r.tasks[1].Dir = "quiet", "quiet"
		r.write("s.jsonl", lines(1, many))
		r.write("quiet/s.jsonl", "")
		r.run(time.Second)
		r.add("quiet/s.jsonl", lines(-1, -1))
		r.run(tick)
		if got := r.got(); !slices.Contains(got, -1) || len(got) > many/2 {
			t.Fatalf("after 1.5 s, %d records; the quiet task's among them: %v", len(got), slices.Contains(got, -1))
		}
		r.run(while)
		if got := slices.DeleteFunc(r.got(), func(n int) bool { return n < 0 }); !slices.Equal(got, upTo(many)) {
			t.Errorf("got %d records of %d", len(got), many)
		}
	})
}

func TestFullSpoolPausesReading(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		const many = 3000
		r.cfg.Limits, r.serverDown = Limits{SpoolMB: 1, RateKB: 1 << 20}, true
		var text strings.Builder
		for n := 1; n <= many; n++ {
			noise := make([]byte, 2<<10)
			rand.Read(noise)
			fmt.Fprintf(&text, "{\"n\":%d,\"noise\":\"%x\"}\n", n, noise)
		}
		r.write("s.jsonl", text.String())
		r.run(time.Minute)
		if info, err := os.Stat(filepath.Join(r.cfg.Dir, "spool.db")); err != nil || info.Size() > 4<<20 {
			t.Errorf("the spool has grown to %d bytes: %v", info.Size(), err)
		}
		r.set(func() { r.serverDown = false })
		r.run(time.Minute)
		r.want(upTo(many)...)
		if !strings.Contains(strings.Join(r.problems, "\n"), "the spool is full") {
			t.Errorf("problems: %q", r.problems)
		}
	})
}
