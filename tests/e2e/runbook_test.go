package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// runbookStep returns the page's own command line for one of chanwatch's commands.
func runbookStep(t *testing.T, command string) []string {
	t.Helper()
	step := regexp.MustCompile(`(?m)^ +(?:kubectl exec .* -- )?(chanwatch ` + command + `\b.*)$`)
	found := step.FindAllStringSubmatch(readFile(t, "../../docs/guides/kubernetes.md"), -1)
	if len(found) != 1 {
		t.Fatalf("the runbook must run %s exactly once", command)
	}
	return strings.Fields(found[0][1])
}

func TestRunbook(t *testing.T) {
	t.Parallel()
	needLeastCapabilities(t)
	service := newProgram(t, "shop", mill.source(t))
	binary := service.build(t, "-trimpath", "-ldflags=-s -w")

	// debug returns a pod with a stuck goroutine, the debug container's /tmp, and kubectl exec.
	debug := func(t *testing.T, c confinement) (kubePod, string, func(...string) *process) {
		node := newKubeNode(t)
		target := node.startPod("shop", binary)
		target.order("hang")
		target.order("work")
		tmp := folderOwnedBy(t, c.user)
		c.beside, c.mounts = &target, []bindMount{{tmp, "/tmp", false}}
		return target, tmp, func(command ...string) *process { return node.startConfined(c, command...) }
	}
	findAndScan := func(t *testing.T, execute func(...string) *process) {
		ps := execute(runbookStep(t, "ps")...)
		ps.wantExit(0)
		row := regexp.MustCompile(`^ *PID.*\n +1 +65532 +go1\.\S+ +` + containerIDOf("shop")[:12] + ` +sample +` + podExecutable + `\n$`)
		if !row.MatchString(ps.stdout()) {
			t.Errorf("ps must list the service alone, as %s", row)
		}
		scan := execute(append(runbookStep(t, "scan"), anyPause, "--json", "-")...)
		scan.wantExit(statusFindings)
		reportOf(scan).wantExactly(t, millHang(t))
	}

	t.Run("the shipped profile", func(t *testing.T) {
		var profile struct{ SecurityContext securityContext }
		check(t, json.Unmarshal([]byte(readFile(t, deployFile(t, "debug-profile.json"))), &profile))
		target, tmp, execute := debug(t, profile.SecurityContext.confinement(t))
		findAndScan(t, execute)

		watcher := execute(append(runbookStep(t, "attach"), anyPause, "--json", "-")...)
		watcher.await("its probes", watcher.watching)
		wantLeastCapabilities(watcher)
		target.order("fault")
		watcher.await("both findings", func() bool { return len(reportOf(watcher).claims()) >= 2 })
		signalConfined(watcher, syscall.SIGINT)
		watcher.wantExit(statusFindings)
		reportOf(watcher).wantExactly(t, millHang(t), millFault(t))
		wantLeftAlone(target.process, target.outerPID)
		target.wantExit(0)

		writeFile(t, filepath.Join(service.dir, "incident.trace"), readFile(t, filepath.Join(tmp, "incident.trace")))
		command := exec.Command(chanwatch, append(runbookStep(t, "replay")[1:], "--json", "-")...)
		command.Dir = service.dir
		replayed := startCommand(t, command)
		replayed.limit = buildPatience
		replayed.wantExit(statusFindings)
		reportOf(replayed).wantExactly(t, millHang(t))
		reportOf(replayed).wantModel(t, "matches")
		wantText(t, "the page", readFile(t, filepath.Join(service.dir, "incident.html")), "main.hang")
	})

	// Of the capabilities that this profile has, only the one that it adds to the runtime's own is given here.
	t.Run("the general profile", func(t *testing.T) {
		target, _, execute := debug(t, confinement{capabilities: []string{"SYS_PTRACE"}})
		findAndScan(t, execute)
		wantRefusal(execute(runbookStep(t, "attach")...), "CAP_BPF")
		target.order("work")
	})

	t.Run("the restricted profile", func(t *testing.T) {
		if scope, err := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); err == nil && string(scope) != "0\n" {
			cannotTest(t, "Yama asks for CAP_SYS_PTRACE")
		}
		target, _, execute := debug(t, confinement{user: nonrootID})
		findAndScan(t, execute)
		target.order("work")
	})
}
