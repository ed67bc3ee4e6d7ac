package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const suite = "testdata/suite"

// A suiteRun is a finished `go test -exec 'chanwatch run'`.
type suiteRun struct {
	*process
	results string
}

func (g toolchain) testSuite(t *testing.T, options string, args ...string) suiteRun {
	t.Helper()
	results := filepath.Join(t.TempDir(), "all results")
	wrapper := "'" + chanwatch + "' run --output-dir '" + results + "' " + options
	command := exec.Command(g.path, append([]string{"test", "-count=1", "-vet=off", "-exec", wrapper}, args...)...)
	command.Dir, command.Env = suite, append(os.Environ(), g.settings()...)
	p := startCommand(t, command)
	p.limit = buildPatience
	p.finish()
	return suiteRun{p, results}
}

// result returns the path, with no extension, of the files about one package.
func (s suiteRun) result(name string) string {
	s.t.Helper()
	files, _ := filepath.Glob(filepath.Join(s.results, "*suite_"+name+".jsonl"))
	if len(files) != 1 {
		s.t.Fatalf("want one result for %s, got %q", name, files)
	}
	return strings.TrimSuffix(files[0], ".jsonl")
}

func (s suiteRun) report(name string) report {
	s.t.Helper()
	return parseReport(s.t, readFile(s.t, s.result(name)+".jsonl"))
}

func markedInSuite(t *testing.T, name string) []claim {
	t.Helper()
	return marksIn(t, filepath.Join(suite, name, name+"_test.go"))
}

// liveAtExit counts the goroutines that the tests themselves started.
func (r report) liveAtExit() (count int) {
	for _, f := range r.findings {
		if f.Proof == "live-at-exit" && strings.HasSuffix(f.CreatedAt.File, "_test.go") {
			count += f.Count
		}
	}
	return count
}

func TestGoTestFindsLeaksInEachPackage(t *testing.T) {
	t.Parallel()
	forEachToolchain(t, func(t *testing.T, g toolchain) {
		s := g.testSuite(t, "", "./...")
		s.wantExit(1)
		wantText(t, "the output", s.stdout(), "FAIL\texample.com/suite/leaky", "will never wake",
			"ok  \texample.com/suite/tidy", "ok  \texample.com/suite/late", "ok  \texample.com/suite/registry")
		s.report("leaky").wantExactly(t, markedInSuite(t, "leaky")...)
		for name, live := range map[string]int{"tidy": 1, "late": 2, "registry": 1} {
			r := s.report(name)
			r.wantExactly(t)
			if r.liveAtExit() != live {
				t.Errorf("%s has %d goroutines live at exit, want %d", name, r.liveAtExit(), live)
			}
			wantText(t, "the text about "+name, readFile(t, s.result(name)+".txt"), "had not ended at exit")
		}
	})
}

func TestGoTestFlagsPassThrough(t *testing.T) {
	t.Parallel()
	s := newestGo.testSuite(t, "", "./tidy", "-v", "-run", "Greets", "-cover", "-args", "--json", "two words")
	s.wantExit(0)
	wantText(t, "the output", s.stdout(), `greeting "two words"`, "--- PASS: TestGreets", "coverage:")
	if strings.Contains(s.stdout(), "TestFailsOnRequest") {
		t.Error("-run was lost")
	}
	s = newestGo.testSuite(t, "", "./tidy", "-args", "-json=fail")
	s.wantExit(1)
	wantText(t, "the output", s.stdout(), "as requested")
}

func TestGoTestWithSourceLoadsTestFiles(t *testing.T) {
	t.Parallel()
	s := newestGo.testSuite(t, "--src . --settle 1h", "./registry")
	s.wantExit(1)
	r := s.report("registry")
	r.wantModel(t, "matches")
	r.wantExactly(t, markedInSuite(t, "registry")...)
	if !slices.ContainsFunc(r.findings, func(f finding) bool { return f.Proof == "no-counterpart" }) {
		t.Errorf("the model proved nothing: %+v", r.findings)
	}
}

// The hour is never up: settling ends once nothing can run.
func TestSettleTellsLateGoroutinesFromStuckOnes(t *testing.T) {
	t.Setenv("GOMAXPROCS", "2") // The exiting goroutine keeps one.
	for name, options := range map[string]string{"probes": "--settle 1h", "no probes": "--settle 1h --no-probes"} {
		t.Run(name, func(t *testing.T) {
			s := newestGo.testSuite(t, options, "./late", "-args", "-delay=200ms")
			s.wantExit(1)
			r := s.report("late")
			r.wantExactly(t, markedInSuite(t, "late")...)
			if r.liveAtExit() != 0 {
				t.Errorf("%d goroutines are still only suspected", r.liveAtExit())
			}
		})
	}
}

func TestSettleEndsOnTime(t *testing.T) {
	t.Parallel()
	s := newestGo.testSuite(t, "--settle 100ms", "./late")
	s.wantExit(0)
	if live := s.report("late").liveAtExit(); live != 2 {
		t.Errorf("%d goroutines are live at exit, want both sleepers", live)
	}
}
