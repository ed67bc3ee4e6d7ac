package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"
)

// An ending sends chanwatch its first signal at once, and returns when it has gone.
type ending struct {
	name string
	do   func(watcher, target *process, random *rand.Rand)
}

var endings = []ending{
	{"SIGKILL", killOutright},
	{"SIGKILL", killOutright},
	{"SIGKILL", killOutright},
	{"SIGINT", interruptCleanly},
	{"SIGINT, then SIGKILL", killWhileDetaching},
	{"SIGTSTP, SIGCONT, then SIGINT", suspendAndResume},
	{"SIGTSTP, then SIGKILL", killWhileSuspended},
}

func killOutright(watcher, _ *process, _ *rand.Rand) {
	watcher.signal(syscall.SIGKILL)
	if watcher.finish().Signal() != syscall.SIGKILL {
		watcher.t.Fatalf("chanwatch ended by itself, with %v", watcher.command.ProcessState)
	}
}

func interruptCleanly(watcher, _ *process, _ *rand.Rand) {
	watcher.signal(syscall.SIGINT)
	status := watcher.finish()
	tooEarlyToHandle := status.Signal() == syscall.SIGINT && !watcher.watching()
	if !tooEarlyToHandle && (status.ExitStatus() != 0 || reportOf(watcher).summary == nil) {
		watcher.t.Fatalf("chanwatch ended with %v, want a summary and no findings", watcher.command.ProcessState)
	}
}

func killWhileDetaching(watcher, _ *process, random *rand.Rand) {
	watcher.signal(syscall.SIGINT)
	sleepUpTo(random, 30*time.Millisecond)
	watcher.command.Process.Kill() // It may have ended already.
	watcher.finish()
}

func suspendWatcher(watcher, target *process) {
	watcher.signal(syscall.SIGTSTP)
	watcher.await("its stop", func() bool { return isStopped(watcher.pid()) })
	wantNoThreadHeld(target.t, target.pid())
	target.order("work")
}

func suspendAndResume(watcher, target *process, random *rand.Rand) {
	suspendWatcher(watcher, target)
	watcher.signal(syscall.SIGCONT)
	sleepUpTo(random, 10*time.Millisecond)
	interruptCleanly(watcher, target, random)
}

func killWhileSuspended(watcher, target *process, random *rand.Rand) {
	suspendWatcher(watcher, target)
	killOutright(watcher, target, random)
}

func sleepUpTo(random *rand.Rand, limit time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(limit))))
}

// A moment returns when it is time for the signal. startUp is how long chanwatch took to place its probes.
type moment struct {
	name string
	wait func(watcher, target *process, random *rand.Rand, startUp time.Duration)
}

var moments = []moment{
	{"during start-up", func(_, _ *process, random *rand.Rand, startUp time.Duration) {
		sleepUpTo(random, startUp)
	}},
	{"as the first probe appears", func(watcher, target *process, _ *rand.Rand, _ time.Duration) {
		watcher.catchMoment("a probe", func() bool { return isProbed(target.t, target.pid()) })
	}},
	{"in a pause", func(watcher, target *process, _ *rand.Rand, _ time.Duration) {
		watcher.catchMoment("a pause", func() bool { return isPaused(target.pid()) })
	}},
	// This is long enough for hot probes to be shed.
	{"at work", func(watcher, _ *process, random *rand.Rand, _ time.Duration) {
		watcher.await("its probes", watcher.watching)
		sleepUpTo(random, 250*time.Millisecond)
	}},
}

func numberFromEnvironment(t *testing.T, name, otherwise string) uint64 {
	t.Helper()
	number, err := strconv.ParseUint(cmp.Or(os.Getenv(name), otherwise), 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return number
}

func startPausing(target *process) *process {
	return start(target.t, chanwatch, "attach", target.pid(), "--pause-every", "1ms", "--json", "-")
}

func timeStartUp(target *process) time.Duration {
	began := time.Now()
	watcher := startPausing(target)
	watcher.catchMoment("its probes", watcher.watching)
	took := time.Since(began)
	killOutright(watcher, target, nil)
	wantLeftAlone(target, target.pid())
	watcher.cleared = true
	return took
}

// Each mill lives through all the kills of its lane, so that harm which adds up shows too.
// The default count takes each ending at each moment twice. The seed gives the delays.
func TestKillCampaign(t *testing.T) {
	t.Parallel()
	const lanes = 8
	needProbes(t)
	kills := numberFromEnvironment(t, "CHANWATCH_KILLS", strconv.Itoa(2*len(endings)*len(moments)))
	seed := numberFromEnvironment(t, "CHANWATCH_KILL_SEED", "1")
	// A shell's background job ignores SIGINT, and chanwatch would inherit that.
	if signal.Ignored(syscall.SIGINT) {
		signal.Notify(make(chan os.Signal, 1), syscall.SIGINT)
	}
	var mu sync.Mutex
	tally := map[string]int{}
	t.Cleanup(func() { t.Logf("seed %d; the target just before each signal: %v", seed, tally) })
	for lane := range min(lanes, kills) {
		t.Run(fmt.Sprint("lane ", lane), func(t *testing.T) {
			t.Parallel()
			target := startMill(t, "crowd 300")
			startUp := timeStartUp(target)
			for kill := lane * kills / min(lanes, kills); kill < (lane+1)*kills/min(lanes, kills); kill++ {
				state := killOnce(target, kill, rand.New(rand.NewPCG(seed, kill)), startUp)
				mu.Lock()
				tally[state]++
				mu.Unlock()
			}
			target.order("dismiss")
			wantMillUnharmed(target)
		})
	}
}

// killOnce returns the state in which the signal probably found the target.
func killOnce(target *process, kill uint64, random *rand.Rand, startUp time.Duration) (state string) {
	t := target.t
	when, how := moments[int(kill)%len(moments)], endings[int(kill)/len(moments)%len(endings)]
	defer func() {
		if t.Failed() {
			t.Logf("at kill %d: %s, %s", kill, how.name, when.name)
		}
	}()
	watcher := startPausing(target)
	when.wait(watcher, target, random, startUp)
	switch {
	case isPaused(target.pid()):
		state = "paused"
	case watcher.watching():
		state = "watched"
	default:
		state = "not yet watched"
	}
	how.do(watcher, target, random)
	wantLeftAlone(target, target.pid())
	reportOf(watcher).wantExactly(t)
	if t.Failed() {
		t.FailNow()
	}
	watcher.cleared = true
	return state
}
