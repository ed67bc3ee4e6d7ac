package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These only turn a hang into a failure. No test measures time.
const (
	patience      = 2 * time.Minute
	buildPatience = 15 * time.Minute
)

// A process is a child of the test. Its output goes to files, so it can be read at any moment.
type process struct {
	t       *testing.T
	command *exec.Cmd
	input   io.WriteCloser
	dir     string
	ended   chan struct{}
	limit   time.Duration
	cleared bool // It did its job, so a failed test need not show its output.
}

func start(t *testing.T, path string, args ...string) *process {
	t.Helper()
	return startCommand(t, exec.Command(path, args...))
}

func startCommand(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	p := &process{t: t, command: command, dir: t.TempDir(), ended: make(chan struct{}), limit: patience}
	for name, stream := range map[string]*io.Writer{"stdout": &command.Stdout, "stderr": &command.Stderr} {
		file, err := os.Create(filepath.Join(p.dir, name))
		check(t, err)
		defer file.Close()
		if *stream == nil {
			*stream = file
		}
	}
	var err error
	p.input, err = command.StdinPipe()
	check(t, err)
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	// A group of its own lets a failed test end chanwatch together with the program that it started.
	command.SysProcAttr.Setpgid = true
	check(t, command.Start())
	if onlyComputes(command) {
		syscall.Setpriority(syscall.PRIO_PGRP, command.Process.Pid, 10)
	}
	go func() {
		defer close(p.ended)
		command.Wait()
	}()
	t.Cleanup(p.cleanUp)
	return p
}

// Tests run side by side, so builds and analyses must give way to the programs that are being watched.
func onlyComputes(command *exec.Cmd) bool {
	return len(command.Args) > 1 && !slices.Contains(command.Args, "-exec") && (filepath.Base(command.Path) == "go" ||
		slices.Contains([]string{"check", "infer", "project", "protocol"}, command.Args[1]))
}

func (p *process) cleanUp() {
	if !p.hasEnded() {
		syscall.Kill(-p.command.Process.Pid, syscall.SIGKILL)
		<-p.ended
	}
	if p.t.Failed() && !p.cleared {
		p.t.Logf("%s\nended with: %v\nstdout:\n%.4000s\nstderr:\n%.8000s",
			p.command, p.command.ProcessState, p.stdout(), p.stderr())
	}
}

func (p *process) pid() string    { return strconv.Itoa(p.command.Process.Pid) }
func (p *process) name() string   { return filepath.Base(p.command.Path) }
func (p *process) stdout() string { return readFile(p.t, filepath.Join(p.dir, "stdout")) }
func (p *process) stderr() string { return readFile(p.t, filepath.Join(p.dir, "stderr")) }

func (p *process) hasEnded() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// await polls until the condition holds, and fails if the process ends first.
func (p *process) await(what string, condition func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(p.limit); ; time.Sleep(20 * time.Millisecond) {
		ended := p.hasEnded()
		switch {
		case condition():
			return
		case ended:
			p.t.Fatalf("%s ended while the test waited for %s", p.name(), what)
		case time.Now().After(deadline):
			p.t.Fatalf("waited %v on %s for %s", p.limit, p.name(), what)
		}
	}
}

// awaitLine returns the rest of the first line of standard output that has the prefix.
func (p *process) awaitLine(prefix string) (rest string) {
	p.t.Helper()
	p.await(fmt.Sprintf("the line %q", prefix), func() bool {
		for line := range strings.Lines(p.stdout()) {
			if strings.HasPrefix(line, prefix) && strings.HasSuffix(line, "\n") {
				rest = line[len(prefix) : len(line)-1]
				return true
			}
		}
		return false
	})
	return rest
}

func (p *process) tell(lines ...string) {
	p.t.Helper()
	_, err := io.WriteString(p.input, strings.Join(lines, "\n")+"\n")
	check(p.t, err)
}

func (p *process) signal(signal syscall.Signal) {
	p.t.Helper()
	check(p.t, p.command.Process.Signal(signal))
}

// finish ends the process's input, which stops the programs in tests/services, and waits for it.
func (p *process) finish() syscall.WaitStatus {
	p.t.Helper()
	p.input.Close()
	p.await("its end", p.hasEnded)
	return p.command.ProcessState.Sys().(syscall.WaitStatus)
}

func (p *process) wantExit(status int) {
	p.t.Helper()
	if p.finish().ExitStatus() != status {
		p.t.Errorf("%s ended with %v, want exit status %d", p.name(), p.command.ProcessState, status)
	}
}

// succeed runs a slow command that the rest of the test depends on.
func succeed(t *testing.T, path string, args ...string) *process {
	t.Helper()
	p := start(t, path, args...)
	p.limit = buildPatience
	if p.finish().ExitStatus() != 0 {
		t.Fatalf("%s ended with %v", p.name(), p.command.ProcessState)
	}
	p.cleared = true
	return p
}

func wantText(t *testing.T, what, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%s lacks %q", what, part)
		}
	}
}
