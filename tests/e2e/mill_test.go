package e2e

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var mill = programIn("../services/mill")

// anyPause keeps a busy machine from turning a proof into a suspicion.
const anyPause = "--max-pause=1m"

func millHang(t *testing.T) claim  { return mill.claimAt(t, "partial-deadlock", "at: hang") }
func millFault(t *testing.T) claim { return mill.claimAt(t, "send-on-closed", "at: send") }

func startMill(t *testing.T, orders ...string) *process {
	t.Helper()
	needProbes(t)
	target := startReady(t, mill.binary(t))
	for _, order := range orders {
		target.order(order)
	}
	return target
}

// watching says that chanwatch's probes are in place.
func (p *process) watching() bool { return strings.Contains(p.stderr(), "watching process") }

func watchMill(t *testing.T, target *process, options ...string) *monitor {
	t.Helper()
	m := attach(t, target, append(options, anyPause)...)
	m.await("its probes", m.watching)
	return m
}

// wantBothFaultsFound needs probes for one fault, and a pause and a heap walk for the other.
func (m *monitor) wantBothFaultsFound(target *process) {
	m.t.Helper()
	target.tell("fault", "hang")
	m.awaitProven("send-on-closed")
	m.awaitProven("partial-deadlock")
}

// catchMoment is await for a state that may last under a millisecond.
func (p *process) catchMoment(what string, condition func() bool) {
	p.t.Helper()
	p.await(what, func() bool {
		for range 1000 {
			if condition() {
				return true
			}
			time.Sleep(100 * time.Microsecond)
		}
		return false
	})
}

// statusField reads /proc/TASK/status. It is empty once the task has gone.
func statusField(task, name string) string {
	status, _ := os.ReadFile(filepath.Join("/proc", task, "status"))
	_, rest, _ := strings.Cut(string(status), "\n"+name+":")
	value, _, _ := strings.Cut(rest, "\n")
	return strings.TrimSpace(value)
}

func isPaused(pid string) bool  { return strings.HasPrefix(statusField(pid, "State"), "t") }
func isStopped(pid string) bool { return strings.HasPrefix(statusField(pid, "State"), "T") }

func threadsOf(t *testing.T, pid string) (tasks []string) {
	t.Helper()
	entries, err := os.ReadDir(filepath.Join("/proc", pid, "task"))
	check(t, err)
	for _, entry := range entries {
		tasks = append(tasks, filepath.Join(pid, "task", entry.Name()))
	}
	return tasks
}

func wantNoThreadHeld(t *testing.T, pid string) {
	t.Helper()
	for _, task := range threadsOf(t, pid) {
		if tracer := statusField(task, "TracerPid"); tracer != "0" && tracer != "" || isPaused(task) || isStopped(task) {
			t.Fatalf("thread %s is %s, and its tracer is %s", task, statusField(task, "State"), tracer)
		}
	}
}

// isProbed compares the code in a process's memory with that in its file, which must not be a PIE.
func isProbed(t *testing.T, pid string) bool {
	t.Helper()
	file, err := elf.Open(filepath.Join("/proc", pid, "exe"))
	check(t, err)
	defer file.Close()
	memory, err := os.Open(filepath.Join("/proc", pid, "mem"))
	check(t, err)
	defer memory.Close()
	for _, segment := range file.Progs {
		if segment.Type != elf.PT_LOAD || segment.Flags&elf.PF_X == 0 {
			continue
		}
		built, loaded := make([]byte, segment.Filesz), make([]byte, segment.Filesz)
		_, err = io.ReadFull(segment.Open(), built)
		check(t, err)
		_, err = memory.ReadAt(loaded, int64(segment.Vaddr))
		check(t, err)
		if !bytes.Equal(built, loaded) {
			return true
		}
	}
	return false
}

// wantLeftAlone checks a mill after chanwatch has gone. Its pid differs from the process's if that is a wrapper.
func wantLeftAlone(target *process, pid string) {
	target.t.Helper()
	wantNoThreadHeld(target.t, pid)
	// Some kernels release a dead process's links in the background.
	target.await("the removal of every probe", func() bool { return !isProbed(target.t, pid) })
	target.order("work")
}

func wantMillUnharmed(target *process) {
	target.t.Helper()
	wantLeftAlone(target, target.pid())
	target.wantExit(0)
}
