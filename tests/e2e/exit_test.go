package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// child returns the id of the program that chanwatch has started.
func (m *monitor) child() string {
	m.t.Helper()
	return strings.TrimSpace(readFile(m.t, filepath.Join("/proc", m.pid(), "task", m.pid(), "children")))
}

func TestVerdictAtExit(t *testing.T) {
	t.Parallel()
	// Its input ends at once, so it exits before two looks can agree.
	r := run(t, "--", backlog.binary(t)).conclude()
	r.wantExactly(t, abandoned(t))
	r.wantUploads(t)
	for mark, count := range map[string]int{"at: idle": 5, "at: read": 4, "at: sleep": 1, "at: forgotten": 1} {
		f := r.findingAt(t, "stall", mark)
		if f.Certainty != "suspected" || f.Proof != "live-at-exit" || !f.AtExit || f.Count != count {
			t.Errorf("want %d goroutines suspected at exit, got %+v", count, f)
		}
	}
}

func TestNoExitVerdictLeavesTheProgramUntraced(t *testing.T) {
	t.Parallel()
	m := run(t, "--no-exit-verdict", "--", puppet.binary(t))
	m.tell("catch")
	m.awaitLine("done: catch")
	wantText(t, "the program's status", readFile(t, "/proc/"+m.child()+"/status"), "TracerPid:\t0\n")
	if r := m.conclude(); len(r.findings) > 0 {
		t.Errorf("want no verdict, got %+v", r.findings)
	}
}

// With a pause every millisecond, many of these deaths come in the middle of one.
func TestProgramSurvivesTheDeathOfRun(t *testing.T) {
	t.Parallel()
	for _, options := range [][]string{nil, {"--no-exit-verdict"}, {"--settle", "1h"}, {"--settle", "1h", "--no-probes"}} {
		t.Run(strings.Join(options, " "), func(t *testing.T) {
			m := run(t, append(options, "--pause-every", "1ms", "--", backlog.binary(t))...)
			m.awaitLine("ready")
			m.awaitProven("partial-deadlock")
			// The end of chanwatch closes the test's end of their input, so it opens another.
			input, err := os.OpenFile("/proc/"+m.child()+"/fd/0", os.O_WRONLY, 0)
			check(t, err)
			defer input.Close()
			m.signal(syscall.SIGKILL)
			m.finish()
			_, err = input.WriteString("collect\ndismiss\n")
			check(t, err)
			for deadline := time.Now().Add(patience); !strings.Contains(m.stdout(), "done: dismiss"); {
				if time.Now().After(deadline) {
					syscall.Kill(-m.command.Process.Pid, syscall.SIGKILL)
					t.Fatal("the program no longer answers")
				}
				time.Sleep(20 * time.Millisecond)
			}
		})
	}
}

func TestRunSurvivesJobControl(t *testing.T) {
	t.Parallel()
	m := run(t, "--", backlog.binary(t))
	m.awaitLine("ready")
	group := m.command.Process.Pid
	for range 5 {
		check(t, syscall.Kill(-group, syscall.SIGTSTP))
		m.await("a stop", func() bool { return strings.Contains(readFile(t, "/proc/"+m.pid()+"/status"), "State:\tT") })
		check(t, syscall.Kill(-group, syscall.SIGCONT))
		m.order("collect")
	}
	m.conclude().wantExactly(t, abandoned(t))
}
