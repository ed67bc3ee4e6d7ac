package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Slow has too many states to finish, which leaves time to end its check from outside.
const slowAndQuick = `package library

func Quick() {
	done := make(chan int)
	go func() { done <- 1 }()
}

func juggle(from, to chan int) {
	for {
		select {
		case to <- 1:
		case <-from:
		default:
		}
	}
}

func Slow() {
	a, b, c, d, e := make(chan int, 40), make(chan int, 41), make(chan int, 42), make(chan int, 43), make(chan int, 44)
	go juggle(a, b)
	go juggle(b, c)
	go juggle(c, d)
	go juggle(d, e)
	go juggle(e, a)
}
`

// descendants returns the copies of chanwatch that lie this many forks below a process.
func descendants(pid string, depth int) (found []string) {
	if depth == 0 {
		if program, _ := os.Readlink("/proc/" + pid + "/exe"); filepath.Base(program) == filepath.Base(chanwatch) {
			return []string{pid}
		}
		return nil
	}
	children, _ := os.ReadFile("/proc/" + pid + "/task/" + pid + "/children") // It may have just ended.
	for _, child := range strings.Fields(string(children)) {
		found = append(found, descendants(child, depth-1)...)
	}
	return found
}

// killSearch ends the descendant at that depth once it has worked for longer than any quick fragment does.
func killSearch(t *testing.T, p *process, depth int) {
	t.Helper()
	const userTicksField, busyTicks = 13, 30
	p.await("a busy search", func() bool {
		for _, pid := range descendants(p.pid(), depth) {
			stat, _ := os.ReadFile("/proc/" + pid + "/stat")
			if fields := strings.Fields(string(stat)); len(fields) > userTicksField {
				if ticks, _ := strconv.Atoi(fields[userTicksField]); ticks >= busyTicks {
					number, _ := strconv.Atoi(pid)
					check(t, syscall.Kill(number, syscall.SIGKILL))
					return true
				}
			}
		}
		return false
	})
}

func TestAFragmentWhoseCheckDiesIsUnknown(t *testing.T) {
	t.Parallel()
	dir := newProgram(t, "dying", slowAndQuick).dir
	p := start(t, chanwatch, "check", dir, "--no-cache", "--list-unknown", "--time-limit", "1m")
	killSearch(t, p, 1)
	killSearch(t, p, 2)
	p.wantExit(statusFindings)
	wantText(t, "the report", p.stdout(), "Slow at", "its check was killed", "partial-deadlock", "0 held, 1 failed, 1 unknown")
}

func TestInferKeepsItsModelWhenTheCheckDies(t *testing.T) {
	t.Parallel()
	dir := newProgram(t, "dying", slowAndQuick).dir
	model := filepath.Join(t.TempDir(), "model")
	p := start(t, chanwatch, "infer", dir, "-o", model)
	killSearch(t, p, 2)
	// The second attempt dies outside any fragment.
	p.await("a second attempt", func() bool { return len(descendants(p.pid(), 3)) > 0 })
	for _, pid := range descendants(p.pid(), 2) {
		number, _ := strconv.Atoi(pid)
		check(t, syscall.Kill(number, syscall.SIGKILL))
	}
	p.wantExit(0)
	wantText(t, "the warning", p.stderr(), "has no predictions", "the check was killed")
	refuses(t, "holds no verdicts", "check", model)
}

const skipsItsReply = `package main

import "os"

func parse(text string) {
	if text == "" {
		panic("empty")
	}
}

func main() {
	reply := make(chan int)
	go func() {
		defer func() { recover() }()
		parse(os.Getenv("INPUT"))
		reply <- 1
	}()
	<-reply
}
`

func TestAFindingThatNeedsAPanicSaysSo(t *testing.T) {
	t.Parallel()
	c := checkInput(t, newProgram(t, "recovers", skipsItsReply).dir)
	c.wantExit(statusFindings)
	wantText(t, "the finding", c.text, "after a panic at main.go:", "panics, and a deferred call recovers")
	if plain := checkInput(t, programIn("../benchmark/01_mismatch").dir).text; strings.Contains(plain, "panic") {
		t.Errorf("a finding with no panic speaks of one:\n%s", plain)
	}
}
