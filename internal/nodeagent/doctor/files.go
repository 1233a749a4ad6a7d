package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/attrctl/attrctl/agentcfg"
	"github.com/attrctl/attrctl/attributes"
	"github.com/attrctl/attrctl/change"
	"github.com/attrctl/attrctl/internal/api"
	"github.com/attrctl/attrctl/internal/sys/atomicfile"
	"github.com/attrctl/attrctl/internal/sys/diskspace"
	"github.com/attrctl/attrctl/restart"
)

const seeInit = "`nodeagent init --print` shows what the running agent uses."

func (e *exam) checkLayout(ctx context.Context) {
	c := e.config.Agent.Config
	if process, ok := e.process(ctx); ok {
		if err := process.Overridden(c); err != nil {
			e.fail(err, "Correct agent.config, or the way that the agent is started. "+seeInit+"\n"+process.Advice())
			return
		}
	}
	layout := agentcfg.ForAnyAgent(e.host.Layout)
	if e.agent != nil {
		layout = agentcfg.ForAgent(e.host.Layout, e.agent.Flags)
	}
	// An edit is only a list of files, so one can be tried without harm.
	_, err := layout.Read()
	var files []agentcfg.File
	if err == nil {
		files, err = layout.Edit(agentcfg.Edit{Attributes: attributes.Patch{"nodeagent_doctor": {"trial"}}})
	}
	if err != nil {
		e.fail(err, "Fix that file, or correct agent.config. "+seeInit)
		return
	}
	for _, f := range files {
		e.writes = append(e.writes, filepath.Dir(f.Path))
	}
	e.layoutOK = true
	e.ok("%s at %s can be read and edited", c.Layout, cmp.Or(c.Path, c.Attributes))
}

func (e *exam) checkDrift(ctx context.Context) {
	if !e.checkpointOK || !e.layoutOK {
		e.skip("needs the checkpoint and the layout")
		return
	}
	st, err := e.status(ctx)
	switch {
	case err != nil:
		e.fail(err, "Make room in the directory for temporary files.")
	case len(st.Drift) > 0:
		e.fail(errors.New(strings.Join(st.Drift, "\n")), "Undo the edit, or accept it with `nodeagent apply`. If nobody made one, agent.config is wrong: "+seeInit)
	case e.needsAgent():
	case st.Unfinished != "":
		e.skip("a change is unfinished")
	case st.Problem != "":
		e.fail(errors.New(st.Problem), "No change can be made until that is fixed; `nodeagent status` shows it too.")
	default:
		e.ok("the files give what the agent runs with")
	}
}

// status runs on a copy of the state, since Status keeps notes there.
func (e *exam) status(ctx context.Context) (change.Status, error) {
	scratch, err := os.MkdirTemp("", "nodeagent-doctor-")
	if err != nil {
		return change.Status{}, err
	}
	defer os.RemoveAll(scratch)
	entries, err := os.ReadDir(e.host.StateDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return change.Status{}, err
	}
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".json" && name != "credential.json" {
			data, err := os.ReadFile(filepath.Join(e.host.StateDir, name))
			if err == nil {
				err = os.WriteFile(filepath.Join(scratch, name), data, 0o600)
			}
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return change.Status{}, err
			}
		}
	}
	copied := &restart.Host{Agent: e.host.Agent, Layout: e.host.Layout, Service: e.host.Service, WorkDir: e.host.WorkDir, LogFile: e.host.LogFile, StateDir: scratch}
	st := copied.Status(ctx)
	st.Problem = strings.ReplaceAll(st.Problem, scratch, e.host.StateDir)
	for i, drift := range st.Drift {
		st.Drift[i] = strings.ReplaceAll(drift, scratch, e.host.StateDir)
	}
	return st, nil
}

func (e *exam) checkJournal(context.Context) {
	switch id, err := e.host.Unfinished(); {
	case err != nil:
		e.fail(err, "Run the release that wrote it. Move a damaged journal aside only once the agent runs and is active at the master.")
	case id != "":
		e.warn("change "+id+" is running, or was interrupted", "A running nodeagent finishes it. If none runs, start it, or run `nodeagent apply`.")
	default:
		e.ok("no change is unfinished")
	}
}

// directories returns each directory that a change writes in. For a state directory that
// is yet to be made, that is the one in which it would be.
func (e *exam) directories() []string {
	state := e.host.StateDir
	for filepath.Dir(state) != state {
		if _, err := os.Stat(state); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		state = filepath.Dir(state)
	}
	return slices.Compact(slices.Sorted(slices.Values(append([]string{state}, e.writes...))))
}

func (e *exam) checkPermissions(context.Context) {
	for _, dir := range e.directories() {
		if err := atomicfile.Writable(dir); err != nil {
			e.add(api.VerdictProblem, fmt.Sprintf("cannot write in %s: %v", dir, err), asRoot+" It must be a directory, on a file system that is not read-only.")
		}
	}
	// Windows keeps its permissions in ACLs, which the mode does not show.
	if runtime.GOOS != "windows" {
		if mode(e.path)&0o022 != 0 {
			e.warn(e.path+" can be written by others, and names commands that nodeagent runs", "chmod go-w "+e.path)
		}
		c := e.config
		for _, secret := range []string{c.StateDir, c.JoinTokenFile, c.Agent.CredentialFile, c.Agent.KeyFile, c.MasterAccess.CredentialFile, c.MasterAccess.KeyFile} {
			if mode(secret)&0o006 != 0 {
				e.warn(secret+" holds a secret, and is open to every user, tasks included", "chmod o-rwx "+secret)
			}
		}
	}
	e.okUnlessFound("the directories that a change writes in can be written")
}

// mode is zero for a file that is absent.
func mode(path string) fs.FileMode {
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return info.Mode()
}

func (e *exam) checkDisk(context.Context) {
	for _, dir := range e.directories() {
		space, err := diskspace.Of(dir)
		if err != nil {
			e.warn(fmt.Sprintf("the free space in %s is not known: %v", dir, err), asRoot)
		} else if verdict, left := judgeSpace(space); verdict != api.VerdictOK {
			e.add(verdict, fmt.Sprintf("%s has %s", dir, left), "Free some space there. A change first stores the old and the new copy of each file.")
		}
	}
	e.okUnlessFound("there is room for the journal and the staged files")
}

// judgeSpace returns how fit a file system is for a change, and what it has left.
func judgeSpace(s diskspace.Space) (_ api.Verdict, left string) {
	left = fmt.Sprintf("only %d KiB free", s.Usable>>10)
	switch {
	case s.NoInodes:
		return api.VerdictProblem, "no inodes free"
	case s.Usable < 1<<20:
		return api.VerdictProblem, left
	case s.Usable < 64<<20:
		return api.VerdictWarning, left
	}
	return api.VerdictOK, ""
}
