package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// startContained runs a script as process 1 of new PID and mount namespaces, which end with it.
func startContained(t *testing.T, script string, args ...string) *process {
	t.Helper()
	needProbes(t)
	needTool(t, "unshare")
	options := []string{"--pid", "--mount", "--mount-proc", "--kill-child", "sh", "-ec"}
	if refusal, err := exec.Command("unshare", append(options, "true")...).CombinedOutput(); err != nil {
		cannotTest(t, "cannot make namespaces here: %v: %s", err, refusal)
	}
	return start(t, "unshare", append(append(options, script, "sh"), args...)...)
}

// Outside, the target's path names another Go program, so a monitor that went by the path would probe the wrong file.
func TestTargetInOtherNamespaces(t *testing.T) {
	t.Parallel()
	path := writeFile(t, filepath.Join(t.TempDir(), "service"), readFile(t, puppet.binary(t)))
	container := startContained(t, `mount -t tmpfs tmpfs "${2%/*}"; cp "$1" "$2"; exec "$2"`, mill.binary(t), path)
	container.awaitLine("ready")
	pid := (&monitor{process: container}).child()
	if ids := strings.Fields(statusField(pid, "NSpid")); len(ids) < 2 || ids[len(ids)-1] != "1" {
		t.Fatalf("the target's ids are %v, want 1 in a namespace of its own", ids)
	}
	m := startMonitor(t, "attach", statusFindings, []string{pid, anyPause})
	m.await("its probes", m.watching)
	m.wantBothFaultsFound(container)
	m.signal(syscall.SIGINT)
	m.conclude().wantExactly(t, millHang(t), millFault(t))
	wantLeftAlone(container, pid)
	container.wantExit(0)
}

// As in a sidecar, the ids that chanwatch knows are not those that BPF programs see.
func TestMonitorInTheTargetsNamespaces(t *testing.T) {
	t.Parallel()
	json := writeFile(t, filepath.Join(t.TempDir(), "findings.jsonl"), "")
	// chanwatch waits for a file, which the test writes once the shell has become the mill.
	container := startContained(t, `(until [ -e "$3.go" ]; do sleep 0.02; done
		exec "$2" attach 1 --json "$3" "$4") & exec "$1"`, mill.binary(t), chanwatch, json, anyPause)
	container.awaitLine("ready")
	writeFile(t, json+".go", "")
	m := &monitor{container, json, statusFindings}
	m.await("its probes", m.watching)
	m.wantBothFaultsFound(container)
	m.report().wantExactly(t, millHang(t), millFault(t))
	container.order("work")
	container.wantExit(0)
}

// The id passes to a faulty process of the same binary while chanwatch is stopped, so it never sees the id vacant.
// ns_last_pid belongs to the new namespace.
func TestReusedPIDIsNotFollowed(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat("/proc/sys/kernel/ns_last_pid"); err != nil {
		cannotTest(t, "cannot choose a process's id here: %v", err)
	}
	json := writeFile(t, filepath.Join(t.TempDir(), "findings.jsonl"), "")
	container := startContained(t, `
		"$1" work stay & first=$!
		read -r _
		"$2" attach $first --json "$3" & watcher=$!
		read -r _
		kill -STOP $watcher
		kill -KILL $first
		wait $first || true
		echo $((first - 1)) >/proc/sys/kernel/ns_last_pid
		"$1" hang fault "flood 1" stay & second=$!
		[ $second = $first ]
		read -r _
		kill -CONT $watcher
		wait $watcher
		grep -E '^(State|TracerPid):' /proc/$second/status`, mill.binary(t), chanwatch, json)
	container.awaitLine("done: work")
	container.tell("attach")
	container.await("the probes", container.watching)
	container.tell("replace")
	container.awaitLine("done: flood")
	container.tell("resume")
	(&monitor{container, json, statusFindings}).conclude().wantExactly(t)
	wantText(t, "the newcomer's status", container.stdout(), "TracerPid:\t0\n")
	if strings.Contains(container.stdout(), "stop") {
		t.Error("the newcomer is stopped")
	}
}
