package rig

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const patience = time.Minute

// A transcript is output that may be read while it is being written.
type transcript struct {
	mutex  sync.Mutex
	buffer bytes.Buffer
}

func (t *transcript) Write(text []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.buffer.Write(text)
}

func (t *transcript) String() string {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	return t.buffer.String()
}

// A Process is a child that cannot outlive the driver, even while it is stopped.
type Process struct {
	command *exec.Cmd
	output  transcript
	ended   chan struct{}
}

// Start keeps the command's standard error, and its standard output if that goes nowhere else.
func Start(command *exec.Cmd) *Process {
	p := &Process{command: command, ended: make(chan struct{})}
	command.Stderr = &p.output
	if command.Stdout == nil {
		command.Stdout = &p.output
	}
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	Check(command.Start())
	go func() {
		command.Wait() // The status stays in command.ProcessState.
		close(p.ended)
	}()
	return p
}

func (p *Process) Pid() int { return p.command.Process.Pid }

// Output is all that the process has written so far.
func (p *Process) Output() string { return p.output.String() }

// Fail ends the driver, and shows what the process had to say.
func (p *Process) Fail(format string, arguments ...any) {
	Check(fmt.Errorf("%s: %s\n%s", p.command, fmt.Sprintf(format, arguments...), p.Output()))
}

// Signal fails if the process has ended, since its figures would then mean nothing.
func (p *Process) Signal(signal syscall.Signal) {
	if err := p.command.Process.Signal(signal); err != nil {
		<-p.ended
		p.Fail("%v: %v", err, p.command.ProcessState)
	}
}

// Await returns once the process has written some text.
func (p *Process) Await(text string) {
	for begun := time.Now(); !strings.Contains(p.Output(), text); {
		select {
		case <-p.ended:
			p.Fail("%v before it wrote %q", p.command.ProcessState, text)
		case <-time.After(2 * time.Millisecond):
		}
		if time.Since(begun) > patience {
			p.Fail("did not write %q in %v", text, patience)
		}
	}
}

// End sends a signal, and waits for the process to exit.
func (p *Process) End(signal syscall.Signal) {
	p.Signal(signal)
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.Fail("did not exit in %v", patience)
	}
}

// run takes a command to a successful end, and returns its use of resources.
func run(command *exec.Cmd) *syscall.Rusage {
	p := Start(command)
	<-p.ended
	if !command.ProcessState.Success() {
		p.Fail("%v", command.ProcessState)
	}
	return command.ProcessState.SysUsage().(*syscall.Rusage)
}
