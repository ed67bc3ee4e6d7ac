package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

var relay = programIn("testdata/relay")

func relayFaults(t *testing.T) []claim {
	t.Helper()
	return []claim{
		relay.claimAt(t, "partial-deadlock", "at: sibling"),
		relay.claimAt(t, "partial-deadlock", "at: guarded"),
		relay.claimAt(t, "stranded", "at: stranded"),
	}
}

func (m *monitor) awaitClaims(wanted ...claim) {
	m.t.Helper()
	m.await("every finding", func() bool {
		found := m.report().claims()
		return !slices.ContainsFunc(wanted, func(c claim) bool { return !slices.Contains(found, c) })
	})
}

func TestOneInstanceIsProvenStuckInEveryRelease(t *testing.T) {
	t.Parallel()
	needProbes(t)
	forEachToolchain(t, func(t *testing.T, g toolchain) {
		binary, model := scratchFile(t, "relay"), scratchFile(t, "relay.model")
		g.succeed(t, g.path, "-C", relay.dir, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", binary)
		g.succeed(t, chanwatch, "infer", relay.dir, "--exe", binary, "--no-check", "-o", model)
		target := startReady(t, binary)

		r := scan(t, target.pid(), "--model", model, anyPause).conclude()
		r.wantExactly(t, relayFaults(t)...)
		guarded := r.findingOnLine(t, relay.line(t, "at: guarded"))
		guarded.wantRelated(t, "guard", relay.line(t, "at: guard\n"))
		guarded.wantRelated(t, "possible-holder", relay.line(t, "at: taken"))
		if guarded.Count != 1 {
			t.Errorf("want only the broken call, got %d goroutines", guarded.Count)
		}
		scan(t, "--core", gcore(t, target), "--exe", binary, "--model", model).conclude().wantExactly(t, relayFaults(t)...)
	})
}

func TestAStrandedGoroutineWakesAtShutdownWithNoRetraction(t *testing.T) {
	t.Parallel()
	trace := filepath.Join(t.TempDir(), "relay.trace")
	target := startReady(t, relay.binary(t))
	m := attach(t, target, "--model", relay.model(t), "--record", trace, anyPause)
	m.awaitClaims(relayFaults(t)...)
	target.signal(syscall.SIGTERM)
	m.conclude().wantExactly(t, relayFaults(t)...)
	wantText(t, "the program's output", target.stdout(), "released: the client")
	wantText(t, "the report", m.stdout(), "stranded", "shutdown")

	replay(t, trace).conclude().wantExactly(t, relayFaults(t)...)
}

func TestWatchTellsInstancesApart(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	models := modelsOf(t, relay)
	broken := n.start(relay.binary(t))
	broken.awaitLine("ready")
	m := n.watch("--models", models)
	m.awaitClaims(relayFaults(t)...)
	m.signal(syscall.SIGINT)
	m.finish()
	m.report().wantExactly(t, relayFaults(t)...)
}

func TestAnIdleWorkerCountsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	target := start(t, relay.binary(t), "healthy")
	target.awaitLine("ready")
	options := []string{target.pid(), "--model", relay.model(t), anyPause}

	r := scan(t, options...).conclude()
	r.wantExactly(t)
	if idle := r.findingOnLine(t, relay.line(t, "at: idle")); idle.Persistence != "lingers" || idle.Count != 1 {
		t.Errorf("want one goroutine that lingers, got %+v", idle)
	}
	scan(t, append(options, "--lingering")...).wantExit(statusFindings)
}

// Each folder of tests/real has a bug of a released library. Its `want` file names where goroutines wait.
func TestReportedBugsOfRealLibraries(t *testing.T) {
	t.Parallel()
	needProbes(t)
	files, _ := filepath.Glob("../real/*/want")
	if len(files) == 0 {
		t.Fatal("found no cases")
	}
	for _, file := range files {
		subject := programIn(filepath.Dir(file))
		t.Run(filepath.Base(subject.dir), func(t *testing.T) {
			t.Parallel()
			want := map[string][]string{}
			for line := range strings.Lines(readFile(t, file)) {
				key, value, _ := strings.Cut(strings.TrimSpace(line), " ")
				want[key] = append(want[key], value)
			}
			target := start(t, subject.binary(t), "plain")
			model := subject.infer(t, "--no-check")
			target.awaitLine("READY")

			bare := scan(t, target.pid()).conclude()
			var first []string
			for _, f := range bare.findings {
				first = append(first, f.Site.Function)
			}
			for _, group := range bare.summary.Unproven[:min(3, len(bare.summary.Unproven))] {
				first = append(first, group.Site.Function)
			}
			if !slices.ContainsFunc(first, func(function string) bool { return slices.Contains(want["stuck"], function) }) {
				t.Errorf("with no model, it leads with %q", first)
			}

			found := false
			for _, f := range scan(t, target.pid(), "--model", model, anyPause).conclude().findings {
				isStuck := slices.Contains(want["stuck"], f.Site.Function)
				found = found || (f.counts() && isStuck)
				if f.counts() && !isStuck && !slices.Contains(want["also"], f.Site.Function) {
					t.Errorf("surplus finding in %s", f.Site.Function)
				}
			}
			if !found {
				t.Errorf("no finding in %q", want["stuck"])
			}
		})
	}
}

// Each of these programs releases its waiter in a way that is easy to overlook. In one program they would hide each other.
func TestWaitersThatAreReleasedAreNeverProven(t *testing.T) {
	t.Parallel()
	eachProgram(t, "testdata/released/*", func(t *testing.T, p *program) {
		m := run(t, "--model", p.infer(t, "--no-check"), "--lingering", "--pause-every", "100ms", anyPause, "--", p.binary(t))
		r := m.conclude()
		r.wantExactly(t)
		r.wantModel(t, "matches")
		wantText(t, "the program's output", m.stdout()+m.stderr(), "released:")
	})
}
