package e2e

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/attrctl/attrctl/change"

	mesos "github.com/mesos/mesos-go/api/v1/lib"

	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/restart"
)

func TestSoak(t *testing.T) {
	if os.Getenv("ATTRCTL_SOAK") == "" {
		t.Skip("set ATTRCTL_SOAK to a number of changes; 300 take about an hour on real Mesos")
	}
	changes, err := strconv.Atoi(os.Getenv("ATTRCTL_SOAK"))
	check(t, err)
	s := newSiteWith(t, siteOptions{Limit: time.Hour + time.Duration(changes)*patience})
	h := s.addHost(minicluster.AgentOptions{Attributes: "round:r0"})
	s.runTasks(1000)
	f := s.framework(minicluster.FrameworkOptions{})
	keeper := s.launch(f, minicluster.TaskOptions{Name: "keeper"})
	exits := t.TempDir()

	ctx, stop := context.WithCancel(s.ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()
	var outages []outage
	var hangs int
	background.Go(func() { outages, hangs = h.watchOutages(ctx) })
	lengths := chance(t, 1)
	background.Go(func() { streamTasks(ctx, t, f, lengths, exits) })

	random, holds := chance(t, 2), "round:r0"
	kills, outcomes := map[string]int{}, map[change.Outcome]int{}
	for round := 1; round <= changes; round++ {
		// A task is on its way whenever a change begins.
		launched := len(f.Tasks())
		eventually(t, "another task is launched", func() bool { return len(f.Tasks()) > launched })
		// An addition goes by the default policy, and so does not wait for tasks.
		args, next := []string{"set", h.Name, "--detach", "added=yes"}, holds+";added:yes"
		if strings.Contains(holds, "added") {
			args, next = []string{"set", h.Name, "--detach", "--tasks", "keep", "added-", fmt.Sprint("round=r", round)}, fmt.Sprint("round:r", round)
		}
		op := s.operation(args...)
		// A moment drawn from the whole change would nearly always fall in the
		// agent's recovery, so the step is drawn first.
		steps := []change.Step{change.StepPlan, change.StepDeactivate, change.StepStop, change.StepWrite, change.StepStart, change.StepConfirm, change.StepReactivate}
		kills[h.killNear(op.ID, steps[random.IntN(len(steps))], randomDelay(random, time.Millisecond<<random.IntN(10)))]++
		time.Sleep(randomDelay(random, 500*time.Millisecond))
		h.startDaemon()

		nodeChange := s.await(op.ID).Nodes[0]
		if outcomes[nodeChange.Outcome]++; nodeChange.State == api.Succeeded {
			holds = next
		} else if nodeChange.Outcome != change.RolledBack {
			t.Fatalf("change %d: %s", round, nodeChange.Error)
		} else {
			t.Logf("change %d: %s: %s", round, nodeChange.Outcome, nodeChange.Error)
		}
		if round%10 == 0 {
			t.Logf("%d changes made", round)
		}
		check(t, h.WaitReady(s.ctx))
		h.serves(holds)
		runsFreely(t, keeper)
	}
	stop()
	background.Wait()

	fates := map[string]int{}
	for _, task := range f.Tasks() {
		if task == keeper {
			continue
		}
		eventually(t, task.ID+" ends", task.Ended)
		fate, right := fateOf(task, exits, outages)
		if fates[fate]++; !right {
			t.Errorf("task %s: %s: %v", task.ID, fate, task.Statuses()[len(task.Statuses())-1].GetMessage())
		}
	}
	// Stopping an agent in its recovery would look like slow executors.
	if h.Starts()-1 > changes+hangs {
		t.Errorf("%d changes took %d restarts", changes, h.Starts()-1)
	}
	var down []time.Duration
	for _, o := range outages {
		down = append(down, o.to.Sub(o.from).Round(10*time.Millisecond))
	}
	slices.Sort(down)
	t.Logf("changes: %v; nodeagent killed in: %v", outcomes, kills)
	t.Logf("%d restarts, %d hangs; from stop to recovered: median %s, longest %s", h.Starts()-1, hangs, down[len(down)/2], down[len(down)-1])
	for _, fate := range slices.Sorted(maps.Keys(fates)) {
		t.Logf("%4d of %d tasks: %s", fates[fate], len(f.Tasks())-1, fate)
	}
}

// runTasks gives the agents a history, which lengthens their recovery.
func (s *site) runTasks(count int) {
	s.t.Helper()
	const batch = 10
	f := s.framework(minicluster.FrameworkOptions{Name: "history"})
	for n := range count {
		_, err := f.Submit(s.ctx, minicluster.TaskOptions{Command: "true"})
		check(s.t, err)
		if n >= batch {
			eventually(s.t, "an earlier task ends", f.Tasks()[n-batch].Ended)
		}
	}
}

// killNear kills nodeagent a while after an operation has come to a step, and
// returns the last step that it logged.
func (h *host) killNear(op string, step change.Step, after time.Duration) string {
	h.site.t.Helper()
	// The write takes milliseconds, which eventually would sleep through.
	for began := time.Now(); !strings.Contains(h.daemon.text(), fmt.Sprintf("id=%s.1 step=%s", op, step)); time.Sleep(time.Millisecond) {
		if time.Since(began) > patience {
			h.site.t.Fatalf("%s never came to step %s", op, step)
		}
	}
	time.Sleep(after)
	h.daemon.kill()
	log := h.daemon.text()
	log = log[strings.LastIndex(log, "id="+op):]
	if _, rest, ok := strings.Cut(log, " step="); ok {
		return strings.Fields(rest)[0]
	}
	return "result"
}

// streamTasks offers a task of up to eight seconds once a second. Each leaves its
// status in a file in exits as the last thing that it does, and every tenth fails.
func streamTasks(ctx context.Context, t testing.TB, f *minicluster.Framework, random *rand.Rand, exits string) {
	for n := 0; ctx.Err() == nil; n++ {
		id := fmt.Sprint("short.", n)
		status := 0
		if n%10 == 9 {
			status = 3
		}
		command := fmt.Sprintf("sleep %.2f; printf %d > '%s'; exit %[2]d", randomDelay(random, 8*time.Second).Seconds(), status, filepath.Join(exits, id))
		// A call that is cut short may or may not have launched its task.
		submit, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
		_, err := f.Submit(submit, minicluster.TaskOptions{ID: id, Command: command})
		if cancel(); err != nil {
			t.Errorf("submit %s: %v", id, err)
			return
		}
		time.Sleep(time.Second)
	}
}

// An outage lasts from when the agent was last seen up until it is again.
type outage struct{ from, to time.Time }

// watchOutages also does what an operator has to about an agent that hangs at
// its start, as real Mesos now and then does on an overloaded machine.
func (h *host) watchOutages(ctx context.Context) (outages []outage, hangs int) {
	const hangLimit = 40 * time.Second
	local, err := h.config.Host()
	if err != nil {
		h.site.t.Error(err)
		return nil, 0
	}
	var killed time.Time
	for lastUp, down := time.Now(), false; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		asked := time.Now()
		if health := local.Agent.Health(ctx); health != restart.Up {
			if down = true; health != restart.Down && min(time.Since(lastUp), time.Since(killed)) > hangLimit {
				log := h.Log()
				h.site.t.Logf("killing an agent that hangs (%v); its log ends:\n%s", h.Signal(syscall.SIGKILL), log[max(0, len(log)-1500):])
				killed, hangs = time.Now(), hangs+1
			}
			continue
		}
		if down {
			outages = append(outages, outage{lastUp, time.Now()})
		}
		lastUp, down = asked, false
	}
	return outages, hangs
}

// fateOf says how a task ended, and whether it was reported as that.
func fateOf(task *minicluster.Task, exits string, outages []outage) (fate string, right bool) {
	statuses := task.Statuses()
	last := statuses[len(statuses)-1]
	if last.GetReason() == mesos.REASON_INVALID_OFFERS && task.PID() == 0 {
		return "never started, because the deactivation rescinded its offer", true
	}
	path := filepath.Join(exits, task.ID)
	status, _ := os.ReadFile(path)
	exit, err := os.Stat(path)
	if err != nil {
		return fmt.Sprintf("never came to its end, and was reported %s (%s)", last.GetState(), last.GetReason()), false
	}
	when := "up"
	if slices.ContainsFunc(outages, func(o outage) bool { return exit.ModTime().After(o.from) && exit.ModTime().Before(o.to) }) {
		when = "away"
	}
	fate = fmt.Sprintf("exited %s while the agent was %s, and was reported %s", status, when, last.GetState())
	return fate, last.GetMessage() == "Command exited with status "+string(status) && (last.GetState() == mesos.TASK_FINISHED) == (string(status) == "0")
}
