package e2e

import (
	"fmt"
	"slices"
	"testing"
)

func TestDeadlockIsExplainedWhileTheProgramRuns(t *testing.T) {
	t.Parallel()
	needProbes(t)
	m, f := proveGauge(t, "--src", gauge.dir, "--", gauge.binary(t))

	if f.Proof != "no-counterpart" || f.Operation != "send" || f.AtExit || f.Message == "" || len(f.Stack) == 0 {
		t.Errorf("want a live no-counterpart proof for a send, with a message and a stack: %+v", f)
	}
	if want := (place{gauge.file(), "main.sample", gauge.line(t, "at: stuck")}); f.Site != want {
		t.Errorf("the site is %+v, want %+v", f.Site, want)
	}
	if want := (place{gauge.file(), "main.main", gauge.line(t, "go sample()")}); f.CreatedAt != want {
		t.Errorf("created at %+v, want %+v", f.CreatedAt, want)
	}
	if f.Count != 1 || len(f.Goroutines) != 1 {
		t.Errorf("count is %d and the goroutines are %v, want one", f.Count, f.Goroutines)
	}
	f.wantRelated(t, "made", gauge.line(t, "at: made"))
	if !slices.ContainsFunc(f.Related, func(r relatedPlace) bool {
		return r.Role == "last-counterpart" && r.Function == "main.logFirst"
	}) {
		t.Errorf("main.logFirst is not named as the last counterpart: %+v", f.Related)
	}
	wantText(t, "the diagnostic", m.stderr(), "readings <- 2",
		fmt.Sprintf("main.go:%d", f.Site.Line), fmt.Sprintf("main.go:%d", gauge.line(t, "at: made")))
}

func TestFindingKeepsItsIDAfterAnEditElsewhere(t *testing.T) {
	t.Parallel()
	needProbes(t)
	var ids []string
	for _, source := range []string{puppet.source(t), "// A new first line.\n\n" + puppet.source(t)} {
		m := run(t, "--", newProgram(t, "puppet", source).binary(t))
		m.tell("hang")
		ids = append(ids, m.awaitProven("partial-deadlock").ID)
		m.conclude()
	}
	if ids[0] == "" || ids[0] != ids[1] {
		t.Errorf("the ids are %q, want the same twice", ids)
	}
}

func TestNilChannelFindingGrowsWithoutAModel(t *testing.T) {
	t.Parallel()
	m := run(t, "--", puppet.binary(t))
	m.tell("hang")
	first := m.awaitProven("partial-deadlock")
	if first.Proof != "nil-channel" || first.Count != 1 {
		t.Errorf("want a nil-channel proof for one goroutine: %+v", first)
	}
	m.tell("hang", "hang")
	grown := m.awaitFinding("three stuck goroutines", func(f finding) bool { return f.Count == 3 })
	if grown.ID != first.ID || len(grown.Goroutines) != 3 {
		t.Errorf("want the finding %s again, with three goroutines: %+v", first.ID, grown)
	}
	r := m.conclude()
	r.wantExactly(t, puppet.claimAt(t, "partial-deadlock", "at: hang"))
	r.wantModel(t, "none")
	if r.summary.Findings != 1 {
		t.Errorf("the summary counts %d findings, want 1", r.summary.Findings)
	}
}

func TestChannelFaultsNameTheCloser(t *testing.T) {
	t.Parallel()
	m := run(t, "--", puppet.binary(t))
	m.tell("close", "send")
	m.awaitProven("send-on-closed").wantRelated(t, "closed", puppet.line(t, "at: close"))
	m.tell("close") // Nothing recovers from this one.
	m.awaitProven("double-close").wantRelated(t, "closed", puppet.line(t, "at: close"))
	m.conclude().wantExactly(t,
		puppet.claimAt(t, "send-on-closed", "at: send"), puppet.claimAt(t, "double-close", "at: close"))
	wantText(t, "standard error", m.stderr(), "panic: close of closed channel")
}
