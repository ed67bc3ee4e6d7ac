package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// A monitor is chanwatch at work on one program, under run or attach.
type monitor struct {
	*process
	json       string
	onFindings int
}

func startMonitor(t *testing.T, command string, onFindings int, args []string) *monitor {
	t.Helper()
	needProbes(t)
	json := writeFile(t, filepath.Join(t.TempDir(), "findings.jsonl"), "")
	p := start(t, chanwatch, append([]string{command, "--json", json}, args...)...)
	t.Cleanup(func() {
		if t.Failed() {
			lines, _ := os.ReadFile(json)
			t.Logf("--json:\n%.8000s", lines)
		}
	})
	return &monitor{p, json, onFindings}
}

// run takes chanwatch's options, then "--" and the program's command line.
func run(t *testing.T, args ...string) *monitor {
	t.Helper()
	return startMonitor(t, "run", statusRunFindings, args)
}

func attach(t *testing.T, target *process, options ...string) *monitor {
	t.Helper()
	return startMonitor(t, "attach", statusFindings, append([]string{target.pid()}, options...))
}

func (m *monitor) report() report {
	m.t.Helper()
	r := parseReport(m.t, readFile(m.t, m.json))
	for index := range r.findings {
		r.findings[index].onRequest = slices.Contains(m.command.Args, "--lingering")
	}
	return r
}

// awaitFinding returns the first line that the test accepts.
func (m *monitor) awaitFinding(what string, accept func(finding) bool) (found finding) {
	m.t.Helper()
	m.await(what, func() bool {
		findings := m.report().findings
		index := slices.IndexFunc(findings, accept)
		if index >= 0 {
			found = findings[index]
		}
		return index >= 0
	})
	return found
}

func (m *monitor) awaitProven(kind string) finding {
	m.t.Helper()
	return m.awaitFinding("a proven "+kind, func(f finding) bool { return f.Kind == kind && f.Certainty == "proven" })
}

// conclude waits for the end, and checks that the exit status and the summary agree with the findings.
func (m *monitor) conclude() report {
	m.t.Helper()
	m.finish()
	r := m.report()
	if r.summary == nil {
		m.t.Fatal("there is no summary line")
	}
	found := len(r.claims()) > 0
	if r.summary.Schema != 1 || found != (r.summary.Findings > 0) {
		m.t.Errorf("the summary has schema %d and %d findings, after %v", r.summary.Schema, r.summary.Findings, r.claims())
	}
	if found {
		m.wantExit(m.onFindings)
	} else {
		m.wantExit(0)
	}
	return r
}

// proveGauge monitors a build of gauge, or of a copy with the same lines, until it proves the sampler stuck.
func proveGauge(t *testing.T, args ...string) (*monitor, finding) {
	t.Helper()
	m := run(t, args...)
	stuck := m.awaitProven("partial-deadlock")
	r := m.conclude()
	r.wantExactly(t, gauge.claimAt(t, "partial-deadlock", "at: stuck"))
	r.wantModel(t, "matches")
	return m, stuck
}
