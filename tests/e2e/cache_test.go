package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// builds runs chanwatch with a cache, and says whether it had to build any package's SSA.
func builds(t *testing.T, cache string, args ...string) bool {
	t.Helper()
	command := exec.Command(chanwatch, args...)
	command.Env = append(os.Environ(), "CHANWATCH_CACHE="+cache)
	p := startCommand(t, command)
	p.limit = buildPatience
	p.wantExit(0)
	return strings.Contains(p.stderr(), "building SSA")
}

const callsC = `package main

// #include "size.h"
import "C"

func main() {
	c := make(chan int, C.SIZE)
	c <- 1
}
`

func TestCommandsShareTheCache(t *testing.T) {
	t.Parallel()
	p, cache, models := newProgram(t, "shared", callsC), t.TempDir(), t.TempDir()
	header := writeFile(t, filepath.Join(p.dir, "size.h"), "#define SIZE 1\n")
	cold, warm := filepath.Join(models, "cold"), filepath.Join(models, "warm")
	for _, step := range []struct {
		args   []string
		builds bool
	}{
		{[]string{"infer", p.dir, "--no-check", "-o", cold}, true},
		{[]string{"infer", p.dir, "--no-check", "-o", warm}, false},
		{[]string{"project", p.dir}, false},
		{[]string{"check", p.dir}, true},
		{[]string{"check", p.dir, "--export", "migo"}, false},
		{[]string{"check", p.dir, "--no-cache"}, true},
	} {
		if builds(t, cache, step.args...) != step.builds {
			t.Errorf("whether %v built SSA is not %v", step.args, step.builds)
		}
	}
	if readFile(t, cold) != readFile(t, warm) {
		t.Error("the cache changed the model")
	}
	writeFile(t, header, "#define SIZE 0\n")
	if c := checkWithCache(t, cache, p.dir); len(c.report.findings) == 0 {
		t.Error("an edit to a C header was not seen")
	}
}
