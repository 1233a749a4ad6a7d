package ps

import (
	"context"
	"errors"
	"unsafe"

	"golang.org/x/sys/windows"
)

// List returns every process. A parent that has ended keeps its place, and its ID
// may since have been given to another.
func List(context.Context) (all []Process, err error) {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return nil, err
	}
	defer func() { _ = windows.CloseHandle(snapshot) }()
	row := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(snapshot, &row); err == nil; err = windows.Process32Next(snapshot, &row) {
		all = append(all, Process{int(row.ProcessID), int(row.ParentProcessID), windows.UTF16ToString(row.ExeFile[:])})
	}
	if !errors.Is(err, windows.ERROR_NO_MORE_FILES) {
		return nil, err
	}
	return all, nil
}

// Args returns a process's command line.
func Args(pid int) ([]string, error) {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, uint32(pid))
	if err != nil {
		return nil, err
	}
	defer func() { _ = windows.CloseHandle(process) }()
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

// Env fails: Windows has no call that reads another process's environment.
func Env(int) ([]string, error) { return nil, errors.ErrUnsupported }
