package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// A node is a new cgroup. It confines watch to the processes that the test starts.
type node struct {
	t          *testing.T
	dir        string
	containers int
}

func newNode(t *testing.T) *node {
	t.Helper()
	needProbes(t)
	for _, root := range []string{"/sys/fs/cgroup", "/sys/fs/cgroup/unified"} {
		if sizeOf(filepath.Join(root, "cgroup.controllers")) < 0 {
			continue
		}
		if dir, err := os.MkdirTemp(root, "chanwatch-test-"); err == nil {
			t.Cleanup(func() { os.Remove(dir) })
			return &node{t: t, dir: dir}
		}
	}
	cannotTest(t, "cannot make a version 2 cgroup here")
	return nil
}

// A tenant is a process in a cgroup that is named as a container's is.
type tenant struct {
	*process
	origin
}

func (n *node) start(binary string, args ...string) tenant {
	n.t.Helper()
	n.containers++
	container := fmt.Sprintf("%064x", n.containers)
	dir := filepath.Join(n.dir, "cri-containerd-"+container+".scope")
	check(n.t, os.Mkdir(dir, 0o755))
	n.t.Cleanup(func() { os.Remove(dir) })
	cgroup, err := os.Open(dir)
	check(n.t, err)
	defer cgroup.Close()
	command := exec.Command(binary, args...)
	command.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
	p := startCommand(n.t, command)
	p.cleared = true
	return tenant{p, origin{command.Process.Pid, command.Path, container}}
}

func (n *node) watch(options ...string) *monitor {
	n.t.Helper()
	return startMonitor(n.t, "watch", statusFindings, append(options, "--cgroup", n.dir, anyPause))
}

func (r report) newsOf(who origin, event string) *processNews {
	if index := slices.IndexFunc(r.processes, func(p processNews) bool { return p.origin == who && p.Event == event }); index >= 0 {
		return &r.processes[index]
	}
	return nil
}

func (m *monitor) awaitNews(event string, tenants ...tenant) {
	m.t.Helper()
	m.await("the news "+event, func() bool {
		r := m.report()
		return !slices.ContainsFunc(tenants, func(each tenant) bool { return r.newsOf(each.origin, event) == nil })
	})
}

func (m *monitor) awaitProofIn(who tenant, line int) {
	m.t.Helper()
	m.awaitFinding("a proof in "+who.pid(), func(f finding) bool {
		return f.origin == who.origin && f.Site.Line == line && f.Certainty == "proven"
	})
}

func modelsOf(t *testing.T, programs ...*program) string {
	dir := t.TempDir()
	for index, each := range programs {
		writeFile(t, filepath.Join(dir, "some folder", strconv.Itoa(index)), readFile(t, each.model(t)))
	}
	return dir
}

func TestWatchFollowsFiftyProcessesThroughRestarts(t *testing.T) {
	t.Parallel()
	const size, mostKilobytes = 50, 300_000_000 / 1024
	// Only a model proves a gauge stuck. That model would be wrong about this build, which reads on in the end.
	drained := newProgram(t, "gauge", gauge.edited(t, lookOnly, receive))
	n := newNode(t)
	m := n.watch("--models", modelsOf(t, drained, gauge, puppet), "--record-last", "256KiB", "--record-dir", t.TempDir())
	planted := map[origin]int{}
	tenants := make([]tenant, size)
	for round := range 3 {
		var fresh []tenant
		for index := range tenants {
			if round > 0 && index%2 != round%2 {
				continue
			}
			if round > 0 {
				tenants[index].signal(syscall.SIGKILL)
			}
			tenants[index] = n.start([]*program{gauge, drained, puppet, desk, puppet}[(index+round)%5].binary(t))
			fresh = append(fresh, tenants[index])
		}
		m.awaitNews("started", fresh...)
		for index, each := range fresh {
			switch {
			case each.Executable == gauge.binary(t):
				planted[each.origin] = gauge.line(t, "at: stuck")
			case each.Executable == puppet.binary(t) && index%2 == 0:
				each.tell("hang")
				planted[each.origin] = puppet.line(t, "at: hang")
			case each.Executable == desk.binary(t) && index%2 == 0:
				each.tell("serve 1")
				planted[each.origin] = desk.line(t, "at: known")
			}
		}
		for _, each := range fresh {
			if line, stuck := planted[each.origin]; stuck {
				m.awaitProofIn(each, line)
			}
		}
	}
	peak, err := strconv.Atoi(strings.TrimSuffix(statusField(m.pid(), "VmHWM"), " kB"))
	check(t, err)
	t.Logf("%d deadlocks in %d processes, in %d MB", len(planted), n.containers, peak*1024/1_000_000)
	if peak > mostKilobytes {
		t.Errorf("the agent took %d kB", peak)
	}
	m.signal(syscall.SIGTERM)
	r := m.conclude()
	for _, f := range r.findings {
		if planted[f.origin] != f.Site.Line {
			t.Errorf("nothing was planted at line %d of %+v", f.Site.Line, f.origin)
		}
	}
	if r.summary.Processes != n.containers || r.summary.Findings != len(planted) {
		t.Errorf("want %d findings in %d processes, got %+v", len(planted), n.containers, r.summary)
	}
	for _, each := range tenants {
		if hasModel := r.newsOf(each.origin, "ended").Summary.Model == "matches"; hasModel == (each.Executable == desk.binary(t)) {
			t.Errorf("%s has a model: %v", each.Executable, hasModel)
		}
		wantNoThreadHeld(t, each.pid())
		each.await("the removal of every probe", func() bool { return !isProbed(t, each.pid()) })
		each.wantExit(0)
	}
}

func TestBadTargetsLeaveTheOthersWatched(t *testing.T) {
	t.Parallel()
	n, models := newNode(t), t.TempDir()
	writeFile(t, filepath.Join(models, "cut.model"), readFile(t, gauge.model(t))[:200])
	content, _ := ancient(t)
	unsupported := n.start(writeFile(t, filepath.Join(t.TempDir(), "ancient"), content))
	n.start("sleep", "600")
	stopped, replaced, good := n.start(puppet.binary(t)), n.start(mill.binary(t)), n.start(mill.binary(t))
	outsider := startMill(t, "hang")
	stopped.awaitLine("ready")
	stopped.signal(syscall.SIGSTOP)
	m := n.watch("--models", models, "--metrics", "0")
	m.awaitNews("failed", unsupported)
	m.awaitNews("started", stopped, replaced, good)
	for range 20 {
		n.start(puppet.binary(t)).input.Close()
	}
	check(t, os.Chtimes(mill.binary(t), time.Now(), time.Now()))
	replaced.tell("exec")
	m.awaitNews("ended", replaced)
	replaced.awaitLine("done: fault")
	replaced.tell("hang")
	m.awaitProofIn(replaced, millHang(t).line)
	good.tell("hang")
	m.awaitProofIn(good, millHang(t).line)

	// A model that comes later serves the processes that start later.
	writeFile(t, filepath.Join(models, "gauge.model"), readFile(t, gauge.model(t)))
	m.awaitProofIn(n.start(gauge.binary(t)), gauge.line(t, "at: stuck"))
	if e := m.exporter(); e.sum("target_failures_total") != 1 || e.sum("deadlocked_goroutines", good.Container) != 1 {
		t.Error("the metrics lack the failure, or the container's deadlock")
	}
	m.signal(syscall.SIGINT)
	for _, news := range m.conclude().processes {
		if strconv.Itoa(news.PID) == outsider.pid() {
			t.Error("a process outside the cgroup was watched")
		}
	}
	wantText(t, "the warnings", m.stderr(), "cut.model is left out")
	if !isStopped(stopped.pid()) {
		t.Error("the stopped process has been continued")
	}
	wantMillUnharmed(good.process)
}

func TestAGatedWatchThatMissedAProcessIsInconclusive(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	content, _ := ancient(t)
	unsupported, good := n.start(writeFile(t, filepath.Join(t.TempDir(), "ancient"), content)), n.start(puppet.binary(t))
	m := n.watch("--fail-on", "proven")
	m.awaitNews("failed", unsupported)
	m.awaitNews("started", good)
	m.signal(syscall.SIGINT)
	m.wantDoubt("process " + unsupported.pid())
}

func TestWatchRecordsAbnormalExits(t *testing.T) {
	t.Parallel()
	n, traces := newNode(t), filepath.Join(t.TempDir(), "new folder")
	m := n.watch("--record-last", "1MiB", "--record-dir", traces)
	killed, failed, panicked := n.start(puppet.binary(t)), n.start(puppet.binary(t)), n.start(puppet.binary(t))
	m.awaitNews("started", killed, failed, panicked)
	if early, _ := os.ReadDir(traces); len(early) > 0 {
		t.Errorf("%v is there before any reason to write it", early)
	}
	killed.order("close")
	killed.signal(syscall.SIGKILL)
	failed.tell("close", "exit 3")
	panicked.tell("close", "close")
	m.awaitNews("ended", killed, failed, panicked)
	for _, each := range []tenant{killed, failed, panicked} {
		found, _ := filepath.Glob(filepath.Join(traces, "puppet-"+each.pid()+"-*.trace"))
		if len(found) != 1 {
			t.Fatalf("process %s left %v", each.pid(), found)
		}
		r := replay(t, found[0]).conclude()
		if r.summary.Events == 0 || (len(r.findings) > 0) != (each == panicked) || each == panicked && r.findings[0].origin != each.origin {
			t.Errorf("the trace of %s has %d events and %+v", each.pid(), r.summary.Events, r.findings)
		}
	}
}

func TestAKilledAgentHarmsNobody(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	tenants := []tenant{n.start(mill.binary(t), "hang"), n.start(mill.binary(t)), n.start(mill.binary(t))}
	m := n.watch("--budget", "unlimited", "--pause-every", "5ms")
	m.awaitNews("started", tenants...)
	m.catchMoment("a pause", func() bool { return isPaused(tenants[0].pid()) })
	m.signal(syscall.SIGKILL)
	m.finish()
	for _, each := range tenants {
		wantMillUnharmed(each.process)
	}
}

// With no cgroup, a selector has every process in view, so this test has a PID namespace.
func TestSelectingByExecutable(t *testing.T) {
	t.Parallel()
	json := writeFile(t, filepath.Join(t.TempDir(), "findings.jsonl"), "")
	container := startContained(t, `"$1" hang stay & sleep 600 | "$2" & read -r _
		"$3" ps; exec "$3" watch --exe 'mi*' --json "$4" "$5"`, mill.binary(t), gauge.binary(t), chanwatch, json, anyPause)
	container.awaitLine("done: hang")
	container.awaitLine("first reading")
	container.tell("go on")
	m := &monitor{container, json, statusFindings}
	m.awaitProven("partial-deadlock")
	wantText(t, "the list", container.stdout(), "chanwatch/tests/services/gauge", mill.binary(t))
	if news := m.report().processes; len(news) != 1 || news[0].Executable != mill.binary(t) || strings.Contains(container.stdout(), "sleep") {
		t.Errorf("want only Go processes listed, and only the mill watched, got %+v", news)
	}
}

func TestWatchNeedsASelectorAndSomethingToWatch(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	wantRefusal(start(t, chanwatch, "watch"), "needs a selector")
	refuses(t, "is empty", "watch", "--cgroup", n.dir, "--exe", "")
	refuses(t, "No such file", "watch", "--cgroup", n.dir, "--models", filepath.Join(t.TempDir(), "absent"))
	n.watch("--duration", "100ms").wantExit(statusInconclusive)
}
