package restart

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/restart/internal/swap"
)

// jamStaging puts the old copy of path out of reach, for root too, until it is cured.
func (g *rig) jamStaging(path string) (cure func()) {
	dir, aside := filepath.Dir(swap.Staged(path, swap.Old)), filepath.Join(g.t.TempDir(), "aside")
	g.check(os.Rename(dir, aside))
	g.check(os.WriteFile(dir, nil, 0o600))
	return func() {
		g.check(os.Remove(dir))
		g.check(os.Rename(aside, dir))
	}
}

// forbidDotFiles fails if the agent is ever started beside a file that clusterd's
// wrapper would take for a flag or an attribute.
func (g *rig) forbidDotFiles() {
	next := g.onStart
	g.onStart = func(a change.AgentView) error {
		for _, dir := range []string{g.flagDir, g.flagPath("attributes")} {
			entries, err := os.ReadDir(dir)
			g.check(err)
			for _, entry := range entries {
				if entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), ".") {
					g.t.Errorf("the agent was started beside %s", entry.Name())
				}
			}
		}
		if next == nil {
			return nil
		}
		return next(a)
	}
}

func TestApplyingAndRollingBackOnlyRename(t *testing.T) {
	withRig(t, func(g *rig) {
		path := g.flagPath("attributes/rack")
		copies := map[swap.Side]fs.FileInfo{}
		inPlace := func(to swap.Side) {
			if now, err := os.Stat(path); err != nil || !os.SameFile(now, copies[to]) {
				g.t.Errorf("the %s file is not the staged one: %v", to, err)
			}
		}
		g.onStep[change.StepStop] = func() {
			for _, to := range []swap.Side{swap.Old, swap.New} {
				info, err := os.Stat(swap.Staged(path, to))
				g.check(err)
				os.SameFile(info, info) // Windows reads a file's identity on first use
				copies[to] = info
			}
		}
		g.onStep[change.StepStart] = func() { inPlace(swap.New) }
		g.rejectNew()
		g.forbidDotFiles()
		g.ends(change.RolledBack)
		inPlace(swap.Old)
		g.serves(rigOld)
	})
}

// stageBeside leaves the copies of an interrupted change where the first release had them.
func (g *rig) stageBeside() {
	j, err := g.readJournal()
	g.check(err)
	for _, s := range j.Restart.Files.Swaps {
		for _, to := range []swap.Side{swap.Old, swap.New, swap.Scratch} {
			data, err := os.ReadFile(swap.Staged(s.Path, to))
			g.check(swap.Unstage(s.Path, to))
			if err == nil || to == swap.Scratch {
				name := "." + filepath.Base(s.Path) + ".nodeagent-" + string(to)
				g.check(os.WriteFile(filepath.Join(filepath.Dir(s.Path), name), data, s.Perm))
			}
		}
	}
}

func TestAJournalWithCopiesBesideTheFilesIsFinishedOrUndone(t *testing.T) {
	for _, step := range []change.Step{change.StepStop, change.StepWrite, change.StepStart, change.StepConfirm} {
		for outcome, attrs := range map[change.Outcome]string{change.Applied: rigNew, change.RolledBack: rigOld} {
			if step == change.StepConfirm && outcome == change.RolledBack {
				continue
			}
			t.Run(string(step)+" "+string(outcome), func(t *testing.T) {
				withRig(t, func(g *rig) {
					g.crashAt(step)
					g.stageBeside()
					if outcome == change.RolledBack {
						g.rejectNew()
					}
					g.forbidDotFiles()
					g.ends(outcome)
					g.serves(attrs)
				})
			})
		}
	}
}

func TestPuttingManagedKeysBackLeavesNothingBehind(t *testing.T) {
	withRig(t, func(g *rig) {
		g.ends(change.Applied)
		g.check(os.Remove(g.flagPath("attributes/ssd")))
		g.check(os.WriteFile(g.flagPath("attributes/.ssd.nodeagent-tmp"), nil, 0o644))
		_, err := g.Prestart(g.t.Context())
		g.check(err)
		g.serves(rigNew)
	})
}
