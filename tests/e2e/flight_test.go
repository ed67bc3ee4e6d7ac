package e2e

import (
	"strings"
	"syscall"
	"testing"
)

func (m *monitor) awaitWindows(count int) {
	m.t.Helper()
	m.await("the window", func() bool { return strings.Count(m.stderr(), "wrote the recent past") >= count })
}

func TestFlightRecorderKeepsABoundedWindow(t *testing.T) {
	t.Parallel()
	const window = 64 << 10
	target, trace := startMill(t), tracePath(t)
	m := watchMill(t, target, "--budget", "unlimited", "--model", mill.model(t), "--record", trace, "--record-last", "64KiB")
	if sizeOf(trace) >= 0 {
		t.Fatal("the file is there before any reason to write it")
	}
	m.signal(syscall.SIGUSR1)
	m.awaitWindows(1)
	first := sizeOf(trace)
	replay(t, trace).conclude().wantExactly(t)

	// A proof takes several looks, in which the mill makes far more events than the window holds.
	target.tell("hang")
	m.awaitProven("partial-deadlock")
	m.awaitWindows(2)
	if grown := sizeOf(trace) - first; grown > window+window/4 {
		t.Errorf("a window of %d bytes took %d", window, grown)
	}
	target.order("work")
	target.wantExit(0)
	live, r := m.conclude(), replay(t, trace).conclude()
	r.wantExactly(t, millHang(t))
	if len(r.summary.Defects) > 0 || r.summary.Steps == 0 || r.summary.Events > live.summary.Events {
		t.Errorf("want a whole trace of some of the %d events, got %+v", live.summary.Events, r.summary)
	}
}

func TestFlightRecorderWritesOnACrashAndNotOnACleanExit(t *testing.T) {
	t.Parallel()
	for order, crashes := range map[string]bool{"exit 0": false, "exit 3": true, "nonsense": true} {
		t.Run(order, func(t *testing.T) {
			ran, attached := tracePath(t), tracePath(t)
			target := startReady(t, puppet.binary(t))
			watcher := attach(t, target, "--record", attached, "--record-last", "1MiB")
			watcher.await("its start", watcher.watching)
			runner := run(t, "--record", ran, "--record-last", "1MiB", puppet.binary(t))
			for _, p := range []*process{target, runner.process} {
				p.tell("close", order)
			}
			runner.finish()
			watcher.conclude()
			for _, trace := range []string{ran, attached} {
				if crashes && replay(t, trace).conclude().summary.Events == 0 {
					t.Error("the trace lacks the last events")
				}
			}
			// Before Linux 6.15, attach may not learn the status, and then writes.
			if !crashes && sizeOf(ran) >= 0 {
				t.Error("a clean run left a trace")
			}
		})
	}
}

func TestFlightRecorderKeepsItsSignalFromTheProgram(t *testing.T) {
	t.Parallel()
	trace := tracePath(t)
	m := run(t, "--record", trace, "--record-last", "1MiB", puppet.binary(t))
	m.order("catch")
	writeFile(t, trace, "made meanwhile")
	m.signal(syscall.SIGUSR1)
	m.awaitWindows(1)
	m.conclude()
	if r := replay(t, trace+".2").conclude(); r.summary.Pauses == 0 || strings.Contains(m.stdout(), "caught") {
		t.Errorf("want a consistent look, and no signal for the program, got %+v", r.summary)
	}
	if readFile(t, trace) != "made meanwhile" {
		t.Error("a file was overwritten")
	}
}
