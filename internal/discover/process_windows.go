package discover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc/mgr"
)

func processes(context.Context) (all []Process, err error) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(snapshot)
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		p := Process{PID: int(entry.ProcessID), Parent: int(entry.ParentProcessID)}
		if p.Args, _ = commandLine(entry.ProcessID); len(p.Args) == 0 {
			p.Args = []string{windows.UTF16ToString(entry.ExeFile[:])}
		}
		all = append(all, p)
	}
	if errors.Is(err, windows.ERROR_NO_MORE_FILES) {
		err = nil
	}
	return all, err
}

func commandLine(pid uint32) ([]string, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, pid)
	if err != nil {
		return nil, err
	}
	defer windows.CloseHandle(process)
	// The answer is a header, and then the text that it points at.
	var line struct {
		windows.NTUnicodeString
		_ [1 << 15]uint16
	}
	if err := windows.NtQueryInformationProcess(process, windows.ProcessCommandLineInformation, unsafe.Pointer(&line), uint32(unsafe.Sizeof(line)), nil); err != nil {
		return nil, err
	}
	return windows.DecomposeCommandLine(line.String())
}

// inspect finds the service whose process is nearest above the agent. Windows
// has no call that reads another process's environment.
func inspect(_ context.Context, h *Host) error {
	if _, err := commandLine(uint32(h.Agent.PID)); err != nil {
		return fmt.Errorf("read the agent's command line: %w; run this as an administrator", err)
	}
	m, err := mgr.Connect()
	if err != nil {
		return fmt.Errorf("open the service manager: %w; run this as an administrator", err)
	}
	defer m.Disconnect()
	names, err := m.ListServices()
	if err != nil {
		return fmt.Errorf("list services: %w", err)
	}
	hosted := map[int][]string{}
	for _, name := range names {
		if s, err := m.OpenService(name); err == nil {
			if status, err := s.Query(); err == nil && status.ProcessId != 0 {
				hosted[int(status.ProcessId)] = append(hosted[int(status.ProcessId)], name)
			}
			s.Close()
		}
	}
	for _, p := range slices.Concat([]Process{h.Agent}, h.Ancestors) {
		if names := hosted[p.PID]; len(names) == 1 {
			h.Unit = Unit{Name: names[0], MainPID: p.PID}
			break
		}
	}
	return nil
}
