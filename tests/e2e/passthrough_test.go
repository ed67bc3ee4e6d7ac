package e2e

import (
	"fmt"
	"strings"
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
	t.Parallel()
	for _, status := range []int{0, 1, 7, 255} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			m := run(t, "--", puppet.binary(t))
			m.tell(fmt.Sprint("exit ", status))
			m.wantExit(status)
		})
	}
}

func TestFindingsOutrankTheProgramsStatus(t *testing.T) {
	t.Parallel()
	m := run(t, "--", puppet.binary(t))
	m.tell("close", "send", "exit 7")
	m.wantExit(statusRunFindings)
}

func TestRunForwardsSignals(t *testing.T) {
	t.Parallel()
	m := run(t, "--", puppet.binary(t))
	m.tell("catch")
	m.awaitLine("done: catch")
	for _, s := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1} {
		m.signal(s)
		m.awaitLine("caught: " + s.String())
	}
	m.conclude().wantExactly(t)
}

func TestASignalToTheGroupArrivesOnce(t *testing.T) {
	t.Parallel()
	m := run(t, "--", puppet.binary(t))
	m.tell("catch")
	m.awaitLine("done: catch")
	const rounds = 10
	for round := 1; round <= rounds; round++ {
		check(t, syscall.Kill(-m.command.Process.Pid, syscall.SIGUSR1))
		m.await("the signal", func() bool { return strings.Count(m.stdout(), syscall.SIGUSR1.String()) >= round })
		// Once this one is through, chanwatch has dealt with the first.
		m.signal(syscall.SIGTERM)
		m.await("the marker", func() bool { return strings.Count(m.stdout(), syscall.SIGTERM.String()) >= round })
	}
	m.conclude().wantExactly(t)
	if count := strings.Count(m.stdout(), syscall.SIGUSR1.String()); count != rounds {
		t.Errorf("%d signals arrived, want %d", count, rounds)
	}
}

func TestRunDiesOfTheProgramsSignal(t *testing.T) {
	t.Parallel()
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
