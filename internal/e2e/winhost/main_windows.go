// Command winhost is each program of a Mesos host on Windows, for the tests that
// run under Wine. The name of its file says which.
package main

import (
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"

	"github.com/attrctl/attrctl/internal/sim/mesossim"
	"github.com/attrctl/attrctl/internal/sim/mesossim/simexec"
	"github.com/attrctl/attrctl/internal/sim/proc"
	"github.com/attrctl/attrctl/internal/sys/textfile"
)

func main() {
	self := must(os.Executable())
	switch dir, name := filepath.Split(self); name {
	case "wrapper.exe":
		w := wrapper{dir: dir}
		check(textfile.ReadYAML(filepath.Join(dir, "wrapper.yaml"), &w))
		check(svc.Run("wrapper", w))
	case "mesos-executor.exe":
		simexec.Run(simexec.Command)
	case "sh.exe":
		task()
	default:
		mesossim.Agent(os.Args[1:], []string{filepath.Join(dir, "mesos-executor.exe")})
	}
}

// task shows that it lives by listening at the address that it leaves in its sandbox.
func task() {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	check(os.WriteFile("address", []byte(l.Addr().String()), 0o644))
	for {
		check(must(l.Accept()).Close())
	}
}

// A wrapper is a service that runs the agent. Like NSSM as it comes, it kills all
// of the agent's descendants when it is stopped, and when the agent exits.
type wrapper struct {
	Command []string
	// Restart starts the agent again at once. Otherwise the service ends with it.
	Restart bool
	// Job puts the agent in a job object that dies with the wrapper.
	Job bool

	dir string
}

func (w wrapper) Execute(_ []string, requests <-chan svc.ChangeRequest, status chan<- svc.Status) (bool, uint32) {
	for {
		agent, exited := w.launch(), make(chan error, 1)
		go func() { exited <- agent.Wait() }()
		status <- svc.Status{State: svc.Running, Accepts: svc.AcceptStop}
		select {
		case <-requests:
			killTree(uint32(agent.Process.Pid))
			return false, 0
		case <-exited:
			if killTree(uint32(agent.Process.Pid)); !w.Restart {
				return true, uint32(agent.ProcessState.ExitCode())
			}
		}
	}
}

func (w wrapper) launch() *exec.Cmd {
	output := must(os.OpenFile(filepath.Join(w.dir, "agent.log"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644))
	defer output.Close()
	cmd := exec.Command(w.Command[0], w.Command[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "PATH="+w.dir), output, output
	check(cmd.Start())
	if w.Job {
		job := must(windows.CreateJobObject(nil, nil))
		var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
		limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
		must(windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))))
		check(cmd.Process.WithHandle(func(h uintptr) { check(windows.AssignProcessToJobObject(job, windows.Handle(h))) }))
	}
	return cmd
}

func killTree(pid uint32) {
	snapshot := must(windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0))
	defer func() { check(windows.CloseHandle(snapshot)) }()
	_ = proc.Signal(int(pid), syscall.SIGKILL) // it may have exited
	row := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(snapshot, &row); err == nil; err = windows.Process32Next(snapshot, &row) {
		if row.ParentProcessID == pid {
			killTree(row.ProcessID)
		}
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
