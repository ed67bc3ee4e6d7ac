package e2e

import (
	"fmt"
	"syscall"
	"testing"
)

func TestRunPassesArgumentsEnvironmentAndStreams(t *testing.T) {
	t.Setenv("PUPPET_MOOD", "calm")
	for name, separator := range map[string][]string{"with separator": {"--"}, "without separator": nil} {
		t.Run(name, func(t *testing.T) {
			m := run(t, append(separator, puppet.binary(t), "two words", "--json", "", "--", "-h")...)
			m.tell("arguments", "getenv PUPPET_MOOD", "complain out of tea")
			m.conclude().wantExactly(t)
			const want = "ready\n" + `["two words" "--json" "" "--" "-h"]` + "\ndone: arguments\n" +
				"calm\ndone: getenv\ndone: complain\n"
			if got := m.stdout(); got != want {
				t.Errorf("standard output is %q, want %q", got, want)
			}
			wantText(t, "standard error", m.stderr(), "out of tea\n")
		})
	}
}

func TestRunReturnsTheProgramsStatus(t *testing.T) {
	for _, status := range []int{0, 1, 7, 255} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			m := run(t, "--", puppet.binary(t))
			m.tell(fmt.Sprint("exit ", status))
			m.wantExit(status)
		})
	}
}

func TestFindingsOutrankTheProgramsStatus(t *testing.T) {
	m := run(t, "--", puppet.binary(t))
	m.tell("close", "send", "exit 7")
	m.wantExit(statusRunFindings)
}

func TestRunForwardsSignals(t *testing.T) {
	m := run(t, "--", puppet.binary(t))
	m.tell("catch")
	m.awaitLine("done: catch")
	for _, s := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1} {
		m.signal(s)
		m.awaitLine("caught: " + s.String())
	}
	m.conclude().wantExactly(t)
}

func TestRunDiesOfTheProgramsSignal(t *testing.T) {
	m := run(t, "--", puppet.binary(t))
	m.awaitLine("ready")
	m.signal(syscall.SIGTERM)
	m.await("its end", m.hasEnded) // With the input still open, only the signal can end the program.
	if status := m.finish(); !status.Signaled() || status.Signal() != syscall.SIGTERM {
		t.Errorf("chanwatch ended with %v, want death by SIGTERM", m.command.ProcessState)
	}
	if m.report().summary == nil {
		t.Error("there is no summary line")
	}
}
