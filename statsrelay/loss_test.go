package statsrelay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attrctl/attrctl/statsrelay/internal/spool"
)

// These tests are of jobs that write more than is easy to keep up with.

// wideLines is lines, with 4 KiB in each.
func wideLines(first, last int) string {
	return rows(`{"n":%d`+strings.Repeat(" ", 4<<10)+"}\n", first, last)
}

// rotate renames s.jsonl, and keeps so many generations.
func (r *rig) rotate(keep int) {
	for n := keep - 1; n > 0; n-- {
		_ = os.Rename(fmt.Sprint("s.jsonl.", n), fmt.Sprint("s.jsonl.", n+1)) // there may be none yet
	}
	r.check(os.Rename("s.jsonl", "s.jsonl.1"))
	r.write("s.jsonl", "")
}

func TestTenMegabytesASecondAreReadThroughRotations(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		const steps, each = 20, 256
		r.write("s.jsonl", "")
		for step := range steps {
			r.add("s.jsonl", wideLines(step*each+1, (step+1)*each))
			r.rotate(2)
			r.run(100 * time.Millisecond)
		}
		r.want(upTo(steps * each)...)
		r.wantProblems()
	})
}

func TestWhatALimitLetsGoIsCounted(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		const steps, each = 30, 100
		r.cfg.Limits.RateKB = 16
		r.write("s.jsonl", "")
		for step := range steps {
			r.add("s.jsonl", wideLines(1000+step*each+1, 1000+(step+1)*each))
			r.rotate(1)
			r.run(time.Second)
		}
		r.run(10 * time.Minute)
		read, size := len(r.got()), len(wideLines(1000, 1000))
		if read == steps*each || read*size+int(r.lostBytes) != steps*each*size {
			t.Errorf("of %d lines, %d arrived, and %d bytes were counted as lost", steps*each, read, r.lostBytes)
		}
	})
}

func TestGenerationsThatWentUnseenAreReported(t *testing.T) {
	for _, how := range []string{"rename", "copy"} {
		t.Run(how, func(t *testing.T) {
			withRig(t, "s.jsonl", func(r *rig) {
				r.write("s.jsonl", lines(1, 1))
				r.run(while)
				r.stop()
				for n := 2; n <= 4; n++ {
					if r.add("s.jsonl", lines(n, n)); how == "rename" {
						r.rotate(1)
					} else {
						r.copy("s.jsonl", "s.jsonl.1")
						r.write("s.jsonl", "")
					}
				}
				r.run(while)
				r.want(1, 4)
				r.wantProblems("s.jsonl lost x1: the file was rotated several times")
			})
		})
	}
}

// largeVersion is 1 MiB of Prometheus text, from n to n+1.
func largeVersion(n int) string {
	return fmt.Sprintf("n %d\n%sn %d\n", n, strings.Repeat("# "+strings.Repeat("x", 1<<10)+"\n", 1<<10), n+1)
}

func TestOpenedVersionIsReadToItsEnd(t *testing.T) {
	for _, how := range []string{"in place", "by rename"} {
		t.Run(how, func(t *testing.T) {
			withRig(t, "s.prom", func(r *rig) {
				r.cfg.Limits.RateKB = 64
				r.write("s.prom", largeVersion(1))
				r.run(time.Second)
				r.want(1)
				if how == "in place" {
					r.write("s.prom", largeVersion(3))
				} else {
					r.write("tmp", largeVersion(3))
					r.check(os.Rename("tmp", "s.prom"))
				}
				r.run(time.Minute)
				r.want(1, 2, 3, 4)
				r.wantProblems()
			})
		})
	}
}

func TestVersionThatIsWrittenOverWhileItWaitsIsCounted(t *testing.T) {
	withRig(t, "s.prom", func(r *rig) {
		r.cfg.Limits.RateKB = 64
		for n := 1; n <= 5; n += 2 {
			r.write("s.prom", largeVersion(n))
			r.run(2 * time.Second)
		}
		r.run(time.Minute)
		r.want(1, 2, 5, 6)
		r.wantProblems("s.prom lost x1: a version")
	})
}

func TestFinishedFilesGiveUpTheirPlaces(t *testing.T) {
	withRig(t, "", func(r *rig) {
		r.cfg.Sources, r.cfg.Limits.Files = []Source{{Path: filepath.Join(r.tasks[0].Sandbox, "*", "*.csv")}}, 4
		for n := 1; n <= 30; n++ {
			if r.write(fmt.Sprintf("job%d/s.csv", n), fmt.Sprintf("n\n%d\n", n)); n > 20 {
				r.run(time.Second)
			}
		}
		r.run(while)
		r.add("job1/s.csv", "31\n")
		r.run(while)
		r.stop()
		r.add("job2/s.csv", "32\n")
		r.check(os.RemoveAll("job3"))
		r.run(time.Minute)
		r.stop()
		r.run(time.Minute)
		if got := slices.Sorted(slices.Values(r.got())); !slices.Equal(got, upTo(32)) {
			t.Errorf("got %v", got)
		}
		r.wantProblems()
	})
}

func TestFileWithNoPlaceIsReportedAndReadLater(t *testing.T) {
	withRig(t, "*.jsonl", func(r *rig) {
		r.cfg.Limits.Files = 1
		for n := 1; n <= 20; n++ {
			r.add("a.jsonl", lines(n, n))
			if r.run(time.Second); n == 1 {
				r.write("b.jsonl", lines(21, 21))
			}
		}
		r.run(while)
		r.want(upTo(21)...)
		r.wantProblems(`*.jsonl limit x1: 1 files, such as "b.jsonl"`)
	})
}

func TestForgottenTaskIsReadOnce(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		short := r.tasks[0]
		r.tasks = nil
		r.run(while)
		r.stop()
		r.write("s.jsonl", lines(1, 2))
		short.Started, short.Ended = time.Now().Add(time.Hour), true // so that every listing has it
		r.forgotten = []Task{short}
		r.run(time.Minute)
		r.stop()
		r.run(time.Minute)
		r.wantOrigins("t1 s.jsonl 1", "t1 s.jsonl 2")
	})
}

func TestStatsLeaveRoomOnTheDiskAndCountASandboxThatIsCollectedMeanwhile(t *testing.T) {
	for about, free := range map[string]int64{"nearly full": diskReserve - 1, "full": diskFloor - 1} {
		t.Run(about, func(t *testing.T) {
			withRig(t, "s.jsonl", func(r *rig) {
				doomed := r.tasks[0]
				doomed.ID, doomed.Sandbox, doomed.Ended = "t2", filepath.Join(doomed.Sandbox, "doomed"), true
				r.serverDown = true
				r.write("s.jsonl", lines(1, 1))
				r.run(while)
				r.diskUsed.Store(1<<30 - free)
				r.add("s.jsonl", lines(2, 2))
				r.write("doomed/s.jsonl", lines(7, 9))
				r.set(func() { r.tasks = append(r.tasks, doomed) })
				r.run(while)
				r.check(os.RemoveAll("doomed"))
				r.run(2 * time.Minute)

				r.set(func() { r.serverDown = false })
				if about == "full" {
					r.run(while)
					r.want(1)
					r.diskUsed.Store(0)
				}
				r.run(while)
				r.want(1, 2)
				all := strings.Join(r.problems, "\n")
				if !strings.Contains(all, "MiB free") || !strings.Contains(all, "s.jsonl lost x1: 24 bytes") {
					t.Errorf("problems:\n%s", all)
				}
			})
		})
	}
}

func TestDefaultRateHoldsOnlyWhileTheCPUIsShort(t *testing.T) {
	withRig(t, "", func(r *rig) {
		queue, err := spool.Open(r.cfg.Dir)
		if err != nil {
			t.Fatal(err)
		}
		defer queue.Close()
		reader, noisy, quiet := &reader{cfg: Config{Limits: Limits{}.orDefaults()}, queue: queue}, &scope{}, &scope{}
		var busy time.Duration
		for end := time.Now().Add(10 * time.Minute); time.Now().Before(end); {
			start := time.Now()
			<-time.After(50 * time.Millisecond)
			if reader.mayRead(noisy, start) {
				reader.charge(noisy, start, 5<<20)
				busy += time.Since(start)
			}
			if !reader.mayRead(quiet, start) {
				t.Fatal("the quiet directory is held back")
			}
		}
		if share := busy.Minutes() / 10; share < cpuShare || share > cpuShare*1.1 {
			t.Errorf("reading took %.2f of a core", share)
		}
	})
}
