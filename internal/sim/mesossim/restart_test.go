package mesossim_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"

	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/internal/sim/proc"
)

var holding = minicluster.FrameworkOptions{Name: "f", HoldOffers: true}

func TestRestartKeepsOnlyCheckpointedTasksAndUnchangedFlags(t *testing.T) {
	s := follow(t, "plain-restart", minicluster.AgentOptions{Attributes: "rack:a"})
	kept := s.launch(s.addFramework(minicluster.FrameworkOptions{Name: "keeps"}), sized("kept"))
	lost := s.launch(s.addFramework(minicluster.FrameworkOptions{Name: "loses", NoCheckpoint: true}), sized("lost"))
	s.replay("GET_STATE", "GET_AGENT", "GET_STATE", "GET_HEALTH", "GET_VERSION")

	var recorded agent.Response
	s.check(json.Unmarshal(s.next().Reply, &recorded))
	flags := map[string]string{}
	for _, flag := range must(s.agent.Call(s.ctx, &agent.Call{Type: agent.Call_GET_FLAGS})).GetFlags.Flags {
		flags[flag.Name] = flag.GetValue()
	}
	ours := regexp.MustCompile(`_dir$|^(master|port|switch_user|docker_registry|registration_backoff_factor|executor_reregistration_timeout)$`)
	for _, flag := range recorded.GetFlags.Flags {
		if value, listed := flags[flag.Name]; !ours.MatchString(flag.Name) && (!listed || value != flag.GetValue()) {
			t.Errorf("GET_FLAGS has %s = %q, want %q", flag.Name, value, flag.GetValue())
		}
	}

	s.restart()
	s.observe(s.look(nil))
	s.observe(func() seen {
		return seen{"checkpointing": []any{kept.Alive(), states(kept)}, "not_checkpointing": []any{lost.Alive(), states(lost)}}
	})
	s.setFlag("attributes", "rack:b")
	s.observe(s.failedRestart())
	s.replay("GET_AGENTS")
	s.observe(s.look(kept))
	s.setFlag("attributes", "rack:a")
	s.restart()
	s.observe(s.look(kept))
}

func TestRewrittenCheckpointKeepsIDAndTasks(t *testing.T) {
	s := begin(t, minicluster.Options{Elections: true})
	s.read("checkpoint-rewrite")
	s.addAgent(minicluster.AgentOptions{Attributes: "rack:a;pool:batch;old:yes"})
	f := s.addFramework(holding)
	task := s.launch(f, sized("t"))
	s.replay("GET_AGENTS")
	s.softRestart("attributes", "rack:a;pool:web;ssd:true")
	s.observe(s.look(task))
	s.replay("GET_AGENTS")
	s.observe(func() seen {
		return seen{"old_offer_rescinded": f.Rescinded() > 0, "new_offer": s.offer(f).Attributes.Map()}
	})
	s.failOver()
	s.observe(s.look(task))
	s.restart()
	s.observe(s.look(task))
	s.setFlag("attributes", "rack:z")
	s.observe(s.failedRestart())
	s.setFlag("attributes", "rack:a;pool:web;ssd:true")
	s.setCheckpoint("attributes", "rack:z")
	s.observe(s.failedRestart())
	s.setFlag("attributes", "rack:z")
	s.restart()
	s.observe(s.look(task))
}

func TestAdditivePolicyLetsTheCheckpointGoStale(t *testing.T) {
	s := follow(t, "additive-policy", minicluster.AgentOptions{Attributes: "rack:a", Flags: map[string]string{"reconfiguration_policy": "additive"}})
	task := s.launch(s.addFramework(holding), sized("t"))
	first := must(os.ReadFile(s.checkpointPath()))
	s.setFlag("attributes", "rack:a;ssd:true")
	s.restart()
	s.observe(s.look(task, func() seen {
		return seen{"checkpoint_updated": !bytes.Equal(first, must(os.ReadFile(s.checkpointPath())))}
	}))
	s.setFlag("attributes", "rack:a;ssd:false")
	s.restart()
	s.observe(s.look(task))
	s.setFlag("attributes", "rack:b;ssd:false")
	s.observe(s.failedRestart())
	s.setFlag("attributes", "rack:a;ssd:false")
	s.setFlag("reconfiguration_policy", "equal")
	s.observe(s.failedRestart())
}

func TestCheckpointsAreWrittenByteForByte(t *testing.T) {
	s := begin(t, minicluster.Options{MasterFlags: map[string]string{"domain": `{"fault_domain": {"region": {"name": "eu"}, "zone": {"name": "eu-1"}}}`}})
	s.read("checkpoints")
	root := s.addDisk("data1")
	for range 4 {
		e := s.next()
		var flags map[string]string
		s.check(json.Unmarshal(e.Observed["flags"], &flags))
		a := s.addAgent(minicluster.AgentOptions{Name: strings.TrimSuffix(e.Step, ".slave.info"), Flags: flags})
		s.replay("GET_AGENT")

		got, want := must(os.ReadFile(filepath.Join(a.WorkDir, "meta/slaves/latest/slave.info"))), must(os.ReadFile("testdata/checkpoints/"+e.Step))
		if bytes.Contains(got, []byte(root)) {
			continue // a path of another length changes the lengths around it
		}
		// The port follows the `checkpoint` field. Ours may be a byte shorter than the recorded one.
		accident := regexp.MustCompile(`(?s)^.{4}|` + uuid + `|\x38\x01\x40.{2,3}?($|\x52)`)
		if mask := func(data []byte) string { return accident.ReplaceAllString(latin1(data), "") }; mask(got) != mask(want) {
			t.Errorf("%s:\n got %q\nwant %q", e.Step, got, want)
		}
	}
	s.replay("DEACTIVATE_AGENT")
	options := sized("t")
	options.Agent = "plain"
	s.launch(s.addFramework(holding), options)
	s.replay("GET_AGENTS", "GET_STATE")

	var recorded, sandboxes []string
	s.check(json.Unmarshal(s.next().Observed["files"], &recorded))
	s.check(fs.WalkDir(os.DirFS(s.agent.WorkDir), ".", func(path string, _ fs.DirEntry, err error) error {
		sandboxes = append(sandboxes, canonicalText("./"+path))
		return err
	}))
	for _, path := range recorded {
		private := strings.HasPrefix(path, "./meta/") && strings.Count(path, "/") > 4
		if !private && !slices.Contains(sandboxes, canonicalText(path)) {
			t.Errorf("the work directory has no %s", path)
		}
	}
}

// latin1 lets a regular expression count bytes.
func latin1(data []byte) string {
	var text []rune
	for _, b := range data {
		text = append(text, rune(b))
	}
	return string(text)
}

func TestRemovingLatestGivesANewIDAndKeepsReservations(t *testing.T) {
	s := follow(t, "new-identity", minicluster.AgentOptions{Attributes: "rack:a"})
	task := s.launch(s.addFramework(minicluster.FrameworkOptions{Roles: []string{"*"}}), sized("t"))
	s.replay("RESERVE_RESOURCES", "CREATE_VOLUMES", "DEACTIVATE_AGENT")
	s.durable()
	latest := filepath.Dir(s.checkpointPath())
	s.check(s.agent.Stop())
	s.check(os.Remove(latest))
	s.setFlag("attributes", "rack:b")
	s.restart()
	s.observe(s.look(nil))
	s.offer(s.addFramework(holding))
	s.replay("GET_AGENTS")
	s.observe(s.look(task, func() seen { return seen{"agents": len(must(s.Agents(s.ctx)))} }))
	s.skip("operator_events")
	s.check(s.agent.Stop())
	s.check(os.Remove(latest))
	s.setFlag("resources", "cpus:4;mem:4096;disk:50;ports:[31000-32000]")
	s.observe(s.failedRestart())
}

func TestAgentDownTooLongIsLostAndSIGUSR1Unregisters(t *testing.T) {
	s := begin(t, minicluster.Options{MasterFlags: map[string]string{"agent_ping_timeout": "1secs", "max_agent_ping_timeouts": "3"}})
	s.read("signals-and-timeouts")
	s.addAgent(minicluster.AgentOptions{})
	task := s.launch(s.addFramework(holding), sized("t"))
	s.check(s.agent.Stop())
	s.check(task.Wait(s.ctx, mesos.TASK_LOST))
	exited := make(chan int, 1)
	go func() {
		status, _ := s.agent.Run(s.ctx)
		exited <- status
	}()
	s.until("the task come back", func() bool { return task.State() == mesos.TASK_RUNNING })
	alive := s.look(task)()
	s.check(s.agent.Signal(proc.Unregister))
	status := <-exited
	// The transcript holds the task's history as it was at the very end.
	for range 2 {
		s.observe(func() seen { alive["states"] = states(task); return alive })
	}
	s.observe(s.look(task, func() seen {
		_, err := os.Stat(s.checkpointPath())
		return seen{"exit": status, "latest_exists": err == nil}
	}))
}
