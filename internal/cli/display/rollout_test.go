package display

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
)

func TestARolloutGetsAdviceOnlyOnceItStandsStill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		r := NewRollout(&out, api.Operation{ID: "op-1", Nodes: make([]api.NodeChange, 5)})
		defer r.Close()
		r.News(api.NodeChange{Node: "next", State: api.Pending, Detail: "waiting for a replacement", Hint: "attrctl op amend op-1 --evict-together"})
		r.News(api.NodeChange{Node: "last", State: api.Pending, Detail: "waiting for room in the budget", Hint: "raise it"})
		for _, name := range []string{"a", "b", "c"} {
			r.News(api.NodeChange{Node: name, State: api.Running, Step: change.StepWait, Detail: "waiting for 1 to end", Hint: "evict it"})
			time.Sleep(usualWait - time.Second)
			r.News(api.NodeChange{Node: name, State: api.Succeeded, Outcome: change.Applied})
		}
		printed := func() string {
			r.mu.Lock()
			defer r.mu.Unlock()
			return out.String()
		}
		for _, word := range []string{"pending", "try:", "raise it", "evict it"} {
			if strings.Contains(printed(), word) {
				t.Errorf("a healthy rollout says %q:\n%s", word, &out)
			}
		}
		time.Sleep(3 * usualWait)
		synctest.Wait()
		if strings.Count(printed(), "raise it") != 1 || strings.Contains(printed(), "evict") {
			t.Errorf("want the advice for the last node, once:\n%s", &out)
		}
	})
}

func TestAHealthyMaintenancePrintsLittleAndGivesNoAdvice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		r := NewRollout(&out, api.Operation{ID: "op-1", Nodes: make([]api.NodeChange, 2)})
		r.News(api.NodeChange{Node: "b", State: api.Pending, Detail: "waiting for the canary", Hint: "attrctl nodes a"})
		for left := 10; left > 0; left-- {
			r.News(api.NodeChange{Node: "a", State: api.Running, Step: change.StepMove, Detail: fmt.Sprint("moving ", left)})
			time.Sleep(4 * time.Second)
		}
		for _, step := range []change.Step{change.StepHook, change.StepReturn} {
			r.News(api.NodeChange{Node: "a", State: api.Running, Step: step})
			time.Sleep(10 * time.Minute)
		}
		r.Close()
		const want = "next nodes: waiting for the canary\na: move\na: move: moving 7\na: move: moving 3\na: hook\na: return\n"
		if out.String() != want {
			t.Errorf("it printed:\n%swant:\n%s", &out, want)
		}
	})
}

func TestAWaitIsNotPrintedAgainForEachTaskThatEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		r := NewRollout(&out, api.Operation{Nodes: make([]api.NodeChange, 1)})
		for _, left := range []string{"four", "three", "two", "one"} {
			r.News(api.NodeChange{Node: "a", State: api.Running, Step: change.StepWait, Detail: left})
		}
		time.Sleep(usualWait + time.Second)
		r.Close()
		if out.String() != "a: wait: four\na: wait: one\n" {
			t.Error(&out)
		}
	})
}
