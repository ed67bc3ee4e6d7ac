package e2e

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var desk = programIn("../services/desk")

// gateDesk watches a desk that has already served `before` requests, while it serves `during` more.
func gateDesk(t *testing.T, binary string, before, during int, options ...string) *monitor {
	t.Helper()
	target := startReady(t, binary)
	target.order(fmt.Sprint("serve ", before))
	m := attach(t, target, append(options, anyPause)...)
	m.awaitProven("partial-deadlock")
	target.order(fmt.Sprint("serve ", during))
	m.signal(syscall.SIGINT)
	m.finish()
	target.wantExit(0)
	return m
}

func (r report) wantGate(t *testing.T, verdict string, statuses ...string) {
	t.Helper()
	var got []string
	for _, f := range r.summary.Gate.Findings {
		got = append(got, f.Status)
	}
	slices.Sort(got)
	if r.summary.Gate.Verdict != verdict || !slices.Equal(got, statuses) {
		t.Errorf("want %s with %v, got %+v", verdict, statuses, r.summary.Gate)
	}
}

func (m *monitor) wantDoubt(text string) {
	m.t.Helper()
	m.wantExit(statusInconclusive)
	wantText(m.t, "the list of doubts", strings.Join(m.report().summary.Gate.Doubts, "\n"), text)
}

// movedDesk is desk with lines added above its functions and inside the one that leaks, whose closure is renumbered.
func movedDesk(t *testing.T) string {
	return strings.Replace(desk.edited(t, "\tanswer := make(chan int)\n",
		"\tdefer func() { served++ }()\n\n\tanswer := make(chan int)\n"), "const ", "var served int\n\nconst ", 1)
}

func leakierDesk(t *testing.T) *program {
	return newProgram(t, "desk", desk.edited(t, "make(chan int, 1)", "make(chan int)"))
}

func TestACanaryFailsOnlyOnWhatIsNewOrFaster(t *testing.T) {
	t.Parallel()
	// The stable service is older and busier.
	stable := gateDesk(t, desk.binary(t), 50_000, 40_000)
	stable.wantExit(statusFindings)
	for name, c := range map[string]struct {
		source   string
		status   int
		verdict  string
		statuses []string
	}{
		"same":     {desk.source(t), 0, "pass", []string{"known"}},
		"moved":    {movedDesk(t), 0, "pass", []string{"known"}},
		"fixed":    {strings.Replace(movedDesk(t), "id%impatientOneIn == 0", "id == 0", 1), 0, "pass", []string{"known"}},
		"new leak": {leakierDesk(t).source(t), statusFindings, "fail", []string{"known", "new"}},
		"faster":   {desk.edited(t, "OneIn = 100", "OneIn = 40"), statusFindings, "fail", []string{"faster"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trace := tracePath(t)
			m := gateDesk(t, newProgram(t, "desk", c.source).build(t), 100, 8_000, "--baseline", stable.json, "--record", trace)
			again := replay(t, trace, "--baseline", stable.json)
			for _, each := range []*monitor{m, again} {
				each.wantExit(c.status)
				each.report().wantGate(t, c.verdict, c.statuses...)
				wantText(t, "the text", each.stdout(), "gate: "+c.verdict)
			}
		})
	}
}

func TestAGateSeesALeakOfTheLastMoment(t *testing.T) {
	t.Parallel()
	target := startReady(t, desk.binary(t))
	m := attach(t, target, "--fail-on", "partial-deadlock", anyPause)
	m.await("its probes", m.watching)
	target.order("serve 1")
	m.signal(syscall.SIGINT)
	m.conclude().wantExactly(t, desk.claimAt(t, "partial-deadlock", "at: known"))
	target.wantExit(0)
}

func TestABaselineCountsALeakToTheEndWithNoPause(t *testing.T) {
	t.Parallel()
	target := startReady(t, desk.binary(t))
	target.order("serve 1")
	m := attach(t, target, "--max-pause", "1us")
	leak := m.awaitFinding("a suspicion", func(f finding) bool { return f.Kind == "partial-deadlock" })
	target.order("serve 30000")
	m.signal(syscall.SIGINT)
	m.wantExit(statusInconclusive)
	if gained := m.report().summary.Gained[leak.ID]; gained != 300 {
		t.Errorf("the leak gained %d goroutines, want 300", gained)
	}
}

func TestACanaryThatShowedTooLittleIsInconclusive(t *testing.T) {
	t.Parallel()
	baseline := writeFile(t, filepath.Join(t.TempDir(), "stable é.jsonl"), `{"type":"summary"}`)
	busy := func(t *testing.T, target *process, options ...string) *monitor {
		m := attach(t, target, append(options, "--baseline", baseline)...)
		m.await("its probes", m.watching)
		return m
	}
	t.Run("idle", func(t *testing.T) {
		attach(t, startReady(t, desk.binary(t)), "--baseline", baseline, "--duration", "1s").wantDoubt("idle")
	})
	t.Run("too little work", func(t *testing.T) {
		attach(t, startMill(t), "--min-work", "100000000", "--duration", "1s").wantDoubt("idle")
	})
	t.Run("dead", func(t *testing.T) {
		target := startMill(t)
		m := busy(t, target, "--duration", "1h")
		target.wantExit(0)
		m.wantDoubt("has exited")
	})
	t.Run("another model", func(t *testing.T) {
		busy(t, startMill(t), "--duration", "1s", "--model", gauge.model(t)).wantDoubt("model")
	})
	t.Run("pause limit", func(t *testing.T) {
		m := busy(t, startMill(t, "hang"), "--max-pause", "1us")
		m.awaitFinding("a suspicion", func(f finding) bool { return f.Kind == "partial-deadlock" })
		m.signal(syscall.SIGINT)
		m.wantDoubt("neither proved nor ruled out")
	})
	t.Run("traced by another", func(t *testing.T) {
		target := startReady(t, desk.binary(t))
		m := attach(t, target, "--fail-on", "proven")
		m.await("its probes", m.watching)
		target.order("serve 1")
		runtime.LockOSThread() // The tracer is this thread, which ends with the test.
		const seize = 0x4206
		if _, _, errno := syscall.Syscall6(syscall.SYS_PTRACE, seize, uintptr(target.command.Process.Pid), 0, 0, 0, 0); errno != 0 {
			t.Fatal(errno)
		}
		m.signal(syscall.SIGINT)
		m.wantExit(statusInconclusive)
	})
	t.Run("no probes", func(t *testing.T) {
		run(t, "--no-probes", "--fail-on", "send-on-closed", mill.binary(t), "fault").wantExit(statusRunFailed)
	})
	t.Run("enough", func(t *testing.T) {
		busy(t, startMill(t), "--duration", "3s", anyPause).wantExit(0)
	})
}

func TestFailOnPicksWhatFailsARun(t *testing.T) {
	t.Parallel()
	for kinds, status := range map[string]int{"double-close,close-nil": 0, "send-on-closed,proven": statusRunFindings} {
		m := run(t, "--fail-on", kinds, mill.binary(t), "hang", "fault", "work")
		m.wantExit(status)
		m.report().wantExactly(t, millHang(t), millFault(t))
	}
	refuses(t, "leaks is neither a kind nor a certainty", "run", "--fail-on", "leaks", puppet.binary(t))
}

func TestCheckTakesABaseline(t *testing.T) {
	t.Parallel()
	const source = `package main

func first() {
	%s
	answer := make(chan int)
	go func() { answer <- 1 }()
}

func second() {
	answer := make(chan int, %d)
	go func() { answer <- 2 }()
}

func main() {
	first()
	second()
}
`
	version := func(filler string, capacity int) string {
		return newProgram(t, "checked", fmt.Sprintf(source, filler, capacity)).dir
	}
	stable := checkInput(t, version("", 1))
	stable.wantExit(statusFindings)
	baseline := stable.command.Args[slices.Index(stable.command.Args, "--json")+1]
	moved := checkInput(t, version("println()\n\n\tprintln()", 1), "--baseline", baseline)
	moved.wantExit(0)
	moved.wantGate(t, "pass", "known")
	worse := version("", 0)
	failed := checkInput(t, worse, "--baseline", baseline)
	failed.wantExit(statusFindings)
	failed.wantGate(t, "fail", "known", "new")
	checkInput(t, worse, "--fail-on", "send-on-closed").wantExit(0)
}

func TestBadBaselines(t *testing.T) {
	t.Parallel()
	target := startReady(t, puppet.binary(t))
	prose := writeFile(t, filepath.Join(t.TempDir(), "notes"), "{\"type\":\"summary\"}\nno findings\n")
	refuses(t, "notes:2: ", "scan", target.pid(), "--baseline", prose)
	refuses(t, "is empty", "scan", target.pid(), "--baseline", "")
	refuses(t, "could never fail", "check", desk.dir, "--fail-on", "proven")
	refuses(t, "No such file", "scan", target.pid(), "--baseline", prose+".absent")
	refuses(t, "would overwrite .* the baseline", "scan", target.pid(), "--baseline", prose, "--json", prose)
	wantUnharmed(target)
}
