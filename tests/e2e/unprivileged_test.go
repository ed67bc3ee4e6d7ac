package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A guest starts programs with no capabilities.
type guest struct {
	t   *testing.T
	dir string
}

func newGuest(t *testing.T) guest {
	t.Helper()
	dir, err := os.MkdirTemp("", "chanwatch-unprivileged-")
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	check(t, os.Chmod(dir, 0o755))
	return guest{t, dir}
}

// copy returns a copy that has no file capabilities, and lies where any user may run it.
func (g guest) copy(path string) string {
	g.t.Helper()
	return writeFile(g.t, filepath.Join(g.dir, filepath.Base(path)), readFile(g.t, path))
}

func (g guest) start(path string, args ...string) *process {
	g.t.Helper()
	const nobody = 65534
	command := exec.Command(path, args...)
	command.Dir = g.dir
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return startCommand(g.t, command)
}

// reportOf reads the JSON lines from a standard output that also has the program's own.
func reportOf(p *process) report {
	p.t.Helper()
	var lines strings.Builder
	for line := range strings.Lines(p.stdout()) {
		if strings.HasPrefix(line, "{") {
			lines.WriteString(line)
		}
	}
	return parseReport(p.t, lines.String())
}

func TestMissingCapabilities(t *testing.T) {
	t.Parallel()
	const cause = `CAP_|capabilit|privilege|permi`
	g := newGuest(t)
	tool := g.copy(chanwatch)
	target := g.start(g.copy(puppet.binary(t)))
	target.awaitLine("ready")
	wantRefusal(g.start(tool, "attach", target.pid()), cause)
	wantDiagnosis(g.start(tool, "doctor"), "("+cause+").*`run` and `scan`")
	wantUnharmed(target)
}

func TestRunFallsBackToSnapshots(t *testing.T) {
	t.Parallel()
	g := newGuest(t)
	p := g.start(g.copy(chanwatch), "run", "--json", "-", "--model", g.copy(backlog.model(t)), g.copy(backlog.binary(t)))
	p.await("two proofs", func() bool { return len(reportOf(p).claims()) == 2 })
	p.order("dismiss")
	p.wantExit(statusRunFindings)
	r := reportOf(p)
	r.wantExactly(t, abandoned(t), forgotten(t))
	if !r.findingAt(t, "stall", "at: read").AtExit || r.summary.Events != 0 {
		t.Error("want a verdict at exit, and no events")
	}
	wantText(t, "the warning", p.stderr(), "cannot use probes", "channel faults", "are lost")
}

func TestFallbackKeepsTheProgramsStatus(t *testing.T) {
	t.Parallel()
	g := newGuest(t)
	p := g.start(g.copy(chanwatch), "run", "--settle", "1m", g.copy(puppet.binary(t)))
	p.tell("exit 7")
	p.wantExit(7)
	wantText(t, "the warnings", p.stderr(), "--settle slows", "no findings")
}

func TestRunWarnsThatSetUserIDIsLost(t *testing.T) {
	t.Parallel()
	g := newGuest(t)
	binary := g.copy(gauge.binary(t))
	check(t, os.Chmod(binary, 0o755|os.ModeSetuid))
	p := g.start(g.copy(chanwatch), "run", "--no-exit-verdict", binary)
	p.finish()
	wantText(t, "the warnings", p.stderr(), "gets no set-user-ID rights")
}

func TestScanOfAnotherUsersProcessIsRefused(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		cannotTest(t, "only root can start processes as two users")
	}
	g := newGuest(t)
	target := startReady(t, puppet.binary(t))
	wantRefusal(g.start(g.copy(chanwatch), "scan", target.pid()), "not permitted")
	wantUnharmed(target)
}
