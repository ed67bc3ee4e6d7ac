package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const (
	capSysPtrace = 19
	capSysAdmin  = 21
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
	t.Parallel()
	needProbes(t)
	needLeastCapabilities(t)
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

// The shell never waits for the target, so its status can be read only while it is a zombie that we may not signal.
func TestAnotherUsersCleanExitIsNoCrash(t *testing.T) {
	t.Parallel()
	needLeastCapabilities(t)
	for order, crashes := range map[string]bool{"exit 0": false, "exit 3": true} {
		g := newGuest(t)
		check(t, os.Chmod(g.dir, 0o777))
		target := g.startAs(serviceID, nil, "sh", "-c", `exec 3<&0; "$0" <&3 & echo "pid $!"; exec sleep 600`, g.copy(puppet.binary(t)))
		target.awaitLine("ready")
		trace := filepath.Join(g.dir, "trace")
		p := g.startAs(operatorID, []uintptr{capBPF, capPerfmon, capSysPtrace}, g.copy(chanwatch),
			"attach", target.awaitLine("pid "), "--record", trace, "--record-last", "1MiB")
		p.await("its probes", p.watching)
		target.tell(order)
		p.wantExit(0)
		if recorded := sizeOf(trace) >= 0; recorded != crashes {
			t.Errorf("after %s, a trace was written: %v", order, recorded)
		}
	}
}

func TestRunKeepsTheEnvironmentUnderFileCapabilities(t *testing.T) {
	t.Parallel()
	needLeastCapabilities(t)
	needTool(t, "setcap")
	g := newGuest(t)
	tool := g.copy(chanwatch)
	succeed(t, "setcap", "cap_bpf,cap_perfmon,cap_sys_ptrace+ep", tool)
	variables := []string{"LD_LIBRARY_PATH=/opt/shop/lib", "TMPDIR=/var/tmp", "TZDIR=/opt/zones", "PLAIN=a=b",
		"GLIBC_TUNABLES=glibc.malloc.arena_max=2:glibc.malloc.check=0"}
	p := g.startAs(operatorID, nil, "env", append(variables, tool, "run", g.copy(puppet.binary(t)))...)
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		p.tell("getenv "+name, "say end of "+name)
		p.awaitLine("end of " + name)
		wantText(t, name, p.stdout(), "\n"+value+"\n")
	}
	p.wantExit(0)
	if strings.Contains(p.stderr(), "cannot use probes") {
		t.Error("the capabilities had no effect")
	}
}

// Linux 6.1 answers a request for a multi-uprobe link as this filter does, and wants CAP_SYS_ADMIN for a perf event.
func TestDoctorKnowsWhatAnOlderKernelAsksFor(t *testing.T) {
	t.Parallel()
	needLeastCapabilities(t)
	g := newGuest(t)
	older, tool := g.copy(programIn("testdata/nolinks").binary(t)), g.copy(chanwatch)
	usual := []uintptr{capBPF, capPerfmon, capSysPtrace}
	g.startAs(operatorID, usual, tool, "doctor").wantExit(0)
	wantDiagnosis(g.startAs(operatorID, usual, older, tool, "doctor"), "FAIL attach.*CAP_SYS_ADMIN")
	g.startAs(operatorID, []uintptr{capSysAdmin, capSysPtrace}, older, tool, "doctor").wantExit(0)
}

func TestRootIsNotToldToBeRoot(t *testing.T) {
	t.Parallel()
	n, g := newNode(t), newGuest(t)
	needTool(t, "setpriv")
	target := n.start("setpriv", "--reuid", strconv.Itoa(serviceID), g.copy(puppet.binary(t)))
	target.awaitLine("ready")
	for _, command := range [][]string{{"ps", "--cgroup", n.dir}, {"scan", target.pid()}, {"doctor", target.pid()}} {
		p := start(t, "setpriv", append([]string{"--bounding-set=-all", chanwatch}, command...)...)
		p.finish()
		if text := p.stdout() + p.stderr(); !strings.Contains(text, "add CAP_SYS_PTRACE") || strings.Contains(text, "as root") {
			t.Errorf("%s says: %s", command[0], text)
		}
	}
}
