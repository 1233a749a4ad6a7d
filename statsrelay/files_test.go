package statsrelay

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/attrctl/attrctl/internal/testing/proptest"
	"github.com/attrctl/attrctl/statsrelay/internal/confine"
)

const (
	tick  = pollInterval + 100*time.Millisecond
	while = 15 * time.Second
)

func TestHalfWrittenLinesWait(t *testing.T) {
	withRig(t, "s.*", func(r *rig) {
		r.write("s.csv", "n\n1\n2")
		r.run(time.Minute)
		r.want(1)
		r.add("s.csv", "0\n")
		r.run(tick)
		r.want(1, 20)

		r.write("s.jsonl", `{"n":3`)
		r.run(time.Hour / 6)
		r.add("s.jsonl", `0}`)
		r.run(tick)
		r.want(1, 20, 30)
		r.add("s.jsonl", "\n")
		r.run(tick)
		r.wantProblems()
	})
}

func TestLastLineIsReadOnceTheTaskEnds(t *testing.T) {
	withRig(t, "s.csv", func(r *rig) {
		r.write("s.csv", "n\n1\n2")
		r.run(while)
		r.set(func() { r.tasks[0].Ended = true })
		r.run(2 * time.Second)
		r.want(1, 2)
	})
}

func TestFilesThatStartAlikeAreKeptApart(t *testing.T) {
	withRig(t, "*.jsonl", func(r *rig) {
		r.write("a.jsonl", lines(1, 1))
		r.write("b.jsonl", lines(1, 1))
		r.run(tick)
		r.wantOrigins("t1 a.jsonl 1", "t1 b.jsonl 1")
	})
}

func TestNewFileIsNotTakenForADeletedOne(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		r.write("s.jsonl", lines(1, 2))
		r.run(tick)
		r.stop()
		r.check(os.Remove("s.jsonl")) // most file systems hand out its inode again
		r.write("s.jsonl", lines(1, 1)+lines(3, 4))
		r.run(while)
		r.want(1, 2, 1, 3, 4)
		r.wantProblems()
	})
}

func TestRewrites(t *testing.T) {
	for name, version := range map[string]string{
		"s.json": "{\n\"n\": %d\n}", "s.jsonl": `{"n":%d}`, "s.prom": "n %d", "s.txt": "n=%d\nstage=map", "s.csv": "n,stage\n%d,map\n",
	} {
		for _, how := range []string{"in place", "with the same times", "by rename"} {
			t.Run(name+" "+how, func(t *testing.T) {
				withRig(t, name, func(r *rig) {
					r.write(name, fmt.Sprintf(version, 1))
					r.run(3 * time.Second)
					for n := 2; n <= 4; n++ {
						if r.frozen = how == "with the same times"; how == "by rename" {
							r.write(name+".123", fmt.Sprintf(version, n))
							r.check(os.Rename(name+".123", name))
						} else {
							r.write(name, fmt.Sprintf(version, n))
						}
						if r.run(1500 * time.Millisecond); r.frozen && !confine.SeesEveryWrite {
							r.run(while)
						}
					}
					r.run(while)
					r.want(1, 2, 3, 4)
					r.wantProblems()
				})
			})
		}
	}
}

func TestChangeInTheMiddleOfALargeFileIsARewrite(t *testing.T) {
	withRig(t, "s.prom", func(r *rig) {
		padding := strings.Repeat("# padding\n", 10000)
		r.write("s.prom", padding+"n 1\n"+padding)
		r.run(while)
		r.write("s.prom", padding+"n 2\n"+padding)
		r.run(time.Second)
		r.want(1, 2)
	})
}

func TestSameSnapshotAgainIsANewSampleButATouchedLogIsNot(t *testing.T) {
	withRig(t, "s.*", func(r *rig) {
		for range 2 {
			r.write("s.prom", "n 1\n")
			r.write("s.jsonl", lines(2, 2))
			r.run(while)
		}
		r.wantOrigins("t1 s.prom 1", "t1 s.prom 1", "t1 s.jsonl 2")
	})
}

func TestHistoryWrittenOutAgainIsNotRepeated(t *testing.T) {
	withRig(t, "s.csv", func(r *rig) {
		text := "t,n\n"
		for n := 1; n <= 3; n++ {
			text += fmt.Sprintf("177261840%d,%d\n", n, n)
			r.write("tmp", text)
			r.check(os.Rename("tmp", "s.csv"))
			r.run(2 * time.Second)
		}
		r.want(1, 2, 3)
	})
}

func TestFileRenamedToAnyNameIsReadToItsEnd(t *testing.T) {
	for _, to := range []string{"s.old.jsonl", "done"} {
		t.Run(to, func(t *testing.T) {
			withRig(t, "s*.jsonl", func(r *rig) {
				r.write("s.jsonl", lines(1, 2))
				r.run(tick)
				r.stop()
				r.add("s.jsonl", lines(3, 4))
				r.check(os.Rename("s.jsonl", to))
				r.write("s.jsonl", lines(5, 6))
				r.run(while)
				r.want(upTo(6)...)
			})
		})
	}
}

func TestBackupCopyIsNotRead(t *testing.T) {
	withRig(t, "s.jsonl", func(r *rig) {
		r.write("s.jsonl", lines(1, 2))
		r.run(tick)
		r.copy("s.jsonl", "s.jsonl.1")
		r.run(2 * time.Second)
		r.add("s.jsonl", lines(3, 3))
		r.run(2 * time.Second)
		r.write("s.jsonl", lines(4, 4))
		r.run(while)
		r.want(upTo(4)...)
		r.wantProblems()
	})
}

func TestUnreadBytesAreCountedWhenTheyGo(t *testing.T) {
	withRig(t, "s.csv", func(r *rig) {
		r.write("s.csv", "n\n1\n222")
		r.run(tick)
		r.write("s.csv", "n\n3\n")
		r.run(while)
		r.want(1, 3)
		r.wantProblems("s.csv lost x1: 3 bytes")
	})
}

// However appends, rotations, restarts and outages fall, each line arrives once and in order.
func TestRotationLosesNothing(t *testing.T) {
	proptest.Check(t, func(rt *rapid.T) {
		steps := rapid.SliceOfN(rapid.SampledFrom([]string{"append", "append", "rotate", "rotate", "run", "run", "stop", "outage"}), 1, 16).Draw(rt, "steps")
		copyTruncate, table := rapid.Bool().Draw(rt, "copy and truncate"), rapid.Bool().Draw(rt, "CSV")
		glob, oneHeader := rapid.SampledFrom([]string{"s.log", "s.log*"}).Draw(rt, "glob"), rapid.Bool().Draw(rt, "one header")
		if !t.Run("", func(t *testing.T) {
			withRig(t, glob, func(r *rig) { rotateAtRandom(r, steps, copyTruncate, table, oneHeader) })
		}) {
			rt.Fail()
		}
	})
}

func rotateAtRandom(r *rig, steps []string, copyTruncate, table, oneHeader bool) {
	n, rotated, header, line := 0, 0, "", "{\"n\":%d}\n"
	if table {
		header, line, r.cfg.Sources[0].Format = "n,stage\n", "%d,map\n", "csv"
	}
	if r.write("s.log", header); oneHeader {
		header = ""
	}
	for _, step := range steps {
		switch step {
		case "append":
			n++
			r.add("s.log", fmt.Sprintf(line, n))
		case "rotate":
			for i := rotated; i > 0; i-- {
				r.check(os.Rename(fmt.Sprint("s.log.", i), fmt.Sprint("s.log.", i+1)))
			}
			if rotated++; copyTruncate {
				r.copy("s.log", "s.log.1")
			} else {
				r.check(os.Rename("s.log", "s.log.1"))
			}
			r.write("s.log", header)
		case "run":
			r.run(tick)
		case "stop":
			r.stop()
		case "outage":
			r.set(func() { r.serverDown, r.loseAcks = !r.serverDown, 1 })
		}
	}
	r.set(func() { r.serverDown = false })
	r.run(while)
	// Generations that the glob matches are files of their own, with no order among them.
	if r.cfg.Sources[0].Sandbox != "s.log" {
		r.set(func() {
			slices.SortFunc(r.records, func(a, b received) int { return cmp.Compare(a.Values["n"], b.Values["n"]) })
		})
	}
	r.want(upTo(n)...)
	r.wantProblems()
}
