package e2e

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
)

// Go merges signals of one number that come together, so each round waits for the last.
func TestSignalsSentInAPauseAreDelivered(t *testing.T) {
	t.Parallel()
	signals := []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2}
	const rounds = 20
	target := startMill(t, "catch", "crowd 2000")
	m := watchMill(t, target, "--pause-every", "1ms", "--budget", "unlimited")
	caught := func() int { return strings.Count(target.stdout(), "caught: ") }
	for round := 1; round <= rounds; round++ {
		m.catchMoment("a pause", func() bool { return isPaused(target.pid()) })
		for _, signal := range signals {
			target.signal(signal)
		}
		target.await("every signal", func() bool { return caught() >= round*len(signals) })
	}
	m.signal(syscall.SIGINT)
	m.conclude().wantExactly(t)
	wantMillUnharmed(target)
	for _, signal := range signals {
		if count := strings.Count(target.stdout(), fmt.Sprintln("caught:", signal)); count != rounds {
			t.Errorf("%q arrived %d times, want %d", signal, count, rounds)
		}
	}
}

func TestTargetEndsAmongPauses(t *testing.T) {
	t.Parallel()
	watch := func(t *testing.T) (*monitor, *process) {
		target := startMill(t, "crowd 2000")
		m := watchMill(t, target, "--pause-every", "1ms")
		m.catchMoment("a pause", func() bool { return isPaused(target.pid()) })
		return m, target
	}
	t.Run("exit", func(t *testing.T) {
		m, target := watch(t)
		target.tell("exit 7")
		target.wantExit(7)
		m.conclude().wantExactly(t)
	})
	t.Run("SIGKILL", func(t *testing.T) {
		m, target := watch(t)
		target.signal(syscall.SIGKILL)
		if target.finish().Signal() != syscall.SIGKILL {
			t.Errorf("its parent saw it end with %v", target.command.ProcessState)
		}
		m.conclude().wantExactly(t)
	})
}

// The new program is the same file, so the kernel gives it the probes too.
func TestTargetExecs(t *testing.T) {
	t.Parallel()
	target := startMill(t)
	m := watchMill(t, target, "--pause-every", "1ms")
	target.tell("exec")
	target.awaitLine("done: fault")
	m.conclude().wantAtMost(t, millFault(t))
	wantText(t, "the warning", m.stderr(), "exec", "not monitored")
	wantMillUnharmed(target)
}

func TestTargetsChildrenAreLeftAlone(t *testing.T) {
	t.Parallel()
	target := startMill(t)
	m := watchMill(t, target, "--pause-every", "1ms")
	// Each has both faults.
	for range 5 {
		target.order("spawn")
	}
	target.order("fork")
	copied := target.awaitLine("forked: ")
	wantNoThreadHeld(t, copied)
	target.tell("hang")
	m.awaitProven("partial-deadlock")
	m.signal(syscall.SIGINT)
	m.conclude().wantExactly(t, millHang(t))
	target.await("the removal of the probes that the fork copied", func() bool { return !isProbed(t, copied) })
	wantMillUnharmed(target)
}

func TestAttachToAStoppedTarget(t *testing.T) {
	t.Parallel()
	target := startMill(t, "hang", "work")
	target.signal(syscall.SIGSTOP)
	allStopped := func() bool {
		for _, task := range threadsOf(t, target.pid()) {
			if !isStopped(task) {
				return false
			}
		}
		return true
	}
	target.await("its stop", allStopped)
	target.tell("flood 1")
	m := watchMill(t, target)
	m.awaitProven("partial-deadlock")
	m.signal(syscall.SIGINT)
	m.conclude().wantExactly(t, millHang(t))
	target.await("it to be stopped still", allStopped)
	if strings.Contains(target.stdout(), "done: flood") {
		t.Error("it ran while it should have been stopped")
	}
	target.signal(syscall.SIGCONT)
	wantMillUnharmed(target)
}

func TestAttachToATracedTarget(t *testing.T) {
	t.Parallel()
	debugger := run(t, "--no-probes", anyPause, "--", mill.binary(t))
	debugger.order("work")
	pid := debugger.child()
	tracer := statusField(pid, "TracerPid")
	m := startMonitor(t, "attach", statusFindings, []string{pid, anyPause})
	m.await("its probes", m.watching)
	debugger.tell("fault", "hang")
	m.awaitProven("send-on-closed")
	stuck := m.awaitFinding("a deadlock", func(f finding) bool { return f.Kind == "partial-deadlock" })
	if stuck.Certainty != "suspected" || !strings.Contains(stuck.Message, "already traced") {
		t.Errorf("want a suspicion that says why it is no proof, got %+v", stuck)
	}
	m.signal(syscall.SIGINT)
	m.conclude().wantExactly(t, millFault(t))
	if now := statusField(pid, "TracerPid"); now != tracer {
		t.Errorf("its tracer was %s, and is %s", tracer, now)
	}
	debugger.order("work")
	debugger.conclude().wantExactly(t, millHang(t))
}

func TestTwoMonitorsBothProve(t *testing.T) {
	t.Parallel()
	target := startMill(t)
	monitors := []*monitor{watchMill(t, target), watchMill(t, target)}
	target.tell("fault", "hang")
	for _, m := range monitors {
		m.awaitProven("send-on-closed")
		m.awaitProven("partial-deadlock")
	}
	for _, m := range monitors {
		m.signal(syscall.SIGINT)
		m.conclude().wantExactly(t, millHang(t), millFault(t))
	}
	wantMillUnharmed(target)
}

// They share each breakpoint, and compete for every pause.
func TestOneMonitorOutlivesAnother(t *testing.T) {
	t.Parallel()
	target := startMill(t, "crowd 300")
	doomed, survivor := watchMill(t, target, "--pause-every", "1ms"), watchMill(t, target, "--pause-every", "1ms")
	for range 10 {
		target.order("work")
	}
	killOutright(doomed.process, target, nil)
	doomed.report().wantExactly(t)
	survivor.wantBothFaultsFound(target)
	survivor.signal(syscall.SIGINT)
	survivor.conclude().wantExactly(t, millHang(t), millFault(t))
	wantMillUnharmed(target)
}
