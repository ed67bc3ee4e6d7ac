package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"testing"
)

const (
	capSysPtrace = 19
	capPerfmon   = 38
	capBPF       = 39
)

// Neither is root, and neither need have an account.
const operatorID, serviceID = 65534, 65533

func (g guest) startAs(id uint32, capabilities []uintptr, path string, args ...string) *process {
	g.t.Helper()
	if os.Geteuid() != 0 {
		cannotTest(g.t, "only root can grant capabilities")
	}
	command := exec.Command(path, args...)
	command.Dir = g.dir
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: id, Gid: id}, AmbientCaps: capabilities}
	return startCommand(g.t, command)
}

// These are the rights of a kernel with multi-uprobe links. A perf event may want CAP_SYS_ADMIN.
func TestLeastCapabilities(t *testing.T) {
	needProbes(t)
	var kernel [2]int
	fmt.Sscanf(readFile(t, "/proc/sys/kernel/osrelease"), "%d.%d", &kernel[0], &kernel[1])
	if slices.Compare(kernel[:], []int{6, 10}) < 0 {
		cannotTest(t, "before Linux 6.10 the rights depend on the distribution")
	}
	all := []uintptr{capBPF, capPerfmon, capSysPtrace}
	g := newGuest(t)
	tool, service := g.copy(chanwatch), g.copy(mill.binary(t))
	startService := func(g guest, id uint32) *process {
		target := g.startAs(id, nil, service)
		target.awaitLine("ready")
		return target
	}
	suffice := func(t *testing.T, owner uint32, capabilities ...uintptr) {
		g := guest{t, g.dir}
		target := startService(g, owner)
		p := g.startAs(operatorID, capabilities, tool, "attach", target.pid(), anyPause, "--json", "-")
		p.await("its probes", p.watching)
		target.tell("fault", "hang")
		p.await("both findings", func() bool { return len(reportOf(p).claims()) >= 2 })
		p.signal(syscall.SIGINT)
		p.wantExit(statusFindings)
		reportOf(p).wantExactly(t, millHang(t), millFault(t))
		wantMillUnharmed(target)
	}
	t.Run("three attach to another user's process", func(t *testing.T) { suffice(t, serviceID, all...) })
	t.Run("two attach to one's own", func(t *testing.T) {
		if scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); err == nil && string(scope) != "0\n" {
			cannotTest(t, "Yama asks for CAP_SYS_PTRACE")
		}
		suffice(t, operatorID, capBPF, capPerfmon)
	})
	t.Run("one scans another user's process", func(t *testing.T) {
		g := guest{t, g.dir}
		target := startService(g, serviceID)
		target.order("hang")
		target.order("work")
		p := g.startAs(operatorID, []uintptr{capSysPtrace}, tool, "scan", target.pid(), anyPause, "--json", "-")
		p.wantExit(statusFindings)
		reportOf(p).wantExactly(t, millHang(t))
		wantMillUnharmed(target)
	})
	for index, name := range []string{"CAP_BPF", "CAP_PERFMON", "CAP_SYS_PTRACE"} {
		t.Run("without "+name, func(t *testing.T) {
			g := guest{t, g.dir}
			target := startService(g, serviceID)
			p := g.startAs(operatorID, slices.Delete(slices.Clone(all), index, index+1), tool, "attach", target.pid())
			wantRefusal(p, "need "+name+"|not permitted")
			wantText(t, "the refusal", p.stderr(), name)
			wantMillUnharmed(target)
		})
	}
}
