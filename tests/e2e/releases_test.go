package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A toolchain is one installed release of Go.
type toolchain struct{ path string }

var newestGo = toolchain{"go"}

// settings put the toolchain first on PATH, where chanwatch looks for it.
func (g toolchain) settings() []string {
	path := os.Getenv("PATH")
	if filepath.IsAbs(g.path) {
		path = filepath.Dir(g.path) + ":" + path
	}
	return []string{"PATH=" + path, "GOROOT=", "GOTOOLCHAIN=local", "CC=gcc"}
}

func (g toolchain) succeed(t *testing.T, path string, args ...string) *process {
	t.Helper()
	return succeed(t, "env", slices.Concat(g.settings(), []string{path}, args)...)
}

// forEachToolchain tests with the go command on PATH, and with those that CHANWATCH_TEST_GO lists.
func forEachToolchain(t *testing.T, test func(*testing.T, toolchain)) {
	t.Helper()
	var releases []string
	for _, path := range append([]string{newestGo.path}, filepath.SplitList(os.Getenv("CHANWATCH_TEST_GO"))...) {
		g := toolchain{path}
		release := strings.TrimSpace(g.succeed(t, path, "env", "GOVERSION").stdout())
		releases = append(releases, release)
		t.Run(release, func(t *testing.T) { test(t, g) })
	}
	if !slices.ContainsFunc(releases, func(release string) bool { return strings.HasPrefix(release, "go1.21") }) {
		t.Run("go1.21", func(t *testing.T) { cannotTest(t, "CHANWATCH_TEST_GO names no go command of this release") })
	}
}

// The programs of tests/cases need Go 1.22. This one keeps to the language, and so to the timers, of Go 1.21.
func TestEveryRelease(t *testing.T) {
	t.Parallel()
	needProbes(t)
	subject := programIn("testdata/oldest")
	all := subject.wanted(t)
	var leaks, bare []claim
	for _, c := range all {
		if line := strings.Split(subject.source(t), "\n")[c.line-1]; !strings.Contains(line, "// With a model.") {
			bare = append(bare, c)
			if c.kind == "partial-deadlock" {
				leaks = append(leaks, c)
			}
		}
	}
	forEachToolchain(t, func(t *testing.T, g toolchain) {
		binary, model := scratchFile(t, "oldest"), scratchFile(t, "oldest.model")
		g.succeed(t, g.path, "-C", subject.dir, "build", "-buildvcs=false", "-o", binary)
		g.succeed(t, chanwatch, "infer", subject.dir, "--exe", binary, "-o", model)

		t.Run("scan", func(t *testing.T) {
			target := startReady(t, binary)
			scan(t, target.pid()).conclude().wantExactly(t, leaks...)
			scan(t, "--core", gcore(t, target), "--exe", binary).conclude().wantExactly(t, leaks...)
			target.wantExit(0)
		})
		for name, mode := range map[string]struct {
			options []string
			wanted  []claim
		}{"bare": {nil, bare}, "model": {[]string{"--model", model}, all}} {
			t.Run(name, func(t *testing.T) {
				m := run(t, append(mode.options, "--", binary)...)
				m.await("every finding", func() bool { return len(m.report().claims()) >= len(mode.wanted) })
				m.conclude().wantExactly(t, mode.wanted...)
				wantText(t, "the program's output", m.stdout(), "released: all")
			})
		}
	})
}
