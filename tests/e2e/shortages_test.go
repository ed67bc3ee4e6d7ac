package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// dataInUse is what RLIMIT_DATA bounds. Unlike RLIMIT_AS, it also bounds the growth of arenas that malloc has reserved.
func dataInUse(m *monitor) int {
	m.t.Helper()
	kibibytes, err := strconv.Atoi(strings.TrimSuffix(statusField(m.pid(), "VmData"), " kB"))
	check(m.t, err)
	if kibibytes > 1<<30 {
		cannotTest(m.t, "a sanitizer's shadow memory leaves no room for a limit")
	}
	return kibibytes << 10
}

// wantHonestEnd lets chanwatch cope or give up, but neither crash nor blame itself.
func wantHonestEnd(p *process) {
	p.t.Helper()
	status := p.finish()
	if status.Signaled() || status.ExitStatus() > statusInconclusive || strings.Contains(p.stderr(), "a bug in chanwatch") {
		p.t.Errorf("chanwatch ended with %v, want a verdict or a plain error", p.command.ProcessState)
	}
	if status.ExitStatus() == statusFailed && !errorWithHelp.MatchString(p.stderr()) {
		p.t.Error("chanwatch gave up without a cause and a remedy")
	}
}

func TestOutOfMemoryAtStart(t *testing.T) {
	t.Parallel()
	needTool(t, "prlimit")
	target := startMill(t)
	m := watchMill(t, target)
	needed := dataInUse(m)
	m.signal(syscall.SIGINT)
	m.conclude()
	// No thread's stack fits between two limits, so each start of a thread fails under one of them.
	const step = 4 << 20
	refused := 0
	for bytes := step; bytes <= needed; bytes += step {
		limit := fmt.Sprint("--data=", bytes)
		p := start(t, "prlimit", limit, "--core=0", chanwatch, "attach", target.pid(), "--duration", "100ms", "--pause-every", "1ms")
		wantHonestEnd(p)
		if p.finish().ExitStatus() == statusFailed {
			refused++
		}
		wantLeftAlone(target, target.pid())
		p.cleared = !t.Failed()
	}
	if refused == 0 {
		t.Error("no limit was low enough to matter")
	}
	target.wantExit(0)
}

func TestOutOfMemoryAtWork(t *testing.T) {
	t.Parallel()
	needTool(t, "prlimit")
	for _, spare := range []int{0, 10 << 20} {
		t.Run(fmt.Sprint(spare, " bytes to spare"), func(t *testing.T) {
			target := startMill(t)
			m := watchMill(t, target, "--pause-every", "1ms")
			m.catchMoment("a pause", func() bool { return isPaused(target.pid()) })
			succeed(t, "prlimit", "--pid", m.pid(), "--core=0", fmt.Sprint("--data=", dataInUse(m)+spare))
			target.order("crowd 100000")
			m.await("its end", m.hasEnded)
			wantHonestEnd(m.process)
			m.wantExit(statusFailed)
			m.report().wantExactly(t)
			wantMillUnharmed(target)
		})
	}
}

// brokenOutputs gives the test a file that takes no writes, in each way.
func brokenOutputs(t *testing.T, test func(t *testing.T, broken *os.File, cause string)) {
	t.Run("full disk", func(t *testing.T) {
		full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
		check(t, err)
		defer full.Close()
		test(t, full, "No space left on device")
	})
	t.Run("closed pipe", func(t *testing.T) {
		reader, writer, err := os.Pipe()
		check(t, err)
		defer writer.Close()
		reader.Close()
		test(t, writer, "Broken pipe")
	})
}

func TestBrokenJSONLeavesTheText(t *testing.T) {
	t.Parallel()
	brokenOutputs(t, func(t *testing.T, broken *os.File, cause string) {
		target := startMill(t)
		command := exec.Command(chanwatch, "attach", target.pid(), anyPause, "--json", "-")
		command.Stdout = broken
		p := startCommand(t, command)
		p.await("its probes", p.watching)
		target.tell("fault", "hang")
		p.await("both findings", func() bool {
			return strings.Contains(p.stderr(), "send-on-closed") && strings.Contains(p.stderr(), "partial-deadlock")
		})
		p.signal(syscall.SIGINT)
		p.wantExit(statusFindings)
		if count := strings.Count(p.stderr(), cause); count != 1 {
			t.Errorf("%q is reported %d times, want once", cause, count)
		}
		wantMillUnharmed(target)
	})
}

func TestBrokenTextLeavesTheJSON(t *testing.T) {
	t.Parallel()
	brokenOutputs(t, func(t *testing.T, broken *os.File, _ string) {
		target := startMill(t, "hang")
		json := writeFile(t, scratchFile(t, "findings.jsonl"), "")
		command := exec.Command(chanwatch, "attach", target.pid(), anyPause, "--json", json)
		command.Stdout, command.Stderr = broken, broken
		m := &monitor{startCommand(t, command), json, statusFindings}
		m.awaitProven("partial-deadlock")
		target.tell("fault")
		m.awaitProven("send-on-closed")
		m.signal(syscall.SIGINT)
		m.conclude().wantExactly(t, millHang(t), millFault(t))
		wantMillUnharmed(target)
	})
}

func TestLostSummaryIsAFailure(t *testing.T) {
	t.Parallel()
	brokenOutputs(t, func(t *testing.T, broken *os.File, cause string) {
		target := startMill(t)
		command := exec.Command(chanwatch, "attach", target.pid(), "--duration", "100ms", "--json", "-")
		command.Stdout = broken
		wantRefusal(startCommand(t, command), cause)
		wantMillUnharmed(target)
	})
}

func TestRunWithBrokenOutputLetsTheProgramFinish(t *testing.T) {
	t.Parallel()
	brokenOutputs(t, func(t *testing.T, broken *os.File, _ string) {
		needProbes(t)
		command := exec.Command(chanwatch, "run", "--", mill.binary(t), "fault", "hang", "work")
		command.Stderr = broken
		p := startCommand(t, command)
		p.order("flood 100")
		p.wantExit(statusRunFindings)
	})
}

// With chanwatch suspended nothing empties the ring, so the overflow does not depend on who is faster.
func TestRingOverflowLosesNoVerdict(t *testing.T) {
	t.Parallel()
	const pairs = 20000
	target := startMill(t)
	m := watchMill(t, target, "--ring-size", "4096", "--budget", "unlimited")
	suspendWatcher(m.process, target)
	target.order(fmt.Sprint("flood ", pairs))
	target.order("fault")
	target.order("hang")
	m.signal(syscall.SIGCONT)
	m.awaitProven("send-on-closed")
	m.awaitProven("partial-deadlock")
	m.signal(syscall.SIGINT)
	r := m.conclude()
	r.wantExactly(t, millHang(t), millFault(t))
	if r.summary.Dropped < pairs {
		t.Errorf("%d events are counted as lost, of the %d that overflowed", r.summary.Dropped, 2*pairs)
	}
	wantMillUnharmed(target)
}
