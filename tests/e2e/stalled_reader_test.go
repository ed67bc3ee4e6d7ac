package e2e

import (
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// startUnread gives chanwatch one full pipe as both of its output streams, and returns the other end.
func startUnread(t *testing.T, args ...string) (*monitor, *os.File) {
	t.Helper()
	const setPipeSize, page = 1031, 4096
	reader, writer, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { reader.Close() })
	defer writer.Close()
	if _, _, errno := syscall.Syscall(syscall.SYS_FCNTL, writer.Fd(), setPipeSize, page); errno != 0 {
		t.Fatal(errno)
	}
	_, err = writer.WriteString(strings.Repeat("\n", page))
	check(t, err)
	json := writeFile(t, filepath.Join(t.TempDir(), "findings.jsonl"), "")
	command := exec.Command(chanwatch, append(args, anyPause, "--json", json)...)
	command.Stdout, command.Stderr = writer, writer
	return &monitor{startCommand(t, command), json, statusFindings}, reader
}

func TestAReaderThatStopsDoesNotStallWatch(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	m, _ := startUnread(t, "watch", "--cgroup", n.dir)
	for range 2 {
		each := n.start(puppet.binary(t))
		m.awaitNews("started", each)
		each.tell("hang")
		m.awaitProofIn(each, puppet.line(t, "at: hang"))
	}
	m.signal(syscall.SIGTERM)
	if r := m.conclude(); r.summary.Findings != 2 {
		t.Errorf("the summary is %+v", r.summary)
	}
}

func TestAReaderThatComesBackGetsEverything(t *testing.T) {
	t.Parallel()
	needProbes(t)
	target := startReady(t, puppet.binary(t))
	m, reader := startUnread(t, "attach", target.pid())
	target.tell("hang")
	m.awaitProven("partial-deadlock")
	target.wantExit(0)
	m.await("its summary", func() bool { return m.report().summary != nil })
	text, err := io.ReadAll(reader)
	check(t, err)
	wantText(t, "the output", string(text), "watching process", "will never wake", "1 finding")
	m.wantExit(statusFindings)
}
