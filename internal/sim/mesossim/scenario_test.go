package mesossim_test

import (
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	mesos "github.com/mesos/mesos-go/api/v1/lib"
	"github.com/mesos/mesos-go/api/v1/lib/agent"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/internal/mesos/mesospb"
	"github.com/attrctl/attrctl/internal/sim/minicluster"
	"github.com/attrctl/attrctl/resources"
)

// These tests run on real Mesos too, when MESOS_BIN names a directory of its programs.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "minicluster" {
		minicluster.Main(os.Args[2:])
	}
	if os.Getenv("MESOS_BIN") == "" {
		_ = flag.Set("test.parallel", "8") // on the stand-in they mostly wait
	}
	os.Exit(m.Run())
}

const (
	secret   = "secret"
	patience = 90 * time.Second
)

// A scenario is a cluster, and a place in a transcript. Its agent is the first one added.
type scenario struct {
	*minicluster.Cluster
	t   *testing.T
	ctx context.Context

	agent             *minicluster.Agent
	agentID, masterID string
	urls              map[string]string
	principal         string
	lines, renames    []string
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *scenario) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scenario) eventually(attempt func() error) {
	s.t.Helper()
	deadline := time.Now().Add(patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if err := attempt(); err == nil || time.Now().After(deadline) {
			s.check(err)
			return
		}
		<-time.After(pause)
	}
}

func (s *scenario) until(what string, holds func() bool) {
	s.t.Helper()
	s.eventually(func() error {
		if !holds() {
			return errors.New("never saw " + what)
		}
		return nil
	})
}

func begin(t *testing.T, options minicluster.Options) *scenario {
	t.Helper()
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	options.Dir, options.MesosBin, options.Self = t.TempDir(), os.Getenv("MESOS_BIN"), []string{os.Args[0], "minicluster"}
	c, err := minicluster.Start(ctx, options)
	if errors.Is(err, errors.ErrUnsupported) {
		t.Skip(err)
	}
	s := &scenario{Cluster: c, t: t, ctx: ctx}
	s.check(err)
	t.Cleanup(func() { s.check(c.Close()) })
	s.urls = map[string]string{"master": c.MasterURL}
	return s
}

// follow begins a transcript's scenario with one agent.
func follow(t *testing.T, transcript string, options minicluster.AgentOptions) *scenario {
	t.Helper()
	s := begin(t, minicluster.Options{})
	s.read(transcript)
	s.addAgent(options)
	return s
}

func (s *scenario) addAgent(options minicluster.AgentOptions) *minicluster.Agent {
	s.t.Helper()
	options.Layout = minicluster.AttributeFile
	a, err := s.AddAgent(s.ctx, options)
	s.check(err)
	s.urls[a.Name] = a.URL
	if s.agent == nil {
		s.agent, s.agentID = a, must(a.Info(s.ctx)).ID
		s.masterID = strings.TrimSuffix(s.agentID, "-S0")
	}
	return a
}

func (s *scenario) addDisk(name string) string {
	s.t.Helper()
	root, err := s.AddDisk(name)
	if errors.Is(err, errors.ErrUnsupported) {
		s.t.Skip(err)
	}
	s.check(err)
	s.renames = append(s.renames, "/mnt/"+name, root)
	return root
}

func (s *scenario) addFramework(options minicluster.FrameworkOptions) *minicluster.Framework {
	s.t.Helper()
	options.FailoverTimeout = 10 * time.Minute
	f, err := s.AddFramework(s.ctx, options)
	s.check(err)
	return f
}

// sized is a task as the transcripts have them.
func sized(id string) minicluster.TaskOptions {
	return minicluster.TaskOptions{ID: id, Name: id, CPUs: 1, Mem: 64}
}

func (s *scenario) launch(f *minicluster.Framework, options minicluster.TaskOptions) *minicluster.Task {
	s.t.Helper()
	task, err := f.Launch(s.ctx, options)
	s.check(err)
	return task
}

func (s *scenario) setFlag(name, value string) {
	s.t.Helper()
	s.check(os.WriteFile(filepath.Join(s.agent.FlagDir, name), []byte(value+"\n"), 0o644))
}

func (s *scenario) checkpointPath() string {
	return filepath.Join(s.agent.WorkDir, "meta/slaves/latest/slave.info")
}

// setCheckpoint replaces the "attributes" or "resources" in slave.info.
func (s *scenario) setCheckpoint(name, value string) {
	s.t.Helper()
	field := map[string]protowire.Number{"resources": 3, "attributes": 5}[name]
	var body []byte
	for rest := must(os.ReadFile(s.checkpointPath()))[4:]; len(rest) > 0; {
		number, _, size := protowire.ConsumeField(rest)
		if number != field {
			body = append(body, rest[:size]...)
		}
		rest = rest[size:]
	}
	add := func(entry []byte) {
		body = protowire.AppendBytes(protowire.AppendTag(body, field, protowire.BytesType), entry)
	}
	if name == "attributes" {
		for _, attribute := range mesospb.FromAttributes(must(attributes.Parse(value))) {
			add(must(attribute.Marshal()))
		}
	} else {
		for _, r := range must(mesospb.FromResources(must(resources.Parse(value, "*")))) {
			add(must(r.Marshal()))
		}
	}
	s.check(os.WriteFile(s.checkpointPath(), append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...), 0o600))
}

func (s *scenario) restart() {
	s.t.Helper()
	err := s.agent.Restart(s.ctx)
	if err != nil && strings.Contains(err.Error(), "Failed to rename target resources") {
		err = s.agent.Restart(s.ctx) // the stop came as it was storing an operation's status
	}
	s.check(err)
}

func (s *scenario) softRestart(name, value string) {
	s.t.Helper()
	s.check(s.agent.Stop())
	s.setFlag(name, value)
	s.setCheckpoint(name, value)
	s.restart()
}

// failedRestart restarts an agent that is expected to exit, and sees how it did.
func (s *scenario) failedRestart() func() seen {
	s.t.Helper()
	s.check(s.agent.Stop())
	before := len(s.agent.Log())
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	status, err := s.agent.Run(ctx)
	s.check(err)
	log := s.agent.Log()[before:]
	return func() seen {
		return seen{"exit": status, "says": strings.TrimSpace(regexp.MustCompile(`EXIT with.*`).FindString(log)), "log": log}
	}
}

// look sees the agent as the master has it, and a task if there is one, and whatever else is given.
func (s *scenario) look(task *minicluster.Task, more ...func() seen) func() seen {
	return func() seen {
		info, err := s.agent.Info(s.ctx)
		all := seen{
			"listed": err == nil, "same_id": info.ID == s.agentID, "attributes": info.Attributes.Map(),
			"active": info.Active, "deactivated": info.GetDeactivated(), "drain_info": info.DrainInfo, "drain": info.DrainInfo,
			"total": brief(info.Total), "resources": brief(info.Total), "allocated": brief(info.Allocated),
		}
		if own, err := s.agent.Call(s.ctx, &agent.Call{Type: agent.Call_GET_AGENT}); err == nil {
			all["drain_config_on_agent"] = own.GetAgent.DrainConfig != nil
		}
		if task != nil {
			all["task_alive"], all["task_states"], all["states"] = task.Alive(), states(task), states(task)
		}
		for _, look := range more {
			maps.Copy(all, look())
		}
		return all
	}
}

// offer is a framework's next offer of the agent.
func (s *scenario) offer(f *minicluster.Framework) minicluster.Offer {
	s.t.Helper()
	offer, err := f.WaitOffer(s.ctx, s.agent.Name, nil)
	s.check(err)
	return offer
}

func (s *scenario) offered(f *minicluster.Framework) func() seen {
	return func() seen { return seen{"resources": brief(s.offer(f).Resources)} }
}

func states(task *minicluster.Task) (history [][2]any) {
	for _, status := range task.Statuses() {
		history = append(history, [2]any{status.GetState().String(), status.Reason})
	}
	return history
}

// brief prints resources as the transcripts' observations do.
func brief(list resources.List) []string {
	texts := []string{}
	for _, r := range list {
		role := "*"
		if len(r.Reservations) > 0 {
			role = map[bool]string{false: "S:", true: "D:"}[r.Reservations[0].Dynamic] + r.Role()
		}
		text := r.Name + "(" + role + ")"
		if r.Volume != "" {
			text += "[volume]"
		}
		if r.Disk != nil {
			text += "[" + r.Disk.Kind + "]"
		}
		if r.Value.Kind == attributes.Ranges {
			texts = append(texts, fmt.Sprintf("%s:[{'begin': %d, 'end': %d}]", text, r.Value.Ranges[0].Begin, r.Value.Ranges[0].End))
		} else {
			texts = append(texts, fmt.Sprintf("%s:%.1f", text, r.Value.Scalar))
		}
	}
	slices.Sort(texts)
	return texts
}

// aimAt puts the container of an executor into the transcript's next line, a KILL_CONTAINER.
func (s *scenario) aimAt(executor string) {
	s.t.Helper()
	recorded := regexp.MustCompile(uuid).FindString(s.lines[0])
	for _, c := range must(s.agent.Call(s.ctx, &agent.Call{Type: agent.Call_GET_CONTAINERS})).GetContainers.Containers {
		if *c.ExecutorID == (mesos.ExecutorID{Value: executor}) {
			s.renames = append(s.renames, recorded, c.ContainerID.Value)
		}
	}
}

func (s *scenario) failOver() {
	s.t.Helper()
	s.check(s.KillMaster(s.ctx))
	s.check(s.StartMaster(s.ctx))
}
