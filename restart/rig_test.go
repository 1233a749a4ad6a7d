package restart

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/resources"
	"github.com/attrctl/attrctl/restart/checkpoint"
	"github.com/attrctl/attrctl/restart/internal/flagstate"
)

const (
	// rigID is the ID in the sample checkpoint.
	rigID       = "41edfd3a-9640-41e2-948f-98e08d04b4c8-S0"
	rigOld      = "old:yes;rack:a"
	rigNew      = "rack:b;ssd:true"
	rigRecovery = 2 * time.Second
)

// A rig is a Host over real files, with an agent, a service and a master that
// live in memory and follow the clock of a synctest bubble.
type rig struct {
	*Host
	t       *testing.T
	flagDir string
	target  change.Target
	policy  change.Policy

	process       *change.AgentView // nil while the agent is down
	upAt, exitAt  time.Time
	tasks         []change.Task
	detected      resources.List
	reserved      resources.List
	rebooted      bool
	recovery      time.Duration // if it takes longer than usual
	starts, stops int
	// onStart may make a start fail, or doom the process.
	onStart func(change.AgentView) error
	onStop  func(context.Context) error

	heldUntil, killingUntil time.Time
	fates                   map[string]rigEnd
	// onHold may refuse a hold, or say with os.ErrProcessDone that it comes too late.
	onHold func(change.TaskRef) error

	onDecommission func(task change.TaskRef, signal string) error

	advice change.Advice
	listed change.MasterView
	heard  time.Time // the start of the process that listed came from
	// leaderAt is when there is a leader again.
	leaderAt time.Time
	// register may drop a registration, or alter what the master keeps of it.
	register  func(*change.MasterView) bool
	onReserve func(change.ReserveCall) error

	onStep map[change.Step]func() // each is called once
}

// withRig runs test on an active agent that has one task.
func withRig(t *testing.T, test func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		g := &rig{t: t, flagDir: filepath.Join(dir, "flags"), onStep: map[change.Step]func(){}, fates: map[string]rigEnd{}}
		g.Host = &Host{
			Agent: rigAgent{g}, Service: rigAgent{g}, Executors: rigExecutors{g}, Layout: agentcfg.FlagDir(g.flagDir),
			WorkDir: filepath.Join(dir, "work"), StateDir: filepath.Join(dir, "state"), LogFile: filepath.Join(dir, "log"),
		}
		g.target = change.Target{Attributes: flagstate.PatchBetween(g.attrs(rigOld), g.attrs(rigNew))}
		g.policy = change.Policy{Tasks: change.Keep}
		g.detected = g.resources("mem:1024;disk:1000;ports:[1-9]")
		g.writeFlag("attributes/old", "yes")
		g.writeFlag("attributes/rack", "a")
		g.writeFlag("resources", "cpus:4")
		g.link(rigID, g.attrs(rigOld), g.resources("cpus:4").Plus(g.detected))
		g.check(g.Service.Start(t.Context()))
		time.Sleep(time.Hour)
		g.tasks = []change.Task{{ID: "web.1", Framework: change.Framework{Name: "web", Checkpoint: true}, Phase: change.Running, Resources: g.resources("cpus:1"), Command: true}}
		g.starts = 0
		test(g)
	})
}

func (g *rig) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

func (g *rig) attrs(text string) attributes.List {
	list, err := attributes.Parse(text)
	g.check(err)
	return list
}

func (g *rig) resources(text string) resources.List {
	list, err := resources.Parse(text, "*")
	g.check(err)
	return list
}

func (g *rig) flagPath(name string) string { return filepath.Join(g.flagDir, name) }

func (g *rig) writeFlag(name, value string) {
	g.check(os.MkdirAll(filepath.Dir(g.flagPath(name)), 0o755))
	g.check(os.WriteFile(g.flagPath(name), []byte(value+"\n"), 0o644))
}

func (g *rig) flag(name string) string {
	data, _ := os.ReadFile(g.flagPath(name))
	return strings.TrimSpace(string(data))
}

// link writes the checkpoint of an agent that has registered for the first time.
func (g *rig) link(id string, attrs attributes.List, res resources.List) {
	data, err := os.ReadFile("checkpoint/testdata/plain.slave.info")
	g.check(err)
	data, err = checkpoint.Rewrite([]byte(strings.Replace(string(data), rigID, id, 1)), attrs, res)
	g.check(err)
	latest := filepath.Dir(checkpoint.Path(g.WorkDir))
	dir := filepath.Join(filepath.Dir(latest), id)
	g.check(os.MkdirAll(dir, 0o755))
	g.check(os.WriteFile(filepath.Join(dir, "slave.info"), data, 0o600))
	g.check(os.RemoveAll(latest))
	if !symlink(dir, latest) {
		// The directory itself will do for the link.
		g.check(os.Rename(dir, latest))
	}
}

// symlink reports whether it could make one. Windows asks for a privilege, and
// Wine only pretends.
func symlink(target, link string) bool {
	if os.Symlink(target, link) != nil {
		return false
	}
	_, err := os.Lstat(link)
	return err == nil
}

// jam makes every write to path fail, for root too, until it is cured: a directory
// stands where the file has to go.
func (g *rig) jam(path string) (cure func()) {
	aside := filepath.Join(g.t.TempDir(), "aside")
	existed := os.Rename(path, aside) == nil
	g.check(os.MkdirAll(filepath.Join(path, "jam"), 0o755))
	return func() {
		g.check(os.RemoveAll(path))
		if existed {
			g.check(os.Rename(aside, path))
		}
	}
}

func (g *rig) reboot() { g.process, g.tasks, g.rebooted = nil, nil, true }

// rejectNew has the agent die at its start whenever its rack is b.
func (g *rig) rejectNew() {
	g.onStart = func(a change.AgentView) error {
		if a.Attributes.Map()["rack"] == "b" {
			return errors.New("Permission denied")
		}
		return nil
	}
}

func (g *rig) try(ctx context.Context, id string) (change.Result, error) {
	return g.Run(ctx, id, g.target, g.newLink())
}

func (g *rig) newLink() Link {
	return Link{
		Master:  rigMaster{g},
		Cordon:  rigMaster{g}.Deactivate,
		Control: func() change.Control { return change.Control{Policy: g.policy} },
		Report: func(p change.Progress) {
			if f := g.onStep[p.Step]; f != nil {
				delete(g.onStep, p.Step)
				f()
			}
		},
	}
}

// ends runs the change, and fails unless it ends so, with these words.
func (g *rig) ends(want change.Outcome, words ...string) change.Result {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), time.Hour)
	defer cancel()
	result, err := g.try(ctx, "c1")
	g.check(err)
	text := fmt.Sprint(result.Error, result.Notes)
	if result.Outcome != want {
		g.t.Fatalf("the change ended %s, want %s: %s", result.Outcome, want, text)
	}
	for _, w := range words {
		if !strings.Contains(text, w) {
			g.t.Errorf("%q is missing from %q", w, text)
		}
	}
	if g.held() && g.process != nil {
		g.t.Error("the hold outlasted the change")
	}
	return result
}

// staysOpen runs the change for a while, and fails if it ends.
func (g *rig) staysOpen(d time.Duration) {
	g.t.Helper()
	ctx, cancel := context.WithTimeout(g.t.Context(), d)
	defer cancel()
	if result, err := g.try(ctx, "c1"); !errors.Is(err, context.DeadlineExceeded) {
		g.t.Fatalf("the change ended %s %q: %v", result.Outcome, result.Error, err)
	}
}

type crash struct{}

// crashAt runs the change until a step begins. Like a process that is killed, it
// then does nothing but let go of the lock.
func (g *rig) crashAt(step change.Step) {
	g.t.Helper()
	g.crashIn(step, func() { _, _ = g.try(g.t.Context(), "c1") })
}

func (g *rig) crashIn(step change.Step, change func()) {
	g.t.Helper()
	g.onStep[step] = func() { panic(crash{}) }
	defer func() {
		if p := recover(); p != (crash{}) {
			g.t.Fatalf("the change never came to %s: %v", step, p)
		}
	}()
	change()
}

// serves fails unless the agent is in service under its ID with these attributes,
// has its task unless the host rebooted, and could start again on clean files.
func (g *rig) serves(attrs string) {
	g.t.Helper()
	want := g.attrs(attrs)
	agent, err := g.Agent.Observe(g.t.Context())
	g.check(err)
	master, err := rigMaster{g}.Observe(g.t.Context(), rigID, false)
	g.check(err)
	if agent.AgentID != rigID || !agent.Attributes.Equal(want) || !master.Attributes.Equal(want) || !master.Active {
		g.t.Errorf("agent %s runs with %q; the master has %q, active %v; want %q", agent.AgentID, agent.Attributes, master.Attributes, master.Active, attrs)
	}
	if len(g.tasks) == 0 && !g.rebooted {
		g.t.Error("the task was lost")
	}
	if st := g.Status(g.t.Context()); st.Problem != "" || st.Unfinished != "" || len(st.Drift) > 0 {
		g.t.Errorf("problem %q, unfinished %q, drift %q", st.Problem, st.Unfinished, st.Drift)
	}
	if _, saved, err := g.readCheckpoint(); err != nil || !saved.Attributes.Equal(want) {
		g.t.Errorf("the checkpoint has %q: %v", saved.Attributes, err)
	}
	g.check(filepath.WalkDir(filepath.Dir(g.flagDir), func(path string, d fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(d.Name(), ".") {
			g.t.Errorf("stray file %s", path)
		}
		return err
	}))
}

func (g *rig) started(n int) {
	g.t.Helper()
	if g.starts != n {
		g.t.Errorf("the agent was started %d times, want %d", g.starts, n)
	}
}
