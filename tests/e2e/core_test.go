package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func gcore(t *testing.T, target *process) string {
	t.Helper()
	needProbes(t) // gdb is the target's sibling, and needs the same rights as chanwatch.
	needTool(t, "gdb")
	core := filepath.Join(t.TempDir(), "core")
	succeed(t, "gdb", "-nx", "-batch", "-readnever", "-iex", "set debuginfod enabled off", "-iex", "set auto-load off",
		"-p", target.pid(), "-ex", "gcore "+core)
	return core
}

// kernelCore crashes a build of backlog, whose core may take up as many blocks as the limit says.
func kernelCore(t *testing.T, binary, limit string) string {
	t.Helper()
	if pattern := strings.TrimSpace(readFile(t, "/proc/sys/kernel/core_pattern")); pattern == "" || strings.ContainsAny(pattern, "|@/") {
		cannotTest(t, "kernel.core_pattern is %q, not a file in the working directory", pattern)
	}
	if exec.Command("sh", "-c", "ulimit -c unlimited").Run() != nil {
		cannotTest(t, "the hard limit on the size of a core is not unlimited")
	}
	command := exec.Command("sh", "-c", `ulimit -c "$1" && exec "$0"`, binary, limit)
	command.Dir = t.TempDir()
	target := startCommand(t, command)
	target.awaitLine("ready")
	target.tell("crash")
	target.finish()
	cores, _ := filepath.Glob(filepath.Join(command.Dir, "*"))
	if len(cores) != 1 {
		t.Fatalf("want one core, got %q", cores)
	}
	return cores[0]
}

func wantNoProofOfTruncated(t *testing.T, core string) {
	t.Helper()
	m := scan(t, "--core", core, "--exe", backlog.binary(t), "--model", backlog.model(t))
	m.wantExit(statusInconclusive)
	m.report().wantExactly(t)
	wantText(t, "the summary", m.report().summary.Inconclusive, "truncated")
	wantText(t, "the report", m.stdout(), "no proof is possible", "truncated")
}

func TestCores(t *testing.T) {
	t.Parallel()
	for name, dump := range map[string]func(*testing.T, string) string{
		"gcore":  func(t *testing.T, binary string) string { return gcore(t, startReady(t, binary)) },
		"kernel": func(t *testing.T, binary string) string { return kernelCore(t, binary, "unlimited") },
	} {
		t.Run(name, func(t *testing.T) {
			core := dump(t, backlog.binary(t))
			r := scan(t, "--core", core, "--exe", backlog.binary(t)).conclude()
			r.wantExactly(t, abandoned(t))
			r.wantUploads(t)
			if idle := r.unprovenAt(t, "at: idle"); idle.Count != 5 {
				t.Errorf("want five idle workers, got %+v", idle)
			}
			refuses(t, "not a core file of", "scan", "--core", core, "--exe", puppet.binary(t))

			file, err := os.Stat(core)
			check(t, err)
			for _, size := range []int64{file.Size() - 1, file.Size() / 2, 1000} {
				check(t, os.Truncate(core, size))
				wantNoProofOfTruncated(t, core)
			}
		})
		t.Run(name+" of a stripped PIE with cgo", func(t *testing.T) {
			binary := backlog.build(t, "-buildmode=pie", "-ldflags=-s -w -linkmode=external")
			scan(t, "--core", dump(t, binary), "--exe", binary).conclude().wantUploads(t)
		})
	}
}

func TestCoreWithAModelAndWaitTimes(t *testing.T) {
	t.Parallel()
	core := gcore(t, startAged(t))
	r := scan(t, "--core", core, "--exe", backlog.binary(t), "--model", backlog.model(t), "--stall", "300ms").conclude()
	r.wantExactly(t, abandoned(t), forgotten(t))
	wantAged(t, r)
}

func TestCoreCutShortByItsLimit(t *testing.T) {
	t.Parallel()
	wantNoProofOfTruncated(t, kernelCore(t, backlog.binary(t), "128"))
}
