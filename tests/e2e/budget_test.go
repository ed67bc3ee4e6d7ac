package e2e

import (
	"slices"
	"strings"
	"syscall"
	"testing"
)

var surge = programIn("../services/surge")

func startSurge(t *testing.T, orders ...string) *process {
	t.Helper()
	target := startReady(t, surge.binary(t))
	order(target, orders...)
	return target
}

func order(target *process, orders ...string) {
	target.t.Helper()
	for _, each := range orders {
		target.tell(each)
		target.awaitLine("done: " + each)
	}
}

func (m *monitor) awaitTracing(what string, accept func(tracing) bool) {
	m.t.Helper()
	m.await(what, func() bool {
		states := m.report().tracings
		return len(states) > 0 && accept(states[len(states)-1])
	})
}

func tracesAll(state tracing) bool { return len(state.Shed) == 0 }

func tracesQuietSitesOf(operation string) func(tracing) bool {
	return func(state tracing) bool {
		return slices.ContainsFunc(state.Shed, func(s shedding) bool {
			return s.Operation == operation && s.TracedSites > 0 && s.TracedSites < s.Sites
		})
	}
}

func TestBudgetShedsHotProbesAndKeepsEveryVerdict(t *testing.T) {
	target := startSurge(t)
	m := attach(t, target, "--model", surge.model(t))
	m.awaitTracing("every probe", tracesAll)
	order(target, "flood")
	m.awaitTracing("the quiet closes", tracesQuietSitesOf("close"))
	order(target, "close", "notify", "audit", "abandon")
	m.awaitProven("send-on-closed").wantRelated(t, "closed", surge.line(t, "at: close"))
	m.await("both deadlocks", func() bool { return len(m.report().claims()) >= 3 })
	order(target, "calm")
	m.awaitTracing("the probes to come back", tracesAll)
	target.wantExit(0)
	r := m.conclude()
	r.wantExactly(t, surge.claimAt(t, "send-on-closed", "at: notify"),
		surge.claimAt(t, "partial-deadlock", "at: forgotten"), surge.claimAt(t, "partial-deadlock", "at: abandoned"))
	if r.summary.Tracing == nil || r.summary.Cost == nil || r.summary.Cost.TargetSeconds == 0 {
		t.Errorf("the summary lacks what was traced, or its cost: %+v", r.summary)
	}
	wantText(t, "the report", m.stdout(), "shed for the budget: ", "tracing every operation")
}

// A large budget brings probes back often, and each change could look like a step that the model forbids.
func TestChangingProbesCauseNoMismatch(t *testing.T) {
	target := startSurge(t)
	m := attach(t, target, "--model", surge.model(t), "--budget", "100%")
	for range 3 {
		m.awaitTracing("every probe", tracesAll)
		target.tell("flood")
		m.awaitTracing("the quiet sends", tracesQuietSitesOf("send"))
		target.tell("notify", "calm", "notify")
	}
	target.wantExit(0)
	r := m.conclude()
	r.wantExactly(t)
	if r.summary.Steps == 0 {
		t.Error("no automaton took a step")
	}
}

func TestUnlimitedBudgetShedsNothing(t *testing.T) {
	target := startSurge(t, "flood", "abandon")
	m := attach(t, target, "--budget", "unlimited")
	m.awaitProven("partial-deadlock")
	target.wantExit(0)
	if r := m.conclude(); len(r.tracings) > 0 || r.summary.Events == 0 {
		t.Errorf("want events and nothing shed, got %+v and %+v", r.summary, r.tracings)
	}
}

func TestSuspendingShedsTheProbes(t *testing.T) {
	target := startSurge(t)
	m := attach(t, target)
	m.awaitTracing("every probe", tracesAll)
	m.signal(syscall.SIGTSTP)
	m.await("its stop", func() bool { return strings.Contains(readFile(t, "/proc/"+m.pid()+"/status"), "T (stopped)") })
	order(target, "flood", "close", "notify", "calm")
	m.signal(syscall.SIGCONT)
	m.awaitProven("send-on-closed")
	m.awaitTracing("the probes to come back", tracesAll)
	target.wantExit(0)
	if r := m.conclude(); r.summary.Events > 100 || r.summary.Dropped > 0 {
		t.Errorf("the flood was probed while chanwatch was stopped: %+v", r.summary)
	}
}

func TestBadBudgets(t *testing.T) {
	target := startSurge(t)
	for _, budget := range []string{"2", "0%", "-1%", "101%", "nan%", "%", "none"} {
		p := start(t, chanwatch, "attach", target.pid(), "--budget="+budget)
		p.wantExit(2)
		wantText(t, "the error", p.stderr(), "--budget "+budget, "2%")
	}
	target.wantExit(0)
}
