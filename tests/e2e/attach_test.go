package e2e

import (
	"syscall"
	"testing"
)

// attachToPuppet returns once chanwatch is at work, which it shows by finding a goroutine that hung before it came.
func attachToPuppet(t *testing.T) (*monitor, *process) {
	t.Helper()
	target := startReady(t, puppet.binary(t))
	target.tell("hang")
	target.awaitLine("done: hang")
	m := attach(t, target)
	m.awaitProven("partial-deadlock")
	return m, target
}

func wantUnharmed(target *process) {
	target.t.Helper()
	target.tell("send", "close", "say unharmed")
	target.awaitLine("unharmed")
	target.wantExit(0)
}

func TestAttachInfersFromSource(t *testing.T) {
	t.Parallel()
	target := startReady(t, gauge.binary(t))
	m := attach(t, target, "--src", gauge.dir)
	m.awaitProven("partial-deadlock")
	target.wantExit(0)
	m.conclude().wantExactly(t, gauge.claimAt(t, "partial-deadlock", "at: stuck"))
}

func TestAttachSeesALaterFault(t *testing.T) {
	t.Parallel()
	m, target := attachToPuppet(t)
	target.tell("close", "send")
	m.awaitProven("send-on-closed").wantRelated(t, "closed", puppet.line(t, "at: close"))
	target.wantExit(0)
	m.conclude().wantExactly(t,
		puppet.claimAt(t, "partial-deadlock", "at: hang"), puppet.claimAt(t, "send-on-closed", "at: send"))
}

func TestAttachLeavesAfterItsDuration(t *testing.T) {
	t.Parallel()
	needProbes(t)
	target := startReady(t, puppet.binary(t))
	p := start(t, chanwatch, "attach", target.pid(), "--duration", "1s", "--json", "-")
	p.wantExit(0)
	if r := parseReport(t, p.stdout()); r.summary == nil || r.summary.Goroutines == 0 || len(r.claims()) > 0 {
		t.Error("want only a summary on standard output, and goroutines counted in it")
	}
	wantUnharmed(target)
}

func TestAttachLeavesOnInterrupt(t *testing.T) {
	t.Parallel()
	m, target := attachToPuppet(t)
	m.signal(syscall.SIGINT)
	m.conclude()
	wantUnharmed(target)
}

func TestTargetSurvivesTheDeathOfChanwatch(t *testing.T) {
	t.Parallel()
	m, target := attachToPuppet(t)
	m.signal(syscall.SIGKILL)
	m.finish()
	wantUnharmed(target)
}

func TestOtherProcessesOfTheSameBinaryAreIgnored(t *testing.T) {
	t.Parallel()
	m, target := attachToPuppet(t)
	bystander := startReady(t, puppet.binary(t))
	bystander.tell("close", "send")
	bystander.wantExit(0)
	target.wantExit(0)
	m.conclude().wantExactly(t, puppet.claimAt(t, "partial-deadlock", "at: hang"))
}
