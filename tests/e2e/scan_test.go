package e2e

import (
	"strings"
	"testing"
	"time"
)

func scan(t *testing.T, args ...string) *monitor {
	t.Helper()
	return startMonitor(t, "scan", statusFindings, args)
}

func TestScanProvesFromMemoryAlone(t *testing.T) {
	t.Parallel()
	target := startReady(t, backlog.binary(t))
	m := scan(t, target.pid())
	r := m.conclude()
	r.wantExactly(t, abandoned(t))
	r.wantUploads(t)
	if r.summary.Events != 0 || r.summary.Pauses == 0 {
		t.Errorf("want a pause and no events, got %+v", r.summary)
	}
	wantText(t, "the report", m.stdout(), "3 goroutines will never wake", "tenant=acme", "pinning 3.0 MiB")
	if strings.Contains(m.stdout(), "\x1b") {
		t.Error("a label's escape character reached the report")
	}
	wantBacklogUnharmed(target)
}

func TestScanProvesMoreWithAModel(t *testing.T) {
	t.Parallel()
	target := startReady(t, backlog.binary(t))
	r := scan(t, target.pid(), "--model", backlog.model(t)).conclude()
	r.wantExactly(t, abandoned(t), forgotten(t))
	idle := r.unprovenAt(t, "at: idle")
	wantText(t, "why the workers are unproven", idle.Why, "goroutine 1", "close")
	wantText(t, "the route to their release", strings.Join(idle.Route, " "), "main.obey")
	wantBacklogUnharmed(target)
}

func TestScanDoesNotPauseAHealthyProcess(t *testing.T) {
	t.Parallel()
	target := startReady(t, puppet.binary(t))
	target.tell("catch")
	target.awaitLine("done: catch")
	r := scan(t, target.pid()).conclude()
	r.wantExactly(t)
	if r.summary.Pauses != 0 || len(r.summary.Unproven) == 0 {
		t.Errorf("want waiting goroutines listed and no pause, got %+v", r.summary)
	}
	wantUnharmed(target)
}

func TestScanListsWhatItCannotProve(t *testing.T) {
	t.Parallel()
	m := scan(t, startReady(t, backlog.binary(t)).pid(), "--all")
	r := m.conclude()
	for _, want := range []struct {
		mark, creator, state, why string
		count                     int
	}{
		{"at: idle", "at: go work", "chan receive", "no model", 5},
		{"at: read", "at: go listen", "IO wait", "outside world", 4},
		{"at: forgotten", "go audit()", "chan receive", "no model", 1},
	} {
		got := r.unprovenAt(t, want.mark)
		if got.Count != want.count || got.Growth != 0 || got.State != want.state ||
			got.CreatedAt.Line != backlog.line(t, want.creator) || !strings.Contains(got.Why, want.why) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
	wantText(t, "why the sleeper is unproven", r.unprovenAt(t, "at: sleep").Why, "sleep will end")
	if r.summary.Unproven[0].Count == 5 {
		t.Error("the idle workers are the first")
	}
	wantText(t, "the report", m.stdout(), "Waiting, but not proven stuck:", "5 chan receive at", "4 IO wait at")
}

func TestUnprovenGroupsShowTheirGrowth(t *testing.T) {
	t.Parallel()
	for command, begin := range map[string]func(*testing.T, *process) *monitor{
		"attach": func(t *testing.T, target *process) *monitor { return attach(t, target, "-v", "--duration", "2s") },
		"scan":   func(t *testing.T, target *process) *monitor { return scan(t, target.pid(), "-v", "--duration", "2s") },
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			target := startReady(t, backlog.binary(t))
			m := begin(t, target)
			m.await("the first look", func() bool { return strings.Contains(m.stderr(), "looked at") })
			target.order("hire")
			r := m.conclude()
			if idle := r.unprovenAt(t, "at: idle"); idle.Count != 12 || idle.Growth != 7 {
				t.Errorf("want 12 workers, 7 of them new, got %+v", idle)
			}
			if read := r.unprovenAt(t, "at: read"); read.Growth != 0 {
				t.Errorf("the readers have grown by %d", read.Growth)
			}
			wantText(t, "the report", m.stdout(), "(+7 in ")
		})
	}
}

func TestStallsAreOnlySuspected(t *testing.T) {
	t.Parallel()
	target := startReady(t, backlog.binary(t))
	m := attach(t, target, "--stall", "300ms")
	for _, mark := range []string{"at: idle", "at: read"} {
		line := backlog.line(t, mark)
		f := m.awaitFinding("a stall "+mark, func(f finding) bool { return f.Kind == "stall" && f.Site.Line == line })
		if f.Certainty != "suspected" || f.WaitedMS < 300 {
			t.Errorf("want a suspected wait of 300 ms or more, got %+v", f)
		}
	}
	m.awaitProven("partial-deadlock")
	wantBacklogUnharmed(target)
	r := m.conclude()
	r.wantExactly(t, abandoned(t))
	for _, f := range r.findings {
		if f.Site.Line == backlog.line(t, "at: sleep") {
			t.Error("a sleep is no stall")
		}
	}
}

// startAged starts backlog, and has its collector note that it has been waiting for 300 ms.
func startAged(t *testing.T) *process {
	t.Helper()
	target := startReady(t, backlog.binary(t))
	target.order("collect")
	time.Sleep(300 * time.Millisecond)
	target.order("collect")
	return target
}

func wantAged(t *testing.T, r report) {
	t.Helper()
	for _, f := range []finding{r.findingAt(t, "partial-deadlock", "at: abandoned"), r.findingAt(t, "stall", "at: idle")} {
		if f.WaitedMS < 300 || time.Duration(f.WaitedMS)*time.Millisecond > patience {
			t.Errorf("the %s has waited for %d ms, want a little over 300", f.Kind, f.WaitedMS)
		}
	}
}

func TestScanKnowsWaitsThatBeganBeforeIt(t *testing.T) {
	t.Parallel()
	target := startAged(t)
	wantAged(t, scan(t, target.pid(), "--stall", "300ms").conclude())
	for _, f := range scan(t, target.pid(), "--stall", "1h").conclude().findings {
		if f.Kind == "stall" {
			t.Errorf("a stall of an hour: %+v", f)
		}
	}
}

func TestScanOfATracedProcessIsInconclusive(t *testing.T) {
	t.Parallel()
	tracer := run(t, "--", backlog.binary(t))
	tracer.awaitLine("ready")
	pid := tracer.child()
	m := scan(t, pid)
	m.wantExit(statusInconclusive)
	m.report().wantExactly(t)
	wantText(t, "the report", m.stdout(), "no proof is possible", "already traced")
	wantDiagnosis(start(t, chanwatch, "doctor", pid), "already traced")
}

func TestScanRefusesBadRequests(t *testing.T) {
	t.Parallel()
	refuses(t, "pid|core", "scan")
	refuses(t, impossiblePID, "scan", impossiblePID)
	refuses(t, "--exe", "scan", "--core", "core")
	refuses(t, "absent", "scan", "--core", scratchFile(t, "absent"), "--exe", backlog.binary(t))
	refuses(t, "not a core file", "scan", "--core", backlog.binary(t), "--exe", backlog.binary(t))
}
