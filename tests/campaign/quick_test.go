package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// runPrograms skips on a host that cannot load probes. CI must not pass by skipping.
func runPrograms(t *testing.T, args ...string) {
	t.Helper()
	if advice, err := exec.Command(defaultChanwatch(), "doctor").CombinedOutput(); err != nil {
		stop := t.Skipf
		if os.Getenv("CI") == "true" {
			stop = t.Fatalf
		}
		stop("cannot monitor here: `chanwatch doctor` ended with %v:\n%s", err, advice)
	}
	var table strings.Builder
	if status := campaign(append([]string{"programs"}, args...), &table); status != 0 {
		t.Errorf("the campaign's status is %d", status)
	}
	t.Log("\n" + table.String())
}

// These seeds are the stripped PIE and plain builds. The other two first recompile the standard library.
func TestNoFalseFinding(t *testing.T) { runPrograms(t, "-seed=3", "-seeds=2", "-duration=3s") }

func TestNoFalseFindingAmongInstances(t *testing.T) {
	runPrograms(t, "-instances", "-model-only", "-seed=3", "-seeds=2", "-duration=2s")
}

func TestPlantedLeakIsProven(t *testing.T) {
	runPrograms(t, "-seed=8", "-seeds=1", "-duration=1s", "-plant")
}

func TestLockHoldersAreNamedAndNeverWrong(t *testing.T) {
	for _, command := range append([]string{"go"}, filepath.SplitList(os.Getenv("CHANWATCH_TEST_GO"))...) {
		var table strings.Builder
		if status := campaign([]string{"holders", "-seeds=2", "-go", command}, &table); status != 0 {
			t.Errorf("the campaign's status is %d", status)
		}
		t.Log("\n" + table.String())
	}
}
