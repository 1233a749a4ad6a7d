package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc/mgr"

	"github.com/attrctl/attrctl/internal/sys/backoff"
	"github.com/attrctl/attrctl/internal/sys/ps"
)

const (
	agentImage = "mesos-agent.exe"
	// consoleImage is never ended: that would be a console event.
	consoleImage = "conhost.exe"
)

// shells may stand between a wrapper and its agent.
var shells = []string{"cmd.exe", "powershell.exe", "pwsh.exe"}

var errGone = errors.New("its process has just ended")

// A process is held open, so that its ID cannot come to mean another.
type process struct {
	pid     uint32
	image   string
	handle  windows.Handle
	created int64
}

func openProcess(pid uint32, image string) (*process, error) {
	h, err := windows.OpenProcess(windows.PROCESS_TERMINATE|windows.PROCESS_QUERY_INFORMATION|windows.SYNCHRONIZE, false, pid)
	if errors.Is(err, windows.ERROR_INVALID_PARAMETER) {
		return nil, errGone
	} else if err != nil {
		return nil, fmt.Errorf("open process %d: %w", pid, err)
	}
	var created, unused windows.Filetime
	if err := windows.GetProcessTimes(h, &created, &unused, &unused, &unused); err != nil {
		return nil, errors.Join(err, windows.CloseHandle(h))
	}
	return &process{pid, image, h, created.Nanoseconds()}, nil
}

func (p *process) close() { _ = windows.CloseHandle(p.handle) }

func (p *process) ended() (bool, error) {
	event, err := windows.WaitForSingleObject(p.handle, 0)
	return event == windows.WAIT_OBJECT_0, err
}

var isProcessInJob = windows.NewLazySystemDLL("kernel32.dll").NewProc("IsProcessInJob")

// inJob is also true if that cannot be learned.
func (p *process) inJob() bool {
	var in int32
	ok, _, _ := isProcessInJob.Call(uintptr(p.handle), 0, uintptr(unsafe.Pointer(&in)))
	return ok == 0 || in != 0
}

// A wrapper is a service's process and its descendants, parents first, down to
// the agent and no further.
type wrapper struct {
	members []*process
}

func openWrapper(ctx context.Context, h *mgr.Service, pid uint32) (*wrapper, error) {
	root, err := openProcess(pid, "")
	if err != nil {
		return nil, err
	}
	w := &wrapper{[]*process{root}}
	config, configErr := basicConfig(h)
	// The ID may have passed to another process before we held it.
	status, statusErr := h.Query()
	switch err = errors.Join(configErr, statusErr); {
	case err != nil:
	case status.ProcessId != pid:
		err = errGone
	case config.ServiceType&windows.SERVICE_WIN32_SHARE_PROCESS != 0:
		err = errors.New("it shares its process with other services, as no wrapper does; check agent.service.name")
	default:
		err = w.findDescendants(ctx)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *wrapper) close() {
	for _, p := range w.members {
		p.close()
	}
}

func (w *wrapper) findDescendants(ctx context.Context) error {
	table, err := ps.List(ctx)
	if err != nil {
		return fmt.Errorf("list processes: %w", err)
	}
	for i := 0; i < len(w.members); i++ {
		parent := w.members[i]
		for _, row := range table {
			pid, image := uint32(row.PID), strings.ToLower(row.Image)
			known := func(p *process) bool { return p.pid == pid }
			if uint32(row.Parent) != parent.pid || parent.image == agentImage || image == consoleImage || slices.ContainsFunc(w.members, known) {
				continue
			}
			switch child, err := openProcess(pid, image); {
			case errors.Is(err, errGone):
			case err != nil:
				return err
			case child.created < parent.created:
				// It is the orphan of an earlier process with that ID, such as an executor.
				child.close()
			default:
				w.members = append(w.members, child)
			}
		}
	}
	return nil
}

func (w *wrapper) agent() *process {
	if i := slices.IndexFunc(w.members, func(p *process) bool { return p.image == agentImage }); i >= 0 {
		return w.members[i]
	}
	return nil
}

// understood reports whether no member can be an executor: the agent is among
// them, or they are all waiting to start one.
func (w *wrapper) understood() bool {
	return w.agent() != nil || !slices.ContainsFunc(w.members[1:], func(p *process) bool { return !slices.Contains(shells, p.image) })
}

// terminate ends each member before its children, so that none sees a child exit.
func (w *wrapper) terminate(ctx context.Context) error {
	for i := 0; i < len(w.members); i++ {
		p := w.members[i]
		// One that is exiting by itself refuses this, so only the outcome counts.
		refusal := windows.TerminateProcess(p.handle, 1)
		if err := backoff.Until(ctx, statePoll, p.ended); err != nil {
			return fmt.Errorf("end process %d: %w", p.pid, errors.Join(refusal, err))
		}
		if i == len(w.members)-1 {
			// A member may have started the agent just before it ended.
			if err := w.findDescendants(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}
