package statsrelay

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// These tests are of jobs that put the same record on disk twice.

// rows gives a row of a table for each n from first to last.
func rows(format string, first, last int) string {
	var b strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&b, format, n)
	}
	return b.String()
}

func TestRotatedTableGoesOnUnderItsHeaderAndItsCopyIsNotRepeated(t *testing.T) {
	for _, c := range []struct{ glob, copyName string }{
		{"s.csv", "s.csv.N"}, {"s.csv*", "s.csv.N"}, {"*.csv", "s-N.csv"}, {"s.csv", "s.csv.old"}, {"s*", "s.bak"},
	} {
		for _, how := range []string{"at once", "slowly", "while down", "by rename"} {
			t.Run(c.glob+" "+c.copyName+" "+how, func(t *testing.T) {
				withRig(t, c.glob, func(r *rig) {
					r.write("s.csv", "n,stage\n")
					for round := range 3 {
						name := strings.Replace(c.copyName, "N", fmt.Sprint(round+1), 1)
						r.add("s.csv", rows("%d,map\n", 4*round+1, 4*round+2))
						if r.run(while); how == "while down" {
							r.stop()
						}
						r.add("s.csv", rows("%d,map\n", 4*round+3, 4*round+4))
						if how == "by rename" {
							r.check(os.Rename("s.csv", name))
						} else if r.copy("s.csv", name); how == "slowly" {
							r.run(tick)
						}
						r.write("s.csv", "")
					}
					r.run(while)
					if got := r.got(); !slices.Equal(slices.Sorted(slices.Values(got)), upTo(12)) {
						t.Errorf("got %v", got)
					}
					r.wantProblems()
				})
			})
		}
	}
}

func TestFileThatOnlyStartsLikeAnotherIsRead(t *testing.T) {
	withRig(t, "*.jsonl", func(r *rig) {
		r.write("s.jsonl", lines(1, 1))
		r.run(while)
		r.write("s-2.jsonl", lines(1, 2))
		r.run(while)
		r.wantOrigins("t1 s.jsonl 1", "t1 s-2.jsonl 1", "t1 s-2.jsonl 2")
	})
}

func TestRewrittenHistoryArrivesOnce(t *testing.T) {
	list := func(first, last int) string {
		return strings.TrimSuffix(rows(`{"step":%[1]d,"n":%[1]d},`, first, last), ",")
	}
	for about, c := range map[string]struct {
		name    string
		version func(last int) string
	}{
		"a table": {"s.csv", func(last int) string { return "n,stage\n" + rows("%d,map\n", 1, last) }},
		"a new column each time": {"s.csv", func(last int) string {
			return rows("c%d,", 1, last) + "n\n" + rows(strings.Repeat("7,", last)+"%d\n", 1, last)
		}},
		"a table of the last rows": {"s.csv", func(last int) string { return "n,stage\n" + rows("%d,map\n", max(1, last-6), last) }},
		"lines":                    {"s.jsonl", func(last int) string { return lines(1, last) }},
		"the last lines":           {"s.jsonl", func(last int) string { return lines(max(1, last-6), last) }},
		"an array":                 {"s.json", func(last int) string { return "[" + list(1, last) + "]" }},
		"a list in a document":     {"s.json", func(last int) string { return `{"log":[` + list(1, last) + "]}" }},
		"the end of a list":        {"s.json", func(last int) string { return "{\n\"log\": [" + list(max(1, last-6), last) + "]\n}\n" }},
	} {
		for _, how := range []string{"in place", "by rename", "in two writes", "while down"} {
			t.Run(about+" "+how, func(t *testing.T) {
				withRig(t, c.name, func(r *rig) {
					for _, last := range []int{3, 6, 6, 9, 12} {
						switch text := c.version(last); how {
						case "by rename":
							r.write("tmp", text)
							r.check(os.Rename("tmp", c.name))
						case "in two writes":
							r.write(c.name, text[:len(text)/4])
							r.run(tick)
							r.add(c.name, text[len(text)/4:])
						case "while down":
							r.stop()
							fallthrough
						default:
							r.write(c.name, text)
						}
						r.run(3 * time.Second)
					}
					r.want(upTo(12)...)
					r.wantProblems()
				})
			})
		}
	}
}

func TestRowsThatOnlyLookLikeAHistoryAreAllSent(t *testing.T) {
	for about, c := range map[string]struct {
		versions []string
		want     []int
	}{
		"a table of the present":    {[]string{"n\n1\n2\n3\n4\n", "n\n5\n2\n3\n4\n"}, []int{1, 2, 3, 4, 5, 2, 3, 4}},
		"a heartbeat":               {[]string{"n\n1\n1\n", "n\n1\n1\n1\n"}, []int{1, 1, 1, 1, 1}},
		"one row, as it was before": {[]string{"n\n1\n", "n\n1\n"}, []int{1, 1}},
	} {
		t.Run(about, func(t *testing.T) {
			withRig(t, "s.csv", func(r *rig) {
				for _, text := range c.versions {
					r.write("tmp", text)
					r.check(os.Rename("tmp", "s.csv"))
					r.run(while)
				}
				r.want(c.want...)
			})
		})
	}
}

func TestVolumeIsReadOnceByAllItsTasks(t *testing.T) {
	withRig(t, "*/s.csv", func(r *rig) {
		volume := r.TempDir()
		file, first := filepath.Join(volume, "s.csv"), r.tasks[0]
		r.tasks[0].Volumes = map[string]string{"data": volume}
		r.write(file, "n,stage\n1,map\n")
		r.run(while)
		r.add(file, "2,map\n")
		r.set(func() { r.tasks[0].Ended = true })
		r.run(time.Minute)
		r.stop()

		first.ID, first.Sandbox, first.Volumes = "t2", r.TempDir(), map[string]string{"state": volume}
		r.tasks = append(r.tasks, first)
		r.add(file, "3,map\n")
		r.run(while)
		r.wantOrigins("t1 data/s.csv 1", "t1 data/s.csv 2", "t2 state/s.csv 3")
		r.wantProblems()
	})
}

func TestVolumeGoesOnFromWhereItsSandboxHadReadIt(t *testing.T) {
	withRig(t, "data/s.jsonl", func(r *rig) {
		r.write("data/s.jsonl", lines(1, 2))
		r.run(while)
		r.set(func() { r.tasks[0].Volumes = map[string]string{"data": filepath.Join(r.tasks[0].Sandbox, "data")} })
		r.run(while)
		r.add("data/s.jsonl", lines(3, 3))
		r.run(while)
		r.want(1, 2, 3)
		r.wantProblems()
	})
}

// onVolume makes a task that names a file on a volume.
func (r *rig) onVolume(id, volume, file string) Task {
	return Task{
		ID: id, FrameworkID: "f1", Sandbox: r.TempDir(),
		Volumes: map[string]string{"data": volume}, Labels: map[string]string{"stats.path": "data/" + file},
	}
}

func TestVolumeKeepsTheOffsetOfAFileThatTheNextTaskDoesNotName(t *testing.T) {
	withRig(t, "none", func(r *rig) {
		volume := r.TempDir()
		r.tasks = nil
		for i, file := range []string{"a.jsonl", "b.jsonl", "a.jsonl"} {
			r.add(filepath.Join(volume, file), lines(i+1, i+1))
			r.set(func() { r.tasks = append(r.tasks, r.onVolume(fmt.Sprint("t", i+1), volume, file)) })
			r.run(time.Minute)
			r.set(func() { r.tasks[i].Ended, r.tasks[i].Outcome.Time = true, time.Now() })
			r.run(time.Minute)
		}
		r.wantOrigins("t1 data/a.jsonl 1", "t2 data/b.jsonl 2", "t3 data/a.jsonl 3")
		r.wantProblems()
	})
}

func TestVolumeIsReadForEachTaskThatEndedUnseen(t *testing.T) {
	withRig(t, "none", func(r *rig) {
		volume := r.TempDir()
		r.tasks = nil
		for i, file := range []string{"a.jsonl", "b.jsonl", "c.jsonl"} {
			r.add(filepath.Join(volume, file), lines(i+1, i+1))
			r.tasks = append(r.tasks, r.onVolume(fmt.Sprint("t", i+1), volume, file))
			r.tasks[i].Ended = i < 2
		}
		r.run(time.Minute)
		r.stop()
		r.run(time.Minute)
		r.wantOrigins("t1 data/a.jsonl 1", "t2 data/b.jsonl 2", "t3 data/c.jsonl 3")
		r.wantProblems()
		if len(r.runs) != 5 {
			r.Errorf("want three starts and two ends, got %+v", r.runs)
		}
	})
}

func TestFileThatWasReplacedWhileNoTaskNamedItIsRead(t *testing.T) {
	withRig(t, "none", func(r *rig) {
		volume := r.TempDir()
		file := filepath.Join(volume, "a.jsonl")
		r.write(file, lines(1, 1))
		r.tasks = []Task{r.onVolume("t1", volume, "a.jsonl")}
		r.run(while)
		r.set(func() { r.tasks = []Task{r.onVolume("t2", volume, "b.jsonl")} })
		r.run(while)
		r.write(file+".new", lines(2, 2))
		r.check(os.Rename(file+".new", file))
		r.run(while)
		r.set(func() { r.tasks = []Task{r.onVolume("t3", volume, "a.jsonl")} })
		r.run(time.Minute)
		r.wantOrigins("t1 data/a.jsonl 1", "t3 data/a.jsonl 2")
	})
}
