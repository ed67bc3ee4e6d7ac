package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These have an idle worker whose owner is still held, which counts only on request.
var lingeringCases = []string{"reachable_select_left_with_nil_cases", "reachable_stored_cancel_never_called"}

// Long enough for a case's goroutines to have blocked before chanwatch comes.
const attachDelay = 700 * time.Millisecond

type testCase struct {
	*program
	name string
}

func (c testCase) in(group string) bool { return strings.HasPrefix(c.name, group+"_") }
func (c testCase) crashes() bool        { return strings.HasSuffix(c.name, "_crash") }
func (c testCase) hangs() bool          { return c.in("global") && !c.crashes() }

func TestCases(t *testing.T) {
	t.Parallel()
	needProbes(t)
	files, err := filepath.Glob("../cases/*/main.go")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no cases: %v", err)
	}
	for _, file := range files {
		c := testCase{programIn(filepath.Dir(file)), filepath.Base(filepath.Dir(file))}
		t.Run(c.name, c.test)
	}
}

func (c testCase) test(t *testing.T) {
	t.Parallel()
	if marked := len(c.wanted(t)) > 0; marked == c.in("clean") {
		t.Fatal("clean cases must have no `// want:` mark, and all others at least one")
	}
	c.binary(t)
	model := c.model(t)
	for suffix, options := range map[string][]string{
		"":       {"--model", model},
		"_lossy": {"--model", model, "--drop-events", "2"},
	} {
		if slices.Contains(lingeringCases, c.name) {
			options = append(options, "--lingering")
		}
		t.Run("run"+suffix, func(t *testing.T) { c.testRun(t, options) })
		// A panic or a crash is over before attach can come.
		if !c.in("unsafe") && !c.crashes() {
			t.Run("attach"+suffix, func(t *testing.T) { c.testAttach(t, options) })
		}
	}
}

func (c testCase) testRun(t *testing.T, options []string) {
	t.Parallel()
	m := run(t, slices.Concat(options, []string{"--", c.binary(t)})...)
	c.judge(t, m, m.process)
}

func (c testCase) testAttach(t *testing.T, options []string) {
	t.Parallel()
	target := start(t, c.binary(t))
	time.Sleep(attachDelay)
	c.judge(t, attach(t, target, options...), target)
	if !c.hangs() {
		target.wantExit(0)
	}
}

// judge takes the process that has the program's output and signals: under run, that is chanwatch.
func (c testCase) judge(t *testing.T, m *monitor, target *process) {
	if c.hangs() {
		m.awaitProven("global-deadlock")
		target.signal(syscall.SIGTERM)
	}
	r := m.conclude()
	r.wantModel(t, "matches")
	r.wantExactly(t, c.wanted(t)...)
	if c.in("clean") {
		wantText(t, "the program's output", target.stdout(), "released:")
	}
	for _, f := range r.findings {
		if f.Kind == "global-deadlock" && f.counts() && len(f.Goroutines) < 2 {
			t.Errorf("the global deadlock lists the goroutines %v, want main and its helper", f.Goroutines)
		}
	}
}
