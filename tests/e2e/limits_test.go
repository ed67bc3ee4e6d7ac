package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func (r report) wantSuspected(t *testing.T, line int, reasons ...string) {
	t.Helper()
	index := slices.IndexFunc(r.findings, func(f finding) bool { return f.Certainty == "suspected" && f.Site.Line == line })
	if index < 0 {
		t.Fatalf("nothing is suspected at line %d", line)
	}
	wantText(t, "the reason", r.findings[index].Message, reasons...)
}

func (p *process) wantPeakBelow(mebibytes int64) {
	p.t.Helper()
	if peak := p.command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss >> 10; peak > mebibytes {
		p.t.Errorf("%s took %d MiB, want at most %d", p.name(), peak, mebibytes)
	}
}

func TestAProofThatNeedsALongerPauseIsOnlySuspected(t *testing.T) {
	target := startSurge(t, "crowd")
	line := surge.line(t, "at: abandoned")

	m := scan(t, target.pid(), "--max-pause", "2ms")
	m.wantExit(3)
	m.report().wantExactly(t)
	m.report().wantSuspected(t, line, "needs a pause of about", "--max-pause is 2 ms")

	m = attach(t, target, "--max-pause", "2ms", "--budget", "unlimited")
	m.awaitFinding("a suspicion", func(f finding) bool { return f.Certainty == "suspected" })
	m.signal(syscall.SIGINT)
	m.wantExit(statusInconclusive)
	m.report().wantExactly(t)
	m.report().wantSuspected(t, line, "--max-pause is 2 ms")
	wantText(t, "why there is no verdict", m.report().summary.Inconclusive, "--max-pause is 2 ms")

	scan(t, target.pid(), "--max-pause", "1m").conclude().wantExactly(t, surge.claimAt(t, "partial-deadlock", "at: abandoned"))
	target.wantExit(0)
}

func TestEveryCommandIsInconclusiveWhenThePauseIsTooLong(t *testing.T) {
	binary, trace := desk.build(t), tracePath(t)
	target := startReady(t, binary)
	target.order("serve 1")
	const limit = "--max-pause=1us"
	ran := run(t, limit, "--no-exit-verdict", "--", desk.binary(t))
	ran.order("serve 1")
	config := writeFile(t, filepath.Join(t.TempDir(), "chanwatch.toml"), "[[suppress]]\npackage = \"main\"\nreason = \"known\"\n")
	for m, status := range map[*monitor]int{
		attach(t, target, limit, "--record", trace):                                statusInconclusive,
		attach(t, target, limit, "--config", config):                               0,
		startMonitor(t, "watch", statusFindings, []string{"--exe", binary, limit}): statusInconclusive,
	} {
		m.awaitFinding("a suspicion", func(f finding) bool { return f.Kind == "partial-deadlock" })
		m.signal(syscall.SIGINT)
		m.wantExit(status)
	}
	replay(t, trace).wantExit(statusInconclusive)
	ran.awaitFinding("a suspicion", func(f finding) bool { return f.Kind == "partial-deadlock" })
	ran.wantExit(statusRunFailed)
}

func TestAWatchDoesNotEndCleanWithTheHeapUnseen(t *testing.T) {
	target := startSurge(t, "hoard", "abandon")
	for limit, why := range map[string]string{"--max-pause=5ms": "needs a pause", "--max-memory=128MiB": "no walk of the heap has finished"} {
		m := attach(t, target, limit, "--duration", "1500ms")
		m.wantExit(statusInconclusive)
		wantText(t, "why there is no verdict", m.report().summary.Inconclusive, why)
	}
	target.wantExit(0)
}

func TestTheModelStillProvesWhenTheHeapTakesTooLong(t *testing.T) {
	target := startSurge(t, "hoard", "audit", "abandon")
	m := attach(t, target, "--model", surge.model(t), "--max-pause", "10ms", "--budget", "unlimited")
	m.awaitProven("partial-deadlock")
	m.awaitFinding("a suspicion", func(f finding) bool { return f.Site.Line == surge.line(t, "at: abandoned") })
	target.wantExit(0)
	r := m.conclude()
	r.wantExactly(t, surge.claimAt(t, "partial-deadlock", "at: forgotten"))
	r.wantSuspected(t, surge.line(t, "at: abandoned"), "--max-pause is 10 ms")
}

func TestAHeapBeyondTheMemoryLimitIsNotCopied(t *testing.T) {
	target := startSurge(t, "hoard", "audit", "abandon")
	m := scan(t, target.pid(), "--model", surge.model(t), "--max-memory", "128MiB")
	r := m.conclude()
	r.wantExactly(t, surge.claimAt(t, "partial-deadlock", "at: forgotten"))
	wantText(t, "why there is no full verdict", r.summary.Inconclusive, "MiB of memory")
	m.wantPeakBelow(128)
	target.wantExit(0)
}

func TestGoroutinesBeyondTheMemoryLimit(t *testing.T) {
	target := startSurge(t, "crowd")
	m := scan(t, target.pid(), "--max-memory", "48MiB")
	m.wantExit(3)
	wantText(t, "why there is no verdict", m.report().summary.Inconclusive, "goroutines need", "--max-memory")

	m = scan(t, target.pid(), "--max-memory", "1MiB")
	m.wantExit(2)
	wantText(t, "the error", m.stderr(), "--max-memory is too little")
	target.wantExit(0)
}

func TestDistinctStacksCountTowardsTheMemoryLimit(t *testing.T) {
	target := startSurge(t, "tangle")
	m := attach(t, target, "--model", surge.model(t), "--max-memory", "80MiB")
	m.await("a warning", func() bool { return strings.Contains(m.stderr(), "goroutines need") })
	m.signal(syscall.SIGINT)
	m.wantExit(3)
	wantText(t, "why there is no verdict", m.report().summary.Inconclusive, "goroutines need")
	m.wantPeakBelow(80)
	target.wantExit(0)
}

func TestEndedGoroutinesDoNotCountTowardsTheMemoryLimit(t *testing.T) {
	target := startSurge(t, "spike", "audit")
	m := attach(t, target, "--model", surge.model(t), "--max-memory", "80MiB", anyPause)
	m.awaitProven("partial-deadlock")
	target.wantExit(0)
	m.conclude().wantExactly(t, surge.claimAt(t, "partial-deadlock", "at: forgotten"))
}
