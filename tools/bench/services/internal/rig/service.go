package rig

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// A Service is a running Program, under its own load.
type Service struct {
	*Process
	// Binary is a copy that only this process runs. A uprobe belongs to a file, and older releases of bpftrace set it
	// in every process that maps the file, whatever pid they are given.
	Binary string

	model    string
	commands io.Writer
	pipe     *os.File
	answers  *bufio.Reader
}

// Launch returns once the service's load has begun.
func (p Program) Launch() *Service {
	directory := Must(os.MkdirTemp(scratch, p.Name))
	s := &Service{Binary: filepath.Join(directory, p.Name), model: p.model}
	run(exec.Command("cp", p.binary, s.Binary))

	reader, writer, err := os.Pipe()
	Check(err)
	command := exec.Command(s.Binary)
	command.Env = append(os.Environ(), "TMPDIR="+directory)
	command.Stdout = writer
	s.commands, s.pipe, s.answers = Must(command.StdinPipe()), reader, bufio.NewReader(reader)
	s.Process = Start(command)
	writer.Close()
	s.Ask("count")
	return s
}

// Ask sends one of the harness's commands, and returns how many requests have been served.
func (s *Service) Ask(command string) (served int64) {
	Check(s.pipe.SetReadDeadline(time.Now().Add(patience)))
	_, err := fmt.Fprintln(s.commands, command)
	if err == nil {
		_, err = fmt.Fscanln(s.answers, &served)
	}
	if err != nil {
		s.Fail("no answer to %q: %v", command, err)
	}
	return served
}

// Close ends the service, stopped or not, removes its files, and passes on what it logged.
func (s *Service) Close() {
	s.End(syscall.SIGKILL)
	s.pipe.Close()
	fmt.Fprint(os.Stderr, s.Output())
	Check(os.RemoveAll(filepath.Dir(s.Binary)))
}
