// Package e2e drives the built chanwatch on real Go programs. See docs/internals/development.md.
package e2e

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
)

// chanwatch's exit statuses.
const (
	statusFindings     = 1
	statusFailed       = 2
	statusInconclusive = 3
	statusRunFindings  = 66
	statusRunFailed    = 125
)

var (
	chanwatch string
	scratch   string // Holds what tests share, such as binaries and models.
)

func TestMain(m *testing.M) {
	if err := setUp(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

func setUp() (err error) {
	if chanwatch, err = filepath.Abs(cmp.Or(os.Getenv("CHANWATCH"), "../../build/chanwatch")); err != nil {
		return err
	}
	if _, err = exec.LookPath(chanwatch); err != nil {
		return fmt.Errorf("%w; run `tools/dev build`, or set CHANWATCH", err)
	}
	// Some programs call C, and one relies on cgo to switch Go's deadlock detector off.
	if err = os.Setenv("CGO_ENABLED", "1"); err != nil {
		return err
	}
	if scratch, err = os.MkdirTemp("", "chanwatch-e2e-"); err != nil {
		return err
	}
	return os.Setenv("CHANWATCH_CACHE", filepath.Join(scratch, "cache"))
}

var doctor = sync.OnceValues(func() ([]byte, error) { return exec.Command(chanwatch, "doctor").CombinedOutput() })

// needProbes skips a test on a host that cannot load probes.
func needProbes(t *testing.T) {
	t.Helper()
	if advice, err := doctor(); err != nil {
		cannotTest(t, "cannot load probes here: `chanwatch doctor` ended with %v:\n%s", err, advice)
	}
}

func needTool(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		cannotTest(t, "%v", err)
	}
}

// cannotTest skips the test, except in CI, which must not pass by skipping.
func cannotTest(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

// writeFile returns the path. The file is executable, in case it is a program.
func writeFile(t *testing.T, path, content string) string {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child that another test forked meanwhile would hold the file open, and it could then not be run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	check(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}
